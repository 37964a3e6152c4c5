//! The checks before objects are deleted for an invalid patch: all that would go must be able to come back.

use becket_api::names::OWNER;
use becket_cluster::gate::{self, Approval, Candidate, Cause, Decision};
use becket_cluster::{AdminClient, Kind, MetadataExt, Query};
use becket_plan::json::{items, label, uid};
use becket_plan::{
    Action, Carried, Claim, Object, ObjectKey, Scope, Situation, differences, kinds, managers, teardown,
};
use becket_store::{PendingDelete, Record};
use k8s_openapi::api::core::v1::Service;
use serde_json::Value;

use crate::cascade::find_dependents;
use crate::pending_deletes::check_backoff;
use crate::webhooks::backends;
use crate::{ApplySet, Context, Error, Result, in_parallel, observe_wanted, plan_writes};

pub struct RecreatePlan {
    /// In the order in which they are made.
    pub deletes: Vec<PendingDelete>,
    /// What stays, and why.
    pub kept: Vec<(ObjectKey, String)>,
}

/// Works out what to delete so that the `rejected` objects can be created anew. It makes only reads and dry runs. An
/// error says why nothing may be deleted.
pub async fn plan_recreate(
    cx: &Context<'_>,
    record: &Record,
    set: ApplySet<'_>,
    rejected: &[ObjectKey],
    scope: Scope,
) -> Result<RecreatePlan> {
    // `becket diff` shows what will happen once the backoff is over.
    if !cx.admin.is_dry_run() {
        check_backoff(record.recreate_backoff)?;
    }
    let objects: Vec<_> = set.objects.iter().collect();
    let mut live = observe_wanted(cx, &record.inventory, &objects).await?.complete()?.live;
    // An object that its former owner gave up may be deleted, as that owner would have done so.
    for observed in live.values_mut() {
        if observed.claim == Claim::Free && observed.object.as_ref().is_some_and(|live| label(live, OWNER).is_some()) {
            observed.claim = Claim::Mine;
        }
    }
    let own_account = cx.admin.own_account().await?;
    let accounts: Vec<_> = own_account.into_iter().chain(cx.client.account()).cloned().collect();
    let candidates: Vec<_> = match scope {
        Scope::Release => set.objects.iter().map(|object| &object.key).collect(),
        Scope::Rejected => rejected.iter().collect(),
    };
    let owners_of_data =
        cx.gate.surroundings(candidates.into_iter(), cx.tracker.triggered_at()).await?.owners_of(kinds::holds_data);
    let decision = teardown(&Situation {
        objects: set.objects,
        previous: set.previous,
        live: &live,
        rejected,
        scope,
        accounts: &accounts,
        own_account,
        backends: &backends(cx.admin, &cx.discovery.last(), set.objects).await?,
        owners_of_data: &owners_of_data,
    })
    .map_err(|refusal| Error::UnsafeToRecreate(refusal.to_string()))?;

    let mut kept: Vec<_> = decision.keep.into_iter().map(|(key, why)| (key, why.to_owned())).collect();
    let going = set.objects.iter().rev().filter(|object| decision.delete.contains(&object.key));
    let going: Vec<_> = going.filter_map(|object| Some((object, live.get(&object.key)?.object.as_ref()?))).collect();
    let candidates: Vec<_> =
        going.iter().map(|(object, live)| Candidate { key: &object.key, live, is_kept: false }).collect();
    let decisions = cx.judge(Cause::InvalidPatch, false, &candidates, cx.tracker.triggered_at()).await?;
    // With nothing taken as applied, each object gets the update that shows what is left to others.
    let mut inventory = record.inventory.clone();
    inventory.distrust();
    let mut updates = plan_writes(cx, &inventory, set, &live);
    let mut checks = Vec::new();
    for ((object, current), decision) in going.into_iter().zip(decisions) {
        let (key, is_rejected) = (&object.key, rejected.contains(&object.key));
        let (Some(observed), Some(Action::Update(update))) = (live.get(key), updates.remove(key)) else { continue };
        match decision {
            Decision::Retain(why) if is_rejected => {
                return Err(Error::UnsafeToRecreate(format!("{key} is not deleted because {why}")));
            }
            Decision::Retain(why) => kept.push((key.clone(), why)),
            _ if !is_rejected && has_edits_of_others(record, object, current) => {
                kept.push((key.clone(), "it has fields that others have set".into()));
            }
            Decision::Delete(approval, _) => {
                let approval = if owners_of_data.contains(uid(current)) { approval.orphaning() } else { *approval };
                let carried = Carried::of(key, observed).with_fields_of_others(key, &object.body, &update, current);
                checks.push(check_object(cx, object, current, carried, approval));
            }
        }
    }
    Ok(RecreatePlan { deletes: in_parallel(checks).await.into_iter().collect::<Result<_>>()?, kept })
}

