//! Noting that the operation has failed. What follows is for `next_action` to say.

use becket_apply::NotReady;
use becket_apply::redact::printable;
use becket_plan::Object;
use becket_store::status::FAILED;
use becket_store::{HistoryEntry, Record};

use crate::context::ReleaseContext;
use crate::error::Result;
use crate::storage::HelmStorage;

pub(super) const LONGEST_DESCRIPTION: usize = 1024;

/// If there is an operation and the cause is a failure, puts that in the record and in Helm's history. Retries keep the
/// revision's number, so that failed revisions do not pile up.
pub(crate) async fn mark_failed(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    objects: &[Object],
    cause: &NotReady,
) -> Result<()> {
    let Some(operation) = record.release.operation.as_mut().filter(|_| cause.reason.is_failure()) else {
        return Ok(());
    };
    let failure = cx.masked(cause);
    let is_same_failure =
        operation.failure.replace(failure.clone()).is_some_and(|before| before.message == failure.message);
    let revision = operation.revision.clone();
    let is_marked =
        storage.history(cx, &revision.location).get(revision.number).is_some_and(|entry| entry.status() == FAILED);
    if is_marked && is_same_failure {
        return Ok(());
    }
    let encoded = storage
        .encode(cx, &record.release, &revision, FAILED, &printable(&failure.message, LONGEST_DESCRIPTION))
        .await?;
    storage.write(cx, &revision, FAILED, &encoded, objects).await?;
    storage.close_others(cx, &revision, HistoryEntry::is_unfinished).await
}
