//! Deleting objects in order to create them again. The intent is stored first, so any later reconcile can finish it.

use std::time::Duration;

use becket_api::Reason;
use becket_cluster::gate::{self, Candidate, Cause, Decision, Deletion};
use becket_cluster::{Kind, Mode, Writer};
use becket_plan::ObjectKey;
use becket_plan::json::{is_terminating, uid};
use becket_store::clock::now;
use becket_store::{PendingDelete, Record, RecreateBackoff, StoredRecord};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::cascade::delete_dependents;
use crate::{Context, Deleted, Error, Result, record, wait_until_gone};

const FIRST_PAUSE_SECONDS: i64 = 5;
const LONGEST_PAUSE_SECONDS: i64 = 600;
/// After this long with no object recreated, the pause starts small again.
const RESET_AFTER_SECONDS: i64 = 3600;
const ATTEMPTS: usize = 5;
/// The field manager of the fields that others had added to an object before it was created again.
const CARRIED: &str = "becket-carried";

/// Refuses to recreate objects too soon after the last time, so that a fault cannot take a release down in a loop.
pub(crate) fn check_backoff(RecreateBackoff { count, last_at }: RecreateBackoff) -> Result<()> {
    let pause = count.checked_sub(1).map_or(0, |count| LONGEST_PAUSE_SECONDS.min(FIRST_PAUSE_SECONDS << count.min(16)));
    match u64::try_from((last_at + pause - now()).min(pause)) {
        Ok(left @ 1..) => Err(Error::RecreatedRecently(Duration::from_secs(left))),
        _ => Ok(()),
    }
}

/// Stores the intent. The next `apply`, in this process or another, deletes the objects and creates them again.
pub async fn schedule_deletes(cx: &Context<'_>, record: &mut StoredRecord, deletes: Vec<PendingDelete>) -> Result<()> {
    for delete in deletes {
        let entry = record.inventory.note(&delete.key, &delete.api_version);
        (entry.applied, entry.uid) = (None, Some(delete.uid.clone()));
        record.pending_deletes.retain(|earlier| earlier.key != delete.key);
        record.pending_deletes.push(delete);
    }
    let RecreateBackoff { count, last_at } = record.recreate_backoff;
    let count = if now() - last_at > RESET_AFTER_SECONDS { 1 } else { count.saturating_add(1) };
    record.recreate_backoff = RecreateBackoff { count, last_at: now() };
    record::save(cx, record).await
}

/// Makes the deletes, and marks as done those whose object is gone or is to stay. Returns the server's refusals.
pub(crate) async fn finish_deletes(cx: &Context<'_>, deletes: &mut [PendingDelete]) -> Result<Vec<(ObjectKey, Error)>> {
    let (discovery, mut errors, mut going) = (cx.discovery.last(), Vec::new(), Vec::new());
    for pending in deletes.iter_mut() {
        if pending.is_done {
            continue;
        }
        // After one refusal nothing more is deleted, and what has gone is created again.
        let may_delete = errors.is_empty();
        let attempt = async {
            let kind = discovery.kind_of(&pending.key, &pending.api_version)?;
            Ok(delete(cx, kind, pending, may_delete).await?.then(|| kind.clone()))
        };
        match attempt.await {
            Ok(Some(kind)) => going.push(Deleted { kind, key: pending.key.clone(), uid: pending.uid.clone() }),
            Ok(None) => pending.is_done = true,
            Err(error) => {
                errors.push((pending.key.clone(), Error::about(&pending.key, error)));
                pending.is_done = true;
            }
        }
    }
    wait_until_gone(cx.admin, &mut going).await?;
    for pending in deletes {
        if !pending.is_done && going.iter().all(|one| one.uid != pending.uid) {
            delete_dependents(cx, pending.dependents.as_deref().unwrap_or_default()).await?;
            pending.is_done = true;
        }
    }
    Ok(errors)
}

