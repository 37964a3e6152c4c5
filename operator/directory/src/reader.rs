//! Reads one file, and fills it in if it is a template.

use std::path::Path;
use std::sync::Arc;

use becket_yaml::{Document, Duplicates, read_documents};
use parking_lot::RwLock;
use serde_json::Value;

use crate::bytes::{checksum, decode, is_blank, read_bytes};
use crate::error::Error;
use crate::file::{File, State};
use crate::objects::{self, Objects};
use crate::template::{self, Values};
use crate::{locate, rules};

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    /// As in [`State::Present`], for the bytes that were read this time.
    pub checksum: String,
    /// In the file's order. Each has an `apiVersion`, a `kind` and a `metadata.name`.
    pub objects: Vec<Value>,
    /// Documents that are not usable objects, each with file and line. While there are any, an object that is missing
    /// from `objects` may still be wanted.
    pub problems: Vec<String>,
}

/// Reads files with its scanner's current cluster values.
#[derive(Clone)]
pub struct Reader {
    values: Arc<RwLock<Result<Arc<Values>, Error>>>,
}

/// A file's bytes, after filling in.
struct Filled {
    bytes: Vec<u8>,
    is_template: bool,
}

impl Default for Reader {
    fn default() -> Self {
        Self { values: Arc::new(RwLock::new(Ok(Arc::new(Values::new(Value::Null))))) }
    }
}

impl Reader {
    pub fn read(&self, file: &File) -> Result<Content, Error> {
        let filled = self.fill_or_refuse(&file.path)?;
        let Objects { found, problems } = filled.objects(&file.path)?;
        Ok(Content {
            checksum: checksum(&filled.bytes),
            objects: found.into_iter().map(|object| object.value).collect(),
            problems: problems.iter().map(Error::to_string).collect(),
        })
    }

    /// Puts the file and line before each of the API server's complaints about an object from `file`. The line is that
    /// of the field which the message names, or else of the object.
    pub fn explain(&self, file: &File, complaints: &[(&Value, &str)]) -> Vec<String> {
        let lines = self.fill_or_refuse(&file.path).and_then(|filled| {
            let numbered = parse(&file.path, &locate::number_keys(&decode(&file.path, &filled.bytes)?));
            Ok(locate::lines(&numbered.unwrap_or_default(), &filled.objects(&file.path)?.found, complaints))
        });
        let mut lines = lines.unwrap_or_default().into_iter();
        complaints
            .iter()
            .map(|(_, message)| Error::at(&file.path, lines.next().flatten(), message).to_string())
            .collect()
    }

    pub(crate) fn state(&self, path: &Path) -> State {
        match self.fill(path) {
            Ok(Some(filled)) => State::Present { checksum: checksum(&filled.bytes) },
            Ok(None) => State::Empty,
            Err(error) => State::Broken(error.to_string()),
        }
    }

    /// Returns whether they differ from the last.
    pub(crate) fn set_values(&self, values: Result<Value, Error>) -> bool {
        let mut current = self.values.write();
        let changed = current.as_ref().map(|current| current.data()) != values.as_ref();
        if changed {
            if let Err(error) = &values {
                tracing::warn!("the cluster values cannot be used: {error}");
            }
            *current = values.map(|values| Arc::new(Values::new(values)));
        }
        changed
    }

    fn fill_or_refuse(&self, path: &Path) -> Result<Filled, Error> {
        self.fill(path)?.ok_or_else(|| Error::new(path, "the file is empty and may be half written"))
    }

    /// `None` for a blank file.
    fn fill(&self, path: &Path) -> Result<Option<Filled>, Error> {
        let bytes = read_bytes(path)?;
        if is_blank(&bytes) {
            return Ok(None);
        }
        if !rules::is_template(path) {
            return Ok(Some(Filled { bytes, is_template: false }));
        }
        let values = self.values.read().clone();
        let values = values.map_err(|error| Error::new(path, format!("the cluster values cannot be used: {error}")))?;
        Ok(Some(Filled { bytes: template::fill(path, &decode(path, &bytes)?, &values)?, is_template: true }))
    }
}

impl Filled {
    fn objects(&self, path: &Path) -> Result<Objects, Error> {
        let mut documents = parse(path, &decode(path, &self.bytes)?)?;
        if self.is_template {
            documents.iter_mut().for_each(|document| template::restore(&mut document.value));
        }
        Ok(objects::collect(path, documents))
    }
}

fn parse(path: &Path, text: &str) -> Result<Vec<Document>, Error> {
    read_documents(text, Duplicates::Refuse)
        .or_else(|error| separate_json(text).ok_or(error).and_then(|text| read_documents(&text, Duplicates::Refuse)))
        .map_err(|error| match text.lines().take(error.line).position(|line| line.trim_start().starts_with("//")) {
            Some(index) if text.trim_start().starts_with(['{', '/']) => {
                Error::at(path, Some(index + 1), "neither JSON nor YAML has // comments")
            }
            _ => Error::yaml(path, &error),
        })
}

/// kubectl takes JSON objects one after another, as `jq` prints them. That is not YAML until each has a marker, which
/// goes on the object's own first line so that line numbers hold.
fn separate_json(text: &str) -> Option<String> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let mut separated = String::with_capacity(text.len());
    let mut start = 0;
    while stream.next().transpose().ok()?.is_some() {
        let (space, object) = text.get(start..stream.byte_offset())?.split_once('{')?;
        separated.extend(space.matches('\n'));
        if !separated.is_empty() && !separated.ends_with('\n') {
            separated.push('\n');
        }
        separated.extend(["--- {", object]);
        start = stream.byte_offset();
    }
    Some(separated)
}
