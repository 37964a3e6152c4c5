//! Why `becket template` fails.

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{}", .0.with_source_line().trim_end())]
    Chart(#[from] becket_chart::Error),
    #[error(transparent)]
    Source(#[from] becket_source::Error),
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub fn at(place: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self::Other(format!("{place}: {cause}"))
    }
}
