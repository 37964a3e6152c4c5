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
    let documents = Reader::for_manifests(text, duplicates)?.with_lines::<Value>()?.into_iter();
    Ok(documents.filter(|(_, value)| !value.is_null()).map(|(line, value)| Document { line, value }).collect())
}

/// Reads every document of a YAML or JSON text as SOPS does, each with the line on which it starts.
pub fn read_as_sops<T: FromYaml>(text: &str) -> Result<Vec<(usize, T)>, Error> {
    Reader::for_sops(text)?.with_lines()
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
