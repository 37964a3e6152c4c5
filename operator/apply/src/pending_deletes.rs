//! Deleting objects in order to create them again. The intent is stored first, so any later reconcile can finish it.

use std::time::Duration;

use becket_api::names::RESOURCE_POLICY;
use becket_cluster::gate::{self, Cause, Target};
use becket_cluster::{ImpersonatingClient, Kind, MetadataExt, Writer};
use becket_plan::{ObjectKey, is_keep_policy};
use becket_store::clock::now;
use becket_store::{PendingDelete, Record, RecreateBackoff, StoredRecord};
use serde_json::Value;
use tokio::time::sleep;

use crate::cascade::delete_dependents;
use crate::{Context, Deleted, Error, Result, record, wait_until_gone};

const FIRST_PAUSE_SECONDS: i64 = 5;
const LONGEST_PAUSE_SECONDS: i64 = 600;
/// After this long with no object recreated, the pause starts small again.
const RESET_AFTER_SECONDS: i64 = 3600;
const ATTEMPTS: usize = 5;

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
            Ok(delete(&cx.client, kind, pending, may_delete).await?.then(|| kind.clone()))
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
            delete_dependents(cx.admin, &pending.key, pending.dependents.as_deref().unwrap_or_default()).await?;
            pending.is_done = true;
        }
    }
    Ok(errors)
}

/// Returns whether the object is gone or going.
async fn delete(
    client: &ImpersonatingClient,
    kind: &Kind,
    pending: &PendingDelete,
    may_delete: bool,
) -> std::result::Result<bool, becket_cluster::Error> {
    let mut attempt = 1;
    loop {
        let live = client.get_metadata(kind, &pending.key).await?;
        let Some(live) = live.filter(|live| live.uid() == pending.uid && !live.is_terminating()) else {
            return Ok(true);
        };
        if !may_delete || pending.is_cancelled || is_keep_policy(live.annotation(RESOURCE_POLICY)) {
            return Ok(false);
        }
        let target = Target::new(kind, &pending.key, &pending.uid).at_version(live.resource_version());
        match gate::delete(client, Cause::InvalidPatch, target.orphaning(pending.dependents.is_some())).await {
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

/// Creates an object, with the addresses and scale of the one that was deleted to make way for it, if there was one.
pub(crate) async fn create_with_carried(
    writer: &Writer<'_>,
    deletes: &[PendingDelete],
    body: &Value,
) -> std::result::Result<Value, becket_cluster::Error> {
    let mut restored = body.clone();
    if let Some(pending) = deletes.iter().find(|pending| pending.key == *writer.key) {
        pending.carried.restore(&mut restored);
    }
    if restored != *body {
        // The server may not have freed the old addresses yet. If someone else has taken them, new ones must do.
        for _ in 0..ATTEMPTS {
            match writer.create(&restored).await {
                Err(error) if error.has_code(422) => sleep(Duration::from_millis(200)).await,
                result => return result,
            }
        }
    }
    writer.create(body).await
}
