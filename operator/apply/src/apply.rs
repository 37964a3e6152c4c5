//! Carrying out the planner's creates and updates.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::OWNER;
use becket_plan::json::{annotation, label, uid};
use becket_plan::{
    Action, Claim, Desired, Health, Inventory, Live, Object, ObjectKey, Observed, Stored, decides_on_others, kinds,
    plan,
};
use becket_store::Record;
use serde_json::Value;
use tokio::time::sleep;

use crate::drift_backoff::describe_edit;
use crate::manifest::defines;
use crate::ownership::KnownOwners;
use crate::pending_deletes::{create_with_carried, finish_deletes, forget_finished, share_additions};
use crate::{
    Applied, ApplySet, Context, DriftBackoffs, Error, InvalidPatch, NotReady, Observation, Result, Retry, health,
    in_parallel, observe_wanted,
};

/// How often an object that changes between the read and the write is read again.
const ROUNDS: usize = 4;
/// How long to wait for a CRD that was just applied. After that its kind is reported as missing until it is served.
const ESTABLISHMENT: Duration = Duration::from_secs(5);

const SETTLING: [Duration; 3] = [Duration::from_millis(200), Duration::from_millis(600), Duration::from_secs(2)];

/// One create or update, with all that is needed to send it.
struct PlannedWrite<'a> {
    object: &'a Object,
    previous: Option<&'a Value>,
    observed: Observed,
    action: Action,
}

/// Creates and updates the objects, after making the deletes that the record has pending. One object's failure holds up
/// no other. `known` is an observation of all of them that was just made.
pub async fn apply(
    cx: &Context<'_>,
    record: &mut Record,
    backoffs: &mut DriftBackoffs,
    set: ApplySet<'_>,
    known: Option<Observation>,
) -> Result<Applied> {
    let mut applied = apply_once(cx, record, backoffs, set, known).await?;
    // One Service may have given up the node port that another wanted.
    let has_made_way = |key: &ObjectKey| {
        decides_on_others(key)
            || (key.is("", "Service") && applied.errors.iter().any(|(other, _)| other.kind == key.kind))
    };
    if applied.written.iter().any(has_made_way) {
        apply_refused(cx, record, backoffs, set, &mut applied).await?;
    }
    Ok(applied)
}

/// Tries the objects that the server refused again for a moment, as it takes one to follow a change to a CRD, a webhook
/// or a quota.
pub async fn apply_refused(
    cx: &Context<'_>,
    record: &mut Record,
    backoffs: &mut DriftBackoffs,
    set: ApplySet<'_>,
    applied: &mut Applied,
) -> Result<()> {
    for pause in SETTLING {
        let refused = applied.errors.iter().filter(|(_, error)| matches!(error, Error::Object { .. }));
        // An old schema can make a sound change look like an invalid patch.
        let invalid =
            applied.invalid_patches.iter().map(|patch| &patch.key).filter(|key| !kinds::is_built_in(&key.group));
        let only: HashSet<_> = refused.map(|(key, _)| key).chain(invalid).cloned().collect();
        if only.is_empty() || cx.admin.is_dry_run() || !record.pending_deletes.is_empty() {
            break;
        }
        sleep(pause).await;
        let again = Box::pin(apply_once(cx, record, backoffs, ApplySet { only: Some(&only), ..set }, None)).await?;
        applied.errors.retain(|(key, _)| !only.contains(key));
        applied.invalid_patches.retain(|patch| !only.contains(&patch.key));
        applied.extend(again);
    }
    Ok(())
}

