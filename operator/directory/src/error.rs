use std::fmt;
use std::path::{Path, PathBuf};

/// What is wrong with a file, shown as `path:line: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    path: PathBuf,
    line: Option<usize>,
    cause: String,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: impl fmt::Display) -> Self {
        Self::at(path, None, cause)
    }

    pub(crate) fn at(path: &Path, line: Option<usize>, cause: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), line, cause: cause.to_string() }
    }

    pub(crate) fn into_cause(self) -> String {
        self.cause
    }

    pub(crate) fn with_advice(&self, advice: &str) -> Self {
        Self { cause: format!("{}; {advice}", self.cause), ..self.clone() }
    }

    pub(crate) fn yaml(path: &Path, error: &becket_yaml::Error) -> Self {
        let named = |key: &str| format!("the key {:?} is already in the map", key.trim().trim_matches(['"', '\'']));
        Self::at(path, Some(error.line), error.duplicate_key.as_deref().map_or_else(|| error.explanation(), named))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", shown(&self.path))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for Error {}

/// A path for a message. File names may hold line breaks and terminal escapes.
pub(crate) fn shown(path: &Path) -> String {
    let mut text = String::new();
    for character in path.to_string_lossy().chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}
