//! Finalizing a HelmChart that is being deleted. Whatever else is gone, this finishes once the API server answers.

use std::fmt::Display;
use std::time::Duration;

use becket_api::names::{FINALIZER, HELM_GROUP, K3S_FINALIZER, OWNER, PRUNED};
use becket_api::{DeletionPolicy, Reason};
use becket_apply::ownership::{OtherOwner, next_owner, waiting_owners};
use becket_apply::redact::some_of;
use becket_apply::{
    Context, GraceTimer, NotReady, Outcome, Pending, Retry, Step, done, forget_gone, observe_unwanted, prune, record,
    wait_until_gone,
};
use becket_cluster::gate::Cause;
use becket_cluster::{AdminClient, Kind, MetadataExt};
use becket_plan::json::label;
use becket_plan::{Claim, Observed};
use becket_store::clock::now;
use becket_store::status::UNINSTALLING;
use becket_store::{ConfigPolicy, OwnerWants, Record, StorageLocation, StoredRecord};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::context::{ReleaseContext, Shared};
use crate::desired::refuse_cycle;
use crate::error::Result;
use crate::footprint::reserve_for_record;
use crate::helm_lock::other_owner;
use crate::hooks::watch::HookWatch;
use crate::management::{remove_finalizers, remove_k3s_job};
use crate::memory::ReleaseMemory;
use crate::spec::Spec;
use crate::storage::HelmStorage;
use crate::{hooks, objects, roles};

/// How long a deleted HelmChartConfig's `deletionPolicy` still counts.
const CONFIG_POLICY_SECONDS: i64 = 60;
const DELETE_EVENTS: [&str; 2] = ["pre-delete", "post-delete"];

enum UninstallOutcome {
    /// `message` is for the Event.
    Uninstalled {
        message: String,
        keeps_data: bool,
    },
    /// The release is left in place, for this reason.
    Orphaned(String),
    NothingInstalled,
}

/// What the HelmChart's deletion asks for.
struct Deletion {
    policy: DeletionPolicy,
    /// `--grace` and `timeout` have both passed, so what still fails may no longer hold the deletion up.
    is_overdue: bool,
}

/// Uninstalls, hands over or orphans the release, and then lets the HelmChart go. `spec` is the spec, or else the reason
/// for which the release must be left in place.
pub(crate) async fn finalize(
    cx: &Context<'_>,
    shared: &Shared,
    memory: &mut ReleaseMemory,
    metadata: &mut ObjectMeta,
    spec: std::result::Result<&Spec, &str>,
) -> Result<Outcome> {
    let was_k3s = metadata.has_finalizer(K3S_FINALIZER);
    if !metadata.has_finalizer(FINALIZER) && !was_k3s {
        record::untrack_objects(cx);
        return Ok(Outcome::Gone);
    }
    let mut record = record::open(cx).await?;
    reserve_for_record(cx, &record.release)?;
    if !done!(will_come_back(cx, &mut memory.grace, metadata).await?) {
        if was_k3s {
            done!(remove_k3s_job(cx.admin, cx.owner, spec.map_or(Duration::ZERO, |spec| spec.timeout)).await?);
        }
        let has_release = record.release.latest().is_some();
        let outcome = match spec {
            Err(why) => UninstallOutcome::Orphaned(why.into()),
            // k3s may have installed a release that becket has not adopted yet.
            Ok(spec) if !has_release && (!was_k3s || spec.fault.is_some()) => UninstallOutcome::NothingInstalled,
            Ok(spec) => {
                let cx = ReleaseContext::new(cx, spec, shared, &record.release);
                done!(uninstall(cx, &mut record, memory, metadata).await?)
            }
        };
        // Data that stays may be locked with a generated password, which is in the record.
        if has_release && matches!(outcome, UninstallOutcome::Uninstalled { keeps_data: true, .. }) {
            record::save(cx, &mut record).await?;
        } else {
            record::delete(cx, &mut record).await?;
        }
        match outcome {
            UninstallOutcome::Uninstalled { message, .. } => cx.event(Reason::Uninstalled, message),
            UninstallOutcome::Orphaned(why) if has_release || was_k3s => {
                let objects = some_of(record.inventory.iter().map(|(key, _)| key));
                cx.masked_event(
                    Reason::Orphaned,
                    &format!("the release is left for plain helm, because {why}; what stays: {objects}"),
                );
            }
            UninstallOutcome::Orphaned(_) | UninstallOutcome::NothingInstalled => {}
        }
    }
    Ok(if remove_finalizers(cx, metadata, &[FINALIZER, K3S_FINALIZER]).await? {
        Outcome::Gone
    } else {
        Outcome::Superseded
    })
}

