//! JSON patches (RFC 6902), with the liberties that patches written for kustomize rely on.

use json_patch::PatchOperation;
use serde_json::Value;

use crate::json::{self, text};

/// Each `copy` can double an object, and each `move` can nest it deeper.
const MAX_COPIED_BYTES: usize = 3 << 20;
const MAX_DEPTH: usize = 128;

pub(super) fn apply(object: &mut Value, operations: &[Value]) -> Result<(), String> {
    // kustomize keeps notes of its own in the annotations, so patches can count on that map being there.
    let annotations = object.pointer("/metadata/annotations").cloned();
    json::map_at(object, &["metadata", "annotations"]);
    apply_operations(object, operations)?;
    if object["metadata"]["annotations"].as_object().is_some_and(|map| map.is_empty()) {
        json::remove(object, "/metadata/annotations");
        if let Some(null) = annotations.filter(Value::is_null) {
            json::set(object, &["metadata"], "annotations", null);
        }
    }
    Ok(())
}

/// Applies a JSON patch to any value. After an error, some of the operations may have been applied.
pub fn apply_operations(object: &mut Value, operations: &[Value]) -> Result<(), String> {
    let mut copied = 0;
    for (index, operation) in operations.iter().enumerate() {
        apply_one(object, operation.clone(), &mut copied).map_err(|cause| format!("operation {index}: {cause}"))?;
    }
    Ok(())
}

fn apply_one(object: &mut Value, mut operation: Value, copied: &mut usize) -> Result<(), String> {
    let verb = text(&operation, "/op").to_owned();
    for field in ["path", "from"] {
        if let Some(Value::String(pointer)) = operation.get_mut(field) {
            *pointer =
                count_from_the_start(object, pointer, field == "path" && matches!(&*verb, "add" | "copy" | "move"));
        }
    }
    let path = text(&operation, "/path").to_owned();
    let parent = path.rsplit_once('/').and_then(|(parent, _)| object.pointer(parent));
    if parent.is_some_and(Value::is_object) && object.pointer(&path).is_none() {
        match verb.as_str() {
            "replace" => json::set(&mut operation, &[], "op", "add"),
            "test" if operation.get("value") == Some(&Value::Null) => return Ok(()),
            _ => {}
        }
    }
    let source = operation["from"].as_str().and_then(|from| object.pointer(from));
    if [source, operation.get("value")]
        .into_iter()
        .flatten()
        .any(|value| path.matches('/').count() + depth(value) > MAX_DEPTH)
    {
        return Err(format!("the object would be nested more than {MAX_DEPTH} levels deep"));
    }
    *copied += source.filter(|_| verb == "copy").map_or(0, |source| source.to_string().len());
    if *copied > MAX_COPIED_BYTES {
        return Err(format!("the patch copies more than {} MiB", MAX_COPIED_BYTES >> 20));
    }
    let operation: PatchOperation = serde_json::from_value(operation).map_err(|_| malformed(&verb))?;
    json_patch::patch_unsafe(object, &[operation]).map_err(|error| format!("{verb} {path}: {}", error.kind))
}

fn malformed(verb: &str) -> String {
    match verb {
        "add" | "replace" | "test" => format!("{verb} needs a value, and a path that starts with /"),
        "copy" | "move" => format!("{verb} needs a from and a path that start with /"),
        "remove" => "remove needs a path that starts with /".to_owned(),
        _ => "op must be add, remove, replace, copy, move or test".to_owned(),
    }
}

/// Resolves negative indexes: -1 is a list's last item or, to insert, the place after it.
fn count_from_the_start(object: &Value, pointer: &str, inserts: bool) -> String {
    if !pointer.starts_with('/') {
        return pointer.to_owned();
    }
    let tokens = json::tokens(pointer);
    let (mut resolved, mut place) = (String::new(), object);
    for (at, token) in tokens.iter().enumerate() {
        let room = usize::from(inserts && at + 1 == tokens.len());
        let index = place.as_array().and_then(|list| match token.strip_prefix('-') {
            Some(back) => (list.len() + room).checked_sub(back.parse().ok()?),
            None => token.parse().ok(),
        });
        place = index.map_or(&place[token], |index| &place[index]);
        resolved += &json::child_pointer("", &index.map_or_else(|| token.clone(), |index| index.to_string()));
    }
    resolved
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(list) => 1 + list.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
