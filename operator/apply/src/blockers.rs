//! Finding the objects that must be pruned before their successors can be applied, and not after.

use std::collections::HashSet;

use becket_plan::{Inventory, Object, ObjectKey, blocks, decides_on_others};

use crate::{Context, Error, Result, observe_unwanted};

/// The unwanted objects that caused any of these errors.
pub async fn blockers(
    cx: &Context<'_>,
    inventory: &Inventory,
    objects: &[Object],
    errors: &[(ObjectKey, Error)],
) -> Result<HashSet<ObjectKey>> {
    let refusals = errors.iter().filter_map(|(key, error)| match error {
        Error::Object { source, .. } => objects.iter().find(|object| object.key == *key).zip(source.rejection()),
        _ => None,
    });
    let refusals: Vec<_> = refusals.collect();
    let may_block =
        |key: &&ObjectKey| refusals.iter().any(|(refused, _)| decides_on_others(key) || key.kind == refused.key.kind);
    let suspects: Vec<_> = inventory.unwanted().filter(may_block).cloned().collect();
    if suspects.is_empty() {
        return Ok(HashSet::new());
    }
    let observation = observe_unwanted(cx, inventory, &suspects).await?;
    let is_blocker = |key: &ObjectKey| {
        let live = observation.object(key);
        live.is_some_and(|live| refusals.iter().any(|(refused, rejection)| blocks(key, live, refused, rejection)))
    };
    Ok(suspects.iter().filter(|key| is_blocker(key)).cloned().collect())
}
