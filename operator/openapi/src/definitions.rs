//! The schemas that an API server publishes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::schema::{Schema, Type};

const QUANTITY: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";
const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

/// This is a stored format, as snapshots hold it.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Definitions {
    /// The name of each kind's schema, by `apiVersion/Kind`.
    kinds: BTreeMap<String, String>,
    schemas: BTreeMap<String, Schema>,
}

impl Definitions {
    /// Adds one document from `/openapi/v3`.
    pub fn add(&mut self, document: &Value) {
        for (name, schema) in document["components"]["schemas"].as_object().into_iter().flatten() {
            for kind in schema["x-kubernetes-group-version-kind"].as_array().into_iter().flatten() {
                let parts = ["group", "version", "kind"].map(|part| kind[part].as_str().unwrap_or_default());
                self.kinds.insert(parts.join("/").trim_start_matches('/').into(), name.clone());
            }
            let schema = Schema::from_openapi(schema);
            self.schemas.insert(
                name.clone(),
                if name == QUANTITY { Schema { r#type: Type::Quantity, ..schema } } else { schema },
            );
        }
    }

    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&Schema> {
        self.named(self.kinds.get(&format!("{api_version}/{kind}"))?)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Schema> {
        self.schemas.get(name)
    }

    pub(crate) fn of_metadata(&self) -> Option<&Schema> {
        self.named(OBJECT_META)
    }
}
