//! Where local charts may lie, and who uses those that are in a fetched tree.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use becket_directory::{Reader, Trees, local_chart};
use becket_plan::Owner;
use parking_lot::Mutex;

use crate::error::{Error, Result};

pub struct LocalCharts {
    /// The manifests directories.
    roots: Vec<PathBuf>,
    reader: Reader,
    /// By the chart's path. A new commit then costs a reconcile only for those whose chart it has changed.
    users: Mutex<HashMap<PathBuf, HashSet<Owner>>>,
}

/// Finds the charts that one HelmChart's file names, all in the same revision of its tree.
pub(crate) struct ChartFinder<'a> {
    charts: &'a LocalCharts,
    owner: &'a Owner,
    trees: Arc<Trees>,
    root: &'a Path,
}

impl LocalCharts {
    pub fn new(roots: Vec<PathBuf>, reader: Reader) -> Self {
        Self { roots, reader, users: Mutex::default() }
    }

    /// The paths of the charts that have been read from fetched trees.
    pub fn in_use(&self) -> Vec<PathBuf> {
        self.users.lock().keys().cloned().collect()
    }

    /// Each is entered again when it next reads the chart.
    pub fn take_users(&self, chart: &Path) -> HashSet<Owner> {
        self.users.lock().remove(chart).unwrap_or_default()
    }

    pub(crate) fn for_file<'a>(&'a self, owner: &'a Owner, file: &Path) -> Result<ChartFinder<'a>> {
        let root = self.roots.iter().find(|root| file.starts_with(root));
        let root = root.ok_or_else(|| {
            Error::LocalChart(
                "a path works only for a HelmChart in a manifests directory; give its directory to --manifests, or use \
                 repo or chartContent".into(),
            )
        })?;
        Ok(ChartFinder { charts: self, owner, trees: self.reader.trees(), root })
    }
}

impl ChartFinder<'_> {
    /// For a chart that this file names: the chart's path, and where to read it.
    pub fn find(&self, file: &Path, chart: &str) -> Result<(PathBuf, PathBuf)> {
        let path = local_chart(file, self.trees.top_of(self.root), chart);
        let path = path.map_err(|error| Error::LocalChart(error.to_string()))?;
        if self.trees.of(&path).is_some() {
            self.charts.users.lock().entry(path.clone()).or_default().insert(self.owner.clone());
        }
        let place = self.trees.locate(&path).map_err(Error::TreeUnavailable)?;
        Ok((path, place))
    }

    /// A fetched tree is never seen half written.
    pub fn is_fetched(&self) -> bool {
        self.trees.of(self.root).is_some()
    }

    /// A message of the chart loader, which knows only the place on disk.
    pub fn unreadable(&self, error: &becket_chart::Error) -> Error {
        Error::UnreadableDirectory(self.trees.with_urls(&error.to_string()))
    }
}
