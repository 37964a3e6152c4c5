//! Sorts the documents of rendered files into hooks and the manifest.

use std::borrow::Cow;
use std::collections::BTreeMap;

use becket_gotemplate::Budget;
use becket_yaml::{FromYaml, Outline, Reader, Scalar};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::fields::Fields;
use crate::footprint::Footprint;
use crate::manifest::{Document, lines_before, split_documents};
use crate::order::install_rank;

const MAX_DOCUMENTS: usize = 100_000;

const EVENTS: [&str; 9] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "pre-delete",
    "post-delete",
    "test",
];

/// A document that is applied at an event in a release's life. It serialises as Helm stores it, less `last_run`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub kind: String,
    pub path: String,
    pub manifest: String,
    pub events: Vec<String>,
    #[serde(skip_serializing_if = "is_zero")]
    pub weight: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delete_policies: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output_log_policies: Vec<String>,
}

fn is_zero(weight: &i64) -> bool {
    *weight == 0
}

/// Collects documents file by file.
pub(crate) struct Sorter<'a> {
    budget: &'a Budget,
    pub footprint: Footprint,
    count: usize,
    /// Each document, its key for sorting and its warnings repeat the template's path.
    path_bytes: usize,
    documents: Vec<(String, Document)>,
    hooks: Vec<Hook>,
}

impl<'a> Sorter<'a> {
    pub fn new(budget: &'a Budget, footprint: Footprint) -> Self {
        Self { budget, footprint, count: 0, path_bytes: 0, documents: Vec::new(), hooks: Vec::new() }
    }

    /// The error does not name the file.
    pub fn add_file(&mut self, path: &str, content: &str, warnings: &mut Vec<String>) -> Result<()> {
        for text in split_documents(content) {
            let lines_before = || lines_before(content, text);
            let read = Reader::new(text).and_then(|mut reader| Ok((reader.next_document::<Head>()?, reader)));
            let (head, reader) = read.map_err(|error| {
                let line = lines_before() + error.line;
                Error::yaml(error, text, lines_before()).within("the output is not valid YAML").at_output_line(line)
            })?;
            self.charge(path, reader.nodes_read())?;
            self.footprint.add_text(path.len())?;
            self.footprint.add_objects(reader.bytes_read())?;
            if reader.line_of_leftovers().is_some() {
                warnings.push(format!("{path}: text follows the end of a YAML document"));
            }
            self.add_document(path, text, &head.map_or(Value::Null, |head| head.0), warnings).map_err(|error| {
                let line = lines_before() + line_of_fault(text, &error);
                error.at_output_line(line)
            })?;
        }
        Ok(())
    }

    fn charge(&mut self, path: &str, nodes: usize) -> Result<()> {
        self.count += 1;
        if self.count > MAX_DOCUMENTS {
            return Err(Error::new(format_args!("the output has more than the limit of {MAX_DOCUMENTS} documents")));
        }
        self.path_bytes += 4 * path.len();
        self.budget.reserve(self.path_bytes)?;
        // Aliases make more work than the text's length shows.
        Ok(self.budget.step(nodes)?)
    }

    fn add_document(&mut self, path: &str, text: &str, head: &Value, warnings: &mut Vec<String>) -> Result<()> {
        let fields = Fields::of(head)?;
        fields.text("apiVersion")?;
        let kind = fields.text("kind")?;
        let (name, annotations) = fields.get("metadata", |metadata| {
            let metadata = Fields::of(metadata)?;
            Ok((metadata.text("name")?, metadata.texts_by_key("annotations")?.unwrap_or_default()))
        })?;
        let mut events = items(&annotations, "helm.sh/hook");
        if events.is_empty() {
            self.documents.push((kind, Document { path: path.into(), text: text.into() }));
            return Ok(());
        }
        events.iter_mut().filter(|event| *event == "test-success").for_each(|event| *event = "test".into());
        if let Some(unknown) = events.iter().find(|event| !EVENTS.contains(&event.as_str())) {
            warnings.push(format!("{path}: a hook for the unknown event {unknown:?} is left out"));
            return Ok(());
        }
        self.hooks.push(Hook {
            name,
            kind,
            path: path.into(),
            manifest: text.into(),
            events,
            weight: annotations.get("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0),
            delete_policies: items(&annotations, "helm.sh/hook-delete-policy"),
            output_log_policies: items(&annotations, "helm.sh/hook-output-log-policy"),
        });
        Ok(())
    }

    /// Both by kind, then by path, then as they stood in their file.
    pub fn finish(mut self) -> (Vec<Document>, Vec<Hook>) {
        let key = |kind: &String, path: &String| (install_rank(kind), kind.clone(), path.clone());
        self.documents.sort_by_cached_key(|(kind, document)| key(kind, &document.path));
        self.hooks.sort_by_cached_key(|hook| key(&hook.kind, &hook.path));
        (self.documents.into_iter().map(|(_, document)| document).collect(), self.hooks)
    }
}

/// The line in the document of the field that the error starts with, as in `metadata: name: expected a string`.
fn line_of_fault(document: &str, error: &Error) -> usize {
    let message = error.to_string();
    let (outlines, path) = (Outline::read(document).unwrap_or_default(), message.split(": ").collect::<Vec<_>>());
    outlines.first().map_or(1, |outline| outline.closest(&path).line)
}

fn items(annotations: &BTreeMap<String, String>, key: &str) -> Vec<String> {
    annotations.get(key).iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_lowercase()).collect()
}

/// The few fields of a document that Helm looks at.
struct Head(Value);

impl FromYaml for Head {
    type Map = <Value as FromYaml>::Map;

    fn wants(key: &str, depth: usize) -> bool {
        let is_one_of = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(key));
        match depth {
            0 => is_one_of(&["apiVersion", "kind", "metadata"]),
            1 => is_one_of(&["name", "annotations"]),
            _ => depth == 2,
        }
    }

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self(Value::scalar(scalar))
    }

    fn list(_: Vec<Self>) -> Self {
        Self(Value::list(Vec::new()))
    }

    fn insert(map: &mut Self::Map, key: Cow<'_, str>, value: Self) {
        Value::insert(map, key, value.0);
    }

    fn map(map: Self::Map) -> Self {
        Self(Value::map(map))
    }
}
