//! Finds the chart that an argument names.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use becket_chart::{Chart, MissingDependency};
use becket_release::for_dependency;
use becket_source::{Fetcher, Request};
use serde::Deserialize;

use super::error::{Error, Result};

#[derive(Clone, clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// The URL of the repository that has the chart
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// A version or a range [default: the newest stable one]
    #[arg(long)]
    version: Option<String>,
    /// With no --version, count prereleases too
    #[arg(long)]
    devel: bool,
    /// The user's name at the repository or registry
    #[arg(long)]
    username: Option<String>,
    /// The password for the repository or registry
    #[arg(long)]
    password: Option<String>,
    /// Also give the credentials to another host that the repository's index names
    #[arg(long)]
    pass_credentials: bool,
    /// Certificate authorities to trust
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// A client certificate
    #[arg(long, value_name = "FILE")]
    cert_file: Option<String>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE")]
    key_file: Option<String>,
    /// Do not check the server's certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// Speak HTTP to an OCI registry
    #[arg(long)]
    plain_http: bool,
    /// The file that `helm repo add` writes
    #[arg(long, value_name = "FILE", env = "HELM_REPOSITORY_CONFIG")]
    repository_config: Option<PathBuf>,
    /// The file that `helm registry login` writes
    #[arg(long, value_name = "FILE", env = "HELM_REGISTRY_CONFIG")]
    registry_config: Option<PathBuf>,
}

/// Helm's `repositories.yaml`.
#[derive(Deserialize)]
struct RepositoryFile {
    repositories: Option<Vec<Repository>>,
}

#[derive(Default, Deserialize)]
struct Repository {
    name: Option<String>,
    url: Option<String>,
    username: Option<String>,
    password: Option<String>,
    #[serde(rename = "certFile")]
    cert_file: Option<String>,
    #[serde(rename = "keyFile")]
    key_file: Option<String>,
    #[serde(rename = "caFile")]
    ca_file: Option<String>,
    insecure_skip_tls_verify: Option<bool>,
    pass_credentials_all: Option<bool>,
}

impl Options {
    pub fn load(&self, chart: &str) -> Result<Chart> {
        let is_remote = given(&self.repo).is_some() || chart.contains("://");
        if !is_remote && (chart.starts_with(['.', '/']) || !chart.contains('/') || Path::new(chart).exists()) {
            return self.load_path(Path::new(chart));
        }
        let added = if is_remote { Repository::default() } else { self.added_repository(chart)? };
        Ok(Chart::from_archive(&fetch(&self.request(chart, &added)?)?)?)
    }

    /// A directory gets the dependencies that it lacks. Nothing is written to it.
    fn load_path(&self, path: &Path) -> Result<Chart> {
        let (chart, mut found) = (Chart::from_path(path)?, Vec::new());
        for wanted in chart.missing_dependencies()?.into_iter().filter(|_| path.is_dir()) {
            let subchart = match wanted.path() {
                Some(beside) => Chart::from_path(&path.join(beside))?,
                None => Chart::from_archive(&fetch(&self.request_for_dependency(&wanted)?)?)?,
            };
            found.push((wanted, subchart));
        }
        Ok(chart.with_dependencies(&found)?)
    }

    /// Its only password is the one that `helm repo add` has for its repository, as a chart may name any host.
    fn request_for_dependency(&self, wanted: &MissingDependency) -> Result<Request> {
        let alias = wanted.repository.strip_prefix('@').or(wanted.repository.strip_prefix("alias:"));
        let has_url = |entry: &Repository| {
            given(&entry.url).map(|url| url.trim_end_matches('/')) == Some(wanted.repository.trim_end_matches('/'))
        };
        let added = match alias {
            Some(name) => self.added_repository(name)?,
            None => self.repositories()?.into_iter().find(has_url).unwrap_or_default(),
        };
        let flags =
            Self { repo: None, username: None, password: None, cert_file: None, key_file: None, ..self.clone() };
        let own = flags.request(&wanted.repository, &added)?;
        let repository = given(&added.url).unwrap_or(&wanted.repository).into();
        let request = for_dependency(&own, &MissingDependency { repository, ..wanted.clone() });
        Ok(Request { basic_auth: own.basic_auth, client_identity_pem: own.client_identity_pem, ..request })
    }

    fn repositories(&self) -> Result<Vec<Repository>> {
        let path = self.repository_config.clone().or_else(|| helm_config("repositories.yaml")).unwrap_or_default();
        let content = if path.exists() { read(&path)? } else { Vec::new() };
        parse_repositories(&content).map_err(|cause| Error::at(path.display(), cause))
    }

