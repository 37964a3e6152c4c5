//! What becket knows about kinds.

use becket_api::names::HELM_GROUP;

use crate::ObjectKey;
pub use crate::key::group_of;

pub const CRD_GROUP: &str = "apiextensions.k8s.io";
pub const CRD: &str = "CustomResourceDefinition";
pub const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
pub const AGGREGATION_GROUP: &str = "apiregistration.k8s.io";
pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// The suffix alone does not tell: `gateway.networking.k8s.io` and `snapshot.storage.k8s.io` are CRDs.
const BUILT_IN_GROUPS: [&str; 18] = [
    "",
    ADMISSION_GROUP,
    CRD_GROUP,
    AGGREGATION_GROUP,
    "apps",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    RBAC_GROUP,
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

pub fn is_built_in(group: &str) -> bool {
    BUILT_IN_GROUPS.contains(&group)
}

pub fn is_crd(key: &ObjectKey) -> bool {
    key.is(CRD_GROUP, CRD)
}

pub fn is_secret(key: &ObjectKey) -> bool {
    key.is("", "Secret")
}

pub fn is_namespace(key: &ObjectKey) -> bool {
    key.is("", "Namespace")
}

pub fn is_claim_or_volume(key: &ObjectKey) -> bool {
    key.is("", "PersistentVolumeClaim") || key.is("", "PersistentVolume")
}

/// A HelmChart or a HelmChartConfig.
pub fn is_helm_resource(key: &ObjectKey) -> bool {
    key.group == HELM_GROUP
}

/// The kinds that Kubernetes' own controllers make for an object.
pub fn dependent_kinds(key: &ObjectKey) -> &'static [&'static str] {
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") => &["ReplicaSet"],
        ("apps", "StatefulSet" | "DaemonSet") => &["Pod", "ControllerRevision"],
        ("apps", "ReplicaSet") | ("batch", "Job") | ("", "ReplicationController") => &["Pod"],
        ("batch", "CronJob") => &["Job"],
        ("", "Service") => &["EndpointSlice"],
        _ => &[],
    }
}

/// Claims, volumes and Namespaces: deleting one destroys what no manifest can bring back.
pub fn is_storage(key: &ObjectKey) -> bool {
    is_claim_or_volume(key) || is_namespace(key)
}

/// What a repair never deletes.
pub fn holds_data(key: &ObjectKey) -> bool {
    is_storage(key) || is_secret(key) || is_crd(key) || !is_built_in(&key.group)
}

/// The pointer to the pod's metadata and spec, for the kinds that run pods.
pub fn pod_template(key: &ObjectKey) -> Option<&'static str> {
    match (key.group.as_str(), key.kind.as_str()) {
        ("", "Pod") => Some(""),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => Some("/spec/template"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        _ => None,
    }
}
