//! Merging the user's values from all their places, in k3s's order. Everything here is pure.

use std::collections::{BTreeMap, HashMap};

use becket_api::{Options, SetValue, ValuesLayer, ValuesSource};
use becket_apply::redact::Secrets;
use becket_chart::{Chart, Values};
use becket_directory::Ciphertext;
use becket_plan::{ObjectKey, kinds};
use data_encoding::HEXLOWER;
use serde_json::Value;

use crate::Error;
use crate::spec::Spec;

/// The keys of a Secret or a ConfigMap, decoded.
pub(crate) type Data = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub(crate) struct MergedValues {
    pub all: Values,
    /// The same without the sources that have `ignoreUpdates`, if there are any.
    watched: Option<Values>,
    /// The values files that came from Secrets.
    pub secret: Vec<Value>,
}

impl MergedValues {
    /// A change to this causes an upgrade.
    pub fn digest(&self) -> String {
        HEXLOWER.encode(&self.watched.as_ref().unwrap_or(&self.all).digest())
    }

    fn add(&mut self, merge: impl Fn(&mut Values) -> Result<(), becket_chart::Error>) -> Result<(), String> {
        self.watched.iter_mut().chain([&mut self.all]).try_for_each(merge).map_err(|error| error.to_string())
    }
}

/// The HelmChart's values and then its config's, each with how a message names it.
fn layers(spec: &Spec) -> impl Iterator<Item = (&'static str, &ValuesLayer, &Options)> {
    let config = spec.config.as_ref().map(|config| ("the HelmChartConfig's ", &config.values, &config.options));
    [("", &spec.chart.values, &spec.chart.options)].into_iter().chain(config)
}

/// The Secrets and ConfigMaps that hold values, weakest first.
pub(crate) fn sources(spec: &Spec) -> Vec<(ObjectKey, &ValuesSource)> {
    layers(spec).flat_map(|(_, layer, options)| sources_in(spec, layer, options)).collect()
}

fn sources_in<'a>(spec: &Spec, layer: &'a ValuesLayer, options: &'a Options) -> Vec<(ObjectKey, &'a ValuesSource)> {
    // k3s keeps a copy of the other fields in a Secret of this name, and that copy may be out of date.
    let copy = format!("chart-values-{}", spec.owner.name);
    let maps = options.values_config_maps.iter().map(|source| ("ConfigMap", source));
    let secrets = layer.values_secrets.iter().filter(|source| source.name != copy).map(|source| ("Secret", source));
    let used = maps.chain(secrets).filter(|(_, source)| !source.keys.is_empty());
    used.map(|(kind, source)| (ObjectKey::new("", kind, &spec.owner.namespace, &source.name), source)).collect()
}

/// `found` has those of the `sources` that exist. What comes from a Secret is added to `secrets`.
pub(crate) fn merge(spec: &Spec, found: &HashMap<ObjectKey, Data>, secrets: &Secrets) -> Result<MergedValues, Error> {
    let mut values = MergedValues::default();
    for (whose, layer, options) in layers(spec) {
        add_inline(&mut values, whose, layer).map_err(Error::InvalidSpec)?;
        for (key, source) in sources_in(spec, layer, options) {
            let unavailable = |message| Error::Values { message, is_watched: !source.ignore_updates };
            add_source(&mut values, &key, source, found.get(&key), secrets).map_err(unavailable)?;
        }
    }
    add_set(&mut values, &spec.chart.set).map_err(Error::InvalidSpec)?;
    Ok(values)
}

/// For a local chart, whose files may be encrypted like the others in its directory.
pub(super) fn refuse_encrypted_chart(chart: &Chart) -> Result<(), String> {
    chart
        .files()
        .iter()
        .filter(|file| is_values_or_template(&file.path))
        .try_for_each(|file| refuse(&file.path, Ciphertext::find_in_file(&file.data)))
}

/// Of the chart or of a subchart. Other files are data, which a pod may decrypt.
fn is_values_or_template(path: &str) -> bool {
    match path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        Some((_, within)) => is_values_or_template(within),
        None => path == "values.yaml" || path.starts_with("templates/"),
    }
}

fn refuse(origin: &str, found: Option<Ciphertext>) -> Result<(), String> {
    found.map_or(Ok(()), |ciphertext| Err(format!("{origin}: {ciphertext}")))
}

