//! Finds the field that a message is about.

use serde_json::Value;

/// The keys and indices of the field of `object` that one of the API server's complaints names. Empty if it names none.
pub fn field_in_complaint(object: &Value, message: &str) -> Vec<String> {
    let marks = ["unknown field \"", "): .", "\n  .", " is invalid: [", " is invalid: ", ": ."];
    let path = marks.iter().find_map(|mark| message.split_once(mark)).map(|(_, path)| path);
    follow_path(object, path.or_else(|| message.strip_prefix('.')).unwrap_or_default())
}

/// Follows a text that starts with a path, such as `spec.ports[0].name` or `spec.containers[name="web"].image`, for as
/// long as `value` has that path. Keys may hold dots, so the value says where each ends.
pub fn follow_path(mut value: &Value, mut path: &str) -> Vec<String> {
    let mut found = Vec::new();
    loop {
        path = path.strip_prefix('.').unwrap_or(path);
        let next = match (value, path.strip_prefix('[').and_then(|rest| rest.split_once(']'))) {
            (Value::Array(items), Some((selector, rest))) => {
                let index = selector.parse().ok().or_else(|| items.iter().position(|item| is_selected(item, selector)));
                index.and_then(|index| Some((index.to_string(), items.get(index)?, rest)))
            }
            (Value::Object(map), None) => (map.iter())
                .filter_map(|(key, field)| Some((key.clone(), field, path.strip_prefix(key)?)))
                .filter(|(_, _, rest)| rest.is_empty() || rest.starts_with(['.', '[', ':', '"']))
                .min_by_key(|(_, _, rest)| rest.len()),
            _ => None,
        };
        let Some((key, inner, rest)) = next else { return found };
        found.push(key);
        (value, path) = (inner, rest);
    }
}

/// `selector` is like `containerPort=80,protocol="TCP"`, and may name fields that the server defaulted.
fn is_selected(item: &Value, selector: &str) -> bool {
    selector.split(',').filter_map(|pair| pair.split_once('=')).all(|(name, wanted)| {
        item.get(name).is_none_or(|field| serde_json::from_str(wanted).is_ok_and(|wanted: Value| wanted == *field))
    })
}
