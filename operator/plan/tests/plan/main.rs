//! The planner through its public interface.

#![cfg(test)]

mod health;
mod model;
mod patch;
mod retention;
mod selector;
mod steps;
mod teardown;

use becket_plan::{Object, Observed};
use becket_yaml::{Duplicates, read_documents};
use serde_json::{Value, json};

fn documents(text: &str) -> Vec<Value> {
    let documents = read_documents(text, Duplicates::Refuse).unwrap_or_else(|error| panic!("{error} in {text}"));
    documents.into_iter().map(|document| document.value).collect()
}

/// A value in YAML's flow style, which keeps a table's row on one line.
fn yaml(text: &str) -> Value {
    documents(&format!("it: {text}")).remove(0)["it"].take()
}

fn merged(mut value: Value, change: &str) -> Value {
    json_patch::merge(&mut value, &yaml(change));
    value
}

/// `Kind/name` or `group/Kind/name`, in the namespace `ns`, with the fields given.
fn object(id: &str, fields: &str) -> Object {
    let (rest, name) = id.rsplit_once('/').unwrap();
    let (api_version, kind) =
        rest.split_once('/').map_or(("v1".to_owned(), rest), |(group, kind)| (format!("{group}/v1"), kind));
    let head = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    Object::new(merged(head, fields), Some("ns"), None)
}

fn present(live: Value) -> Observed {
    Observed { object: Some(live), ..Observed::default() }
}
