//! Which owners are to be reconciled, and why. kube-runtime's scheduler says when.
//!
//! Nothing here is a source of truth: a restart rebuilds all of it.

mod entry;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::{Pending, Role, Trigger};
use becket_plan::{ObjectKey, Owner, OwnerKind};
use futures::Stream;
use futures::stream::poll_fn;
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use self::entry::QueueEntry;
pub(crate) use self::entry::{Completion, LONGEST_STALL, Pause, Request};

/// How long one slow owner, such as one whose repository hangs, may hold up other owners' deletes.
const LONGEST_PENDING: Duration = Duration::from_secs(30);
/// The same for other owners' installs.
const LONGEST_PRECEDING: Duration = Duration::from_secs(2);

type Requests = mpsc::UnboundedSender<ScheduleRequest<Arc<Owner>>>;

pub(crate) struct WorkQueue {
    state: Mutex<State>,
    requests: Mutex<mpsc::UnboundedReceiver<ScheduleRequest<Arc<Owner>>>>,
}

struct State {
    entries: HashMap<Arc<Owner>, QueueEntry>,
    /// At least the owners that are pending, so that each prune need not look at all of them.
    maybe_pending: BTreeSet<Arc<Owner>>,
    /// Only for the HelmCharts that have `dependsOn`.
    dependencies: HashMap<Owner, Vec<Owner>>,
    listed: HashSet<OwnerKind>,
    scheduler: Requests,
}

/// Putting owners in.
impl WorkQueue {
    pub fn new() -> Self {
        let (scheduler, requests) = mpsc::unbounded_channel();
        let (entries, maybe_pending, dependencies, listed) = Default::default();
        let state = State { entries, maybe_pending, dependencies, listed, scheduler };
        Self { state: Mutex::new(state), requests: Mutex::new(requests) }
    }

    /// Queues a reconcile because the owner is new, or its input has changed.
    pub fn enqueue(&self, owner: &Owner) {
        let mut state = self.state.lock();
        state.entries.entry(Arc::new(owner.clone())).or_default();
        state.change_input(owner, |entry| entry.has_unknown_change = true);
    }

    pub fn enqueue_all(&self, select: impl Fn(&Owner) -> bool) {
        let mut state = self.state.lock();
        for owner in state.owners(|owner, _| select(owner)) {
            state.change_input(&owner, |entry| entry.has_unknown_change = true);
        }
    }

    /// Queues a reconcile because this object changed. `mark_clean` calls it off, if the change was becket's own write.
    pub fn mark_dirty(&self, owner: &Owner, role: Role, key: Arc<ObjectKey>) {
        let mark = |entry: &mut QueueEntry| _ = entry.dirty_keys(role).insert(key);
        match role {
            Role::Input | Role::Record => self.state.lock().change_input(owner, mark),
            Role::Object => self.state.lock().trigger(owner, mark),
        }
    }

    pub fn mark_clean(&self, owner: &Owner, role: Role, key: &ObjectKey) {
        self.with(owner, |entry| entry.dirty_keys(role).remove(key));
    }

    /// Queues a reconcile that reads the input and retries what failed.
    pub fn requeue(&self, owner: &Owner) {
        self.state.lock().trigger(owner, |entry| entry.is_retry_requested = true);
    }

    /// As `requeue`, unless the owner is Ready.
    pub fn retry_now(&self, owner: &Owner) {
        self.state.lock().retry_now(owner);
    }

    /// As `retry_now`, for each owner whose last reason `select` picks. An owner on its first reconcile has none.
    pub fn retry_all(&self, select: impl Fn(Option<Reason>) -> bool) {
        let mut state = self.state.lock();
        for owner in state.owners(|_, entry| select(entry.last.reason)) {
            state.retry_now(&owner);
        }
    }

    /// Says that every owner of this kind has been enqueued.
    pub fn note_listed(&self, kind: OwnerKind) {
        self.state.lock().listed.insert(kind);
    }

    fn with<T>(&self, owner: &Owner, act: impl FnOnce(&mut QueueEntry) -> T) -> Option<T> {
        self.state.lock().entries.get_mut(owner).map(act)
    }
}

/// Taking owners out, one worker at a time.
impl WorkQueue {
    /// The owners whose time has come. Pass each to `assign_worker`.
    pub fn due(&self) -> impl Stream<Item = Arc<Owner>> {
        scheduler(poll_fn(|task| self.requests.lock().poll_recv(task)))
    }

    /// Returns what notifies the worker of further triggers, or `None` if the owner has a worker or needs none.
    pub fn assign_worker(&self, owner: &Owner) -> Option<Arc<Notify>> {
        let mut state = self.state.lock();
        let entry = state.entries.get_mut(owner).filter(|entry| entry.worker.is_none())?;
        entry.worker = entry.trigger().map(|_| Arc::default());
        let worker = entry.worker.clone();
        // The scheduler keeps only an owner's earliest request. A trigger that has since been called off may have
        // replaced the retry timer, so the owner is scheduled again.
        state.schedule(owner);
        worker
    }

