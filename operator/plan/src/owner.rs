//! Who owns objects, and the marks that say so.

use std::fmt;

use becket_api::names::{
    ADDON_API_VERSION, BECKET, HELM_API_VERSION, MANAGED_BY, OWNER, RELEASE_NAME, RELEASE_NAMESPACE, SYSTEM_NAMESPACE,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{annotation, fingerprint, label, set, uid};
use crate::{ObjectKey, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub enum OwnerKind {
    Addon,
    HelmChart,
}

impl OwnerKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Addon => "Addon",
            Self::HelmChart => "HelmChart",
        }
    }

    /// The kind of the owner that has this value of the owner label.
    pub fn of_id(id: &str) -> Option<Self> {
        let prefix = id.split('-').next()?;
        [Self::Addon, Self::HelmChart].into_iter().find(|kind| kind.name().eq_ignore_ascii_case(prefix))
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::Addon => ADDON_API_VERSION,
            Self::HelmChart => HELM_API_VERSION,
        }
    }
}

/// A HelmChart or an Addon. It is known by name, not UID, so one that is deleted and comes back is the same owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Owner {
    pub kind: OwnerKind,
    pub namespace: String,
    pub name: String,
}

impl Owner {
    pub fn chart(namespace: &str, name: &str) -> Self {
        Self { kind: OwnerKind::HelmChart, namespace: namespace.into(), name: name.into() }
    }

    pub fn addon(name: &str) -> Self {
        Self { kind: OwnerKind::Addon, namespace: SYSTEM_NAMESPACE.into(), name: name.into() }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(kinds::group_of(self.kind.api_version()), self.kind.name(), &self.namespace, &self.name)
    }

    /// The value of the owner label: readable, distinct, and valid both as a label and in a Secret's name.
    pub fn id(&self) -> String {
        let readable: String = self
            .name
            .chars()
            .take(36)
            .map(|c| if c.is_ascii_lowercase() || c.is_ascii_digit() { c } else { '-' })
            .collect();
        let distinct = fingerprint(self.kind.name(), &json!([self.namespace, self.name]));
        format!("{}-{readable}-{distinct:016x}", self.kind.name().to_lowercase())
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
}

impl ReleaseId {
    /// The release that an object's Helm annotations name.
    pub fn of(object: &Value) -> Option<Self> {
        Some(Self {
            namespace: annotation(object, RELEASE_NAMESPACE)?.into(),
            name: annotation(object, RELEASE_NAME)?.into(),
        })
    }
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

/// How one owner marks its objects and knows them again.
#[derive(Clone, Debug)]
pub struct Identity {
    pub id: String,
    pub release: Option<ReleaseId>,
}

impl Identity {
    pub fn new(owner: &Owner, release: Option<ReleaseId>) -> Self {
        Self { id: owner.id(), release }
    }

    /// A release's objects are applied as `helm`, so that the real helm can take over without conflicts.
    pub fn field_manager(&self) -> &'static str {
        if self.release.is_some() { "helm" } else { BECKET }
    }

    pub fn mark(&self, object: &mut Value) {
        set(object, &["metadata", "labels"], OWNER, self.id.as_str());
        if let Some(release) = &self.release {
            set(object, &["metadata", "labels"], MANAGED_BY, "Helm");
            set(object, &["metadata", "annotations"], RELEASE_NAME, release.name.as_str());
            set(object, &["metadata", "annotations"], RELEASE_NAMESPACE, release.namespace.as_str());
        }
    }

    /// Whether a live object is this owner's. Helm 4 and people strip the label, so it is not the only sign.
    /// `known_uid` is the one in the owner's inventory.
    pub fn holds(&self, live: &Value, known_uid: Option<&str>) -> bool {
        match label(live, OWNER) {
            Some(id) => id == self.id,
            None => match ReleaseId::of(live) {
                Some(release) => self.release.as_ref() == Some(&release),
                None => known_uid == Some(uid(live)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_distinct_label_values() {
        let long = "a.".repeat(126) + "a";
        let owners = [
            Owner::chart("x", &long),
            Owner::chart("y", &long),
            Owner::addon("a.b"),
            Owner::addon("a-b"),
            Owner::chart("kube-system", "a-b"),
        ];
        let ids: std::collections::BTreeSet<_> = owners.iter().map(Owner::id).collect();
        assert_eq!(ids.len(), owners.len());
        assert!(ids.iter().all(|id| id.len() <= 63 && id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')));
    }
}
