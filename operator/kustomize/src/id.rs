//! What tells objects apart.

use std::fmt;

use crate::document::Field;
use crate::error::Error;
use crate::node::Node;

/// What kustomize has in place of a namespace for an object that can have none. A target's pattern can match it.
pub const CLUSTER_SCOPE: &str = "_non_namespaceable_";

/// A group, version and kind. Used as a filter, an empty part allows any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gvk {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Gvk {
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.to_owned(), version: version.to_owned(), kind: kind.to_owned() }
    }

    pub fn read(field: &Field) -> Result<Self, Error> {
        let part = |name| field.get(name).text().map(str::to_owned);
        Ok(Self { group: part("group")?, version: part("version")?, kind: part("kind")? })
    }

    pub fn allows(&self, other: &Self) -> bool {
        [(&self.kind, &other.kind), (&self.group, &other.group), (&self.version, &other.version)]
            .into_iter()
            .all(|(wanted, found)| wanted.is_empty() || wanted == found)
    }

    /// By the schema built into kustomize, which is that of Kubernetes 1.21. Every other kind counts as namespaced.
    fn is_cluster_scoped(&self) -> bool {
        let (versions, kinds): (&[&str], &[&str]) = match &*self.group {
            "" => (&["v1"], &["ComponentStatus", "Namespace", "Node", "NodeProxyOptions", "PersistentVolume"]),
            "flowcontrol.apiserver.k8s.io" => (&["v1beta1"], &["FlowSchema", "PriorityLevelConfiguration"]),
            "policy" => (&["v1beta1"], &["PodSecurityPolicy"]),
            group => (
                &["v1", "v1beta1"],
                match group {
                    "admissionregistration.k8s.io" => {
                        &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]
                    }
                    "apiextensions.k8s.io" => &["CustomResourceDefinition"],
                    "apiregistration.k8s.io" => &["APIService"],
                    "certificates.k8s.io" => &["CertificateSigningRequest"],
                    "networking.k8s.io" => &["IngressClass"],
                    "node.k8s.io" => &["RuntimeClass"],
                    "rbac.authorization.k8s.io" => &["ClusterRole", "ClusterRoleBinding"],
                    "scheduling.k8s.io" => &["PriorityClass"],
                    "storage.k8s.io" => &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"],
                    _ => &[],
                },
            ),
        };
        versions.contains(&&*self.version) && kinds.contains(&&*self.kind)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id {
    pub gvk: Gvk,
    pub name: String,
    /// As the object says it.
    pub namespace: String,
    /// The namespace that counts: `default` for none, or [`CLUSTER_SCOPE`].
    pub scope: String,
}

impl Id {
    pub fn of(object: &Node) -> Self {
        let gvk = Gvk::new(object.text_at(&["apiVersion"]), object.text_at(&["kind"]));
        let namespace = object.text_at(&["metadata", "namespace"]);
        let scope = if gvk.is_cluster_scoped() { CLUSTER_SCOPE } else { or_default(namespace) };
        let name = object.text_at(&["metadata", "name"]).to_owned();
        Self { gvk, name, namespace: namespace.to_owned(), scope: scope.to_owned() }
    }

    pub fn is_cluster_scoped(&self) -> bool {
        self.scope == CLUSTER_SCOPE
    }

    pub fn is_same_object(&self, other: &Self) -> bool {
        self.name == other.name && self.scope == other.scope && self.gvk == other.gvk
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{slash}{}", self.gvk.kind, self.namespace, self.name)
    }
}

pub fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}
