//! A pass over one HelmChart.
//!
//! It looks at Helm's history, then at the input, and then either carries an operation on or repairs what is deployed.

mod adoption;
mod assumptions;
mod crds;
mod dependencies;
mod history;
mod hooks;
mod input;
mod listings;
mod loaded;
mod management;
mod operation;
mod outsiders;
mod preflight;
mod render;
mod repair;
mod source;
mod spec;
mod state;
mod storage;
mod stored;
mod uninstall;
mod values;

use becket_api::{DriftMode, Reason};
use becket_cluster::Kind;
use becket_plan::json::is_terminating;
use becket_plan::{DriftPolicy, Identity, Object, ObjectKey};

pub(crate) use self::assumptions::Assumptions;
use self::history::History;
pub(crate) use self::history::history_query;
pub(crate) use self::listings::Listings;
pub(crate) use self::loaded::LoadedCharts;
use self::preflight::Fresh;
use self::spec::Spec;
pub use self::spec::is_suspended_by_spec;
pub(crate) use self::state::ReleaseState;
use self::state::{Place, Revision};
pub use self::stored::{StoredRelease, stored_release};
use crate::context::config_kind;
use crate::inspection::Finding;
use crate::keeper::{Keeper, parse_manifest};
use crate::pass::{Pass, Verdict, is_suspended, suspended};
use crate::registry::{Role, Stamp};
use crate::setback::{Result, Retry, Setback};

pub(crate) async fn reconcile(pass: &mut Pass<'_>) -> Result<Verdict> {
    let (context, owner) = (pass.context.clone(), pass.owner.clone());
    pass.work.thorough |= pass.memory.owes_look_at_input;
    pass.memory.owes_look_at_input = pass.work.thorough;
    let resource = pass.read_resource().await?;
    let Some(resource) = resource.filter(|resource| management::is_selected(&context, resource)) else {
        return Ok(Verdict::Gone);
    };
    let generation = resource["metadata"]["generation"].as_i64().unwrap_or_default();
    context.registry.set_profile(&owner, |profile| profile.generation = generation);
    if !management::is_managed(&context, &resource) {
        return management::hand_back(pass, resource).await;
    }
    let config = read_config(pass).await?;
    let spec = Spec::read(&resource, config.as_ref(), context.has_own_crds());
    let is_paused = is_suspended(&resource) || spec.as_ref().is_ok_and(|spec| spec.options.suspend == Some(true));
    let is_deleted = is_terminating(&resource);
    pass.resource = Some(resource);
    if let Ok(spec) = &spec {
        context.registry.set_profile(&owner, |profile| {
            profile.depends_on = spec.dependencies();
            profile.follows_health = spec.waits();
        });
    }
    match spec {
        spec if is_deleted => Box::pin(uninstall::depart(pass, spec, is_paused)).await,
        Ok(spec) if !is_paused => {
            management::claim(pass, spec.timeout).await?;
            Release::new(Keeper::open(pass).await?, spec).keep().await
        }
        spec => {
            pass.let_go();
            Err(spec.err().filter(|_| !is_paused).unwrap_or_else(suspended))
        }
    }
}

pub(crate) async fn inspect(pass: &mut Pass<'_>) -> Result<Vec<Finding>> {
    let Some(resource) = pass.read_resource().await? else { return Ok(Vec::new()) };
    let config = read_config(pass).await?;
    let spec = Spec::read(&resource, config.as_ref(), pass.context.has_own_crds())?;
    let mut drift = spec.options.drift.clone().unwrap_or_default();
    drift.mode = drift.mode.filter(|mode| *mode != DriftMode::Off);
    let mut release = Release::new(Keeper::open(pass).await?, spec);
    release.keeper.rules.drift = DriftPolicy::new(drift).map_err(spec::invalid)?;
    let Some(latest) = release.state().latest().cloned() else { return Ok(Vec::new()) };
    let objects = release.take_up(&latest).await?;
    release.keeper.findings(&objects).await
}

