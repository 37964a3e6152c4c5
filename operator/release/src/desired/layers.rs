//! The places that the user's values come from, in k3s's order. Everything here is pure.

use std::collections::{BTreeMap, HashMap};

use becket_api::{HelmChartConfig, Options, SetValue, ValuesLayer, ValuesSource};
use becket_chart::Values;
use becket_cluster::Kind;
use becket_plan::json::{child_pointer, descendants};
use becket_plan::{ObjectKey, kinds};
use becket_sops::{EncryptedFields, Keys, is_stand_in};
use becket_yaml::Outline;
use serde_json::Value;

use crate::Error;
use crate::spec::Spec;

/// The keys of a Secret or a ConfigMap, decoded.
pub(crate) struct Data {
    pub entries: BTreeMap<String, Vec<u8>>,
    pub encrypted: EncryptedFields,
}

/// One file or field of values.
#[derive(Clone)]
pub struct Layer {
    /// How a message names it.
    pub name: String,
    /// The HelmChart, HelmChartConfig, Secret or ConfigMap that has it.
    pub holder: ObjectKey,
    /// The field of the holder that has it. For a Secret or a ConfigMap, the key alone.
    pub field: Vec<String>,
    pub(super) content: Content,
    /// A change to it causes an upgrade.
    pub(super) is_watched: bool,
    /// Which of its values come from a Secret, or were encrypted.
    pub(super) secret: EncryptedFields,
}

#[derive(Clone)]
pub(super) enum Content {
    Yaml(Vec<u8>),
    Json(Value),
    /// A text that is a whole SOPS file. With no key, it has no documents if even that text is encrypted.
    Decrypted {
        text: Vec<u8>,
        documents: Vec<Value>,
    },
    /// One entry of `set`.
    Set {
        key: String,
        value: String,
        is_typed: bool,
    },
}

impl Layer {
    /// Whether any part of the value at this path must be masked.
    pub fn is_secret_at(&self, path: &[String]) -> bool {
        self.secret.touch(&pointer(path))
    }

    /// Whether it was read with no key, so that some or all of its values are unknown.
    pub fn has_stand_ins(&self) -> bool {
        matches!(&self.content, Content::Decrypted { documents, .. } if documents.is_empty())
            || descendants(&self.values()).any(|(_, value)| value.as_str().is_some_and(is_stand_in))
    }

    /// What this layer alone sets. Null if it is not valid.
    pub fn values(&self) -> Value {
        let mut alone = Values::default();
        self.add_to(&mut alone).map_or(Value::Null, |()| alone.to_json())
    }

    /// Whether it sets one item of a list, and so keeps the other items that weaker layers have set.
    pub fn is_indexed(&self) -> bool {
        matches!(&self.content, Content::Set { key, .. } if key.contains('['))
    }

    /// What each of the layers sets. For an indexed one that is the whole list, as it leaves it.
    pub fn values_of(layers: &[Self]) -> Vec<Value> {
        let mut merged = Values::default();
        let values = |layer: &Self| {
            let mut own = layer.values();
            if layer.add_to(&mut merged).is_ok() && layer.is_indexed() {
                let list = descendants(&own).find(|(_, value)| value.is_array()).map(|(path, _)| path);
                let pointer = pointer(&list.unwrap_or_default());
                if let Some((own, whole)) = own.pointer_mut(&pointer).zip(merged.to_json().pointer_mut(&pointer)) {
                    *own = whole.take();
                }
            }
            own
        };
        layers.iter().map(values).collect()
    }

    /// For a layer that is a text, the line of that text which sets this value.
    pub fn line_of(&self, path: &[String]) -> Option<usize> {
        let (Content::Yaml(bytes) | Content::Decrypted { text: bytes, .. }) = &self.content else { return None };
        let documents = Outline::read(&becket_yaml::decode_text(bytes).ok()?).ok()?;
        Some(documents.iter().rev().find_map(|document| document.get(path))?.line)
    }

