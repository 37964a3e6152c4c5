//! Reading and writing objects as JSON, without the panics of `Value`'s own indexing.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// The string at a pointer, or `""`.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a pointer, or an empty one.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn label<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["labels"][name].as_str()
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}

pub fn uid(object: &Value) -> &str {
    text(object, "/metadata/uid")
}

pub fn resource_version(object: &Value) -> &str {
    text(object, "/metadata/resourceVersion")
}

/// The status's condition of this type, if it is true.
pub fn holding<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    items(status, "/conditions").iter().find(|condition| condition["type"] == kind && condition["status"] == "True")
}

pub fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The map at a path, created if it is missing or null. `None` if something else is in the way.
pub fn map_at<'a>(mut value: &'a mut Value, path: &[&str]) -> Option<&'a mut Map<String, Value>> {
    for name in path {
        value = as_map(value)?.entry(*name).or_insert(Value::Null);
    }
    as_map(value)
}

fn as_map(value: &mut Value) -> Option<&mut Map<String, Value>> {
    if value.is_null() {
        *value = Value::Object(Map::new());
    }
    value.as_object_mut()
}

/// Sets `name` in the map at a path. Where the object has no map there, the server will refuse it anyway.
pub fn set(object: &mut Value, path: &[&str], name: &str, value: impl Into<Value>) {
    if let Some(map) = map_at(object, path) {
        map.insert(name.to_owned(), value.into());
    }
}

pub fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, last) = pointer.rsplit_once('/')?;
    match object.pointer_mut(parent)? {
        Value::Object(map) => map.remove(&unescape(last)),
        Value::Array(list) => last.parse().ok().filter(|index| *index < list.len()).map(|index| list.remove(index)),
        _ => None,
    }
}

/// `path` has the names and indexes of a JSON pointer.
pub fn at_path<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)))
}

/// Everything within the value, at any depth and in its order, each with its keys and indices.
pub fn descendants(value: &Value) -> impl Iterator<Item = (Vec<String>, &Value)> {
    let mut unread = vec![(Vec::new(), value)];
    let all = std::iter::from_fn(move || {
        let (path, value) = unread.pop()?;
        let fields = value.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
        let items =
            value.as_array().map_or(&[][..], Vec::as_slice).iter().enumerate().map(|(at, item)| (at.to_string(), item));
        unread.extend(fields.chain(items).rev().map(|(key, inner)| ([&path[..], &[key]].concat(), inner)));
        Some((path, value))
    });
    all.skip(1)
}

pub fn tokens(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(unescape).collect()
}

pub fn child_pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// A short digest that is the same in every build, and so may be stored.
pub fn fingerprint(context: &str, value: &Value) -> u64 {
    let digest = Sha256::new().chain_update(context).chain_update([0]).chain_update(value.to_string()).finalize();
    digest.iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stored_fingerprints_stay_valid() {
        // The first eight bytes of: printf 'a\0{"b":1,"c":[]}' | sha256sum
        assert_eq!(fingerprint("a", &json!({"c": [], "b": 1})), 0xfba9430af3137531);
    }

    #[test]
    fn writing_through_a_scalar_changes_nothing() {
        let mut object = json!({"metadata": {"labels": "oops"}});
        set(&mut object, &["metadata", "labels"], "a", "b");
        assert_eq!(object, json!({"metadata": {"labels": "oops"}}));
    }
}
