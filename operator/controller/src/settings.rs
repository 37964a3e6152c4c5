use std::time::Duration;

/// The flags of `becket run`, which documents them.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub manifests: becket_directory::Config,
    pub release: becket_release::Settings,
    pub node_name: String,
    pub resync: Duration,
    pub grace: Duration,
    /// In bytes.
    pub memory_budget: usize,
    pub prune: bool,
    pub once: bool,
    pub selector: String,
}