    /// The path of this value within the holder, as far as it is made of fields and not of text.
    pub fn field_of(&self, path: &[String]) -> Vec<String> {
        [&self.field[..], if matches!(self.content, Content::Json(_)) { path } else { &[] }].concat()
    }

    /// Where this layer sets the value, for someone who has the cluster but not the files.
    pub fn place_of(&self, path: &[String]) -> String {
        self.line_of(path).map_or_else(|| self.name.clone(), |line| format!("{}, line {line}", self.name))
    }

    pub(super) fn add_to(&self, values: &mut Values) -> Result<(), String> {
        match &self.content {
            Content::Yaml(text) => values.merge_yaml(&self.name, text).map_err(|error| error.to_string()),
            Content::Json(json) => values.merge_json(&self.name, json).map_err(|error| error.to_string()),
            Content::Decrypted { documents, .. } => documents
                .iter()
                .try_for_each(|one| values.merge_json(&self.name, one))
                .map_err(|error| error.to_string()),
            Content::Set { key, value, is_typed } => {
                let assign = if *is_typed { Values::set } else { Values::set_string };
                assign(values, &format!("{key}={}", escape_commas(value)))
                    .map_err(|cause| format!("{}: {cause}", self.name))
            }
        }
    }

    /// Decrypts a text that is a SOPS file of its own. `keys` is `None` for a tenant.
    fn decrypt(&mut self, keys: Option<&Keys>) -> Result<(), Error> {
        let Content::Yaml(bytes) = &self.content else { return Ok(()) };
        let Ok(text) = becket_yaml::decode_text(bytes) else { return Ok(()) };
        let documents = match keys.unwrap_or(&Keys::None).decrypt(&text) {
            Ok(Some(decrypted)) => decrypted.documents.into_iter().map(|one| one.value).collect(),
            Ok(None) if keys == Some(&Keys::StandIns) && is_stand_in(&text) => Vec::new(),
            Ok(None) => return Ok(()),
            Err(error) => {
                let for_tenant = "it is encrypted with SOPS, which becket decrypts only in a trusted namespace";
                let cause = keys.map_or_else(|| for_tenant.to_owned(), |_| error.to_string());
                // A key may be added, which changes no object.
                return Err(Error::Values { message: format!("{}: {cause}", self.name), is_watched: false });
            }
        };
        (self.content, self.secret) = (Content::Decrypted { text: bytes.clone(), documents }, EncryptedFields::all());
        Ok(())
    }

    /// A fault in a Secret or a ConfigMap is not one of the spec's.
    pub(super) fn fault(&self, message: String) -> Error {
        match kinds::is_helm_resource(&self.holder) {
            true => Error::InvalidSpec(message),
            false => Error::Values { message, is_watched: self.is_watched },
        }
    }
}

fn pointer(path: &[String]) -> String {
    path.iter().fold(String::new(), |at, key| child_pointer(&at, key))
}

/// The HelmChart and then its config, each with how a message names it.
fn resources(spec: &Spec) -> impl Iterator<Item = (&'static str, ObjectKey, &ValuesLayer, &Options)> {
    let key = Kind::of::<HelmChartConfig>().key(&spec.owner.namespace, &spec.owner.name);
    let config = spec.config.as_ref().map(|config| ("the HelmChartConfig's ", key, &config.values, &config.options));
    [("", spec.owner.key(), &spec.chart.values, &spec.chart.options)].into_iter().chain(config)
}

/// The Secrets and ConfigMaps that hold values, weakest first.
pub(crate) fn sources(spec: &Spec) -> Vec<(ObjectKey, &ValuesSource)> {
    resources(spec).flat_map(|(_, _, given, options)| sources_in(spec, given, options)).collect()
}

fn sources_in<'a>(spec: &Spec, given: &'a ValuesLayer, options: &'a Options) -> Vec<(ObjectKey, &'a ValuesSource)> {
    // k3s keeps a copy of the other fields in a Secret of this name, and that copy may be out of date.
    let copy = format!("chart-values-{}", spec.owner.name);
    let maps = options.values_config_maps.iter().map(|source| ("ConfigMap", source));
    let secrets = given.values_secrets.iter().filter(|source| source.name != copy).map(|source| ("Secret", source));
    let used = maps.chain(secrets).filter(|(_, source)| !source.keys.is_empty());
    used.map(|(kind, source)| (ObjectKey::new("", kind, &spec.owner.namespace, &source.name), source)).collect()
}

