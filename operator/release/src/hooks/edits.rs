//! What a hook does to the release's own objects after they were applied. That is part of the release, and no drift.

use becket_apply::{ApplySet, observe_wanted, plan_writes};
use becket_plan::{Action, Object};
use becket_store::Record;

use crate::context::ReleaseContext;
use crate::error::Result;
use crate::objects;

/// For a hook that has just ended. Any edit since the apply is taken for the hook's, as there is no telling them apart.
/// An object that is missing is still created again.
pub(super) async fn note_edits(cx: &ReleaseContext<'_>, record: &mut Record, hook: &[Object]) -> Result<()> {
    let Some(revision) = record.release.latest().cloned() else { return Ok(()) };
    let objects = objects::of_revision(cx, &record.inventory, &revision).await?;
    for filling in hook {
        if let Some(object) = objects.iter().find(|object| object.key == filling.key) {
            record.inventory.note(&object.key, object.api_version()).note_filled(object, &filling.body);
        }
    }
    let observation = observe_wanted(cx, &record.inventory, &objects.iter().collect::<Vec<_>>()).await?.complete()?;
    let set = ApplySet { objects: &objects, ..ApplySet::default() };
    let actions = plan_writes(cx, &record.inventory, set, &observation.live);
    for object in &objects {
        let drift = match actions.get(&object.key) {
            Some(Action::Update(write)) => &write.drift,
            Some(Action::Report(drift)) => drift,
            _ => continue,
        };
        if let Some(live) = observation.object(&object.key) {
            record.inventory.note(&object.key, object.api_version()).note_edits(object, live, drift);
        }
    }
    Ok(())
}
