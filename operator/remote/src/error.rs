use std::io;

/// Why a source gave no tree. It is shown after the source's URL.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Another try may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// The content is at fault, so fetching the same revision again would not help.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }

    pub(crate) fn refused(cause: impl ToString) -> Self {
        Self::Refused(cause.to_string())
    }

    pub(crate) fn from_server(text: &[u8]) -> Self {
        let words: Vec<_> = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        Self::Unavailable(format!("the server says: {:.300}", String::from_utf8_lossy(&words.join(&b' '))))
    }

    /// Only the kind is shown. The rest may name a temporary folder, and so differ with each try.
    pub(crate) fn disk(error: impl Into<io::Error>) -> Self {
        Self::Unavailable(format!("cannot store the files under --cache-dir or TMPDIR: {}", error.into().kind()))
    }
}

impl From<becket_source::Error> for Error {
    fn from(error: becket_source::Error) -> Self {
        Self::unavailable(error)
    }
}

/// Runs work that reads or writes files.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(Error::unavailable("a fault in becket itself")))
}
