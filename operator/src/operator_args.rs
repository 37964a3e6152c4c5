//! The flags that say what becket is to do, which `run` shares with the commands that foretell it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use becket_api::names::SYSTEM_NAMESPACE;
use becket_api::parse_duration;
use becket_controller::Settings;
use becket_plan::ReleaseId;
use becket_release::Schedule;
use becket_sops::Keys;
use clap::Args;

const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct OperatorArgs {
    /// A directory of manifests and HelmCharts, or git+https://HOST/REPO//PATH?ref=REF, or oci://HOST/NAME:TAG. May be
    /// repeated
    #[arg(long, value_name = "DIR")]
    manifests: Vec<PathBuf>,
    /// A YAML file of values for *.hbs files, or its git or OCI URL. May be repeated; later ones win
    #[arg(long, value_name = "FILE")]
    cluster_values: Vec<PathBuf>,
    /// Leave out the file or folder of this name, and delete the objects that came from it. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    disable: Vec<String>,
    /// Delete the objects of a file that is removed
    #[arg(long)]
    prune: bool,
    /// Hold a change of the directory that would delete more objects than this, until `becket sync`
    #[arg(long, value_name = "COUNT")]
    max_prune: Option<usize>,
    /// Take the Helm CRDs and HelmCharts of k3s's helm-controller, which must be disabled
    #[arg(long)]
    take_over: bool,
    /// Treat `failurePolicy: reinstall` as `replace`
    #[arg(long)]
    no_reinstall: bool,
    /// Where to keep fetched charts and trees [default: a few charts in memory, and trees in TMPDIR]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Refuse a HelmChart with no serviceAccountName, outside the trusted namespaces
    #[arg(long)]
    require_service_account: bool,
    /// A namespace that --require-service-account exempts. May be repeated
    #[arg(long, value_name = "NAMESPACE", default_value = SYSTEM_NAMESPACE, value_delimiter = ',')]
    trusted_namespace: Vec<String>,
    /// Manage only the HelmCharts with these labels
    #[arg(long, short = 'l', value_name = "SELECTOR", default_value = "", hide_default_value = true)]
    selector: String,
    /// The node's name, for *.hbs files [default: the host's name]
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// The release that becket runs from, which it never uninstalls
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = release_id)]
    own_release: Option<ReleaseId>,
    /// The limit on the work of rendering one chart, in steps
    #[arg(long, value_name = "COUNT", default_value_t = becket_chart::MAX_STEPS)]
    max_steps: u64,
    /// A file of age keys for SOPS, or a folder of such files. May be repeated
    #[arg(long, value_name = "FILE", env = "SOPS_AGE_KEY_FILE")]
    sops_key: Vec<OsString>,
    /// How often to ask a git or OCI source for a new revision
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = period)]
    poll: Duration,
    /// A folder with the credentials of git and OCI sources, in files such as username, password and identity
    #[arg(long, value_name = "DIR")]
    source_auth: Option<PathBuf>,
    /// Take a commit or an artifact only if it is signed by a key in this file or folder. May be repeated
    #[arg(long, value_name = "FILE")]
    verify_key: Vec<PathBuf>,
    /// Speak HTTP, and not HTTPS, to the registries that --manifests names
    #[arg(long)]
    plain_http: bool,
    /// The folder that `becket vendor` fills. The charts that it holds are never fetched
    #[arg(long, value_name = "STORE")]
    vendor: Option<PathBuf>,
    /// A file in the format of k3s's registries.yaml, with mirrors for registries and chart repositories
    #[arg(long, value_name = "FILE")]
    mirrors: Option<PathBuf>,
    /// When upgrades and reinstalls may start, unless a HelmChart has its own: {schedule: '0 2 * * SAT', duration: 3h,
    /// timeZone: Europe/Berlin} [default: at any time]
    #[arg(long, value_name = "YAML", value_parser = Schedule::parse)]
    window: Option<Schedule>,
}

pub fn period(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|period| *period >= SHORTEST_PERIOD).ok_or_else(|| "the least is 1s".into())
}

fn release_id(text: &str) -> Result<ReleaseId, String> {
    let (namespace, name) = text.split_once('/').ok_or("write it as NAMESPACE/NAME")?;
    Ok(ReleaseId { namespace: namespace.into(), name: name.into() })
}

impl OperatorArgs {
    /// URLs stay as they are written, for `sources` to take. `without_key` is what to decrypt with if no key is given.
    pub fn into_settings(self, without_key: Keys) -> Settings {
        // An empty variable counts as unset, as it does for sops.
        let key_files: Vec<_> = self.sops_key.into_iter().filter(|path| !path.is_empty()).map(PathBuf::from).collect();
        let sops_keys = if key_files.is_empty() { without_key } else { Keys::Files(key_files) };
        let host_name =
            || std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_lowercase();
        Settings {
            manifests: becket_directory::Config {
                directories: self.manifests,
                disabled: self.disable,
                cluster_values: self.cluster_values,
                sops_keys: sops_keys.clone(),
                ..Default::default()
            },
            sources: becket_remote::Settings {
                remotes: Vec::new(),
                source_auth: self.source_auth,
                verify_keys: self.verify_key,
                plain_http: self.plain_http,
                mirrors: self.mirrors.clone(),
            },
            poll: self.poll,
            node_name: self.node_name.unwrap_or_else(host_name),
            prune: self.prune,
            selector: self.selector,
            release: becket_release::Settings {
                take_over: self.take_over,
                no_reinstall: self.no_reinstall,
                max_prune: self.max_prune,
                cache_dir: self.cache_dir,
                require_service_account: self.require_service_account,
                trusted_namespaces: self.trusted_namespace,
                own_release: self.own_release,
                max_steps: Some(self.max_steps),
                sops_keys,
                vendor: self.vendor,
                mirrors: self.mirrors,
                window: self.window.unwrap_or_default(),
                ..Default::default()
            },
            ..Settings::default()
        }
    }
}
