//! Keeping the watches and the status in step with the owner's record.

use becket_api::Resource;
use becket_plan::{Object, ObjectKey};
use becket_store::{Record, StoredRecord, record_key};

use crate::{Context, Outcome, Report, Result, Role};

/// Reads the owner's record, and watches it, so that deleting or restoring it triggers a reconcile.
pub async fn open(cx: &Context<'_>) -> Result<StoredRecord> {
    cx.tracker.track(Role::Record, &record_key(cx.owner));
    let record = StoredRecord::open(cx.admin, cx.owner).await?;
    cx.tracker.read_record(record.metadata());
    Ok(record)
}

/// Stores the record, and then stops tracking what it no longer wants. The order matters: an owner that waits for one
/// of those objects is woken by that, and must find this record up to date.
pub async fn save(cx: &Context<'_>, record: &mut StoredRecord) -> Result<()> {
    record.save().await?;
    cx.tracker.observed(Role::Record, &record_key(cx.owner), record.metadata());
    let revision = record.release.storage_key().filter(|_| !record.is_disowned);
    let is_retained = |key: &ObjectKey| !record.is_disowned && record.retained.iter().any(|one| one.key == *key);
    cx.tracker.retain(Role::Object, &|key: &ObjectKey| {
        record.wants(key) || Some(key) == revision.as_ref() || is_retained(key)
    });
    Ok(())
}

pub async fn delete(cx: &Context<'_>, record: &mut StoredRecord) -> Result<()> {
    record.delete().await?;
    cx.tracker.observed(Role::Record, &record_key(cx.owner), None);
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

/// The outcome, with the record's objects for the status.
pub fn report(record: &Record, outcome: Outcome) -> Report {
    let resource = |key: &ObjectKey, api_version: &str| Resource {
        api_version: api_version.into(),
        kind: key.kind.clone(),
        namespace: key.namespace.clone(),
        name: key.name.clone(),
    };
    let created = record.inventory.iter().filter(|(_, entry)| entry.uid.is_some());
    Report {
        resources: Some(created.map(|(key, entry)| resource(key, &entry.api_version)).collect()),
        retained: Some(record.retained.iter().map(|one| resource(&one.key, &one.api_version)).collect()),
        ..outcome.into()
    }
}
