//! Which objects a patch is for.

use std::collections::BTreeMap;
use std::fmt;

use becket_api::PatchTarget;
use regex::Regex;
use serde_json::Value;

use crate::{ObjectKey, Selector};

pub(super) enum Target<'a> {
    Given {
        spec: &'a PatchTarget,
        kind: Regex,
        name: Regex,
        selector: Selector,
    },
    /// The object that a strategic merge patch names itself. With no `apiVersion` in the patch, any group will do.
    Named {
        key: ObjectKey,
        any_group: bool,
    },
}

impl<'a> Target<'a> {
    pub fn given(spec: &'a PatchTarget) -> Result<Self, String> {
        let selector = Selector::parse(&spec.label_selector)?;
        Ok(Self::Given { spec, kind: pattern("kind", &spec.kind)?, name: pattern("name", &spec.name)?, selector })
    }

    pub fn named_by(patch: &Value) -> Result<Self, String> {
        let key = ObjectKey::of(patch);
        if key.kind.is_empty() || key.name.is_empty() {
            return Err("a patch with no target needs its own kind and metadata.name".to_owned());
        }
        Ok(Self::Named { key, any_group: patch.get("apiVersion").is_none() })
    }

    pub fn selects(&self, object: &Value) -> bool {
        let found = ObjectKey::of(object);
        match self {
            _ if !object.is_object() => false,
            Self::Given { spec, kind, name, selector } => {
                kind.is_match(&found.kind) && name.is_match(&found.name) && {
                    let labels = labels(object);
                    selector.matches(&labels) && spec.labels.iter().all(|(name, value)| labels.get(name) == Some(value))
                }
            }
            // Charts often leave the namespace to the release.
            Self::Named { key, any_group } => {
                (key.kind == found.kind && key.name == found.name)
                    && (*any_group || key.group == found.group)
                    && (key.namespace.is_empty() || found.namespace.is_empty() || key.namespace == found.namespace)
            }
        }
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named { key, .. } => key.fmt(formatter),
            Self::Given { spec, .. } => {
                let labels: Vec<_> = spec.labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
                let labels = labels.join(",");
                let parts = [
                    ("kind", &spec.kind),
                    ("name", &spec.name),
                    ("labels", &labels),
                    ("labelSelector", &spec.label_selector),
                ];
                let given = parts.iter().filter(|(_, text)| !text.is_empty());
                let given: Vec<_> = given.map(|(field, text)| format!("{field}: {text:?}")).collect();
                write!(formatter, "the target {{{}}}", given.join(", "))
            }
        }
    }
}

/// As in kustomize, a kind or name is a regular expression that must match whole.
fn pattern(field: &str, text: &str) -> Result<Regex, String> {
    let anchored = if text.is_empty() { String::new() } else { format!("^(?:{text})$") };
    Regex::new(&anchored).map_err(|_| format!("target.{field}: {text:?} is neither a {field} nor a regular expression"))
}

fn labels(object: &Value) -> BTreeMap<String, String> {
    let all = object["metadata"]["labels"].as_object().into_iter().flatten();
    all.map(|(name, value)| (name.clone(), value.as_str().unwrap_or_default().to_owned())).collect()
}
