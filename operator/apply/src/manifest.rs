//! From a manifest's text to objects that can be applied.

use std::collections::HashMap;

use becket_cluster::Discovery;
use becket_plan::json::text;
use becket_plan::{DriftPolicy, Identity, Inventory, Object, ObjectKey, kinds};
use becket_yaml::{Duplicates, read_documents};
use serde_json::Value;

use crate::Context;

/// The objects of a chart's output, with lists flattened. As in Helm, of a repeated key the last one counts.
pub fn parse(manifest: &str) -> Result<Vec<Value>, String> {
    // Helm ends the last line too, which changes the value of a block scalar that stands there.
    let ended =
        if manifest.ends_with('\n') { manifest.into() } else { std::borrow::Cow::from(format!("{manifest}\n")) };
    let documents = read_documents(&ended, Duplicates::LastWins).map_err(|error| error.to_string())?;
    let mut unread: Vec<_> = documents.into_iter().rev().map(|document| document.value).collect();
    let mut objects = Vec::new();
    while let Some(mut value) = unread.pop() {
        let is_list = text(&value, "/kind").ends_with("List");
        let is_empty = value.as_object().is_some_and(|fields| fields.is_empty());
        let item_kind = text(&value, "/kind").trim_end_matches("List");
        let item_type = [("apiVersion", text(&value, "/apiVersion").to_owned()), ("kind", item_kind.to_owned())];
        match value.get_mut("items").filter(|_| is_list) {
            Some(Value::Array(items)) => {
                // The items of a typed list, such as a ConfigMapList, need no type of their own.
                for item in items.iter_mut().filter_map(Value::as_object_mut) {
                    item_type
                        .iter()
                        .for_each(|(field, of_list)| _ = item.entry(*field).or_insert(of_list.clone().into()));
                }
                unread.extend(std::mem::take(items).into_iter().rev());
            }
            Some(Value::Null) => {}
            _ if is_empty => {}
            _ => {
                if let Some(field) =
                    ["apiVersion", "kind"].iter().find(|field| text(&value, &format!("/{field}")).is_empty())
                {
                    return Err(format!("a document has no {field}"));
                }
                objects.push(value);
            }
        }
    }
    Ok(objects)
}

/// The group and kind that a CRD defines.
pub fn defines(object: &Value) -> Option<(&str, &str)> {
    (object["kind"] == kinds::CRD).then(|| (text(object, "/spec/group"), text(object, "/spec/names/kind")))
}

/// As `to_objects`, with the cluster's current kinds. It also notes the secret values, so that they are masked.
pub async fn resolve(
    cx: &Context<'_>,
    inventory: &Inventory,
    bodies: Vec<Value>,
    namespace: &str,
    identity: Option<&Identity>,
) -> crate::Result<Vec<Object>> {
    let mut discovery = cx.discovery.last();
    if bodies.iter().map(group_and_kind).any(|(group, kind)| discovery.preferred(group, kind).is_none()) {
        discovery = cx.discovery.fresh().await?;
    }
    bodies.iter().for_each(|body| cx.secrets.add_object(body));
    Ok(to_objects(bodies, namespace, identity, &discovery, inventory))
}

/// Gives each object its key, and with `identity` the owner's labels and annotations. `namespace` is the default. Of
/// two objects with one key the last counts, in the position of the first.
pub fn to_objects(
    bodies: Vec<Value>,
    namespace: &str,
    identity: Option<&Identity>,
    discovery: &Discovery,
    inventory: &Inventory,
) -> Vec<Object> {
    let is_namespaced = |&(group, kind): &(&str, &str)| {
        let defined = || bodies.iter().find(|body| defines(body) == Some((group, kind)));
        // While a kind's CRD is gone, its objects must keep the keys that they had.
        let known = || inventory.iter().find(|(key, entry)| key.is(group, kind) && entry.uid.is_some());
        (discovery.preferred(group, kind).map(|kind| kind.namespaced))
            .or_else(|| defined().map(|crd| crd["spec"]["scope"] != "Cluster"))
            .or_else(|| known().map(|(key, _)| !key.namespace.is_empty()))
            .unwrap_or(true)
    };
    let mut by_kind = HashMap::new();
    let scopes = bodies.iter().map(|body| *by_kind.entry(group_and_kind(body)).or_insert_with_key(is_namespaced));
    let scopes: Vec<_> = scopes.collect();
    let mut objects: Vec<Object> = Vec::with_capacity(bodies.len());
    let mut positions: HashMap<ObjectKey, usize> = HashMap::new();
    for (body, is_namespaced) in bodies.into_iter().zip(scopes) {
        let object = Object::new(body, is_namespaced.then_some(namespace), identity);
        let position = match object.key.name.is_empty() {
            true => objects.len(),
            false => *positions.entry(object.key.clone()).or_insert(objects.len()),
        };
        match objects.get_mut(position) {
            Some(earlier) => *earlier = object,
            None => objects.push(object),
        }
    }
    objects
}

fn group_and_kind(body: &Value) -> (&str, &str) {
    (kinds::group_of(text(body, "/apiVersion")), text(body, "/kind"))
}

/// Refuses an object whose drift annotations cannot be read, as a repair could overwrite what they protect.
pub fn check_annotations(object: &Object) -> Result<(), String> {
    DriftPolicy::check_annotations(&object.body).map_err(|cause| format!("{}: {cause}", object.key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_what_charts_emit() {
        let names =
            |manifest| parse(manifest).map(|all| all.iter().map(|one| one["id"].to_string()).collect::<String>());
        let list = "{kind: List, items: [{apiVersion: v1, kind: A, id: 2}, {apiVersion: v1, kind: A, id: 3}]}";
        let manifest = format!(
            "---\n# empty\n---\n{{apiVersion: v1, kind: A, id: 0, id: 1}}\n---\n{list}\n---\nkind: List\nitems:"
        );
        assert_eq!(names(&manifest), Ok("123".into()));
        assert_eq!(names("apiVersion: v1\nkind: A\nid: |\n  x"), Ok(r#""x\n""#.into()));
        assert_eq!(names("{apiVersion: v1, kind: AList, items: [{id: 1}]}"), Ok("1".into()));
        assert_eq!(names("{apiVersion: v1, kind: List, items: [{id: 1}]}"), Err("a document has no kind".into()));
        assert_eq!(names("kind: A"), Err("a document has no apiVersion".into()));
    }
}
