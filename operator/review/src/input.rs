//! The objects that one release is made from, and the lines on which they set its values.

use std::collections::HashMap;
use std::rc::Rc;

use becket_api::names::HELM_GROUP;
use becket_apply::redact::Secrets;
use becket_plan::{ObjectKey, Owner, kinds};
use becket_release::{Layer, OfflineRelease, Settings};
use becket_sops::EncryptedFields;

use crate::finding::{Finding, Place, Severity};
use crate::object::Manifest;

/// The HelmCharts, HelmChartConfigs, Secrets and ConfigMaps of a site.
pub(crate) type Inputs = HashMap<ObjectKey, Rc<Manifest>>;

pub(crate) struct Input {
    pub owner: Owner,
    pub chart: Rc<Manifest>,
    /// The config, and then each Secret and ConfigMap that the two name, as far as the site has them.
    pub others: Vec<Rc<Manifest>>,
    pub release: Result<OfflineRelease, becket_release::Error>,
}

impl Input {
    pub fn gather(chart: &Rc<Manifest>, inputs: &Inputs, settings: &Settings) -> Self {
        let ObjectKey { namespace, name, .. } = chart.namespaced_key();
        let config = inputs.get(&ObjectKey::new(HELM_GROUP, "HelmChartConfig", namespace, name));
        let mut body = chart.body();
        becket_plan::json::set(&mut body, &["metadata"], "namespace", namespace.as_str());
        let mut release = OfflineRelease::new(&body, config.map(|config| config.body()).as_ref(), settings);
        let mut others = Vec::from_iter(config.cloned());
        if let Ok(release) = &mut release {
            for key in release.values_sources().into_iter().map(|(key, _)| key).chain(release.credentials()) {
                others.extend(inputs.get(&key).inspect(|found| release.provide(&key, found.body())).cloned());
            }
        }
        Self { owner: Owner::chart(namespace, name), chart: chart.clone(), others, release }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Rc<Manifest>> {
        [&self.chart].into_iter().chain(&self.others)
    }

    /// A field of the HelmChart or its config that SOPS had encrypted, and that holds no values.
    pub fn encrypted_field(&self) -> Option<String> {
        self.objects().filter(|one| kinds::is_helm_resource(one.namespaced_key())).find_map(|resource| {
            let body = resource.body();
            let encrypted = EncryptedFields::of(&body).below("/spec").select(&body["spec"]);
            let mut fields = encrypted.as_object()?.keys();
            fields.find(|field| !["values", "valuesContent", "set"].contains(&field.as_str())).cloned()
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.objects().map(|one| &one.json).eq(other.objects().map(|one| &one.json))
    }

    /// The line on which this layer sets the value.
    pub fn place_of_value(&self, layer: &Layer, path: &[String]) -> Option<Place> {
        self.place_in(layer, &layer.field_of(path), layer.line_of(path))
    }

    /// `line` is one of the layer's own text.
    pub fn place_in(&self, layer: &Layer, field: &[String], line: Option<usize>) -> Option<Place> {
        let holder = self.objects().find(|one| *one.namespaced_key() == layer.holder)?;
        if layer.holder.group == HELM_GROUP {
            return holder.place(field, line);
        }
        let (body, key) = (holder.body(), field.first()?);
        let section =
            ["stringData", "binaryData", "data"].into_iter().find(|section| body[section].get(key).is_some())?;
        let is_encoded = section == if kinds::is_secret(&layer.holder) { "data" } else { "binaryData" };
        holder.place(&[section, key], line.filter(|_| !is_encoded))
    }

    /// With no place of its own, it points at the HelmChart.
    pub fn finding(&self, severity: Severity, place: Option<Place>, message: impl std::fmt::Display) -> Finding {
        let secrets = Secrets::default();
        self.objects().filter(|one| one.has_encrypted_fields()).for_each(|one| secrets.add_object(&one.body()));
        let message = secrets.hide(&message.to_string());
        Finding::new(severity, place.or_else(|| self.chart.start()), format!("{}: {message}", self.owner))
    }

    /// The line of the HelmChart's field that a message starts with, as in `timeout: ...`.
    pub fn place_of_field(&self, message: &str) -> Option<Place> {
        let field = message.strip_prefix("spec.").unwrap_or(message).split([':', '[']).next()?;
        self.chart.body()["spec"].get(field).and_then(|_| self.chart.place(&["spec", field], None))
    }
}
