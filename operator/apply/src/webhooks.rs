//! Finding the Services that the API server calls, so that a reinstall does not delete what its own creates need.

use std::collections::{HashMap, HashSet};

use becket_cluster::{AdminClient, Discovery, Kind, Query};
use becket_plan::json::text;
use becket_plan::{Backend, Object, ObjectKey, kinds};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::Result;

/// What a validating and a mutating configuration have in common.
#[derive(Deserialize)]
struct Configuration {
    webhooks: Option<Vec<Webhook>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    client_config: WebhookClientConfig,
    failure_policy: String,
    rules: Vec<RuleWithOperations>,
    object_selector: LabelSelector,
    namespace_selector: LabelSelector,
}

/// The Services among the objects that serve a webhook or an aggregated API.
pub(crate) async fn backends(client: &AdminClient, discovery: &Discovery, objects: &[Object]) -> Result<Vec<Backend>> {
    let own_service = |namespace: &str, name: &str| {
        Some(ObjectKey::new("", "Service", namespace, name))
            .filter(|key| objects.iter().any(|object| object.key == *key))
    };
    let (mut backends, mut webhooks) = (Vec::new(), Vec::new());
    if !objects.iter().any(|object| object.key.is("", "Service")) {
        return Ok(backends);
    }
    for kind in [Kind::of::<ValidatingWebhookConfiguration>(), Kind::of::<MutatingWebhookConfiguration>()] {
        let note = |configuration: Configuration| webhooks.extend(configuration.webhooks.into_iter().flatten());
        client.list_each(&kind, &Query::default(), note).await?;
    }
    for webhook in &webhooks {
        if let Some(service) =
            webhook.client_config.service.as_ref().and_then(|one| own_service(&one.namespace, &one.name))
        {
            backends.push(Backend { service, gates: gated_by(client, discovery, webhook, objects).await? });
        }
    }
    let apis = client.list::<APIService>(&Query::default()).await?.into_iter().filter_map(|api| api.spec?.service);
    let aggregated = apis.filter_map(|service| own_service(&service.namespace?, &service.name?));
    let conversions =
        objects.iter().filter_map(|object| object.body.pointer("/spec/conversion/webhook/clientConfig/service"));
    let converting = conversions.filter_map(|service| own_service(text(service, "/namespace"), text(service, "/name")));
    backends.extend(aggregated.chain(converting).map(|service| Backend { service, gates: HashSet::new() }));
    Ok(backends)
}

/// The objects that cannot be created while the webhook is down, or whose pods cannot.
async fn gated_by(
    client: &AdminClient,
    discovery: &Discovery,
    webhook: &Webhook,
    objects: &[Object],
) -> Result<HashSet<ObjectKey>> {
    let mut gated = HashSet::new();
    if webhook.failure_policy == "Ignore" {
        return Ok(gated);
    }
    let mut namespaces: HashMap<&str, Option<ObjectMeta>> = HashMap::new();
    for Object { key, body, .. } in objects {
        let plural = discovery.preferred(&key.group, &key.kind).map_or("", |kind| &kind.plural);
        let pod = kinds::pod_template(key).and_then(|pointer| body.pointer(pointer));
        let is_called_for = |group: &str, plural: &str, object: &Value| {
            sees_creation_of(webhook, group, plural)
                && selects(&webhook.object_selector, &becket_cluster::metadata_of(object))
        };
        if !is_called_for(&key.group, plural, body) && !pod.is_some_and(|pod| is_called_for("", "pods", pod)) {
            continue;
        }
        if !key.namespace.is_empty() && !namespaces.contains_key(key.namespace.as_str()) {
            let kind = Kind::of::<Namespace>();
            namespaces.insert(&key.namespace, client.get_metadata(&kind, &kind.key("", &key.namespace)).await?);
        }
        let namespace = namespaces.get(key.namespace.as_str()).and_then(Option::as_ref);
        if namespace.is_none_or(|namespace| selects(&webhook.namespace_selector, namespace)) {
            gated.insert(key.clone());
        }
    }
    Ok(gated)
}

fn sees_creation_of(webhook: &Webhook, group: &str, plural: &str) -> bool {
    let lists = |list: &Option<Vec<String>>, name: &str| {
        list.iter().flatten().any(|item| [name, "*", "*/*"].contains(&&**item))
    };
    webhook.rules.iter().any(|rule| {
        lists(&rule.operations, "CREATE") && lists(&rule.api_groups, group) && lists(&rule.resources, plural)
    })
}

/// A selector that cannot be read counts as matching, which only makes a reinstall more careful.
fn selects(selector: &LabelSelector, metadata: &ObjectMeta) -> bool {
    Selector::try_from(selector.clone())
        .map_or(true, |selector| selector.matches(&metadata.labels.clone().unwrap_or_default()))
}
