//! Reads one file, and fills it in if it is a template.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use becket_yaml::{Document, Duplicates, Outline, read_documents};
use parking_lot::RwLock;
use serde_json::Value;

use crate::bytes::{checksum, decode, is_blank, read_bytes};
use crate::error::Error;
use crate::file::{File, State};
use crate::locate::field_in_complaint;
use crate::objects::{self, Object, Objects};
use crate::rules;
use crate::sops::Ciphertext;
use crate::template::{self, Values};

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
    /// Names a key that stands twice in one map. The last counts, as with kubectl. A lost `---` looks the same, so an
    /// object that is missing from `objects` may still be wanted.
    pub duplicate_key: Option<String>,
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

/// What a template gave when it was last filled in. That holds until its text or the cluster values change.
pub(crate) struct LastFill {
    source_checksum: String,
    state: State,
}

impl Default for Reader {
    fn default() -> Self {
        Self { values: Arc::new(RwLock::new(Ok(Arc::new(Values::new(Value::Null))))) }
    }
}

impl Reader {
    pub fn read(&self, file: &File) -> Result<Content, Error> {
        let filled = self.fill_or_refuse(&file.path)?;
        let Objects { found, problems, duplicate_key } = filled.objects(&file.path)?;
        Ok(Content {
            checksum: checksum(&filled.bytes),
            objects: found.into_iter().map(|object| object.value).collect(),
            duplicate_key: duplicate_key.as_ref().map(Error::to_string),
            problems: problems.iter().map(Error::to_string).collect(),
        })
    }

    /// Puts the file and line before each of the API server's complaints about an object from `file`. The line is that
    /// of the field which the message names, or else of the object.
    pub fn explain(&self, file: &File, complaints: &[(&Value, &str)]) -> Vec<String> {
        let outlines: HashMap<_, _> = self.outlines(file).into_iter().map(|one| (objects::key(&one.0), one)).collect();
        let explain = |(subject, message): &(&Value, &str)| {
            let found = outlines.get(&objects::key(subject));
            let line = found.map(|(object, outline)| outline.closest(&field_in_complaint(object, message)).line);
            Error::at(&file.path, line, message).to_string()
        };
        complaints.iter().map(explain).collect()
    }

    /// The objects of [`Content`], each with the lines of its fields. Empty if the file cannot be read.
    pub fn outlines(&self, file: &File) -> Vec<(Value, Outline)> {
        let read = || {
            let filled = self.fill_or_refuse(&file.path).ok()?;
            let text = decode(&file.path, &filled.bytes).ok()?;
            let documents = Outline::read(&text).ok().or_else(|| Outline::read(&separate_json(&text)?).ok())?;
            let by_line: HashMap<_, _> = documents.iter().map(|document| (document.line, document)).collect();
            let with_outline = |Object { value, line, items }| {
                let path: Vec<_> = items.iter().flat_map(|index: &usize| ["items".into(), index.to_string()]).collect();
                (value, by_line.get(&line).map(|document| document.closest(&path).clone()).unwrap_or_default())
            };
            Some(filled.objects(&file.path).ok()?.found.into_iter().map(with_outline).collect())
        };
        read().unwrap_or_default()
    }

    /// Fills in a template only if `last` is not about the same text, so that a slow one does not slow every scan.
    pub(crate) fn state(&self, path: &Path, last: &mut Option<LastFill>) -> State {
        let bytes = match read_bytes(path) {
            Ok(bytes) if is_blank(&bytes) => return State::Empty,
            Ok(bytes) => bytes,
            Err(error) => return State::Broken(error.to_string()),
        };
        let source_checksum = checksum(&bytes);
        if !rules::is_template(path) {
            return State::Present { checksum: source_checksum };
        }
        if let Some(last) = last.as_ref().filter(|last| last.source_checksum == source_checksum) {
            return last.state.clone();
        }
        let state = match self.fill(path, &bytes) {
            Ok(filled) => State::Present { checksum: checksum(&filled) },
            Err(error) => State::Broken(error.to_string()),
        };
        *last = Some(LastFill { source_checksum, state: state.clone() });
        state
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
        let (bytes, is_template) = (read_bytes(path)?, rules::is_template(path));
        if is_blank(&bytes) {
            return Err(Error::new(path, "the file is empty and may be half written"));
        }
        Ok(Filled { bytes: if is_template { self.fill(path, &bytes)? } else { bytes }, is_template })
    }

    fn fill(&self, path: &Path, source: &[u8]) -> Result<Vec<u8>, Error> {
        let values = self.values.read().clone();
        let values = values.map_err(|error| Error::new(path, format!("the cluster values cannot be used: {error}")))?;
        template::fill(path, &decode(path, source)?, &values)
    }
}

impl Filled {
    fn objects(&self, path: &Path) -> Result<Objects, Error> {
        let (mut documents, duplicate_key) = parse(path, &decode(path, &self.bytes)?)?;
        if self.is_template {
            template::restore(&mut documents).map_err(|(line, cause)| Error::at(path, Some(line), cause))?;
        }
        // SOPS encrypts a file as a whole, so one such document refuses all.
        if let Some((line, ciphertext)) =
            documents.iter().find_map(|one| Some((one.line, Ciphertext::find(&one.value)?)))
        {
            return Err(Error::at(path, Some(line), ciphertext));
        }
        Ok(Objects { duplicate_key, ..objects::collect(path, documents) })
    }
}

/// The documents, and the first key that stands twice in one map.
fn parse(path: &Path, text: &str) -> Result<(Vec<Document>, Option<Error>), Error> {
    match parse_with(path, text, Duplicates::Refuse) {
        Ok(documents) => Ok((documents, None)),
        Err(refusal) => Ok((parse_with(path, text, Duplicates::LastWins)?, Some(refusal))),
    }
}

fn parse_with(path: &Path, text: &str, duplicates: Duplicates) -> Result<Vec<Document>, Error> {
    read_documents(text, duplicates)
        .or_else(|error| separate_json(text).ok_or(error).and_then(|text| read_documents(&text, duplicates)))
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
