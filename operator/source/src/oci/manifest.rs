//! An image manifest or an image index, as far as becket reads them.

use std::collections::HashMap;

use serde::Deserialize;

use crate::archive::parse_digest;

const CHART_LAYER_TYPES: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

#[derive(Default, Deserialize)]
pub struct Manifest {
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    /// Only in an image index.
    #[serde(default)]
    pub(super) manifests: Vec<Descriptor>,
    /// As the registry sent it.
    #[serde(skip)]
    pub(super) bytes: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    digest: String,
    #[serde(default)]
    pub(super) size: u64,
    annotations: Option<HashMap<String, String>>,
}

impl Manifest {
    pub(super) fn chart_layer(&self) -> Option<&Descriptor> {
        CHART_LAYER_TYPES.iter().find_map(|wanted| self.layers.iter().find(|layer| layer.media_type == *wanted))
    }
}

impl Descriptor {
    /// In hex. `None` for any other algorithm.
    pub fn sha256(&self) -> Option<String> {
        parse_digest(&self.digest)
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(name).map(String::as_str)
    }
}