fn add_inline(values: &mut MergedValues, whose: &str, layer: &ValuesLayer) -> Result<(), String> {
    let (origin, content) = (format!("{whose}valuesContent"), layer.values_content.as_bytes());
    refuse(&origin, Ciphertext::find_in_file(content))?;
    values.add(|to| to.merge_yaml(&origin, content))?;
    if !layer.values.is_null() {
        let origin = format!("{whose}values");
        refuse(&origin, Ciphertext::find(&layer.values))?;
        values.add(|to| to.merge_json(&origin, &layer.values))?;
    }
    Ok(())
}

fn add_source(
    values: &mut MergedValues,
    key: &ObjectKey,
    source: &ValuesSource,
    data: Option<&Data>,
    secrets: &Secrets,
) -> Result<(), String> {
    if source.ignore_updates {
        values.watched.get_or_insert_with(|| values.all.clone());
    } else if data.is_none() {
        return Err(format!("{key} does not exist"));
    }
    for name in &source.keys {
        let origin = format!("{key}, key {name}");
        let text = match data.and_then(|data| data.get(name)) {
            Some(text) => text,
            None if source.ignore_updates => continue,
            None => return Err(format!("{key} has no key {name}")),
        };
        refuse(&origin, Ciphertext::find_in_file(text))?;
        if kinds::is_secret(key) {
            let mut alone = Values::default();
            match alone.merge_yaml(&origin, text) {
                Ok(()) => {
                    let file = alone.to_json();
                    secrets.add_values(&file);
                    values.secret.push(file);
                }
                Err(_) => secrets.add_words(&String::from_utf8_lossy(text)),
            }
        }
        if source.ignore_updates {
            values.all.merge_yaml(&origin, text).map_err(|error| error.to_string())?;
        } else {
            values.add(|to| to.merge_yaml(&origin, text))?;
        }
    }
    Ok(())
}

/// k3s passes integers and keywords with `--set`, and the rest with `--set-string`. helm reads every `--set` first.
fn add_set(values: &mut MergedValues, set: &BTreeMap<String, SetValue>) -> Result<(), String> {
    let is_keyword = |text: &str| ["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let mut entries: Vec<_> = set
        .iter()
        .map(|(key, value)| match value {
            SetValue::Integer(number) => (true, key, number.to_string()),
            SetValue::Text(text) => (is_keyword(text), key, text.clone()),
        })
        .collect();
    refuse("set", Ciphertext::find(&entries.iter().map(|(_, key, value)| (*key, value.as_str())).collect()))?;
    entries.sort_by_key(|(is_typed, ..)| !is_typed);
    entries.into_iter().try_for_each(|(is_typed, key, value)| {
        let assign = if is_typed { Values::set } else { Values::set_string };
        let value = escape_commas(&value);
        values.add(|to| assign(to, &format!("{key}={value}"))).map_err(|cause| format!("set[{key:?}]: {cause}"))
    })
}

fn escape_commas(text: &str) -> String {
    let (mut escaped, mut follows_backslash) = (String::with_capacity(text.len()), false);
    for character in text.chars() {
        if character == ',' && !follows_backslash {
            escaped.push('\\');
        }
        escaped.push(character);
        follows_backslash = character == '\\' && !follows_backslash;
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_values_and_templates_of_a_chart_must_be_plain() {
        for (path, expected) in [
            ("values.yaml", true),
            ("templates/db/secret.yaml", true),
            ("charts/a/charts/b/values.yaml", true),
            ("secrets.yaml", false),
            ("files/values.yaml", false),
        ] {
            assert_eq!(is_values_or_template(path), expected, "{path}");
        }
    }

    #[test]
    fn set_is_typed_as_k3s_types_it() {
        for (given, expected) in [
            (json!(3), json!(3)),
            (json!("3"), json!("3")),
            (json!("TRUE"), json!(true)),
            (json!("null"), json!(null)),
            (json!("a,b"), json!("a,b")),
            (json!(r"a\,b"), json!("a,b")),
            (json!(r"a\\,b"), json!(r"a\,b")),
            (json!("{a,b}"), json!(["a,b"])),
            (json!(r"a\b"), json!("ab")),
        ] {
            let mut values = MergedValues::default();
            add_set(&mut values, &serde_json::from_value(json!({"x": given})).unwrap()).unwrap();
            assert_eq!(values.all.to_json(), json!({"x": expected}), "{given}");
        }
    }
}
