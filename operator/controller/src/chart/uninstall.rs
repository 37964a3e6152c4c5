//! A HelmChart that is being deleted. Whatever else is gone, the deletion finishes once the API server answers.

use std::time::Duration;

use becket_api::names::{FINALIZER, HELM_GROUP, K3S_FINALIZER, OWNER, PRUNED};
use becket_api::{DeletionPolicy, Reason};
use becket_plan::json::{annotation, is_terminating, label, text};
use becket_plan::{Claim, Observed, OwnerKind, Spare};

use super::history::UNINSTALLING;
use super::management::{clear_k3s_away, has_finalizer, remove_finalizers};
use super::state::{Place, Revision};
use super::{Release, Spec};
use crate::context::{crd_kind, namespace_kind, now, seconds_of};
use crate::keeper::{Failure, Keeper};
use crate::pass::{Pass, Verdict};
use crate::record::{ConfigPolicy, Wishes};
use crate::report::some_of;
use crate::setback::{Result, Retry, Setback};

/// How long a deleted HelmChartConfig's `deletionPolicy` still counts.
const CONFIG_MEMORY_SECONDS: i64 = 60;
const POLL: Duration = Duration::from_secs(1);

enum Farewell {
    /// With what the Event says.
    Uninstalled(String),
    /// Left in place, for this reason.
    Orphaned(String),
    NothingInstalled,
}

pub(super) async fn depart(pass: &mut Pass<'_>, spec: Result<Spec>, is_suspended: bool) -> Result<Verdict> {
    let holds = |name| pass.resource.as_ref().is_some_and(|resource| has_finalizer(resource, name));
    let was_k3s = holds(K3S_FINALIZER);
    if !holds(FINALIZER) && !was_k3s {
        pass.let_go();
        return Ok(Verdict::Gone);
    }
    let mut keeper = Keeper::open(pass).await?;
    if !will_come_back(&mut keeper).await? {
        if was_k3s {
            clear_k3s_away(keeper.pass, spec.as_ref().map_or(Duration::ZERO, |spec| spec.timeout)).await?;
        }
        let mut keeps_record = false;
        let farewell = match spec {
            _ if is_suspended => Farewell::Orphaned("the HelmChart was suspended".into()),
            Err(fault) => Farewell::Orphaned(fault.message),
            Ok(spec) => {
                let mut release = Release::new(keeper, spec);
                let farewell = release.uninstall(was_k3s).await?;
                keeps_record = release.deletion_policy() == DeletionPolicy::KeepData
                    && matches!(farewell, Farewell::Uninstalled(_));
                keeper = release.keeper;
                farewell
            }
        };
        let had_release = keeper.record.release.latest().is_some();
        // The data that stays may be locked with a generated password, which is in the record.
        if keeps_record && had_release {
            keeper.save().await?
        } else {
            keeper.delete_record().await?
        }
        match farewell {
            Farewell::Uninstalled(message) => keeper.pass.event(Reason::Uninstalled, message).await,
            Farewell::Orphaned(why) if had_release || was_k3s => {
                let objects = some_of(keeper.record.inventory.iter().map(|(key, _)| key));
                let message = format!("the release is left for plain helm, because {why}; what stays: {objects}");
                keeper.pass.masked_event(Reason::Orphaned, &message).await;
            }
            Farewell::Orphaned(_) | Farewell::NothingInstalled => {}
        }
    }
    remove_finalizers(pass, &[FINALIZER, K3S_FINALIZER]).await?;
    Ok(Verdict::Gone)
}

/// Whether a file or chart still wants the HelmChart, or it only goes because its CRD does.
async fn will_come_back(keeper: &mut Keeper<'_, '_>) -> Result<bool> {
    let crd = crd_kind().object("", &format!("helmcharts.{HELM_GROUP}"))?;
    if keeper.context.client.get_metadata(&crd).await?.is_none_or(|crd| is_terminating(&crd)) {
        return Ok(true);
    }
    keeper.pass.settle(Some(OwnerKind::Addon)).await?;
    let key = keeper.pass.owner.key();
    let id = keeper.pass.resource.as_ref().and_then(|resource| label(resource, OWNER)).unwrap_or_default().to_owned();
    Ok(keeper.holder(&id).await?.wanting(&key).is_some()
        || keeper.claimant(&key, &keeper.waiting_holders(|wishes| wishes.inventory.wants(&key)).await?).is_some())
}

