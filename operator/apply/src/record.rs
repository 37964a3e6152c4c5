//! Keeping the watches and the status in step with the owner's record.

use becket_api::Resource;
use becket_plan::{Object, ObjectKey};
use becket_store::{Record, StoredRecord};

use crate::{Context, Result, Role};

/// Stores the record, and then stops tracking what it no longer wants. The order matters: an owner that waits for one
/// of those objects is woken by that, and must find this record up to date.
pub async fn save(cx: &Context<'_>, record: &mut StoredRecord) -> Result<()> {
    record.save().await?;
    let revision = record.release.storage_key().filter(|_| !record.is_disowned);
    cx.tracker.retain(Role::Object, &|key: &ObjectKey| record.wants(key) || Some(key) == revision.as_ref());
    Ok(())
}

pub async fn delete(cx: &Context<'_>, record: &mut StoredRecord) -> Result<()> {
    record.delete().await?;
    untrack_objects(cx);
    Ok(())
}

pub fn untrack_objects(cx: &Context<'_>) {
    cx.tracker.retain(Role::Object, &|_| false);
}

/// Says that the owner wants these objects too, so that their present owners leave them in place for it.
pub fn wait_for(record: &mut Record, objects: &[Object]) {
    for object in objects {
        record.inventory.also_want(object);
    }
    record.is_waiting = true;
}

/// For `status.resources`: every object that is known to have existed, and has not been pruned.
pub fn resources(record: &Record) -> Vec<Resource> {
    let created = record.inventory.iter().filter(|(_, entry)| entry.uid.is_some());
    let resources = created.map(|(key, entry)| Resource {
        api_version: entry.api_version.clone(),
        kind: key.kind.clone(),
        namespace: key.namespace.clone(),
        name: key.name.clone(),
    });
    resources.collect()
}
