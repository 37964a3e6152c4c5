//! The objects of a file that has values from SOPS.

use becket_sops::{is_stand_in, mark_encrypted};
use becket_yaml::Document;
use serde_json::Value;

use crate::objects::is_list;

/// Lists on each object the fields in which it differs from its counterpart in `public`. Returns whether any does.
pub(crate) fn mark(documents: &mut [Document], public: &[Value]) -> bool {
    let has_secrets = !documents.iter().map(|document| &document.value).eq(public);
    mark_each(documents.iter_mut().map(|document| &mut document.value).collect(), public);
    has_secrets
}

fn mark_each(objects: Vec<&mut Value>, public: &[Value]) {
    let is_in_step = objects.len() == public.len();
    for (index, object) in objects.into_iter().enumerate() {
        // An encrypted switch may add or leave out an object.
        let is_same = |other: &&Value| other["kind"] == object["kind"] && other["metadata"] == object["metadata"];
        let counterpart = if is_in_step { public.get(index) } else { public.iter().find(is_same) };
        let counterpart = counterpart.unwrap_or(&Value::Null);
        if is_list(object)
            && let Some(Value::Array(items)) = object.get_mut("items")
        {
            mark_each(items.iter_mut().collect(), counterpart["items"].as_array().map_or(&[], Vec::as_slice));
        } else {
            mark_encrypted(object, counterpart);
        }
    }
}

/// Takes out the documents that have a stand-in for their kind or name, and returns how many there were.
pub(crate) fn remove_unnamed(documents: &mut Vec<Document>) -> usize {
    let is_unnamed = |Document { value, .. }: &mut Document| {
        let names = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        names.iter().any(|pointer| value.pointer(pointer).and_then(Value::as_str).is_some_and(is_stand_in))
    };
    documents.extract_if(.., is_unnamed).count()
}
