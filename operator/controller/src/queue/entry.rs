//! One owner's entry in the queue.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::{Role, Trigger};
use becket_plan::ObjectKey;
use tokio::sync::Notify;
use tokio::time::Instant;

/// How long other owners wait for one that waits for its download or its lookups, as those may never end.
pub(crate) const LONGEST_STALL: Duration = Duration::from_secs(5);

/// What one reconcile takes from the queue.
pub(crate) struct Request {
    pub trigger: Trigger,
    /// When the last trigger came, or the retry timer ran out.
    pub triggered_at: Instant,
    /// The objects and the inputs that the watches have seen change.
    pub dirty_objects: HashSet<ObjectKey>,
    pub dirty_inputs: HashSet<ObjectKey>,
    /// The last reconcile ended Ready, so only the dirty objects can have drifted.
    pub was_ready: bool,
}

impl Request {
    /// For a reconcile outside the queue, which looks at every object.
    pub fn of_all(trigger: Trigger) -> Self {
        let (dirty_objects, dirty_inputs) = Default::default();
        Self { trigger, triggered_at: Instant::now(), dirty_objects, dirty_inputs, was_ready: false }
    }
}

/// What one reconcile gives back to the queue.
#[derive(Clone, Copy, Default)]
pub(crate) struct Completion {
    /// `None` for an owner that is not this instance's.
    pub reason: Option<Reason>,
    /// The reason of the condition `Healthy`. `None` while that is unknown.
    pub health: Option<Reason>,
    pub pause: Option<Pause>,
    pub requeue_at: Option<Instant>,
    /// The owner has yet to show which objects it wants, and soon will.
    pub is_pending: bool,
    /// A hook or a download goes on, and its end will trigger a reconcile.
    pub has_background_work: bool,
    /// How many objects it retains.
    pub retained: Option<usize>,
    pub is_fetching: bool,
}

/// What a person has done to keep an owner from following its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pause {
    Hold,
    Rollback,
    Suspend,
}

#[derive(Default)]
pub(super) struct QueueEntry {
    /// Set while a worker has the owner. It is notified of each new trigger, as that may make the work more urgent.
    pub worker: Option<Arc<Notify>>,
    pub last: Completion,
    pub is_deleting: bool,
    /// Of the resource that the last reconcile read.
    pub generation: i64,
    /// An input changed, and it is not known which.
    pub has_unknown_change: bool,
    pub is_retry_requested: bool,
    pub triggered_at: Option<Instant>,
    /// The running reconcile has waited `LONGEST_STALL` for servers.
    pub is_stalled: bool,
    dirty_objects: HashSet<Arc<ObjectKey>>,
    dirty_inputs: HashSet<Arc<ObjectKey>>,
    /// The trigger of the reconcile that is running.
    running: Option<Trigger>,
    /// The owner is to try again if the running reconcile does not end Ready.
    retries_afterwards: bool,
    /// When the input first changed, of the changes that the latest reconcile took or the next will take.
    changed_at: Option<Instant>,
    /// When a reconcile began on new input, until it has shown which objects that input wants.
    pending_since: Option<Instant>,
}

impl QueueEntry {
    /// Why the next reconcile would run. `None` if none is due.
    pub fn trigger(&self) -> Option<Trigger> {
        if self.has_new_input() {
            Some(Trigger::InputChanged)
        } else if self.is_retry_requested || self.last.requeue_at.is_some_and(|time| time <= Instant::now()) {
            Some(Trigger::Retry)
        } else {
            self.has_drift().then_some(Trigger::ObjectChanged)
        }
    }

    pub fn has_new_input(&self) -> bool {
        self.has_unknown_change || !self.dirty_inputs.is_empty()
    }

    pub fn has_drift(&self) -> bool {
        !self.dirty_objects.is_empty()
    }

    /// Whether the owner is only to try again, and no other owner's delete waits for it.
    pub fn can_wait(&self) -> bool {
        !self.has_new_input() && !self.has_drift() && self.pending_since.is_none()
    }