async fn apply_once(
    cx: &Context<'_>,
    record: &mut Record,
    backoffs: &mut DriftBackoffs,
    set: ApplySet<'_>,
    mut known: Option<Observation>,
) -> Result<Applied> {
    let mut applied = Applied::default();
    let is_pending = |key: &ObjectKey| record.pending_deletes.iter().any(|pending| pending.key == *key);
    let is_chosen =
        |object: &&Object| set.only.is_none_or(|only| only.contains(&object.key) || is_pending(&object.key));
    let mut chosen: Vec<_> = set.objects.iter().filter(is_chosen).collect();
    if record.pending_deletes.iter().any(|pending| !pending.is_done) {
        applied.errors = finish_deletes(cx, &mut record.pending_deletes).await?;
        known = None;
    }
    for round in 1..=ROUNDS {
        let Observation { live, errors, owners } = match known.take() {
            Some(observation) => observation,
            None => observe_wanted(cx, &record.inventory, &chosen).await?,
        };
        applied.errors.extend(errors);
        let writes = choose_writes(cx, record, backoffs, set, live, &mut applied);
        let mut changed_meanwhile = HashSet::new();
        // As in Helm, the objects of one kind go together, and the kinds in order.
        for batch in writes.chunk_by(|a, b| a.object.key.kind == b.object.key.kind) {
            if let Some(first) = batch.first().map(|write| write.object)
                && let Some(crd) = own_crd(&writes, first)
            {
                if applied.errors.iter().any(|(key, _)| key == crd) {
                    // Under the old schema, the server would drop the fields that are new.
                    let held = |key: &ObjectKey| (key.clone(), Error::about(key, becket_cluster::Error::StaleSchema));
                    applied.errors.extend(batch.iter().map(|write| held(&write.object.key)));
                    continue;
                }
                if record.inventory.get(crd).is_some_and(|entry| entry.applied.is_some()) {
                    // The server needs a moment to serve a new kind. If it still does not, `send` reports that.
                    let _ = cx.discovery.served(first.api_version(), &first.key.kind, ESTABLISHMENT).await;
                }
            }
            let answers = in_parallel(batch.iter().map(|write| send(cx, record, write)).collect()).await;
            for (write, answer) in batch.iter().zip(answers) {
                match answer {
                    Ok(written) => note_success(cx, &mut record.inventory, &owners, write, &written, &mut applied),
                    Err(error) if error.has_code(409) && round < ROUNDS => {
                        changed_meanwhile.insert(&write.object.key);
                    }
                    Err(error) => note_refusal(cx, &mut record.inventory, backoffs, write, error, &mut applied).await,
                }
            }
        }
        applied.drifted.retain(|(key, _)| !changed_meanwhile.contains(key));
        chosen.retain(|object| changed_meanwhile.contains(&object.key));
        if chosen.is_empty() {
            break;
        }
    }
    forget_finished(record);
    applied.check_health(cx).await;
    Ok(applied)
}

/// What the planner would do to each object. One that is as it should be has no entry.
pub fn plan_writes(
    cx: &Context<'_>,
    inventory: &Inventory,
    set: ApplySet<'_>,
    live: &Live,
) -> HashMap<ObjectKey, Action> {
    let desired = Desired { objects: set.objects, drift: &cx.rules.drift, rollout: set.is_rollout };
    let steps = plan(&desired, &Stored { inventory, previous: set.previous }, live);
    steps.into_iter().map(|step| (step.key, step.action)).collect()
}

/// Returns the writes to make now, and notes in `applied` why the other objects get none.
fn choose_writes<'a>(
    cx: &Context<'_>,
    record: &Record,
    backoffs: &mut DriftBackoffs,
    set: ApplySet<'a>,
    mut live: Live,
    applied: &mut Applied,
) -> Vec<PlannedWrite<'a>> {
    let mut actions = plan_writes(cx, &record.inventory, set, &live);
    let previous: HashMap<_, _> = set.previous.iter().map(|object| (&object.key, &object.body)).collect();
    let mut writes = Vec::new();
    for object in set.objects {
        let key = &object.key;
        let Some(observed) = live.remove(key) else { continue };
        let (action, live) = (actions.remove(key), observed.object.as_ref().unwrap_or(&Value::Null));
        applied.is_shared_with_k3s |= is_applied_by_k3s(live);
        let terminating = |retry| {
            let message = format!("{key} is being deleted, and will be created again once it is gone");
            (key.clone(), NotReady::new(Reason::Terminating, message, retry))
        };
        let drift = match &action {
            Some(Action::Update(write)) if !write.drift.is_empty() => Some(write.drift.as_slice()),
            Some(Action::Create { again: true }) => Some([].as_slice()),
            _ => None,
        };
        match &action {
            Some(Action::Conflict(owner)) => applied.errors.push((key.clone(), Error::conflict(key, owner))),
            Some(Action::AwaitDeletion) => applied.terminating.push(terminating(Retry::Backoff)),
            // It went a moment ago. Its old pods must be deleted first, or the new object would adopt them.
            Some(Action::Create { .. }) if record.pending_deletes.iter().any(|one| one.key == *key && !one.is_done) => {
                applied.terminating.push(terminating(Retry::After(Duration::ZERO)));
                continue;
            }
            Some(Action::Report(drift)) => {
                let what = if drift.is_empty() {
                    "is missing".into()
                } else {
                    format!("differs at {}", describe_edit(live, drift))
                };
                applied
                    .drifted
                    .push((key.clone(), NotReady::new(Reason::Drifted, format!("{key} {what}"), Retry::OnChange)));
            }
            _ => applied
                .drifted
                .extend(backoffs.observe(key, live, drift, cx.rules.resync).map(|one| (key.clone(), one))),
        }
        match action {
            Some(_) if drift.is_some() && backoffs.is_paused(key) => {
                applied.note_unwritten(cx, key, observed.object.as_ref());
            }
            Some(action @ (Action::Create { .. } | Action::Update(_))) => {
                writes.push(PlannedWrite { object, previous: previous.get(key).copied(), observed, action });
            }
            // It may be missing, as a finished Job may.
            None if observed.object.is_none() => health::note(cx, key, &Health::Current),
            _ => applied.note_unwritten(cx, key, observed.object.as_ref()),
        }
    }
    writes
}

