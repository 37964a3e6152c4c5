//! Where a live object differs from its manifest.
//!
//! The comparison is literal: it knows no defaults and no quantities. What the server and its webhooks change is seen
//! in their answer to an apply, and remembered as settled (`Entry::settled`).

use becket_api::names::{HELM_GROUP, HOLD, ROLLBACK, SUSPEND};
use serde_json::{Map, Value};

use crate::json::{child_pointer, fingerprint};
use crate::{ObjectKey, kinds, lists};

/// Maps that are one value, so that an added key changes their meaning.
const WHOLE_MAPS: [&str; 5] = ["selector", "nodeSelector", "podSelector", "namespaceSelector", "objectSelector"];

/// It holds no value, so it may be logged.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The field, as a JSON pointer into the manifest's object.
    pub pointer: String,
    /// The same field in the live object, or the list that lacks the item.
    pub live_pointer: String,
    /// Stands for the field and its live value.
    pub fingerprint: u64,
}

impl Difference {
    pub(crate) fn new(pointer: &str, live_pointer: &str, live: &Value) -> Self {
        Self { pointer: pointer.into(), live_pointer: live_pointer.into(), fingerprint: fingerprint(pointer, live) }
    }
}

/// The fields that `manifest` sets and `live` does not have that way.
pub fn differences(key: &ObjectKey, manifest: &Value, live: &Value) -> Vec<Difference> {
    let mut comparison = Comparison { key, built_in: kinds::is_built_in(&key.group), found: Vec::new() };
    for (name, value) in manifest.as_object().into_iter().flatten() {
        if !matches!(name.as_str(), "apiVersion" | "kind" | "status") {
            comparison.field(&Place::default(), name, value, live.get(name));
        }
    }
    comparison.found
}

#[derive(Default)]
struct Place<'a> {
    pointer: String,
    live_pointer: String,
    field: &'a str,
    /// Inside a value that an apply replaces whole, where what was added counts too.
    whole: bool,
}

struct Comparison<'a> {
    key: &'a ObjectKey,
    built_in: bool,
    found: Vec<Difference>,
}