/// Returns whether the object is gone or going.
async fn delete(
    cx: &Context<'_>,
    kind: &Kind,
    pending: &PendingDelete,
    may_delete: bool,
) -> std::result::Result<bool, becket_cluster::Error> {
    let mut attempt = 1;
    loop {
        let live: Option<Value> = cx.client.get(kind, &pending.key).await?;
        let Some(live) = live.filter(|live| uid(live) == pending.uid && !is_terminating(live)) else {
            return Ok(true);
        };
        if !may_delete || pending.is_cancelled {
            return Ok(false);
        }
        let candidate = Candidate { key: &pending.key, live: &live, is_kept: false };
        let deletion = Deletion { cause: Cause::InvalidPatch, identity: &cx.identity, retains_claim: false };
        let approval = match cx.gate.judge(deletion, &[candidate], cx.tracker.triggered_at()).await?.pop() {
            Some(Decision::Delete(approval, _)) if pending.dependents.is_some() => approval.orphaning(),
            Some(Decision::Delete(approval, _)) if !approval.orphans() => *approval,
            // It has come to hold data since the dry runs.
            _ => return Ok(false),
        };
        match gate::delete(&cx.client, approval).await {
            Err(error) if error.is_transient() && attempt < ATTEMPTS => attempt += 1,
            result => return result.map(|()| true),
        }
    }
}

/// Drops the deletes that are done, except those whose object has yet to be created with what they carry.
pub(crate) fn forget_finished(Record { pending_deletes, inventory, .. }: &mut Record) {
    let is_still_to_create = |pending: &PendingDelete| {
        let entry = inventory.get(&pending.key);
        entry.is_some_and(|entry| entry.wanted && entry.applied.is_none() && entry.uid.as_ref() == Some(&pending.uid))
    };
    pending_deletes.retain(|pending| !pending.is_done || is_still_to_create(pending));
}

/// Creates an object. If one was deleted to make way for it, it gets that one's addresses, scale and fields of others.
pub(crate) async fn create_with_carried(
    cx: &Context<'_>,
    writer: &Writer<'_>,
    deletes: &[PendingDelete],
    body: &Value,
) -> std::result::Result<Value, becket_cluster::Error> {
    let Some(PendingDelete { key, carried, .. }) = deletes.iter().find(|pending| pending.key == *writer.key) else {
        return writer.create(body).await;
    };
    let (mut with_addresses, mut with_fields) = (body.clone(), body.clone());
    carried.restore(&mut with_addresses);
    carried.restore_fields_of_others(&mut with_fields);
    let mut with_both = with_fields.clone();
    carried.restore(&mut with_both);
    // The server may not have freed the old addresses yet. If it refuses one part for good, the other is still carried.
    let patient = std::iter::repeat_n(&with_both, if with_addresses == *body { 1 } else { ATTEMPTS });
    let mut attempts = patient
        .chain([&with_addresses, &with_fields])
        .filter(|attempt| *attempt != body)
        .collect::<Vec<_>>()
        .into_iter();
    let created = loop {
        let Some(attempt) = attempts.next() else { break writer.create(body).await? };
        match writer.create(attempt).await {
            Err(error) if error.has_code(422) => sleep(Duration::from_millis(200)).await,
            result => break result?,
        }
    };
    let lost = carried.lost_addresses(body, &created);
    if !lost.is_empty() {
        cx.event(Reason::AddressLost, format!("{key} is created again, but could not get back {}", lost.join(" and ")));
    }
    Ok(share_additions(writer, deletes, &created).await?.unwrap_or(created))
}

/// Gives the fields that were carried from others a field manager of their own, or the next apply would remove them.
/// Returns the object if it was written to.
pub(crate) async fn share_additions(
    writer: &Writer<'_>,
    deletes: &[PendingDelete],
    live: &Value,
) -> std::result::Result<Option<Value>, becket_cluster::Error> {
    let Writer { client, kind, key, .. } = writer;
    let Some(pending) = deletes.iter().find(|pending| pending.key == **key && pending.uid != uid(live)) else {
        return Ok(None);
    };
    let mut body =
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": key.name, "uid": uid(live)}});
    if !pending.carried.restore_additions(&mut body) {
        return Ok(None);
    }
    match client.apply(kind, key, &body, Mode::manager(CARRIED)).await {
        // The new object does not accept them.
        Err(error) if !error.is_transient() => Ok(None),
        written => written.map(Some),
    }
}
