//! Which cluster to reach, and as whom.

use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::KubeConfigOptions;
use tower::BoxError;

use crate::error::{Cause, Error};
use crate::kubeconfig;

/// What kubectl's flags of the same names say. The default is the kubeconfig's context, or the pod's service account.
#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<http::Uri>,
    pub token: Option<String>,
    pub certificate_authority: Option<PathBuf>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
}

impl Access {
    /// The names of the kubeconfig's contexts, and that of the current one.
    pub fn contexts(&self) -> Result<(Vec<String>, Option<String>), Error> {
        let file = kubeconfig::read(self.kubeconfig.as_deref()).map_err(|cause| Error::Config(Cause(cause)))?;
        Ok((file.contexts.into_iter().map(|context| context.name).collect(), file.current_context))
    }

    pub(crate) fn config(&self) -> Result<Config, Error> {
        let mut config = self.find().map_err(|cause| Error::Config(Cause(cause)))?;
        let (given, user) = (self.clone(), &mut config.auth_info);
        if given.certificate_authority.is_some() {
            (config.root_cert, config.root_cert_file) = (None, given.certificate_authority);
        }
        if given.client_certificate.is_some() {
            (user.client_certificate_data, user.client_certificate) = (None, given.client_certificate);
        }
        if given.client_key.is_some() {
            (user.client_key_data, user.client_key) = (None, given.client_key);
        }
        if let Some(token) = given.token {
            (user.token, user.token_file, user.exec, user.auth_provider) = (Some(token.into()), None, None, None);
        }
        if given.impersonate.is_some() {
            (user.impersonate, user.impersonate_groups) = (given.impersonate, Some(given.impersonate_groups));
        }
        config.tls_server_name = given.tls_server_name.or(config.tls_server_name);
        config.accept_invalid_certs |= given.insecure_skip_tls_verify;
        Ok(config)
    }

    /// The same access with the current context named, so that a later `kubectl config use-context` changes nothing.
    pub(crate) fn pinned(&self) -> Self {
        let current = || kubeconfig::read(self.kubeconfig.as_deref()).ok()?.current_context;
        Self { context: self.context.clone().or_else(current), ..self.clone() }
    }

    fn find(&self) -> Result<Config, BoxError> {
        let Self { context, cluster, user, .. } = self.clone();
        // What the user named must work: falling back could reach a different cluster.
        let is_named = [&context, &cluster, &user].iter().any(|name| name.is_some())
            || self.kubeconfig.is_some()
            || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let options = KubeConfigOptions { context, cluster, user };
        let from_files =
            kubeconfig::read(self.kubeconfig.as_deref()).and_then(|file| kubeconfig::config(file, &options));
        let mut config = match (from_files, &self.server) {
            (Ok(config), _) => config,
            (Err(error), _) if is_named => return Err(error),
            // The pod's own token must not be sent to a server that the user names.
            (Err(_), Some(server)) => Config::new(server.clone()),
            // A pod's proxy is for charts. Its own API server is always reached directly.
            (Err(error), None) => return Config::incluster().map_err(|_| error),
        };
        config.cluster_url = self.server.clone().unwrap_or(config.cluster_url);
        if config.proxy_url.is_none() {
            let proxy = becket_proxy::for_url(&config.cluster_url.to_string().parse()?);
            config.proxy_url = proxy.map(|url| url.parse()).transpose()?;
        }
        // kube's own message would quote the URL, with its password.
        match config.proxy_url.as_ref().map(|url| url.scheme_str()) {
            None | Some(Some("http" | "https" | "socks5" | "socks5h")) => Ok(config),
            Some(_) => Err("the proxy's URL must start with http://, https:// or socks5://".into()),
        }
    }
}
