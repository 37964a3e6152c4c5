//! Kinds, and where their objects are served.

use becket_plan::{ObjectKey, OwnerKind};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::Resource;
use kube::core::{ApiResource, DynamicObject, Request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

/// This is a stored format, as snapshots hold it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub api_version: String,
    pub name: String,
    pub plural: String,
    pub namespaced: bool,
}

/// A type of k8s-openapi's, or one of becket's own resources.
pub trait TypedResource: k8s_openapi::Metadata<Ty = ObjectMeta, Scope: Scope> + DeserializeOwned {}

impl<K: k8s_openapi::Metadata<Ty = ObjectMeta, Scope: Scope> + DeserializeOwned> TypedResource for K {}

pub trait Scope {
    const IS_NAMESPACED: bool;
}

impl Scope for NamespaceResourceScope {
    const IS_NAMESPACED: bool = true;
}

impl Scope for ClusterResourceScope {
    const IS_NAMESPACED: bool = false;
}

impl Kind {
    pub fn of<K: TypedResource>() -> Self {
        Self {
            api_version: K::API_VERSION.into(),
            name: K::KIND.into(),
            plural: K::URL_PATH_SEGMENT.into(),
            namespaced: <K::Scope as Scope>::IS_NAMESPACED,
        }
    }

    pub fn group(&self) -> &str {
        becket_plan::kinds::group_of(&self.api_version)
    }

    pub fn key(&self, namespace: &str, name: &str) -> ObjectKey {
        ObjectKey::new(self.group(), &self.name, if self.namespaced { namespace } else { "" }, name)
    }

    pub(crate) fn api_resource(&self) -> ApiResource {
        ApiResource {
            group: self.group().into(),
            version: self.api_version.rsplit('/').next().unwrap_or_default().into(),
            api_version: self.api_version.clone(),
            kind: self.name.clone(),
            plural: self.plural.clone(),
        }
    }

    /// The namespace as it goes into a URL. `None` is all namespaces, which an empty one stands for.
    pub(crate) fn scope<'a>(&self, namespace: &'a str) -> Result<Option<&'a str>, Error> {
        (self.namespaced && !namespace.is_empty()).then(|| segment(namespace)).transpose()
    }

    /// Builds requests about the objects of one namespace.
    pub(crate) fn requests(&self, namespace: &str) -> Result<Request, Error> {
        Ok(Request::new(DynamicObject::url_path(&self.api_resource(), self.scope(namespace)?)))
    }

    /// Builds requests about one object.
    pub(crate) fn requests_for(&self, key: &ObjectKey) -> Result<Request, Error> {
        segment(&key.name)?;
        self.requests(&key.namespace)
    }

    /// Whether the key's name and namespace can be those of an object.
    pub fn can_name(&self, key: &ObjectKey) -> bool {
        self.requests_for(key).is_ok()
    }
}

impl From<OwnerKind> for Kind {
    fn from(kind: OwnerKind) -> Self {
        match kind {
            OwnerKind::Addon => Self::of::<becket_api::Addon>(),
            OwnerKind::HelmChart => Self::of::<becket_api::HelmChart>(),
        }
    }
}

/// The server decodes a path before it routes, so escaping alone would let `x/status` or `..` reach another endpoint.
fn segment(name: &str) -> Result<&str, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::Name(name.to_owned()));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        let secrets = Kind::of::<Secret>();
        let key = secrets.key("n?", "a:b?c#d");
        let request = secrets.requests_for(&key).unwrap().get(&key.name, &Default::default()).unwrap();
        assert_eq!(request.uri(), "/api/v1/namespaces/n%3F/secrets/a:b%3Fc%23d");
        for name in ["", "..", "a/status", "a%2Fb"] {
            assert!(!secrets.can_name(&secrets.key("n", name)), "{name}");
        }
        assert!(!secrets.can_name(&secrets.key("../x", "a")));
    }
}
