//! One look at one owner.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use becket_api::names::SUSPEND;
use becket_api::{Reason, Resource};
use becket_cluster::{Kind, Mode};
use becket_plan::json::{self, annotation, resource_version};
use becket_plan::{ObjectKey, Owner, OwnerKind};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use crate::context::{Context, kind_of};
use crate::keeper::{Fight, QUICK_UNDO};
use crate::preview::Note;
use crate::redact::Secrets;
use crate::registry::{Role, Stamp, Work};
use crate::setback::{Result, Retry, Setback};

/// How long a pass may wait before it lets another have its place.
pub(crate) const PATIENCE: Duration = Duration::from_millis(500);
/// How long k3s may take from deleting a file's objects to deleting the file.
const LONGEST_REMOVAL: Duration = Duration::from_secs(30);

/// How a pass ended, if not with a setback.
pub(crate) enum Verdict {
    Ready {
        message: String,
        look_again: Option<Instant>,
    },
    /// It belongs to another controller or instance.
    NotMine,
    Gone,
}

/// What an owner remembers between passes. Losing it only makes becket more patient.
#[derive(Default)]
pub(crate) struct Memory {
    pub fights: HashMap<ObjectKey, Fight>,
    /// When each object was last created again, for files that k3s applies too.
    pub recreated: HashMap<ObjectKey, Instant>,
    /// Whether one of its objects has been seen to be applied by k3s.
    pub has_seen_k3s_marks: bool,
    pub grace_began: Option<Instant>,
    /// Of a pass that ended because others had not settled, for the next to go on from.
    pub settling_began: Option<Instant>,
    /// A thorough pass ended before it had looked at the input, so the next must, whatever it was started for.
    pub owes_look_at_input: bool,
    pub locked_since: Option<Instant>,
    pub refreshed_at: Option<Instant>,
    /// Why the newest input could not be started on, for passes that do not look at the input.
    pub blocked: Option<Box<Setback>>,
}

impl Memory {
    pub fn note_recreated(&mut self, key: &ObjectKey) {
        self.forget_old_recreations();
        self.recreated.insert(key.clone(), Instant::now());
    }

    pub fn forget_old_recreations(&mut self) {
        self.recreated.retain(|_, time| time.elapsed() < LONGEST_REMOVAL);
    }

    /// For an owner that is Ready: how long its repairs may still matter. `None` if it holds nothing of any.
    pub fn repairs_matter_for(&self) -> Option<Duration> {
        let tables = [(self.recreated.capacity(), LONGEST_REMOVAL), (self.fights.capacity(), QUICK_UNDO)];
        tables.into_iter().filter(|(capacity, _)| *capacity > 0).map(|(_, time)| time).max()
    }

    /// The tables go too, or each owner that was ever repaired would hold a KiB more.
    pub fn forget_repairs(&mut self) {
        (self.fights, self.recreated) = Default::default();
    }
}

pub(crate) struct Pass<'a> {
    pub context: Arc<Context>,
    pub owner: Owner,
    pub work: Work,
    pub memory: &'a mut Memory,
    /// The HelmChart or Addon, once it is known to be this instance's to report on.
    pub resource: Option<Value>,
    /// For the status. `None` leaves what stands there.
    pub resources: Option<Vec<Resource>>,
    pub revision: Option<u32>,
    pub secrets: Secrets,
    /// Only in a preview.
    pub notes: Option<Mutex<Vec<Note>>>,
    place: Option<OwnedSemaphorePermit>,
    /// One for all of a pass's waits: if each began anew, a busy cluster would never let it get past the last.
    settling_began: Option<Instant>,
}

impl<'a> Pass<'a> {
    pub fn new(
        context: Arc<Context>,
        owner: Owner,
        work: Work,
        memory: &'a mut Memory,
        place: Option<OwnedSemaphorePermit>,
    ) -> Self {
        let (resource, resources, revision, secrets) = Default::default();
        let settling_began = memory.settling_began.take().filter(|_| !work.input_changed);
        Self {
            context,
            owner,
            work,
            memory,
            resource,
            resources,
            revision,
            secrets,
            notes: None,
            place,
            settling_began,
        }
    }

    /// Reads something whose change must cause another pass.
    pub async fn read_input(&self, kind: &Kind, namespace: &str, name: &str) -> Result<Option<Value>> {
        let (registry, key) = (&self.context.registry, kind.key(namespace, name));
        registry.track(&self.owner, Role::Input, [&key]);
        let object = self.context.client.get(&kind.at(&key)?).await.map_err(|error| Setback::about(&key, &error))?;
        let stamp = Stamp::of(object.as_ref());
        // A repair that ran ahead of the watch would otherwise take the change as dealt with.
        if !self.work.input_changed && registry.is_new_input(&self.owner, &key, stamp) {
            registry.announce(&self.owner);
            return Err(Setback::interrupted());
        }
        registry.verify(&self.owner, Role::Input, &key, stamp);
        Ok(object)
    }

