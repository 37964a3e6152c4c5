//! The flags and the runtime of the commands that have no cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use becket_chart::Randomness;
use becket_controller::Settings;
use becket_plan::Selector;
use becket_review::{Finding, Severity, Site, Snapshot};
use clap::Args;

use crate::sources;

const ERRORS: u8 = 1;
pub const CANNOT_TELL: u8 = 2;

#[derive(Args)]
#[command(next_help_heading = "In place of a cluster")]
pub struct StandIn {
    /// The version of Kubernetes, for charts and for the built-in schemas [default: the newest that has schemas]
    #[arg(long, value_name = "VERSION", conflicts_with = "snapshot")]
    kube_version: Option<String>,
    /// What `becket snapshot` printed: a cluster's version, APIs and schemas
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
}

impl StandIn {
    pub fn is_given(&self) -> bool {
        self.kube_version.is_some() || self.snapshot.is_some()
    }

    /// It also refuses settings that name nothing to read.
    pub fn load(&self, settings: &Settings) -> Result<Snapshot, String> {
        if settings.manifests.directories.is_empty() {
            return Err("name a directory with --manifests".into());
        }
        Selector::parse(&settings.selector).map_err(|cause| format!("--selector: {cause}"))?;
        self.snapshot.as_deref().map_or_else(|| Snapshot::built_in(self.kube_version.as_deref()), Snapshot::read)
    }
}

/// Reads and renders the directories. With `earlier`, it adds what `run` would leave of that site.
pub fn render<'a>(
    settings: &'a Settings,
    snapshot: &'a Snapshot,
    earlier: Option<&Site<'a>>,
    randomness: Randomness,
) -> Result<Site<'a>, String> {
    let runtime = sources::runtime()?;
    let mut site = Site::read(settings, snapshot);
    earlier.into_iter().for_each(|earlier| site.inherit(earlier));
    runtime.block_on(async { site.render(&settings.release.fetcher(), randomness).await });
    Ok(site)
}

/// An error counts for more than what could not be looked at, as it is certain.
pub fn exit_code(findings: &[Finding], is_strict: bool) -> ExitCode {
    let has = |severity| findings.iter().any(|finding| finding.severity == severity);
    if has(Severity::Error) || (is_strict && has(Severity::Warning)) {
        ExitCode::from(ERRORS)
    } else if has(Severity::Unknown) {
        ExitCode::from(CANNOT_TELL)
    } else {
        ExitCode::SUCCESS
    }
}