    pub fn release_worker(&self, owner: &Owner) {
        let mut state = self.state.lock();
        state.entries.get_mut(owner).into_iter().for_each(|entry| entry.worker = None);
        state.schedule(owner);
    }

    pub fn can_wait(&self, owner: &Owner) -> bool {
        self.with(owner, |entry| entry.can_wait()).unwrap_or(false)
    }

    pub fn has_drift(&self, owner: &Owner) -> bool {
        self.with(owner, |entry| entry.has_drift()).unwrap_or(false)
    }

    /// `None` if no reconcile is due after all.
    pub fn begin(&self, owner: &Owner) -> Option<Request> {
        self.with(owner, |entry| entry.trigger().map(|_| entry.begin())).flatten()
    }

    pub fn end(&self, owner: &Owner, completion: Completion) {
        let mut state = self.state.lock();
        let Some(entry) = state.entries.get_mut(owner) else { return };
        entry.end(completion);
        if !entry.may_be_pending() {
            state.maybe_pending.remove(owner);
        }
        if completion.reason == Some(Reason::InSync) {
            for dependent in state.dependents(owner).cloned().collect::<Vec<_>>() {
                state.retry_now(&dependent);
            }
        }
    }

    /// Removes an owner that is gone, unless it has come back meanwhile. Returns whether it did.
    pub fn remove(&self, owner: &Owner) -> bool {
        let mut state = self.state.lock();
        if state.entries.get(owner).is_some_and(QueueEntry::has_new_input) {
            return false;
        }
        state.entries.remove(owner);
        state.maybe_pending.remove(owner);
        // The uninstall of a dependency may have waited for this one's.
        for dependency in state.dependencies.remove(owner).unwrap_or_default() {
            state.retry_now(&dependency);
        }
        true
    }
}

/// What owners need to know of each other.
impl WorkQueue {
    /// Says that the running reconcile has read a change of input that no watch had shown.
    pub fn note_new_input(&self, owner: &Owner) {
        self.state.lock().change_input(owner, |entry| entry.run_as(Trigger::InputChanged));
    }

    pub fn objects_known(&self, owner: &Owner) {
        self.with(owner, QueueEntry::objects_known);
    }

    /// Says that the running reconcile has waited too long for a server, so that deletes no longer wait for it.
    pub fn note_stalled(&self, owner: &Owner) {
        self.with(owner, |entry| entry.is_stalled = true);
    }

    pub fn set_generation(&self, owner: &Owner, generation: i64) {
        self.with(owner, |entry| entry.generation = generation);
    }

    pub fn set_deleting(&self, owner: &Owner, is_deleting: bool) {
        self.with(owner, |entry| entry.is_deleting = is_deleting);
    }

    pub fn set_dependencies(&self, owner: &Owner, dependencies: Vec<Owner>) {
        let all = &mut self.state.lock().dependencies;
        if dependencies.is_empty() {
            all.remove(owner);
        } else {
            all.insert(owner.clone(), dependencies);
        }
    }

    /// How many of the other owners that `which` names changed before `before`, and are pending. Counting stops at
    /// `most`.
    pub fn count_pending(&self, owner: &Owner, which: Pending, before: Instant, most: usize) -> usize {
        let (end, longest) = match which {
            Pending::All | Pending::Addons => (Bound::Unbounded, LONGEST_PENDING),
            Pending::Preceding => (Bound::Excluded(owner), LONGEST_PRECEDING),
        };
        let is_named = |other: &Owner, entry: &QueueEntry| match which {
            Pending::All => true,
            Pending::Addons => other.kind == OwnerKind::Addon,
            // The order decides only between new owners. An installed one may be queued behind thousands of them.
            Pending::Preceding => entry.last.reason != Some(Reason::InSync),
        };
        let state = self.state.lock();
        let counts = |other: &Owner| {
            let entry = state.entries.get(other).filter(|_| other != owner);
            entry.is_some_and(|entry| is_named(other, entry) && entry.is_pending(before, longest))
        };
        state.maybe_pending.range::<Owner, _>((Bound::Unbounded, end)).filter(|other| counts(other)).take(most).count()
    }

    /// Whether this instance knows the owner's status to be behind its input.
    pub fn is_behind(&self, owner: &Owner, generation: i64) -> bool {
        self.with(owner, |entry| entry.is_behind(generation)).unwrap_or(false)
    }

    /// An owner that depends on this one, and is being deleted.
    pub fn deleting_dependent(&self, owner: &Owner) -> Option<Owner> {
        let state = self.state.lock();
        let is_deleting = |dependent: &&Owner| state.entries.get(*dependent).is_some_and(|entry| entry.is_deleting);
        state.dependents(owner).filter(is_deleting).min().cloned()
    }

    pub fn is_running_or_repairing(&self, owner: &Owner) -> bool {
        self.with(owner, |entry| entry.is_running() || entry.has_drift()).unwrap_or(false)
    }

