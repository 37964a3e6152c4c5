//! The dependencies that a chart's directory lacks, as `helm dependency build` would fetch them.

use std::path::Path;

use crate::chart::Chart;
use crate::error::{Error, Result};
use crate::metadata::{Dependency, satisfies};

/// A dependency that is not under `charts/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingDependency {
    pub name: String,
    /// The one in Chart.lock, or else the range in Chart.yaml.
    pub version: String,
    pub repository: String,
}

impl MissingDependency {
    /// For a `file://` repository, the dependency's directory, starting from the chart's.
    pub fn path(&self) -> Option<&Path> {
        self.repository.strip_prefix("file://").map(Path::new)
    }
}

impl Chart {
    /// Leaves out those that name no repository, as there is nowhere to get them.
    pub fn missing_dependencies(&self) -> Result<Vec<MissingDependency>> {
        let mut missing = Vec::new();
        for wanted in self.root.metadata.dependencies.iter().flatten() {
            let is_present = self.root.subcharts.iter().any(|subchart| subchart.metadata.name == wanted.name);
            if !is_present && !wanted.repository.is_empty() {
                let (name, repository) = (wanted.name.clone(), wanted.repository.clone());
                let dependency = MissingDependency { name, version: self.version_of(wanted)?, repository };
                // Aliases list one chart several times.
                missing.extend((!missing.contains(&dependency)).then_some(dependency));
            }
        }
        Ok(missing)
    }

    fn version_of(&self, Dependency { name, version, .. }: &Dependency) -> Result<String> {
        let Some(lock) = &self.root.lock else { return Ok(version.clone()) };
        let fits = |one: &&Dependency| {
            one.name == *name && (version.is_empty() || one.version == *version || satisfies(&one.version, version))
        };
        lock.dependencies.iter().flatten().find(fits).map(|locked| locked.version.clone()).ok_or_else(|| {
            Error::new(format_args!(
                "Chart.lock has no version of {name} within {version:?}: run `helm dependency update`"
            ))
        })
    }

    /// This chart with the others under its `charts/`.
    pub fn with_dependencies(self, found: &[(MissingDependency, Self)]) -> Result<Self> {
        if found.is_empty() {
            return Ok(self);
        }
        let mut files = self.files().to_vec();
        for (wanted, chart) in found {
            let (name, version) = (chart.name(), chart.version());
            if name != wanted.name || !(wanted.version.is_empty() || satisfies(version, &wanted.version)) {
                let cause = format!("the dependency {} {} was wanted", wanted.name, wanted.version);
                return Err(Error::new(format_args!("{cause}, but its repository has {name} {version}")));
            }
            files.extend(chart.files().iter().map(|file| file.at(format!("charts/{name}-{version}/{}", file.path))));
        }
        Self::from_files(files)
    }
}
