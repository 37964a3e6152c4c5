//! Pulls a chart from an OCI registry: a tag, its manifest, and the layer that is the chart.

mod auth;
mod reference;
mod response;

use std::collections::HashMap;

use becket_semver::Version;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, HeaderName, LINK};
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use url::Url;

use crate::archive::{Archive, parse_digest, sha256};
use crate::cache::Cache;
use crate::download;
use crate::error::Error;
use crate::http::{self, Session};
use crate::versions::Wanted;
use auth::Credential;
pub(crate) use reference::Reference;
use reference::tag_of;
use response::{MAX_JSON_BYTES, json};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// How many manifests of an image index are looked at.
const MAX_INDEXED: usize = 16;
const MAX_KNOWN_MANIFESTS: usize = 16_384;
const CHART_LAYER_TYPES: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const MAX_TAGS: usize = 200_000;
const MAX_TAG_PAGES: usize = 2_000;

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    layers: Vec<Layer>,
    /// Only in an image index.
    #[serde(default)]
    manifests: Vec<Layer>,
}

/// The digest that each manifest's URL last gave, and that of its chart, by access key. Docker Hub counts each GET of a
/// manifest against a quota, and no HEAD.
#[derive(Default)]
pub(crate) struct KnownManifests(Mutex<HashMap<String, (String, String)>>);

impl Manifest {
    fn chart_layer(&self) -> Option<&Layer> {
        CHART_LAYER_TYPES.iter().find_map(|wanted| self.layers.iter().find(|layer| layer.media_type == *wanted))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
struct TagPage {
    tags: Option<Vec<String>>,
}

/// One repository of a registry.
struct Registry<'a> {
    session: &'a Session<'a>,
    reference: &'a Reference,
    /// `.../v2/REPOSITORY/`
    base: Url,
    credential: Option<Credential>,
    known: &'a KnownManifests,
    authorization: Option<String>,
}

pub(crate) async fn pull(
    session: &Session<'_>,
    cache: &Cache,
    known: &KnownManifests,
    reference: &Reference,
    version: &str,
) -> Result<Archive, Error> {
    let base = reference.registry_url(session.request.plain_http)?;
    let from_config = session.request.docker_config.as_deref().map(|config| auth::docker_login(config, reference));
    let given = session.login_for(&base).cloned().map(Credential::Password);
    let credential = from_config.transpose()?.flatten().or(given);
    let mut registry = Registry { session, reference, base, credential, known, authorization: None };

    let digest = registry.chart_layer(version).await?;
    let blob = registry.url(&format!("blobs/sha256:{digest}"));
    download::unless_cached(cache, &session.access_key(&blob), Some(&digest), registry.get(&blob, "*/*")).await
}

impl Registry<'_> {
    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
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

    /// The digest of the chart's archive.
    async fn chart_layer(&mut self, version: &str) -> Result<String, Error> {
        let tag = self.tag(version)?;
        let name = match (&self.reference.digest, tag) {
            (Some(digest), tag) => {
                if let Some(tag) = tag {
                    self.check_tag(&tag, digest).await?;
                }
                format!("sha256:{digest}")
            }
            (None, Some(tag)) => tag,
            (None, None) => self.highest_tag(version).await?,
        };
        let url = self.url(&format!("manifests/{name}"));
        let key = self.session.access_key(&url);
        let known = self.known.0.lock().get(&key).cloned();
        if let Some((manifest, chart)) = known {
            let response = self.send(Method::HEAD, &url, MANIFEST_TYPES).await?;
            let digest =
                http::header(&response, HeaderName::from_static("docker-content-digest")).and_then(parse_digest);
            if response.status() == StatusCode::OK && digest == Some(manifest) {
                return Ok(chart);
            }
        }
        let (digest, mut manifest) = self.manifest(&url, self.reference.digest.clone()).await?;
        for listed in
            std::mem::take(&mut manifest.manifests).iter().filter_map(|one| parse_digest(&one.digest)).take(MAX_INDEXED)
        {
            if manifest.chart_layer().is_none() {
                manifest = self.manifest(&self.url(&format!("manifests/sha256:{listed}")), Some(listed)).await?.1;
            }
        }
        let layer = manifest.chart_layer();
        let layer =
            layer.ok_or_else(|| Error::at(&url, "this is not a Helm chart: the manifest has no chart layer"))?;
        let chart =
            parse_digest(&layer.digest).ok_or_else(|| Error::at(&url, "the chart layer's digest is not a SHA-256"))?;
        let mut known = self.known.0.lock();
        if known.len() >= MAX_KNOWN_MANIFESTS {
            known.clear();
        }
        known.insert(key, (digest, chart.clone()));
        Ok(chart)
    }

    /// A manifest or an image index, with its digest.
    async fn manifest(&mut self, url: &Url, promised: Option<String>) -> Result<(String, Manifest), Error> {
        let bytes = http::body(self.get(url, MANIFEST_TYPES).await?, MAX_JSON_BYTES).await?;
        let digest = sha256(&bytes);
        if promised.is_some_and(|promised| promised != digest) {
            return Err(Error::at(url, format!("the manifest's digest is sha256:{digest}")));
        }
        Ok((digest, json(url, &bytes, "an OCI manifest")?))
    }

    /// The tag that the request names outright. As with Helm, that includes a partial version such as `1.2`.
    fn tag(&self, version: &str) -> Result<Option<String>, Error> {
        let is_range = Version::parse(version).is_err() && Wanted::parse(version).is_ok();
        match &self.reference.tag {
            Some(tag) if !version.is_empty() && tag_of(version).as_ref() != Some(tag) => {
                Err(Error::invalid(format!("version is {version:?}, but chart has the tag {tag:?}")))
            }
            Some(tag) => Ok(Some(tag.clone())),
            None => Ok(tag_of(version).filter(|_| !is_range)),
        }
    }

    /// A tag beside a digest need not exist, but must not lead elsewhere.
    async fn check_tag(&mut self, tag: &str, digest: &str) -> Result<(), Error> {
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

    async fn highest_tag(&mut self, version: &str) -> Result<String, Error> {
        let wanted = Wanted::parse(version)?;
        let list = self.url("tags/list");
        let (mut url, mut versions) = (list.clone(), Vec::new());
        for _ in 0..MAX_TAG_PAGES {
            let response = self.get(&url, "application/json").await?;
            let next = next_page(&response);
            let TagPage { tags } = json(&url, &http::body(response, MAX_JSON_BYTES).await?, "a list of tags")?;
            let spelt = tags.into_iter().flatten().map(|tag| tag.replace('_', "+"));
            versions.extend(spelt.filter(|version| Version::parse_strict(version).is_ok()));
            let Some(next) = next else {
                let chosen = wanted.choose(&versions, String::as_str);
                return chosen
                    .map(|version| version.replace('+', "_"))
                    .map_err(|cause| Error::at(&list, format!("the chart {cause}")));
            };
            if versions.len() > MAX_TAGS {
                break;
            }
            url = next;
        }
        Err(Error::at(&list, format!("there are more than {MAX_TAGS} versions or {MAX_TAG_PAGES} pages of tags")))
    }
}

/// From `Link: </v2/...>; rel="next"`.
fn next_page(response: &Response) -> Option<Url> {
    let links = http::header(response, LINK)?.split('<').filter_map(|link| link.split_once('>'));
    links.filter(|(_, relation)| relation.contains("next")).find_map(|(target, _)| response.url().join(target).ok())
}
