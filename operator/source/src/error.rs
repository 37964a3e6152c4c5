use std::fmt;
use std::time::Duration;

use url::{Position, Url};

/// Why a chart or an artifact could not be fetched.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    permanent: bool,
    retry_after: Option<Duration>,
}

impl Error {
    /// The request itself is wrong.
    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self { permanent: true, ..Self::failed(message) }
    }

    pub(crate) fn failed(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), permanent: false, retry_after: None }
    }

    pub(crate) fn at(url: &Url, cause: impl fmt::Display) -> Self {
        Self::failed(format!("{}: {cause}", shown(url)))
    }

    /// The last failure is the origin's, and decides when to try again.
    pub(crate) fn of_all(mut failures: Vec<Self>) -> Self {
        failures.pop().unwrap_or_else(|| Self::failed("there is no server to ask")).after(failures)
    }

    /// Puts what else went wrong, such as at a mirror, before the message.
    pub(crate) fn after(self, earlier: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        let earlier: String = earlier.into_iter().map(|cause| format!("{cause}; ")).collect();
        Self { message: earlier + &self.message, ..self }
    }

    pub(crate) fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        Self { retry_after, ..self }
    }

    /// The message without the URL that was asked, for one whose path is secret.
    pub fn without_url(&self, url: &Url) -> &str {
        self.message.strip_prefix(&format!("{}: ", shown(url))).unwrap_or("the request failed")
    }

    /// How long the server asked to be left alone. Until then, fetches from it fail without a request.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether only a changed request can succeed. A missing chart or a refused password is not permanent, as the
    /// server may change its mind.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }
}

/// A `repo` or `chart` without the parts that may be secret. One that has none stays as it is written.
pub fn without_credentials(address: &str) -> String {
    match (Url::parse(address), address.split_once("://")) {
        _ if !address.contains(['@', '?']) => address.to_owned(),
        (Ok(url), _) => shown(&url),
        (Err(_), Some((scheme, _))) => format!("{scheme}://..."),
        (Err(_), None) => address.to_owned(),
    }
}

/// A URL without the parts that may be secret.
pub(crate) fn shown(url: &Url) -> String {
    // `user:12/34@host` has a password with a slash, but parses as the host `user` and its port.
    if url.port().is_some() && url[Position::BeforePath..].contains('@') && !url.path().contains("@sha256:") {
        return format!("{}://...", url.scheme());
    }
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}
