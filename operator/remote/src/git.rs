//! Fetches one commit of a git repository, with no history.

mod http;
mod known_hosts;
mod local;
mod objects;
mod pack;
mod ssh;
mod upload_pack;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use becket_source::{Request, Session};
use url::Url;

pub(crate) use self::objects::Objects;
use self::upload_pack::{Transport, UploadPack};
use crate::credentials::Credentials;
use crate::error::{Error, blocking};
use crate::revision::Tip;
use crate::source_url::decoded;
use crate::versions::{self, Last};

pub(crate) enum Connection<'a> {
    /// With the repository's git directory.
    Local(PathBuf),
    Server(Box<UploadPack<'a>>),
}

/// A login that is written in the URL counts if `--source-auth` has none.
pub(crate) fn with_login_of(url: &Url, request: Request) -> Request {
    let in_url = (!url.username().is_empty() || url.password().is_some())
        .then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default())));
    Request { basic_auth: request.basic_auth.or(in_url), ..request }
}

impl<'a> Connection<'a> {
    pub async fn open(url: &Url, session: &'a Session<'a>, credentials: &Credentials) -> Result<Self, Error> {
        let transport = match url.scheme() {
            "file" => return local::git_directory(decoded(url.path()).as_ref()).map(Self::Local),
            "ssh" => Transport::Ssh(ssh::Transport::open(url, credentials).await?),
            _ => Transport::Http(http::Transport::open(url, session, credentials).await?),
        };
        Ok(Self::Server(Box::new(UploadPack::start(transport).await?)))
    }

    pub async fn tip(&mut self, reference: &str, last: Last<'_>) -> Result<Tip, Error> {
        if let Ok(commit) = objects::parse_id(reference) {
            return Ok(Tip { name: String::new(), id: commit.to_string() });
        }
        let reference = if reference.is_empty() { "HEAD" } else { reference };
        let tags = format!("refs/tags/{}", if versions::range(reference).is_some() { "" } else { reference });
        let prefixes = [reference.to_owned(), format!("refs/heads/{reference}"), tags];
        let references: BTreeMap<String, String> = match self {
            Self::Local(directory) => {
                let directory = directory.clone();
                blocking(move || local::references(directory)).await?
            }
            Self::Server(server) => server.references(&prefixes).await?,
        };
        if reference == "HEAD" && !references.contains_key(reference) {
            return Err(Error::unavailable("the repository is empty, or has no default branch; name one with ?ref="));
        }
        let name = versions::choose(reference, &references.keys().map(String::as_str).collect::<Vec<_>>(), last)?;
        let id = objects::parse_id(references.get(name).map_or("", String::as_str))?;
        Ok(Tip { name: name.to_owned(), id: id.to_string() })
    }

    pub async fn download(&mut self, tip: &Tip, folder: &Path) -> Result<Objects, Error> {
        match self {
            Self::Local(directory) => Ok(Objects::Directory(directory.join("objects"))),
            Self::Server(server) => {
                let pack = folder.join("received");
                server.fetch(&tip.id, &pack).await.map(|()| Objects::Pack(pack))
            }
        }
    }

    pub async fn close(self) {
        if let Self::Server(server) = self {
            server.close().await;
        }
    }
}
