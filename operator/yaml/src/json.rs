//! YAML to and from `serde_json` values.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::dialect::Dialect;
use crate::error::Error;
use crate::read::{Duplicates, FromYaml, Reader};
use crate::scalar::Scalar;
use crate::write::{self, Tree};

/// One document of a file.
#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    /// Where its content starts, counted from 1.
    pub line: usize,
    pub value: Value,
}

/// Reads every document of a YAML or JSON text, typed as kubectl and helm type manifests. Empty ones are left out.
pub fn read_documents(text: &str, duplicates: Duplicates) -> Result<Vec<Document>, Error> {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let mut reader = Reader::for_manifests(text, duplicates)?;
    let mut documents = Vec::new();
    let (mut line, mut counted) = (1, 0);
    while let Some((value, offset)) = reader.next_with_offset::<Value>()? {
        if !value.is_null() {
            line += memchr::memchr_iter(b'\n', text.as_bytes().get(counted..offset).unwrap_or_default()).count();
            counted = offset;
            documents.push(Document { line, value });
        }
    }
    Ok(documents)
}

/// Writes a value as kubectl and helm print YAML, with a final newline.
pub fn write_json(value: &Value) -> String {
    write::document(tree(value), Dialect::V2, usize::MAX)
}

fn tree(value: &Value) -> Tree<'_> {
    match value {
        Value::Null => Tree::NULL,
        Value::Bool(value) => Tree::bool(*value),
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) => Tree::json_float(float),
            None => Tree::Bare(number.to_string().into()),
        },
        Value::String(text) => Tree::String(text.into()),
        Value::Array(items) => Tree::List(items.iter().map(tree).collect()),
        Value::Object(map) => Tree::Map(map.iter().map(|(key, value)| (key.into(), tree(value))).collect()),
    }
}

impl FromYaml for Value {
    type Map = Map<String, Value>;

    fn scalar(scalar: Scalar<'_>) -> Self {
        match scalar {
            Scalar::Null => Self::Null,
            Scalar::Bool(value) => value.into(),
            Scalar::Int(number) => number.into(),
            Scalar::Uint(number) => number.into(),
            // Go's JSON has no `1.0`, so the server is sent an integer.
            Scalar::Float(number) => number.to_string().parse::<i64>().map_or(number.into(), Self::from),
            Scalar::String(text) => text.into(),
        }
    }

    fn list(items: Vec<Self>) -> Self {
        Self::Array(items)
    }

    fn insert(map: &mut Self::Map, key: Cow<'_, str>, value: Self) {
        map.insert(key.into_owned(), value);
    }

    fn map(map: Self::Map) -> Self {
        Self::Object(map)
    }
}
