//! Foretelling from two manifests whether the API server would refuse to patch the one into the other.
//!
//! The operator never uses this, as it asks the server. It is for `becket diff --base`, which has none.

use serde_json::Value;

use crate::filled::quantity;
use crate::json::{self, child_pointer, text};
use crate::{ObjectKey, kinds};

/// The fields of built-in kinds that cannot change, by group and kind.
const FIXED: [(&str, &str, &[&str]); 17] = [
    (
        "",
        "PersistentVolumeClaim",
        &["/spec/accessModes", "/spec/storageClassName", "/spec/volumeMode", "/spec/selector"],
    ),
    ("", "Pod", &["/spec"]),
    ("", "ResourceQuota", &["/spec/scopes"]),
    ("", "Secret", &["/type"]),
    ("apps", "DaemonSet", &["/spec/selector"]),
    ("apps", "Deployment", &["/spec/selector"]),
    ("apps", "ReplicaSet", &["/spec/selector"]),
    (
        "apps",
        "StatefulSet",
        &["/spec/selector", "/spec/serviceName", "/spec/podManagementPolicy", "/spec/volumeClaimTemplates"],
    ),
    (
        "batch",
        "Job",
        &["/spec/template", "/spec/selector", "/spec/completions", "/spec/completionMode", "/spec/podFailurePolicy"],
    ),
    ("discovery.k8s.io", "EndpointSlice", &["/addressType"]),
    ("networking.k8s.io", "IngressClass", &["/spec/controller"]),
    ("node.k8s.io", "RuntimeClass", &["/handler"]),
    (kinds::RBAC_GROUP, "ClusterRoleBinding", &["/roleRef"]),
    (kinds::RBAC_GROUP, "RoleBinding", &["/roleRef"]),
    ("scheduling.k8s.io", "PriorityClass", &["/value", "/preemptionPolicy"]),
    ("storage.k8s.io", "CSIDriver", &["/spec/attachRequired", "/spec/volumeLifecycleModes"]),
    ("storage.k8s.io", "StorageClass", &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]),
];

/// What may change in a Pod's spec all the same.
const FREE_IN_POD: [&str; 4] = ["image", "tolerations", "activeDeadlineSeconds", "schedulingGates"];

/// Writing one of these out changes nothing.
const DEFAULTS: [(&str, &str); 13] = [
    ("apiGroup", kinds::RBAC_GROUP),
    ("apiVersion", "v1"),
    ("completionMode", "NonIndexed"),
    ("dnsPolicy", "ClusterFirst"),
    ("kind", "PersistentVolumeClaim"),
    ("podManagementPolicy", "OrderedReady"),
    ("preemptionPolicy", "PreemptLowerPriority"),
    ("protocol", "TCP"),
    ("reclaimPolicy", "Delete"),
    ("restartPolicy", "Always"),
    ("type", "Opaque"),
    ("volumeBindingMode", "Immediate"),
    ("volumeMode", "Filesystem"),
];