/// Keeps the config's `deletionPolicy` in the record, and once the config is gone, notes when that was first seen.
pub(crate) fn remember_config_policy(spec: &Spec, record: &mut Record) {
    match &spec.config {
        Some(config) => {
            record.config_policy = config.options.deletion_policy.map(|policy| ConfigPolicy { policy, gone_at: None })
        }
        None => record.config_policy.iter_mut().for_each(|gone| gone.gone_at = gone.gone_at.or(Some(now()))),
    }
}

/// Whether a file or chart still wants the HelmChart, or it only goes because its CRD does.
async fn will_come_back(cx: &Context<'_>, grace: &mut GraceTimer, metadata: &ObjectMeta) -> Result<Step<bool>> {
    if !exists(cx.admin, Kind::of::<CustomResourceDefinition>(), &format!("helmcharts.{HELM_GROUP}")).await? {
        return Ok(Step::Done(true));
    }
    let key = cx.owner.key();
    // k3s disables a file by deleting its objects first, so only time shows whether the file still counts.
    if cx.directory.is_held_for_server(&key).await? {
        let message = "waiting for the grace period, to see whether k3s has disabled this chart";
        done!(grace.wait_for_grace(cx.rules.grace, Reason::Uninstalling, message));
    }
    done!(grace.wait_for_pending_owners(cx, Pending::Addons).await);
    if cx.directory.may_hold(&key, metadata.label(OWNER)).await?
        || OtherOwner::read(cx.admin, metadata.label(OWNER).unwrap_or_default()).await?.wanting(&key).is_some()
    {
        return Ok(Step::Done(true));
    }
    let waiting = waiting_owners(cx, |wants| wants.inventory.wants(&key)).await?;
    Ok(Step::Done(next_owner(cx, &key, &waiting).is_some()))
}

/// Whether a cluster-scoped object exists and is not being deleted.
async fn exists(client: &AdminClient, kind: Kind, name: &str) -> Result<bool> {
    Ok(client.get_metadata(&kind, &kind.key("", name)).await?.is_some_and(|live| !live.is_terminating()))
}

fn waiting<T>(message: impl Display) -> Step<T> {
    NotReady::new(Reason::Uninstalling, message, Retry::After(Duration::from_secs(1))).into()
}

impl Deletion {
    fn new(cx: &ReleaseContext<'_>, record: &Record, metadata: &ObjectMeta) -> Self {
        let deleted_at = metadata.deleted_at().unwrap_or_else(now);
        let is_recent =
            |config: &ConfigPolicy| config.gone_at.is_none_or(|at| deleted_at - at <= CONFIG_POLICY_SECONDS);
        let remembered = record.config_policy.filter(|config| cx.spec.config.is_none() && is_recent(config));
        let policy =
            match remembered.map(|config| config.policy).or(cx.spec.options.deletion_policy).unwrap_or_default() {
                DeletionPolicy::Delete if metadata.annotation(PRUNED).is_some() => DeletionPolicy::KeepData,
                policy => policy,
            };
        let grace = i64::try_from(cx.rules.grace.as_secs()).unwrap_or(i64::MAX);
        Self { policy, is_overdue: now() - deleted_at > grace.saturating_add(cx.spec.timeout_seconds()) }
    }
}

