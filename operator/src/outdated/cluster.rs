//! Reads a cluster's HelmCharts with all that they name, so that they can be rendered as a directory's would be.

use std::collections::BTreeMap;

use becket_api::HelmChartConfig;
use becket_cluster::{AdminClient, Kind, Query};
use becket_plan::json::{self, text};
use becket_plan::{ObjectKey, Owner, OwnerKind, kinds};
use becket_release::{OfflineRelease, Settings, stored_release};
use becket_review::Snapshot;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use crate::owners::{Resource, has_own_crds};

/// What is looked at beside the directories, of which a cluster has none.
pub(super) struct Subject {
    pub snapshot: Snapshot,
    pub objects: Vec<Value>,
    /// The version of each release's chart.
    pub deployed: BTreeMap<Owner, String>,
}

pub(super) async fn read(client: &AdminClient, settings: &Settings) -> Result<Subject, String> {
    let advice = |error: becket_cluster::Error| error.with_advice();
    let (mut charts, mut objects, mut deployed) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    client
        .list_each(&OwnerKind::HelmChart.into(), &Query::default(), |chart: Value| charts.push(chart))
        .await
        .map_err(advice)?;
    let has_own_crds = has_own_crds(client).await;
    for chart in charts {
        let resource = Resource::new(OwnerKind::HelmChart, chart.clone());
        if resource.why_not_managed(has_own_crds).is_some() {
            continue;
        }
        let (owner, kind) = (resource.owner, Kind::of::<HelmChartConfig>());
        let config: Option<Value> =
            client.get(&kind, &kind.key(&owner.namespace, &owner.name)).await.map_err(advice)?;
        let Ok(release) = OfflineRelease::new(&chart, config.as_ref(), settings) else { continue };
        let mut all = Vec::from_iter([chart].into_iter().chain(config));
        for key in release.values_sources().into_iter().map(|(key, _)| key).chain(release.credentials()) {
            let kind = if kinds::is_secret(&key) { Kind::of::<Secret>() } else { Kind::of::<ConfigMap>() };
            all.extend(client.get::<Value>(&kind, &key).await.map_err(advice)?);
        }
        objects.extend(all.into_iter().map(|object| (ObjectKey::of(&object), as_manifest(object))));
        let stored = stored_release(client, release.id()).await.map_err(|error| error.to_string())?;
        deployed.extend(stored.map(|stored| (owner, text(&stored.chart, "/metadata/version").to_owned())));
    }
    Ok(Subject {
        snapshot: Snapshot::take(client).await.map_err(advice)?,
        objects: objects.into_values().collect(),
        deployed,
    })
}

fn as_manifest(mut object: Value) -> Value {
    ["/status", "/metadata/managedFields"].into_iter().for_each(|pointer| drop(json::remove(&mut object, pointer)));
    object
}
