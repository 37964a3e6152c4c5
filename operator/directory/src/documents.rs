//! Parses a file's text into documents.

use std::path::Path;

use becket_yaml::{Document, Duplicates, Outline, read_documents};

use crate::error::Error;

/// The documents, and the first key that stands twice in one map.
pub(crate) fn parse(path: &Path, text: &str) -> Result<(Vec<Document>, Option<Error>), Error> {
    match parse_with(path, text, Duplicates::Refuse) {
        Ok(documents) => Ok((documents, None)),
        Err(refusal) => Ok((parse_with(path, text, Duplicates::LastWins)?, Some(refusal))),
    }
}

pub(crate) fn outlines(text: &str) -> Option<Vec<Outline>> {
    Outline::read(text).ok().or_else(|| Outline::read(&separate_json(text)?).ok())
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
