//! Reading `ObjectMeta`, every field of which is optional.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

/// The metadata of an object that the server returned as JSON.
pub fn metadata_of(object: &Value) -> ObjectMeta {
    ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default()
}

/// A text field that is missing reads as empty.
pub trait MetadataExt {
    fn name(&self) -> &str;
    fn namespace(&self) -> &str;
    fn uid(&self) -> &str;
    fn resource_version(&self) -> &str;
    fn label(&self, name: &str) -> Option<&str>;
    fn annotation(&self, name: &str) -> Option<&str>;
    fn has_finalizer(&self, name: &str) -> bool;
    fn is_terminating(&self) -> bool;
    /// In seconds since the epoch.
    fn created_at(&self) -> Option<i64>;
    fn deleted_at(&self) -> Option<i64>;
    fn owner_uids(&self) -> impl Iterator<Item = &str>;
}

impl MetadataExt for ObjectMeta {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.uid.as_deref().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self.resource_version.as_deref().unwrap_or_default()
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.labels.as_ref()?.get(name).map(String::as_str)
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(name).map(String::as_str)
    }

    fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().flatten().any(|finalizer| finalizer == name)
    }

    fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    fn created_at(&self) -> Option<i64> {
        self.creation_timestamp.as_ref().map(|time| time.0.as_second())
    }

    fn deleted_at(&self) -> Option<i64> {
        self.deletion_timestamp.as_ref().map(|time| time.0.as_second())
    }

    fn owner_uids(&self) -> impl Iterator<Item = &str> {
        self.owner_references.iter().flatten().map(|owner| owner.uid.as_str())
    }
}
