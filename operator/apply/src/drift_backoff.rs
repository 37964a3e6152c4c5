//! Backing off when another controller keeps undoing a repair.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use becket_api::Reason;
use becket_plan::{Difference, ObjectKey, managers};
use serde_json::Value;
use tokio::time::Instant;

use crate::redact::some_of;
use crate::{NotReady, Retry};

/// The same edit this soon after a repair counts as undoing it.
const QUICK_UNDO: Duration = Duration::from_secs(10);
/// A person may edit a field a few times without causing a backoff.
const TOLERATED_UNDOS: u32 = 5;
/// Scripts delete an object over and over too, and leaving one missing costs more than leaving it edited.
const TOLERATED_DELETIONS: u32 = 200;
const QUICK_DELETION: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(2);
/// A pause grows to `--resync` or to this value, whichever is longer.
const LONG_PAUSE: Duration = Duration::from_secs(30);

/// One owner's recently repaired objects.
#[derive(Default)]
pub struct DriftBackoffs(HashMap<ObjectKey, DriftBackoff>);

struct DriftBackoff {
    /// A hash of the pointers that drifted last.
    fields: u64,
    /// What happened to the object, and who did it, for the message.
    description: String,
    undos: u32,
    tolerated: u32,
    repaired_at: Instant,
    /// The object has drifted, and is left so until the pause is over.
    is_paused: bool,
}

impl DriftBackoffs {
    /// Takes what a comparison found: no drift, the fields that differ, or no fields for an object that is missing.
    /// While the object's repairs are backing off, returns what to report.
    pub(crate) fn observe(
        &mut self,
        key: &ObjectKey,
        live: &Value,
        drift: Option<&[Difference]>,
        resync: Duration,
    ) -> Option<NotReady> {
        let (now, mut pause) = (Instant::now(), None);
        if let Some(drift) = drift {
            let backoff = self.0.entry(key.clone()).or_insert_with(|| DriftBackoff::new(now));
            pause = backoff.pause_for(drift, resync, now);
            backoff.description =
                if drift.is_empty() { "deleted".into() } else { format!("changed at {}", describe_edit(live, drift)) };
        } else if self.0.get(key)?.expires_at() <= now {
            self.0.remove(key);
        }
        let backoff = self.0.get(key).filter(|backoff| backoff.is_active())?;
        let message = format!(
            "{key} keeps being {}, so becket repairs it less and less often; stop the other writer, or use drift.ignore",
            backoff.description
        );
        Some(NotReady::new(Reason::Contested, message, Retry::After(pause.unwrap_or(backoff.expires_at() - now))))
    }

    pub(crate) fn is_paused(&self, key: &ObjectKey) -> bool {
        self.0.get(key).is_some_and(|backoff| backoff.is_paused)
    }

    pub(crate) fn forget(&mut self, key: &ObjectKey) {
        self.0.remove(key);
    }

    /// Forgets the repairs that have stood for a while. Only for an owner that is Ready, and so has none paused.
    pub fn forget_expired(&mut self) {
        self.0.retain(|_, backoff| backoff.expires_at() > Instant::now());
        self.0.shrink_to_fit();
    }
}

impl DriftBackoff {
    fn new(now: Instant) -> Self {
        Self {
            fields: 0,
            description: String::new(),
            undos: 0,
            tolerated: TOLERATED_UNDOS,
            repaired_at: now,
            is_paused: false,
        }
    }

    /// How long to leave this drift. `None` is to repair it now.
    fn pause_for(&mut self, drift: &[Difference], resync: Duration, now: Instant) -> Option<Duration> {
        let mut hasher = DefaultHasher::new();
        drift.iter().for_each(|difference| difference.pointer.hash(&mut hasher));
        let since_repair = now - self.repaired_at;
        if !self.is_paused {
            let (tolerated, quick) =
                if drift.is_empty() { (TOLERATED_DELETIONS, QUICK_DELETION) } else { (TOLERATED_UNDOS, QUICK_UNDO) };
            let is_undo = (self.is_active() || self.fields == hasher.finish())
                && self.tolerated == tolerated
                && since_repair < quick;
            self.tolerated = tolerated;
            self.undos = if is_undo { self.undos + 1 } else { 0 };
        }
        self.fields = hasher.finish();
        let pause = FIRST_PAUSE * 2u32.pow(self.undos.saturating_sub(self.tolerated).min(16));
        let left = pause.min(resync.max(LONG_PAUSE)).saturating_sub(since_repair);
        self.is_paused = self.is_active() && !left.is_zero();
        if !self.is_paused {
            self.repaired_at = now;
        }
        self.is_paused.then_some(left)
    }

    fn is_active(&self) -> bool {
        self.undos >= self.tolerated
    }

    fn expires_at(&self) -> Instant {
        self.repaired_at + QUICK_UNDO
    }
}

/// The fields and, where the server knows, who set them.
pub(crate) fn describe_edit(live: &Value, drift: &[Difference]) -> String {
    let fields = some_of(drift.iter().map(|difference| &difference.pointer));
    managers::editor(live, drift).map_or_else(|| fields.clone(), |editor| format!("{fields} by {editor}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repairs_in_ten_minutes(drift: &[Difference], undo_after: Duration) -> usize {
        let start = Instant::now();
        let (mut backoff, mut now, mut repairs) = (DriftBackoff::new(start), start, 0);
        while now < start + Duration::from_secs(600) {
            let pause = backoff.pause_for(drift, Duration::from_secs(120), now);
            repairs += usize::from(pause.is_none());
            now += pause.unwrap_or(undo_after);
        }
        repairs
    }

    #[test]
    fn a_quick_writer_is_left_alone_for_longer_and_longer() {
        let edit = [Difference { pointer: "/data/a".into(), live_pointer: String::new(), fingerprint: 0 }];
        assert_eq!(repairs_in_ten_minutes(&edit, Duration::from_millis(10)), 14);
        assert_eq!(repairs_in_ten_minutes(&edit, Duration::from_secs(20)), 30);
        assert_eq!(repairs_in_ten_minutes(&[], Duration::from_millis(10)), 209);
        assert_eq!(repairs_in_ten_minutes(&[], Duration::from_secs(2)), 300);
    }
}
