//! kubectl's flags for reaching a cluster, and the runtime of the commands that do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use becket_api::parse_duration;
use becket_cluster::{Access, AdminClient};
use clap::Args;
use hyper::Uri;
use tokio::runtime::Builder;
use wildmatch::WildMatch;

#[derive(Args, Clone)]
#[command(next_help_heading = "Reaching the cluster, as with kubectl")]
pub struct Connection {
    /// The kubeconfig [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context. `status` and `ui` also take a list with commas, or a glob
    #[arg(long, value_name = "NAME")]
    context: Vec<String>,
    /// The kubeconfig's cluster
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig's user
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The API server
    #[arg(long, short, value_name = "URL", value_parser = server, hide_short_help = true)]
    server: Option<Uri>,
    /// A bearer token
    #[arg(long, hide_short_help = true)]
    token: Option<String>,
    /// The certificates to trust for the API server
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<PathBuf>,
    /// The client's certificate
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// The client's key
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// The name to expect in the API server's certificate
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// Do not check the API server's certificate
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_short_help = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The user to act as
    #[arg(long = "as", value_name = "USER", hide_short_help = true)]
    impersonate: Option<String>,
    /// A group to act as. May be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "impersonate", hide_short_help = true)]
    impersonate_groups: Vec<String>,
    /// How long to wait for one answer [default: 70s]
    #[arg(long, value_name = "DURATION", value_parser = timeout, hide_short_help = true)]
    request_timeout: Option<Duration>,
}

fn server(text: &str) -> Result<Uri, String> {
    let url = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    url.parse().map_err(|_| "write it as https://HOST:PORT".into())
}

/// kubectl takes a bare number for seconds.
fn timeout(text: &str) -> Result<Duration, String> {
    text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into())).or_else(|_| parse_duration(text))
}

/// Runs `work` to its end.
pub fn block_on<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // A thread that has rendered keeps the memory until it ends, and under steady work spare ones never would.
    let keep_alive = Duration::from_millis(500);
    let runtime = Builder::new_multi_thread().worker_threads(2).thread_keep_alive(keep_alive).enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start threads: {error}"))?;
    let result = runtime.block_on(work);
    // A render cannot be cancelled, and need not be waited for.
    runtime.shutdown_background();
    result
}

impl Connection {
    /// Runs `work` to its end, with a client that has sent nothing yet.
    pub fn with<T>(self, work: impl AsyncFnOnce(AdminClient) -> Result<T, String>) -> Result<T, String> {
        if self.context.len() > 1 {
            return Err("only `status` and `ui` take several contexts".into());
        }
        block_on(async {
            work(AdminClient::connect(&self.into_access()).await.map_err(|error| error.to_string())?).await
        })
    }

    /// Whether `--context` is a list or a glob. A context's own name may look like either.
    pub fn names_several(&self) -> bool {
        let is_pattern = |text: &String| {
            text.contains([',', '*', '?'])
                && !self.clone().into_access().contexts().is_ok_and(|(all, _)| all.contains(text))
        };
        self.context.len() > 1 || self.context.iter().any(is_pattern)
    }

    /// The way to each context that `--context` names, by name. With no such flag it is all of them, or the current one.
    pub fn into_contexts(self, defaults_to_all: bool) -> Result<BTreeMap<String, Access>, String> {
        let (given, access) = (self.context.clone(), self.into_access());
        let (all, current) = match access.contexts() {
            Ok(contexts) => contexts,
            // A pod has no kubeconfig.
            Err(_) if given.is_empty() && !defaults_to_all && access.kubeconfig.is_none() => {
                return Ok([("this cluster".into(), access)].into());
            }
            Err(error) => return Err(error.to_string()),
        };
        let mut names = match (given.is_empty(), defaults_to_all) {
            (true, true) => all.clone(),
            (true, false) => Vec::from_iter(current),
            (false, _) => Vec::new(),
        };
        for pattern in
            given.iter().flat_map(|one| if all.contains(one) { vec![one.as_str()] } else { one.split(',').collect() })
        {
            let (glob, before) = (WildMatch::new(pattern.trim()), names.len());
            names.extend(all.iter().filter(|name| glob.matches(name)).cloned());
            if names.len() == before {
                return Err(format!("no context is called {pattern:?}; `kubectl config get-contexts` lists them"));
            }
        }
        if names.is_empty() {
            return Err("the kubeconfig has no context to use".into());
        }
        Ok(names.into_iter().map(|name| (name.clone(), Access { context: Some(name), ..access.clone() })).collect())
    }

    fn into_access(self) -> Access {
        Access {
            kubeconfig: self.kubeconfig,
            context: self.context.into_iter().next(),
            cluster: self.cluster,
            user: self.user,
            server: self.server,
            token: self.token,
            certificate_authority: self.certificate_authority,
            client_certificate: self.client_certificate,
            client_key: self.client_key,
            tls_server_name: self.tls_server_name,
            insecure_skip_tls_verify: self.insecure_skip_tls_verify.unwrap_or_default(),
            impersonate: self.impersonate,
            impersonate_groups: self.impersonate_groups,
            request_timeout: self.request_timeout.filter(|timeout| !timeout.is_zero()),
        }
    }
}