    pub fn dirty_keys(&mut self, role: Role) -> &mut HashSet<Arc<ObjectKey>> {
        match role {
            Role::Object => &mut self.dirty_objects,
            Role::Input | Role::Record => &mut self.dirty_inputs,
        }
    }

    /// Call this before the change is entered.
    pub fn note_input_change(&mut self) {
        if !self.has_new_input() {
            self.changed_at = Some(Instant::now());
        }
    }

    /// Asks for another try, unless the owner is Ready. Returns whether a reconcile is now due.
    pub fn retry_unless_ready(&mut self) -> bool {
        self.retries_afterwards = self.is_running();
        let is_due = !self.is_running() && self.last.reason.is_some_and(|reason| reason != Reason::InSync);
        self.is_retry_requested |= is_due;
        self.triggered_at = Some(Instant::now());
        is_due
    }

    pub fn begin(&mut self) -> Request {
        let trigger = match self.trigger() {
            Some(Trigger::InputChanged) => Trigger::InputChanged,
            Some(Trigger::Retry) => Trigger::Retry,
            // An owner that has never been reconciled has more to do than to correct drift.
            _ if self.last.reason.is_none() => Trigger::Retry,
            _ => Trigger::ObjectChanged,
        };
        let timer = self.last.requeue_at.filter(|time| *time <= Instant::now());
        let triggered_at = self.triggered_at.max(timer).unwrap_or_else(Instant::now);
        (self.has_unknown_change, self.is_retry_requested, self.last.requeue_at) = (false, false, None);
        self.run_as(trigger);
        let mut take = |role| std::mem::take(self.dirty_keys(role)).into_iter().map(Arc::unwrap_or_clone).collect();
        let (dirty_objects, dirty_inputs) = (take(Role::Object), take(Role::Input));
        Request {
            trigger,
            triggered_at,
            dirty_objects,
            dirty_inputs,
            was_ready: self.last.reason == Some(Reason::InSync),
        }
    }

    pub fn run_as(&mut self, trigger: Trigger) {
        self.running = Some(trigger);
        if trigger == Trigger::InputChanged {
            self.pending_since = Some(Instant::now());
        }
    }

    pub fn objects_known(&mut self) {
        self.pending_since = None;
    }

    pub fn end(&mut self, completion: Completion) {
        let retained = completion.retained.or(self.last.retained);
        (self.running, self.last, self.is_stalled) = (None, Completion { retained, ..completion }, false);
        self.pending_since = self.pending_since.filter(|_| completion.is_pending);
        if self.retries_afterwards {
            self.retry_unless_ready();
        }
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.is_running() || self.last.has_background_work || self.trigger().is_some()
    }

    pub fn is_behind(&self, generation: i64) -> bool {
        self.running == Some(Trigger::InputChanged) || self.has_new_input() || self.generation < generation
    }

    /// Whether the status may not yet reflect the latest input.
    pub fn has_unreported_input(&self) -> bool {
        self.is_behind(0)
    }

    pub fn may_be_pending(&self) -> bool {
        self.has_new_input() || self.pending_since.is_some()
    }

    /// Whether the input changed before `before`, and the owner has yet to show which objects it wants. Once its
    /// reconcile has begun, that counts for `longest` at most.
    pub fn is_pending(&self, before: Instant, longest: Duration) -> bool {
        let is_recent = |time: Instant| time.elapsed() < longest;
        let Some(changed_at) = self.changed_at.filter(|time| *time <= before && !self.is_deleting) else {
            return false;
        };
        let is_queued = self.has_new_input() && (!self.is_running() || is_recent(changed_at));
        // The end of a download asks for a retry.
        let is_fetching = self.last.is_fetching && !self.is_running() && !self.is_retry_requested;
        let longest = if is_fetching { longest.min(LONGEST_STALL) } else { longest };
        !self.is_stalled && (is_queued || self.pending_since.is_some_and(|time| time.elapsed() < longest))
    }
}
