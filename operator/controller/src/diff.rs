//! What `run` would do: its own reconciles, made with a client whose writes are dry runs.
//!
//! Hooks are taken to succeed, and objects to become healthy. The reconciles go in rounds, Addons before HelmCharts.
//! No time has to pass: each round starts with the grace period over.

mod change;
mod remarks;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{FINALIZER, HELM_GROUP, HOLD, OWNER, ROLLBACK, SUSPEND, SYSTEM_NAMESPACE};
use becket_apply::redact::Secrets;
use becket_apply::{Note, Outcome, Trigger, Unlimited};
use becket_cluster::{AdminClient, Effect, MetadataExt, Mode, Query};
use becket_plan::json::label;
use becket_plan::{Owner, OwnerKind, kinds};
use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;
use tokio::task::JoinSet;

use self::change::key_of;
pub use self::change::{Change, mask};
pub use self::remarks::orphaned_configs;
use crate::controller::Controller;
use crate::error::Error;
use crate::files;
use crate::metrics::Metrics;
use crate::queue::{Completion, Request};
use crate::reconcile::{OwnerMemory, reconcile};
use crate::settings::Settings;

/// Longer than any round takes, so that within a round every prune waits.
const GRACE: Duration = Duration::from_secs(3600);
const RECONCILES_AT_ONCE: usize = 8;
/// A chain of dependencies can need one round for each owner. These come on top of that.
const SPARE_ROUNDS: usize = 10;

#[derive(Default)]
pub struct Diff {
    /// Those that would stay as they are, and be Ready, are left out.
    pub owners: Vec<OwnerDiff>,
    /// What would fail, and is about no one owner.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// What was left out, or could not be judged.
    pub unknown: Vec<String>,
}

/// What would happen to one owner.
#[derive(Default)]
pub struct OwnerDiff {
    /// `None` for objects that carry no owner's label, such as those under a chart's `crds/`.
    pub owner: Option<Owner>,
    pub notes: Vec<Note>,
    pub changes: Vec<Change>,
    /// Why the owner would not be Ready.
    pub not_ready: Option<(Reason, String)>,
}

impl OwnerDiff {
    pub fn has_news(&self) -> bool {
        !self.notes.is_empty() || !self.changes.is_empty() || self.not_ready.is_some()
    }
}

/// What one owner's reconciles have shown so far.
struct OwnerResults {
    memory: OwnerMemory,
    secrets: Secrets,
    notes: Vec<Note>,
    not_ready: Option<(Reason, String)>,
    is_unmanaged: bool,
}

impl OwnerResults {
    fn new(owner: &Owner) -> Self {
        let (secrets, notes, not_ready, is_unmanaged) = Default::default();
        Self { memory: OwnerMemory::new(owner.kind), secrets, notes, not_ready, is_unmanaged }
    }

