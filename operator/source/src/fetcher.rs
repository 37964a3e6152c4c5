use std::path::PathBuf;
use std::time::Duration;

use crate::archive::Archive;
use crate::cache::Cache;
use crate::error::Error;
use crate::flights::Flights;
use crate::http::{Http, Session};
use crate::mirrors::Mirrors;
use crate::oci::SignedChart;
use crate::repository::Repositories;
use crate::request::{Location, Request};
use crate::vendor::{Pin, VendorStore};
use crate::{download, memory, oci};

/// Helm's.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// Fetches charts for all releases, and remembers them.
pub struct Fetcher {
    http: Http,
    cache: Cache,
    repositories: Repositories,
    manifests: oci::KnownManifests,
    /// The digest that each request led to.
    lookups: Flights<String>,
    vendor: Option<VendorStore>,
    /// The file is read for each fetch, so that it can change with no restart.
    mirrors: Option<PathBuf>,
}

impl Fetcher {
    /// Without a usable `cache_dir`, a few recent archives are kept in memory.
    pub fn new(cache_dir: Option<PathBuf>, max_cache_bytes: u64) -> Self {
        Self {
            http: Http::default(),
            cache: Cache::new(cache_dir, max_cache_bytes),
            repositories: Repositories::default(),
            manifests: oci::KnownManifests::default(),
            lookups: Flights::default(),
            vendor: None,
            mirrors: None,
        }
    }

    #[must_use]
    pub fn with_vendor(self, store: Option<PathBuf>) -> Self {
        Self { vendor: store.map(VendorStore::new), ..self }
    }

    #[must_use]
    pub fn with_mirrors(self, mirrors: Option<PathBuf>) -> Self {
        Self { mirrors, ..self }
    }

    /// The archive that the vendor store pins for this request, if it pins one.
    pub fn vendored(&self, request: &Request) -> Result<Option<Archive>, Error> {
        self.vendor.as_ref().map_or(Ok(None), |store| store.get(request))
    }

    /// Asks the server, unless the vendor store has the chart, or an equal request is under way or succeeded less than
    /// `max_age` ago. It tries once: retrying is up to the caller.
    pub async fn fetch(&self, request: &Request, max_age: Duration) -> Result<Archive, Error> {
        if let Some(archive) = self.vendored(request)? {
            return Ok(archive);
        }
        let lacking = self.vendor.as_ref().map(|_| format!("{} is not in the vendor store", Pin::of(request)));
        self.download(request, max_age).await.map_err(|error| error.after(lacking))
    }

    async fn download(&self, request: &Request, max_age: Duration) -> Result<Archive, Error> {
        let (location, home) = request.locate()?;
        if request.verify_keys.is_some() && !request.is_in_registry() {
            return Err(Error::invalid("only a chart in an OCI registry can be verified"));
        }
        let timeout = request.timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT);
        let key = request.key(&[&request.chart, &request.repo, &request.version, &format!("{timeout:?}")]);
        let turn = self.lookups.turn(key).await;
        if let Some(digest) = turn.recent(max_age).transpose()?
            && let Some(archive) = self.cache.get(&digest).await
        {
            return Ok(archive);
        }
        memory::check()?;
        let mirrors = Mirrors::read(self.mirrors.as_deref())?;
        let session = Session { http: &self.http, request, home, mirrors: &mirrors };
        // The future is large, and callers hold many of theirs at once.
        let outcome = tokio::time::timeout(timeout, Box::pin(self.pull(&session, location)))
            .await
            .unwrap_or_else(|_| Err(Error::at(&session.home.url, format!("timed out after {timeout:?}"))));
        memory::check()?;
        turn.finish(outcome.clone().map(|archive| archive.digest));
        outcome
    }

    /// The archive with that SHA-256, if it is still in the cache. This checks no login, so the digest must be one that
    /// `fetch` returned for the same release, and never one that a user or a server named.
    pub async fn cached(&self, digest: &str) -> Option<Archive> {
        self.cache.get(digest).await.or_else(|| self.vendor.as_ref()?.by_digest(digest))
    }

    /// `None` for a chart that has none, or is not in a registry.
    pub(crate) async fn signatures(&self, request: &Request) -> Result<Option<SignedChart>, Error> {
        let (Location::Registry(reference), home) = request.locate()? else { return Ok(None) };
        let mirrors = Mirrors::read(self.mirrors.as_deref())?;
        let session = Session { http: &self.http, request, home, mirrors: &mirrors };
        let found =
            tokio::time::timeout(DEFAULT_TIMEOUT, oci::signatures(&session, &reference, request.version.trim()));
        found
            .await
            .unwrap_or_else(|_| Err(Error::at(&session.home.url, format!("timed out after {DEFAULT_TIMEOUT:?}"))))
    }

    pub(crate) fn has_mirror_logins(&self) -> bool {
        Mirrors::read(self.mirrors.as_deref()).is_ok_and(|mirrors| mirrors.has_logins())
    }

    async fn pull(&self, session: &Session<'_>, location: Location) -> Result<Archive, Error> {
        let version = session.request.version.trim();
        match location {
            Location::Repository { chart } => {
                self.repositories.pull(session, &self.cache, &self.manifests, &chart, version).await
            }
            Location::Archive(url) => download::from_url(session, &self.cache, &url, None).await,
            Location::Registry(reference) => {
                oci::pull(session, &self.cache, &self.manifests, &reference, version).await
            }
        }
    }
}
