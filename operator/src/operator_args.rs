//! The flags that say what becket is to do, which `run` shares with the commands that foretell it.

use std::path::PathBuf;

use becket_api::names::SYSTEM_NAMESPACE;
use becket_controller::Settings;
use becket_plan::ReleaseId;
use clap::Args;

#[derive(Args)]
pub struct OperatorArgs {
    /// A directory of manifests and HelmCharts, searched recursively. May be repeated
    #[arg(long, value_name = "DIR")]
    manifests: Vec<PathBuf>,
    /// A YAML file of values for *.hbs files. May be repeated; later ones win
    #[arg(long, value_name = "FILE")]
    cluster_values: Vec<PathBuf>,
    /// Leave out the file or folder of this name, and delete what it has applied. May be repeated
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
    /// Where to keep fetched charts [default: a few, in memory]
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
    /// The most work that one render may take
    #[arg(long, value_name = "COUNT", default_value_t = becket_chart::MAX_STEPS)]
    max_steps: u64,
}

fn release_id(text: &str) -> Result<ReleaseId, String> {
    let (namespace, name) = text.split_once('/').ok_or("write it as NAMESPACE/NAME")?;
    Ok(ReleaseId { namespace: namespace.into(), name: name.into() })
}

impl OperatorArgs {
    pub fn into_settings(self) -> Settings {
        let host_name =
            || std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_lowercase();
        Settings {
            manifests: becket_directory::Config {
                directories: self.manifests,
                disabled: self.disable,
                cluster_values: self.cluster_values,
            },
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
                ..Default::default()
            },
            ..Settings::default()
        }
    }
}
