//! An object's two sides as they may be shown: without what the server keeps for itself, and without secret values.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::names::{ADDON_GROUP, HELM_GROUP, RECORD_TYPE, RENDERING_TYPE};
use becket_apply::redact::{MASK, Secrets};
use becket_cluster::Effect;
use becket_plan::json::{self, annotation, label, uid};
use becket_plan::{ObjectKey, kinds};
use becket_sops::{EncryptedFields, is_stand_in};
use becket_store::digest;
use serde_json::Value;

/// It repeats the object, with a Secret's values.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// It holds the names of fields, and no value.
const ENCRYPTED_FIELDS: &str = "/metadata/annotations/becket.dev~1encrypted";
/// In hex, as MD5 gives.
const SHORTEST_HASH: usize = 32;
const NOISE: [&str; 9] = [
    "/status",
    "/metadata/creationTimestamp",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/uid",
    LAST_APPLIED,
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    "/metadata/annotations/deprecated.daemonset.template.generation",
];

pub struct Change {
    pub key: ObjectKey,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// It would be deleted and created again.
    pub is_recreated: bool,
}

fn subject(effect: &Effect) -> &Value {
    effect.after.as_ref().or(effect.before.as_ref()).unwrap_or(&Value::Null)
}

pub(super) fn key_of(effect: &Effect) -> ObjectKey {
    ObjectKey::of(subject(effect))
}

impl Change {
    /// `None` for hooks, for becket's and Helm's records, and where nothing that is shown would differ.
    pub fn of(effect: &Effect, secrets: &[&Secrets]) -> Option<Self> {
        let (key, object) = (key_of(effect), subject(effect));
        let is_history = label(object, "owner") == Some("helm") && key.name.starts_with("sh.helm.release.");
        let is_hook = annotation(object, "helm.sh/hook").is_some();
        if is_history
            || is_hook
            || object["type"] == RECORD_TYPE
            || object["type"] == RENDERING_TYPE
            || key.is(ADDON_GROUP, "Addon")
        {
            return None;
        }
        let is_recreated = matches!(effect, Effect { before: Some(old), after: Some(new) } if uid(old) != uid(new));
        let [mut before, mut after] = [&effect.before, &effect.after].map(|side| Some(tidy(&key, side.clone()?)));
        if before == after {
            return None;
        }
        let encrypted = before.iter().chain(&after).map(EncryptedFields::of).collect();
        let masking = Masking { secrets, is_secret: kinds::is_secret(&key), encrypted };
        masking.mask("", before.as_mut(), after.as_mut());
        before.iter_mut().chain(&mut after).for_each(|side| masking.mask_keys(side));
        Some(Self { key, before, after, is_recreated })
    }
}

/// Hides a Secret's data, what SOPS had encrypted, and `secrets` in any object.
pub fn mask(key: &ObjectKey, object: &mut Value, secrets: &[&Secrets]) {
    let masking = Masking { secrets, is_secret: kinds::is_secret(key), encrypted: EncryptedFields::of(object) };
    masking.mask("", Some(object), None);
    masking.mask_keys(object);
}

fn tidy(key: &ObjectKey, mut object: Value) -> Value {
    NOISE.into_iter().for_each(|pointer| drop(json::remove(&mut object, pointer)));
    if object["metadata"]["annotations"].as_object().is_some_and(|all| all.is_empty()) {
        json::remove(&mut object, "/metadata/annotations");
    }
    if let Some(content) = object.pointer_mut("/spec/chartContent").filter(|_| key.is(HELM_GROUP, "HelmChart")) {
        *content = format!("(an archive, {:.12})", digest(content)).into();
    }
    object
}

struct Masking<'a> {
    secrets: &'a [&'a Secrets],
    is_secret: bool,
    /// Those of both sides, as a field that is encrypted now may have had the same value before.
    encrypted: EncryptedFields,
}

