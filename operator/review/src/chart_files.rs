//! Getting a HelmChart's chart. It is kept packed, and unpacked each time that it is needed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use becket_chart::{Chart, MissingDependency};
use becket_directory::{File, Trees, local_chart};
use becket_release::{ChartSource, OfflineRelease, for_dependency};
use becket_source::{Archive, Error, Fetcher, Request, Vendoring};

use crate::finding::Severity;

/// Where charts come from.
pub trait Fetch {
    fn get(&self, request: &Request) -> impl Future<Output = Result<Archive, Error>>;
}

impl Fetch for Fetcher {
    async fn get(&self, request: &Request) -> Result<Archive, Error> {
        self.fetch(request, Duration::MAX).await
    }
}

impl Fetch for Vendoring {
    async fn get(&self, request: &Request) -> Result<Archive, Error> {
        self.fetch(request).await
    }
}

pub(crate) struct ChartFiles {
    root: Package,
    dependencies: Vec<(MissingDependency, Package)>,
}

enum Package {
    Archive(Arc<[u8]>),
    /// In a fetched tree, `path` is a URL and `place` is on disk. Otherwise they are the same.
    Directory {
        path: PathBuf,
        place: PathBuf,
    },
}

/// Whether the HelmChart is at fault, and the cause.
pub(crate) type Failure = (Severity, String);

fn error(cause: impl ToString) -> Failure {
    (Severity::Error, cause.to_string())
}

impl ChartFiles {
    /// `file` is the one that holds the HelmChart, if one does. `version` takes the place of the HelmChart's.
    pub async fn get(
        release: &OfflineRelease,
        version: Option<&str>,
        file: Option<&File>,
        trees: &Trees,
        fetcher: &impl Fetch,
    ) -> Result<Self, Failure> {
        let fetch = async |request| match fetcher.get(&request).await {
            Ok(archive) => Ok(Package::Archive(archive.bytes)),
            Err(cause) if cause.is_permanent() => Err(error(cause)),
            Err(cause) => {
                let lacking = release.credentials().into_iter().find(|key| !release.has(key));
                let advice = lacking.map(|key| format!("; {key} is not in the directory, so no login was sent"));
                Err((Severity::Unknown, format!("{cause}{}", advice.unwrap_or_default())))
            }
        };
        let inside = |from: &Path, path: &str| {
            let root = file
                .map(|file| &file.root)
                .ok_or_else(|| error("chart: a path works only for a HelmChart in a file"))?;
            let path = local_chart(from, trees.top_of(root), path).map_err(error)?;
            Ok::<_, Failure>(Package::Directory { place: trees.locate(&path).map_err(error)?, path })
        };
        let root = match release.source() {
            ChartSource::Inline(content) => {
                Package::Archive(becket_source::from_content(content).map_err(error)?.bytes)
            }
            ChartSource::Local(path) => inside(file.map_or(Path::new(""), |file| &file.path), path)?,
            ChartSource::Remote => {
                let request = release.request().map_err(error)?;
                fetch(version.and_then(|version| request.at_version(version)).unwrap_or(request)).await?
            }
            ChartSource::InCluster => {
                return Err((Severity::Unknown, "only the cluster's own API server has this chart".into()));
            }
        };
        let mut dependencies = Vec::new();
        if let Package::Directory { path, .. } = &root {
            for wanted in root
                .load()
                .and_then(|chart| chart.missing_dependencies())
                .map_err(|cause| error(trees.with_urls(&cause.to_string())))?
            {
                let package = match wanted.path() {
                    Some(beside) => inside(&path.join("Chart.yaml"), &beside.to_string_lossy())?,
                    None => fetch(for_dependency(&release.request().map_err(error)?, &wanted)).await?,
                };
                dependencies.push((wanted, package));
            }
        }
        Ok(Self { root, dependencies })
    }

    pub fn load(&self) -> Result<Chart, becket_chart::Error> {
        let found = self.dependencies.iter().map(|(wanted, package)| Ok((wanted.clone(), package.load()?)));
        self.root.load()?.with_dependencies(&found.collect::<Result<Vec<_>, becket_chart::Error>>()?)
    }

    /// For a local chart, the file of a path such as `web/templates/service.yaml`.
    pub fn file_of(&self, path: &str) -> Option<PathBuf> {
        let (Package::Directory { path: folder, place }, Some((_, within))) = (&self.root, path.split_once('/')) else {
            return None;
        };
        place.join(within).is_file().then(|| folder.join(within))
    }
}

impl Package {
    fn load(&self) -> Result<Chart, becket_chart::Error> {
        match self {
            Self::Archive(bytes) => Chart::from_archive(bytes),
            Self::Directory { place, .. } => Chart::from_path(place),
        }
    }
}
