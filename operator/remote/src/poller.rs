//! Asks one source where its reference leads, and fetches that revision if it is new.

use std::path::PathBuf;
use std::sync::Arc;

use becket_directory::{Trees, has_manifests};
use becket_source::{Http, Mirrors, Reference, Registry, Request};
use data_encoding::HEXLOWER;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use crate::checkout::{Checkout, refusal};
use crate::credentials::Credentials;
use crate::error::{Error, blocking};
use crate::folder::{Folder, Store, checksum};
use crate::limits::LONGEST_FETCH;
use crate::remote::Remote;
use crate::revision::{Revision, Tip};
use crate::signers::Signers;
use crate::source_url::Repository;
use crate::versions::Last;
use crate::{git, oci};

/// The flags that concern sources. `becket run` documents them.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub remotes: Vec<Remote>,
    pub source_auth: Option<PathBuf>,
    pub verify_keys: Vec<PathBuf>,
    pub plain_http: bool,
    pub mirrors: Option<PathBuf>,
}

pub struct Poller<'a> {
    remote: &'a Remote,
    settings: &'a Settings,
    store: Store,
    http: Http,
    /// The last revision that was refused, with its `accepted_under`. It is not downloaded at each poll.
    refused: Mutex<Option<((Tip, String), Error)>>,
}

/// What the caller has from earlier polls.
#[derive(Clone, Copy, Default)]
pub struct Known<'a> {
    pub revision: Option<&'a Revision>,
    pub has_files: bool,
    /// A person has run `becket sync` with no name, and so accepts a lower version or another kind of name.
    pub is_sync: bool,
}

pub struct Fetched {
    pub revision: Revision,
    pub folder: Folder,
}

/// What one poll judges a revision by, whichever server gives it.
struct Terms<'a> {
    known: Known<'a>,
    /// The known revision, if its files can still be used.
    current: Option<&'a Revision>,
    signers: Option<Arc<Signers>>,
    /// For `accepted_under`.
    conditions: String,
}

