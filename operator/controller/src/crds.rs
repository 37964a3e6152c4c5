//! Installing becket's CRDs, and knowing whose the Helm ones are.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use becket_api::names::{ADDON_GROUP, HELM_GROUP, MANAGED_BY};
use becket_cluster::{AdminClient, DiscoveryCache, Error, Kind, Mode};
use becket_plan::json::{self, is_terminating, items, label, resource_version, text};
use becket_plan::{OwnerKind, differences};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::queue::WorkQueue;

const ESTABLISHMENT: Duration = Duration::from_secs(30);

/// Whether a live CRD is becket's. Only its fields show that: k3s leaves becket's label when it writes its own CRD, and
/// Helm and OLM overwrite that label when they install becket's.
pub fn is_own(crd: &Value) -> bool {
    let fields = crd.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties");
    let has = |field: &&str| fields.is_some_and(|fields| fields.get(field).is_some());
    crd["spec"]["names"]["kind"] == "Addon" || ["drift", "deletionPolicy", "valuesConfigMaps"].iter().all(has)
}

/// Whether a later version of becket wrote the CRD. Versions only add fields and choices, so such a CRD has all that this
/// version's has, and more. Overwriting it would make the server drop those fields from users' resources.
fn is_newer(live: &Value, own: &Value) -> bool {
    let (live_fields, own_fields) = (fields(live), fields(own));
    is_own(live) && live_fields.is_superset(&own_fields) && live_fields != own_fields
}

/// The path of every field, and of every choice of a field, in every version of a CRD.
fn fields(crd: &Value) -> BTreeSet<String> {
    let schemas = items(crd, "/spec/versions")
        .iter()
        .map(|version| (text(version, "/name").to_owned(), &version["schema"]["openAPIV3Schema"]));
    let (mut unvisited, mut paths): (Vec<_>, _) = (schemas.collect(), BTreeSet::new());
    while let Some((path, schema)) = unvisited.pop() {
        let properties = schema["properties"].as_object().into_iter().flatten();
        unvisited.extend(properties.map(|(name, field)| (format!("{path}.{name}"), field)));
        unvisited.extend(schema.get("items").map(|item| (format!("{path}[]"), item)));
        paths.extend(items(schema, "/enum").iter().map(|choice| format!("{path}={choice}")));
        paths.insert(path);
    }
    paths
}

pub(crate) struct OwnCrds {
    client: AdminClient,
    discovery: Arc<DiscoveryCache>,
    queue: Arc<WorkQueue>,
    takes_over: bool,
    has_helm_chart: AtomicBool,
    changed: Notify,
}

impl OwnCrds {
    pub fn new(client: AdminClient, discovery: Arc<DiscoveryCache>, queue: Arc<WorkQueue>, takes_over: bool) -> Self {
        Self { client, discovery, queue, takes_over, has_helm_chart: AtomicBool::new(false), changed: Notify::new() }
    }

    /// Whether the HelmChart CRD is becket's rather than k3s's.
    pub fn has_helm_chart(&self) -> bool {
        self.has_helm_chart.load(Ordering::Relaxed)
    }

    /// Says that the CRD or APIService of this name has changed.
    pub fn note_change(&self, name: &str) {
        if name.ends_with(HELM_GROUP) || name.ends_with(ADDON_GROUP) {
            self.changed.notify_one();
        }
    }

    /// Creates the CRDs that are missing, and updates those that are becket's or that it is told to take over.
    pub async fn install(&self) -> Result<(), Error> {
        let kind = Kind::of::<CustomResourceDefinition>();
        for mut crd in becket_api::crds() {
            let key = kind.key("", text(&crd, "/metadata/name"));
            let live: Option<Value> = self.client.get(&kind, &key).await?;
            // Whoever installed it knows it by its labels and annotations.
            if let Some(live) = live.as_ref().filter(|live| is_own(live) && label(live, MANAGED_BY).is_some()) {
                crd["metadata"] = live["metadata"].clone();
            }
            let is_own = live.as_ref().is_none_or(is_own) || self.takes_over;
            match &live {
                None => drop(self.client.create(&kind, "", &crd, Mode::OWN).await?),
                Some(live)
                    if is_own
                        && !is_terminating(live)
                        && !is_newer(live, &crd)
                        && !differences(&key, &crd, live).is_empty() =>
                {
                    json::set(&mut crd, &["metadata"], "resourceVersion", resource_version(live));
                    self.client.update(&kind, &key, &crd, Mode::OWN).await?;
                    tracing::info!("updated the CRD {}", key.name);
                    // The server prunes by the old schema for a moment longer.
                    sleep(Duration::from_millis(300)).await;
                }
                Some(_) => {}
            }
            let is_helm_chart = crd["spec"]["names"]["kind"] == OwnerKind::HelmChart.name();
            if is_helm_chart && self.has_helm_chart.swap(is_own, Ordering::Relaxed) != is_own {
                self.queue.enqueue_all(|_| true);
            }
        }
        for crd in becket_api::crds() {
            let api_version = format!("{}/v1", text(&crd, "/spec/group"));
            self.discovery.served(&api_version, text(&crd, "/spec/names/kind"), ESTABLISHMENT).await?;
        }
        Ok(())
    }

    /// Installs the CRDs again after each change to one, and once each `period`. Never returns.
    pub async fn keep_installed(&self, period: Duration) {
        loop {
            let _ = timeout(period, self.changed.notified()).await;
            sleep(Duration::from_secs(1)).await;
            if let Err(error) = self.install().await {
                tracing::warn!("cannot install the CRDs: {error}");
            }
        }
    }
}
