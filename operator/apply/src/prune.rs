//! Deleting what an owner no longer wants.

use std::time::Duration;

use becket_api::Reason;
use becket_chart::uninstall_rank;
use becket_cluster::gate::{self, Approval, Candidate, Cause, Decision};
use becket_cluster::{MetadataExt, metadata_of};
use becket_plan::json::{is_terminating, items, text, uid};
use becket_plan::{Claim, ObjectKey, kinds};
use becket_store::clock::now;
use becket_store::{Orphaning, Record, StoredRecord};
use serde_json::Value;
use tokio::time::Instant;

use crate::cascade::{delete_dependents, find_dependents};
use crate::redact::some_of;
use crate::{
    Context, Deleted, Error, NotReady, Observation, PrunePermit, Result, Retry, Step, in_parallel, max_prune,
    observe_unwanted, record, retained, wait_until_gone,
};

/// How often an object that changes between the read and the delete is read again.
const ROUNDS: usize = 5;
/// How long the garbage collector gets to orphan an object's dependents, before becket deletes them all the same.
const ORPHANING_SECONDS: i64 = 30;

#[derive(Default)]
pub struct Pruned {
    pub deleted: Vec<Deleted>,
    pub errors: Vec<Error>,
    /// Set while `--max-prune` or a finalizer holds the prune, or dependents are still to be deleted. Prune again then.
    pub waiting: Option<NotReady>,
}

/// Deletes the unwanted objects that `select` picks, except those that the gate retains. Save the record afterwards.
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
        let mut observation = observe_unwanted(cx, &record.inventory, &std::mem::take(&mut keys)).await?;
        // The verdict on one object can depend on another, so none is judged while one cannot be read.
        if !observation.errors.is_empty() {
            pruned.errors.extend(observation.errors.drain(..).map(|(_, error)| error));
            break;
        }
        if let Some(waiting) = wait_for_finalizers(cx, cause, &observation) {
            return Ok(Pruned { waiting: Some(waiting), ..pruned });
        }
        let candidates = candidates(cx, record, &observation);
        let retains_claim = record.retained.iter().any(|one| kinds::is_claim_or_volume(&one.key));
        // A list from an earlier round would still show what that round deleted.
        let since = if round == 1 { cx.tracker.triggered_at() } else { Instant::now() };
        let decisions = cx.judge(cause, retains_claim, &candidates, since).await?;
        let approved =
            candidates.iter().zip(&decisions).filter(|(_, decision)| matches!(decision, Decision::Delete(..)));
        let approved: Vec<_> = approved.map(|(candidate, _)| candidate.key).collect();
        if let Some(held) = max_prune::check(cx, record, cause, &approved).await?.waiting() {
            return Ok(Pruned { waiting: Some(held), ..pruned });
        }
        let mut deletes = Vec::new();
        for (Candidate { key, live, .. }, decision) in candidates.into_iter().zip(decisions) {
            match decision {
                Decision::Delete(approval, leaves) => {
                    leaves.iter().for_each(|left| retained::note_left_by(cx, record, left, key));
                    deletes.push((key, live, *approval));
                }
                Decision::Retain(why) => {
                    retained::note(cx, record, key, live, &why);
                    record.inventory.forget(key);
                }
            }
        }
        store_intent(cx, record, &deletes).await?;
        let mut finalizing = Vec::new();
        while let Some((first, ..)) = deletes.first() {
            if !finalizing.is_empty() && !is_custom(first) && round < ROUNDS {
                // The next round finds out whether the rest must wait for them.
                keys.extend(
                    finalizing.iter().map(|one: &Deleted| &one.key).chain(deletes.drain(..).map(|one| one.0)).cloned(),
                );
                wait_until_gone(cx.admin, &mut std::mem::take(&mut finalizing)).await?;
                break;
            }
            // As in Helm, the objects of one kind go together, and the kinds in order.
            let length = deletes.iter().take_while(|(key, ..)| key.kind == first.kind).count();
            let has_finalizers = deletes.iter().take(length).any(|(key, live, _)| is_finalized_by_operator(key, live));
            let batch = deletes.drain(..length).map(|(key, live, approval)| delete(cx, key, live, approval)).collect();
            let mut has_failed = false;
            for (deleted, answer) in in_parallel(batch).await {
                has_failed |= answer.is_err();
                match answer {
                    Ok(()) => {
                        if has_finalizers {
                            finalizing.push(deleted.clone())
                        } else {
                            forget(record, &deleted.key)
                        }
                        pruned.deleted.push(deleted);
                    }
                    Err(error) if error.has_code(409) && round < ROUNDS => keys.push(deleted.key),
                    Err(error) => pruned.errors.push(Error::about(&deleted.key, error)),
                }
            }
            // A Namespace or a CRD was approved on the ground that what it holds goes too.
            let containers =
                deletes.extract_if(.., |(key, ..)| has_failed && (kinds::is_namespace(key) || kinds::is_crd(key)));
            keys.extend(containers.map(|(key, ..)| key.clone()));
        }
        finalizing.iter().for_each(|deleted| forget(record, &deleted.key));
        if !pruned.errors.is_empty() {
            break;
        }
    }
    pruned.waiting = finish_orphanings(cx, record).await?.waiting();
    max_prune::finish(cx, record);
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