impl Masking<'_> {
    /// Goes through both sides together, so that a change which masking would hide can be marked.
    fn mask(&self, pointer: &str, before: Option<&mut Value>, after: Option<&mut Value>) {
        if matches!(pointer, "/apiVersion" | "/kind" | "/metadata/name" | "/metadata/namespace" | ENCRYPTED_FIELDS) {
            return;
        }
        let is_opened = !self.encrypted.hide_keys(pointer);
        match (before, after) {
            (Some(Value::Object(before)), Some(Value::Object(after))) if is_opened => {
                let names: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
                for name in names {
                    self.mask(&json::child_pointer(pointer, &name), before.get_mut(&name), after.get_mut(&name));
                }
            }
            (Some(Value::Array(before)), Some(Value::Array(after))) if is_opened => {
                for index in 0..before.len().max(after.len()) {
                    self.mask(&format!("{pointer}/{index}"), before.get_mut(index), after.get_mut(index));
                }
            }
            (Some(before), Some(after)) => {
                let differed = before != after;
                self.mask_all(pointer, before);
                self.mask_all(pointer, after);
                if let (Some(masked), true) = (before.as_str().map(str::to_owned), differed && before == after) {
                    (*before, *after) = (format!("{masked} (before)").into(), format!("{masked} (after)").into());
                }
            }
            (before, after) => before.into_iter().chain(after).for_each(|side| self.mask_all(pointer, side)),
        }
    }

    /// A chart may make a key of a secret value, as in a list of tokens under a ConfigMap's `data`.
    fn mask_keys(&self, object: &mut Value) {
        for section in ["/data", "/stringData", "/binaryData", "/metadata/labels", "/metadata/annotations"] {
            let Some(fields) = object.pointer_mut(section).and_then(Value::as_object_mut) else { continue };
            let is_secret = |name: &&String| self.secrets.iter().any(|secrets| secrets.hide(name) == MASK);
            let names: Vec<_> = fields.keys().filter(is_secret).cloned().collect();
            for (index, name) in names.iter().enumerate() {
                let value = fields.remove(name).unwrap_or_default();
                fields.insert(format!("{MASK} ({})", index + 1), value);
            }
        }
    }

    /// Charts put a hash of their Secrets in a pod's annotations or labels, so that a new password restarts it.
    fn may_be_checksum_of_secret(&self, pointer: &str, text: &str) -> bool {
        let is_hash = text.len() >= SHORTEST_HASH && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash && pointer.contains("/metadata/") && self.secrets.iter().any(|secrets| secrets.has_secret_input())
    }

    fn is_secret_field(&self, pointer: &str) -> bool {
        let is_data = ["/data", "/stringData", LAST_APPLIED].iter().any(|part| pointer.starts_with(part));
        (self.is_secret && is_data)
            || self.encrypted.cover(pointer)
            || (pointer == LAST_APPLIED && !self.encrypted.is_empty())
    }

    fn mask_all(&self, pointer: &str, value: &mut Value) {
        let plain = match value {
            _ if self.encrypted.hide_keys(pointer) => return *value = MASK.into(),
            Value::String(text) if self.may_be_checksum_of_secret(pointer, text) => return *value = MASK.into(),
            Value::Object(fields) => {
                let within = |name| json::child_pointer(pointer, name);
                return fields.iter_mut().for_each(|(name, field)| self.mask(&within(name), Some(field), None));
            }
            Value::Array(items) => {
                let mask = |(index, item)| self.mask_all(&format!("{pointer}/{index}"), item);
                return items.iter_mut().enumerate().for_each(mask);
            }
            _ if self.is_secret_field(pointer) => {
                return *value = value.as_str().and_then(stand_in).unwrap_or_else(|| MASK.into()).into();
            }
            Value::String(address) if matches!(pointer, "/spec/repo" | "/spec/chart") => {
                *address = becket_source::without_credentials(address);
                address.clone()
            }
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Null | Value::Bool(_) => return,
        };
        let masked = self.secrets.iter().fold(plain.clone(), |text, secrets| secrets.hide(&text));
        if masked != plain {
            *value = masked.into();
        }
    }
}

