//! The annotation that lists an object's encrypted fields.
//!
//! It goes into the cluster with the object. So a diff can mask an old password too, when no file and no key has it.

use becket_api::names::ENCRYPTED;
use serde_json::Value;

/// Beyond this, whole top-level fields are listed, as an object's annotations have a limit on their size.
const LONGEST_LIST_BYTES: usize = 16 << 10;
/// These name the object, so they cannot be hidden.
const NEVER_LISTED: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
/// A Secret's data is always masked.
const SECRET_DATA: [&str; 2] = ["/data", "/stringData"];
/// Others add fields to these, which are not to be masked.
const SHARED: [&str; 4] = ["", "/metadata", "/metadata/labels", "/metadata/annotations"];

/// After a pointer, this says that the keys below it may be secret too.
const KEYS: &str = "/*";

/// JSON pointers. All that is below one counts too.
#[derive(Clone, Debug, Default)]
pub struct EncryptedFields(Vec<String>);

impl EncryptedFields {
    pub fn of(object: &Value) -> Self {
        Self::from_annotation(object["metadata"]["annotations"][ENCRYPTED].as_str())
    }

    pub fn from_annotation(text: Option<&str>) -> Self {
        Self(text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default())
    }

    pub fn all() -> Self {
        Self(vec![String::new()])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether all that is at this pointer was encrypted.
    pub fn cover(&self, pointer: &str) -> bool {
        self.0.iter().any(|field| is_within(pointer, field))
    }

    /// Whether even the keys below this pointer must be masked, as a template may have made them of secrets.
    pub fn hide_keys(&self, pointer: &str) -> bool {
        self.0.iter().any(|field| field.strip_suffix(KEYS) == Some(pointer))
    }

    /// The maps and lists of the object for which `hide_keys` holds.
    pub fn with_secret_keys<'a>(&self, object: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter_map(|field| object.pointer(field.strip_suffix(KEYS)?))
    }

    /// Whether any part of it was.
    pub fn touch(&self, pointer: &str) -> bool {
        self.cover(pointer) || self.0.iter().any(|field| is_within(field, pointer))
    }

    /// Those at or below this pointer, as pointers from there.
    #[must_use]
    pub fn below(&self, pointer: &str) -> Self {
        let inside =
            self.0.iter().filter(|field| is_within(field, pointer)).filter_map(|one| one.strip_prefix(pointer));
        if self.cover(pointer) { Self::all() } else { Self(inside.map(String::from).collect()) }
    }

    /// The parts of the value that were encrypted, each in its place. Null if there are none.
    pub fn select(&self, value: &Value) -> Value {
        match value {
            _ if self.is_empty() => Value::Null,
            _ if self.cover("") => value.clone(),
            Value::Object(fields) => {
                let select = |key: &str, field| self.below(&format!("/{}", token(key))).select(field);
                let selected = fields.iter().map(|(key, field)| (key.clone(), select(key, field)));
                selected.filter(|(_, field)| !field.is_null()).collect()
            }
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| self.below(&format!("/{index}")).select(item)).collect()
            }
            _ => Value::Null,
        }
    }

    /// The text of the annotation, with one more field in it.
    pub fn annotation_with(&self, pointer: &str) -> String {
        self.0.iter().map(String::as_str).chain([pointer]).collect::<Value>().to_string()
    }
}

impl FromIterator<Self> for EncryptedFields {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|fields| fields.0).collect())
    }
}

fn token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

