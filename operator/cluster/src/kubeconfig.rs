//! From kubeconfig files to kube's `Config`.
//!
//! kube's own loader fails on a file of `KUBECONFIG` that is missing, and on forms of `NO_PROXY` that kubectl takes.

use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{ExecAuthCluster, KubeConfigOptions, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tower::BoxError;

/// The file that is given, or else those of `KUBECONFIG` merged, or else `~/.kube/config`.
pub(crate) fn read(given: Option<&Path>) -> Result<Kubeconfig, BoxError> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let paths: Vec<PathBuf> = std::env::split_paths(&listed).filter(|path| path.exists()).collect();
    Ok(match given {
        Some(path) => Kubeconfig::read_from(path)?,
        // If none of them exists, this says so.
        None if paths.is_empty() => Kubeconfig::read()?,
        None => paths.iter().try_fold(Kubeconfig::default(), |all, path| all.merge(Kubeconfig::read_from(path)?))?,
    })
}

/// `proxy_url` is the kubeconfig's own. The environment's is still to be added.
pub(crate) fn config(file: Kubeconfig, options: &KubeConfigOptions) -> Result<Config, BoxError> {
    let name = options.context.as_ref().or(file.current_context.as_ref()).ok_or("there is no current context")?;
    let context = file.contexts.iter().find(|one| one.name == *name).and_then(|one| one.context.clone());
    let context = context.ok_or_else(|| format!("the kubeconfig has no context {name:?}"))?;
    let name = options.cluster.as_ref().unwrap_or(&context.cluster);
    let cluster = file.clusters.into_iter().find(|one| one.name == *name).and_then(|one| one.cluster);
    let cluster = cluster.ok_or_else(|| format!("the kubeconfig has no cluster {name:?}"))?;
    let name = options.user.as_ref().or(context.user.as_ref());
    let user = file.auth_infos.into_iter().find(|one| Some(&one.name) == name).and_then(|one| one.auth_info);

    // This reads the cluster's CA, from its file or its data.
    let details = ExecAuthCluster::try_from(&cluster)?;
    let mut config = Config::new(cluster.server.ok_or("the kubeconfig's cluster has no server")?.parse()?);
    let certificates = |pem: &Vec<u8>| CertificateDer::pem_slice_iter(pem).map(|der| Ok(der?.to_vec())).collect();
    let roots: Option<Result<_, BoxError>> = details.certificate_authority_data.as_ref().map(certificates);
    config.root_cert = roots.transpose()?;
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = cluster.tls_server_name;
    config.proxy_url = cluster.proxy_url.filter(|url| !url.is_empty()).map(|url| url.parse()).transpose()?;
    config.auth_info = user.unwrap_or_default();
    // kube would send the line break that ends the file. The file is read again once its token is refused.
    if let Some(path) = config.auth_info.token_file.take() {
        let token = std::fs::read_to_string(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
        config.auth_info.token = Some(token.trim().into());
    }
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(details);
    }
    Ok(config)
}
