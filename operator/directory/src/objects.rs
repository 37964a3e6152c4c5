//! Turns a file's documents into Kubernetes objects.

use std::collections::HashMap;
use std::path::Path;

use becket_api::names::SERVER_SET_METADATA;
use becket_yaml::{Document, name_of_invisible};
use serde_json::Value;

use crate::error::Error;
use crate::ignores::IGNORE_FILE;

/// What `kubectl get -o yaml` prints that belongs to one incarnation of an object. Applying it would fail once the
/// object has changed or gone, or would undo a controller's work.
const EXPORT_RESIDUE: &[(&str, &[&str])] = &[
    ("", &["status"]),
    ("/metadata", &SERVER_SET_METADATA),
    (
        "/metadata/annotations",
        &["deployment.kubernetes.io/revision", "kubectl.kubernetes.io/last-applied-configuration"],
    ),
];

/// The server ties a Job to its pods by the Job's UID.
const JOB_UID_LABELS: &[&str] = &["batch.kubernetes.io/controller-uid", "controller-uid"];

pub(crate) struct Object {
    pub value: Value,
    /// The first line of its document.
    pub line: usize,
    /// Its index in each List around it, outermost first.
    pub items: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Objects {
    pub found: Vec<Object>,
    pub problems: Vec<Error>,
    pub duplicate_key: Option<Error>,
}

/// The group, kind, namespace and name.
pub(crate) type Key = [String; 4];

pub(crate) fn key(object: &Value) -> Key {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let group = text("/apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
    let namespace = Some(text("/metadata/namespace")).filter(|namespace| !namespace.is_empty()).unwrap_or("default");
    [group, text("/kind"), namespace, text("/metadata/name")].map(str::to_owned)
}

pub(crate) fn collect(path: &Path, documents: Vec<Document>) -> Objects {
    let mut objects = Objects::default();
    let mut positions: HashMap<Key, usize> = HashMap::new();
    let mut pending: Vec<_> =
        documents.into_iter().rev().map(|Document { line, value }| Object { value, line, items: Vec::new() }).collect();
    let mut has_manifest = false;
    while let Some(mut object) = pending.pop() {
        if object.value.is_null() {
            continue;
        }
        if let Some(items) = take_items(&mut object.value) {
            pending.extend(items.into_iter().enumerate().rev().map(|(index, value)| Object {
                value,
                line: object.line,
                items: [object.items.as_slice(), &[index]].concat(),
            }));
            continue;
        }
        if let Some(fault) = fault(&object.value) {
            has_manifest |= ["apiVersion", "kind"].iter().any(|field| object.value.get(field).is_some());
            let cause = invisible_in_keys(&object.value).map(|name| format!("; the document has {name}"));
            objects.problems.push(problem(path, &object, &(fault + &cause.unwrap_or_default())));
            continue;
        }
        remove_export_residue(&mut object.value);
        let key = key(&object.value);
        match positions.get(&key).and_then(|position| objects.found.get_mut(*position)) {
            Some(earlier) if earlier.value == object.value => {}
            Some(earlier) => {
                let [_, kind, _, name] = key;
                let fault =
                    format!("{kind} {name:?} is also defined at line {}; the later one is applied", earlier.line);
                objects.problems.push(problem(path, &object, &fault));
                *earlier = object;
            }
            None => {
                positions.insert(key, objects.found.len());
                objects.found.push(object);
            }
        }
    }
    if let Some(first) = objects.problems.first().filter(|_| !has_manifest && objects.found.is_empty()) {
        objects.problems = vec![first.with_advice(&format!("if the file is no manifest, name it in a {IGNORE_FILE}"))];
    }
    objects
}

fn problem(path: &Path, object: &Object, fault: &str) -> Error {
    let within: String = object.items.iter().map(|index| format!("items[{index}]: ")).collect();
    Error::at(path, Some(object.line), format!("{within}{fault}"))
}

/// A custom resource may be called `AllowList` and have items, but it also has a name.
pub(crate) fn is_list(value: &Value) -> bool {
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    item_kind.is_some_and(|kind| kind.is_empty() || value.pointer("/metadata/name").is_none())
}

/// The items, if it is a List.
fn take_items(value: &mut Value) -> Option<Vec<Value>> {
    let item_kind = value["kind"].as_str()?.strip_suffix("List").filter(|_| is_list(value))?.to_owned();
    let mut items = match value.get_mut("items")? {
        Value::Array(items) => std::mem::take(items),
        Value::Null => Vec::new(),
        _ => return None,
    };
    // The API server leaves the type out of the items of a typed list.
    if let Some(api_version) = value.get("apiVersion").filter(|_| !item_kind.is_empty()) {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("apiVersion").or_insert_with(|| api_version.clone());
            item.entry("kind").or_insert_with(|| item_kind.as_str().into());
        }
    }
    Some(items)
}

fn fault(value: &Value) -> Option<String> {
    if !value.is_object() {
        return Some("expected an object with apiVersion, kind and metadata.name".to_owned());
    }
    if value.get("kind").is_some_and(|kind| kind == "List") {
        return Some("a List needs a list of objects under items".to_owned());
    }
    let fields = [("kind", true), ("apiVersion", true), ("metadata.name", true), ("metadata.namespace", false)];
    fields.into_iter().find_map(|(field, required)| match field.split('.').fold(value, |value, key| &value[key]) {
        Value::String(text) if !text.is_empty() => None,
        Value::String(_) | Value::Null => required.then(|| format!("the object has no {field}")),
        _ => Some(format!("{field} must be a string; put it in quotes")),
    })
}

/// YAML takes a no-break space for text, so a line that is indented with one becomes part of a key or a value.
fn invisible_in_keys(document: &Value) -> Option<String> {
    let maps = [document, &document["metadata"]];
    let keys = maps.iter().filter_map(|map| map.as_object()).flat_map(|map| map.keys().map(String::as_str));
    keys.chain(maps.iter().filter_map(|text| text.as_str())).flat_map(str::chars).find_map(name_of_invisible)
}

fn remove_export_residue(object: &mut Value) {
    let has = |field| object["metadata"].get(field).is_some_and(|value: &Value| !value.is_null());
    if !["uid", "resourceVersion", "creationTimestamp", "managedFields"].into_iter().any(has) {
        return;
    }
    for (pointer, keys) in EXPORT_RESIDUE {
        remove(object, pointer, keys);
    }
    if object["apiVersion"] == "batch/v1" && object["kind"] == "Job" && object["spec"]["manualSelector"] != true {
        remove(object, "/spec", &["selector"]);
        remove(object, "/metadata/labels", JOB_UID_LABELS);
        remove(object, "/spec/template/metadata/labels", JOB_UID_LABELS);
    }
}

fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
