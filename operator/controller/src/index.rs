//! Which owner watches which object, and so which events put it in the queue.
//!
//! A reconcile tracks a key before it reads the object, so no change can fall between the read and the watch. An event
//! triggers a reconcile unless it shows the version that the last one read or wrote. That is how becket's own writes
//! trigger nothing. The index holds keys and hashes, never objects.

mod health;
mod health_checks;
mod version;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use becket_api::Reason;
use becket_apply::Role;
use becket_apply::ShownHealth;
use becket_cluster::Discovery;
use becket_plan::{ObjectKey, Owner};
use becket_store::CapabilitiesUsed;
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::health_checks::{HealthChecks, PAUSE};
pub(crate) use self::version::ObservedVersion;
use crate::queue::{Request, WorkQueue};

/// How many objects of one kind may each have a watch of their own.
const MOST_BY_NAME: usize = 32;

/// The objects of one kind in one role, which share a watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WatchKey {
    pub role: Role,
    pub group: String,
    pub kind: String,
    /// Set if the watch is on this one object alone.
    pub only: Option<Arc<ObjectKey>>,
}

/// Where a version of an object was seen.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// `is_interrupted` is for a Job that is deleted before it has finished.
    Watch { is_interrupted: bool },
    /// The list of each `--resync`. It may be ahead of the watch or behind it, so it never calls a reconcile off.
    Resync,
}

pub(crate) struct WatchIndex {
    /// It is locked before the queue, never after it.
    state: Mutex<State>,
    queue: Arc<WorkQueue>,
    watch_needed: Notify,
    pub health_checks: HealthChecks,
}

#[derive(Default)]
struct State {
    /// By role. They are sorted, so that the keys of one kind stand together.
    trackings: [BTreeMap<Arc<ObjectKey>, Vec<Tracking>>; 3],
    owners: HashMap<Arc<Owner>, Interests>,
    watches: HashSet<WatchKey>,
    unstarted: Vec<WatchKey>,
}

/// One owner's tracking of one object.
struct Tracking {
    owner: Arc<Owner>,
    /// What the watch showed last.
    watched: Option<ObservedVersion>,
    /// What a reconcile has last dealt with.
    reconciled: Option<ObservedVersion>,
    /// A resync has triggered a reconcile that has not read the object. Further resyncs would trigger one each.
    is_resynced: bool,
    is_interrupted: bool,
    /// As a reconcile last found it. `None` for an object whose health is not followed.
    health: Option<ShownHealth>,
    /// The object's status has been written since its health was last checked.
    has_new_status: bool,
}

#[derive(Default)]
struct Interests {
    /// By role.
    keys: [HashSet<Arc<ObjectKey>>; 3],
    tracks_status: bool,
    capabilities: Option<Box<CapabilitiesUsed>>,
}

impl WatchKey {
    pub fn new(role: Role, group: &str, kind: &str) -> Self {
        Self { role, group: group.into(), kind: kind.into(), only: None }
    }
}

/// What reconciles tell the index, and ask of it.
impl WatchIndex {
    pub fn new(queue: Arc<WorkQueue>) -> Self {
        Self { state: Mutex::default(), queue, watch_needed: Notify::new(), health_checks: HealthChecks::new() }
    }

    /// Takes the owner's request from the queue. Each change triggers one reconcile, even if that fails to read it.
    pub fn begin(&self, owner: &Owner) -> Option<Request> {
        let mut state = self.state.lock();
        let request = self.queue.begin(owner)?;
        let (objects, inputs) = (&request.dirty_objects, &request.dirty_inputs);
        for (role, keys) in [(Role::Object, objects), (Role::Input, inputs), (Role::Record, inputs)] {
            for key in keys {
                state
                    .tracking(owner, role, key)
                    .into_iter()
                    .for_each(|tracking| tracking.reconciled = tracking.watched);
            }
        }
        Some(request)
    }

    pub fn track(&self, owner: &Owner, role: Role, key: &ObjectKey) {
        let mut state = self.state.lock();
        if state.tracking(owner, role, key).is_some() {
            return;
        }
        let (owner, key) = (state.shared(owner), Arc::new(key.clone()));
        state.owners.entry(owner.clone()).or_default().keys[role as usize].insert(key.clone());
        let watch = state.watch_for(role, &key);
        self.need_watch(&mut state, watch);
        let all = state.trackings[role as usize].entry(key).or_insert_with(|| Vec::with_capacity(1));
        let (watched, reconciled, is_resynced, is_interrupted, health, has_new_status) = Default::default();
        all.push(Tracking { owner, watched, reconciled, is_resynced, is_interrupted, health, has_new_status });
    }

    /// Stops tracking the keys that `keep` rejects. Other owners that wait for one of those objects try again.
    pub fn retain(&self, owner: &Owner, role: Role, keep: impl Fn(&ObjectKey) -> bool) {
        self.retain_in(&mut self.state.lock(), owner, role, keep);
    }

