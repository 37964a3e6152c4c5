//! A release as Helm has stored it, for `becket adopt`.

use becket_api::Driver;
use becket_cluster::{Client, Error};
use becket_plan::ReleaseId;
use serde_json::Value;

use super::history::{History, history_query};
use super::state::Place;

pub struct StoredRelease {
    pub driver: Driver,
    /// The chart in Helm's format, which lacks its subcharts.
    pub chart: Value,
    /// The values that the user gave.
    pub config: Value,
    pub manifest: String,
}

/// The revision that is deployed, or else the newest. `None` if there is none that can be read.
pub async fn stored_release(client: &Client, id: &ReleaseId) -> Result<Option<StoredRelease>, Error> {
    for driver in [Driver::Secret, Driver::ConfigMap].into_iter().filter(|_| history_query(&id.name).is_some()) {
        let mut history = History::read(client, &Place { id: id.clone(), driver }).await?;
        let Some(number) = history.standing() else { continue };
        return Ok(history.payload(number).await?.and_then(|payload| payload.decode()).map(|document| {
            let (chart, config, manifest) = (document.get("chart"), document.get("config"), document.get("manifest"));
            StoredRelease { driver, chart, config, manifest }
        }));
    }
    Ok(None)
}
