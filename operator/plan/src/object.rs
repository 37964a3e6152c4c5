//! An object of a manifest, in the form in which it is compared and applied.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::names::{RESOURCE_POLICY, SERVER_SET_METADATA};
use serde_json::Value;

use crate::json::{self, annotation, text};
use crate::{Identity, ObjectKey, kinds};

/// Maps of strings, where the server reads a null as `""`.
const STRING_MAPS: [&str; 6] = ["labels", "annotations", "data", "stringData", "matchLabels", "nodeSelector"];

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub key: ObjectKey,
    pub body: Value,
    pub fingerprint: u64,
}

impl Object {
    /// `namespace` is where the object goes if it names none, or `None` if its kind is cluster-scoped. Hooks and
    /// `crds/` have no owner.
    pub fn new(mut body: Value, namespace: Option<&str>, owner: Option<&Identity>) -> Self {
        let namespace = match (namespace, text(&body, "/metadata/namespace")) {
            (None, _) => "",
            (Some(default), "") => default,
            (Some(_), own) => own,
        };
        let group = kinds::group_of(text(&body, "/apiVersion"));
        let key = ObjectKey::new(group, text(&body, "/kind"), namespace, text(&body, "/metadata/name"));
        normalise(&key, &mut body);
        if let Some(owner) = owner {
            owner.mark(&mut body);
        }
        Self { key, fingerprint: json::fingerprint("", &body), body }
    }

    pub fn api_version(&self) -> &str {
        text(&self.body, "/apiVersion")
    }

    pub fn is_kept(&self) -> bool {
        is_marked_keep(&self.body)
    }
}

/// Helm ignores the annotation's case and spaces.
pub fn is_marked_keep(object: &Value) -> bool {
    is_keep_policy(annotation(object, RESOURCE_POLICY))
}

