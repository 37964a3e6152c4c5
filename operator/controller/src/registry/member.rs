//! One owner's place in the queue.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_plan::{ObjectKey, Owner};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Role;
use crate::chart::Assumptions;

/// How long one slow owner, such as one whose repository hangs, may hold up other owners' deletes.
const LONGEST_ARRIVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Demand {
    Nothing,
    /// A timer or a nudge.
    Retry,
    /// One of its objects changed.
    Repair,
    /// Its input changed.
    Change,
}

/// Why a pass runs.
#[derive(Debug, Default)]
pub(crate) struct Work {
    pub input_changed: bool,
    /// Whether to look at the input and retry what failed, rather than only to repair.
    pub thorough: bool,
    /// The objects that may have drifted. `None` is all.
    pub suspects: Option<HashSet<ObjectKey>>,
    /// If many changes are queued: a time after the owner's last pass, and after the last change to its input.
    pub in_crowd_since: Option<Instant>,
}

/// What an owner's last pass learnt that others need to know.
#[derive(Default)]
pub(crate) struct Profile {
    pub generation: i64,
    pub depends_on: Vec<Owner>,
    pub assumptions: Option<Box<Assumptions>>,
    /// Whether a change to an object's status is a cue too.
    pub follows_health: bool,
}

#[derive(Default)]
pub(super) struct Member {
    pub signal: Arc<Notify>,
    /// By role.
    pub keys: [HashSet<Arc<ObjectKey>>; 2],
    pub cues: [HashSet<Arc<ObjectKey>>; 2],
    pub profile: Profile,
    pub reason: Option<Reason>,
    pub is_deleting: bool,
    pub arriving_since: Option<Instant>,
    /// Of the first change that no pass has taken up yet.
    changed_at: Option<Instant>,
    /// The last change, or the end of the last pass.
    stirred_at: Option<Instant>,
    is_announced: bool,
    is_called: bool,
    is_nudged: bool,
    is_running: bool,
    is_changing: bool,
}

impl Member {
    pub fn demand(&self) -> Demand {
        if self.is_announced || !self.cues[Role::Input as usize].is_empty() {
            Demand::Change
        } else if !self.cues[Role::Object as usize].is_empty() {
            Demand::Repair
        } else if self.is_called {
            Demand::Retry
        } else {
            Demand::Nothing
        }
    }

    /// With the input that changed, if that is known: its owner may yet prove to have written it.
    pub fn note_change(&mut self, input: Option<Arc<ObjectKey>>) {
        if self.demand() != Demand::Change {
            self.changed_at = Some(Instant::now());
        }
        self.stirred_at = Some(Instant::now());
        self.is_announced |= input.is_none();
        self.cues[Role::Input as usize].extend(input);
        self.signal.notify_one();
    }

    pub fn note_drift(&mut self, object: Arc<ObjectKey>) {
        self.cues[Role::Object as usize].insert(object);
        self.signal.notify_one();
    }

    pub fn call(&mut self) {
        self.is_called = true;
        self.signal.notify_one();
    }

    /// For a pass under way, whose end is not known yet, the nudge is kept until then.
    pub fn nudge(&mut self) {
        if self.is_running {
            self.is_nudged = true;
        } else if self.reason.is_some_and(|reason| reason != Reason::InSync) {
            self.call();
        }
    }

    pub fn begin(&mut self, inputs_cued: bool, cued: HashSet<ObjectKey>, is_crowded: bool) -> Work {
        let input_changed = std::mem::take(&mut self.is_announced) || inputs_cued;
        let (was_ready, has_drift) = (self.reason == Some(Reason::InSync), !cued.is_empty());
        (self.is_running, self.is_changing) = (true, input_changed);
        self.arriving_since = input_changed.then(Instant::now).or(self.arriving_since);
        Work {
            input_changed,
            thorough: std::mem::take(&mut self.is_called) || input_changed || self.reason.is_none(),
            suspects: (was_ready && !input_changed).then_some(cued),
            in_crowd_since: self.stirred_at.filter(|_| is_crowded && input_changed && !has_drift),
        }
    }

    pub fn end(&mut self, reason: Option<Reason>) {
        (self.is_running, self.is_changing, self.stirred_at) = (false, false, Some(Instant::now()));
        // After a failed request it has yet to show what it wants, and soon will.
        self.arriving_since = self.arriving_since.filter(|_| reason == Some(Reason::ApiError));
        self.reason = reason;
        if std::mem::take(&mut self.is_nudged) {
            self.nudge();
        }
    }

    pub fn is_idle(&self) -> bool {
        !self.is_running && self.demand() == Demand::Nothing
    }

    pub fn is_behind(&self, generation: i64) -> bool {
        self.is_changing || self.demand() == Demand::Change || self.profile.generation < generation
    }

    pub fn is_arriving(&self, before: Instant) -> bool {
        let is_recent = |time: Instant| time.elapsed() < LONGEST_ARRIVAL;
        let Some(changed_at) = self.changed_at.filter(|time| *time <= before && !self.is_deleting) else {
            return false;
        };
        let is_queued = self.demand() == Demand::Change && (!self.is_running || is_recent(changed_at));
        is_queued || self.arriving_since.is_some_and(is_recent)
    }
}