impl Comparison<'_> {
    fn field(&mut self, parent: &Place<'_>, name: &str, wanted: &Value, live: Option<&Value>) {
        let is_placeholder = parent.field == "data" && wanted == "" && kinds::is_secret(self.key) && live.is_some();
        if live == Some(wanted) || [SUSPEND, HOLD, ROLLBACK].contains(&name) || is_placeholder {
            return;
        }
        let place = Place {
            pointer: child_pointer(&parent.pointer, name),
            live_pointer: child_pointer(&parent.live_pointer, name),
            field: name,
            whole: parent.whole || (self.built_in && WHOLE_MAPS.contains(&name)),
        };
        // In a chart's values a null removes a default. Anywhere else it sets nothing.
        if wanted.is_null() && self.key.group == HELM_GROUP && place.pointer.starts_with("/spec/values/") {
            return self.differ(&place, live.unwrap_or(&Value::Null));
        }
        self.value(&place, wanted, live.unwrap_or(&Value::Null));
    }

    fn value(&mut self, place: &Place<'_>, wanted: &Value, live: &Value) {
        match (wanted, live) {
            (Value::Null, _) => {}
            (Value::Object(wanted), Value::Object(live)) => self.map(place, wanted, live),
            (Value::Array(wanted), Value::Array(live)) => self.list(place, wanted, live),
            (Value::Array(wanted), Value::Null) if wanted.is_empty() => {}
            (Value::Number(wanted), Value::Number(live))
                if live.is_f64() != wanted.is_f64() && wanted.as_f64() == live.as_f64() => {}
            _ if wanted == live => {}
            _ => self.differ(place, live),
        }
    }

    fn map(&mut self, place: &Place<'_>, wanted: &Map<String, Value>, live: &Map<String, Value>) {
        for (name, value) in wanted {
            self.field(place, name, value, live.get(name));
        }
        if place.whole {
            // A claim template's status is the server's.
            for (name, value) in live.iter().filter(|(name, _)| !wanted.contains_key(*name) && *name != "status") {
                let (pointer, live_pointer) =
                    (child_pointer(&place.pointer, name), child_pointer(&place.live_pointer, name));
                self.found.push(Difference::new(&pointer, &live_pointer, value));
            }
        }
    }

    fn list(&mut self, place: &Place<'_>, wanted: &[Value], live: &[Value]) {
        let keyed = if place.whole { None } else { lists::counterparts(self.key, place.field, wanted, live) };
        let whole = place.whole || (keyed.is_none() && self.built_in);
        let matches = match keyed {
            Some(matches) if matches.iter().flatten().is_sorted() => matches,
            None if wanted.len() == live.len() => (0..live.len()).map(Some).collect(),
            _ => return self.differ(place, &Value::from(live)),
        };
        for (index, (item, found)) in wanted.iter().zip(matches).enumerate() {
            let pointer = format!("{}/{index}", place.pointer);
            match found.and_then(|at| Some((at, live.get(at)?))) {
                Some((at, theirs)) => {
                    let live_pointer = format!("{}/{at}", place.live_pointer);
                    self.value(&Place { pointer, live_pointer, field: "", whole }, item, theirs);
                }
                None => self.found.push(Difference::new(&pointer, &place.live_pointer, &Value::Null)),
            }
        }
    }

    fn differ(&mut self, place: &Place<'_>, live: &Value) {
        self.found.push(Difference::new(&place.pointer, &place.live_pointer, live));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_exactly_the_fields_that_the_manifest_sets() {
        let env = |names: &[&str]| json!({"env": names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>()});
        let cases: [(&str, &str, Value, Value, &[&str]); 16] = [
            ("", "ConfigMap", json!({"data": {"a/b": "1"}}), json!({"data": {"a/b": "2", "c": "3"}}), &["/data/a~1b"]),
            ("", "ConfigMap", json!({"data": {"a": ""}}), json!({"data": {"a": "x"}}), &["/data/a"]),
            ("", "Secret", json!({"data": {"tls.crt": ""}}), json!({"data": {"tls.crt": "eA=="}}), &[]),
            ("", "Pod", json!({"spec": {"automount": false}}), json!({"spec": {}}), &["/spec/automount"]),
            ("", "Pod", env(&["A", "B"]), env(&["INJECTED", "A", "B"]), &[]),
            ("", "Pod", env(&["A", "B"]), env(&["B", "A"]), &["/env"]),
            ("", "Pod", env(&["A", "A"]), env(&["A"]), &["/env/1"]),
            ("", "Pod", json!({"args": ["a"]}), json!({"args": ["a", "b"]}), &["/args"]),
            ("", "Pod", json!({"args": []}), json!({}), &[]),
            ("", "Service", json!({"ports": [{"port": 80}]}), json!({"ports": [{"port": 80, "protocol": "TCP"}]}), &[]),
            ("", "Service", json!({"ports": [{"port": 80}]}), json!({"ports": [{"port": 81}]}), &["/ports/0"]),
            (
                "",
                "Service",
                json!({"selector": {"a": "1"}}),
                json!({"selector": {"a": "1", "b": "2"}}),
                &["/selector/b"],
            ),
            (
                kinds::RBAC_GROUP,
                "Role",
                json!({"rules": [{}]}),
                json!({"rules": [{"verbs": ["*"]}]}),
                &["/rules/0/verbs"],
            ),
            ("x.io", "Thing", json!({"a": null, "b": 1.0, "status": {"c": 1}}), json!({"a": 2, "b": 1}), &[]),
            (
                HELM_GROUP,
                "HelmChart",
                json!({"spec": {"values": {"a": null}}}),
                json!({"spec": {"values": {"a": null}}}),
                &[],
            ),
            (
                HELM_GROUP,
                "HelmChart",
                json!({"spec": {"values": {"a": null}}}),
                json!({"spec": {"values": {}}}),
                &["/spec/values/a"],
            ),
        ];
        for (group, kind, manifest, live, expected) in cases {
            let found = differences(&ObjectKey::new(group, kind, "", "x"), &manifest, &live);
            assert_eq!(
                found.iter().map(|one| one.pointer.as_str()).collect::<Vec<_>>(),
                expected,
                "{manifest} / {live}"
            );
        }
    }

    #[test]
    fn a_settled_difference_does_not_hide_a_later_edit() {
        let of =
            |cpu: &str| differences(&ObjectKey::default(), &json!({"cpu": 0.5}), &json!({"cpu": cpu}))[0].fingerprint;
        assert_eq!(of("500m"), of("500m"));
        assert_ne!(of("500m"), of("600m"));
    }
}