/// Most HelmCharts have none, which a crowd learns from one list. Any that is made later, the watch announces.
async fn read_config(pass: &Pass<'_>) -> Result<Option<serde_json::Value>> {
    let Pass { context, owner, .. } = pass;
    if let Some(since) = pass.work.in_crowd_since
        && context.listings.lacks_config(&context.client, owner, since).await
    {
        let key = config_kind().key(&owner.namespace, &owner.name);
        context.registry.track(owner, Role::Input, [&key]);
        context.registry.verify(owner, Role::Input, &key, Stamp::ABSENT);
        return Ok(None);
    }
    pass.read_input(&config_kind(), &owner.namespace, &owner.name).await
}

struct Release<'p, 'm> {
    keeper: Keeper<'p, 'm>,
    spec: Spec,
    /// As last read or written in this pass.
    history: Option<History>,
    fresh: Fresh,
}

impl<'p, 'm> Release<'p, 'm> {
    fn new(mut keeper: Keeper<'p, 'm>, spec: Spec) -> Self {
        let id = keeper.record.release.current_id().unwrap_or_else(|| spec.place.id.clone());
        keeper.identity.release = Some(id);
        keeper.rules.takes_over = spec.chart.take_ownership;
        keeper.rules.checks_health = spec.waits() && !keeper.pass.is_preview();
        for revision in keeper.record.release.deployed.iter().chain(keeper.record.release.latest()) {
            revision.rendering.secret_values.iter().for_each(|file| keeper.pass.secrets.add_values(file));
        }
        Self { keeper, spec, history: None, fresh: Fresh::default() }
    }

    fn state(&self) -> &ReleaseState {
        &self.keeper.record.release
    }

    fn state_mut(&mut self) -> &mut ReleaseState {
        &mut self.keeper.record.release
    }

    async fn keep(&mut self) -> Result<Verdict> {
        self.keeper.list_resources();
        self.keeper.rules.drift =
            DriftPolicy::new(self.spec.options.drift.clone().unwrap_or_default()).map_err(spec::invalid)?;
        self.assume_rights().await?;
        self.remember_config_policy();
        let outcome = self.converge().await;
        // A chart that could not be started on has nothing to remember.
        let is_worth_saving = self.keeper.has_record() || self.keeper.record.waiting || self.state().latest().is_some();
        let saved = if is_worth_saving { self.keeper.save().await } else { Ok(()) };
        self.publish();
        Setback::join([outcome.err(), saved.err()].into_iter().flatten())?;
        let message = self.state().deployed.as_ref().map(|deployed| format!("{deployed} is deployed and in sync"));
        Ok(Verdict::Ready { message: message.unwrap_or_default(), look_again: self.next_refresh() })
    }

    async fn converge(&mut self) -> Result<()> {
        // What a deleted HelmChart of this name had is not brought back until this one is known to want it.
        self.keeper.record.released &= self.state().latest().is_some();
        let is_return = self.keeper.record.released;
        if is_return {
            Box::pin(self.consider_input()).await?;
        }
        self.answer_outsiders().await?;
        let mut setbacks = Vec::new();
        if is_return {
            self.keeper.pass.memory.blocked = None;
            setbacks.extend(self.restore_crds().await.err());
        } else if self.keeper.pass.work.thorough {
            let blocked = Box::pin(self.consider_input()).await.err();
            if blocked.as_ref().is_some_and(|setback| setback.retry == Retry::Afresh) {
                return Err(Setback::interrupted());
            }
            self.keeper.pass.memory.blocked = blocked.map(|setback| Box::new(self.keeper.pass.masked(&setback)));
            setbacks.extend(self.restore_crds().await.err());
        }
        self.keeper.pass.memory.owes_look_at_input = false;
        let blocked = self.keeper.pass.memory.blocked.as_deref().cloned();
        if blocked.as_ref().is_none_or(|setback| setback.reason != Reason::ApiError) {
            self.keeper.context.registry.arrived(&self.keeper.pass.owner);
        }
        if blocked.as_ref().is_none_or(|setback| setback.reason != Reason::Locked) {
            match Box::pin(self.carry_on()).await {
                Err(setback) if setback.retry == Retry::Afresh => return Err(setback),
                outcome => setbacks.extend(outcome.err()),
            }
        }
        setbacks.extend(self.state().rejected.as_ref().map(|rejected| rejected.setback.clone().retry(Retry::OnChange)));
        Setback::join(blocked.into_iter().chain(setbacks)).map_err(|setback| self.with_refresh(setback))
    }

