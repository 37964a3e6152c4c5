//! The health that reconciles have found, and which objects are to be checked again.

use std::sync::Arc;

use becket_apply::Role;
use becket_apply::ShownHealth;
use becket_plan::{Health, ObjectKey, Owner, pods};

use super::health_checks::PAUSE;
use super::{ObservedVersion, State, WatchIndex};

/// One object whose health is followed.
pub(crate) struct Followed {
    pub key: Arc<ObjectKey>,
    pub shown: ShownHealth,
    pub has_new_status: bool,
}

impl Followed {
    /// A pod that begins to fail may change nothing in its workload's status, and pods are not watched.
    pub fn needs_polling(&self) -> bool {
        self.shown.health != Health::Current && (pods::is_workload(&self.key) || self.key.is("", "Pod"))
    }
}

impl WatchIndex {
    pub fn note_health(&self, owner: &Owner, key: &ObjectKey, health: ShownHealth) {
        if let Some(tracking) = self.state.lock().tracking(owner, Role::Object, key) {
            if health.health != Health::Current || tracking.has_new_status {
                self.health_checks.request(&tracking.owner, PAUSE);
            }
            tracking.health = Some(health);
        }
    }

    /// The owner's objects that are not healthy, in order. `None` if the health of none is known.
    pub fn ill_health(&self, owner: &Owner) -> Option<Vec<(Arc<ObjectKey>, Health)>> {
        let followed = self.state.lock().followed(owner, false);
        let is_known = !followed.is_empty();
        let all = followed.into_iter().map(|one| (one.key, one.shown.health));
        let mut ill: Vec<_> = all.filter(|(_, health)| *health != Health::Current).collect();
        ill.sort_by(|a, b| a.0.cmp(&b.0));
        is_known.then_some(ill)
    }

    /// For a health check, which must then read each object that has a new status.
    pub fn begin_health_check(&self, owner: &Owner) -> Vec<Followed> {
        self.state.lock().followed(owner, true)
    }

    /// Notes the version that a health check has read, so that a resync does not take its status for new.
    pub fn note_checked(&self, owner: &Owner, key: &ObjectKey, version: ObservedVersion) {
        if let Some(tracking) = self.state.lock().tracking(owner, Role::Object, key) {
            tracking.reconciled =
                tracking.reconciled.map(|known| if version.matches(Some(known), false) { version } else { known });
        }
    }

    /// Has a reconcile read the object, as if it had been edited.
    pub fn mark_changed(&self, owner: &Owner, key: &Arc<ObjectKey>) {
        if let Some(tracking) = self.state.lock().tracking(owner, Role::Object, key) {
            tracking.reconciled = None;
            self.queue.mark_dirty(owner, Role::Object, key.clone());
        }
    }
}

impl State {
    fn followed(&mut self, owner: &Owner, takes_new_statuses: bool) -> Vec<Followed> {
        let Self { owners, trackings, .. } = self;
        let keys = owners.get(owner).into_iter().flat_map(|interests| &interests.keys[Role::Object as usize]);
        let follow = |key: &Arc<ObjectKey>| {
            let tracking =
                trackings[Role::Object as usize].get_mut(key)?.iter_mut().find(|one| *one.owner == *owner)?;
            let followed =
                Followed { key: key.clone(), shown: tracking.health.clone()?, has_new_status: tracking.has_new_status };
            tracking.has_new_status &= !takes_new_statuses;
            Some(followed)
        };
        keys.filter_map(follow).collect()
    }
}