/// A HelmChart's finalizer is becket's own, and needs nothing of the chart that holds it.
fn is_custom(key: &ObjectKey) -> bool {
    !kinds::is_built_in(&key.group) && !kinds::is_helm_resource(key)
}

fn is_finalized_by_operator(key: &ObjectKey, live: &Value) -> bool {
    is_custom(key) && !items(live, "/metadata/finalizers").is_empty()
}

/// A custom resource stays for ever if its operator goes first. An uninstall also keeps all that the operator may need.
fn wait_for_finalizers(cx: &Context<'_>, cause: Cause, observation: &Observation) -> Option<NotReady> {
    let own = observation.live.iter().filter(|(_, observed)| observed.claim == Claim::Mine);
    let mut own = own.filter_map(|(key, observed)| Some((key, observed.object.as_ref()?)));
    let is_uninstall = matches!(cause, Cause::Uninstall | Cause::UninstallKeepingData);
    let may_be_needed = |key| !is_custom(key) && (is_uninstall || kinds::pod_template(key).is_some());
    let is_recent = |at: i64| u64::try_from(now() - at).unwrap_or_default() < cx.rules.finalizer_timeout.as_secs();
    let (key, _) = own.clone().find(|(key, live)| {
        is_finalized_by_operator(key, live) && metadata_of(live).deleted_at().is_some_and(is_recent)
    })?;
    let reason = if is_uninstall { Reason::Uninstalling } else { Reason::Progressing };
    let message = format!("waiting for the finalizers of {key}, before deleting what may be its operator");
    own.any(|(key, _)| may_be_needed(key)).then(|| NotReady::new(reason, message, Retry::After(Duration::from_secs(1))))
}

/// The objects that are still this owner's, custom resources first and then in Helm's order. The others are taken out of the inventory.
fn candidates<'a>(cx: &Context<'_>, record: &mut Record, observation: &'a Observation) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for (key, observed) in &observation.live {
        match observed.object.as_ref().filter(|live| observed.claim == Claim::Mine && !is_terminating(live)) {
            Some(live) => {
                // As in Helm, a CRD under `crds/` is never deleted.
                let is_shipped = kinds::is_crd(key) && cx.rules.shipped_crds.contains(&key.name);
                let is_kept = record.inventory.get(key).is_some_and(|entry| entry.keep);
                if is_shipped {
                    record.inventory.forget(key);
                } else {
                    candidates.push(Candidate { key, live, is_kept });
                }
            }
            None => forget(record, key),
        }
    }
    candidates.sort_by_key(|candidate| (!is_custom(candidate.key), uninstall_rank(&candidate.key.kind)));
    candidates
}

/// An object whose dependents are still to be deleted stays in the inventory, so that a later prune comes back to it.
fn forget(record: &mut Record, key: &ObjectKey) {
    if record.orphanings.iter().all(|orphaning| orphaning.key != *key) {
        record.inventory.forget(key);
    }
}

async fn delete(
    cx: &Context<'_>,
    key: &ObjectKey,
    live: &Value,
    approval: Approval,
) -> (Deleted, std::result::Result<(), becket_cluster::Error>) {
    let deleted = Deleted { kind: approval.kind().clone(), key: key.clone(), uid: uid(live).into() };
    (deleted, gate::delete(&cx.client, approval).await)
}

/// Stores what is retained, and the dependents of the objects that are to be deleted with orphaning. After the deletes,
/// nothing would lead to those.
async fn store_intent(
    cx: &Context<'_>,
    record: &mut StoredRecord,
    deletes: &[(&ObjectKey, &Value, Approval)],
) -> Result<()> {
    for (key, live, approval) in deletes {
        let dependents = if approval.orphans() { find_dependents(cx, key, live).await? } else { Vec::new() };
        if !dependents.is_empty() {
            let (key, api_version, uid) = (ObjectKey::clone(key), text(live, "/apiVersion").into(), uid(live).into());
            record.orphanings.retain(|earlier| earlier.key != key);
            record.orphanings.push(Orphaning { key, api_version, uid, dependents });
        }
    }
    if record.orphanings.is_empty() && record.retained.is_empty() { Ok(()) } else { record::save(cx, record).await }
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
            delete_dependents(cx, &dependents).await?;
            if !record.inventory.wants(&key) {
                record.inventory.forget(&key);
            }
        }
        record.orphanings.pop();
    }
    Ok(Step::DONE)
}
