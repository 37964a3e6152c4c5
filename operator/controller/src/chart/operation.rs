//! Taking a revision from pending to deployed. Every step can be taken again after a crash.

use std::sync::Arc;
use std::time::Duration;

use becket_api::{FailurePolicy, Reason};
use becket_plan::{Health, Live, Object, ObjectKey, Spare, kinds};

use super::Release;
use super::history::{DEPLOYED, FAILED, Payload};
use super::preflight::FirstWrite;
use super::repair::{Remedy, unhealthy};
use super::state::{Kind, Operation, Rejected, Stage};
use super::storage::unstored;
use crate::context::{internal_error, now};
use crate::keeper::{Failure, Job};
use crate::redact::printable;
use crate::setback::{Result, Retry, Setback};

const LONGEST_DESCRIPTION: usize = 1024;

/// Helm's status and description for an operation under way.
pub(super) fn pending(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Install => ("pending-install", "Initial install underway"),
        Kind::Upgrade | Kind::Reinstall => ("pending-upgrade", "Preparing upgrade"),
        Kind::Rollback | Kind::Restore => ("pending-rollback", "Preparing rollback"),
    }
}

enum Progress {
    /// With what keeps the release from being in sync although the revision is applied.
    Done(Vec<Setback>),
    /// It has become a reinstall.
    Restarted,
}

impl Release<'_, '_> {
    pub(super) fn operation(&mut self) -> Result<&mut Operation> {
        self.state_mut().operation.as_mut().ok_or_else(internal_error)
    }

    /// `Ok` means that the operation is over, or has given way to another.
    pub(super) async fn operate(&mut self) -> Result<()> {
        let revision = self.operation()?.revision.clone();
        let (objects, live, first_write) = match self.fresh.prepared.take() {
            Some(prepared) => (prepared.objects, Some(prepared.live), Some(prepared.first_write)),
            None => (self.take_up(&revision).await?, None, None),
        };
        self.keeper.identity.release = Some(revision.place.id.clone());
        let is_first_apply = self.store_intent(&objects).await?;
        let deployed = match first_write {
            Some(FirstWrite::Deployed(payload)) => Some(payload),
            Some(FirstWrite::Pending(payload)) => self.lock(&objects, Some(payload)).await.map(|()| None)?,
            None => self.lock(&objects, None).await.map(|()| None)?,
        };
        let progress = match self.advance(&objects, live.filter(|_| is_first_apply), is_first_apply).await {
            Ok(Progress::Done(remarks)) => {
                self.complete(&objects, deployed).await.and_then(|()| Setback::join(remarks))
            }
            Ok(Progress::Restarted) => Ok(()),
            Err(setback) if setback.is_failure() => self.fail(&objects, setback).await,
            Err(setback) => Err(setback),
        };
        self.keeper.forget_holders();
        progress
    }

    /// Returns whether the objects may be applied at once, for the first time.
    async fn store_intent(&mut self, objects: &[Object]) -> Result<bool> {
        let Operation { kind, revision, stage, .. } = self.operation()?.clone();
        let starts_applying = stage == Stage::Before && !revision.rendering.has_hooks_for(kind.events()[0]);
        if starts_applying {
            self.operation()?.stage = Stage::Applying;
        }
        // While hooks run, the objects may still be those of an owner that is about to go.
        if self.operation()?.stage == Stage::Before || (self.keeper.record.waiting && !starts_applying) {
            self.keeper.wait_for(objects);
        } else {
            self.want(objects, &revision);
        }
        self.keeper.save().await.map(|()| starts_applying)
    }

    /// Puts the revision in Helm's history, if it is not there.
    async fn lock(&mut self, objects: &[Object], payload: Option<Payload>) -> Result<()> {
        let Operation { kind, revision, failure, .. } = self.operation()?.clone();
        if self.history(&revision.place).await?.get(revision.number).is_none() {
            let (status, description) = failure.as_ref().map_or(pending(kind), |failure| (FAILED, &failure.message));
            let payload = match payload {
                Some(payload) => payload,
                None => self.encode(&revision, status, &printable(description, LONGEST_DESCRIPTION)).await?,
            };
            self.store(&revision, status, &payload, objects).await?;
        }
        self.close_others(&revision, false).await
    }