    /// Whether the owner will go on without a change by anyone.
    pub fn is_under_way(&self, owner: &Owner) -> bool {
        let is_waiting = |entry: &QueueEntry| matches!(entry.last.reason, Some(Reason::Progressing));
        // A retry of what has failed does not count.
        let is_new = |entry: &QueueEntry| entry.is_busy() && !entry.last.reason.is_some_and(Reason::is_fault);
        self.with(owner, |entry| is_waiting(entry) || is_new(entry)).unwrap_or(false)
    }

    /// Whether it has a change that waits for `becket resume`.
    pub fn is_held(&self, owner: &Owner) -> bool {
        self.with(owner, |entry| entry.last.reason == Some(Reason::Held)).unwrap_or(false)
    }

    pub fn owners(&self) -> Vec<Arc<Owner>> {
        self.state.lock().owners(|_, _| true)
    }

    /// How many objects the owners of this kind retain.
    pub fn retained(&self, kind: OwnerKind) -> usize {
        let state = self.state.lock();
        let own = state.entries.iter().filter(|(owner, entry)| owner.kind == kind && entry.last.reason.is_some());
        own.filter_map(|(_, entry)| entry.last.retained).sum()
    }

    /// Each of this instance's owners that has been reconciled, and how that last ended.
    pub fn reasons(&self) -> BTreeMap<Owner, Reason> {
        let state = self.state.lock();
        state.entries.iter().filter_map(|(owner, entry)| Some((Owner::clone(owner), entry.last.reason?))).collect()
    }

    /// How the last reconcile of each of this instance's owners ended.
    pub fn completions(&self) -> Vec<(OwnerKind, Completion)> {
        let state = self.state.lock();
        let all = state.entries.iter().map(|(owner, entry)| (owner.kind, entry.last));
        all.filter(|(_, last)| last.reason.is_some()).collect()
    }

    /// Whether every owner has been found, and its status reflects its latest input.
    pub fn has_reported_all(&self) -> bool {
        let state = self.state.lock();
        state.has_listed_all() && !state.entries.values().any(QueueEntry::has_unreported_input)
    }

    /// The owners that have a reconcile due or running, or wait for a hook or a download.
    pub fn busy(&self) -> BTreeSet<Arc<Owner>> {
        self.state.lock().owners(|_, entry| entry.is_busy()).into_iter().collect()
    }

    /// How many owners have a reconcile that is due, but has not begun.
    pub fn depth(&self) -> usize {
        self.state.lock().entries.values().filter(|entry| entry.trigger().is_some()).count()
    }

    /// Whether every owner has been found, and none is busy.
    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.has_listed_all() && !state.entries.values().any(QueueEntry::is_busy)
    }
}

impl State {
    fn has_listed_all(&self) -> bool {
        [OwnerKind::HelmChart, OwnerKind::Addon].iter().all(|kind| self.listed.contains(kind))
    }

    fn owners(&self, select: impl Fn(&Owner, &QueueEntry) -> bool) -> Vec<Arc<Owner>> {
        self.entries.iter().filter(|(owner, entry)| select(owner, entry)).map(|(owner, _)| owner.clone()).collect()
    }

    fn dependents<'a>(&'a self, owner: &'a Owner) -> impl Iterator<Item = &'a Owner> {
        self.dependencies.iter().filter(move |(_, all)| all.contains(owner)).map(|(dependent, _)| dependent)
    }

    /// Every change of input must be entered through this, as a prune waits only for the owners in `maybe_pending`.
    fn change_input(&mut self, owner: &Owner, enter: impl FnOnce(&mut QueueEntry)) {
        self.maybe_pending.extend(self.entries.get_key_value(owner).map(|(owner, _)| owner.clone()));
        self.trigger(owner, |entry| {
            entry.note_input_change();
            enter(entry);
        });
    }

    fn trigger(&mut self, owner: &Owner, enter: impl FnOnce(&mut QueueEntry)) {
        let Some(entry) = self.entries.get_mut(owner) else { return };
        enter(entry);
        entry.triggered_at = Some(Instant::now());
        entry.worker.iter().for_each(|worker| worker.notify_one());
        self.schedule(owner);
    }

    fn retry_now(&mut self, owner: &Owner) {
        if self.entries.get_mut(owner).is_some_and(QueueEntry::retry_unless_ready) {
            self.schedule(owner);
        }
    }

    /// Tells the scheduler when the owner is next due. An owner that has a worker is scheduled once that has ended.
    fn schedule(&self, owner: &Owner) {
        if let Some((owner, entry)) = self.entries.get_key_value(owner).filter(|(_, entry)| entry.worker.is_none())
            && let Some(run_at) = entry.trigger().map(|_| Instant::now()).or(entry.last.requeue_at)
        {
            // The receiver lives as long as the queue.
            let _ = self.scheduler.send(ScheduleRequest { message: owner.clone(), run_at });
        }
    }
}

#[cfg(test)]
mod tests;
