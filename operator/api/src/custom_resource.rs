//! A HelmChart, HelmChartConfig or Addon as the API server returns it.

use std::marker::PhantomData;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::names::{ADDON_API_VERSION, ADDON_GROUP, HELM_API_VERSION, HELM_GROUP};
use crate::{AddonSpec, HelmChartConfigSpec, HelmChartSpec, Status};

pub type HelmChart = CustomResource<HelmChartSpec>;
pub type HelmChartConfig = CustomResource<HelmChartConfigSpec>;
pub type Addon = CustomResource<AddonSpec>;

/// The spec is decoded on demand, so that a resource with a faulty one can still get a status and be deleted.
#[derive(Clone, Default, Deserialize)]
pub struct CustomResource<Spec> {
    pub metadata: ObjectMeta,
    #[serde(default, rename = "spec")]
    pub raw_spec: Value,
    #[serde(default, deserialize_with = "status_or_empty")]
    pub status: Status,
    #[serde(skip)]
    spec_type: PhantomData<Spec>,
}

impl<Spec: DeserializeOwned + Default> CustomResource<Spec> {
    /// The error names the field at fault.
    pub fn spec(&self) -> Result<Spec, String> {
        decode_fields(&self.raw_spec).map_err(|cause| format!("spec.{cause}"))
    }
}

/// Another controller may have written the status. One that becket cannot read is simply replaced.
fn status_or_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Status, D::Error> {
    Ok(Status::deserialize(Value::deserialize(deserializer)?).unwrap_or_default())
}

/// Decodes a map. The error starts with the name of the field at fault.
pub fn decode_fields<T: DeserializeOwned + Default>(fields: &Value) -> Result<T, String> {
    let Some(map) = fields.as_object() else { return Ok(T::default()) };
    // serde loses the path of a flattened field, so each field is tried alone.
    let fault_in =
        |(name, value): (&String, &Value)| Some(format!("{name}: {}", T::deserialize(json!({name: value})).err()?));
    T::deserialize(fields).map_err(|error| map.iter().find_map(fault_in).unwrap_or_else(|| error.to_string()))
}

macro_rules! served_as {
    ($resource:ident, $group:expr, $api_version:expr, $plural:literal) => {
        impl k8s_openapi::Resource for $resource {
            const API_VERSION: &'static str = $api_version;
            const GROUP: &'static str = $group;
            const KIND: &'static str = stringify!($resource);
            const VERSION: &'static str = "v1";
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = NamespaceResourceScope;
        }
    };
}

served_as!(HelmChart, HELM_GROUP, HELM_API_VERSION, "helmcharts");
served_as!(HelmChartConfig, HELM_GROUP, HELM_API_VERSION, "helmchartconfigs");
served_as!(Addon, ADDON_GROUP, ADDON_API_VERSION, "addons");

impl<Spec> k8s_openapi::Metadata for CustomResource<Spec>
where
    Self: k8s_openapi::Resource,
{
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
