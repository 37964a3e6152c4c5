//! Deleting what has left a file, once nothing suggests that it is still wanted.

use std::collections::HashSet;
use std::path::Path;

use becket_api::Reason;
use becket_apply::redact::some_of;
use becket_apply::{
    GraceTimer, NotReady, Pending, PrunePermit, Result, Retry, Step, done, max_prune, prune_and_report,
};
use becket_cluster::gate::Cause;
use becket_directory::{State, is_kustomization};
use becket_plan::ObjectKey;
use becket_store::{Record, StoredRecord};

use super::context::AddonContext;

pub(super) async fn prune(cx: &AddonContext<'_>, record: &mut StoredRecord, grace: &mut GraceTimer) -> Result<Step> {
    let Some(unwanted) = unwanted(record) else { return Ok(Step::DONE) };
    max_prune::announce(cx, &record.inventory.unwanted().collect::<Vec<_>>()).await?;
    let permit =
        done!(wait_for_permit(cx, grace, &format!("these will be pruned after the grace period: {unwanted}")).await?);
    delete_unwanted(cx, record, permit, |_| true).await
}

/// For the objects that stand in the way of their successors.
pub(super) async fn prune_some(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    grace: &mut GraceTimer,
    keys: &HashSet<ObjectKey>,
) -> Result<Step> {
    let permit = done!(
        wait_for_permit(cx, grace, "the objects that are in the way will be pruned after the grace period").await?
    );
    delete_unwanted(cx, record, permit, |key| keys.contains(key)).await
}

/// The objects that have left the file and still exist, for a message.
pub(super) fn unwanted(record: &Record) -> Option<String> {
    Some(some_of(record.inventory.unwanted())).filter(|unwanted| !unwanted.is_empty())
}

/// Done once the grace period is over, no other owner is pending, and the file is still as it was.
pub(super) async fn wait_for_permit(
    cx: &AddonContext<'_>,
    grace: &mut GraceTimer,
    message: &str,
) -> Result<Step<PrunePermit>> {
    done!(grace.wait_for_grace(cx.rules.grace, Reason::Progressing, message));
    let permit = done!(grace.wait_for_pending_owners(cx, Pending::All).await);
    Ok(if cx.has_file_changed() { directory_changed().into() } else { Step::Done(permit) })
}

/// The scan that found the change has enqueued the Addon.
pub(super) fn directory_changed() -> NotReady {
    NotReady::new(Reason::Progressing, "the directory has just changed", Retry::OnChange)
}

pub(super) async fn delete_unwanted(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    permit: PrunePermit,
    select: impl Fn(&ObjectKey) -> bool,
) -> Result<Step> {
    done!(wait_for_other_kustomizations(cx, record));
    let keys = record.inventory.unwanted().filter(|key| select(key)).cloned().collect();
    // An object that moves to a file with a mistake in it has no new owner yet, and must not be deleted for that.
    let mut mentions = cx.controller.contents.mentions(&cx.controller.files, keys, false).await?;
    mentions.retain(|(_, file)| file.name != cx.owner.name);
    let held: HashSet<_> = mentions.iter().map(|(key, _)| key).collect();
    done!(prune_and_report(cx, record, permit, Cause::FilePrune, |key| select(key) && !held.contains(key)).await?);
    let conflicts = mentions.iter().map(|(key, file)| {
        let message = format!("{key} may have moved to {}, and stays until that is corrected", file.path.display());
        NotReady::new(Reason::Conflict, message, Retry::Backoff)
    });
    Ok(NotReady::join(conflicts).map_or(Step::DONE, Step::Waiting))
}

/// A kustomization renames its objects and takes them from other folders. So the text of one that cannot be built does
/// not show which objects have moved to it.
fn wait_for_other_kustomizations(cx: &AddonContext<'_>, record: &Record) -> Step {
    if !record.file.as_ref().is_some_and(|file| is_kustomization(Path::new(&file.source))) {
        return Step::DONE;
    }
    let files = cx.controller.files.snapshot();
    let others = files.values().filter(|file| file.is_kustomization() && file.name != cx.owner.name);
    let unbuilt = others.filter(|file| matches!(file.state, State::Broken(_) | State::Unfinished));
    let Some((path, unwanted)) = unbuilt.map(|file| &file.path).min().zip(unwanted(record)) else { return Step::DONE };
    let message = format!("{unwanted} may have moved to {}, and nothing is pruned until that builds", path.display());
    NotReady::new(Reason::Conflict, message, Retry::Backoff).into()
}