/// Whether this value of `helm.sh/resource-policy` says `keep`, in any spelling that Helm accepts.
pub fn is_keep_policy(policy: Option<&str>) -> bool {
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// Takes out what the server would ignore, and what an apply would wipe although the manifest only meant "not mine".
fn normalise(key: &ObjectKey, body: &mut Value) {
    for field in SERVER_SET_METADATA.into_iter().chain(["namespace"]) {
        json::remove(body, &format!("/metadata/{field}"));
    }
    if !key.namespace.is_empty() {
        json::set(body, &["metadata"], "namespace", key.namespace.as_str());
    }
    let built_in = kinds::is_built_in(&key.group);
    if built_in {
        json::remove(body, "/status");
    }
    // In a custom resource or a schema, a null can be a value.
    let without_nulls = if built_in && !kinds::is_crd(key) { "" } else { "/metadata" };
    if let Some(part) = body.pointer_mut(without_nulls) {
        drop_nulls(part, "");
    }
    if kinds::is_secret(key) {
        encode_string_data(body);
    }
    if key.is(kinds::RBAC_GROUP, "ClusterRole") && body.get("aggregationRule").is_some() {
        json::remove(body, "/rules");
    }
    drop_placeholder_bundles(key, body);
}

fn drop_nulls(value: &mut Value, field: &str) {
    match value {
        Value::Object(map) if STRING_MAPS.contains(&field) => {
            map.values_mut().filter(|item| item.is_null()).for_each(|item| *item = Value::from(""));
        }
        Value::Object(map) => {
            map.retain(|_, item| !item.is_null());
            map.iter_mut().for_each(|(name, item)| drop_nulls(item, name));
        }
        Value::Array(list) => list.iter_mut().for_each(|item| drop_nulls(item, "")),
        _ => {}
    }
}

/// A key dropped from `stringData` would stay in `data` for ever.
fn encode_string_data(secret: &mut Value) {
    let is_text = |data: &Value| data.as_object().is_some_and(|map| map.values().all(Value::is_string));
    if !is_text(&secret["stringData"]) {
        return;
    }
    if let Some(Value::Object(plain)) = json::remove(secret, "/stringData") {
        for (name, value) in plain {
            json::set(secret, &["data"], &name, BASE64_STANDARD.encode(value.as_str().unwrap_or_default()));
        }
    }
}

/// An empty CA bundle, or one beside a request for injection, is there to be filled by someone else.
fn drop_placeholder_bundles(key: &ObjectKey, body: &mut Value) {
    let holders = match key.group.as_str() {
        kinds::ADMISSION_GROUP => {
            (0..json::items(body, "/webhooks").len()).map(|index| format!("/webhooks/{index}/clientConfig")).collect()
        }
        kinds::AGGREGATION_GROUP => vec!["/spec".to_owned()],
        kinds::CRD_GROUP => vec!["/spec/conversion/webhook/clientConfig".to_owned()],
        _ => return,
    };
    // Charts turn injection off with a value such as `none`, and then bring a bundle of their own.
    let asks = |(name, value): (&String, &Value)| {
        (name.contains("/inject-ca") || name.contains("/inject-apiserver-ca"))
            && value.as_str().is_some_and(|source| source == "true" || source.contains('/'))
    };
    let injected = body["metadata"]["annotations"].as_object().is_some_and(|all| all.iter().any(asks));
    for holder in holders {
        let pointer = format!("{holder}/caBundle");
        if injected || matches!(text(body, &pointer), "" | "Cg==") {
            json::remove(body, &pointer);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn normal(api_version: &str, kind: &str, mut fields: Value) -> Value {
        fields["apiVersion"] = json!(api_version);
        fields["kind"] = json!(kind);
        let mut body = Object::new(fields, None, None).body;
        body.as_object_mut().unwrap().retain(|name, _| name != "apiVersion" && name != "kind");
        body
    }

    #[test]
    fn normalises() {
        let rbac = "rbac.authorization.k8s.io/v1";
        let admission = "admissionregistration.k8s.io/v1";
        for (api_version, kind, given, expected) in [
            (
                "v1",
                "Secret",
                json!({"stringData": {"a": "x"}, "data": {"a": "old", "b": null}}),
                json!({"data": {"a": "eA==", "b": ""}}),
            ),
            ("v1", "Secret", json!({"stringData": {"a": 1}}), json!({"stringData": {"a": 1}})),
            ("apps/v1", "Deployment", json!({"spec": {"replicas": null}, "status": {}}), json!({"spec": {}})),
            (
                "x.io/v1",
                "Thing",
                json!({"spec": {"a": null}, "metadata": {"labels": null}}),
                json!({"spec": {"a": null}, "metadata": {}}),
            ),
            (rbac, "ClusterRole", json!({"aggregationRule": {}, "rules": []}), json!({"aggregationRule": {}})),
            (
                rbac,
                "ClusterRole",
                json!({"rules": [], "metadata": {"namespace": "x"}}),
                json!({"rules": [], "metadata": {}}),
            ),
            (
                admission,
                "ValidatingWebhookConfiguration",
                json!({"webhooks": [{"clientConfig": {"caBundle": ""}}, {"clientConfig": {"caBundle": "QQ=="}}]}),
                json!({"webhooks": [{"clientConfig": {}}, {"clientConfig": {"caBundle": "QQ=="}}]}),
            ),
        ] {
            assert_eq!(normal(api_version, kind, given), expected, "{kind}");
        }
    }

    #[test]
    fn only_an_object_with_no_namespace_gets_the_default() {
        let key = |metadata| {
            Object::new(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}), Some("d"), None).key
        };
        assert_eq!(key(json!({"name": "a"})), ObjectKey::new("", "Pod", "d", "a"));
        assert_eq!(key(json!({"name": "a", "namespace": "n"})), ObjectKey::new("", "Pod", "n", "a"));
    }

    #[test]
    fn a_bundle_is_left_out_only_if_injection_is_really_asked_for() {
        for (source, is_kept) in [("apps/certificate", false), ("true", false), ("none", true), ("", true)] {
            let metadata = json!({"name": "v1.a.b", "annotations": {"cert-manager.io/inject-ca-from": source}});
            let api = json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": {"caBundle": "b3du"}});
            assert_eq!(Object::new(api, None, None).body["spec"]["caBundle"] == "b3du", is_kept, "{source}");
        }
    }
}
