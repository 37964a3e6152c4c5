use std::fmt::Display;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a schema is invalid, or values do not meet it. The message may quote the schema and keys, but never a value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    /// Names the keyword or key of the schema that the error is about.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

/// The budget has run out, or a pattern is invalid.
impl From<becket_gotemplate::Error> for Error {
    fn from(error: becket_gotemplate::Error) -> Self {
        Self::new(error)
    }
}
