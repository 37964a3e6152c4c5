//! Pruning what a release's latest revision no longer has.

use becket_apply::manifest::resolve;
use becket_apply::{GraceTimer, Pending, Step, done, prune_and_report};
use becket_cluster::gate::Cause;
use becket_plan::ObjectKey;
use becket_store::{Record, StoredRecord};

use crate::context::ReleaseContext;
use crate::error::Result;
use crate::render::parse;

pub(super) async fn prune(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    grace: &mut GraceTimer,
    cause: Cause,
    select: impl Fn(&ObjectKey) -> bool,
) -> Result<Step> {
    if record.inventory.unwanted().any(&select) {
        forget_hooks(cx, record).await?;
    }
    if !record.inventory.unwanted().any(&select) {
        return Ok(Step::DONE);
    }
    let permit = done!(grace.wait_for_pending_owners(cx, Pending::All).await);
    Ok(prune_and_report(cx, record, permit, cause, select).await?)
}

/// An object that has become a hook is still the chart's. From now on its delete policy decides on it.
async fn forget_hooks(cx: &ReleaseContext<'_>, record: &mut Record) -> Result<()> {
    let Some(latest) = record.release.latest().cloned() else { return Ok(()) };
    let hooks = latest.rendering.hooks.iter().flat_map(|hook| parse(&hook.manifest)).flatten().collect();
    for hook in resolve(cx, &record.inventory, hooks, &latest.location.id.namespace, None).await? {
        if !record.inventory.wants(&hook.key) {
            record.inventory.forget(&hook.key);
        }
    }
    Ok(())
}
