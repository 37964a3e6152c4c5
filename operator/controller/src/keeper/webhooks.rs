//! Finding the Services that the API server calls, so that a reinstall does not cut off its own way back.

use std::collections::{HashMap, HashSet};

use becket_cluster::{Kind, Query};
use becket_plan::json::{items, text};
use becket_plan::{Backend, Object, ObjectKey, kinds};
use serde_json::Value;

use super::Keeper;
use crate::context::namespace_kind;
use crate::setback::Result;

impl Keeper<'_, '_> {
    /// The backends that are among the objects.
    pub(super) async fn backends(&self, objects: &[Object]) -> Result<Vec<Backend>> {
        let own_service = |reference: &Value| {
            let key = ObjectKey::new("", "Service", text(reference, "/namespace"), text(reference, "/name"));
            objects.iter().any(|object| object.key == key).then_some(key)
        };
        let list = async |group: &str, kind: &str| {
            let kind = Kind::known_global(&format!("{group}/v1"), kind);
            self.context.client.list::<Value>(&kind.all(), &Query::default().whole()).await
        };
        let mut backends = Vec::new();
        if !objects.iter().any(|object| object.key.is("", "Service")) {
            return Ok(backends);
        }
        let mut configurations = list(kinds::ADMISSION_GROUP, "ValidatingWebhookConfiguration").await?;
        configurations.extend(list(kinds::ADMISSION_GROUP, "MutatingWebhookConfiguration").await?);
        for webhook in configurations.iter().flat_map(|configuration| items(configuration, "/webhooks")) {
            if let Some(service) = own_service(&webhook["clientConfig"]["service"]) {
                backends.push(Backend { service, gates: self.gated_by(webhook, objects).await? });
            }
        }
        let apis = list(kinds::AGGREGATION_GROUP, "APIService").await?;
        let conversions = objects.iter().map(|object| &object.body["spec"]["conversion"]["webhook"]["clientConfig"]);
        let references = apis.iter().map(|api| &api["spec"]).chain(conversions).map(|holder| &holder["service"]);
        backends.extend(references.filter_map(own_service).map(|service| Backend { service, gates: HashSet::new() }));
        Ok(backends)
    }

    /// The objects that, or whose pods, cannot be created while the webhook is down.
    async fn gated_by(&self, webhook: &Value, objects: &[Object]) -> Result<HashSet<ObjectKey>> {
        let mut gated = HashSet::new();
        if webhook["failurePolicy"] == "Ignore" {
            return Ok(gated);
        }
        let discovery = self.context.catalogue.last();
        let mut namespaces: HashMap<&str, Option<Value>> = HashMap::new();
        for Object { key, body, .. } in objects {
            let plural = discovery.preferred(&key.group, &key.kind).map_or("", |kind| &kind.plural);
            let pod = kinds::pod_template(key).and_then(|at| body.pointer(at));
            let matches = |group: &str, plural: &str, object: &Value| {
                admits_creation_of(webhook, group, plural) && selects(&webhook["objectSelector"], object)
            };
            if !matches(&key.group, plural, body) && !pod.is_some_and(|pod| matches("", "pods", pod)) {
                continue;
            }
            if !key.namespace.is_empty() && !namespaces.contains_key(key.namespace.as_str()) {
                let path = namespace_kind().object("", &key.namespace)?;
                namespaces.insert(&key.namespace, self.context.client.get_metadata(&path).await?);
            }
            let namespace = namespaces.get(key.namespace.as_str()).and_then(Option::as_ref);
            if namespace.is_none_or(|namespace| selects(&webhook["namespaceSelector"], namespace)) {
                gated.insert(key.clone());
            }
        }
        Ok(gated)
    }
}

fn admits_creation_of(webhook: &Value, group: &str, plural: &str) -> bool {
    items(webhook, "/rules").iter().any(|rule| {
        let lists = |field: &str, name: &str| {
            items(rule, field).iter().any(|item| item == name || item == "*" || item == "*/*")
        };
        lists("/operations", "CREATE") && lists("/apiGroups", group) && lists("/resources", plural)
    })
}

fn selects(selector: &Value, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let holds = |expression: &Value| {
        let label = labels.get(text(expression, "/key"));
        let is_listed = label.is_some_and(|label| items(expression, "/values").contains(label));
        match text(expression, "/operator") {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            _ => label.is_none(),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(name, value)| labels[name] == *value)
        && items(selector, "/matchExpressions").iter().all(holds)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_selectors() {
        let object = json!({"metadata": {"labels": {"a": "1"}}});
        let expression =
            |key, operator| json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["1"]}]});
        for (selector, expected) in [
            (json!({}), true),
            (json!({"matchLabels": {"a": "2"}}), false),
            (expression("a", "In"), true),
            (expression("a", "NotIn"), false),
            (expression("b", "NotIn"), true),
            (expression("b", "Exists"), false),
            (expression("b", "DoesNotExist"), true),
        ] {
            assert_eq!(selects(&selector, &object), expected, "{selector}");
        }
    }
}