#[derive(Debug, PartialEq)]
pub enum Forecast {
    Accepted,
    /// With the field that cannot change, such as `spec.selector`.
    Rejected(String),
    /// With what the answer depends on.
    Unknown(&'static str),
}

pub fn forecast_patch(key: &ObjectKey, before: &Value, after: &Value) -> Forecast {
    let free: &[&str] = if key.is("", "Pod") { &FREE_IN_POD } else { &[] };
    let differs = |pointer: &str| significant(before, pointer, free) != significant(after, pointer, free);
    let listed = FIXED.iter().filter(|(group, kind, _)| key.is(group, kind)).flat_map(|(.., fields)| *fields);
    let is_frozen = before["immutable"] == true && (kinds::is_secret(key) || key.is("", "ConfigMap"));
    let frozen = ["/data", "/binaryData", "/immutable"].iter().filter(|_| is_frozen);
    if let Some(pointer) = listed.chain(frozen).find(|pointer| differs(pointer)) {
        return Forecast::Rejected(json::tokens(pointer).join("."));
    }
    match (key.group.as_str(), key.kind.as_str()) {
        ("", "Service") => forecast_service(before, after),
        ("", "PersistentVolumeClaim") if differs("/spec") => {
            Forecast::Unknown("a claim can only grow, and only if it is bound and its StorageClass allows that")
        }
        ("", "PersistentVolume") if differs("/spec") => Forecast::Unknown("a volume's source cannot change"),
        (kinds::CRD_GROUP, kinds::CRD) if differs("/spec/scope") => Forecast::Rejected("spec.scope".into()),
        (kinds::CRD_GROUP, kinds::CRD) if versions(before).any(|old| versions(after).all(|new| new != old)) => {
            Forecast::Unknown("a version cannot be removed while resources are stored in it")
        }
        _ => Forecast::Accepted,
    }
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    json::items(crd, "/spec/versions").iter().map(|version| &version["name"])
}

fn forecast_service(before: &Value, after: &Value) -> Forecast {
    let [(old_type, old), (new_type, new)] =
        [before, after].map(|one| (text(one, "/spec/type"), text(one, "/spec/clusterIP")));
    let needs_address = matches!(new_type, "NodePort" | "LoadBalancer");
    match (old, new) {
        _ if old_type == "ExternalName" || new_type == "ExternalName" || old == new => Forecast::Accepted,
        // An address that the manifest leaves out stays as it is.
        (old, "") if old != "None" || !needs_address => Forecast::Accepted,
        ("", new) if new != "None" => Forecast::Unknown("spec.clusterIP must be the address that the Service has"),
        _ => Forecast::Rejected("spec.clusterIP".into()),
    }
}

/// Each scalar at or below the pointer, apart from those that are empty, default, or under one of the `free` keys.
fn significant(object: &Value, pointer: &str, free: &[&str]) -> Vec<(String, Value)> {
    let (mut found, mut unread) =
        (Vec::new(), Vec::from_iter(object.pointer(pointer).map(|at| (pointer.to_owned(), at))));
    while let Some((pointer, value)) = unread.pop() {
        let name = pointer.rsplit('/').next().unwrap_or_default();
        match value {
            _ if free.contains(&name) => {}
            Value::Object(fields) => {
                unread.extend(fields.iter().map(|(key, field)| (child_pointer(&pointer, key), field)))
            }
            Value::Array(items) => {
                unread.extend(items.iter().enumerate().map(|(at, item)| (format!("{pointer}/{at}"), item)))
            }
            Value::Null => {}
            Value::String(text) if text.is_empty() || DEFAULTS.contains(&(name, text)) => {}
            Value::Bool(true) if name == "attachRequired" => {}
            _ if name == "completions" && *value == 1 && object.pointer("/spec/parallelism").is_none() => {}
            _ => {
                let amount = quantity(value).filter(|_| pointer.contains("/resources/"));
                found.push((pointer, amount.map_or_else(|| value.clone(), Value::from)));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn writing_out_a_default_or_changing_what_may_change_is_accepted() {
        let claims = |spec| json!({"spec": {"volumeClaimTemplates": [{"spec": spec}]}});
        let pod = |container| json!({"spec": {"containers": [container]}});
        let sized = |size| claims(json!({"resources": {"requests": {"storage": size}}}));
        for (group, kind, before, after, field) in [
            ("apps", "StatefulSet", sized("1Gi"), sized("1024Mi"), None),
            ("batch", "Job", json!({"spec": {}}), json!({"spec": {"completions": 1}}), None),
            ("", "Secret", json!({}), json!({"type": "Opaque"}), None),
            ("", "Secret", json!({"data": {"a": "1"}}), json!({"data": {"a": "2"}, "immutable": true}), None),
            ("", "Secret", json!({"immutable": true}), json!({}), Some("immutable")),
            ("", "Pod", pod(json!({"image": "a"})), pod(json!({"image": "b"})), None),
            ("", "Pod", pod(json!({})), pod(json!({"args": ["a"]})), Some("spec")),
            ("", "Service", json!({"spec": {"clusterIP": "None"}}), json!({"spec": {}}), None),
            ("apps", "StatefulSet", claims(json!({})), claims(json!({"volumeMode": "Filesystem"})), None),
            (
                "apps",
                "StatefulSet",
                claims(json!({})),
                claims(json!({"volumeMode": "Block"})),
                Some("spec.volumeClaimTemplates"),
            ),
        ] {
            let expected = field.map_or(Forecast::Accepted, |field| Forecast::Rejected(field.into()));
            assert_eq!(forecast_patch(&ObjectKey::new(group, kind, "n", "a"), &before, &after), expected, "{after}");
        }
    }
}
