use url::Url;

use crate::archive::parse_digest;
use crate::error::Error;

/// `oci://HOST/PATH/NAME[:TAG][@sha256:HEX]`, with parts that are safe in a URL.
#[derive(Clone)]
pub struct Reference {
    pub host: String,
    pub repository: String,
    pub tag: Option<String>,
    /// Of the manifest, in hex.
    pub digest: Option<String>,
    /// Set where the registry is reached through a mirror: the mirror's URL, down to `/v2` or what takes its place.
    pub(crate) mirror: Option<Url>,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::try_parse(text)
            .ok_or_else(|| Error::invalid("chart must have the form oci://HOST/NAME[:TAG][@sha256:HEX]"))
    }

    fn try_parse(text: &str) -> Option<Self> {
        let (host, rest) = text.strip_prefix("oci://")?.trim_end_matches('/').split_once('/')?;
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(parse_digest(digest)?)),
            None => (rest, None),
        };
        let (repository, tag) = match rest.split_once(':') {
            Some((repository, version)) => (repository, Some(tag_of(version)?)),
            None => (rest, None),
        };
        let is_host =
            !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-:[]".contains(&byte));
        (is_host && repository.split('/').all(is_word)).then(|| Self {
            host: host.to_ascii_lowercase(),
            repository: repository.to_owned(),
            tag,
            digest,
            mirror: None,
        })
    }

    pub fn registry_url(&self, plain_http: bool) -> Result<Url, Error> {
        let own = || format!("{}://{}/v2", if plain_http { "http" } else { "https" }, api_host(&self.host));
        Url::parse(&format!("{}/{}/", self.mirror.as_ref().map_or_else(own, Url::to_string), self.repository))
            .map_err(|error| Error::invalid(format!("chart has an invalid registry: {error}")))
    }
}

/// Docker Hub goes by three names, of which one serves the API.
pub(crate) fn api_host(host: &str) -> &str {
    if matches!(host, "docker.io" | "index.docker.io") { "registry-1.docker.io" } else { host }
}

/// A tag cannot hold `+`, so Helm writes `_`.
pub(crate) fn tag_of(version: &str) -> Option<String> {
    Some(version.replace('+', "_")).filter(|tag| tag.len() <= 128 && is_word(tag))
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
