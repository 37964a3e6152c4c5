//! Reads YAML into typed fields as Helm reads it into Go's structs: a key matches in any case, a number or bool
//! becomes a string where one is wanted, null leaves a field empty, and unknown keys are ignored.

use std::collections::BTreeMap;

use becket_yaml::{Reader, Scalar};
use serde_json::Value;

use crate::error::{Error, Result};

/// The first document of a file.
pub(crate) fn parse(data: &[u8]) -> Result<Value> {
    let text = becket_yaml::decode_text(data).map_err(Error::new)?;
    let value = Reader::new(&text).and_then(|mut reader| reader.next_document());
    value.map(Option::unwrap_or_default).map_err(|error| Error::yaml(error, &text, 0))
}

#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(Option<&'a serde_json::Map<String, Value>>);

impl<'a> Fields<'a> {
    pub fn of(value: &'a Value) -> Result<Self> {
        match value {
            Value::Null | Value::Object(_) => Ok(Self(value.as_object())),
            other => Err(expected("a map", other)),
        }
    }

    /// What `read` makes of a field, or the default if it is absent or null.
    pub fn get<T: Default>(self, name: &str, read: impl FnOnce(&'a Value) -> Result<T>) -> Result<T> {
        let mut entries = self.0.into_iter().flatten();
        match entries.rfind(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null()) {
            Some((_, value)) => read(value).map_err(|error| error.within(name)),
            None => Ok(T::default()),
        }
    }

    pub fn text(self, name: &str) -> Result<String> {
        self.get(name, text)
    }

    pub fn flag(self, name: &str) -> Result<bool> {
        self.get(name, |value| value.as_bool().ok_or_else(|| expected("true or false", value)))
    }

    pub fn list<T>(self, name: &str, item: impl Fn(&'a Value) -> Result<T>) -> Result<Option<Vec<T>>> {
        self.get(name, |value| {
            let items = value.as_array().ok_or_else(|| expected("a list", value))?.iter().zip(1..);
            items
                .map(|(value, n)| item(value).map_err(|error| error.within(format_args!("item {n}"))).map(Some))
                .collect()
        })
    }

    pub fn texts_by_key(self, name: &str) -> Result<Option<BTreeMap<String, String>>> {
        self.get(name, |value| {
            let entries = value.as_object().ok_or_else(|| expected("a map", value))?.iter();
            entries
                .map(|(key, value)| Ok(Some((key.clone(), text(value).map_err(|error| error.within(key))?))))
                .collect()
        })
    }
}

pub(crate) fn text(value: &Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) if number.is_f64() => {
            let text = number.as_f64().and_then(|number| Scalar::Float(number).into_text()).unwrap_or_default();
            // A short git hash such as 1234e56 is too large for 32 bits, and Go has its own word for that.
            Ok(text.replace("-.inf", "-Inf").replace(".inf", "+Inf"))
        }
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        other => Err(expected("a string", other)),
    }
}

fn expected(wanted: &str, found: &Value) -> Error {
    let found = match found {
        Value::Null => "null",
        Value::Bool(_) => "a bool",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    Error::new(format_args!("expected {wanted}, found {found}"))
}
