//! `--max-prune`: holding a change of the directory that would delete too much.
//!
//! One change can touch many files. So each owner says how much it is about to delete, and the limit is on the sum.

use becket_api::Reason;
use becket_api::names::HELM_GROUP;
use becket_cluster::gate::Cause;
use becket_plan::{ObjectKey, Owner, kinds};
use becket_store::{Record, read_record};

use crate::{Context, MaxPrune, NotReady, Result, Retry, Step};

/// Tells other owners, during the grace period, how much this one may go on to delete.
pub async fn announce(cx: &Context<'_>, keys: &[&ObjectKey]) -> Result<()> {
    if cx.rules.max_prune.is_some() {
        cx.tracker.note_to_prune(count(cx, keys).await?);
    }
    Ok(())
}

/// Done if the deletes are within the limit, or `becket sync` has been run since they were first held.
pub(crate) async fn check(cx: &Context<'_>, record: &mut Record, cause: Cause, keys: &[&ObjectKey]) -> Result<Step> {
    let is_from_directory =
        matches!(cause, Cause::FilePrune | Cause::Upgrade | Cause::UpgradePruningData | Cause::Rename);
    let Some(MaxPrune { limit, sync }) = cx.rules.max_prune.as_ref().filter(|_| is_from_directory) else {
        return Ok(Step::DONE);
    };
    let own = count(cx, keys).await?;
    cx.tracker.note_to_prune(own);
    // A hold lasts, even if the other owners that it was counted with have since been allowed to go on.
    let is_held = record.prune_held_at_sync.is_some() || own + cx.others.to_prune() > *limit;
    if own == 0 || !is_held || record.prune_held_at_sync.get_or_insert_with(|| sync.clone()) != sync {
        return Ok(Step::DONE);
    }
    let Owner { kind, namespace, name } = cx.owner;
    let message = format!(
        "this change would delete more than the {limit} objects that --max-prune allows, {own} of them here; to go on, \
         run `becket sync -n {namespace} {}/{name}`",
        kind.name().to_lowercase()
    );
    Ok(NotReady::new(Reason::PruneHeld, message, Retry::Backoff).into())
}

/// A sync allows the deletes that were held, and no later ones.
pub(crate) fn finish(cx: &Context<'_>, record: &mut Record) {
    if record.inventory.unwanted().next().is_none() {
        record.prune_held_at_sync = None;
        cx.tracker.note_to_prune(0);
    }
}

/// A HelmChart counts with the objects that its uninstall would delete.
async fn count(cx: &Context<'_>, keys: &[&ObjectKey]) -> Result<usize> {
    let mut count = keys.len();
    for key in keys.iter().filter(|key| key.is(HELM_GROUP, "HelmChart")).collect::<Vec<_>>() {
        let record = read_record(cx.admin, &Owner::chart(&key.namespace, &key.name).id()).await?.unwrap_or_default();
        let stays = |key: &ObjectKey| kinds::is_claim_or_volume(key) || Cause::UninstallKeepingData.spares(key);
        count +=
            record.inventory.iter().filter(|(key, entry)| entry.uid.is_some() && !entry.keep && !stays(key)).count();
    }
    Ok(count)
}
