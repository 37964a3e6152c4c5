//! Values in a form that can cross threads, which those of templates cannot.

use std::collections::BTreeMap;

use becket_gotemplate::{List, Map, Value};
use becket_yaml::{FromYaml, Scalar};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

pub(super) type Entries = BTreeMap<String, Data>;

#[derive(Clone)]
pub(crate) enum Data {
    Null,
    Bool(bool),
    /// From `--set`. Every number from YAML or JSON is a float.
    Int(i64),
    Float(f64),
    /// Bytes, because `--set-file` may name a key store.
    Text(Vec<u8>),
    List(Vec<Data>),
    Map(Entries),
}

impl Data {
    pub fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => Self::Float(number.as_f64().unwrap_or_default()),
            Json::String(text) => Self::Text(text.clone().into()),
            Json::Array(items) => Self::List(items.iter().map(Self::from_json).collect()),
            Json::Object(map) => {
                Self::Map(map.iter().map(|(key, value)| (key.clone(), Self::from_json(value))).collect())
            }
        }
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => (*number).into(),
            Self::Float(number) => Json::scalar(Scalar::Float(*number)),
            Self::Text(text) => String::from_utf8_lossy(text).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries_to_json(entries),
        }
    }

    pub(super) fn find_mut(&mut self, path: &[String]) -> Option<&mut Self> {
        path.iter().try_fold(self, |data, key| match data {
            Self::Map(entries) => entries.get_mut(key),
            Self::List(items) => items.get_mut(key.parse::<usize>().ok()?),
            _ => None,
        })
    }

    /// Gives every scalar another value, and whatever is empty some content.
    pub(super) fn change(&mut self) {
        let other = || Self::Text(b"x".into());
        match self {
            Self::Null => *self = other(),
            Self::Bool(value) => *value = !*value,
            Self::Int(number) => *number = number.wrapping_add(1),
            Self::Float(number) => *number += 1.0,
            Self::Text(text) => text.push(b'x'),
            Self::List(items) if items.is_empty() => items.push(other()),
            Self::List(items) => items.iter_mut().for_each(Self::change),
            Self::Map(entries) if entries.is_empty() => drop(entries.insert("x".into(), other())),
            Self::Map(entries) => entries.values_mut().for_each(Self::change),
        }
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Nil,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => Value::Int64(*number),
            Self::Float(number) => (*number).into(),
            Self::Text(text) => text.as_slice().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect::<List>().into(),
            Self::Map(entries) => entries_to_map(entries).into(),
        }
    }

    fn hash(&self, hash: &mut Sha256) {
        match self {
            Self::Null => hash_word(b'n', 0, hash),
            Self::Bool(value) => hash_word(b'b', u64::from(*value), hash),
            Self::Int(number) => hash_word(b'i', number.cast_unsigned(), hash),
            Self::Float(number) => hash_word(b'f', number.to_bits(), hash),
            Self::Text(text) => hash_text(text, hash),
            Self::List(items) => {
                hash_word(b'l', items.len() as u64, hash);
                items.iter().for_each(|item| item.hash(hash));
            }
            Self::Map(entries) => hash_entries(entries, hash),
        }
    }
}

/// For values that no template has touched, and which therefore hold no cycle and only these types.
impl From<&Value> for Data {
    fn from(value: &Value) -> Self {
        match value {
            Value::Bool(value) => Self::Bool(*value),
            Value::Int64(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => Self::Text(text.to_vec()),
            Value::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Map(map) => {
                Self::Map(map.borrow().iter().map(|(key, value)| (key.lossy().into(), value.into())).collect())
            }
            _ => Self::Null,
        }
    }
}

pub(super) fn entries_bytes(entries: &Entries) -> usize {
    /// Even a small B-tree takes this much.
    const MAP_BYTES: usize = 640;
    fn bytes(data: &Data) -> usize {
        let inner = match data {
            Data::Text(text) => text.len(),
            Data::List(items) => items.iter().map(bytes).sum(),
            Data::Map(entries) => entries_bytes(entries),
            _ => 0,
        };
        size_of::<Data>() + inner
    }
    MAP_BYTES + entries.iter().map(|(key, data)| size_of::<String>() + key.len() + bytes(data)).sum::<usize>()
}

pub(super) fn entries_to_json(entries: &Entries) -> Json {
    entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect()
}

pub(super) fn entries_to_map(entries: &Entries) -> Map {
    entries.iter().map(|(key, value)| (key.as_str(), value.to_value())).collect()
}

pub(super) fn hash_entries(entries: &Entries, hash: &mut Sha256) {
    hash_word(b'm', entries.len() as u64, hash);
    for (key, value) in entries {
        hash_text(key.as_bytes(), hash);
        value.hash(hash);
    }
}

fn hash_text(text: &[u8], hash: &mut Sha256) {
    hash_word(b's', text.len() as u64, hash);
    hash.update(text);
}

fn hash_word(tag: u8, word: u64, hash: &mut Sha256) {
    hash.update([tag]);
    hash.update(word.to_le_bytes());
}

/// Maps merge; anything else replaces.
pub(super) fn merge(base: &mut Entries, overlay: Entries) {
    for (key, value) in overlay {
        match (base.entry(key).or_insert(Data::Null), value) {
            (Data::Map(base), Data::Map(overlay)) => merge(base, overlay),
            (slot, value) => *slot = value,
        }
    }
}
