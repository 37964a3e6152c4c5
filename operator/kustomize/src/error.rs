//! Why a kustomization cannot be built, and where.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub path: PathBuf,
    /// Counted from 1.
    pub line: Option<usize>,
    pub cause: String,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: impl Into<String>) -> Self {
        Self { path: path.to_owned(), line: None, cause: cause.into() }
    }

    pub(crate) fn of_yaml(path: &Path, error: &becket_yaml::Error) -> Self {
        Self { line: Some(error.line), ..Self::new(path, error.explanation()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: {}", self.path.display(), self.cause)
    }
}

impl std::error::Error for Error {}
