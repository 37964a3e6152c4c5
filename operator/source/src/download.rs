//! Takes an archive from the cache, or else off the wire and into the cache.

use url::Url;

use crate::archive::{Archive, MAX_ARCHIVE_BYTES};
use crate::cache::Cache;
use crate::error::Error;
use crate::http::{self, Session};

pub(crate) async fn from_url(
    session: &Session<'_>,
    cache: &Cache,
    url: &Url,
    digest: Option<&str>,
) -> Result<Archive, Error> {
    // As helm's. Without it, GitHub's API describes a release's file instead of sending it.
    let headers = [(reqwest::header::ACCEPT, "application/gzip,application/octet-stream")];
    unless_cached(cache, &session.access_key(url), digest, session.get_from_nearest(url, &headers)).await
}

/// Sends `request`, checks the archive against the digest that was promised, and caches it.
///
/// Anyone can copy a digest into an index or manifest of their own, so the cache answers only if a request with the
/// same `access_key` has brought these very bytes before.
pub(crate) async fn unless_cached(
    cache: &Cache,
    access_key: &str,
    digest: Option<&str>,
    request: impl Future<Output = Result<reqwest::Response, Error>>,
) -> Result<Archive, Error> {
    if let Some(digest) = digest
        && let Some(archive) = cache.get_for(digest, access_key).await
    {
        return Ok(archive);
    }
    let response = request.await?;
    let url = response.url().clone();
    let archive = Archive::new(http::body(response, MAX_ARCHIVE_BYTES).await?);
    if let Some(promised) = digest.filter(|promised| *promised != archive.digest) {
        let advice = "have its owner publish it again, or if you trust it as it is, put its URL in `chart`";
        let cause = format!("the archive's SHA-256 digest is {}, not {promised}; {advice}", archive.digest);
        return Err(Error::at(&url, cause));
    }
    cache.put(&archive, access_key).await;
    Ok(archive)
}