fn waiting(message: impl std::fmt::Display) -> Setback {
    Setback::new(Reason::Uninstalling, message).retry(Retry::After(POLL))
}

impl Release<'_, '_> {
    pub(super) fn remember_config_policy(&mut self) {
        let remembered = &mut self.keeper.record.config_policy;
        match &self.spec.config {
            Some(config) => {
                *remembered = config.options.deletion_policy.map(|policy| ConfigPolicy { policy, gone_at: None })
            }
            None => remembered.iter_mut().for_each(|gone| gone.gone_at = gone.gone_at.or(Some(now()))),
        }
    }

    fn deleted_at(&self) -> i64 {
        let resource = self.keeper.pass.resource.as_ref();
        resource.and_then(|resource| seconds_of(text(resource, "/metadata/deletionTimestamp"))).unwrap_or_else(now)
    }

    fn is_overdue(&self) -> bool {
        let grace = i64::try_from(self.keeper.context.settings.grace.as_secs()).unwrap_or(i64::MAX);
        now() - self.deleted_at() > grace.saturating_add(self.spec.timeout_seconds())
    }

    fn deletion_policy(&self) -> DeletionPolicy {
        let is_recent =
            |config: &ConfigPolicy| config.gone_at.is_none_or(|at| self.deleted_at() - at <= CONFIG_MEMORY_SECONDS);
        let remembered =
            self.keeper.record.config_policy.filter(|config| self.spec.config.is_none() && is_recent(config));
        let is_pruned =
            self.keeper.pass.resource.as_ref().is_some_and(|resource| annotation(resource, PRUNED).is_some());
        match remembered.map(|config| config.policy).or(self.spec.options.deletion_policy).unwrap_or_default() {
            DeletionPolicy::Delete if is_pruned => DeletionPolicy::KeepData,
            policy => policy,
        }
    }

    async fn uninstall(&mut self, was_k3s: bool) -> Result<Farewell> {
        let latest = self.state().latest().cloned();
        if latest.is_none() && !(was_k3s && self.spec.fault.is_none()) {
            return Ok(Farewell::NothingInstalled);
        }
        if let Some(why) = self.reason_to_orphan().await? {
            return Ok(Farewell::Orphaned(why));
        }
        let place = latest.as_ref().map_or(&self.spec.place, |latest| &latest.place).clone();
        self.step_aside().await?;
        let outcome = match self.take_down(&place, latest.as_ref()).await {
            // Neither a right that is missing nor a server's lasting refusal may hold the deletion for ever.
            Err(setback) if setback.is_failure() && (self.keeper.rules.account.is_some() || self.is_overdue()) => {
                Ok(Farewell::Orphaned(setback.message))
            }
            outcome => outcome,
        };
        self.keeper.save().await.and(outcome)
    }

    async fn reason_to_orphan(&mut self) -> Result<Option<String>> {
        Ok(match self.assume_rights().await {
            _ if self.deletion_policy() == DeletionPolicy::Orphan => Some("deletionPolicy is orphan".into()),
            _ if self.is_own_release() => Some("becket runs from it".into()),
            _ if !self.spec.has_usable_helm_version() => Some("helmVersion is not supported".into()),
            Err(setback) if setback.is_failure() => Some(setback.message),
            rights => rights.map(|()| None)?,
        })
    }

    /// Lets other owners have the objects, and gives them the grace period to turn up.
    async fn step_aside(&mut self) -> Result<()> {
        if !self.keeper.record.released {
            self.remember_config_policy();
            self.keeper.record.release_objects();
            self.keeper.record.doomed.clear();
            self.keeper.pass.memory.grace_began = None;
            self.keeper.save().await?;
            let record = &self.keeper.record;
            let release = record.release.current_id().unwrap_or_else(|| self.spec.place.id.clone());
            let is_heir = |wishes: &Wishes| {
                wishes.releases.contains(&release)
                    || record.inventory.iter().any(|(key, _)| wishes.inventory.wants(key))
            };
            for holder in self.keeper.waiting_holders(is_heir).await? {
                holder.owner().into_iter().for_each(|owner| self.keeper.context.registry.nudge(owner));
            }
        }
        self.keeper.pass.await_grace(Reason::Uninstalling, || "to be uninstalled after the grace period".into())?;
        if let Some(dependent) = self.keeper.context.registry.departing_dependent(&self.spec.owner)
            && self.refuse_cycle().await.is_ok()
        {
            return Err(waiting(format!("waiting for {dependent}, which depends on it, to be uninstalled")));
        }
        self.keeper.pass.settle(None).await
    }

