//! Charts built in memory, and the HelmCharts that hold them.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::document::{Document, encode_base64, text};
use crate::files::{repository_root, write_file};

#[derive(Clone)]
pub struct Chart {
    metadata: Value,
    files: BTreeMap<String, Vec<u8>>,
}

impl Chart {
    /// An empty chart at version 1.0.0.
    pub fn new(name: &str) -> Self {
        Self { metadata: json!({"apiVersion": "v2", "name": name, "version": "1.0.0"}), files: BTreeMap::new() }
    }

    /// The chart in `testcharts/NAME`.
    pub fn named(name: &str) -> Self {
        let root = repository_root().join("testcharts").join(name);
        let mut files = BTreeMap::new();
        let mut pending = vec![root.clone()];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let content = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
                files.insert(path.strip_prefix(&root).unwrap().display().to_string(), content);
            }
        }
        Self::of_files(files)
    }

    pub fn from_archive(archive: &[u8]) -> Self {
        let mut files = BTreeMap::new();
        for mut entry in tar::Archive::new(GzDecoder::new(archive)).entries().unwrap().map(Result::unwrap) {
            if entry.header().entry_type().is_file() {
                let path: PathBuf = entry.path().unwrap().iter().skip(1).collect();
                entry.read_to_end(files.entry(path.display().to_string()).or_default()).unwrap();
            }
        }
        Self::of_files(files)
    }

    fn of_files(mut files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { metadata: String::from_utf8(files.remove("Chart.yaml").unwrap()).unwrap().object(), files }
    }

    pub fn version(self, version: &str) -> Self {
        self.with_metadata("version", json!(version))
    }

    /// Sets one field of Chart.yaml.
    pub fn with_metadata(mut self, field: &str, value: Value) -> Self {
        self.metadata[field] = value;
        self
    }

    pub fn values(self, values: impl Document) -> Self {
        self.file("values.yaml", values.to_yaml())
    }

    /// Adds or replaces `templates/NAME`.
    pub fn template(self, name: &str, template: impl Document) -> Self {
        self.file(&format!("templates/{name}"), template.to_yaml())
    }

    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.to_owned(), content.into());
        self
    }

    pub fn metadata(&self) -> &Value {
        &self.metadata
    }

    /// `NAME-VERSION.tgz`
    pub fn file_name(&self) -> String {
        format!("{}-{}.tgz", text(&self.metadata["name"]), text(&self.metadata["version"]))
    }

    fn all_files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        std::iter::once(("Chart.yaml".to_owned(), self.metadata.to_yaml().into_bytes())).chain(self.files.clone())
    }

    /// The same bytes each time.
    pub fn archive(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, content) in self.all_files() {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, Path::new(text(&self.metadata["name"])).join(path), &*content).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    /// For `chartContent`.
    pub fn base64(&self) -> String {
        encode_base64(self.archive())
    }

    /// Writes the chart unpacked, with Chart.yaml directly in `dir`.
    pub fn write_to(&self, dir: &Path) {
        self.all_files().for_each(|(path, content)| write_file(&dir.join(path), content));
    }
}

/// A HelmChart in the test's namespace that holds `chart` as `chartContent`. `spec` has any other fields.
pub fn helm_chart(name: &str, chart: &Chart, spec: impl Document) -> Value {
    let mut spec = spec.object();
    spec["chartContent"] = json!(chart.base64());
    helm_resource("HelmChart", name, spec)
}

pub(crate) fn helm_resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "helm.cattle.io/v1", "kind": kind, "metadata": {"name": name, "namespace": "$NS"}, "spec": spec})
}
