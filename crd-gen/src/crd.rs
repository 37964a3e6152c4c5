//! Reads parts of a CRD.

use serde_json::Value;

pub fn crd_file_name(crd: &Value) -> String {
    format!("{}.yaml", text(&crd["metadata"]["name"]))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The schema of a CRD's only version.
pub fn schema(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}
