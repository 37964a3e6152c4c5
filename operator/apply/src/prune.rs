//! Deleting what an owner no longer wants.

use std::collections::HashSet;
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{HELM_GROUP, OWNER, PRUNED};
use becket_chart::uninstall_rank;
use becket_cluster::gate::{self, Cause, Target};
use becket_cluster::{Kind, MetadataExt, Mode, Query};
use becket_plan::json::{items, resource_version, text, uid};
use becket_plan::{Action, Claim, Desired, Inventory, ObjectKey, Spare, Stored, kinds, plan};
use becket_store::clock::now;
use becket_store::{Orphaning, Record, StoredRecord};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use crate::cascade::{delete_dependents, endangers_data, find_dependents, owners_of, search};
use crate::redact::some_of;
use crate::{
    Context, Deleted, Error, NotReady, Observation, PrunePermit, Result, Retry, Step, in_parallel, observe_unwanted,
    record, wait_until_gone,
};

/// How often an object that changes between the read and the delete is read again.
const ROUNDS: usize = 5;
/// How long the garbage collector gets to orphan an object's dependents, before becket deletes them all the same.
const ORPHANING_SECONDS: i64 = 30;

#[derive(Default)]
pub struct Pruned {
    pub deleted: Vec<Deleted>,
    pub errors: Vec<Error>,
    /// Set while an object's dependents are still to be deleted. Prune again then.
    pub waiting: Option<NotReady>,
}

/// What the planner says of some unwanted objects, and what it saw.
struct Removals {
    /// In the order of uninstalling.
    steps: Vec<becket_plan::Step>,
    observation: Observation,
    /// The UIDs that claims name as their owners.
    owners_of_data: HashSet<String>,
}

/// Deletes the unwanted objects that `select` picks, except those that the cause spares. Save the record afterwards.
pub async fn prune(
    cx: &Context<'_>,
    record: &mut StoredRecord,
    _: PrunePermit,
    cause: Cause,
    select: impl Fn(&ObjectKey) -> bool,
) -> Result<Pruned> {
    let mut keys: Vec<_> = record.inventory.unwanted().filter(|key| select(key)).cloned().collect();
    let mut pruned = Pruned::default();
    for round in 1..=ROUNDS {
        if keys.is_empty() {
            break;
        }
        let removals = plan_removals(cx, &record.inventory, &std::mem::take(&mut keys), cause.spares()).await?;
        let Removals { steps, mut observation, owners_of_data } = removals;
        pruned.errors.extend(observation.errors.drain(..).map(|(_, error)| error));
        let mut deletes = Vec::new();
        for becket_plan::Step { key, action } in steps {
            match (action, observation.object(&key)) {
                (Action::Delete, Some(live)) => {
                    let orphans = cause.spares() != Spare::Nothing
                        && !is_helm_chart(&key)
                        && endangers_data(live, &owners_of_data);
                    deletes.push((key, live, orphans));
                }
                (Action::Keep(why), _) => {
                    cx.event(Reason::Kept, format!("{key} is no longer wanted, but stays because {why}"));
                    record.inventory.forget(&key);
                }
                _ => forget(record, &key),
            }
        }
        store_orphanings(cx, record, &deletes).await?;
        for batch in deletes.chunk_by(|a, b| a.0.kind == b.0.kind) {
            let requests = batch.iter().map(|(key, live, orphans)| delete(cx, cause, key, live, *orphans)).collect();
            for ((key, ..), answer) in batch.iter().zip(in_parallel(requests).await) {
                match answer {
                    Ok(deleted) => {
                        forget(record, key);
                        pruned.deleted.push(deleted);
                    }
                    Err(error) if error.has_code(409) && round < ROUNDS => keys.push(key.clone()),
                    Err(error) => pruned.errors.push(Error::about(key, error)),
                }
            }
        }
    }
    pruned.waiting = finish_orphanings(cx, record).await?.waiting();
    Ok(pruned)
}

