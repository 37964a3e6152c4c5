//! Charts in memory. Reconciles that use one archive at the same time share it, and it is freed with the last of them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use becket_chart::{Chart, Values};
use becket_store::StoredChart;
use parking_lot::Mutex;

pub(crate) struct LoadedChart {
    pub chart: Chart,
    /// The digest under which the cache has it, if it was fetched.
    pub archive: String,
    stored: OnceLock<Arc<StoredChart>>,
}

impl LoadedChart {
    pub fn new(chart: Chart, archive: String) -> Arc<Self> {
        Arc::new(Self { chart, archive, stored: OnceLock::new() })
    }

    /// The chart as a release with these values stores it. The values matter only if the chart has dependencies.
    pub fn stored(&self, values: &Values) -> Result<Arc<StoredChart>, becket_chart::Error> {
        if let Some(stored) = self.stored.get() {
            return Ok(stored.clone());
        }
        let stored = Arc::new(StoredChart::new(&self.chart.release_json(values)?));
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