fn is_within(pointer: &str, outer: &str) -> bool {
    pointer.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Lists on the object each field in which it differs from `public`, which is the same object without its secrets.
pub fn mark_encrypted(object: &mut Value, public: &Value) {
    let mut pointers = Vec::new();
    collect(object, public, String::new(), &mut pointers);
    let is_secret = object["apiVersion"] == "v1" && object["kind"] == "Secret";
    pointers.retain(|pointer| !NEVER_LISTED.contains(&pointer.as_str()));
    pointers.retain(|pointer| {
        pointer.ends_with(KEYS) || !(is_secret && SECRET_DATA.iter().any(|data| is_within(pointer, data)))
    });
    if pointers.iter().map(String::len).sum::<usize>() > LONGEST_LIST_BYTES {
        for pointer in &mut pointers {
            let depth = if pointer.starts_with("/metadata/") { 2 } else { 1 };
            let end = if pointer.ends_with(KEYS) { KEYS } else { "" };
            pointer.truncate(pointer.match_indices('/').nth(depth).map_or(pointer.len(), |(end, _)| end));
            *pointer += end;
        }
        pointers.sort();
        pointers.dedup();
    }
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    if !pointers.is_empty()
        && let annotations @ (Value::Null | Value::Object(_)) = metadata.entry("annotations").or_insert(Value::Null)
    {
        annotations[ENCRYPTED] = Value::from(pointers).to_string().into();
    }
}

/// Returns whether the value holds anything that is not secret. If not, one pointer stands for all of it.
fn collect(value: &Value, public: &Value, pointer: String, pointers: &mut Vec<String>) -> bool {
    let is_shared = SHARED.contains(&pointer.as_str());
    let children: Vec<_> = match (value, public) {
        _ if value == public => return !value.is_null() && value != "",
        // Otherwise a key may be secret itself, and must not be listed.
        (Value::Object(fields), _) if pointer.is_empty() || fields.keys().all(|key| public.get(key).is_some()) => {
            fields.iter().map(|(key, field)| (token(key), field, &public[key])).collect()
        }
        (Value::Object(fields), _) if pointer == "/metadata" => {
            fields.iter().map(|(key, field)| (key.clone(), field, &public[key])).collect()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => items
            .iter()
            .zip(others)
            .enumerate()
            .map(|(index, (item, other))| (index.to_string(), item, other))
            .collect(),
        _ => {
            pointers.extend((value.is_object() || value.is_array()).then(|| format!("{pointer}{KEYS}")));
            pointers.push(pointer);
            return false;
        }
    };
    let (start, mut has_public) = (pointers.len(), is_shared);
    for (token, value, public) in children {
        has_public |= collect(value, public, format!("{pointer}/{token}"), pointers);
    }
    if !has_public {
        let has_secret_keys = pointers.drain(start..).filter(|one| one.ends_with(KEYS)).count() > 0;
        pointers.extend(has_secret_keys.then(|| format!("{pointer}{KEYS}")));
        pointers.push(pointer);
    }
    has_public
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listed(mut object: Value, public: &Value) -> Vec<String> {
        mark_encrypted(&mut object, public);
        EncryptedFields::of(&object).0
    }

    #[test]
    fn the_shortest_pointers_that_cover_the_secrets_are_listed() {
        for (spec, public, expected) in [
            (json!({"a": "x", "b": "y"}), json!({"a": "x", "b": "y"}), &[][..]),
            (json!({"a/b": "x", "c": "y"}), json!({"a/b": null, "c": "y"}), &["/spec/a~1b"]),
            (json!({"a": ["x", 1], "b": ""}), json!({"a": [null, null], "b": ""}), &["/spec"]),
            (json!({"a": ["x", 1]}), json!({"a": ["x", null]}), &["/spec/a/1"]),
            (json!({"a": {"secret key": 1}, "b": 1}), json!({"a": {"other": 1}, "b": 1}), &["/spec/a/*", "/spec/a"]),
        ] {
            let object = |spec| json!({"kind": "A", "metadata": {"name": "a"}, "spec": spec});
            assert_eq!(listed(object(spec.clone()), &object(public)), expected, "{spec}");
        }
    }

    #[test]
    fn the_encrypted_parts_keep_their_places() {
        let fields = EncryptedFields::from_annotation(Some(r#"["/spec/a~1b", "/spec/c/1", "/specs"]"#)).below("/spec");
        let spec = json!({"a/b": {"x": 1}, "c": ["plain", "secret"], "s": 2});
        assert_eq!(fields.select(&spec), json!({"a/b": {"x": 1}, "c": [null, "secret"]}));
    }

    #[test]
    fn a_name_and_a_secrets_data_are_not_listed() {
        let metadata = json!({"name": "a", "labels": {"b": "c"}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"d": "e"}});
        let public = json!({"metadata": {"labels": {"b": null}}, "data": {"d": null}});
        assert_eq!(listed(secret, &public), ["/metadata/labels/b"]);
    }

    #[test]
    fn a_long_list_is_cut_to_the_top_level() {
        let object = |secret: Value| json!({"metadata": {}, "spec": vec![json!([1, secret]); 5000]});
        assert_eq!(listed(object("x".into()), &object(Value::Null)), ["/spec"]);
    }
}
