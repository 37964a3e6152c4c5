use std::path::Path;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::file::File;
use crate::load::{self, Allowance, Package};

/// A chart with its subcharts, in memory. Its values.yaml and templates are parsed when it is rendered.
pub struct Chart {
    pub(crate) root: Package,
    pub(crate) checks_schemas: bool,
    pub(crate) cleans_up: bool,
    files: Vec<File>,
    digest: OnceLock<[u8; 32]>,
}

impl Chart {
    /// Loads a gzipped tar archive, as `helm package` writes it.
    pub fn from_archive(archive: &[u8]) -> Result<Self> {
        let mut allowance = Allowance::default();
        Self::new(load::archive(archive, &mut allowance)?, allowance)
    }

    /// Loads a directory, less what its `.helmignore` names, or an archive.
    pub fn from_path(path: &Path) -> Result<Self> {
        let mut allowance = Allowance::default();
        let files = load::path(path, &mut allowance);
        files.and_then(|files| Self::new(files, allowance)).map_err(|error| error.within(path.display()))
    }

    pub(crate) fn from_files(files: Vec<File>) -> Result<Self> {
        let mut allowance = Allowance::default();
        allowance.hold(files.iter().map(|file| file.data.len() as u64).sum())?;
        Self::new(files, allowance)
    }

    fn new(files: Vec<File>, mut allowance: Allowance) -> Result<Self> {
        let root = Package::root(files.clone(), &mut allowance)?;
        Ok(Self { root, checks_schemas: true, cleans_up: true, files, digest: OnceLock::new() })
    }

    /// Makes rendering ignore every `values.schema.json`.
    pub fn skip_schema_validation(self) -> Self {
        Self { checks_schemas: false, ..self }
    }

    /// Makes rendering leave its working memory allocated, which saves time in a process that is about to exit.
    pub fn skip_cleanup(self) -> Self {
        Self { cleans_up: false, ..self }
    }

    pub fn name(&self) -> &str {
        &self.root.metadata.name
    }

    pub fn version(&self) -> &str {
        &self.root.metadata.version
    }

    /// With their paths from the chart's top. A packed subchart is one file.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// Whether it or a subchart lists any, so that values can change which charts and defaults take part.
    pub fn has_dependencies(&self) -> bool {
        self.root.any(&|package| package.metadata.dependencies.is_some())
    }

    /// The SHA-256 of its files' names and contents, whatever their order, times and compression.
    pub fn digest(&self) -> [u8; 32] {
        *self.digest.get_or_init(|| {
            let mut files: Vec<&File> = self.files.iter().collect();
            files.sort_by_key(|file| &file.path);
            let mut hash = Sha256::new();
            for part in files.into_iter().flat_map(|file| [file.path.as_bytes(), &file.data]) {
                hash.update((part.len() as u64).to_le_bytes());
                hash.update(part);
            }
            hash.finalize().into()
        })
    }
}

impl std::fmt::Debug for Chart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Chart({}-{})", self.name(), self.version())
    }
}