/// Weakest first. `found` has those of the `sources` that exist.
pub(crate) fn layers(spec: &Spec, found: &HashMap<ObjectKey, Data>, keys: Option<&Keys>) -> Result<Vec<Layer>, Error> {
    let mut layers = Vec::new();
    for ((whose, holder, given, options), encrypted) in resources(spec).zip(&spec.encrypted) {
        let inline = |field: &str, content| Layer {
            name: format!("{whose}{field}"),
            holder: holder.clone(),
            field: vec!["spec".into(), field.into()],
            content,
            is_watched: true,
            secret: encrypted.below(&format!("/spec/{field}")),
        };
        let ValuesLayer { values_content: text, values, .. } = given;
        layers.extend((!text.is_empty()).then(|| inline("valuesContent", Content::Yaml(text.clone().into()))));
        layers.extend((!values.is_null()).then(|| inline("values", Content::Json(values.clone()))));
        for (key, source) in sources_in(spec, given, options) {
            layers.extend(of_source(&key, source, found.get(&key))?);
        }
    }
    layers.extend(of_set(&spec.owner.key(), &spec.chart.set, &spec.encrypted[0].below("/spec/set")));
    layers.iter_mut().try_for_each(|layer| layer.decrypt(keys))?;
    Ok(layers)
}

fn of_source(key: &ObjectKey, source: &ValuesSource, data: Option<&Data>) -> Result<Vec<Layer>, Error> {
    let (mut layers, is_watched) = (Vec::new(), !source.ignore_updates);
    for name in &source.keys {
        let is_encrypted =
            |data: &Data| ["/data", "/binaryData"].iter().any(|at| data.encrypted.cover(&child_pointer(at, name)));
        match data.map(|data| data.entries.get(name)) {
            Some(Some(text)) => layers.push(Layer {
                name: format!("{key}, key {name}"),
                holder: key.clone(),
                field: vec![name.clone()],
                content: Content::Yaml(text.clone()),
                is_watched,
                secret: all_if(kinds::is_secret(key) || data.is_some_and(is_encrypted)),
            }),
            _ if source.ignore_updates => {}
            Some(None) => return Err(Error::Values { message: format!("{key} has no key {name}"), is_watched }),
            None => return Err(Error::Values { message: format!("{key} does not exist"), is_watched }),
        }
    }
    Ok(layers)
}

/// k3s passes integers and keywords with `--set`, and the rest with `--set-string`. helm reads every `--set` first.
fn of_set(holder: &ObjectKey, set: &BTreeMap<String, SetValue>, encrypted: &EncryptedFields) -> Vec<Layer> {
    let is_keyword = |text: &str| ["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let layer = |(key, value): (&String, &SetValue)| {
        let (is_typed, value) = match value {
            SetValue::Integer(number) => (true, number.to_string()),
            SetValue::Text(text) => (is_keyword(text), text.clone()),
        };
        Layer {
            name: format!("set[{key:?}]"),
            holder: holder.clone(),
            field: vec!["spec".into(), "set".into(), key.clone()],
            content: Content::Set { key: key.clone(), value, is_typed },
            is_watched: true,
            secret: all_if(encrypted.cover(&child_pointer("", key))),
        }
    };
    let mut layers: Vec<_> = set.iter().map(layer).collect();
    layers.sort_by_key(|layer| matches!(layer.content, Content::Set { is_typed: false, .. }));
    layers
}

fn all_if(is_secret: bool) -> EncryptedFields {
    if is_secret { EncryptedFields::all() } else { EncryptedFields::default() }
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
            let layers =
                of_set(&ObjectKey::default(), &serde_json::from_value(json!({"x": given})).unwrap(), &all_if(false));
            assert_eq!(layers[0].values(), json!({"x": expected}), "{given}");
        }
    }
}
