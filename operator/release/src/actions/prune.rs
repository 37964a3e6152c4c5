//! Pruning what a release's latest revision no longer has.

use becket_apply::{GraceTimer, Pending, Step, done, prune_and_report};
use becket_cluster::gate::Cause;
use becket_plan::ObjectKey;
use becket_store::StoredRecord;

use crate::context::ReleaseContext;
use crate::error::Result;
use crate::roles::set_hooks_aside;

pub(super) async fn prune(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    grace: &mut GraceTimer,
    cause: Cause,
    select: impl Fn(&ObjectKey) -> bool,
) -> Result<Step> {
    if record.inventory.unwanted().any(&select) {
        set_hooks_aside(cx, record).await?;
    }
    if !record.inventory.unwanted().any(&select) {
        return Ok(Step::DONE);
    }
    let permit = done!(grace.wait_for_pending_owners(cx, Pending::All).await);
    Ok(prune_and_report(cx, record, permit, cause, select).await?)
}
