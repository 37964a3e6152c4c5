//! A document with its keys in the file's order, on which the MAC depends.

use std::borrow::Cow;

use becket_yaml::{FromYaml, Scalar};
use serde_json::{Map, Value};

pub(crate) enum Node {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn take(&mut self, key: &str) -> Option<Value> {
        let Self::Map(entries) = self else { return None };
        let position = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(position).1.into_value())
    }

    fn into_value(self) -> Value {
        match self {
            Self::Scalar(value) => value,
            Self::List(items) => items.into_iter().map(Self::into_value).collect(),
            Self::Map(entries) => entries.into_iter().map(|(key, node)| (key, node.into_value())).collect(),
        }
    }
}

/// Adds an entry to a map. SOPS leaves merge keys (`<<`) for whoever reads its output, so they are applied here.
pub(crate) fn insert(map: &mut Map<String, Value>, key: String, value: Value) {
    match value {
        Value::Object(merged) if key == "<<" => map.extend(merged),
        // Of a list of maps the first wins.
        Value::Array(all) if key == "<<" => all.into_iter().rev().for_each(|one| insert(map, key.clone(), one)),
        value => drop(map.insert(key, value)),
    }
}

impl FromYaml for Node {
    type Map = Vec<(String, Node)>;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self::Scalar(Value::scalar(scalar))
    }

    fn list(items: Vec<Self>) -> Self {
        Self::List(items)
    }

    /// A key that stands twice is kept twice, and so fails the MAC.
    fn insert(map: &mut Vec<(String, Self)>, key: Cow<'_, str>, value: Self) {
        map.push((key.into_owned(), value));
    }

    fn map(map: Vec<(String, Self)>) -> Self {
        Self::Map(map)
    }
}
