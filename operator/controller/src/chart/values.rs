//! The user's values, from all their places, in k3s's order.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::{Options, Reason, SetValue, ValuesLayer, ValuesSource};
use becket_chart::Values;
use becket_cluster::Kind;
use data_encoding::HEXLOWER;
use serde_json::Value;

use super::Release;
use super::spec::{Spec, invalid};
use crate::pass::Pass;
use crate::setback::{Result, Retry, Setback};

#[derive(Default)]
pub(super) struct Gathered {
    pub all: Values,
    /// Without those whose updates are ignored, if there are any.
    followed: Option<Values>,
    /// Those that came from Secrets.
    pub secret: Vec<Value>,
}

impl Gathered {
    pub fn digest(&self) -> String {
        HEXLOWER.encode(&self.followed.as_ref().unwrap_or(&self.all).digest())
    }

    fn add(
        &mut self,
        merge: impl Fn(&mut Values) -> std::result::Result<(), becket_chart::Error>,
    ) -> std::result::Result<(), String> {
        self.followed.iter_mut().chain([&mut self.all]).try_for_each(merge).map_err(|error| error.to_string())
    }
}

impl Release<'_, '_> {
    pub(super) async fn gather_values(&mut self) -> Result<Gathered> {
        let (pass, Spec { chart, config, .. }) = (&mut *self.keeper.pass, &self.spec);
        let mut values = Gathered::default();
        add_layer(pass, &mut values, "", &chart.values, &chart.options).await?;
        if let Some(config) = config {
            add_layer(pass, &mut values, "the HelmChartConfig's ", &config.values, &config.options).await?;
        }
        add_set(&mut values, &chart.set).map_err(invalid)?;
        // The live objects still hold what those Secrets said before.
        if let Some(deployed) = &self.keeper.record.release.deployed {
            values.secret.iter().for_each(|file| pass.secrets.add_counterparts(file, &deployed.rendering.config));
        }
        Ok(values)
    }
}

async fn add_layer(
    pass: &mut Pass<'_>,
    values: &mut Gathered,
    whose: &str,
    layer: &ValuesLayer,
    options: &Options,
) -> Result<()> {
    values
        .add(|to| to.merge_yaml(&format!("{whose}valuesContent"), layer.values_content.as_bytes()))
        .map_err(invalid)?;
    if !layer.values.is_null() {
        values.add(|to| to.merge_json(&format!("{whose}values"), &layer.values)).map_err(invalid)?;
    }
    // k3s keeps a copy of the other fields in a Secret of this name.
    let copy = format!("chart-values-{}", pass.owner.name);
    let maps = options.values_config_maps.iter().map(|source| ("ConfigMap", source));
    let secrets = layer.values_secrets.iter().filter(|source| source.name != copy).map(|source| ("Secret", source));
    let sources: Vec<_> = maps.chain(secrets).filter(|(_, source)| !source.keys.is_empty()).collect();
    for (kind, source) in sources {
        add_source(pass, values, &Kind::core(kind), source).await?;
    }
    Ok(())
}

async fn add_source(pass: &mut Pass<'_>, values: &mut Gathered, kind: &Kind, source: &ValuesSource) -> Result<()> {
    let key = kind.key(&pass.owner.namespace, &source.name);
    let retry = if source.ignore_updates { Retry::Backoff } else { Retry::OnChange };
    let unavailable = |message: String| Setback::new(Reason::ValuesUnavailable, message).retry(retry);
    let object = if source.ignore_updates {
        values.followed.get_or_insert_with(|| values.all.clone());
        pass.context.client.get(&kind.at(&key)?).await?
    } else {
        let object = pass.read_input(kind, &key.namespace, &key.name).await?;
        Some(object.ok_or_else(|| unavailable(format!("{key} does not exist")))?)
    };
    for name in &source.keys {
        let origin = format!("{key}, key {name}");
        let text = match object.as_ref().and_then(|object| content(object, name)) {
            Some(text) => text,
            None if source.ignore_updates => continue,
            None => return Err(unavailable(format!("{key} has no key {name}"))),
        };
        if kind.name == "Secret" {
            let mut alone = Values::default();
            match alone.merge_yaml(&origin, &text) {
                Ok(()) => {
                    let file = alone.to_json();
                    pass.secrets.add_values(&file);
                    values.secret.push(file);
                }
                Err(_) => pass.secrets.add_words(&String::from_utf8_lossy(&text)),
            }
        }
        let merged = match source.ignore_updates {
            true => values.all.merge_yaml(&origin, &text).map_err(|error| error.to_string()),
            false => values.add(|to| to.merge_yaml(&origin, &text)),
        };
        merged.map_err(unavailable)?;
    }
    Ok(())
}

/// One key of a Secret or a ConfigMap.
pub(super) fn content(object: &Value, key: &str) -> Option<Vec<u8>> {
    let decoded = |field: &str| BASE64_STANDARD.decode(object[field][key].as_str()?).ok();
    match object["data"][key].as_str() {
        Some(text) if object["kind"] == "ConfigMap" => Some(text.into()),
        _ => decoded("data").or_else(|| decoded("binaryData")),
    }
}

/// k3s gives the typed entries to `--set`, and helm reads those before any `--set-string`.
fn add_set(values: &mut Gathered, set: &BTreeMap<String, SetValue>) -> std::result::Result<(), String> {
    let is_keyword = |text: &str| ["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let mut entries: Vec<_> = set
        .iter()
        .map(|(key, value)| match value {
            SetValue::Integer(number) => (true, key, number.to_string()),
            SetValue::Text(text) => (is_keyword(text), key, escape_commas(text)),
        })
        .collect();
    entries.sort_by_key(|(is_typed, ..)| !is_typed);
    entries.into_iter().try_for_each(|(is_typed, key, value)| {
        let assign = if is_typed { Values::set } else { Values::set_string };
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
            let mut values = Gathered::default();
            add_set(&mut values, &serde_json::from_value(json!({"x": given})).unwrap()).unwrap();
            assert_eq!(values.all.to_json(), json!({"x": expected}), "{given}");
        }
    }
}
