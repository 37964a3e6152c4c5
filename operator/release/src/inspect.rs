//! What the commands read of a release. Nothing here writes.

use becket_api::{DriftMode, Driver, HelmChart, HelmChartConfig};
use becket_apply::{Context, Finding, findings, inputs};
use becket_cluster::AdminClient;
use becket_plan::{DriftPolicy, Owner, OwnerKind, ReleaseId};
use becket_store::{History, StorageLocation, StoredRecord, is_release_name};
use serde::Deserialize;
use serde_json::Value;

use crate::context::{ReleaseContext, Shared};
use crate::error::Error;
use crate::objects;
use crate::spec::Spec;

/// How the latest revision's objects compare with the live ones, for `becket status NAME`.
pub async fn inspect(cx: &Context<'_>, shared: &Shared, has_own_crds: bool) -> Result<Vec<Finding>, Error> {
    let Some(chart) = inputs::read::<HelmChart>(cx, &cx.owner.name).await? else { return Ok(Vec::new()) };
    let config = inputs::read::<HelmChartConfig>(cx, &cx.owner.name).await?;
    let spec = Spec::read(&chart, config.as_ref(), has_own_crds).map_err(Error::InvalidSpec)?;
    let record = StoredRecord::open(cx.admin, cx.owner).await?;
    let Some(latest) = record.release.latest() else { return Ok(Vec::new()) };
    let mut cx = ReleaseContext::new(cx, &spec, shared, &record.release).for_revision(latest);
    // Whoever asks wants to see the drift, even if the operator does not look for it.
    let mut drift = spec.options.drift.clone().unwrap_or_default();
    drift.mode = drift.mode.filter(|mode| *mode != DriftMode::Off);
    cx.apply.rules.drift = DriftPolicy::new(drift).map_err(Error::InvalidSpec)?;
    Ok(findings(&cx, &record.inventory, &objects::of_revision(&cx, &record.inventory, latest).await?).await?)
}

/// Whether a HelmChart or its HelmChartConfig sets `suspend`, which no annotation undoes.
pub async fn is_suspended_by_spec(client: &AdminClient, owner: &Owner) -> Result<bool, becket_cluster::Error> {
    if owner.kind != OwnerKind::HelmChart {
        return Ok(false);
    }
    let chart = client.read::<HelmChart>(&owner.namespace, &owner.name).await?.unwrap_or_default();
    let config = match client.read::<HelmChartConfig>(&owner.namespace, &owner.name).await {
        Err(error) if error.has_code(403) => None,
        config => config?,
    };
    Ok(Spec::read(&chart, config.as_ref(), true).is_ok_and(|spec| spec.is_suspended()))
}

/// The HelmCharts that this one names in `dependsOn`, apart from those that its config names.
pub fn dependencies_of(chart: &Value) -> Vec<Owner> {
    let spec = HelmChart::deserialize(chart).ok().and_then(|chart| Spec::read(&chart, None, true).ok());
    spec.map(|spec| spec.dependencies()).unwrap_or_default()
}

/// A release as Helm has stored it, for `becket adopt`.
pub struct StoredRelease {
    pub driver: Driver,
    /// The chart in Helm's format, which lacks its subcharts.
    pub chart: Value,
    /// The values that the user gave.
    pub config: Value,
    pub manifest: String,
}

/// The revision that is deployed, or else the newest. `None` if there is none that can be read.
pub async fn stored_release(
    client: &AdminClient,
    id: &ReleaseId,
) -> Result<Option<StoredRelease>, becket_store::Error> {
    if !is_release_name(&id.name) {
        return Ok(None);
    }
    for driver in [Driver::Secret, Driver::ConfigMap] {
        let mut history = History::new(&client.impersonating(None), &StorageLocation { id: id.clone(), driver });
        history.read_all().await?;
        let Some(number) = history.current() else { continue };
        return Ok(history.encoded(number).await?.and_then(|encoded| encoded.decode()).map(|release| StoredRelease {
            driver,
            chart: release.get("chart"),
            config: release.get("config"),
            manifest: release.get("manifest"),
        }));
    }
    Ok(None)
}
