//! `becket values`: which layer set each of a release's values, and what it overrode.

use std::collections::BTreeMap;

use becket_apply::redact::MASK;
use becket_chart::Defaults;
use becket_plan::Owner;
use becket_plan::json::descendants;
use becket_release::Layer;
use becket_sops::is_stand_in;
use becket_yaml::Outline;
use serde::Serialize;
use serde_json::Value;

use crate::finding::{Finding, Place};
use crate::site::Site;

/// One value as the templates get it. A list counts as one value, as a layer replaces it whole.
#[derive(Serialize)]
pub struct Explained {
    pub path: Vec<String>,
    #[serde(flatten)]
    pub setting: Setting,
    /// The strongest comes first.
    pub overrides: Vec<Setting>,
}

#[derive(Serialize)]
pub struct Setting {
    pub value: Value,
    pub layer: String,
    /// The layer is a `values.yaml` of the chart.
    #[serde(skip)]
    pub is_default: bool,
    #[serde(flatten)]
    pub place: Option<Place>,
}

impl Setting {
    /// The layer, with the file and line if they are known.
    pub fn origin(&self) -> String {
        self.place.as_ref().map_or_else(|| self.layer.clone(), |place| format!("{}, {place}", self.layer))
    }
}

/// What one layer has at a path. If a stronger layer replaces a map with something else, the paths differ.
pub(crate) struct Entry<'a> {
    pub layer: usize,
    pub path: Vec<String>,
    pub value: &'a Value,
}

/// Merges the layers, weakest first. For each value of the result, it gives what they had there, the winner last.
pub(crate) fn settings_by_path(layers: &[Value]) -> BTreeMap<Vec<String>, Vec<Entry<'_>>> {
    let mut merged: BTreeMap<Vec<String>, Vec<Entry<'_>>> = BTreeMap::new();
    for (layer, values) in layers.iter().enumerate() {
        let mut within: Option<Vec<String>> = None;
        for (path, value) in descendants(values) {
            if within.as_ref().is_some_and(|leaf| path.starts_with(leaf))
                || value.as_object().is_some_and(|map| !map.is_empty())
            {
                continue;
            }
            let below: Vec<_> = merged
                .range(path.clone()..)
                .map(|(known, _)| known.clone())
                .take_while(|known| known.starts_with(&path))
                .collect();
            // An empty map adds nothing to a map that is there.
            if value.is_object() && below.iter().any(|known| *known != path) {
                continue;
            }
            let above = (1..path.len()).filter_map(|length| path.get(..length)).map(<[_]>::to_vec);
            let mut entries: Vec<_> =
                above.chain(below).filter_map(|replaced| merged.remove(&replaced)).flatten().collect();
            entries.retain(|entry| !entry.value.is_object() && !entry.value.is_null() || entry.path == path);
            entries.push(Entry { layer, path: path.clone(), value });
            merged.insert(path.clone(), entries);
            within = Some(path);
        }
    }
    merged
}

/// `place_of` finds the line on which one of the user's layers sets a value, and `file_of` a local chart's file.
pub fn explain(
    defaults: &[Defaults],
    layers: &[Layer],
    shows_secrets: bool,
    place_of: impl Fn(&Layer, &[String]) -> Option<Place>,
    file_of: impl Fn(&str) -> Option<std::path::PathBuf>,
) -> Vec<Explained> {
    let nest = |one: &Defaults| {
        one.prefix.iter().rev().fold(one.values.clone(), |inner, key| Value::from_iter([(key.clone(), inner)]))
    };
    let values: Vec<_> = defaults.iter().map(nest).chain(Layer::values_of(layers)).collect();
    let outline = |one: &Defaults| Outline::read(&becket_yaml::decode_text(&one.file.data).ok()?).ok();
    let outlines: Vec<_> = defaults.iter().map(|one| outline(one).unwrap_or_default()).collect();
    let user_layer = |index: usize| layers.get(index.checked_sub(defaults.len())?);
    let setting = |Entry { layer, path, value }: &Entry<'_>, follows_secret: bool| match defaults
        .get(*layer)
        .zip(outlines.get(*layer))
    {
        Some((Defaults { prefix, file, .. }, documents)) => {
            let line = documents
                .iter()
                .rev()
                .find_map(|document| document.get(path.get(prefix.len()..)?))
                .map(|found| found.line);
            let place = file_of(&file.path)
                .map_or_else(|| Place { file: file.path.clone(), line }, |real| Place::new(&real, line));
            Some(Setting {
                value: (*value).clone(),
                layer: "the chart's default".into(),
                is_default: true,
                place: Some(place),
            })
        }
        None => {
            let layer = user_layer(*layer)?;
            let is_secret = layer.is_secret_at(path) || (layer.is_indexed() && follows_secret);
            let value = if is_secret && !shows_secrets && !value.as_str().is_some_and(is_stand_in) {
                MASK.into()
            } else {
                (*value).clone()
            };
            let place = place_of(layer, path);
            Some(Setting {
                value,
                layer: if place.is_some() { layer.name.clone() } else { layer.place_of(path) },
                is_default: false,
                place,
            })
        }
    };
    let explained = settings_by_path(&values).into_iter().filter_map(|(path, entries)| {
        let has_secret =
            entries.iter().any(|entry| user_layer(entry.layer).is_some_and(|layer| layer.is_secret_at(&entry.path)));
        let mut settings = entries.iter().rev().filter_map(|entry| setting(entry, has_secret));
        Some(Explained { path, setting: settings.next()?, overrides: settings.collect() })
    });
    explained.collect()
}

/// The HelmCharts of this name, each with its values, or else with why those are not known.
pub fn explain_in_site(
    site: &Site<'_>,
    name: &str,
    shows_secrets: bool,
) -> BTreeMap<Owner, Result<Vec<Explained>, Vec<Finding>>> {
    let named = site.releases.iter().filter(|(owner, _)| owner.name == name);
    let explained = named.map(|(owner, release)| {
        // Values that do not render are those that most need explaining.
        let layers = release
            .offline()
            .and_then(|offline| offline.layers().ok())
            .filter(|all| all.iter().all(|one| !one.values().is_null()));
        let defaults = release.chart.as_ref().and_then(|files| files.load().and_then(|chart| chart.defaults()).ok());
        let explained = layers.zip(defaults).map(|(layers, defaults)| {
            let file_of = |path: &str| release.chart.as_ref()?.file_of(path);
            explain(&defaults, &layers, shows_secrets, |layer, path| release.input.place_of_value(layer, path), file_of)
        });
        (owner.clone(), explained.ok_or_else(|| release.findings.clone()))
    });
    explained.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_merge_and_everything_else_replaces() {
        let layers = [
            json!({"a": {"b": 1, "c": 2}, "d": [1, 2], "e": {}, "f": 1, "g": {"h": 1}}),
            json!({"a": {"b": 3}, "d": [{"x": 1}], "e": {"y": 1}, "f": {"z": 1}, "g": null}),
            json!({"a": {}}),
        ];
        let merged = settings_by_path(&layers);
        let spelt =
            |entries: &[Entry<'_>]| entries.iter().map(|entry| entry.value.to_string()).collect::<Vec<_>>().join(" < ");
        let shown: Vec<_> =
            merged.iter().map(|(path, entries)| format!("{}: {}", path.join("."), spelt(entries))).collect();
        assert_eq!(shown, ["a.b: 1 < 3", "a.c: 2", r#"d: [1,2] < [{"x":1}]"#, "e.y: 1", "f.z: 1 < 1", "g: 1 < null"]);
    }
}