    async fn take_down(&mut self, place: &Place, latest: Option<&Revision>) -> Result<Farewell> {
        self.await_lock(place, &[UNINSTALLING]).await?;
        let heir = self.rival(place).await?;
        let waiters = self.keeper.waiting_holders(|wishes| wishes.releases.contains(&place.id)).await?;
        if let Some(successor) =
            waiters.iter().find_map(|holder| holder.wanting_release(&place.id)).filter(|_| heir.is_none())
        {
            let message = format!("{successor} is to take the release over");
            return if self.is_overdue() { Ok(Farewell::Orphaned(message)) } else { Err(waiting(message)) };
        }
        match latest {
            Some(latest) => self.keeper.rules.shipped_crds.clone_from(&latest.rendering.crd_names),
            None => self.inherit_from_k3s(place).await?,
        }
        self.keeper.record.inventory.want(&[]);
        let keeps_data = self.deletion_policy() == DeletionPolicy::KeepData;
        if keeps_data
            || heir.is_some()
            || latest.is_none()
            || self.is_hand_off().await?
            || !self.can_run_hooks(place).await?
        {
            self.state_mut().settled_events = vec!["pre-delete".into(), "post-delete".into()];
        }
        if let Some(failure) = self.run_delete_hooks("pre-delete").await? {
            return Ok(Farewell::Orphaned(failure.message));
        }
        self.keeper.pass.settle(None).await?;
        let spare = if keeps_data || heir.is_some() { Spare::StorageAndSecrets } else { Spare::Nothing };
        let removal = self.keeper.prune(spare, |_| true).await?;
        // A Namespace may hold this very HelmChart.
        let going = removal.deleted.into_iter().filter(|(key, ..)| !key.is("", "Namespace"));
        self.keeper.await_gone(going.map(|(_, path, uid)| (path, uid)).collect(), self.spec.timeout).await?;
        Failure::join(removal.failures)?;
        if self.can_run_hooks(place).await?
            && let Some(failure) = self.run_delete_hooks("post-delete").await?
        {
            self.keeper.pass.masked_event(failure.reason, &failure.message).await;
        }
        self.history = None;
        self.state_mut().former.push(place.clone());
        self.purge_former().await?;
        Ok(Farewell::Uninstalled(match heir {
            Some(heir) => format!("the release {} has passed to {heir}", place.id),
            None => format!("the release {} is uninstalled", place.id),
        }))
    }

    /// For a HelmChart that was deleted before becket could adopt its release.
    async fn inherit_from_k3s(&mut self, place: &Place) -> Result<()> {
        let Some(number) = self.history(place).await?.newest().map(|newest| newest.number) else { return Ok(()) };
        match self.document(place, number).await? {
            Some(document) => self.inherit(&document, place).await.map(drop),
            None => Ok(()),
        }
    }

    async fn is_hand_off(&mut self) -> Result<bool> {
        let has_hooks =
            |latest: &Revision| ["pre-delete", "post-delete"].iter().any(|event| latest.rendering.has_hooks_for(event));
        if !self.state().latest().is_some_and(has_hooks) {
            return Ok(false);
        }
        let keys: Vec<_> = self.keeper.record.inventory.iter().map(|(key, _)| key.clone()).collect();
        let has_passed = |observed: &Observed| match observed.claim {
            Claim::Mine => false,
            // Its new owner is passing it on in turn.
            Claim::Free => observed.object.as_ref().is_some_and(|live| label(live, OWNER).is_some()),
            Claim::Other(_) => true,
        };
        Ok(self.keeper.survey(&keys).await?.live.values().any(has_passed))
    }

    async fn can_run_hooks(&self, place: &Place) -> Result<bool> {
        let path = namespace_kind().object("", &place.id.namespace)?;
        Ok(self.keeper.context.client.get_metadata(&path).await?.is_some_and(|namespace| !is_terminating(&namespace)))
    }

    /// Runs them once, and returns their failure if any.
    async fn run_delete_hooks(&mut self, event: &str) -> Result<Option<Setback>> {
        if self.state().settled_events.iter().any(|settled| settled == event) {
            return Ok(None);
        }
        match self.run_hooks(event).await {
            Ok(()) => self.state_mut().settled_events.push(event.into()),
            Err(setback) if setback.is_failure() || self.is_overdue() && setback.retry != Retry::Afresh => {
                return Ok(Some(setback));
            }
            Err(setback) => return Err(setback),
        }
        Ok(None)
    }
}