    async fn advance(&mut self, objects: &[Object], live: Option<Live>, mut rollout: bool) -> Result<Progress> {
        let Operation { kind, revision, stage, .. } = self.operation()?.clone();
        let [before, after] = kind.events();
        if stage == Stage::Before {
            self.run_hooks(before).await?;
            self.operation()?.stage = Stage::Applying;
            self.keeper.record.waiting = self.keeper.record.awaited_release.is_some();
            self.want(objects, &revision);
            self.keeper.save().await?;
            rollout = true;
        }
        let mut remarks = Vec::new();
        // A hook may be changing the objects on purpose.
        if !self.operation()?.runs_hook() {
            let previous = self.previous().await?;
            let job = Job { objects, previous: &previous, rollout, only: None };
            let mut applied = self.keeper.apply(job, live).await?;
            self.fresh.has_applied = true;
            if self.remedy(job, &mut applied).await? == Remedy::Reinstall {
                return Ok(Progress::Restarted);
            }
            let unhealthy = std::mem::take(&mut applied.unhealthy);
            let is_remark = |failure: &Failure| failure.setback.is_drift();
            let (drift, failures): (Vec<_>, _) = applied.into_failures().into_iter().partition(is_remark);
            Failure::join(failures)?;
            remarks.extend(drift.into_iter().map(|failure| failure.setback));
            if self.operation()?.stage == Stage::Applying {
                // What may be rolled back must still find its data.
                let may_go_back = self.policy() == FailurePolicy::Rollback;
                let has_data = |key: &ObjectKey| kinds::holds_data(key) || key.is("apps", "StatefulSet");
                self.prune(|key| !(may_go_back && has_data(key))).await?;
                if kind.goes_back() {
                    remarks.extend(super::repair::unhealthy(&unhealthy));
                } else {
                    self.await_health(&unhealthy)?;
                }
                self.operation()?.stage = Stage::After;
            }
        }
        self.run_hooks(after).await?;
        if self.spec.options.test == Some(true) && self.has_new_content() {
            self.run_hooks("test").await?;
        }
        match self.prune(|_| true).await {
            // Some data may be gone by now, so going back would bring it back empty.
            Err(setback) if setback.is_failure() && self.policy() == FailurePolicy::Rollback => remarks.push(setback),
            pruned => pruned?,
        }
        Ok(Progress::Done(remarks))
    }

    fn has_new_content(&self) -> bool {
        let [deployed, latest] = [self.state().deployed.as_ref(), self.state().latest()];
        deployed.map(|revision| &revision.input.content) != latest.map(|revision| &revision.input.content)
    }

    /// The objects as they were last applied.
    pub(super) async fn previous(&mut self) -> Result<Vec<Object>> {
        let Operation { revision, interim, .. } = self.operation()?.clone();
        let mut previous = match self.state().deployed.clone() {
            Some(deployed) if !Arc::ptr_eq(&deployed.rendering, &revision.rendering) => {
                self.objects_in(&deployed.rendering.manifest, &deployed.place).await?
            }
            _ => Vec::new(),
        };
        // Of two with one key, the planner takes the later.
        previous.extend(self.keeper.resolve(Vec::clone(&interim), &revision.place.id.namespace, None).await?);
        Ok(previous)
    }

    async fn prune(&mut self, select: impl Fn(&ObjectKey) -> bool) -> Result<()> {
        if !self.keeper.record.inventory.unwanted().any(&select) {
            return Ok(());
        }
        // Only a change that the user made to the HelmChart may delete data.
        let spare = match (self.has_new_content(), self.state().former.is_empty()) {
            (false, _) => Spare::AllData,
            (true, false) => Spare::StorageAndSecrets,
            (true, true) => Spare::Nothing,
        };
        self.keeper.pass.settle(None).await?;
        self.keeper.prune_and_report(spare, select).await
    }

