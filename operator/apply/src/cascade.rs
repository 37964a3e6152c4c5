//! Deleting an object without the data that the garbage collector would take along.
//!
//! Such an object is deleted with orphaning, and becket then deletes its pods and the like itself.

use std::time::Duration;

use becket_cluster::gate::{self, Candidate, Cause, Decision};
use becket_cluster::{AdminClient, Client, Kind, MetadataExt, Query};
use becket_plan::json::{is_terminating, uid};
use becket_plan::{ObjectKey, kinds};
use becket_store::Dependent;
use k8s_openapi::api::apps::v1::{ControllerRevision, ReplicaSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{Context, Error, Result, in_parallel};

/// How often an object that changes between the read and the delete is read again.
const ROUNDS: usize = 5;
/// Most objects are gone within this time of their delete. For the others, a later reconcile looks again.
const BRIEF_WAIT: Duration = Duration::from_millis(700);

/// An object whose delete was accepted, although it may not be gone yet.
#[derive(Clone)]
pub struct Deleted {
    pub kind: Kind,
    pub key: ObjectKey,
    pub uid: String,
}

/// Every kind in `kinds::dependent_kinds`.
fn dependent_kinds() -> [Kind; 5] {
    [
        Kind::of::<ReplicaSet>(),
        Kind::of::<Pod>(),
        Kind::of::<ControllerRevision>(),
        Kind::of::<Job>(),
        Kind::of::<EndpointSlice>(),
    ]
}

/// What Kubernetes' own controllers have made for an object.
pub(crate) async fn find_dependents(cx: &Context<'_>, key: &ObjectKey, live: &Value) -> Result<Vec<Dependent>> {
    let mut dependents = Vec::new();
    for kind in dependent_kinds() {
        let note = |metadata: ObjectMeta| {
            if metadata.owner_uids().any(|owner| owner == uid(live)) {
                dependents.push(Dependent {
                    key: kind.key(metadata.namespace(), metadata.name()),
                    uid: metadata.uid().into(),
                });
            }
        };
        if kinds::dependent_kinds(key).contains(&&*kind.name) {
            cx.admin.list_metadata(&kind, &Query::within(&key.namespace), note).await?;
        }
    }
    Ok(dependents)
}

/// This uses becket's own rights, as it stands in for the garbage collector.
pub(crate) async fn delete_dependents(cx: &Context<'_>, dependents: &[Dependent]) -> Result<()> {
    for Dependent { key, uid } in dependents {
        if let Some(kind) = dependent_kinds().into_iter().find(|kind| kind.name == key.kind) {
            let dependent = Deleted { kind, key: key.clone(), uid: uid.clone() };
            Box::pin(delete_one(cx, cx.admin, Cause::OrphanedDependent, &dependent)).await?;
        }
    }
    Ok(())
}

/// Reads one object, and deletes it if the gate allows. Returns why it stays, if it does.
pub async fn delete_one(
    cx: &Context<'_>,
    client: &Client,
    cause: Cause,
    Deleted { kind, key, uid: wanted }: &Deleted,
) -> Result<Option<String>> {
    let mut round = 1;
    loop {
        let live: Option<Value> = client.get(kind, key).await.map_err(|error| Error::about(key, error))?;
        let Some(live) = live.filter(|live| uid(live) == wanted && !is_terminating(live)) else { return Ok(None) };
        let approval = match cx
            .judge(cause, false, &[Candidate { key, live: &live, is_kept: false }], cx.tracker.triggered_at())
            .await?
            .pop()
        {
            Some(Decision::Delete(approval, _)) => *approval,
            Some(Decision::Retain(why)) => return Ok(Some(why)),
            None => return Err(Error::Internal),
        };
        let dependents = if approval.orphans() { find_dependents(cx, key, &live).await? } else { Vec::new() };
        match gate::delete(client, approval).await {
            Err(error) if error.has_code(409) && round < ROUNDS => round += 1,
            Err(error) => return Err(Error::about(key, error)),
            Ok(()) => return delete_dependents(cx, &dependents).await.map(|()| None),
        }
    }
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
