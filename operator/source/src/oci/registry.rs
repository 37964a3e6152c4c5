//! The requests to one repository of a registry.

use reqwest::header::{ACCEPT, HeaderName, LINK};
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use url::Url;

use super::auth::{self, Credential};
use super::manifest::Manifest;
use super::response::{MAX_JSON_BYTES, json};
use crate::archive::{parse_digest, sha256};
use crate::error::Error;
use crate::http::{self, Session};
use crate::reference::Reference;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_TAGS: usize = 200_000;
const MAX_TAG_PAGES: usize = 2_000;

#[derive(Deserialize)]
struct TagPage {
    tags: Option<Vec<String>>,
}

/// Digests are SHA-256 in hex, with nothing before them.
pub struct Registry<'a> {
    session: &'a Session<'a>,
    reference: &'a Reference,
    /// `.../v2/REPOSITORY/`
    base: Url,
    credential: Option<Credential>,
    authorization: Option<String>,
}

impl<'a> Registry<'a> {
    pub fn new(session: &'a Session<'a>, reference: &'a Reference) -> Result<Self, Error> {
        let base = reference.registry_url(session.request.plain_http)?;
        let from_config = session.request.docker_config.as_deref().map(|config| auth::docker_login(config, reference));
        let given = session.login_for(&base).cloned().map(Credential::Password);
        let credential = from_config.transpose()?.flatten().or(given);
        Ok(Self { session, reference, base, credential, authorization: None })
    }

    /// The digest that a tag has, if a HEAD tells. Docker Hub counts each GET of a manifest against a quota, and no HEAD.
    pub async fn head(&mut self, tag: &str) -> Result<Option<String>, Error> {
        let response = self.send(Method::HEAD, &self.url(&format!("manifests/{tag}")), MANIFEST_TYPES).await?;
        let digest = http::header(&response, HeaderName::from_static("docker-content-digest")).and_then(parse_digest);
        Ok(digest.filter(|_| response.status() == StatusCode::OK))
    }

    /// For a tag, or for `sha256:HEX`, which is then checked. It comes with its digest.
    pub async fn manifest(&mut self, name: &str) -> Result<(String, Manifest), Error> {
        let url = self.url(&format!("manifests/{name}"));
        let (digest, manifest) = read_manifest(&url, self.get(&url, MANIFEST_TYPES).await?).await?;
        match name.strip_prefix("sha256:").is_some_and(|promised| promised != digest) {
            true => Err(Error::at(&url, format!("the manifest's digest is sha256:{digest}"))),
            false => Ok((digest, manifest)),
        }
    }

    /// The caller must check the body against the digest.
    pub async fn blob(&mut self, digest: &str) -> Result<Response, Error> {
        http::expect_ok(self.get(&self.url(&format!("blobs/sha256:{digest}")), "*/*").await?)
    }

    pub async fn tags(&mut self) -> Result<Vec<String>, Error> {
        let list = self.url("tags/list");
        let (mut url, mut all) = (list.clone(), Vec::new());
        for _ in 0..MAX_TAG_PAGES {
            let response = self.get(&url, "application/json").await?;
            let next = next_page(&response);
            let TagPage { tags } = json(&url, &http::body(response, MAX_JSON_BYTES).await?, "a list of tags")?;
            // Each signature has a tag of this form, and a large repository has very many.
            all.extend(tags.into_iter().flatten().filter(|tag| !tag.starts_with("sha256-")));
            match next {
                None => return Ok(all),
                Some(_) if all.len() > MAX_TAGS => break,
                Some(next) => url = next,
            }
        }
        Err(Error::at(&list, format!("there are more than {MAX_TAGS} versions or {MAX_TAG_PAGES} pages of tags")))
    }

    /// The manifest or the image index at this path of the repository, unless the registry says that there is none.
    pub(super) async fn find(&mut self, path: &str) -> Result<Option<Manifest>, Error> {
        let url = self.url(path);
        let response = self.get(&url, MANIFEST_TYPES).await?;
        // A registry that lacks the referrers API answers with any of these.
        if [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::BAD_REQUEST].contains(&response.status())
        {
            return Ok(None);
        }
        Ok(Some(read_manifest(&url, response).await?.1))
    }

    /// A tag beside a digest need not exist, but must not lead elsewhere.
    pub(super) async fn check_tag(&mut self, tag: &str, digest: &str) -> Result<(), Error> {
        let url = self.url(&format!("manifests/{tag}"));
        let response = self.get(&url, MANIFEST_TYPES).await?;
        if response.status() != StatusCode::OK {
            return Ok(());
        }
        match sha256(&http::body(response, MAX_JSON_BYTES).await?) {
            tagged if tagged == digest => Ok(()),
            tagged => Err(Error::at(&url, format!("the tag has the digest sha256:{tagged}, not sha256:{digest}"))),
        }
    }

    pub(super) fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        // As containerd does, so that one mirror can serve several registries.
        if self.reference.mirror.is_some() {
            url.query_pairs_mut().append_pair("ns", &self.reference.host);
        }
        url
    }

    async fn get(&mut self, url: &Url, accept: &str) -> Result<Response, Error> {
        self.send(Method::GET, url, accept).await
    }

    async fn send(&mut self, method: Method, url: &Url, accept: &str) -> Result<Response, Error> {
        let headers = [(ACCEPT, accept)];
        let is_ours = |url| http::is_same_server(&self.base, url);
        let authorization = self.authorization.as_deref().filter(|_| is_ours(url));
        let response = self.session.follow(method.clone(), url, authorization, &headers).await?;
        // Blob storage on another host may challenge too, and is not owed the password.
        if response.status() != StatusCode::UNAUTHORIZED || !is_ours(url) || !is_ours(response.url()) {
            return Ok(response);
        }
        self.authorization =
            auth::answer(self.session, &response, &self.reference.repository, self.credential.as_ref()).await?;
        match &self.authorization {
            Some(authorization) => self.session.follow(method, url, Some(authorization), &headers).await,
            None => Ok(response),
        }
    }
}

async fn read_manifest(url: &Url, response: Response) -> Result<(String, Manifest), Error> {
    let bytes = http::body(response, MAX_JSON_BYTES).await?;
    let manifest = json(url, &bytes, "an OCI manifest")?;
    Ok((sha256(&bytes), Manifest { bytes, ..manifest }))
}

/// From `Link: </v2/...>; rel="next"`.
fn next_page(response: &Response) -> Option<Url> {
    let links = http::header(response, LINK)?.split('<').filter_map(|link| link.split_once('>'));
    links.filter(|(_, relation)| relation.contains("next")).find_map(|(target, _)| response.url().join(target).ok())
}
