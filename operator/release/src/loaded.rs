//! Charts in memory. Reconciles that use one archive at the same time share it, and it is freed with the last of them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use becket_apply::{Context, compute_metered};
use becket_chart::{Chart, Values};
use becket_memory::Reservation;
use becket_store::StoredChart;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::footprint::reserve_for_crds;
use crate::render::{ShippedCrds, shipped_crds};

pub(crate) struct LoadedChart {
    pub chart: Chart,
    /// The digest under which the cache has it, if it was fetched.
    pub archive: String,
    stored: OnceLock<Arc<StoredChart>>,
    /// In the account of the owner that loaded it.
    _memory: Arc<Reservation>,
}

impl LoadedChart {
    pub fn new(chart: Chart, archive: String, memory: Arc<Reservation>) -> Arc<Self> {
        Arc::new(Self { chart, archive, stored: OnceLock::new(), _memory: memory })
    }

    pub async fn shipped_crds(self: &Arc<Self>, cx: &Context<'_>, values: &Values) -> Result<ShippedCrds> {
        let (loaded, values) = (self.clone(), values.clone());
        let (shipped, peak) = compute_metered(cx.limits, move || shipped_crds(&loaded.chart, &values)).await?;
        let (shipped, parsed_bytes) = (shipped?, peak.bytes());
        drop(peak);
        reserve_for_crds(cx, &shipped.files, parsed_bytes)?;
        Ok(shipped)
    }

    /// The chart as a release with these values stores it. The values matter only if the chart has dependencies. The
    /// render has reserved the memory for the result.
    pub async fn stored(self: &Arc<Self>, cx: &Context<'_>, values: &Values) -> Result<Arc<StoredChart>> {
        if let Some(stored) = self.stored.get() {
            return Ok(stored.clone());
        }
        let (loaded, values) = (self.clone(), values.clone());
        let store = move || loaded.chart.release_json(&values).map(|json| Arc::new(StoredChart::new(&json)));
        let stored = compute_metered(cx.limits, store).await?.0.map_err(Error::Render)?;
        Ok(if self.chart.has_dependencies() { stored } else { self.stored.get_or_init(|| stored).clone() })
    }
}

/// By the digest of the archive.
#[derive(Default)]
pub(crate) struct LoadedCharts(Mutex<HashMap<String, Weak<LoadedChart>>>);

impl LoadedCharts {
    pub(crate) fn get(&self, archive: &str) -> Option<Arc<LoadedChart>> {
        self.0.lock().get(archive)?.upgrade()
    }

    pub(crate) fn share(&self, loaded: &Arc<LoadedChart>) {
        let mut charts = self.0.lock();
        charts.retain(|_, chart| chart.strong_count() > 0);
        charts.insert(loaded.archive.clone(), Arc::downgrade(loaded));
    }
}
