//! What a review has to say, and about which line.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

/// Ends the notes on what is encrypted.
pub(crate) const NO_KEY: &str = "give --sops-key to check that too";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Option<Place>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// `run` would fail, or the API server would refuse it.
    Error,
    /// A whole directory, file or release could not be looked at.
    Unknown,
    Warning,
    /// A part was not checked, as only a cluster could do that.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

impl Finding {
    pub(crate) fn new(severity: Severity, place: impl Into<Option<Place>>, message: impl fmt::Display) -> Self {
        Self { severity, place: place.into(), message: message.to_string() }
    }

    /// For a message of `becket-directory`, which starts with the file's path and perhaps a line.
    pub(crate) fn error_in(file: &Path, message: &str) -> Self {
        let rest = message.strip_prefix(&format!("{}:", file.display())).unwrap_or(message);
        let numbered = rest.split_once(": ").and_then(|(line, cause)| Some((line.parse().ok()?, cause)));
        let (line, cause) = numbered.map_or((None, rest.trim_start()), |(line, cause)| (Some(line), cause));
        Self::new(Severity::Error, Place::new(file, line), cause)
    }
}

impl Place {
    /// The path is shown from the working directory, as annotations in a pull request need it.
    pub(crate) fn new(file: &Path, line: Option<usize>) -> Self {
        let here = std::env::current_dir().unwrap_or_else(|_| PathBuf::new());
        Self { file: file.strip_prefix(here).unwrap_or(file).display().to_string(), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.file, self.line.map(|line| format!(":{line}")).unwrap_or_default())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Unknown => "cannot tell",
            Severity::Warning => "warning",
            Severity::Note => "not checked",
        };
        let place = self.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
        write!(formatter, "{place}{severity}: {}", self.message)
    }
}
