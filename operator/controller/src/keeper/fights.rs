//! Backing off when another controller keeps undoing a repair.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use becket_api::Reason;
use becket_plan::{Difference, ObjectKey, managers};
use serde_json::Value;
use tokio::time::Instant;

use super::Keeper;
use crate::report::some_of;
use crate::setback::{Retry, Setback};

/// An undo this soon after a repair is taken for an answer to it.
pub(crate) const QUICK_UNDO: Duration = Duration::from_secs(10);
/// A person who edits a field a few times is not a fight.
const TOLERATED_UNDOS: u32 = 5;
/// Scripts delete an object over and over too, and leaving one missing costs more than leaving it edited.
const TOLERATED_DELETIONS: u32 = 200;
const QUICK_DELETION: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LEAST_LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Fight {
    fields: u64,
    /// The fields and the other writer, in words.
    dispute: String,
    undos: u32,
    tolerated: u32,
    repaired_at: Instant,
    is_undone: bool,
}

impl Fight {
    fn new(now: Instant) -> Self {
        Self {
            fields: 0,
            dispute: String::new(),
            undos: 0,
            tolerated: TOLERATED_UNDOS,
            repaired_at: now,
            is_undone: false,
        }
    }

    /// Takes drift that is seen, or no fields for a deletion, and returns how long to leave it. `None` is not at all.
    fn answer(&mut self, drift: &[Difference], resync: Duration, now: Instant) -> Option<Duration> {
        let mut hasher = DefaultHasher::new();
        drift.iter().for_each(|difference| difference.pointer.hash(&mut hasher));
        let since = now - self.repaired_at;
        if !self.is_undone {
            let (tolerated, quick) =
                if drift.is_empty() { (TOLERATED_DELETIONS, QUICK_DELETION) } else { (TOLERATED_UNDOS, QUICK_UNDO) };
            let is_answer =
                (self.is_on() || self.fields == hasher.finish()) && self.tolerated == tolerated && since < quick;
            self.tolerated = tolerated;
            self.undos = if is_answer { self.undos + 1 } else { 0 };
        }
        (self.fields, self.is_undone) = (hasher.finish(), true);
        let pause = FIRST_PAUSE * 2u32.pow(self.undos.saturating_sub(self.tolerated).min(16));
        let left = pause.min(resync.max(LEAST_LONGEST_PAUSE)).saturating_sub(since);
        if self.is_on() && !left.is_zero() {
            return Some(left);
        }
        (self.repaired_at, self.is_undone) = (now, false);
        None
    }

    fn is_on(&self) -> bool {
        self.undos >= self.tolerated
    }

    fn is_holding_back(&self) -> bool {
        self.is_undone
    }

    /// How long the last repair must still stand for the matter to be closed.
    fn ends_in(&self, now: Instant) -> Duration {
        QUICK_UNDO.saturating_sub(now - self.repaired_at)
    }
}

impl Keeper<'_, '_> {
    pub(super) fn contest(&mut self, key: &ObjectKey, drift: Option<(&Value, &[Difference])>) -> Option<Setback> {
        let (now, fights) = (Instant::now(), &mut self.pass.memory.fights);
        let mut pause = None;
        if let Some((live, drift)) = drift {
            let fight = fights.entry(key.clone()).or_insert_with(|| Fight::new(now));
            pause = fight.answer(drift, self.context.settings.resync, now);
            fight.dispute =
                if drift.is_empty() { "deleted".into() } else { format!("changed at {}", edit(live, drift)) };
        } else if fights.get(key)?.ends_in(now).is_zero() {
            fights.remove(key);
        }
        let fight = fights.get(key).filter(|fight| fight.is_on())?;
        let message = format!(
            "{key} keeps being {}, so becket repairs it less and less often; stop the other writer, or use drift.ignore",
            fight.dispute
        );
        Some(Setback::new(Reason::Contested, message).retry(Retry::After(pause.unwrap_or(fight.ends_in(now)))))
    }

    pub(super) fn holds_back(&self, key: &ObjectKey) -> bool {
        self.pass.memory.fights.get(key).is_some_and(Fight::is_holding_back)
    }
}

/// The fields and, where the server knows, who set them.
pub(super) fn edit(live: &Value, drift: &[Difference]) -> String {
    let fields = some_of(drift.iter().map(|difference| &difference.pointer));
    managers::editor(live, drift).map_or_else(|| fields.clone(), |editor| format!("{fields} by {editor}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repairs_in_ten_minutes(drift: &[Difference], undo_after: Duration) -> usize {
        let start = Instant::now();
        let (mut fight, mut now, mut repairs) = (Fight::new(start), start, 0);
        while now < start + Duration::from_secs(600) {
            let pause = fight.answer(drift, Duration::from_secs(120), now);
            repairs += usize::from(pause.is_none());
            now += pause.unwrap_or(undo_after);
        }
        repairs
    }

    #[test]
    fn a_quick_rival_is_left_alone_for_longer_and_longer() {
        let edit = [Difference { pointer: "/data/a".into(), live_pointer: String::new(), fingerprint: 0 }];
        assert_eq!(repairs_in_ten_minutes(&edit, Duration::from_millis(10)), 14);
        assert_eq!(repairs_in_ten_minutes(&edit, Duration::from_secs(20)), 30);
        assert_eq!(repairs_in_ten_minutes(&[], Duration::from_millis(10)), 209);
        assert_eq!(repairs_in_ten_minutes(&[], Duration::from_secs(2)), 300);
    }
}