    async fn reconcile(&mut self, controller: &Controller, owner: &Owner, request: Request) -> Completion {
        let ended = reconcile(controller, owner, request, &mut self.memory, &self.secrets, &Unlimited::default()).await;
        self.not_ready = ended.outcome.not_ready().map(|one| (one.reason, one.message.clone()));
        self.is_unmanaged = matches!(ended.outcome, Outcome::Unmanaged);
        for note in ended.notes {
            // A retry makes the same notes again.
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        ended.completion
    }
}

type Results = BTreeMap<Owner, OwnerResults>;

/// Makes only reads and dry runs. The owners in `resumed` are taken to have been through `becket resume`.
pub async fn diff(client: &AdminClient, settings: Settings, resumed: &[Owner]) -> Result<Diff, Error> {
    let controller = dry_run_controller(client, Settings { grace: GRACE, once: true, ..settings }).await?;
    let mut scanning = JoinSet::new();
    if !controller.files.roots().is_empty() {
        let known = files::known_addons(&controller.client).await?;
        scanning.spawn(files::keep_scanning(controller.files.clone(), known.clone()));
        tokio::select! {
            () = controller.files.rescan() => {}
            _ = scanning.join_next() => return Err(Error::Internal),
        }
        controller.files.treat_as_checkout(&known);
    }
    for owner in resumed {
        let patch = json!({"metadata": {"annotations": {SUSPEND: null, HOLD: null, ROLLBACK: null}}});
        controller.client.merge(&owner.kind.into(), &owner.key(), &patch, Mode::OWN).await?;
    }
    let (results, client) = (run_rounds(&controller).await?, &controller.client);
    let unmanaged: Vec<_> = results.iter().filter(|(_, one)| one.is_unmanaged).map(|(owner, _)| owner).collect();
    let unknown = remarks::unmanaged(&unmanaged).into_iter().chain(remarks::unjudged(client)).collect();
    let (effects, warnings) = (client.effects(), orphaned_configs(client, "").await?);
    let errors = effects.iter().filter_map(remarks::faults_in_helm_resource).collect();
    Ok(Diff { owners: by_owner(results, &effects), errors, warnings, unknown })
}

/// What the rollback with this value of the annotation would do. It reads no input, so it needs no flag of `run`.
pub async fn preview_rollback(client: &AdminClient, owner: &Owner, request: &str) -> Result<OwnerDiff, Error> {
    let controller = dry_run_controller(client, Settings { once: true, ..Settings::default() }).await?;
    let patch = json!({"metadata": {"annotations": {ROLLBACK: request}}});
    controller.client.merge(&owner.kind.into(), &owner.key(), &patch, Mode::OWN).await?;
    let mut results = OwnerResults::new(owner);
    results.reconcile(&controller, owner, Request::of_all(Trigger::ObjectChanged)).await;
    let diffs = by_owner(Results::from([(owner.clone(), results)]), &controller.client.effects());
    Ok(diffs.into_iter().find(|one| one.owner.is_some()).unwrap_or_default())
}

/// A controller that writes nothing, and sees the CRDs as `run` would leave them.
pub(crate) async fn dry_run_controller(client: &AdminClient, settings: Settings) -> Result<Controller, Error> {
    let controller = Controller::new(client.dry_run(FINALIZER), settings, Arc::new(Metrics::new(client)))?;
    controller.discovery.fresh().await?;
    controller.crds.install().await?;
    Ok(controller)
}

/// Runs rounds until one changes nothing.
async fn run_rounds(controller: &Controller) -> Result<Results, Error> {
    let (mut results, mut effects, mut not_ready) = (Results::new(), Vec::new(), Vec::new());
    let mut round = 0;
    while round < results.len() + SPARE_ROUNDS {
        let mut has_new_effects = false;
        for kind in [OwnerKind::Addon, OwnerKind::HelmChart] {
            if round == 0 {
                enqueue_existing(controller, kind).await?;
            }
            reconcile_due(controller, kind, &mut results).await;
            has_new_effects |= enqueue_affected(controller, &mut effects).await?;
        }
        let now: Vec<_> = results.values().map(|one| one.not_ready.clone()).collect();
        if std::mem::replace(&mut not_ready, now) == not_ready && !has_new_effects {
            break;
        }
        for (owner, one) in &mut results {
            one.memory.grace().skip(GRACE);
            controller.queue.retry_now(owner);
        }
        round += 1;
    }
    Ok(results)
}

async fn enqueue_existing(controller: &Controller, kind: OwnerKind) -> Result<(), Error> {
    let query = match kind {
        // With no directory the question is about the HelmCharts, not about every file being gone.
        OwnerKind::Addon if controller.files.roots().is_empty() => return Ok(()),
        OwnerKind::Addon => Query::within(SYSTEM_NAMESPACE),
        OwnerKind::HelmChart => Query::default(),
    };
    let enqueue = |found: ObjectMeta| {
        controller.queue.enqueue(&Owner { kind, namespace: found.namespace().into(), name: found.name().into() });
    };
    Ok(controller.client.list_metadata(&kind.into(), &query, enqueue).await?)
}

async fn reconcile_due(controller: &Controller, kind: OwnerKind, results: &mut Results) {
    let due = controller.queue.busy().into_iter().filter(|owner| owner.kind == kind);
    let taken: Vec<_> = due.map(|owner| (results.remove(&owner), Owner::clone(&owner))).collect();
    let reconciles = taken.into_iter().map(|(earlier, owner)| reconcile_once(controller, owner, earlier));
    results.extend(futures::stream::iter(reconciles).buffer_unordered(RECONCILES_AT_ONCE).collect::<Vec<_>>().await);
}

async fn reconcile_once(controller: &Controller, owner: Owner, earlier: Option<OwnerResults>) -> (Owner, OwnerResults) {
    let mut results = earlier.unwrap_or_else(|| OwnerResults::new(&owner));
    if let Some(request) = controller.index.begin(&owner) {
        controller.queue.end(&owner, results.reconcile(controller, &owner, request).await);
    }
    (owner, results)
}

/// Does the work of the watches, which see nothing of a dry run. Returns whether the effects differ from `known`.
async fn enqueue_affected(controller: &Controller, known: &mut Vec<Effect>) -> Result<bool, Error> {
    let before = std::mem::replace(known, controller.client.effects());
    let by_key: HashMap<_, _> = before.iter().map(|effect| (key_of(effect), effect)).collect();
    let changed = known.iter().filter(|effect| by_key.get(&key_of(effect)) != Some(effect));
    let changed: Vec<_> = changed.map(key_of).collect();
    for key in changed.iter().filter(|key| key.group == HELM_GROUP) {
        controller.queue.enqueue(&Owner::chart(&key.namespace, &key.name));
    }
    if changed.iter().any(kinds::is_crd) {
        controller.index.observe_discovery(&*controller.discovery.read().await?);
    }
    Ok(before != *known)
}

fn by_owner(results: Results, effects: &[Effect]) -> Vec<OwnerDiff> {
    let by_id: HashMap<_, _> = results.iter().map(|(owner, one)| (owner.id(), (owner, one))).collect();
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for effect in effects {
        let sides = [&effect.after, &effect.before].into_iter().flatten();
        let owners: Vec<_> = sides.filter_map(|object| by_id.get(label(object, OWNER)?)).collect();
        // If the object is a HelmChart, its values may be what its release puts in a Secret.
        let key = key_of(effect);
        let its_own = results.get(&Owner::chart(&key.namespace, &key.name)).filter(|_| key.group == HELM_GROUP);
        let secrets: Vec<_> = owners.iter().map(|(_, one)| *one).chain(its_own).map(|one| &one.secrets).collect();
        let owner = owners.first().map(|(owner, _)| Owner::clone(owner));
        changes.entry(owner).or_default().extend(Change::of(effect, &secrets));
    }
    let unowned = OwnerDiff { changes: changes.remove(&None).unwrap_or_default(), ..OwnerDiff::default() };
    let owned = results.into_iter().map(|(owner, OwnerResults { notes, not_ready, .. })| {
        let owner = Some(owner);
        OwnerDiff { changes: changes.remove(&owner).unwrap_or_default(), owner, notes, not_ready }
    });
    owned.chain([unowned]).filter(OwnerDiff::has_news).collect()
}
