//! What `metadata.managedFields` says about who set which field.

use becket_api::names::{BECKET, OPTIONS, RESOURCE_POLICY};
use serde_json::{Map, Value, json};

use crate::json::{child_pointer, items, text, tokens};
use crate::{Difference, ObjectKey, lists};

fn entries(live: &Value) -> &[Value] {
    items(live, "/metadata/managedFields")
}

fn is_own(entry: &Value) -> bool {
    matches!(text(entry, "/manager"), "helm" | BECKET) && text(entry, "/subresource").is_empty()
}

/// The managedFields in which `manager`'s apply owns all that becket or helm ever wrote, if that is not so already.
///
/// An apply removes a dropped field only if nobody else owns it, and the server counts helm 3's updates, becket's own
/// updates and the previous owner's manager as somebody else. With `inherit`, both names are folded.
pub fn folded(live: &Value, manager: &str, inherit: bool) -> Option<Vec<Value>> {
    let (own, mut others): (Vec<_>, Vec<_>) =
        entries(live).iter().cloned().partition(|entry| is_own(entry) && (inherit || entry["manager"] == manager));
    if own.iter().all(|entry| entry["manager"] == manager && entry["operation"] == "Apply") {
        return None;
    }
    let mut fields = Map::new();
    for entry in &own {
        unite(&mut fields, &entry["fieldsV1"]);
    }
    let newest = own.iter().max_by_key(|entry| text(entry, "/time"))?;
    others.push(json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": newest["apiVersion"],
        "time": newest["time"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }));
    Some(others)
}

fn unite(union: &mut Map<String, Value>, fields: &Value) {
    for (name, below) in fields.as_object().into_iter().flatten() {
        if let Value::Object(ours) = union.entry(name).or_insert_with(|| json!({})) {
            unite(ours, below);
        }
    }
}

/// Whether an apply that leaves the field out would remove it.
pub(crate) fn becket_owns(live: &Value, pointer: &str) -> bool {
    entries(live).iter().any(|entry| is_own(entry) && covers(entry, live, pointer))
}

/// Who last set one of the fields, where the server knows. Removing a field leaves no trace.
pub fn editor<'a>(live: &'a Value, differences: &[Difference]) -> Option<&'a str> {
    let edited = |entry: &&Value| {
        let is_apply = is_own(entry) && entry["operation"] == "Apply";
        !is_apply && differences.iter().any(|one| covers(entry, live, &one.live_pointer))
    };
    entries(live).iter().filter(edited).max_by_key(|entry| text(entry, "/time")).map(|entry| text(entry, "/manager"))
}

/// Whether an entry owns the field at `pointer`, something below it, or a whole value that holds it.
fn covers(entry: &Value, mut live: &Value, pointer: &str) -> bool {
    let mut fields = &entry["fieldsV1"];
    for token in tokens(pointer) {
        let Some(owned) = fields.as_object() else { return false };
        let (next, below) = match live {
            Value::Array(list) => {
                let item = token.parse().ok().and_then(|index: usize| list.get(index));
                (
                    item,
                    owned.iter().find(|(name, _)| item.is_some_and(|item| selects(name, item))).map(|(_, below)| below),
                )
            }
            _ => (live.get(&token), owned.get(&format!("f:{token}"))),
        };
        match (next, below) {
            (Some(next), Some(below)) => (live, fields) = (next, below),
            (Some(_), None) => return owned.is_empty() && fields != &entry["fieldsV1"],
            (None, _) => return false,
        }
    }
    true
}

/// Whether a name such as `k:{"port":80}` or `v:"x"` stands for this item.
fn selects(name: &str, item: &Value) -> bool {
    match name.split_once(':').map(|(kind, rest)| (kind, serde_json::from_str(rest))) {
        Some(("k", Ok(Value::Object(key)))) => key.iter().all(|(field, value)| item[field] == *value),
        Some(("v", Ok(value))) => *item == value,
        _ => false,
    }
}

/// What was added with kubectl and is neither in the manifest nor shared with a controller. Pointers are the live
/// object's.
pub fn kubectl_additions(key: &ObjectKey, manifest: &Value, live: &Value) -> Vec<Difference> {
    additions(key, manifest, live, |manager| manager.starts_with("kubectl"))
}

/// As `kubectl_additions`, for whatever people and their programs have added. k3s and Kubernetes' controllers add theirs
/// again by themselves.
pub fn additions_by_others(key: &ObjectKey, manifest: &Value, live: &Value) -> Vec<Difference> {
    let is_own = |manager: &str| matches!(manager, "helm" | BECKET | "becket-controller");
    let is_clusters = |manager: &str| manager == "kube-controller-manager" || is_k3s(manager);
    additions(key, manifest, live, |manager| !is_own(manager) && !is_clusters(manager))
}

/// Whether this is the manager under which a k3s or RKE2 server applies its manifests.
pub fn is_k3s(manager: &str) -> bool {
    matches!(manager, "k3s" | "rke2") || manager.starts_with("deploy@")
}