    /// Notes the version that a reconcile has read or written. Returns whether an earlier one dealt with another.
    pub fn note_reconciled(&self, owner: &Owner, role: Role, key: &ObjectKey, version: ObservedVersion) -> bool {
        let mut state = self.state.lock();
        let status_counts = status_counts(&state.owners, owner, role);
        let Some(tracking) = state.tracking(owner, role, key) else { return false };
        let before = tracking.reconciled.replace(version);
        tracking.is_resynced = false;
        if version.matches(tracking.watched, status_counts) {
            self.queue.mark_clean(owner, role, key);
        }
        if let Some(watched) = tracking.watched.filter(|_| role == Role::Object) {
            self.note_status(tracking, watched);
        }
        before.is_some() && !version.matches(before, status_counts)
    }

    pub fn track_status(&self, owner: &Owner, is_on: bool) {
        self.state.lock().owners.get_mut(owner).into_iter().for_each(|interests| interests.tracks_status = is_on);
    }

    pub fn track_capabilities(&self, owner: &Owner, used: Option<&CapabilitiesUsed>) {
        if let Some(interests) = self.state.lock().owners.get_mut(owner) {
            interests.capabilities = used.cloned().map(Box::new);
        }
    }

    /// Removes an owner that is gone from the index and the queue, unless it has come back. Returns whether it did.
    pub fn remove(&self, owner: &Owner) -> bool {
        let mut state = self.state.lock();
        let is_removed = self.queue.remove(owner);
        if is_removed {
            for role in [Role::Object, Role::Input, Role::Record] {
                self.retain_in(&mut state, owner, role, |_| false);
            }
            state.owners.remove(owner);
        }
        is_removed
    }

    pub fn was_interrupted(&self, owner: &Owner, job: &ObjectKey) -> bool {
        self.state.lock().tracking(owner, Role::Object, job).is_some_and(|tracking| tracking.is_interrupted)
    }

    /// In order.
    pub fn other_owners_of(&self, me: &Owner, key: &ObjectKey) -> Vec<Owner> {
        let state = self.state.lock();
        let owners =
            state.trackings[Role::Object as usize].get(key).into_iter().flatten().map(|tracking| &*tracking.owner);
        let mut others: Vec<_> = owners.filter(|owner| *owner != me).cloned().collect();
        others.sort();
        others
    }

    fn retain_in(&self, state: &mut State, owner: &Owner, role: Role, keep: impl Fn(&ObjectKey) -> bool) {
        let Some(interests) = state.owners.get_mut(owner) else { return };
        let trackings = &mut state.trackings[role as usize];
        for key in interests.keys[role as usize].extract_if(|key| !keep(key)) {
            self.queue.mark_clean(owner, role, &key);
            let Some(all) = trackings.get_mut(&key) else { continue };
            all.retain(|tracking| *tracking.owner != *owner);
            all.iter().filter(|_| role == Role::Object).for_each(|other| self.queue.retry_now(&other.owner));
            if all.is_empty() {
                trackings.remove(&key);
            }
        }
    }

    /// Asks for a health check, unless `seen` is the very version that was last read.
    fn note_status(&self, tracking: &mut Tracking, seen: ObservedVersion) {
        let is_new = !seen.matches(tracking.reconciled, true);
        // An own write shows as new until its answer has been noted.
        tracking.has_new_status = is_new || (tracking.has_new_status && tracking.watched != Some(seen));
        if is_new && tracking.health.is_some() {
            self.health_checks.request(&tracking.owner, PAUSE);
        }
    }
}

/// What the watchers tell the index, and ask of it.
impl WatchIndex {
    /// Takes a version of an object, and returns the key if an owner tracks it.
    pub fn observe(
        &self,
        role: Role,
        key: &ObjectKey,
        version: ObservedVersion,
        source: Source,
    ) -> Option<Arc<ObjectKey>> {
        self.observe_in(&mut self.state.lock(), role, key, version, source)
    }

    /// As `observe`, for a HelmChart or Addon that exists. One that no reconcile has read yet is enqueued.
    pub fn observe_owner(&self, owner: &Owner, version: ObservedVersion, source: Source) -> Arc<ObjectKey> {
        let (mut state, key) = (self.state.lock(), owner.key());
        if state.tracking(owner, Role::Input, &key).is_none() {
            self.queue.enqueue(owner);
        }
        self.observe_in(&mut state, Role::Input, &key, version, source).unwrap_or_else(|| Arc::new(key))
    }

    /// Ends a list. The tracked objects of its kind that are not `present` are missing.
    pub fn end_list(&self, watch: &WatchKey, present: &HashSet<Arc<ObjectKey>>, source: Source) {
        let mut state = self.state.lock();
        let missing: Vec<_> = state.keys(watch).filter(|key| !present.contains(*key)).cloned().collect();
        for key in missing {
            self.observe_in(&mut state, watch.role, &key, ObservedVersion::ABSENT, source);
        }
    }