async fn uninstall(
    cx: ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    metadata: &ObjectMeta,
) -> Result<Step<UninstallOutcome>> {
    if !record.is_disowned {
        remember_config_policy(cx.spec, record);
    }
    let deletion = Deletion::new(&cx, record, metadata);
    let orphaned = |why: &dyn Display| Ok(Step::Done(UninstallOutcome::Orphaned(why.to_string())));
    let cx = match () {
        () if deletion.policy == DeletionPolicy::Orphan => return orphaned(&"deletionPolicy is orphan"),
        () if cx.policy().is_own_release => return orphaned(&"becket runs from it"),
        () if !cx.spec.has_usable_helm_version() => return orphaned(&"helmVersion is not supported"),
        () => match cx.with_service_account().await {
            Err(error) if error.reason().is_failure() => return orphaned(&error),
            cx => cx?,
        },
    };
    let cx = &record.release.latest().map(|latest| cx.for_revision(latest)).unwrap_or(cx);
    let location = record.release.latest().map_or(&cx.spec.location, |latest| &latest.location).clone();
    done!(wait_for_next_owners(cx, record, memory, &location).await?);
    // Its objects are not known yet, so it cannot have asked for them.
    if let Some(next) = cx.others.unrendered(cx.spec.source()) {
        let message =
            format!("{next} has the same chart and may take the objects over, so the uninstall waits until it renders");
        return if deletion.is_overdue { orphaned(&message) } else { Ok(waiting(message)) };
    }
    let result = match Box::pin(remove_release(cx, record, memory, &location, &deletion)).await {
        // Neither a right that is missing nor a server's lasting refusal may hold the deletion for ever.
        Err(error) if error.reason().is_failure() && (cx.client.account().is_some() || deletion.is_overdue) => {
            orphaned(&error)
        }
        result => result,
    };
    record::save(cx, record).await?;
    result
}

/// Disowns the objects, and gives other owners the grace period to turn up and take them.
async fn wait_for_next_owners(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    location: &StorageLocation,
) -> Result<Step> {
    if !record.is_disowned {
        record.disown();
        record.pending_deletes.clear();
        memory.grace.restart();
        record::save(cx, record).await?;
        let is_next = |wants: &OwnerWants| {
            wants.releases.contains(&location.id) || record.inventory.iter().any(|(key, _)| wants.inventory.wants(key))
        };
        waiting_owners(cx, is_next)
            .await?
            .iter()
            .filter_map(OtherOwner::owner)
            .for_each(|next| cx.others.retry_now(next));
    }
    done!(memory.grace.wait_for_grace(
        cx.rules.grace,
        Reason::Uninstalling,
        "the release will be uninstalled after the grace period"
    ));
    // In a cycle, each would wait for the other.
    if let Some(dependent) = cx.others.deleting_dependent()
        && refuse_cycle(cx).await.is_ok()
    {
        return Ok(waiting(format!("waiting for {dependent}, which depends on it, to be uninstalled")));
    }
    done!(memory.grace.wait_for_pending_owners(cx, Pending::All).await);
    Ok(Step::DONE)
}

async fn remove_release(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    location: &StorageLocation,
    deletion: &Deletion,
) -> Result<Step<UninstallOutcome>> {
    let (mut storage, id) = (HelmStorage::default(), &location.id);
    let history = storage.whole_history(cx, location).await?;
    let newest = history.newest().cloned();
    // A helm that is uninstalling is doing the same job.
    if newest.as_ref().is_some_and(|newest| newest.status() != UNINSTALLING) {
        done!(memory.lock.wait_for_helm(cx.spec, history));
    }
    let new_owner = other_owner(cx, history).await?;
    let waiting_for_it = waiting_owners(cx, |wants| wants.releases.contains(id)).await?;
    if let Some(next) =
        waiting_for_it.iter().find_map(|other| other.wanting_release(id)).filter(|_| new_owner.is_none())
    {
        let message = format!("waiting for {next} to take the release over");
        return Ok(if deletion.is_overdue {
            Step::Done(UninstallOutcome::Orphaned(message))
        } else {
            waiting(message)
        });
    }
    let is_adopted = record.release.latest().is_some();
    if let Some(newest) = newest.filter(|_| !is_adopted)
        && let Some(release) = storage.read(cx, location, newest.number).await?
    {
        objects::inherit(cx, &mut record.inventory, &release, location).await?;
    }
    roles::take_back_former_templates(record);
    record.inventory.want(&[]);
    let keeps_data = deletion.policy == DeletionPolicy::KeepData;
    let spares_data = keeps_data || new_owner.is_some();
    // Delete hooks often destroy data, and would do so under the next owner too.
    if spares_data || !is_adopted || has_passed_on(cx, record).await? {
        record.release.finished_hook_events = DELETE_EVENTS.map(String::from).into();
    }
    if let Some(failure) = done!(run_hooks(cx, record, &mut memory.hook, "pre-delete", deletion).await?) {
        return Ok(Step::Done(UninstallOutcome::Orphaned(failure.message)));
    }
    done!(
        delete_objects(cx, record, memory, if spares_data { Cause::UninstallKeepingData } else { Cause::Uninstall })
            .await?
    );
    if let Some(failure) = done!(run_hooks(cx, record, &mut memory.hook, "post-delete", deletion).await?) {
        cx.masked_event(failure.reason, &failure.message);
    }
    record.release.former_locations.push(location.clone());
    storage.purge_former(cx, &mut record.release).await?;
    let message = match new_owner {
        Some(owner) => format!("the release {id} has passed to {owner}"),
        None => format!("the release {id} is uninstalled"),
    };
    Ok(Step::Done(UninstallOutcome::Uninstalled { message, keeps_data }))
}

