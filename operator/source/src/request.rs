//! What to fetch, and where that is.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::archive::sha256;
use crate::cosign_keys::CosignKeys;
use crate::error::{Error, without_credentials};
use crate::reference::Reference;
use crate::versions;

/// k3s reads `stable/NAME` as a chart in Helm's archived repository.
const STABLE_REPOSITORY: &str = "https://charts.helm.sh/stable";

/// A user name and a password.
pub(crate) type Login = (String, String);

/// A HelmChart's source fields, with the Secrets that they name already read. It has no `Debug`, as it holds secrets.
#[derive(Clone, Default)]
pub struct Request {
    /// A name in `repo`, an archive's URL, or `oci://...`.
    pub chart: String,
    pub repo: String,
    /// A version or a range. Empty means the newest stable version.
    pub version: String,
    /// For the host of `repo`, or else of `chart`.
    pub basic_auth: Option<(String, String)>,
    /// Also give the credentials to another host that the index names.
    pub pass_credentials: bool,
    /// A client certificate and its key.
    pub client_identity_pem: Option<Vec<u8>>,
    /// Trusted beside the system's authorities.
    pub ca_pem: Vec<u8>,
    /// The content of a `.dockerconfigjson`.
    pub docker_config: Option<Vec<u8>>,
    pub insecure_skip_tls_verify: bool,
    /// Speak HTTP to an OCI registry.
    pub plain_http: bool,
    /// If there are any, the chart must be in a registry, and signed with one of them.
    pub verify_keys: Option<CosignKeys>,
    /// The namespace of a tenant's HelmChart. A tenant gets no private chart from the vendor store but its own.
    pub tenant: Option<String>,
    /// The logins in the file of mirrors may be used. They are the node's, so a tenant's request does not set this.
    pub uses_mirror_logins: bool,
    /// For the whole fetch. Two minutes if not given.
    pub timeout: Option<Duration>,
}

pub(crate) enum Location {
    Repository { chart: String },
    Archive(Url),
    Registry(Reference),
}

/// The server that the user named, which is the one that their credentials are for.
#[derive(Clone)]
pub(crate) struct Home {
    pub url: Url,
    pub login: Option<Login>,
}

impl Request {
    /// Whether the same request is meant to give a newer chart later: it has a version range or an OCI tag.
    pub fn floats(&self) -> bool {
        let version = self.version.trim();
        match self.locate() {
            Ok((Location::Repository { .. }, _)) => !version.is_empty() && !versions::is_exact(version),
            Ok((Location::Registry(reference), _)) => {
                reference.digest.is_none() && (reference.tag.is_some() || !version.is_empty())
            }
            Ok((Location::Archive(_), _)) | Err(_) => false,
        }
    }

    /// Whether it names one chart, by an exact version, a digest or an archive's URL.
    pub fn is_pinned(&self) -> bool {
        let is_exact = versions::is_exact(self.version.trim());
        match self.locate() {
            Ok((Location::Repository { .. }, _)) => is_exact,
            Ok((Location::Registry(reference), _)) => {
                is_exact || reference.digest.is_some() || reference.tag.is_some_and(|tag| versions::is_exact(&tag))
            }
            Ok((Location::Archive(_), _)) | Err(_) => true,
        }
    }

    /// The same chart in another version, or with an empty one in its newest. `None` for an archive's URL.
    pub fn at_version(&self, version: &str) -> Option<Self> {
        let (chart, repo) = match self.locate().ok()?.0 {
            Location::Repository { .. } => (self.chart.clone(), self.repo.clone()),
            Location::Registry(Reference { host, repository, .. }) => {
                (format!("oci://{host}/{repository}"), String::new())
            }
            Location::Archive(_) => return None,
        };
        Some(Self { chart, repo, version: version.into(), ..self.clone() })
    }

    /// For a mirror, which is owed nothing that was given for the origin.
    pub(crate) fn without_logins(&self) -> Self {
        Self { uses_mirror_logins: self.uses_mirror_logins, verify_keys: self.verify_keys.clone(), ..Self::default() }
    }

    pub(crate) fn has_login(&self) -> bool {
        let in_address = [&self.chart, &self.repo].iter().any(|one| without_credentials(one) != **one);
        in_address || self.basic_auth.is_some() || self.docker_config.is_some() || self.client_identity_pem.is_some()
    }

    /// Whether it names a chart in an OCI registry.
    pub fn is_in_registry(&self) -> bool {
        matches!(self.locate(), Ok((Location::Registry(_), _)))
    }

    pub(crate) fn locate(&self) -> Result<(Location, Home), Error> {
        let (chart, repo) = (self.chart.trim(), self.repo.trim());
        if chart.is_empty() {
            return Err(Error::invalid("chart is empty"));
        }
        let home = |url: Url, login| Home { url, login: self.basic_auth.clone().or(login) };
        let in_registry = |text: &str| {
            let reference = Reference::parse(text)?;
            let home = home(reference.registry_url(self.plain_http)?, None);
            Ok((Location::Registry(reference), home))
        };
        if chart.starts_with("oci://") {
            return in_registry(chart);
        }
        if chart.contains("://") {
            let (url, login) = parse_url("chart", chart)?;
            let (home_url, login) = parse_url("repo", repo).unwrap_or((url.clone(), login));
            return Ok((Location::Archive(url), home(home_url, login)));
        }
        if repo.starts_with("oci://") {
            return in_registry(&format!("{}/{chart}", repo.trim_end_matches('/')));
        }
        // With k3s, `ALIAS/NAME` names a chart in the repository too.
        let (repo, name) = match (repo, chart.rsplit_once('/')) {
            ("", Some(("stable", name))) => (STABLE_REPOSITORY, name),
            ("", _) => {
                return Err(Error::invalid("chart is not an http://, https:// or oci:// URL, and there is no repo"));
            }
            (repo, split) => (repo, split.map_or(chart, |(_, name)| name)),
        };
        let (url, login) = parse_url("repo", repo)?;
        Ok((Location::Repository { chart: name.to_owned() }, home(url, login)))
    }

    /// Stands for all that a server may judge a request by. A result is shared only among requests with equal keys.
    pub(crate) fn key(&self, subject: &[&str]) -> String {
        let Self { basic_auth, pass_credentials, client_identity_pem, ca_pem, docker_config, .. } = self;
        let pem =
            [client_identity_pem.as_deref(), Some(ca_pem), docker_config.as_deref()].map(|bytes| bytes.map(sha256));
        let flags = [*pass_credentials, self.insecure_skip_tls_verify, self.plain_http];
        let keys = self.verify_keys.as_ref().map(CosignKeys::digest).unwrap_or_default();
        let logins = if self.uses_mirror_logins { "mirror logins" } else { "" };
        sha256(format!("{:?}{keys}{logins}", (subject, basic_auth, pem, flags)).as_bytes())
    }
}

/// The URL, and the login that is written in it. A faulty URL is not quoted, as its secret parts are unknown.
fn parse_url(field: &str, text: &str) -> Result<(Url, Option<Login>), Error> {
    let url = Url::parse(text).map_err(|error| Error::invalid(format!("{field} is not a valid URL: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Error::invalid(format!("{field} must start with http://, https:// or oci://")));
    }
    let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let login = (!url.username().is_empty() || url.password().is_some())
        .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
    Ok((url, login))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stable_is_helms_archived_repository() {
        let (location, home) = Request { chart: "stable/redis".into(), ..Request::default() }.locate().unwrap();
        assert!(matches!(location, Location::Repository { chart } if chart == "redis"));
        assert_eq!(home.url.as_str(), STABLE_REPOSITORY);
    }
}