fn is_applied_by_k3s(object: &Value) -> bool {
    annotation(object, "objectset.rio.cattle.io/owner-gvk").is_some_and(|owner| owner.starts_with("k3s.cattle.io/"))
}

/// The CRD of this object's kind, if the same apply writes it.
fn own_crd<'a>(writes: &[PlannedWrite<'a>], object: &Object) -> Option<&'a ObjectKey> {
    let is_its_crd = |crd: &&Object| defines(&crd.body) == Some((&object.key.group, &object.key.kind));
    writes.iter().map(|write| write.object).find(is_its_crd).map(|crd| &crd.key)
}

async fn send(
    cx: &Context<'_>,
    record: &Record,
    write: &PlannedWrite<'_>,
) -> std::result::Result<Value, becket_cluster::Error> {
    let PlannedWrite { object, previous, observed, action } = write;
    let kind = cx.kind_of(object).await?;
    let writer = cx.writer(&kind, &object.key);
    match (action, &observed.object) {
        (Action::Update(update), Some(live)) => {
            let is_inherited = observed.claim == Claim::Free && label(live, OWNER).is_some();
            let shared = share_additions(&writer, &record.pending_deletes, live).await?;
            writer.update(object, update, *previous, shared.as_ref().unwrap_or(live), is_inherited).await
        }
        (Action::Create { again: true }, _) => {
            let body = record.inventory.get(&object.key).map(|entry| entry.edited(object));
            create_with_carried(cx, &writer, &record.pending_deletes, body.as_ref().unwrap_or(&object.body)).await
        }
        _ => create_with_carried(cx, &writer, &record.pending_deletes, &object.body).await,
    }
}

fn note_success(
    cx: &Context<'_>,
    inventory: &mut Inventory,
    owners: &KnownOwners,
    PlannedWrite { object, observed, action, .. }: &PlannedWrite<'_>,
    written: &Value,
    applied: &mut Applied,
) {
    let key = &object.key;
    let (sent, removed) = match action {
        Action::Update(update) => (&update.body, update.additions.as_slice()),
        _ => (&object.body, [].as_slice()),
    };
    applied.note_written(cx, inventory, object, sent, removed, written);
    match (action, &observed.object) {
        (Action::Create { again: true }, _) => {
            applied.recreated.push(key.clone());
            cx.event(Reason::Repaired, format!("{key} was deleted, and is created again"));
        }
        (Action::Update(update), Some(live)) if observed.claim == Claim::Mine && !update.drift.is_empty() => {
            cx.event(
                Reason::Repaired,
                format!("{key} was edited at {}, and is put right", describe_edit(live, &update.drift)),
            );
        }
        // The former owner may be waiting to learn that it has no objects left.
        (_, Some(live)) if observed.claim == Claim::Free => {
            label(live, OWNER)
                .and_then(|id| owners.owner(id))
                .into_iter()
                .for_each(|former| cx.others.retry_now(former));
        }
        _ => {}
    }
}

async fn note_refusal(
    cx: &Context<'_>,
    inventory: &mut Inventory,
    backoffs: &mut DriftBackoffs,
    PlannedWrite { object, previous, observed, action }: &PlannedWrite<'_>,
    error: becket_cluster::Error,
    applied: &mut Applied,
) {
    let key = &object.key;
    applied.note_unwritten(cx, key, observed.object.as_ref());
    if let (Action::Update(update), Some(live)) = (action, &observed.object)
        && error.rejection().is_some_and(|rejection| rejection.is_invalid_patch(key))
    {
        let (message, body, live) = (error.describe(key), update.body.clone(), live.clone());
        return applied.invalid_patches.push(InvalidPatch { key: key.clone(), message, body, live });
    }
    // This repair was never made, so the drift that stays must not count as someone undoing it.
    backoffs.forget(key);
    // A new manifest that the server refuses must not keep a deleted object from coming back as it was.
    let was_deleted = observed.object.is_none() && inventory.get(key).is_some_and(|entry| entry.uid.is_some());
    if let Some(previous) = previous.filter(|body| **body != object.body && label(body, OWNER).is_some())
        && was_deleted
        && !error.is_transient()
        && let Ok(kind) = cx.kind_of(object).await
        && let Ok(written) = cx.writer(&kind, key).create(previous).await
    {
        inventory.note(key, object.api_version()).uid = Some(uid(&written).into());
        cx.event(Reason::Repaired, format!("{key} was deleted, and is created as it was before"));
    }
    applied.errors.push((key.clone(), Error::about(key, error)));
}
