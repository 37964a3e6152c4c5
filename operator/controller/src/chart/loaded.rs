//! Charts in memory. Passes that use one archive at the same time share it, and none outlives its last pass.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use becket_chart::{Chart, Values};
use parking_lot::Mutex;

use super::history::StoredChart;

pub(super) struct Loaded {
    pub chart: Chart,
    /// The digest under which the cache has it, if it was fetched.
    pub archive: String,
    stored: OnceLock<Arc<StoredChart>>,
}

impl Loaded {
    pub fn new(chart: Chart, archive: String) -> Arc<Self> {
        Arc::new(Self { chart, archive, stored: OnceLock::new() })
    }

    /// The chart as a release with these values stores it. They matter only to a chart with dependencies.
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
pub(crate) struct LoadedCharts(Mutex<HashMap<String, Weak<Loaded>>>);

impl LoadedCharts {
    pub(super) fn get(&self, archive: &str) -> Option<Arc<Loaded>> {
        self.0.lock().get(archive)?.upgrade()
    }

    pub(super) fn share(&self, loaded: &Arc<Loaded>) {
        let mut charts = self.0.lock();
        charts.retain(|_, chart| chart.strong_count() > 0);
        charts.insert(loaded.archive.clone(), Arc::downgrade(loaded));
    }
}
