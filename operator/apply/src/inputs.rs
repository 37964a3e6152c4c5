//! Reading the objects that decide what an owner wants, and patching the owner's own resource.

use becket_api::names::{HOLD, SUSPEND};
use becket_cluster::{Kind, MetadataExt, Mode, TypedResource, metadata_of};
use becket_plan::json;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use crate::{Context, Error, Result, Role};

/// Reads an object of this name in the owner's namespace, and watches it, so that creating, editing or deleting it
/// triggers a reconcile.
pub async fn read<K: TypedResource>(cx: &Context<'_>, name: &str) -> Result<Option<K>> {
    cx.tracker.track(Role::Input, &Kind::of::<K>().key(&cx.owner.namespace, name));
    read_unwatched(cx, name).await
}

/// As `read`, for an input whose change is to trigger nothing.
pub async fn read_unwatched<K: TypedResource>(cx: &Context<'_>, name: &str) -> Result<Option<K>> {
    let kind = Kind::of::<K>();
    let key = kind.key(&cx.owner.namespace, name);
    // An owner is gone with its CRD. Any other input may come back with its kind, and must not pass for absent.
    let object =
        if key == cx.owner.key() { cx.admin.get(&kind, &key).await } else { cx.admin.get_if_served(&kind, &key).await };
    let object: Option<K> = object.map_err(|error| Error::about(&key, error))?;
    cx.tracker.read_input(&key, object.as_ref().map(k8s_openapi::Metadata::metadata));
    Ok(object)
}

/// Patches the owner's HelmChart or Addon, and updates `metadata`. Returns false, with nothing written, if the resource
/// has changed since `metadata` was read.
pub async fn patch_owner(cx: &Context<'_>, metadata: &mut ObjectMeta, mut patch: Value) -> Result<bool> {
    json::set(&mut patch, &["metadata"], "resourceVersion", metadata.resource_version());
    match cx.admin.merge(&cx.owner.kind.into(), &cx.owner.key(), &patch, Mode::OWN).await {
        Ok(patched) => {
            *metadata = metadata_of(&patched);
            cx.tracker.observed(Role::Input, &cx.owner.key(), Some(metadata));
            Ok(true)
        }
        Err(error) if error.has_code(409) || error.has_code(404) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether the annotation suspends this HelmChart or Addon.
pub fn is_suspended(metadata: &ObjectMeta) -> bool {
    is_on(metadata, SUSPEND)
}

pub fn is_held(metadata: &ObjectMeta) -> bool {
    is_on(metadata, HOLD)
}

fn is_on(metadata: &ObjectMeta, annotation: &str) -> bool {
    metadata.annotation(annotation).is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"))
}
