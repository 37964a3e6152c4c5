//! Remediating an invalid patch by touching only the rejected object.

use becket_api::Reason;
use becket_plan::{Inventory, Scope};
use becket_store::StoredRecord;

use crate::{
    Applied, ApplySet, Context, DriftBackoffs, Error, InvalidPatch, Result, apply, plan_recreate, schedule_deletes,
};

/// Updates each rejected object in place, or else deletes and creates it. One that cannot be helped holds up no other.
pub async fn replace(
    cx: &Context<'_>,
    record: &mut StoredRecord,
    backoffs: &mut DriftBackoffs,
    set: ApplySet<'_>,
    applied: &mut Applied,
) -> Result<()> {
    replace_in_place(cx, &mut record.inventory, set, applied).await;
    let (mut deletes, mut messages) = (Vec::new(), Vec::new());
    for patch in std::mem::take(&mut applied.invalid_patches) {
        match plan_recreate(cx, record, set, std::slice::from_ref(&patch.key), Scope::Rejected).await {
            Ok(plan) => {
                deletes.extend(plan.deletes);
                messages.push(format!("{} is deleted and created again, because {}", patch.key, patch.message));
            }
            Err(cause) => applied.note_not_recreated(vec![patch], cause),
        }
    }
    if deletes.is_empty() {
        return Ok(());
    }
    let only = deletes.iter().map(|pending| pending.key.clone()).collect();
    schedule_deletes(cx, record, deletes).await?;
    messages.iter().for_each(|message| cx.masked_event(Reason::Replaced, message));
    let again = apply(cx, record, backoffs, ApplySet { only: Some(&only), ..set }, None).await?;
    applied.extend(again);
    Ok(())
}

/// Puts the manifest in the place of each rejected object for which the server accepts that. It deletes nothing.
pub async fn replace_in_place(cx: &Context<'_>, inventory: &mut Inventory, set: ApplySet<'_>, applied: &mut Applied) {
    for patch in std::mem::take(&mut applied.invalid_patches) {
        let InvalidPatch { key, message, body, live } = &patch;
        let Some(object) = set.objects.iter().find(|object| object.key == *key) else { continue };
        let replaced = async { cx.writer(&cx.kind_of(object).await?, key).replace(body, live).await };
        match replaced.await {
            Ok(written) => {
                applied.note_written(cx, inventory, object, body, &[], &written);
                cx.masked_event(Reason::Replaced, &format!("{key} is replaced in place, because {message}"));
            }
            Err(becket_cluster::Error::Rejected(answer)) if answer.is_validation(key) => {
                applied.invalid_patches.push(patch)
            }
            Err(error) => applied.errors.push((key.clone(), Error::about(key, error))),
        }
    }
    applied.check_health(cx).await;
}
