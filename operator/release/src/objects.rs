//! The objects of the record's revisions.

use std::sync::Arc;

use becket_api::Reason;
use becket_api::names::OWNER;
use becket_apply::Context;
use becket_apply::manifest::resolve;
use becket_plan::{Identity, Inventory, Object, ObjectKey, json, kinds};
use becket_store::{HelmRelease, Operation, Phase, Record, Revision, StorageLocation};
use serde_json::Value;

use crate::error::Result;
use crate::render::parse;

/// A revision's objects, in the order of installation.
pub(crate) async fn of_revision(cx: &Context<'_>, inventory: &Inventory, revision: &Revision) -> Result<Vec<Object>> {
    let (rendering, mut objects) = (&revision.rendering, Vec::new());
    // With `crds: upgrade`, the CRDs are applied like any object. As in Helm, they do not name the release.
    if rendering.upgrades_crds {
        let (crds, identity) = (parse_all(&rendering.crds)?, Identity::new(cx.owner, None));
        objects = resolve(cx, inventory, crds, &revision.location.id.namespace, Some(&identity)).await?;
    }
    objects.extend(of_manifest(cx, inventory, &rendering.manifest, &revision.location).await?);
    Ok(objects)
}

pub(crate) async fn of_manifest(
    cx: &Context<'_>,
    inventory: &Inventory,
    manifest: &str,
    location: &StorageLocation,
) -> Result<Vec<Object>> {
    let identity = Identity::new(cx.owner, Some(location.id.clone()));
    Ok(resolve(cx, inventory, parse(manifest)?, &location.id.namespace, Some(&identity)).await?)
}

pub(crate) fn parse_all(texts: &[String]) -> Result<Vec<Value>> {
    Ok(texts.iter().map(|text| parse(text)).collect::<Result<Vec<_>>>()?.concat())
}

/// Makes these the wanted objects. As in Helm, what came from `crds/` is never deleted.
pub(crate) fn want(inventory: &mut Inventory, objects: &[Object], revision: &Revision) {
    inventory.want(objects);
    for object in objects.iter().filter(|object| revision.rendering.ships(&object.key)) {
        inventory.also_want(object).keep = true;
    }
}

/// The objects as they were before the operation, which shows the fields that it drops.
pub(crate) async fn before_operation(cx: &Context<'_>, record: &Record, operation: &Operation) -> Result<Vec<Object>> {
    let Operation { revision, last_applied, .. } = operation;
    let mut previous = match &record.release.deployed {
        Some(deployed) if !Arc::ptr_eq(&deployed.rendering, &revision.rendering) => {
            of_manifest(cx, &record.inventory, &deployed.rendering.manifest, &deployed.location).await?
        }
        _ => Vec::new(),
    };
    // Of two objects with one key, the planner takes the later.
    previous
        .extend(resolve(cx, &record.inventory, Vec::clone(last_applied), &revision.location.id.namespace, None).await?);
    Ok(previous)
}

/// The objects as the unfinished operation has left them, for the operation that takes its place.
pub(crate) async fn left_by_operation(cx: &Context<'_>, record: &Record) -> Result<Vec<Value>> {
    let Some(Operation { revision, last_applied, phase, .. }) = &record.release.operation else {
        return Ok(Vec::new());
    };
    let (inventory, mut objects) = (&record.inventory, Vec::new());
    if *phase != Phase::PreHooks {
        objects = of_manifest(cx, inventory, &revision.rendering.manifest, &revision.location).await?;
        objects
            .retain(|object| inventory.get(&object.key).is_some_and(|entry| entry.applied == Some(object.fingerprint)));
    }
    let bodies = last_applied.iter().cloned().chain(objects.into_iter().map(|object| object.body)).collect();
    let distinct = resolve(cx, inventory, bodies, &revision.location.id.namespace, None).await?;
    Ok(distinct.into_iter().map(|object| object.body).collect())
}

/// Puts the objects of a revision that becket did not render in the inventory, so that they are pruned if their own
/// annotations name this release. Returns those that may be used to tell which fields have been dropped since.
pub(crate) async fn inherit(
    cx: &Context<'_>,
    inventory: &mut Inventory,
    found: &HelmRelease,
    location: &StorageLocation,
) -> Result<Vec<Value>> {
    let mut objects = match of_manifest(cx, inventory, &found.get::<String>("manifest"), location).await {
        Err(error) if error.reason() == Reason::RenderFailed => Vec::new(),
        objects => objects?,
    };
    let discovery = cx.discovery.last();
    objects.retain(|one| discovery.kind_of(&one.key, one.api_version()).is_ok_and(|kind| kind.can_name(&one.key)));
    for object in &objects {
        // A claim, volume or Namespace that an earlier prune kept still has this release's annotations. A forged
        // manifest could list it in order to have it deleted.
        let is_doubtful = kinds::is_storage(&object.key)
            && object.key.namespace != location.id.namespace
            && inventory.get(&object.key).is_none();
        inventory.note(&object.key, object.api_version()).keep |= object.is_kept() || is_doubtful;
    }
    objects.retain(|object| is_writable_by_namespace(&object.key, &location.id.namespace));
    // `apply` never creates an object from an earlier manifest unless that has the owner label.
    let unlabelled = |Object { mut body, .. }| {
        json::remove(&mut body, &json::child_pointer("/metadata/labels", OWNER));
        body
    };
    Ok(objects.into_iter().map(unlabelled).collect())
}

/// Whether someone who can forge the release's Secret could write this object anyway, and so would gain nothing.
pub(crate) fn is_writable_by_namespace(key: &ObjectKey, namespace: &str) -> bool {
    let is_reserved = key.group == kinds::RBAC_GROUP || matches!(key.kind.as_str(), "ResourceQuota" | "LimitRange");
    key.namespace == namespace && kinds::is_built_in(&key.group) && !is_reserved
}
