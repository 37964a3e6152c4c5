//! Which cluster to reach, and as whom.

use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tower::BoxError;

use crate::error::{Cause, Error};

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
    pub(crate) async fn config(&self) -> Result<Config, Error> {
        let mut config = self.find().await.map_err(|cause| Error::Config(Cause(cause)))?;
        let (given, user) = (self.clone(), &mut config.auth_info);
        if let Some(server) = given.server {
            config.cluster_url = server;
        }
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

    async fn find(&self) -> Result<Config, BoxError> {
        let Self { context, cluster, user, .. } = self.clone();
        // What the user named must work: falling back could reach a different cluster.
        let is_named = [&context, &cluster, &user].iter().any(|name| name.is_some())
            || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let options = KubeConfigOptions { context, cluster, user };
        Ok(match (&self.kubeconfig, &self.server) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            _ if is_named => Config::from_kubeconfig(&options).await?,
            // The pod's own token must not be sent to a server that the user names.
            (None, Some(server)) => {
                Config::from_kubeconfig(&options).await.unwrap_or_else(|_| Config::new(server.clone()))
            }
            (None, None) => Config::infer().await?,
        })
    }
}
