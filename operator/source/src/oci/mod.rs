//! Pulls a chart from an OCI registry: a tag, its manifest, and the layer that is the chart.

mod auth;
mod reference;
mod response;

use becket_semver::Version;
use reqwest::header::{ACCEPT, LINK};
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use url::Url;

use crate::archive::{Archive, parse_digest, sha256};
use crate::cache::Cache;
use crate::download;
use crate::error::Error;
use crate::http::{self, Session};
use crate::request::Login;
use crate::versions::Wanted;
pub(crate) use reference::Reference;
use reference::tag_of;
use response::{MAX_JSON_BYTES, json};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CHART_LAYER_TYPES: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const MAX_TAGS: usize = 200_000;
const MAX_TAG_PAGES: usize = 2_000;

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    layers: Vec<Layer>,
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
    login: Option<Login>,
    authorization: Option<String>,
}

pub(crate) async fn pull(
    session: &Session<'_>,
    cache: &Cache,
    reference: &Reference,
    version: &str,
) -> Result<Archive, Error> {
    let base = reference.registry_url(session.request.plain_http)?;
    let from_config = session.request.docker_config.as_deref().map(|config| auth::docker_login(config, reference));
    let login = from_config.transpose()?.flatten().or_else(|| session.login_for(&base).cloned());
    let mut registry = Registry { session, reference, base, login, authorization: None };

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
        let headers = [(ACCEPT, accept)];
        let is_ours = |url| http::is_same_server(&self.base, url);
        let response = self.session.get(url, self.authorization.as_deref().filter(|_| is_ours(url)), &headers).await?;
        // Blob storage on another host may challenge too, and is not owed the password.
        if response.status() != StatusCode::UNAUTHORIZED || !is_ours(url) || !is_ours(response.url()) {
            return Ok(response);
        }
        self.authorization =
            auth::answer(self.session, &response, &self.reference.repository, self.login.as_ref()).await?;
        match &self.authorization {
            Some(authorization) => self.session.get(url, Some(authorization), &headers).await,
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
        let bytes = http::body(self.get(&url, MANIFEST_TYPE).await?, MAX_JSON_BYTES).await?;
        if self.reference.digest.as_ref().is_some_and(|digest| *digest != sha256(&bytes)) {
            return Err(Error::at(&url, format!("the manifest's digest is sha256:{}", sha256(&bytes))));
        }
        let Manifest { layers } = json(&url, &bytes, "an OCI manifest")?;
        let layer = CHART_LAYER_TYPES.iter().find_map(|wanted| layers.iter().find(|layer| layer.media_type == *wanted));
        let layer =
            layer.ok_or_else(|| Error::at(&url, "this is not a Helm chart: the manifest has no chart layer"))?;
        parse_digest(&layer.digest).ok_or_else(|| Error::at(&url, "the chart layer's digest is not a SHA-256"))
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
        let response = self.get(&url, MANIFEST_TYPE).await?;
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
