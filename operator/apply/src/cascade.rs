//! Deleting an object without the data that the garbage collector would take along.
//!
//! Such an object is deleted with orphaning, and becket then deletes its pods and the like itself.

use std::collections::HashSet;
use std::time::Duration;

use becket_cluster::gate::{self, Cause, Target};
use becket_cluster::{AdminClient, Kind, MetadataExt, Query};
use becket_plan::ObjectKey;
use becket_plan::json::{text, uid};
use becket_store::Dependent;
use k8s_openapi::api::apps::v1::{ControllerRevision, ReplicaSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{Result, in_parallel};

/// Most objects are gone within this time of their delete. For the others, a later reconcile looks again.
const BRIEF_WAIT: Duration = Duration::from_millis(700);

/// An object whose delete was accepted, although it may not be gone yet.
pub struct Deleted {
    pub kind: Kind,
    pub key: ObjectKey,
    pub uid: String,
}

/// What Kubernetes' own controllers make for an object.
fn dependent_kinds(key: &ObjectKey) -> Vec<Kind> {
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") => vec![Kind::of::<ReplicaSet>()],
        ("apps", "StatefulSet" | "DaemonSet") => vec![Kind::of::<Pod>(), Kind::of::<ControllerRevision>()],
        ("apps", "ReplicaSet") | ("batch", "Job") | ("", "ReplicationController") => vec![Kind::of::<Pod>()],
        ("batch", "CronJob") => vec![Kind::of::<Job>()],
        ("", "Service") => vec![Kind::of::<EndpointSlice>()],
        _ => Vec::new(),
    }
}

/// Whether a delete with a cascade would take data along.
pub(crate) fn endangers_data(live: &Value, owners_of_data: &HashSet<String>) -> bool {
    owners_of_data.contains(uid(live))
        || text(live, "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
}

/// The UIDs that objects of these kinds name as their owners, wherever a dependent of one of `keys` could be.
pub(crate) async fn owners_of(client: &AdminClient, kinds: &[Kind], keys: &[&ObjectKey]) -> Result<HashSet<String>> {
    let mut namespaces: HashSet<_> = keys.iter().map(|key| key.namespace.as_str()).collect();
    if namespaces.contains("") {
        namespaces = HashSet::from([""]);
    }
    let owner_uids = |metadata: &ObjectMeta| metadata.owner_uids().map(String::from).collect();
    let mut owners = HashSet::new();
    for namespace in namespaces {
        owners.extend(search(client, kinds, &Query::within(namespace), owner_uids).await?);
    }
    Ok(owners)
}

/// Lists the objects of these kinds, and returns all that `pick` takes from their metadata.
pub(crate) async fn search<T>(
    client: &AdminClient,
    kinds: &[Kind],
    query: &Query,
    pick: fn(&ObjectMeta) -> Vec<T>,
) -> Result<Vec<T>> {
    let list = async |kind: &Kind| {
        let mut found = Vec::new();
        match client.list_metadata(kind, query, |metadata| found.extend(pick(&metadata))).await {
            // Not every kind that is served can be listed.
            Err(error) if ![403, 404, 405].into_iter().any(|code| error.has_code(code)) => Err(error),
            _ => Ok(found),
        }
    };
    let lists =
        kinds.iter().filter(|kind| kind.namespaced || query.namespace.is_empty()).map(|kind| list(kind)).collect();
    let mut all = Vec::new();
    for found in in_parallel(lists).await {
        all.extend(found?);
    }
    Ok(all)
}

pub(crate) async fn find_dependents(client: &AdminClient, key: &ObjectKey, live: &Value) -> Result<Vec<Dependent>> {
    let mut dependents = Vec::new();
    for kind in dependent_kinds(key) {
        let note = |metadata: ObjectMeta| {
            if metadata.owner_uids().any(|owner| owner == uid(live)) {
                dependents.push(Dependent {
                    key: kind.key(metadata.namespace(), metadata.name()),
                    uid: metadata.uid().into(),
                });
            }
        };
        client.list_metadata(&kind, &Query::within(&key.namespace), note).await?;
    }
    Ok(dependents)
}

/// This uses becket's own rights, as it stands in for the garbage collector.
pub(crate) async fn delete_dependents(client: &AdminClient, owner: &ObjectKey, dependents: &[Dependent]) -> Result<()> {
    for kind in dependent_kinds(owner) {
        for Dependent { key, uid } in dependents {
            if key.kind == kind.name {
                gate::delete(client, Cause::OrphanedDependent, Target::new(&kind, key, uid)).await?;
            }
        }
    }
    Ok(())
}

/// Waits a moment for the objects to go, and leaves in `objects` those that are still there.
pub async fn wait_until_gone(client: &AdminClient, objects: &mut Vec<Deleted>) -> Result<()> {
    let (deadline, mut pause) = (Instant::now() + BRIEF_WAIT, Duration::from_millis(20));
    loop {
        forget_gone(client, objects).await?;
        if objects.is_empty() || Instant::now() + pause > deadline {
            return Ok(());
        }
        sleep(pause).await;
        pause *= 2;
    }
}

/// Leaves in `objects` those that are still there.
pub async fn forget_gone(client: &AdminClient, objects: &mut Vec<Deleted>) -> Result<()> {
    let reads = in_parallel(objects.iter().map(|one| client.get_metadata(&one.kind, &one.key)).collect()).await;
    let mut reads = reads.into_iter().collect::<std::result::Result<Vec<_>, _>>()?.into_iter();
    objects.retain(|one| reads.next().flatten().is_some_and(|live| live.uid() == one.uid));
    Ok(())
}
