//! Fields that a kind's schema lacks.

use serde_json::Value;

use crate::Rejection;
use crate::json::{child_pointer, items, tokens};

/// A field of an object that the server does not know.
#[derive(Debug, PartialEq)]
pub struct UnknownField {
    /// As the server writes it, such as `spec.ports[0].note`.
    pub path: String,
    pub pointer: String,
}

/// The fields of `body` that the refusal of a strict create names.
pub fn unknown_fields(rejection: &Rejection, body: &Value) -> Vec<UnknownField> {
    let field = |rest: &str| {
        let path: String = serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?;
        Some(UnknownField { pointer: pointer_of(&format!(".{path}"), body, "")?, path })
    };
    rejection.message.split("unknown field ").skip(1).filter_map(field).collect()
}

/// A name may have dots in it, so only the object shows where the path's names end.
fn pointer_of(path: &str, value: &Value, pointer: &str) -> Option<String> {
    if path.is_empty() {
        return Some(pointer.to_owned());
    }
    if let Some((index, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        return pointer_of(rest, value.get(index.parse::<usize>().ok()?)?, &child_pointer(pointer, index));
    }
    let path = path.strip_prefix('.')?;
    let mut fields = value.as_object()?.iter();
    fields.find_map(|(name, field)| pointer_of(path.strip_prefix(name)?, field, &child_pointer(pointer, name)))
}

/// Whether this version of a CRD has a place for the field.
pub fn declares(crd: &Value, version: &str, pointer: &str) -> bool {
    let Some(version) = items(crd, "/spec/versions").iter().find(|one| one["name"] == version) else { return false };
    let mut schema = &version["schema"]["openAPIV3Schema"];
    for (depth, name) in tokens(pointer).into_iter().enumerate() {
        // The server, and not the CRD, knows the fields of metadata.
        if name == "metadata" && (depth == 0 || schema["x-kubernetes-embedded-resource"] == true) {
            return false;
        }
        let below = schema["properties"].get(&name).or(schema.get("items")).or(schema.get("additionalProperties"));
        match below {
            Some(below) => schema = below,
            None => return schema["x-kubernetes-preserve-unknown-fields"] == true,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_the_fields_that_the_server_names() {
        let body = json!({"a": {"b": 1}, "a.b/c": 2, "list": [{}, {"x\"y": 3}]});
        let message =
            r#"strict decoding error: unknown field "a.b/c", unknown field "list[1].x\"y", unknown field "z""#;
        let found = unknown_fields(&Rejection::plain(400, message.into()), &body);
        assert_eq!(found.iter().map(|one| &*one.pointer).collect::<Vec<_>>(), ["/a.b~1c", "/list/1/x\"y"]);
    }

    #[test]
    fn reads_what_a_crd_declares() {
        let spec = json!({"properties": {
            "list": {"items": {"properties": {"a": {}}}},
            "map": {"additionalProperties": {"properties": {"a": {}}}},
            "open": {"x-kubernetes-preserve-unknown-fields": true},
            "embedded": {"x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-embedded-resource": true},
        }});
        let version = json!({"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}});
        let crd = json!({"spec": {"versions": [version]}});
        for (pointer, expected) in [
            ("/spec/list/0/a", true),
            ("/spec/list/0/b", false),
            ("/spec/map/any/a", true),
            ("/spec/map/any/b", false),
            ("/spec/open/any", true),
            ("/spec/open/metadata/any", true),
            ("/spec/embedded/any", true),
            ("/spec/embedded/metadata/any", false),
            ("/spec/other", false),
        ] {
            assert_eq!(declares(&crd, "v1", pointer), expected, "{pointer}");
        }
    }
}