/// As `prune`, with an Event that says what went.
pub async fn prune_and_report(
    cx: &Context<'_>,
    record: &mut StoredRecord,
    permit: PrunePermit,
    cause: Cause,
    select: impl Fn(&ObjectKey) -> bool,
) -> Result<Step> {
    let Pruned { deleted, errors, waiting } = prune(cx, record, permit, cause, select).await?;
    if !deleted.is_empty() {
        cx.event(
            Reason::Pruned,
            format!("deleted what is no longer wanted: {}", some_of(deleted.iter().map(|one| &one.key))),
        );
    }
    Error::all(errors)?;
    Ok(waiting.map_or(Step::DONE, Step::Waiting))
}

/// An object whose dependents are still to be deleted stays in the inventory, so that a later prune comes back to it.
fn forget(record: &mut Record, key: &ObjectKey) {
    if record.orphanings.iter().all(|orphaning| orphaning.key != *key) {
        record.inventory.forget(key);
    }
}

async fn plan_removals(cx: &Context<'_>, inventory: &Inventory, keys: &[ObjectKey], spare: Spare) -> Result<Removals> {
    let mut observation = observe_unwanted(cx, inventory, keys).await?;
    let mut owners_of_data = HashSet::new();
    if spare != Spare::Nothing {
        let present: Vec<_> = keys.iter().filter(|key| observation.object(key).is_some()).collect();
        owners_of_data = owners_of(cx.admin, &[Kind::of::<PersistentVolumeClaim>()], &present).await?;
    }
    for (key, observed) in &mut observation.live {
        let Some(live) = observed.object.as_ref().filter(|_| observed.claim == Claim::Mine) else { continue };
        observed.in_use = if kinds::is_crd(key) {
            cx.rules.shipped_crds.contains(&key.name) || has_other_resources(cx, inventory, live, keys, spare).await?
        } else if key.is("", "Namespace") {
            cx.others.any_tracking_in(&key.name) || has_other_owners(cx, &key.name).await?
        } else {
            !kinds::is_built_in(&key.group) && owners_of_data.contains(uid(live))
        };
    }
    let desired = Desired { objects: &[], drift: &cx.rules.drift, rollout: false, spare };
    let mut steps = plan(&desired, &Stored { inventory, previous: &[] }, &observation.live);
    steps.sort_by_key(|step| uninstall_rank(&step.key.kind));
    Ok(Removals { steps, observation, owners_of_data })
}

/// Whether the namespace holds an object of another owner. The cluster is asked, because this instance's memory lacks
/// suspended owners and those of other instances.
async fn has_other_owners(cx: &Context<'_>, namespace: &str) -> Result<bool> {
    let kinds: Vec<_> = cx.discovery.current().await?.kinds().cloned().collect();
    let query = Query::within(namespace).labelled(format!("{OWNER},{OWNER}!={}", cx.identity.id));
    match search(cx.admin, &kinds, &query, |metadata| vec![metadata.is_terminating()]).await {
        // Some kind's conversion webhook may be gone. Then there is no telling, so the Namespace stays.
        Err(Error::Cluster(becket_cluster::Error::Rejected(_))) => Ok(true),
        found => Ok(found?.contains(&false)),
    }
}

/// Whether deleting the CRD would take along a resource that is not `going` anyway.
async fn has_other_resources(
    cx: &Context<'_>,
    inventory: &Inventory,
    crd: &Value,
    going: &[ObjectKey],
    spare: Spare,
) -> Result<bool> {
    let Some(version) = items(crd, "/spec/versions").iter().find(|version| version["served"] == true) else {
        return Ok(true);
    };
    let kind = Kind {
        api_version: format!("{}/{}", text(crd, "/spec/group"), text(version, "/name")),
        name: text(crd, "/spec/names/kind").into(),
        plural: text(crd, "/spec/names/plural").into(),
        namespaced: crd["spec"]["scope"] != "Cluster",
    };
    let mut keys = Vec::new();
    let note = |resource: ObjectMeta| {
        keys.extend((!resource.is_terminating()).then(|| kind.key(resource.namespace(), resource.name())));
    };
    match cx.admin.list_metadata(&kind, &Query::default(), note).await {
        // The CRD's conversion webhook may be gone. Then there is no telling, so the CRD stays.
        Err(becket_cluster::Error::Rejected(_)) => return Ok(true),
        listed => listed?,
    }
    if keys.is_empty() || !keys.iter().all(|key| going.contains(key) && !kinds::is_crd(key)) {
        return Ok(!keys.is_empty());
    }
    // One of this owner's own resources may stay too: marked to keep, spared, or passed to another owner.
    let steps = Box::pin(plan_removals(cx, inventory, &keys, spare)).await?.steps;
    Ok(steps.iter().filter(|step| step.action == Action::Delete).count() < keys.len())
}

