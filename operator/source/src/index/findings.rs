//! Parses the entries that a splitter finds, and keeps the usable ones.

use becket_yaml::{Duplicates, decode_text, read_documents};
use serde_json::Value;

use crate::archive::parse_digest;

const MAX_ENTRY_BYTES: usize = 1 << 20;
/// For the versions and URLs of one chart.
pub(super) const MAX_KEPT_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub version: String,
    pub url: String,
    pub digest: Option<String>,
}

/// What a splitter has found.
#[derive(Default)]
pub(super) struct Findings {
    pub entries: Vec<Entry>,
    pub kept_bytes: usize,
    pub has_entries_key: bool,
    pub has_chart: bool,
    /// Something follows the chart's list, which shows that the list is whole.
    pub is_closed: bool,
    pub last_was_incomplete: bool,
    pub any_was_unparsable: bool,
}

impl Findings {
    /// Takes the text of one entry, bare or as a list of one. As with Helm, a bad entry is passed over.
    pub fn add_text(&mut self, text: &[u8]) {
        let value = parse(text).ok().filter(|_| text.len() < MAX_ENTRY_BYTES).unwrap_or_default();
        self.any_was_unparsable |= value.is_null();
        self.add(value.get(0).unwrap_or(&value));
    }

    fn add(&mut self, entry: &Value) {
        let version = match &entry["version"] {
            Value::Number(number) => Some(number.to_string()),
            version => version.as_str().map(str::to_owned),
        };
        let found = version.zip(entry["urls"][0].as_str());
        self.last_was_incomplete = found.is_none();
        let Some((version, url)) = found.filter(|(version, _)| becket_semver::Version::parse(version).is_ok()) else {
            return;
        };
        self.kept_bytes += size_of::<Entry>() + version.len() + url.len();
        if self.kept_bytes <= MAX_KEPT_BYTES {
            let digest = entry["digest"].as_str().and_then(parse_digest);
            self.entries.push(Entry { version, url: url.to_owned(), digest });
        }
    }
}

pub(super) fn parse_whole(bytes: &[u8], chart: &str, is_closed: bool) -> Result<Findings, String> {
    let index = parse(bytes).map_err(|error| format!("the index is not valid YAML: {error}"))?;
    let listed = index["entries"].get(chart);
    let (has_entries_key, has_chart) = (index.get("entries").is_some(), listed.is_some());
    let mut findings = Findings { has_entries_key, has_chart, is_closed, ..Findings::default() };
    listed.and_then(Value::as_array).into_iter().flatten().for_each(|entry| findings.add(entry));
    Ok(findings)
}

fn parse(bytes: &[u8]) -> Result<Value, becket_yaml::Error> {
    let documents = read_documents(&decode_text(bytes)?, Duplicates::LastWins)?;
    Ok(documents.into_iter().next().map(|document| document.value).unwrap_or_default())
}

/// Appends as much as an entry may hold.
pub(super) fn append(text: &mut Vec<u8>, more: &[u8]) {
    text.extend_from_slice(more.get(..MAX_ENTRY_BYTES.saturating_sub(text.len())).unwrap_or(more));
}