/// For an object that has just been applied: whether it has more than its manifest gives, apart from its scale and what
/// the server makes of it. Such an object is left in place, so that nothing of that can be lost.
fn has_edits_of_others(record: &Record, Object { key, body, .. }: &Object, live: &Value) -> bool {
    let settled = record.inventory.get(key).map_or(&[][..], |entry| &entry.settled);
    let edits = differences(key, body, live).into_iter().filter(|edit| !settled.contains(&edit.fingerprint));
    edits.chain(managers::additions_by_others(key, body, live)).any(|edit| edit.pointer != "/spec/replicas")
}

/// Has the server try the create and the delete as dry runs.
async fn check_object(
    cx: &Context<'_>,
    object: &Object,
    live: &Value,
    carried: Carried,
    approval: Approval,
) -> Result<PendingDelete> {
    let (key, kind) = (&object.key, cx.kind_of(object).await?);
    let refused = |attempt, source| Error::DryRun { key: Box::new(key.clone()), attempt, source };
    let (mut body, orphans) = (object.body.clone(), approval.orphans());
    carried.release_node_ports(&mut body);
    check_cluster_ip(cx.admin, key, &body, live).await?;
    let created = cx.writer(&kind, key).try_create(&body).await;
    if let Err(error) = created
        && !error.rejection().is_some_and(|answer| answer.permits_recreation(key) || answer.is_full_quota())
    {
        return Err(refused("created again", error));
    }
    // A 409 means that the object's status has changed since. The real delete reads it again.
    if let Err(error) = gate::delete(&cx.client, approval.dry_run()).await
        && !error.has_code(409)
    {
        return Err(refused("deleted", error));
    }
    let dependents = if orphans { Some(find_dependents(cx, key, live).await?) } else { None };
    let (api_version, uid) = (kind.api_version, uid(live).to_owned());
    Ok(PendingDelete { key: key.clone(), api_version, uid, carried, dependents, is_cancelled: false, is_done: false })
}

/// A dry run does not notice that another Service has the address.
async fn check_cluster_ip(client: &AdminClient, key: &ObjectKey, body: &Value, live: &Value) -> Result<()> {
    let is_new = |address: &&Value| !items(live, "/spec/clusterIPs").contains(address);
    let asked = items(body, "/spec/clusterIPs").iter().chain([&body["spec"]["clusterIP"]]).filter(is_new);
    let wanted: Vec<_> = asked.filter_map(Value::as_str).filter(|address| !matches!(*address, "" | "None")).collect();
    if !key.is("", "Service") || wanted.is_empty() {
        return Ok(());
    }
    let mut other = None;
    let note = |Service { metadata, spec, .. }| {
        if spec.and_then(|spec| spec.cluster_ips).iter().flatten().any(|address| wanted.contains(&address.as_str())) {
            other = Some(format!("{}/{}", metadata.namespace(), metadata.name()));
        }
    };
    client.list_each(&Kind::of::<Service>(), &Query::default(), note).await?;
    other.map_or(Ok(()), |other| {
        Err(Error::UnsafeToRecreate(format!("{key} could not be created again: the Service {other} has its clusterIP")))
    })
}
