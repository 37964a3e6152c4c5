//! git's smart HTTP, on the client that also fetches charts.

use becket_source::{Session, expect_ok, is_same_server, next_chunk};
use reqwest::Response;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, USER_AGENT};
use url::Url;

use crate::credentials::Credentials;
use crate::error::Error;
use crate::limits::in_time;

/// Some hosts speak git's protocol only to a client whose name starts so.
const AGENT: (HeaderName, &str) = (USER_AGENT, concat!("git/2.47.0 becket/", env!("CARGO_PKG_VERSION")));
const VERSION: (HeaderName, &str) = (HeaderName::from_static("git-protocol"), "version=2");

pub(super) struct Transport<'a> {
    session: &'a Session<'a>,
    /// Where commands are sent.
    service: Url,
    authorization: Option<String>,
    response: Response,
}

impl<'a> Transport<'a> {
    pub async fn open(repository: &Url, session: &'a Session<'a>, credentials: &Credentials) -> Result<Self, Error> {
        let mut url = repository.clone();
        // The client would send a login in the URL by its own rules.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_path(&format!("{}/info/refs", repository.path().trim_end_matches('/')));
        url.set_query(Some("service=git-upload-pack"));
        let bearer = credentials.bearer_token.as_ref().map(|token| format!("Bearer {}", token.trim()));
        let authorization = bearer.or_else(|| session.basic_for(&url));
        let response = expect_ok(in_time(session.get(&url, authorization.as_deref(), &[AGENT, VERSION])).await?)?;

        let (moved, content_type) = (response.url(), response.headers().get(CONTENT_TYPE));
        if url.scheme() == "https" && moved.scheme() != "https" {
            return Err(Error::unavailable("the server redirects from HTTPS to HTTP"));
        } else if !content_type.is_some_and(|one| one.as_bytes().starts_with(b"application/x-git-upload-pack")) {
            return Err(Error::unavailable("the server does not answer in git's smart protocol; check the URL"));
        }
        // As with git, the first redirect moves the whole repository.
        let service = moved.join("../git-upload-pack").map_err(Error::unavailable)?;
        Ok(Self { session, authorization: authorization.filter(|_| is_same_server(&url, &service)), service, response })
    }

    pub async fn send(&mut self, message: Vec<u8>) -> Result<(), Error> {
        let (request, result) = ("application/x-git-upload-pack-request", "application/x-git-upload-pack-result");
        let headers = [AGENT, VERSION, (CONTENT_TYPE, request), (ACCEPT, result)];
        // A connection is used again only once its answer has been read to the end.
        self.receive().await?;
        let response = self.session.post(&self.service, self.authorization.as_deref(), &headers, message).await?;
        self.response = expect_ok(response)?;
        Ok(())
    }

    pub async fn receive(&mut self) -> Result<Option<Vec<u8>>, Error> {
        Ok(next_chunk(&mut self.response).await?)
    }
}
