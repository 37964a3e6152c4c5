//! The mirrors in a file with the format of k3s's `registries.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use becket_yaml::{Duplicates, decode_text, read_documents};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Position, Url};

use crate::archive::decode_base64;
use crate::error::Error;
use crate::reference::{Reference, api_host};
use crate::request::Request;

const ANY_HOST: &str = "*";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mirrors {
    /// By the host that they stand in for.
    mirrors: Option<BTreeMap<String, Option<Mirror>>>,
    /// By the host that is asked.
    configs: Option<BTreeMap<String, Option<Config>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mirror {
    endpoint: Vec<String>,
    /// From a regular expression to what replaces it, in the path of a repository.
    rewrite: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    auth: Option<Auth>,
    tls: Tls,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Auth {
    username: String,
    password: String,
    auth: String,
    #[serde(alias = "token", alias = "identitytoken")]
    identity_token: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tls {
    ca_file: PathBuf,
    cert_file: PathBuf,
    key_file: PathBuf,
    insecure_skip_verify: bool,
}

impl Mirrors {
    pub(crate) const NONE: Self = Self { mirrors: None, configs: None };

    /// With no path there are none.
    pub fn read(path: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = path else { return Ok(Self::NONE) };
        let bytes = std::fs::read(path).map_err(|error| fault(format!("{}: {error}", path.display())))?;
        Self::parse(&bytes).map_err(|cause| fault(format!("{}{cause}", path.display())))
    }

    /// The error follows the file's path. It quotes no value, as one may be a password.
    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let documents = decode_text(bytes).and_then(|text| read_documents(&text, Duplicates::Refuse));
        let documents = documents.map_err(|error| format!(":{}: it is not valid YAML", error.line))?;
        let Some(mut document) = documents.into_iter().find(|one| !one.value.is_null()) else { return Ok(Self::NONE) };
        let sections = document.value.as_object_mut().into_iter().flat_map(|sections| sections.values_mut());
        for (host, entry) in sections.filter_map(Value::as_object_mut).flatten() {
            if host.contains("://") {
                return Err(": a key under mirrors or configs must be a host, with no http:// or https://".into());
            }
            // A field is null when its items are commented out.
            entry.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
        }
        serde_path_to_error::deserialize(document.value).map_err(|error| {
            let (path, is_unknown) = (error.path().to_string(), error.inner().to_string().starts_with("unknown field"));
            match path.split_once(".auth.") {
                // A slip in a password can turn part of it into a key.
                Some((config, _)) if is_unknown => format!(": {config}.auth has an unknown field"),
                _ if is_unknown => format!(": {path} is unknown"),
                _ => format!(": {path} is of the wrong type; put a number in quotes"),
            }
        })
    }

    pub(crate) fn has_logins(&self) -> bool {
        let mut configs = self.configs.iter().flat_map(BTreeMap::values).flatten();
        configs.any(|one| one.auth.is_some() || !one.tls.key_file.as_os_str().is_empty())
    }

    /// Each way to reach a registry, in order. The registry itself comes last.
    pub fn for_registry(&self, reference: &Reference, request: &Request) -> Result<Vec<(Reference, Request)>, Error> {
        let mut routes = Vec::new();
        for (mut endpoint, repository) in self.endpoints(&reference.host, &reference.repository)? {
            if endpoint.path() == "/" {
                endpoint.set_path("/v2");
            }
            let request = self.configured(authority(&endpoint), request.without_logins())?;
            routes.push((Reference { repository, mirror: Some(endpoint), ..reference.clone() }, request));
        }
        routes.push((reference.clone(), self.configured(&reference.host, request.clone())?));
        Ok(routes)
    }

    /// Where the mirrors have a file of a chart repository. The query is left out, as it may be a token.
    pub(crate) fn for_url(&self, url: &Url, request: &Request) -> Result<Vec<(Url, Request)>, Error> {
        let route = |(mut endpoint, path): (Url, String)| {
            let request = self.configured(authority(&endpoint), request.without_logins())?;
            let start = endpoint.path().trim_end_matches('/').trim_end_matches("/v2").to_owned();
            endpoint.set_path(&format!("{start}/{path}"));
            Ok((endpoint, request))
        };
        self.endpoints(authority(url), url.path().trim_start_matches('/'))?.into_iter().map(route).collect()
    }

    /// Each mirror of the host, with the path as it is rewritten for that mirror.
    fn endpoints(&self, host: &str, path: &str) -> Result<Vec<(Url, String)>, Error> {
        let Some(Mirror { endpoint, rewrite }) = entry(self.mirrors.as_ref(), host) else { return Ok(Vec::new()) };
        let mut path = path.to_owned();
        for (pattern, replacement) in rewrite {
            let pattern = Regex::new(pattern).map_err(|_| fault(format!("{pattern:?} is not a regular expression")))?;
            if pattern.is_match(&path) {
                path = pattern.replace_all(&path, replacement).into_owned();
                break;
            }
        }
        let parse = |text: &String| {
            let text = text.trim_end_matches('/');
            let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") }).ok();
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
            let invalid = || fault(format!("an endpoint of {host} is not an HTTP or HTTPS URL with no login"));
            Ok((url.ok_or_else(invalid)?, path.clone()))
        };
        endpoint.iter().map(parse).collect()
    }

    /// The request, with what `configs` has for the host. A login that the request has itself stays.
    fn configured(&self, host: &str, mut request: Request) -> Result<Request, Error> {
        let Some(Config { auth, tls }) = entry(self.configs.as_ref(), host) else { return Ok(request) };
        let read = |path: &Path| match path.as_os_str().is_empty() {
            true => Ok(Vec::new()),
            false => std::fs::read(path).map_err(|error| fault(format!("{}: {error}", path.display()))),
        };
        request.ca_pem = [request.ca_pem, read(&tls.ca_file)?].join(&b'\n');
        request.insecure_skip_tls_verify |= tls.insecure_skip_verify;
        if !request.uses_mirror_logins || request.has_login() {
            return Ok(request);
        }
        let identity = [read(&tls.cert_file)?, read(&tls.key_file)?].join(&b'\n');
        request.client_identity_pem = Some(identity).filter(|pem| !pem.trim_ascii().is_empty());
        if let Some(Auth { username, password, auth, identity_token }) = auth {
            let login =
                json!({"username": username, "password": password, "auth": auth, "identitytoken": identity_token});
            request.docker_config = Some(json!({"auths": {host: login}}).to_string().into());
            let pair = String::from_utf8(decode_base64(auth).unwrap_or_default()).unwrap_or_default();
            let (username, password) = pair.split_once(':').unwrap_or((username, password));
            request.basic_auth = (!username.is_empty()).then(|| (username.into(), password.into()));
        }
        Ok(request)
    }
}

/// The one for any host counts only if the host has none of its own.
fn entry<'a, T>(all: Option<&'a BTreeMap<String, Option<T>>>, host: &str) -> Option<&'a T> {
    let own = all?.iter().find(|(key, _)| api_host(key).eq_ignore_ascii_case(api_host(host)));
    own.map(|(_, one)| one).or(all?.get(ANY_HOST))?.as_ref()
}

fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn fault(cause: String) -> Error {
    Error::failed(format!("--mirrors: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"
mirrors:
  docker.io:
    endpoint: [one.test, "http://two.test:5000/v2/proxy/"]
    rewrite: {"^team/(.*)": "copy/$1"}
  bare.test:
  "*": {endpoint: ["https://any.test/charts"]}
configs:
  one.test: {auth: {username: node, password: hunter2}}
"#;

    #[test]
    fn mirrors_come_in_order_and_before_the_origin() {
        let (mirrors, request) = (Mirrors::parse(FILE.as_bytes()).unwrap(), Request::default());
        for (chart, expected) in [
            (
                "index.docker.io/team/a",
                "https://one.test/v2/copy/a/ http://two.test:5000/v2/proxy/copy/a/ https://registry-1.docker.io/v2/team/a/",
            ),
            ("bare.test/a", "https://bare.test/v2/a/"),
            ("other.test/a", "https://any.test/charts/a/ https://other.test/v2/a/"),
        ] {
            let routes = mirrors.for_registry(&Reference::parse(&format!("oci://{chart}")).unwrap(), &request).unwrap();
            let urls: Vec<_> = routes.iter().map(|(one, _)| one.registry_url(false).unwrap().to_string()).collect();
            assert_eq!(urls.join(" "), expected);
        }
        let routes = mirrors.for_url(&"https://a.test/b/index.yaml?token=t".parse().unwrap(), &request).unwrap();
        assert_eq!(routes[0].0.as_str(), "https://any.test/charts/b/index.yaml");
    }

    #[test]
    fn a_mirror_gets_its_own_login_or_none() {
        let (mirrors, reference) =
            (Mirrors::parse(FILE.as_bytes()).unwrap(), Reference::parse("oci://docker.io/a").unwrap());
        for (uses_mirror_logins, expected) in [(true, ["node", "", "me"]), (false, ["", "", "me"])] {
            let request =
                Request { basic_auth: Some(("me".into(), "x".into())), uses_mirror_logins, ..Request::default() };
            let routes = mirrors.for_registry(&reference, &request).unwrap().into_iter();
            assert_eq!(routes.map(|(_, one)| one.basic_auth.unwrap_or_default().0).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_faulty_field_is_named_and_not_quoted() {
        let error = Mirrors::parse(b"configs: {a: {auth: {password: 12345}}}").err().unwrap();
        assert!(error.contains("configs.a.auth.password") && !error.contains("12345"), "{error}");
        assert!(Mirrors::parse(b"mirrors: {a: {endpoints: [b]}}").err().unwrap().contains("mirrors.a.endpoints"));
        for (text, expected) in [
            ("configs: {a: {auth: {password:hunter2}}}", "configs.a.auth has an unknown field"),
            ("configs: {a: {auth: {password: x,hunter2}}}", "configs.a.auth has an unknown field"),
            ("mirror: {a: {endpoint: [b]}}", "mirror is unknown"),
            ("mirrors: {'http://u:hunter2@a': {endpoint: [b]}}", "must be a host"),
        ] {
            let error = Mirrors::parse(text.as_bytes()).err().unwrap();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
        assert!(Mirrors::parse(b"{mirrors: {a: {endpoint: }}, configs: {a: {tls: }}}").is_ok());
    }
}
