//! The git and OCI URLs on a command line.

use becket_controller::Settings;
use becket_remote::{Folder, Remote, fetch_once, take_urls};
use tokio::runtime::{Builder, Runtime};

use crate::terminal::remark;

const UNSIGNED: &str = "a local directory has no signature";

/// For `run`, which polls them itself.
pub fn prepare(settings: &mut Settings) -> Result<(), String> {
    settings.sources.remotes = take_urls(&mut settings.manifests)?;
    if verifies_nothing(settings) {
        Err(format!("--verify-key needs a git or OCI URL in --manifests: {UNSIGNED}"))
    } else {
        Ok(())
    }
}

/// For the other commands. The files can be read until the result is dropped.
pub fn fetch(settings: &mut Settings) -> Result<Vec<Folder>, String> {
    settings.sources.remotes = take_urls(&mut settings.manifests)?;
    if verifies_nothing(settings) {
        remark(format!("warning: --verify-key has no effect: {UNSIGNED}"));
    }
    let (trees, folders) = runtime()?.block_on(fetch_once(&settings.sources))?;
    settings.manifests.trees = trees;
    Ok(folders)
}

fn verifies_nothing(Settings { sources, .. }: &Settings) -> bool {
    !sources.verify_keys.is_empty() && !sources.remotes.iter().any(Remote::has_manifests)
}

/// For downloads.
pub fn runtime() -> Result<Runtime, String> {
    Builder::new_current_thread().enable_all().build().map_err(|error| format!("cannot start a download: {error}"))
}