fn additions(key: &ObjectKey, manifest: &Value, live: &Value, counts: impl Fn(&str) -> bool) -> Vec<Difference> {
    let (by_hand, others): (Vec<_>, Vec<_>) = entries(live)
        .iter()
        .partition(|entry| counts(text(entry, "/manager")) && text(entry, "/subresource").is_empty());
    let mut fields = Map::new();
    for entry in by_hand {
        unite(&mut fields, &entry["fieldsV1"]);
    }
    let mut search = Additions { key, object: live, others, found: Vec::new() };
    search.walk("", "", &Value::Object(fields), manifest, live);
    search.found
}

struct Additions<'a> {
    key: &'a ObjectKey,
    object: &'a Value,
    others: Vec<&'a Value>,
    found: Vec<Difference>,
}

impl Additions<'_> {
    fn walk(&mut self, pointer: &str, field: &str, fields: &Value, manifest: &Value, live: &Value) {
        match live {
            Value::Object(map) => {
                for (name, value) in map.iter().filter(|(name, _)| !is_instruction(name)) {
                    if let Some(below) = fields.get(format!("f:{name}")) {
                        self.visit(&child_pointer(pointer, name), name, below, &manifest[name], value);
                    }
                }
            }
            Value::Array(list) => {
                let wanted = manifest.as_array().map_or(&[][..], Vec::as_slice);
                let matches = lists::counterparts(self.key, field, list, wanted).unwrap_or_default();
                for (index, (item, found)) in list.iter().zip(matches).enumerate() {
                    let owned = fields.as_object().into_iter().flatten().find(|(name, _)| selects(name, item));
                    if let Some((_, below)) = owned {
                        let wanted = found.map_or(&Value::Null, |at| &manifest[at]);
                        self.visit(&format!("{pointer}/{index}"), "", below, wanted, item);
                    }
                }
            }
            _ => {}
        }
    }

    fn visit(&mut self, pointer: &str, field: &str, fields: &Value, manifest: &Value, live: &Value) {
        let is_whole = fields.as_object().is_some_and(|below| below.is_empty() || below.contains_key("."));
        let may_hold_instructions = matches!(field, "metadata" | "annotations");
        let is_shared = || self.others.iter().any(|entry| covers(entry, self.object, pointer));
        if manifest.is_null() && is_whole && !may_hold_instructions && !is_shared() {
            self.found.push(Difference::new(pointer, pointer, live));
        } else {
            self.walk(pointer, field, fields, manifest, live);
        }
    }
}

/// What people set by hand in order to steer a tool, or to protect the object.
fn is_instruction(name: &str) -> bool {
    name.starts_with("kubectl.kubernetes.io/")
        || (name.starts_with("becket.dev/") && name != OPTIONS)
        || matches!(name, RESOURCE_POLICY | "finalizers" | "status")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "time": "t", "fieldsType": "FieldsV1", "fieldsV1": fields})
    }

    #[test]
    fn folds_updates_into_the_apply() {
        let theirs = entry("kubectl-edit", "Update", json!({"f:c": {}}));
        let live = json!({"metadata": {"managedFields": [
            entry("helm", "Update", json!({"f:spec": {"f:a": {}}})), theirs, entry("helm", "Apply", json!({"f:spec": {"f:b": {}}})),
        ]}});
        let once = folded(&live, "helm", false).unwrap();
        assert_eq!(once, [theirs, entry("helm", "Apply", json!({"f:spec": {"f:a": {}, "f:b": {}}}))]);
        let live = json!({"metadata": {"managedFields": once}});
        assert_eq!(folded(&live, "helm", false), None);
        assert_eq!(folded(&live, BECKET, false), None);
        assert_eq!(folded(&live, BECKET, true).unwrap()[1]["manager"], BECKET);
    }

    #[test]
    fn tells_additions_by_hand_from_the_rest() {
        let item = |name: &str| format!("k:{{\"name\":\"{name}\"}}");
        let live = json!({
            "env": [{"name": "OURS", "value": "edited"}, {"name": "HAND"}, {"name": "INJECTED"}],
            "metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "t", "note": "x"}, "managedFields": [
                entry("helm", "Apply", json!({"f:env": {item("OURS"): {".": {}}}})),
                entry("injector", "Update", json!({"f:env": {item("INJECTED"): {".": {}}}})),
                entry("kubectl-edit", "Update", json!({
                    "f:env": {item("HAND"): {".": {}}, item("OURS"): {"f:value": {}}},
                    "f:metadata": {"f:annotations": {".": {}, "f:kubectl.kubernetes.io/restartedAt": {}, "f:note": {}}},
                })),
            ]},
        });
        let key = ObjectKey::new("", "Pod", "n", "x");
        let manifest = json!({"env": [{"name": "OURS", "value": "1"}]});
        let added = kubectl_additions(&key, &manifest, &live);
        assert_eq!(
            added.iter().map(|one| one.pointer.as_str()).collect::<Vec<_>>(),
            ["/env/1", "/metadata/annotations/note"]
        );
        assert_eq!(editor(&live, &crate::differences(&key, &manifest, &live)), Some("kubectl-edit"));
    }
}
