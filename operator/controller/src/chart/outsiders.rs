//! What others do to the release: another helm, another HelmChart, or someone who edits its Secret.

use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{OWNER, SUSPEND};
use becket_plan::{Owner, kinds};
use serde_json::Value;
use tokio::time::Instant;

use super::Release;
use super::history::{DEPLOYED, Entry, UNINSTALLED, UNINSTALLING};
use super::state::{Kind, Operation, Place, Revision};
use super::storage::unstored;
use crate::context::now;
use crate::registry::{Role, Stamp};
use crate::setback::{Result, Retry, Setback};

const LOCK_POLL: Duration = Duration::from_secs(1);

impl Release<'_, '_> {
    /// Makes sure that the history ends in the record's latest revision, or starts the operation after which it will.
    pub(super) async fn answer_outsiders(&mut self) -> Result<()> {
        let was_released = std::mem::take(&mut self.keeper.record.released);
        self.state_mut().settled_events.clear();
        let Some(latest) = self.state().latest().cloned() else { return Ok(()) };
        let (place, key) = (&latest.place, latest.place.key(latest.number));
        let (context, owner) = (self.keeper.context.clone(), self.spec.owner.clone());
        context.registry.track(&owner, Role::Object, [&key]);
        if self.keeper.pass.work.suspects.as_ref().is_some_and(|keys| !keys.contains(&key))
            && self.is_undisturbed(&latest).await?
        {
            return Ok(());
        }
        self.await_turn(place).await?;
        let id = self.keeper.identity.id.clone();
        let (is_deployed, history) = (self.state().operation.is_none(), self.history(place).await?);
        if history.get(latest.number).is_none() && history.next() != latest.number {
            history.refresh(latest.number).await.map_err(|error| unstored(place, &error))?;
        }
        let stamp = history.get(latest.number).map_or(Stamp::ABSENT, |entry| Stamp::new(&entry.metadata));
        context.registry.verify(&owner, Role::Object, &key, stamp);
        let is_foreign = |newest: &Entry| {
            let has_my_number = !is_deployed && !newest.is_written_by(&id);
            newest.number > latest.number
                || (newest.number == latest.number
                    && (has_my_number || matches!(newest.status(), UNINSTALLING | UNINSTALLED)))
        };
        match history.newest().cloned() {
            Some(newest) if is_foreign(&newest) => self.undo(&latest, Some(&newest)).await,
            None if is_deployed && was_released => {
                let again = latest.again(latest.number.saturating_add(1), "Install complete".into());
                self.state_mut().operation = Some(Operation::new(Kind::Reinstall, again));
                Ok(())
            }
            None if is_deployed && self.was_uninstalled(&latest).await? => self.undo(&latest, None).await,
            _ if is_deployed => self.restore_document(&latest).await,
            _ => Ok(()),
        }
    }

    /// The quick check before a repair, which must not work against a helm that has just started.
    async fn is_undisturbed(&self, latest: &Revision) -> Result<bool> {
        let (own, next) = (latest.place.path(latest.number)?, latest.place.path(latest.number.saturating_add(1))?);
        let (own, next) = tokio::join!(self.keeper.client.get_metadata(&own), self.keeper.client.get_metadata(&next));
        Ok(next?.is_none() && own?.is_some_and(|own| Entry::of(latest.number, &own).status() == DEPLOYED))
    }

    /// Passes unless another HelmChart has the release, or another helm its lock.
    pub(super) async fn await_turn(&mut self, place: &Place) -> Result<()> {
        if let Some(rival) = self.rival(place).await? {
            self.keeper.record.await_release(Some(place.id.clone()));
            let message =
                format!("the release {} belongs to {rival}; give one of the two another releaseName", place.id);
            return Err(Setback::new(Reason::Conflict, message));
        }
        self.await_lock(place, &[]).await
    }

    pub(super) async fn rival(&mut self, place: &Place) -> Result<Option<Owner>> {
        let id = self.history(place).await?.newest().map(|newest| newest.label(OWNER).to_owned());
        let Some(id) = id.filter(|id| *id != self.keeper.identity.id) else { return Ok(None) };
        Ok(self.keeper.holder(&id).await?.wanting_release(&place.id).cloned())
    }