    /// Wakes the owners to whom a change in the cluster's kinds matters.
    pub fn observe_discovery(&self, discovery: &Discovery) {
        for (owner, interests) in &self.state.lock().owners {
            if interests.capabilities.as_ref().is_some_and(|used| !used.matches(discovery)) {
                self.queue.requeue(owner);
            }
        }
        self.queue.retry_all(|reason| matches!(reason, None | Some(Reason::KindMissing | Reason::RenderFailed)));
    }

    pub fn start_watch(&self, watch: WatchKey) {
        self.need_watch(&mut self.state.lock(), watch);
    }

    /// Waits until there are watches to start, and returns them.
    pub async fn new_watches(&self) -> Vec<WatchKey> {
        self.watch_needed.notified().await;
        std::mem::take(&mut self.state.lock().unstarted)
    }

    pub fn is_in_use(&self, watch: &WatchKey) -> bool {
        self.state.lock().keys(watch).next().is_some()
    }

    /// Returns true if no owner needs the watch any more. It must then end.
    pub fn stop_watch_if_unused(&self, watch: &WatchKey) -> bool {
        let mut state = self.state.lock();
        let is_unused = state.keys(watch).next().is_none();
        is_unused && state.watches.remove(watch)
    }

    fn need_watch(&self, state: &mut State, watch: WatchKey) {
        if state.watches.insert(watch.clone()) {
            state.unstarted.push(watch);
            self.watch_needed.notify_one();
        }
    }

    fn observe_in(
        &self,
        state: &mut State,
        role: Role,
        key: &ObjectKey,
        version: ObservedVersion,
        source: Source,
    ) -> Option<Arc<ObjectKey>> {
        let key = state.trackings[role as usize].get_key_value(key)?.0.clone();
        for tracking in state.trackings[role as usize].get_mut(&key)? {
            if let Source::Watch { is_interrupted } = source {
                tracking.note_watched(version, is_interrupted);
            }
            let is_known = version.matches(tracking.reconciled, status_counts(&state.owners, &tracking.owner, role));
            if is_known && role == Role::Object {
                self.note_status(tracking, version);
            }
            match source {
                Source::Watch { .. } if is_known => self.queue.mark_clean(&tracking.owner, role, &key),
                Source::Resync if is_known || std::mem::replace(&mut tracking.is_resynced, true) => {}
                _ => self.queue.mark_dirty(&tracking.owner, role, key.clone()),
            }
        }
        Some(key)
    }
}

impl Tracking {
    fn note_watched(&mut self, version: ObservedVersion, is_interrupted: bool) {
        let is_gone = version == ObservedVersion::ABSENT;
        self.watched = Some(version);
        self.is_interrupted = is_interrupted || (self.is_interrupted && is_gone);
        // A reconcile may have found the Job gone, and taken it for finished, before the watch showed otherwise.
        if is_interrupted && is_gone {
            self.reconciled = None;
        }
    }
}

impl State {
    fn tracking(&mut self, owner: &Owner, role: Role, key: &ObjectKey) -> Option<&mut Tracking> {
        self.trackings[role as usize].get_mut(key)?.iter_mut().find(|tracking| *tracking.owner == *owner)
    }

    /// One copy of the owner serves all its trackings.
    fn shared(&self, owner: &Owner) -> Arc<Owner> {
        self.owners.get_key_value(owner).map_or_else(|| Arc::new(owner.clone()), |(owner, _)| owner.clone())
    }

    fn keys<'a>(&'a self, watch: &'a WatchKey) -> impl Iterator<Item = &'a Arc<ObjectKey>> {
        let first = watch.only.as_deref().cloned().unwrap_or_else(|| ObjectKey::new(&watch.group, &watch.kind, "", ""));
        let onwards = self.trackings[watch.role as usize].range(first..).map(|(key, _)| key);
        onwards
            .take_while(|key| key.is(&watch.group, &watch.kind) && watch.only.as_ref().is_none_or(|only| only == *key))
    }

    /// An input has no label to select it by. A cluster has many Secrets and ConfigMaps, so the first few are watched by
    /// name. Beyond those, one watch on the whole kind costs less than a connection for each.
    fn watch_for(&self, role: Role, key: &Arc<ObjectKey>) -> WatchKey {
        let whole_kind = WatchKey::new(role, &key.group, &key.kind);
        if role != Role::Input || !key.group.is_empty() || self.watches.contains(&whole_kind) {
            return whole_kind;
        }
        let by_name = WatchKey { only: Some(key.clone()), ..whole_kind.clone() };
        let has_room =
            self.watches.iter().filter(|watch| watch.only.is_some() && watch.kind == key.kind).count() < MOST_BY_NAME;
        if has_room || self.watches.contains(&by_name) { by_name } else { whole_kind }
    }
}

/// Whether a write to an object's status is a change to this owner.
fn status_counts(owners: &HashMap<Arc<Owner>, Interests>, owner: &Owner, role: Role) -> bool {
    role == Role::Object && owners.get(owner).is_some_and(|interests| interests.tracks_status)
}

#[cfg(test)]
mod tests;