/// Whether another owner has taken one of the objects. That matters only to a chart with delete hooks.
async fn has_passed_on(cx: &Context<'_>, record: &Record) -> Result<bool> {
    if !record
        .release
        .latest()
        .is_some_and(|latest| DELETE_EVENTS.iter().any(|event| latest.rendering.has_hooks_for(event)))
    {
        return Ok(false);
    }
    let keys: Vec<_> = record.inventory.iter().map(|(key, _)| key.clone()).collect();
    let is_anothers = |observed: &Observed| match observed.claim {
        Claim::Mine => false,
        // With another owner's label, it was taken, and is now being passed on in turn.
        Claim::Free => observed.object.as_ref().is_some_and(|live| label(live, OWNER).is_some()),
        Claim::Other(_) => true,
    };
    Ok(observe_unwanted(cx, &record.inventory, &keys).await?.live.values().any(is_anothers))
}

/// Runs an event's hooks once. Done with their failure, if they failed.
async fn run_hooks(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    watch: &mut HookWatch,
    event: &str,
    deletion: &Deletion,
) -> Result<Step<Option<NotReady>>> {
    let is_finished = record.release.finished_hook_events.iter().any(|finished| finished == event);
    let latest = record.release.latest().filter(|latest| !is_finished && latest.rendering.has_hooks_for(event));
    let Some(namespace) = latest.map(|latest| latest.location.id.namespace.clone()) else {
        return Ok(Step::Done(None));
    };
    // Nothing can be created in a namespace that is being deleted.
    if !exists(cx.admin, Kind::of::<Namespace>(), &namespace).await? {
        return Ok(Step::Done(None));
    }
    match hooks::run(cx, record, watch, event).await {
        Ok(Step::Done(())) => record.release.finished_hook_events.push(event.into()),
        // A hook that is running has a timeout of its own.
        Ok(Step::Waiting(waiting)) if watch.is_awaited || !deletion.is_overdue => return Ok(waiting.into()),
        Ok(Step::Waiting(waiting)) => return Ok(Step::Done(Some(waiting))),
        Err(error) if error.reason().is_failure() || deletion.is_overdue => {
            return Ok(Step::Done(Some(error.not_ready())));
        }
        Err(error) => return Err(error),
    }
    Ok(Step::Done(None))
}

/// Done once the objects are gone, or `timeout` after they were deleted.
async fn delete_objects(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    cause: Cause,
) -> Result<Step> {
    let permit = done!(memory.grace.wait_for_pending_owners(cx, Pending::All).await);
    let mut pruned = prune(cx, record, permit, cause, |_| true).await?;
    // A Namespace may hold this very HelmChart, and then cannot go before it does.
    pruned.deleted.retain(|deleted| !deleted.key.is("", "Namespace"));
    let (deleting, deadline) = &mut memory.deleting;
    if pruned.deleted.is_empty() {
        forget_gone(cx.admin, deleting).await?;
    } else {
        // What an earlier prune deleted has had its time.
        *deleting = std::mem::take(&mut pruned.deleted);
        *deadline = now().saturating_add(cx.spec.timeout_seconds());
        wait_until_gone(cx.admin, deleting).await?;
    }
    becket_apply::Error::all(pruned.errors)?;
    done!(pruned.waiting.map_or(Step::DONE, Step::Waiting));
    if !deleting.is_empty() && now() <= *deadline {
        return Ok(waiting("waiting for its objects to be deleted"));
    }
    Ok(Step::DONE)
}