    /// A repair can start an operation, and a failed operation another.
    async fn carry_on(&mut self) -> Result<()> {
        loop {
            if self.state().operation.is_none() && !self.fresh.has_applied {
                self.repair().await?;
            }
            if self.state().operation.is_none() {
                return Ok(());
            }
            (self.fresh.has_applied, self.keeper.pass.work.suspects) = (false, None);
            if let Err(setback) = self.operate().await {
                // After a failed request, another helm may be at work.
                if !self.fresh.has_applied && setback.retry != Retry::Afresh && setback.reason != Reason::ApiError {
                    self.mend(None).await?;
                }
                return Err(setback);
            }
        }
    }

    /// Makes all that follows act as the HelmChart's ServiceAccount, if it names one.
    async fn assume_rights(&mut self) -> Result<()> {
        let (settings, namespace) = (&self.keeper.context.settings, self.keeper.pass.owner.namespace.clone());
        let Some(account) = self.spec.account() else {
            if settings.require_service_account && !settings.trusted_namespaces.contains(&namespace) {
                let message = format!("a HelmChart in the namespace {namespace} must set serviceAccountName");
                return Err(Setback::new(Reason::ServiceAccountRequired, message).retry(Retry::OnChange));
            }
            return Ok(());
        };
        if self.keeper.pass.read_input(&Kind::core("ServiceAccount"), &namespace, &account.name).await?.is_none() {
            let message = format!("serviceAccountName: {account} does not exist");
            return Err(Setback::new(Reason::InvalidSpec, message).retry(Retry::OnChange));
        }
        self.keeper.client = self.keeper.context.client.acting_as(&account);
        self.keeper.rules.account = Some(account);
        Ok(())
    }

    /// Tells the status and the registry where the release stands.
    fn publish(&mut self) {
        self.keeper.pass.revision = self.state().deployed.as_ref().map(|deployed| deployed.number);
        let (registry, owner) = (&self.keeper.context.registry, &self.keeper.pass.owner);
        let latest = self.state().latest();
        let assumptions = latest.map(|revision| &revision.assumptions).filter(|assumptions| !assumptions.is_empty());
        registry.set_profile(owner, |profile| profile.assumptions = assumptions.cloned().map(Box::new));
        let inputs = self.spec.inputs();
        let is_shipped = |key: &ObjectKey| latest.is_some_and(|revision| revision.rendering.ships(key));
        registry.retain(owner, Role::Input, |key| inputs.contains(key) || is_shipped(key));
    }

    /// The revision's objects, in the order of installation. From here on the keeper acts for that revision.
    async fn take_up(&mut self, revision: &Revision) -> Result<Vec<Object>> {
        self.keeper.identity.release = Some(revision.place.id.clone());
        self.keeper.rules.shipped_crds.clone_from(&revision.rendering.crd_names);
        let mut objects = self.upgraded_crds(revision).await?;
        objects.extend(self.objects_in(&revision.rendering.manifest, &revision.place).await?);
        Ok(objects)
    }

    async fn objects_in(&mut self, manifest: &str, place: &Place) -> Result<Vec<Object>> {
        let identity = Identity::new(&self.keeper.pass.owner, Some(place.id.clone()));
        self.keeper.resolve(parse(manifest)?, &place.id.namespace, Some(&identity)).await
    }

    /// Makes these the wanted objects. As in Helm, what came from `crds/` is never deleted.
    fn want(&mut self, objects: &[Object], revision: &Revision) {
        let inventory = &mut self.keeper.record.inventory;
        inventory.want(objects);
        for object in objects.iter().filter(|object| revision.rendering.ships(&object.key)) {
            inventory.also_want(object).keep = true;
        }
    }
}

fn parse(manifest: &str) -> Result<Vec<serde_json::Value>> {
    parse_manifest(manifest)
        .map_err(|cause| Setback::new(Reason::RenderFailed, format!("the chart's output is invalid: {cause}")))
}
