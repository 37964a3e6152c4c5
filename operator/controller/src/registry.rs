//! Who is interested in what, and who has work to do.
//!
//! Nothing here is a source of truth. It holds keys and short stamps, never objects, and a restart rebuilds it.

mod member;
mod stamp;
mod tracking;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use becket_api::Reason;
use becket_cluster::Discovery;
use becket_plan::{ObjectKey, Owner, OwnerKind};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use self::member::Member;
pub(crate) use self::member::{Demand, Profile, Work};
pub(crate) use self::stamp::Stamp;
use self::tracking::Tracked;

/// From this many queued changes on, one list of a whole namespace costs less than one for each.
const CROWD: usize = 32;

/// What a key is to an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// Something it applies. Such objects carry the owner label.
    Object,
    /// Something it reads, such as its own resource or a values Secret.
    Input,
}

/// The objects of one kind in one role, which share a watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Topic {
    pub role: Role,
    pub group: String,
    pub kind: String,
}

impl Topic {
    pub fn new(role: Role, group: &str, kind: &str) -> Self {
        Self { role, group: group.into(), kind: kind.into() }
    }
}

/// A task that the registry needs started.
pub(crate) enum Task {
    Actor(Owner),
    Feed(Topic),
}

pub(crate) struct Registry(Mutex<State>);

struct State {
    members: HashMap<Arc<Owner>, Member>,
    /// At least the members that may be arriving, so that each prune need not look at all.
    changed: HashSet<Arc<Owner>>,
    /// By role.
    tracked: [BTreeMap<Arc<ObjectKey>, Vec<Tracked>>; 2],
    feeds: HashSet<Topic>,
    listed: HashSet<Topic>,
    tasks: mpsc::UnboundedSender<Task>,
}

impl Registry {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Task>) {
        let (tasks, receiver) = mpsc::unbounded_channel();
        let (members, changed, tracked, feeds, listed) = Default::default();
        (Self(Mutex::new(State { members, changed, tracked, feeds, listed, tasks })), receiver)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    fn with<T>(&self, owner: &Owner, act: impl FnOnce(&mut Member) -> T) -> Option<T> {
        self.state().members.get_mut(owner).map(act)
    }

    /// Says that an owner exists and that its input may have changed.
    pub fn announce(&self, owner: &Owner) {
        let mut state = self.state();
        state.enrol(owner);
        state.note_change(Arc::new(owner.clone()), None);
    }

    pub fn announce_all(&self, select: impl Fn(&Owner) -> bool) {
        let mut state = self.state();
        let owners: Vec<_> = state.members.keys().filter(|owner| select(owner)).cloned().collect();
        owners.into_iter().for_each(|owner| state.note_change(owner, None));
    }

    /// Has an owner that is not Ready try again now.
    pub fn nudge(&self, owner: &Owner) {
        self.with(owner, Member::nudge);
    }

    pub fn kinds_changed(&self, discovery: &Discovery) {
        for member in self.state().members.values_mut() {
            if member.profile.assumptions.as_ref().is_some_and(|assumptions| !assumptions.hold(discovery)) {
                member.call();
            } else if matches!(member.reason, None | Some(Reason::KindMissing | Reason::RenderFailed)) {
                member.nudge();
            }
        }
    }

    /// Notified whenever the owner is given something to do.
    pub fn signal(&self, owner: &Owner) -> Arc<Notify> {
        self.with(owner, |member| member.signal.clone()).unwrap_or_default()
    }

    pub fn demand(&self, owner: &Owner) -> Demand {
        self.with(owner, |member| member.demand()).unwrap_or(Demand::Nothing)
    }

    /// Whether the owner is only to try again, and no prune waits for it to show what it wants.
    pub fn can_wait(&self, owner: &Owner) -> bool {
        self.with(owner, |member| member.demand() == Demand::Retry && member.arriving_since.is_none()).unwrap_or(false)
    }

    pub fn has_drift(&self, owner: &Owner) -> bool {
        self.with(owner, |member| !member.cues[Role::Object as usize].is_empty()).unwrap_or(false)
    }

    /// Says that the owner's timer has run out.
    pub fn call(&self, owner: &Owner) {
        self.with(owner, Member::call);
    }

    pub fn begin(&self, owner: &Owner) -> Work {
        let mut state = self.state();
        let inputs = state.take_cues(owner, Role::Input);
        let cued = state.take_cues(owner, Role::Object);
        let members = state.changed.iter().filter_map(|owner| state.members.get(owner));
        let is_crowded = members.filter(|member| member.demand() == Demand::Change).take(CROWD).count() == CROWD;
        state
            .members
            .get_mut(owner)
            .map(|member| member.begin(!inputs.is_empty(), cued, is_crowded))
            .unwrap_or_default()
    }