/// With no key, an encrypted value is shown as such. A Secret's `stringData` is in base64 by now.
fn stand_in(text: &str) -> Option<String> {
    let decoded = || String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
    Some(text.to_owned()).filter(|text| is_stand_in(text)).or_else(|| decoded().filter(|text| is_stand_in(text)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(before: Option<Value>, after: Option<Value>) -> Option<[Value; 2]> {
        let secrets = Secrets::default();
        secrets.add_values(&json!(["hunter2", "hunter3", 12345]));
        let change = Change::of(&Effect { before, after }, &[&secrets])?;
        Some([change.before, change.after].map(|side| side.unwrap_or_default()["data"].clone()))
    }

    #[test]
    fn a_masked_change_still_shows() {
        let object = |kind: &str, data| Some(json!({"apiVersion": "v1", "kind": kind, "data": data}));
        assert_eq!(
            shown(
                object("Secret", json!({"a": "YQ==", "b": "Yg=="})),
                object("Secret", json!({"a": "Yw==", "b": "Yg=="}))
            ),
            Some([json!({"a": "*** (before)", "b": "***"}), json!({"a": "*** (after)", "b": "***"})])
        );
        assert_eq!(shown(None, object("Secret", json!({"a": "YQ=="}))), Some([Value::Null, json!({"a": "***"})]));
        assert_eq!(
            shown(
                object("A", json!(["db://hunter2@x", 12345])),
                object("A", json!(["db://hunter3@x", {"n": "hunter2"}]))
            ),
            Some([json!(["db://***@x (before)", "***"]), json!(["db://***@x (after)", {"n": "***"}])])
        );
    }

    #[test]
    fn a_value_is_masked_as_a_key_and_in_what_kubectl_last_applied() {
        let (secrets, name) = (Secrets::default(), "kubectl.kubernetes.io/last-applied-configuration");
        secrets.add_values(&json!("hunter2"));
        let mut secret = json!({"metadata": {"annotations": {name: "other"}}, "data": {"hunter2": "YQ=="}});
        mask(&ObjectKey::new("", "Secret", "n", "a"), &mut secret, &[&secrets]);
        assert_eq!(secret, json!({"metadata": {"annotations": {name: "***"}}, "data": {"*** (1)": "***"}}));
    }

    #[test]
    fn a_field_that_either_side_had_encrypted_is_masked_whatever_its_value() {
        let metadata = json!({"annotations": {becket_api::names::ENCRYPTED: r#"["/data/a", "/data/b/1"]"#}});
        let before = json!({"kind": "A", "data": {"a": "x", "b": [1, true], "c": "plain"}});
        let after = json!({"kind": "A", "metadata": metadata, "data": {"a": "y", "b": [1, true], "c": "plain"}});
        let masked = |a: &str| json!({"a": a, "b": [1, "***"], "c": "plain"});
        assert_eq!(shown(Some(before), Some(after)), Some([masked("*** (before)"), masked("*** (after)")]));
    }

    #[test]
    fn secret_keys_and_hashes_of_secret_values_are_masked() {
        let (secrets, key) = (Secrets::default(), ObjectKey::new("", "A", "n", "a"));
        secrets.add_input(&json!({"password": "hunter2"}));
        let annotations = json!({becket_api::names::ENCRYPTED: r#"["/spec/*", "/spec"]"#, "checksum": "0f".repeat(32)});
        let mut object = json!({"metadata": {"annotations": annotations}, "spec": {"hunter3": 1}});
        mask(&key, &mut object, &[&secrets]);
        assert_eq!([&object["spec"], &object["metadata"]["annotations"]["checksum"]], [MASK, MASK]);
    }

    #[test]
    fn a_login_in_an_address_is_left_out() {
        let after =
            json!({"spec": {"repo": "https://me:pw@example.test/a?token=t", "chart": "oci://example.test/a@sha256:0"}});
        let change = Change::of(&Effect { before: None, after: Some(after) }, &[]).unwrap();
        assert_eq!(
            change.after.unwrap()["spec"],
            json!({"repo": "https://example.test/a", "chart": "oci://example.test/a@sha256:0"})
        );
    }

    #[test]
    fn what_only_the_server_changes_is_no_change() {
        let object = |version: &str| Some(json!({"kind": "A", "metadata": {"resourceVersion": version}}));
        assert_eq!(shown(object("1"), object("2")), None);
    }
}
