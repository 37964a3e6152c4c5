//! The chart as a Helm release record holds it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_gotemplate::Budget;
use serde_json::{Value, json};

use crate::chart::Chart;
use crate::error::Result;
use crate::file::File;
use crate::subcharts;
use crate::values::{self, Data, Values};

impl Chart {
    /// The `chart` field of a release record. As in Helm it holds the enabled subcharts' defaults, but not their files.
    pub fn release_json(&self, values: &Values) -> Result<Value> {
        let resolved = subcharts::resolve(&self.root, values, &Budget::default(), &mut Vec::new())?;
        let mut metadata = json!(self.root.metadata);
        metadata["dependencies"] = json!(resolved.dependencies);
        let files = |files: &[File]| -> Value {
            files.iter().map(|file| json!({"name": file.path, "data": encode(file)})).collect()
        };
        Ok(json!({
            "metadata": without_empty_fields(metadata),
            "lock": without_empty_fields(json!(self.root.lock)),
            "templates": files(&self.root.templates),
            "values": Data::from(&resolved.defaults.into()).to_json(),
            "schema": self.root.schema.as_ref().map(encode),
            "files": files(&self.root.files),
        }))
    }

    /// Whether the `chart` field of a record, written by Helm 3 or 4, has this chart's metadata, files and defaults.
    pub fn matches_release_json(&self, record: &Value) -> bool {
        let mut metadata = record["metadata"].clone();
        // The stored list is cut to the dependencies that the release's values enabled.
        metadata.as_object_mut().map(|fields| fields.remove("dependencies"));
        let defaults = self.root.values.as_ref().map(|file| values::file::read(&file.data, |_| Ok(()))).transpose();
        without_empty_fields(metadata) == without_empty_fields(json!(self.root.metadata))
            && same_files(&self.root.templates, &record["templates"])
            && same_files(&self.root.files, &record["files"])
            && record["schema"] == json!(self.root.schema.as_ref().map(encode))
            && defaults
                .is_ok_and(|own| is_within(&Data::from(&own.unwrap_or_default().into()).to_json(), &record["values"]))
    }
}

fn encode(file: &File) -> String {
    BASE64_STANDARD.encode(file.data.as_slice())
}

fn same_files(own: &[File], stored: &Value) -> bool {
    let own: BTreeMap<_, _> = own.iter().map(|file| (file.path.as_str(), encode(file))).collect();
    let stored = stored.as_array().into_iter().flatten();
    let stored = stored.map(|file| ["name", "data"].map(|field| file[field].as_str().unwrap_or_default()));
    own == stored.map(|[name, data]| (name, data.to_owned())).collect()
}

/// Whether `stored`, to which Helm has added subcharts' defaults, holds all that `own` does.
fn is_within(own: &Value, stored: &Value) -> bool {
    match own {
        Value::Null => true,
        Value::Object(entries) => entries.iter().all(|(key, own)| is_within(own, &stored[key])),
        _ => *own == Data::from_json(stored).to_json(),
    }
}

/// Go's `omitempty`, which Helm sets on every field but a dependency's repository.
fn without_empty_fields(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_empty_fields).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(name, value)| {
                name == "repository" || ![json!(null), json!(false), json!(""), json!([]), json!({})].contains(value)
            })
            .map(
                |(name, value)| if name == "annotations" { (name, value) } else { (name, without_empty_fields(value)) },
            )
            .collect(),
        other => other,
    }
}