enum Connection<'a> {
    Git(git::Connection<'a>),
    Oci(Box<Registry<'a>>),
}

enum Download {
    Git(git::Objects),
    Oci(Vec<oci::Layer>),
}

/// Fetches each source into a temporary folder, for the commands that read the files once.
pub async fn fetch_once(settings: &Settings) -> Result<(Trees, Vec<Folder>), String> {
    let (store, mut trees, mut folders) = (Store::new(None), Trees::default(), Vec::new());
    for remote in &settings.remotes {
        let fetched = Poller::new(remote, settings, store.clone()).poll(Known::default()).await;
        if let Some(Fetched { revision, folder }) = fetched.map_err(|error| format!("{remote}: {error}"))? {
            trees.0.push(remote.tree(Ok(folder.files()), &revision.id));
            folders.push(folder);
        }
    }
    Ok((trees, folders))
}

impl<'a> Poller<'a> {
    pub fn new(remote: &'a Remote, settings: &'a Settings, store: Store) -> Self {
        Self { remote, settings, store, http: Http::default(), refused: Mutex::default() }
    }

    /// Whether a revision that an earlier process accepted was checked as it would be now.
    pub async fn accepts(&self, revision: &Revision) -> bool {
        self.signers().await.is_ok_and(|signers| self.conditions(signers.as_deref()) == revision.accepted_under)
    }

    /// `None` if the known revision is still the right one.
    pub async fn poll(&self, known: Known<'_>) -> Result<Option<Fetched>, Error> {
        self.refused.lock().take_if(|_| known.is_sync);
        let polled = timeout(LONGEST_FETCH, Box::pin(self.try_poll(known))).await;
        polled.unwrap_or_else(|_| Err(Error::unavailable(format!("the fetch took more than {LONGEST_FETCH:?}"))))
    }

    async fn try_poll(&self, known: Known<'_>) -> Result<Option<Fetched>, Error> {
        let signers = self.signers().await?;
        let (reference, conditions) = (&self.remote.reference, self.conditions(signers.as_deref()));
        let current = known.revision.filter(|revision| known.has_files && revision.accepted_under == conditions);
        // A commit or a digest always has the same content, so no server need be asked.
        if current.is_some_and(|current| current.tip.eq_ignore_ascii_case(reference)) {
            return Ok(None);
        }
        let terms = Terms { known, current, signers, conditions };
        match &self.remote.repository {
            Repository::Git(url) => {
                let credentials = self.credentials(url.host_str()).await?;
                let request = git::with_login_of(url, credentials.request(false));
                let session = self.http.session(&request, url.clone());
                self.follow(Connection::Git(git::Connection::open(url, &session, &credentials).await?), &terms).await
            }
            Repository::Oci(address) => self.poll_registries(&Reference::parse(address)?, &terms).await,
        }
    }

    /// Asks each mirror, and then the registry itself.
    async fn poll_registries(&self, artifact: &Reference, terms: &Terms<'_>) -> Result<Option<Fetched>, Error> {
        let (plain_http, file) = (self.settings.plain_http, self.settings.mirrors.clone());
        let own = self.credentials(artifact.registry_url(plain_http)?.host_str()).await?.request(plain_http);
        let mirrors = blocking(move || Ok(Mirrors::read(file.as_deref())?)).await?;
        let mut failures = Vec::new();
        for (artifact, request) in mirrors.for_registry(artifact, &Request { uses_mirror_logins: true, ..own })? {
            let session = self.http.session(&request, artifact.registry_url(request.plain_http)?);
            match self.follow(Connection::Oci(Box::new(Registry::new(&session, &artifact)?)), terms).await {
                Err(Error::Unavailable(cause)) => failures.push(cause),
                outcome => return outcome,
            }
        }
        Err(Error::Unavailable(failures.join("; ")))
    }

    async fn follow(&self, mut connection: Connection<'_>, terms: &Terms<'_>) -> Result<Option<Fetched>, Error> {
        let (Terms { known, current, signers, conditions }, reference) = (terms, &self.remote.reference);
        let last = Last { name: known.revision.map(|revision| &*revision.name), is_sync: known.is_sync };
        let wanted = (connection.tip(reference, last).await?, conditions.clone());
        let is_current = current.is_some_and(|current| (&current.tip, &current.name) == (&wanted.0.id, &wanted.0.name));
        let refused = self.refused.lock().clone();
        let outcome = match refused.filter(|(refused, _)| *refused == wanted) {
            _ if is_current => Ok(None),
            Some((_, error)) => Err(error),
            None => self.fetch(&mut connection, wanted.clone(), signers.clone()).await.map(Some),
        };
        connection.close().await;
        if let Err(error @ Error::Refused(_)) = &outcome {
            *self.refused.lock() = Some((wanted, error.clone()));
        }
        outcome
    }

    async fn fetch(
        &self,
        connection: &mut Connection<'_>,
        (tip, accepted_under): (Tip, String),
        signers: Option<Arc<Signers>>,
    ) -> Result<Fetched, Error> {
        let (store, remote, name) = (self.store.clone(), self.remote.clone(), tip.id.clone());
        let fetched = async {
            let folder = blocking(move || store.create().map_err(Error::disk)).await?;
            let download = connection.download(&tip, signers.as_deref(), &folder).await?;
            blocking(move || {
                let id = unpack(download, &tip, signers.as_deref(), &remote, &folder)?;
                let checksum = checksum(&folder.files()).map_err(Error::disk)?;
                Ok(Fetched { revision: Revision { id, name: tip.name, tip: tip.id, checksum, accepted_under }, folder })
            })
            .await
        };
        fetched.await.map_err(|error| match error {
            Error::Refused(cause) => Error::Refused(format!("{name} is refused: {cause}")),
            error => error,
        })
    }

    /// Keys and credentials are read for each poll, so that they can be rotated with no restart.
    async fn signers(&self) -> Result<Option<Arc<Signers>>, Error> {
        let paths = self.settings.verify_keys.clone();
        blocking(move || Ok(Signers::read(&paths)?.map(Arc::new))).await
    }

    async fn credentials(&self, host: Option<&str>) -> Result<Credentials, Error> {
        match self.settings.source_auth.clone().zip(host.map(str::to_owned)) {
            Some((directory, host)) => blocking(move || Credentials::read(&directory, &host)).await,
            None => Ok(Credentials::default()),
        }
    }

    fn conditions(&self, signers: Option<&Signers>) -> String {
        let conditions = format!("{:?}", (signers.map(|signers| &signers.text), self.remote.paths()));
        HEXLOWER.encode(&Sha256::digest(conditions))
    }
}

impl Connection<'_> {
    async fn tip(&mut self, reference: &str, last: Last<'_>) -> Result<Tip, Error> {
        match self {
            Self::Git(connection) => connection.tip(reference, last).await,
            Self::Oci(registry) => oci::tip(registry, reference, last).await,
        }
    }

    async fn download(&mut self, tip: &Tip, signers: Option<&Signers>, folder: &Folder) -> Result<Download, Error> {
        match self {
            Self::Git(connection) => connection.download(tip, &folder.downloads()).await.map(Download::Git),
            Self::Oci(registry) => oci::download(registry, tip, signers, &folder.downloads()).await.map(Download::Oci),
        }
    }

    async fn close(self) {
        if let Self::Git(connection) = self {
            connection.close().await;
        }
    }
}

/// Returns the commit or digest.
fn unpack(
    download: Download,
    tip: &Tip,
    signers: Option<&Signers>,
    remote: &Remote,
    folder: &Folder,
) -> Result<String, Error> {
    let (top, mut checkout) = (folder.files(), Checkout::new(folder.files(), remote.paths()));
    let id = match download {
        Download::Git(objects) => objects.check_out(tip, signers, &mut checkout)?,
        Download::Oci(layers) => oci::unpack(&layers, &mut checkout).map(|()| tip.id.clone())?,
    };
    checkout.finish()?;
    std::fs::remove_dir_all(folder.downloads()).map_err(Error::disk)?;
    // Taking such a tree would end the repair of all that came from the directory.
    let values: Vec<_> = remote.values_files.iter().map(|path| top.join(path)).collect();
    if let Some(path) = remote.directories.iter().find(|path| !has_manifests(&top.join(path), &values)) {
        return Err(match path.as_os_str().is_empty() {
            true => Error::refused("it is empty, or has no manifests"),
            false => refusal(path, "is missing or empty, or has no manifests"),
        });
    }
    remote
        .values_files
        .iter()
        .find(|path| !top.join(path).is_file())
        .map_or(Ok(id), |path| Err(refusal(path, "is missing")))
}
