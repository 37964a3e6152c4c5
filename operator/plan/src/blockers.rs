//! Objects that stand in the way of another object's apply.

use serde_json::Value;

use crate::json::{items, text};
use crate::{Object, ObjectKey, Rejection, kinds};

/// Whether a write to this object can change the server's answer for other objects.
pub fn decides_on_others(key: &ObjectKey) -> bool {
    kinds::is_crd(key)
        || [kinds::ADMISSION_GROUP, kinds::AGGREGATION_GROUP].contains(&&*key.group)
        || key.is("", "ResourceQuota")
        || key.is("", "LimitRange")
}

/// Whether the server's refusal of `refused` shows that the live object `other` is the cause.
pub fn blocks(other: &ObjectKey, live: &Value, refused: &Object, Rejection { message, .. }: &Rejection) -> bool {
    let (name, is_same_kind) = (&other.name, other.is(&refused.key.group, &refused.key.kind));
    if other.group == kinds::ADMISSION_GROUP {
        let names_webhook = |webhook: &Value| message.contains(&format!("webhook \"{}\"", text(webhook, "/name")));
        items(live, "/webhooks").iter().any(names_webhook) || message.contains(&format!("'{name}'"))
    } else if other.is("", "ResourceQuota") {
        [",", ":"].iter().any(|end| message.contains(&format!("quota: {name}{end}")))
    } else if !is_same_kind {
        false
    } else if message.contains("exceeded quota") {
        // What holds data must wait for the whole prune, in which the gate sees a Secret beside its claim.
        other.namespace == refused.key.namespace && !kinds::holds_data(other) && !other.is("apps", "StatefulSet")
    } else if other.is("", "Service") {
        let wanted = addresses(&refused.body);
        message.contains("already allocated") && addresses(live).iter().any(|address| wanted.contains(address))
    } else {
        // Only one PriorityClass may be the default, and ingress controllers allow one Ingress for a host and path.
        let mut words = message.split(|sign: char| !sign.is_alphanumeric() && !".-".contains(sign));
        matches!(&*other.kind, "PriorityClass" | "Ingress")
            && message.contains("already")
            && words.any(|one| one == name)
    }
}

/// What only one Service of a cluster can have.
fn addresses(service: &Value) -> Vec<&Value> {
    let (spec, ports) = (&service["spec"], items(service, "/spec/ports").iter().map(|port| &port["nodePort"]));
    let all = ports.chain([&spec["clusterIP"], &spec["healthCheckNodePort"]]).chain(items(spec, "/clusterIPs"));
    all.filter(|address| !address.is_null() && **address != "None").collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_refusal_points_at_blocks() {
        let service =
            |port: u32| json!({"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"nodePort": port}]}});
        let refused = Object::new(service(30001), Some("n"), None);
        let webhook = json!({"webhooks": [{"name": "a.test"}]});
        for (group, kind, live, message, expected) in [
            ("", "Service", service(30001), "provided port is already allocated", true),
            ("", "Service", service(30002), "provided port is already allocated", false),
            ("", "Service", service(30001), "Service \"old\" is invalid", false),
            ("", "Service", service(30002), "exceeded quota: q, requested: services=1", true),
            ("", "ConfigMap", json!({}), "exceeded quota: q, requested: services=1", false),
            ("", "ResourceQuota", json!({}), "exceeded quota: old, requested: services=1", true),
            ("", "ResourceQuota", json!({}), "exceeded quota: older, requested: services=1", false),
            (kinds::ADMISSION_GROUP, "A", webhook.clone(), "failed calling webhook \"a.test\"", true),
            (kinds::ADMISSION_GROUP, "A", webhook, "admission webhook \"b.test\" denied", false),
            (kinds::ADMISSION_GROUP, "A", json!({}), "ValidatingAdmissionPolicy 'old' with binding 'b' denied", true),
        ] {
            let (key, rejection) = (ObjectKey::new(group, kind, "n", "old"), Rejection::plain(400, message.into()));
            assert_eq!(blocks(&key, &live, &refused, &rejection), expected, "{kind}: {message}");
        }
    }

    #[test]
    fn a_quota_makes_no_room_by_deleting_data() {
        for (kind, expected) in [("ConfigMap", true), ("Secret", false), ("PersistentVolumeClaim", false)] {
            let refused = Object::new(json!({"apiVersion": "v1", "kind": kind}), Some("n"), None);
            let rejection = Rejection::plain(403, "exceeded quota: q".into());
            assert_eq!(blocks(&ObjectKey::new("", kind, "n", "old"), &json!({}), &refused, &rejection), expected);
        }
    }
}
