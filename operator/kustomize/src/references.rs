//! Which local paths one kustomization names, whether or not it can be built.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::budget::Budget;
use crate::document::Document;
use crate::files::{Files, Loader};
use crate::kustomization::{FILE_NAMES, is_component};

/// Where a kustomization names paths. A list on the way stands for each of its items.
const PLACES: [&str; 25] = [
    "bases",
    "components",
    "configMapGenerator/env",
    "configMapGenerator/envs",
    "configMapGenerator/files",
    "configurations",
    "crds",
    "generators",
    "helmChartInflationGenerator/chartHome",
    "helmChartInflationGenerator/values",
    "helmCharts/additionalValuesFiles",
    "helmCharts/valuesFile",
    "helmGlobals/chartHome",
    "openapi/path",
    "patches",
    "patches/path",
    "patchesJson6902/path",
    "patchesStrategicMerge",
    "replacements/path",
    "resources",
    "secretGenerator/env",
    "secretGenerator/envs",
    "secretGenerator/files",
    "transformers",
    "validators",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct References {
    /// Files and folders, joined to the kustomization's folder and cleaned. They need not exist.
    pub paths: BTreeSet<PathBuf>,
    pub is_component: bool,
}

/// Does not follow what it finds. A file that cannot be read or parsed names nothing.
pub fn references(folder: &Path, files: &mut dyn Files) -> References {
    let budget = Budget::default();
    let (mut loader, mut found) = (Loader { files, budget: &budget }, References::default());
    let Ok(root) = loader.top(folder) else { return found };
    for name in FILE_NAMES {
        let Some(document) = loader.read(&root, name).ok().and_then(|file| Document::parse(file, &budget).ok()) else {
            continue;
        };
        found.is_component |= is_component(&document.top());
        for place in PLACES {
            let values = place.split('/').fold(vec![document.top().value], |values, name| {
                values.into_iter().flat_map(|value| one_or_many(&value[name])).collect()
            });
            // Some fields take either a path or the YAML itself.
            for text in values.into_iter().filter_map(Value::as_str).filter(|text| !is_inline(text)) {
                let entry = text.split_once('=').filter(|_| place.ends_with("/files")).map_or(text, |(_, path)| path);
                found.paths.extend(loader.locate(&root, entry));
            }
        }
    }
    found
}

/// Whether a field that takes either holds YAML, and not a path.
pub fn is_inline(text: &str) -> bool {
    text.contains('\n') || text.starts_with('{')
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
