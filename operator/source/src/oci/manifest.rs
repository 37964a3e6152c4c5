//! An image manifest or an image index, as far as becket reads them.

use std::collections::HashMap;

use serde::Deserialize;

use crate::archive::parse_digest;

#[derive(Default, Deserialize)]
pub struct Manifest {
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    /// Only in an image index.
    #[serde(default)]
    pub(super) manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    digest: String,
    annotations: Option<HashMap<String, String>>,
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
