//! What a diff has to say besides the changes: what it left out, and what the server could not judge.

use becket_api::names::HELM_GROUP;
use becket_api::{HelmChart, HelmChartConfig};
use becket_apply::redact::some_of;
use becket_cluster::{AdminClient, Effect, Kind, MetadataExt, Query, Unjudged};
use becket_openapi::{Definitions, Schema};
use becket_plan::json::text;
use becket_plan::{ObjectKey, Owner};

use super::change::key_of;

pub(super) fn unjudged(client: &AdminClient) -> impl Iterator<Item = String> {
    client.unjudged().into_iter().map(|(cause, count)| match cause {
        Unjudged::MayNotWrite => format!(
            "whether the API server would accept {count} of the writes, and so whether one would cause a reinstall, as \
             even a dry run needs the right to write"
        ),
        Unjudged::BuildsOnAnother => {
            format!(
                "whether the API server would accept {count} of the objects, as their namespace or CRD is still to come"
            )
        }
    })
}

pub(super) fn unmanaged(owners: &[&Owner]) -> Option<String> {
    (!owners.is_empty())
        .then(|| format!("{}, which another controller or instance manages; see --take-over", some_of(owners)))
}

/// What is wrong with a HelmChart or a config that would be written. On a new cluster the server has no CRD to say so.
pub(super) fn faults_in_helm_resource(effect: &Effect) -> Option<String> {
    let (key, object) = (key_of(effect), effect.after.as_ref()?);
    let crds = Some(key.group.as_str()).filter(|group| *group == HELM_GROUP).map(|_| becket_api::crds())?;
    let schema = Schema::of_crd(crds.iter().find(|crd| text(crd, "/spec/names/kind") == key.kind)?, "v1")?;
    // Any other object has been through the server, whose CRD may be a newer one.
    let faults = Definitions::default().validate(object, &schema, true);
    (!faults.is_empty() && text(object, "/metadata/uid").starts_with("dry-run"))
        .then(|| format!("{key}: {}", some_of(&faults)))
}

/// A warning for each HelmChartConfig that has no HelmChart. Only a dry run's client has `effects`.
pub async fn orphaned_configs(client: &AdminClient, namespace: &str) -> Result<Vec<String>, becket_cluster::Error> {
    let (kind, effects) = (Kind::of::<HelmChartConfig>(), client.effects());
    let mut configs: Vec<ObjectKey> = effects.iter().map(key_of).filter(|key| key.is(HELM_GROUP, &kind.name)).collect();
    client
        .list_metadata(&kind, &Query::within(namespace), |found| {
            configs.push(kind.key(found.namespace(), found.name()))
        })
        .await?;
    configs.sort();
    configs.dedup();
    let (chart_kind, mut warnings) = (Kind::of::<HelmChart>(), Vec::new());
    let mut charts = std::collections::HashSet::new();
    if !configs.is_empty() {
        let query = Query::within(namespace);
        client
            .list_metadata(&chart_kind, &query, |found| {
                _ = charts.insert(chart_kind.key(found.namespace(), found.name()))
            })
            .await?;
    }
    for effect in &effects {
        let key = key_of(effect);
        match effect.after {
            Some(_) => _ = charts.insert(key),
            None => {
                charts.remove(&key);
                configs.retain(|config| *config != key);
            }
        }
    }
    for config in configs.iter().filter(|config| !charts.contains(&chart_kind.key(&config.namespace, &config.name))) {
        warnings.push(format!("{config} has no effect, as no HelmChart in that namespace has its name"));
    }
    Ok(warnings)
}