    /// As `read_input`, for the metadata of a cluster-scoped object.
    pub async fn follow_input(&self, kind: Kind, name: &str) -> Result<Option<Value>> {
        let (registry, key) = (&self.context.registry, kind.key("", name));
        registry.track(&self.owner, Role::Input, [&key]);
        let object = self.context.client.get_metadata(&kind.at(&key)?).await?;
        registry.verify(&self.owner, Role::Input, &key, Stamp::of(object.as_ref()));
        Ok(object)
    }

    pub async fn read_resource(&self) -> Result<Option<Value>> {
        self.read_input(&kind_of(&self.owner), &self.owner.namespace, &self.owner.name).await
    }

    /// Patches the owner's resource, unless it has changed since it was read.
    pub async fn patch_resource(&mut self, mut patch: Value) -> Result<()> {
        let Some(resource) = &mut self.resource else { return Ok(()) };
        json::set(&mut patch, &["metadata"], "resourceVersion", resource_version(resource));
        let path = kind_of(&self.owner).at(&self.owner.key())?;
        match self.context.client.merge(&path, &patch, Mode::OWN).await {
            Ok(mut patched) => {
                self.context.registry.verify(&self.owner, Role::Input, &self.owner.key(), Stamp::of(Some(&patched)));
                json::set(resource, &[], "metadata", json::remove(&mut patched, "/metadata"));
                Ok(())
            }
            Err(error) if error.has_code(409) || error.has_code(404) => Err(Setback::interrupted()),
            Err(error) => Err(error.into()),
        }
    }

    /// Stops following the owner's objects, which tells others that they may have them.
    pub fn let_go(&self) {
        self.context.registry.retain(&self.owner, Role::Object, |_| false);
    }

    /// Awaits something that may take long, without holding up other owners.
    pub async fn idle<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        if let Ok(result) = timeout(PATIENCE, &mut future).await {
            return result;
        }
        self.leave_lane();
        let result = future.await;
        self.rejoin_lane().await;
        result
    }

    pub fn leave_lane(&mut self) {
        self.place = None;
    }

    pub async fn rejoin_lane(&mut self) {
        self.place = self.context.lanes.resume().await;
    }

    /// Returns once the grace period is over, counting from the first call since `grace_began` was cleared.
    pub fn await_grace(&mut self, reason: Reason, message: impl FnOnce() -> String) -> Result<()> {
        let began = *self.memory.grace_began.get_or_insert_with(Instant::now);
        match self.context.settings.grace.checked_sub(began.elapsed()).filter(|left| !left.is_zero()) {
            Some(left) => Err(Setback::new(reason, message()).retry(Retry::After(left))),
            None => {
                // Whoever turned up within the grace period is waited for.
                self.settling_began = self.settling_began.map(|time| time.max(began + self.context.settings.grace));
                Ok(())
            }
        }
    }

    /// Returns once every change made so far to files, and to owners of that kind, has shown which objects it wants.
    pub async fn settle(&mut self, kind: Option<OwnerKind>) -> Result<()> {
        const CROWD: usize = 16;
        /// For a HelmChart that a file which has already changed is about to create.
        const SLACK: Duration = Duration::from_secs(5);
        let (context, owner) = (self.context.clone(), self.owner.clone());
        context.registry.arrived(&owner);
        let before = *self.settling_began.get_or_insert_with(Instant::now) + SLACK;
        let end_of_grace = self.memory.grace_began.map_or_else(Instant::now, |began| began + context.settings.grace);
        let arrivals = || context.registry.arrivals(&owner, before, kind, CROWD + 1);
        // Waiting here holds this pass's manifest in memory, which a crowd of passes may not do.
        let drained = async {
            while (1..=CROWD).contains(&arrivals()) {
                sleep(Duration::from_millis(50)).await;
            }
        };
        let mut count = arrivals();
        if count <= CROWD {
            self.idle(context.files.rescan_after(end_of_grace)).await;
            let _ = self.idle(timeout(Duration::from_secs(2), drained)).await;
            count = arrivals();
        }
        match count {
            0 => Ok(()),
            count => {
                self.memory.settling_began = self.settling_began;
                let pause = Duration::from_secs(if count > CROWD { 5 } else { 1 });
                let message = "waiting for changes to other HelmCharts and files, which may take objects over";
                Err(Setback::new(Reason::Progressing, message).retry(Retry::After(pause)))
            }
        }
    }
}

/// Whether the annotation suspends this HelmChart or Addon.
pub fn is_suspended(resource: &Value) -> bool {
    annotation(resource, SUSPEND).is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"))
}

pub(crate) fn suspended() -> Setback {
    Setback::new(Reason::Suspended, "suspended, so nothing is applied or repaired").retry(Retry::OnChange)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repair_is_remembered_for_as_long_as_k3s_may_take_and_then_leaves_nothing() {
        let mut memory = Memory::default();
        assert_eq!(memory.repairs_matter_for(), None);
        memory.fights.reserve(1);
        assert_eq!(memory.repairs_matter_for(), Some(QUICK_UNDO));
        memory.note_recreated(&ObjectKey::new("", "Service", "n", "s"));
        assert_eq!(memory.repairs_matter_for(), Some(LONGEST_REMOVAL));
        memory.forget_repairs();
        assert_eq!(memory.repairs_matter_for(), None);
    }
}
