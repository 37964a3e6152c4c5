//! Strict reading of a file of settings: a kustomization, or a file of replacements or configurations.

use std::collections::BTreeMap;
use std::path::PathBuf;

use becket_yaml::{Outline, Reader, decode_text};
use serde_json::Value;

use crate::budget::Budget;
use crate::error::Error;
use crate::files::File;
use crate::scalar::check_characters;

pub struct Document {
    pub path: PathBuf,
    text: String,
    value: Value,
}

impl Document {
    /// As in kustomize, only the file's first document counts, and of a repeated key the last.
    pub fn parse(file: File, budget: &Budget) -> Result<Self, Error> {
        let located = |error| Error::of_yaml(&file.path, &error);
        let text = decode_text(&file.bytes).map_err(located)?.into_owned();
        let mut reader = Reader::new(&text).map_err(located)?;
        let value = reader.next_document().map_err(located)?.unwrap_or_default();
        budget.memory.spend(reader.bytes_read()).map_err(|cause| Error::new(&file.path, cause))?;
        Ok(Self { path: file.path, text, value })
    }

    pub fn top(&self) -> Field<'_> {
        Field { document: self, path: Vec::new(), value: &self.value }
    }
}

/// A place in a document. One that is missing reads as null, and null reads as empty, zero or false.
#[derive(Clone)]
pub struct Field<'a> {
    document: &'a Document,
    path: Vec<String>,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    pub fn get(&self, name: &str) -> Self {
        self.child(name.to_owned(), &self.value[name])
    }

    fn child(&self, name: String, value: &'a Value) -> Self {
        Self { document: self.document, path: self.path.iter().cloned().chain([name]).collect(), value }
    }

    pub fn is_given(&self) -> bool {
        !self.value.is_null()
    }

    /// Refuses anything but a map of these fields.
    pub fn allow(&self, names: &[&str]) -> Result<(), Error> {
        match self.entries()?.into_iter().find(|(name, _)| !names.contains(name)) {
            Some((_, field)) => Err(field.error("unknown field")),
            None => Ok(()),
        }
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>, Error> {
        let map = self.typed(|value| value.as_object().map(Some), "a map")?;
        Ok(map.into_iter().flatten().map(|(name, value)| (name.as_str(), self.child(name.clone(), value))).collect())
    }

    pub fn items(&self) -> Result<Vec<Self>, Error> {
        let list = self.typed(|value| value.as_array().map(Vec::as_slice), "a list")?;
        Ok(list.iter().enumerate().map(|(index, value)| self.child(index.to_string(), value)).collect())
    }

    pub fn pairs(&self) -> Result<BTreeMap<&'a str, &'a str>, Error> {
        self.entries()?.into_iter().map(|(name, field)| Ok((name, field.text()?))).collect()
    }

    pub fn text(&self) -> Result<&'a str, Error> {
        let text = self.typed(Value::as_str, "a string")?;
        check_characters(text).map(|()| text).map_err(|cause| self.error(cause))
    }

    pub fn flag(&self) -> Result<bool, Error> {
        self.typed(Value::as_bool, "true or false")
    }

    pub fn integer(&self) -> Result<i64, Error> {
        self.typed(Value::as_i64, "an integer")
    }

    fn typed<T: Default>(&self, read: fn(&'a Value) -> Option<T>, wanted: &str) -> Result<T, Error> {
        match self.value {
            Value::Null => Ok(T::default()),
            value => read(value).ok_or_else(|| self.error(format!("must be {wanted}"))),
        }
    }

    /// Gives this place to a cause that has none.
    pub fn blame<T>(&self, result: Result<T, String>) -> Result<T, Error> {
        result.map_err(|cause| self.error(cause))
    }

    pub fn error(&self, cause: impl AsRef<str>) -> Error {
        let outlines = Outline::read(&self.document.text).unwrap_or_default();
        let line = outlines.first().map(|outline| outline.closest(&self.path).line);
        let step = |name: &String| if name.parse::<usize>().is_ok() { format!("[{name}]") } else { format!(".{name}") };
        let place: String = self.path.iter().map(step).collect();
        let cause = match place.trim_start_matches('.') {
            "" => cause.as_ref().to_owned(),
            place => format!("{place}: {}", cause.as_ref()),
        };
        Error { path: self.document.path.clone(), line, cause }
    }
}
