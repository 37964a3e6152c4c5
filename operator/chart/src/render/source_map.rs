//! From a field of the output back to the line of the template that wrote it.

use becket_gotemplate::{SourceLine, Trace};
use becket_yaml::{Duplicates, Outline, read_documents};
use serde_json::Value;

use crate::manifest::{lines_before, split_documents};

/// One template's output, and how it came about.
pub struct SourceMap {
    pub(super) output: String,
    pub(super) trace: Trace,
}

impl SourceMap {
    /// For a field of the object with this kind and name. If the object lacks the field, for the nearest one above it.
    pub fn find(&self, kind: &str, name: &str, field: &[String]) -> Option<SourceLine> {
        let is_meant = |object: &Value| {
            object.get("kind").is_none_or(|own| own == kind)
                && object["metadata"]["name"].as_str().unwrap_or("") == name
        };
        // Of two objects with one name, the last is applied.
        let lines = split_documents(&self.output).filter_map(|text| {
            let document = read_documents(text, Duplicates::LastWins).ok()?.into_iter().next()?.value;
            let in_list = || Some(document["items"].as_array()?.iter().rposition(is_meant)?.to_string());
            let start = if is_meant(&document) { Vec::new() } else { vec!["items".into(), in_list()?] };
            let line = Outline::read(text).ok()?.first()?.closest(&[&start, field].concat()).line;
            Some(lines_before(&self.output, text) + line)
        });
        self.trace.source_of(lines.last()?)
    }
}
