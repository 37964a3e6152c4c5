//! Helm repositories: an `index.yaml`, and archives at the URLs that it gives.

use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{ETAG, IF_NONE_MATCH};
use url::Url;

use crate::archive::Archive;
use crate::cache::Cache;
use crate::download;
use crate::error::Error;
use crate::flights::Flights;
use crate::http::{self, Session};
use crate::index::{Entry, IndexReader};
use crate::oci::{self, KnownManifests};
use crate::reference::Reference;
use crate::versions::Wanted;

const MAX_INDEX_BYTES: usize = 512 << 20;

/// What an index last said about one chart.
struct Listing {
    entries: Vec<Entry>,
    etag: Option<String>,
}

#[derive(Default)]
pub(crate) struct Repositories {
    listings: Flights<Arc<Listing>>,
}

impl Repositories {
    pub async fn pull(
        &self,
        session: &Session<'_>,
        cache: &Cache,
        manifests: &KnownManifests,
        chart: &str,
        version: &str,
    ) -> Result<Archive, Error> {
        let wanted = Wanted::parse(version)?;
        let index = below(&session.home.url, "index.yaml").ok_or_else(|| Error::invalid("repo is not a valid URL"))?;
        let listing = self.listing(session, &index, chart).await?;
        let fault = |cause: &str| Error::at(&index, format!("the chart {chart:?} {cause}"));
        let entry = wanted.choose(&listing.entries, |entry| &entry.version).map_err(|cause| fault(&cause))?;
        if entry.url.starts_with("oci://") {
            let reference = Reference::parse(&entry.url).map_err(|_| fault("has an invalid OCI reference"))?;
            let version = if reference.tag.is_some() || reference.digest.is_some() { "" } else { &entry.version };
            return oci::pull(session, cache, manifests, &reference, version).await;
        }
        let url = below(&session.home.url, &entry.url).ok_or_else(|| fault("has an invalid URL"))?;
        download::from_url(session, cache, &url, entry.digest.as_deref()).await
    }

    async fn listing(&self, session: &Session<'_>, index: &Url, chart: &str) -> Result<Arc<Listing>, Error> {
        let turn = self.listings.turn(session.request.key(&[index.as_str(), chart])).await;
        // A changed request must see what was published a moment ago, so only a read under way is shared.
        if let Some(outcome) = turn.recent(Duration::ZERO) {
            return outcome;
        }
        let outcome = read_index(session, index, chart, turn.last_success()).await;
        turn.finish(outcome.clone());
        outcome
    }
}

async fn read_index(
    session: &Session<'_>,
    index: &Url,
    chart: &str,
    previous: Option<Arc<Listing>>,
) -> Result<Arc<Listing>, Error> {
    let unless_changed = previous.as_ref().and_then(|previous| Some((IF_NONE_MATCH, previous.etag.as_deref()?)));
    let response = session.get_from_nearest(index, unless_changed.as_slice()).await?;
    if let Some(previous) = previous.as_ref().filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
        return Ok(Arc::clone(previous));
    }
    let etag = http::header(&response, ETAG).map(str::to_owned);
    let mut reader = IndexReader::new(chart);
    http::stream(response, MAX_INDEX_BYTES, |chunk| {
        reader.push(chunk);
        Ok(())
    })
    .await?;
    let entries = reader.finish(previous.as_ref().map_or(&[], |previous| &previous.entries));
    Ok(Arc::new(Listing { entries: entries.map_err(|cause| Error::at(index, cause))?, etag }))
}

/// Resolves a URL from the index. A relative one takes the repository's query, which may be a token.
fn below(repository: &Url, reference: &str) -> Option<Url> {
    let mut base = repository.clone();
    base.set_path(&format!("{}/", repository.path().trim_end_matches('/')));
    let mut url = base.join(reference).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    if Url::parse(reference).is_err() && url.origin() == repository.origin() && repository.query().is_some() {
        url.set_query(Some(&repository.query().into_iter().chain(url.query()).collect::<Vec<_>>().join("&")));
    }
    Some(url)
}
