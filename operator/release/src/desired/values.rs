//! Merging the user's values from all their layers. Everything here is pure.

use std::collections::HashMap;

use becket_apply::redact::Secrets;
use becket_chart::{Chart, Values};
use becket_plan::ObjectKey;
use becket_sops::{Ciphertext, Keys};
use data_encoding::HEXLOWER;
use serde_json::{Value, json};

use super::layers::{Content, Data, Layer, layers};
use crate::Error;
use crate::spec::Spec;

#[derive(Default)]
pub struct MergedValues {
    pub all: Values,
    /// The same without the sources that have `ignoreUpdates`, if there are any.
    watched: Option<Values>,
    /// The values that came from Secrets or were encrypted, file by file.
    pub(crate) secret: Vec<Value>,
    /// Weakest first.
    pub layers: Vec<Layer>,
}

impl MergedValues {
    /// A change to this causes an upgrade.
    pub fn digest(&self) -> String {
        HEXLOWER.encode(&self.watched.as_ref().unwrap_or(&self.all).digest())
    }

    fn add(&mut self, layer: &Layer, secrets: &Secrets) -> Result<(), String> {
        let ciphertext = match &layer.content {
            Content::Yaml(text) => Ciphertext::find_in_file(text),
            Content::Json(values) => Ciphertext::find(values),
            Content::Decrypted { documents, .. } => documents.iter().find_map(Ciphertext::find),
            Content::Set { key, value, .. } => Ciphertext::find(&json!({key: value})),
        };
        refuse(&layer.name, ciphertext)?;
        if !layer.secret.is_empty() {
            match (layer.secret.select(&layer.values()), &layer.content) {
                (Value::Null, Content::Yaml(text)) => secrets.add_words(&String::from_utf8_lossy(text)),
                (Value::Null, Content::Set { value, .. }) => secrets.add_words(value),
                (file, _) => {
                    secrets.add_input(&file);
                    self.secret.push(file);
                }
            }
        }
        if !layer.is_watched {
            self.watched.get_or_insert_with(|| self.all.clone());
        }
        let watched = self.watched.as_mut().filter(|_| layer.is_watched);
        watched.into_iter().chain([&mut self.all]).try_for_each(|values| layer.add_to(values))
    }
}

/// `found` has those of the values' Secrets and ConfigMaps that exist. What is secret is added to `secrets`.
pub(crate) fn merge(
    spec: &Spec,
    found: &HashMap<ObjectKey, Data>,
    keys: Option<&Keys>,
    secrets: &Secrets,
) -> Result<MergedValues, Error> {
    let (mut values, layers) = (MergedValues::default(), layers(spec, found, keys)?);
    secrets.add_decrypted(&spec.decrypted);
    for layer in &layers {
        values.add(layer, secrets).map_err(|message| layer.fault(message))?;
    }
    Ok(MergedValues { layers, ..values })
}

/// For a local chart, whose files may be encrypted like the others in its directory.
pub(crate) fn refuse_encrypted_chart(spec: &Spec, chart: &Chart) -> Result<(), Error> {
    let mut files = chart.files().iter().filter(|file| is_values_or_template(&file.path));
    files
        .try_for_each(|file| refuse(&file.path, Ciphertext::find_in_file(&file.data)))
        .map_err(|cause| Error::Values { message: format!("chart {}: {cause}", spec.chart.chart), is_watched: false })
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

#[cfg(test)]
mod tests {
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
}