    /// The entry that `helm repo add` made for `REPOSITORY/NAME`.
    fn added_repository(&self, chart: &str) -> Result<Repository> {
        let name = chart.split('/').next().unwrap_or_default();
        self.repositories()?.into_iter().find(|entry| given(&entry.name) == Some(name)).ok_or_else(|| {
            Error::at(chart, format_args!("there is no such path, and helm knows no repository called {name:?}"))
        })
    }

    /// Flags come before what the `added` repository says.
    fn request(&self, chart: &str, added: &Repository) -> Result<Request> {
        let setting = |flag, stored| given(flag).or(given(stored));
        let file = |flag, stored| setting(flag, stored).map(|path| read(Path::new(path))).transpose();
        let identity = match (file(&self.cert_file, &added.cert_file)?, file(&self.key_file, &added.key_file)?) {
            (None, None) => None,
            (Some(certificate), Some(key)) => Some([certificate, key].join(&b'\n')),
            _ => return Err(Error::Other("--cert-file and --key-file go together".into())),
        };
        let password = setting(&self.password, &added.password).unwrap_or_default();
        Ok(Request {
            chart: chart.into(),
            repo: setting(&self.repo, &added.url).unwrap_or_default().into(),
            version: given(&self.version).unwrap_or(if self.devel { ">0.0.0-0" } else { "" }).into(),
            basic_auth: setting(&self.username, &added.username).map(|name| (name.into(), password.into())),
            pass_credentials: self.pass_credentials || added.pass_credentials_all == Some(true),
            client_identity_pem: identity,
            ca_pem: file(&self.ca_file, &added.ca_file)?.unwrap_or_default(),
            docker_config: self.registry_logins(chart)?,
            insecure_skip_tls_verify: self.insecure_skip_tls_verify || added.insecure_skip_tls_verify == Some(true),
            plain_http: self.plain_http,
            timeout: None,
            ..Request::default()
        })
    }

    fn registry_logins(&self, chart: &str) -> Result<Option<Vec<u8>>> {
        let helm = self.registry_config.clone().or_else(|| helm_config("registry/config.json"));
        let docker = variable("DOCKER_CONFIG").or_else(|| Some(env::home_dir()?.join(".docker")));
        let found = helm.into_iter().chain(docker.map(|folder| folder.join("config.json"))).find(|path| path.exists());
        found.filter(|_| chart.starts_with("oci://")).map(|path| read(&path)).transpose()
    }
}

/// The only use of async in this command, so a local chart pays for no runtime.
pub(super) fn fetch(request: &Request) -> Result<Arc<[u8]>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::at("cannot start a download", error))?;
    Ok(runtime.block_on(async { Fetcher::new(None, 0).fetch(request, Duration::ZERO).await })?.bytes)
}

/// The error leaves out the parser's own message, which may quote a password.
fn parse_repositories(content: &[u8]) -> std::result::Result<Vec<Repository>, String> {
    let file: Option<RepositoryFile> = serde_yaml::from_slice(content).map_err(|error| {
        let line = error.location().map(|location| format!("line {}: ", location.line())).unwrap_or_default();
        format!("{line}expected a list of repositories, as `helm repo add` writes it")
    })?;
    Ok(file.and_then(|file| file.repositories).unwrap_or_default())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Error::at(path.display(), error))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn helm_config(file: &str) -> Option<PathBuf> {
    let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let base = || variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(usual)));
    Some(variable("HELM_CONFIG_HOME").or_else(|| Some(base()?.join("helm")))?.join(file))
}

/// To Helm an empty flag is an absent one.
pub(super) fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_list_no_repository() {
        for text in ["", "# none\n", "apiVersion: \"\"\n", "repositories: null\n", "repositories: []\n"] {
            assert!(parse_repositories(text.as_bytes()).unwrap().is_empty(), "{text}");
        }
    }

    #[test]
    fn text_stays_as_it_is_written() {
        let text = "repositories:\n- {name: no, password: 0123, caFile: ca.pem, pass_credentials_all: true}";
        let entry = parse_repositories(text.as_bytes()).unwrap().remove(0);
        assert_eq!([&entry.name, &entry.password, &entry.ca_file].map(given), ["no", "0123", "ca.pem"].map(Some));
        assert_eq!(entry.pass_credentials_all, Some(true));
    }

    #[test]
    fn an_error_names_the_line_and_quotes_nothing() {
        let message = parse_repositories(b"repositories:\n- name: a\n- hunter2\n").err().unwrap();
        assert!(message.starts_with("line 3: ") && !message.contains("hunter2"), "{message}");
    }
}