async fn delete(
    cx: &Context<'_>,
    cause: Cause,
    key: &ObjectKey,
    live: &Value,
    orphans: bool,
) -> std::result::Result<Deleted, becket_cluster::Error> {
    let kind = cx.discovery.last().kind_of(key, text(live, "/apiVersion"))?.clone();
    let mut version = resource_version(live).to_owned();
    // A HelmChart's own uninstall must spare data too, and this annotation tells it so.
    if cause.spares() != Spare::Nothing && is_helm_chart(key) {
        let patch = json!({"metadata": {"resourceVersion": version, "annotations": {PRUNED: "true"}}});
        version = resource_version(&cx.client.merge(&kind, key, &patch, Mode::OWN).await?).to_owned();
    }
    gate::delete(&cx.client, cause, Target::new(&kind, key, uid(live)).at_version(&version).orphaning(orphans)).await?;
    Ok(Deleted { kind, key: key.clone(), uid: uid(live).into() })
}

fn is_helm_chart(key: &ObjectKey) -> bool {
    key.is(HELM_GROUP, "HelmChart")
}

/// Stores the dependents of the objects that are to be deleted with orphaning. Afterwards nothing would lead to them.
async fn store_orphanings(
    cx: &Context<'_>,
    record: &mut StoredRecord,
    deletes: &[(ObjectKey, &Value, bool)],
) -> Result<()> {
    for (key, live, orphans) in deletes {
        let dependents = if *orphans { find_dependents(cx.admin, key, live).await? } else { Vec::new() };
        if !dependents.is_empty() {
            let (key, api_version, uid) = (key.clone(), text(live, "/apiVersion").into(), uid(live).into());
            record.orphanings.retain(|earlier| earlier.key != key);
            record.orphanings.push(Orphaning { key, api_version, uid, dependents });
        }
    }
    if record.orphanings.is_empty() { Ok(()) } else { record::save(cx, record).await }
}

/// Deletes the dependents of each object that has gone. An object that was never deleted is left as it is.
async fn finish_orphanings(cx: &Context<'_>, record: &mut Record) -> Result<Step> {
    while let Some(Orphaning { key, api_version, uid, dependents }) = record.orphanings.last().cloned() {
        let kind = cx.discovery.last().kind_of(&key, &api_version)?.clone();
        let live = cx.admin.get_metadata(&kind, &key).await?;
        // If another object has taken its place, that one has adopted the dependents.
        if live.as_ref().is_none_or(|live| live.uid() == uid && live.is_terminating()) {
            let mut going = vec![Deleted { kind, key: key.clone(), uid }];
            wait_until_gone(cx.admin, &mut going).await?;
            if !going.is_empty()
                && live.and_then(|live| live.deleted_at()).is_some_and(|at| now() - at < ORPHANING_SECONDS)
            {
                let message = format!("waiting for {key} to be deleted");
                return Ok(NotReady::new(Reason::Progressing, message, Retry::After(Duration::from_secs(1))).into());
            }
            delete_dependents(cx.admin, &key, &dependents).await?;
            if !record.inventory.wants(&key) {
                record.inventory.forget(&key);
            }
        }
        record.orphanings.pop();
    }
    Ok(Step::DONE)
}
