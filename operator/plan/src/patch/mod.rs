//! A HelmChart's `patches`, with the results that kustomize gives.
//!
//! Errors name fields and never quote values, as a patch may hold a Secret's.

mod operations;
mod strategic;
mod target;

use becket_api::PatchTarget;
use serde_json::Value;

use crate::ObjectKey;
use crate::json::text;
pub use operations::apply_operations;
use target::Target;

/// Applies the patches in order: a list is a JSON patch, and a map a strategic merge patch. Returns which objects
/// changed. One that `$patch: delete` removed is left as null. After an error, some objects may have been patched.
pub fn apply(patches: &[(Option<PatchTarget>, Value)], objects: &mut [Value]) -> Result<Vec<bool>, String> {
    let mut changed = vec![false; objects.len()];
    for (index, (target, patch)) in patches.iter().enumerate() {
        apply_one(target.as_ref(), patch, objects, &mut changed)
            .map_err(|cause| format!("patches[{index}]: {cause}"))?;
    }
    Ok(changed)
}

fn apply_one(
    target: Option<&PatchTarget>,
    patch: &Value,
    objects: &mut [Value],
    changed: &mut [bool],
) -> Result<(), String> {
    let target = match (target, patch) {
        (Some(target), Value::Array(_) | Value::Object(_)) => Target::given(target)?,
        (None, Value::Object(_)) => Target::named_by(patch)?,
        (None, Value::Array(_)) => return Err("a JSON patch needs a target".to_owned()),
        _ => return Err("a patch must be a map (strategic merge) or a list (JSON patch)".to_owned()),
    };
    let mut matched = false;
    for (object, changed) in objects.iter_mut().zip(changed).filter(|(object, _)| target.selects(object)) {
        matched = true;
        let key = ObjectKey::of(object);
        let patched = patched(&key, object.clone(), patch).map_err(|cause| format!("{key}: {cause}"))?;
        *changed |= patched != *object;
        *object = patched;
    }
    if matched { Ok(()) } else { Err(format!("no object matches {target}")) }
}

fn patched(key: &ObjectKey, mut object: Value, patch: &Value) -> Result<Value, String> {
    match patch {
        Value::Array(operations) => operations::apply(&mut object, operations)?,
        _ => match strategic::merge(key, object, patch)? {
            Some(merged) => object = merged,
            None => return Ok(Value::Null),
        },
    }
    if let Some(lost) = ["/apiVersion", "/kind"].into_iter().find(|field| text(&object, field).is_empty()) {
        return Err(format!("the patch leaves it without {lost}"));
    }
    if ObjectKey::of(&object).name.is_empty() && !key.name.is_empty() {
        return Err("the patch leaves it without /metadata/name".to_owned());
    }
    quote_metadata(&mut object);
    Ok(object)
}

/// Lets a patch say `prometheus.io/port: 9090`.
fn quote_metadata(object: &mut Value) {
    for pointer in ["/metadata/labels", "/metadata/annotations"] {
        let values =
            object.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flat_map(|map| map.values_mut());
        for value in values.filter(|value| value.is_number() || value.is_boolean()) {
            *value = Value::String(value.to_string());
        }
    }
}
