//! A file of a chart, held in memory.

use std::sync::Arc;

/// A file of a chart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub path: String,
    pub data: Arc<Vec<u8>>,
}

impl File {
    pub(crate) fn at(&self, path: impl Into<String>) -> Self {
        Self { path: path.into(), data: self.data.clone() }
    }
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