    /// The watches end this wait, so it takes no pass's time, and new input ends it at once.
    fn await_health(&mut self, objects: &[(ObjectKey, Health)]) -> Result<()> {
        let Some(setback) = unhealthy(objects) else { return Ok(()) };
        let since = *self.operation()?.waiting_since.get_or_insert_with(now);
        let is_hopeless = objects.iter().any(|(_, health)| matches!(health, Health::Failed(_)));
        match u64::try_from(since.saturating_add(self.spec.timeout_seconds()) - now()) {
            Ok(left) if !is_hopeless => {
                let message = format!("waiting for health: {}", setback.message);
                Err(Setback::new(Reason::Progressing, message).retry(Retry::After(Duration::from_secs(left + 1))))
            }
            _ => Err(setback),
        }
    }

    async fn complete(&mut self, objects: &[Object], payload: Option<Payload>) -> Result<()> {
        let Operation { kind, revision, .. } = self.operation()?.clone();
        let payload = match payload {
            Some(payload) => payload,
            None => self.encode(&revision, DEPLOYED, &revision.description).await?,
        };
        self.close_others(&revision, true).await?;
        if let Err(setback) = self.store(&revision, DEPLOYED, &payload, objects).await {
            // A quota may refuse the new revision for long, and the history must not be left with none deployed.
            if let Some(old) =
                self.state().deployed.clone().filter(|old| setback.is_failure() && old.place == revision.place)
            {
                let payload = self.encode(&old, DEPLOYED, &old.description).await?;
                self.store(&old, DEPLOYED, &payload, objects).await?;
            }
            return Err(setback);
        }
        self.purge_former().await?;
        let message = format!("{revision} is deployed");
        let state = self.state_mut();
        (state.deployed, state.operation) = (Some(revision), None);
        self.keeper.save().await?;
        match kind {
            Kind::Install => self.keeper.pass.event(Reason::Installed, message).await,
            Kind::Upgrade => self.keeper.pass.event(Reason::Upgraded, message).await,
            // These were told when they began, with their cause.
            Kind::Rollback | Kind::Restore | Kind::Reinstall => {}
        }
        Ok(())
    }

    pub(super) async fn purge_former(&mut self) -> Result<()> {
        while let Some(place) = self.state().former.last().cloned() {
            if self.rival(&place).await?.is_none() {
                self.history(&place).await?.purge().await.map_err(|error| unstored(&place, &error))?;
            }
            self.state_mut().former.pop();
        }
        Ok(())
    }

    /// Retries keep the revision's number, so that they do not pile up.
    async fn fail(&mut self, objects: &[Object], setback: Setback) -> Result<()> {
        let masked = self.keeper.pass.masked(&setback);
        let before = self.operation()?.failure.replace(masked.clone());
        let Operation { kind, revision, .. } = self.operation()?.clone();
        let is_marked =
            self.history(&revision.place).await?.get(revision.number).is_some_and(|entry| entry.status() == FAILED);
        if !is_marked || before.is_none_or(|before| before.message != masked.message) {
            let payload = self.encode(&revision, FAILED, &printable(&masked.message, LONGEST_DESCRIPTION)).await?;
            self.store(&revision, FAILED, &payload, objects).await?;
            self.close_others(&revision, false).await?;
        }
        let deployed = self.state().deployed.clone().filter(|deployed| deployed.place == revision.place);
        let Some(deployed) = deployed.filter(|_| kind == Kind::Upgrade && self.policy() == FailurePolicy::Rollback)
        else {
            return Err(setback);
        };
        let message = format!("{revision} failed and is rolled back, until the input changes: {}", masked.message);
        let back = deployed.again(revision.number.saturating_add(1), format!("Rollback to {}", deployed.number));
        let interim = Arc::new(self.interim().await?);
        let state = self.state_mut();
        state.rejected = Some(Rejected { input: revision.input, setback: Setback::new(Reason::RolledBack, message) });
        state.operation = Some(Operation { interim, ..Operation::new(Kind::Rollback, back) });
        Ok(())
    }
}