    /// Says that the owner has tracked all that its new input wants, or will want nothing new.
    pub fn arrived(&self, owner: &Owner) {
        self.with(owner, |member| member.arriving_since = None);
    }

    pub fn set_profile(&self, owner: &Owner, update: impl FnOnce(&mut Profile)) {
        self.with(owner, |member| update(&mut member.profile));
    }

    /// Ends a pass. `None` is for an owner that is not this instance's.
    pub fn end(&self, owner: &Owner, reason: Option<Reason>) {
        let mut state = self.state();
        if let Some(member) = state.members.get_mut(owner) {
            member.end(reason);
            if member.demand() != Demand::Change && member.arriving_since.is_none() {
                state.changed.remove(owner);
            }
        }
        if reason == Some(Reason::InSync) && owner.kind == OwnerKind::HelmChart {
            let waits = |member: &&mut Member| member.profile.depends_on.contains(owner);
            state.members.values_mut().filter(waits).for_each(Member::nudge);
        }
    }

    /// Removes an owner that is gone, unless it has come back meanwhile. Returns whether it did.
    pub fn retire(&self, owner: &Owner) -> bool {
        let mut state = self.state();
        if state.members.get(owner).is_some_and(|member| member.demand() == Demand::Change) {
            return false;
        }
        for role in [Role::Object, Role::Input] {
            state.retain(owner, role, |_| false);
        }
        state.changed.remove(owner);
        let dependencies = state.members.remove(owner).map(|member| member.profile.depends_on).unwrap_or_default();
        for dependency in &dependencies {
            state.members.get_mut(dependency).map(Member::nudge);
        }
        true
    }

    /// How many other owners, of those whose input changed before `before`, may yet turn out to want more objects.
    /// Counting stops at `most`.
    pub fn arrivals(&self, me: &Owner, before: Instant, kind: Option<OwnerKind>, most: usize) -> usize {
        let counts = |owner: &Owner| owner != me && kind.is_none_or(|kind| owner.kind == kind);
        let state = self.state();
        let is_arriving = |owner: &Owner| state.members.get(owner).is_some_and(|member| member.is_arriving(before));
        state.changed.iter().filter(|owner| counts(owner) && is_arriving(owner)).take(most).count()
    }

    /// Whether this instance knows the owner's status to be behind its input.
    pub fn is_behind(&self, owner: &Owner, generation: i64) -> bool {
        self.with(owner, |member| member.is_behind(generation)).unwrap_or(false)
    }

    /// An owner that is being deleted and depends on this one.
    pub fn departing_dependent(&self, owner: &Owner) -> Option<Owner> {
        let state = self.state();
        let departs = |member: &Member| member.is_deleting && member.profile.depends_on.contains(owner);
        state.members.iter().filter(|(_, member)| departs(member)).map(|(owner, _)| Owner::clone(owner)).min()
    }

    /// Each of this instance's owners that has had a pass, and how the last one ended.
    pub fn reasons(&self) -> BTreeMap<Owner, Reason> {
        let state = self.state();
        state.members.iter().filter_map(|(owner, member)| Some((Owner::clone(owner), member.reason?))).collect()
    }

    /// The owners that have a pass running or due.
    pub fn busy(&self) -> BTreeSet<Owner> {
        let state = self.state();
        state.members.iter().filter(|(_, member)| !member.is_idle()).map(|(owner, _)| Owner::clone(owner)).collect()
    }

    /// The other owners whose last pass ended for this reason.
    pub fn others_with(&self, me: &Owner, reason: Reason) -> Vec<Arc<Owner>> {
        let state = self.state();
        let others = state.members.iter().filter(|(owner, member)| member.reason == Some(reason) && ***owner != *me);
        others.map(|(owner, _)| owner.clone()).collect()
    }

    /// Whether every owner has been found, and none has a pass running or due.
    pub fn is_idle(&self) -> bool {
        let state = self.state();
        let is_listed = |kind: OwnerKind| state.listed.iter().any(|topic| topic.kind == kind.name());
        is_listed(OwnerKind::HelmChart) && is_listed(OwnerKind::Addon) && state.members.values().all(Member::is_idle)
    }
}

impl State {
    /// The only way to say that an input has changed, as a prune waits for those in `changed` alone.
    fn note_change(&mut self, owner: Arc<Owner>, input: Option<Arc<ObjectKey>>) {
        if let Some(member) = self.members.get_mut(&owner) {
            member.note_change(input);
            self.changed.insert(owner);
        }
    }

    fn enrol(&mut self, owner: &Owner) -> &mut Member {
        let shared = Arc::new(owner.clone());
        if !self.members.contains_key(owner) {
            self.members.insert(shared.clone(), Member::default());
            self.track(owner, Role::Input, &owner.key());
            let _ = self.tasks.send(Task::Actor(owner.clone()));
        }
        self.members.entry(shared).or_default()
    }
}
