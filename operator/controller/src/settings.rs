use std::time::Duration;

use becket_api::names::BECKET;
use becket_plan::json::fingerprint;

/// The flags of `becket run`, which documents them.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub manifests: becket_directory::Config,
    pub sources: becket_remote::Settings,
    pub poll: Duration,
    pub release: becket_release::Settings,
    pub notify: becket_notify::Settings,
    pub node_name: String,
    pub resync: Duration,
    pub grace: Duration,
    /// In bytes.
    pub memory_budget: usize,
    pub prune: bool,
    pub once: bool,
    pub selector: String,
}

impl Settings {
    /// What the Lease is called, which the instances with the same selector share.
    pub(crate) fn lease_name(&self) -> String {
        match self.selector.as_str() {
            "" => BECKET.to_owned(),
            selector => format!("{BECKET}-{:016x}", fingerprint(selector, &().into())),
        }
    }
}
