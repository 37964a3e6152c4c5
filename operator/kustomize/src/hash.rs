//! The suffix that a generated name gets from the object's content.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::node::Node;
use crate::resource::Resource;
use crate::resources::Resources;
use crate::scalar::Scalar;

/// Hexadecimal digits, with `0 1 3 a e` swapped for consonants so that no word can appear.
const DIGITS: &[u8; 16] = b"gh2k456789mbcdtf";

pub fn add_hashes(resources: &mut Resources) -> Result<(), String> {
    for place in resources.find(None, None, |resource| resource.history.needs_hash)? {
        resources.edit(place, |resource| {
            let name = format!("{}-{}", resource.id.name, hash(resource)?);
            resource.remember_id()?;
            resource.node.get_mut("metadata").map_or(Ok(()), |metadata| metadata.set("name", Scalar::untagged(name)))
        })?;
    }
    Ok(())
}

fn hash(resource: &Resource) -> Result<String, String> {
    let (always, if_a_map): (&[&str], _) = match resource.id.gvk.kind.as_str() {
        "ConfigMap" => (&["kind", "data"], "binaryData"),
        "Secret" => (&["kind", "data", "type"], "stringData"),
        _ => return Err("only a ConfigMap or a Secret can get a hash".to_owned()),
    };
    // kustomize means to hash the name too, but looks for it in the wrong place.
    let mut content = Map::from_iter([("name".to_owned(), Value::from(""))]);
    for name in always.iter().copied().chain([if_a_map]) {
        let value = match resource.node.get(name) {
            Some(map @ Node::Map(_)) => map.to_json().map_err(|cause| format!("/{name}{cause}"))?,
            Some(Node::List(_)) => return Err(format!("{name} may not be a list")),
            _ if name == if_a_map => continue,
            other => other.map_or("", Node::text).into(),
        };
        if value.as_object().is_some_and(|map| !map.values().all(is_written_as_in_go)) {
            return Err(format!("{name} may hold only strings"));
        }
        content.insert(name.to_owned(), value);
    }
    let json = Value::Object(content).to_string();
    let escaped = json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    let digest = Sha256::digest(escaped);
    let halves = digest.iter().take(5).flat_map(|byte| [byte >> 4, byte & 15]);
    Ok(halves.map(|half| char::from(DIGITS[usize::from(half)])).collect())
}

/// Go's JSON and ours differ in when a number gets an exponent.
fn is_written_as_in_go(value: &Value) -> bool {
    let is_moderate = |number: f64| number == 0.0 || (1e-4..1e15).contains(&number.abs());
    !value.is_array() && !value.is_object() && value.as_f64().is_none_or(is_moderate)
}