    /// Helm's lock has no holder and no end, so it is respected for `timeout`.
    pub(super) async fn await_lock(&mut self, place: &Place, ignored: &[&str]) -> Result<()> {
        let newest = self.history(place).await?.newest().cloned();
        // What a becket left pending is nobody's lock: its owner would be a rival.
        let is_lock = |entry: &Entry| {
            entry.is_unfinished()
                && !ignored.contains(&entry.status())
                && (entry.status() == UNINSTALLING || !entry.is_written_by(entry.label(OWNER)))
        };
        let memory = &mut *self.keeper.pass.memory;
        let Some(lock) = newest.filter(is_lock) else {
            memory.locked_since = None;
            return Ok(());
        };
        let waited = memory.locked_since.get_or_insert_with(Instant::now).elapsed();
        if now().saturating_sub(lock.changed_at()) > self.spec.timeout_seconds() || waited > self.spec.timeout {
            return Ok(());
        }
        let message = format!("revision {} is {}; another helm may finish within timeout", lock.number, lock.status());
        Err(Setback::new(Reason::Locked, message).retry(Retry::After(LOCK_POLL)))
    }

    /// With no history left: whether the objects went too.
    async fn was_uninstalled(&mut self, deployed: &Revision) -> Result<bool> {
        let objects = self.take_up(deployed).await?;
        let goes = |object: &&becket_plan::Object| !object.is_kept() && !kinds::is_crd(&object.key);
        let live = self.keeper.observe_wanted(&objects.iter().filter(goes).collect::<Vec<_>>()).await?.live;
        let is_gone = |object: &Option<Value>| object.as_ref().is_none_or(becket_plan::json::is_terminating);
        Ok(live.values().filter(|observed| is_gone(&observed.object)).count() * 2 > live.len())
    }

    /// Starts the way back from another helm's work. `newest` is what it left of the history.
    async fn undo(&mut self, latest: &Revision, newest: Option<&Entry>) -> Result<()> {
        let number = newest.map_or(latest.number, |newest| newest.number).saturating_add(1);
        let is_uninstalled = newest.is_none_or(|newest| newest.status() == UNINSTALLED);
        let is_removal = is_uninstalled || newest.is_some_and(|newest| newest.status() == UNINSTALLING);
        let mut operation = self.state_mut().operation.take().unwrap_or_else(|| {
            let (kind, verb) =
                if is_uninstalled { (Kind::Reinstall, "Reinstalled") } else { (Kind::Restore, "Restored") };
            Operation::new(kind, latest.again(number, format!("{verb} from revision {}", latest.number)))
        });
        operation.revision.number = number;
        self.state_mut().operation = Some(operation);
        self.keeper.record.inventory.distrust();
        if let Some(newest) = newest.filter(|_| !is_removal)
            && let Some(document) = self.document(&latest.place, newest.number).await?
        {
            let interim = Arc::new(self.inherit(&document, &latest.place).await?);
            self.state_mut().operation.iter_mut().for_each(|operation| operation.interim = interim.clone());
        }
        let deed = if is_removal { "was uninstalled" } else { "was changed with helm" };
        let message = format!(
            "the release {deed}, and is put back; to work on it by hand, suspend it first with the annotation {SUSPEND}=true"
        );
        self.keeper.pass.event(Reason::Restored, message).await;
        Ok(())
    }

    /// Writes the deployed revision again if it is missing, damaged or edited.
    async fn restore_document(&mut self, deployed: &Revision) -> Result<()> {
        let (place, number) = (&deployed.place, deployed.number);
        let is_true = self.document(place, number).await?.is_some_and(|document| {
            document.get::<String>("manifest") == deployed.rendering.manifest
                && document.get::<Value>("info")["status"] == DEPLOYED
                && super::adoption::same_values(&document.get("config"), &deployed.rendering.config)
        });
        let id = self.keeper.identity.id.clone();
        let is_labelled = |entry: &Entry| {
            entry.is_written_by(&id)
                && [entry.status(), entry.label("owner"), entry.label("name")] == [DEPLOYED, "helm", &place.id.name]
        };
        if is_true && self.history(place).await?.get(number).is_some_and(is_labelled) {
            return Ok(());
        }
        let (objects, payload) =
            (self.take_up(deployed).await?, self.encode(deployed, DEPLOYED, &deployed.description).await?);
        self.close_others(deployed, true).await?;
        self.store(deployed, DEPLOYED, &payload, &objects).await?;
        let message = format!("{} was deleted or edited, and is written again", place.key(number));
        self.keeper.pass.event(Reason::Repaired, message).await;
        Ok(())
    }
}
