//! The git and OCI URLs on a command line.

use becket_controller::Settings;
use becket_remote::{Folder, fetch_once, take_urls};
use tokio::runtime::{Builder, Runtime};

/// For `run`, which polls them itself.
pub fn prepare(settings: &mut Settings) -> Result<(), String> {
    settings.sources.remotes = take_urls(&mut settings.manifests)?;
    match settings.sources.remotes.is_empty() && !settings.sources.verify_keys.is_empty() {
        true => Err("--verify-key needs a git or OCI URL in --manifests, as a local directory has no signature".into()),
        false => Ok(()),
    }
}

/// For the other commands. The files can be read until the result is dropped.
pub fn fetch(settings: &mut Settings) -> Result<Vec<Folder>, String> {
    settings.sources.remotes = take_urls(&mut settings.manifests)?;
    let (trees, folders) = runtime()?.block_on(fetch_once(&settings.sources))?;
    settings.manifests.trees = trees;
    Ok(folders)
}

/// For downloads.
pub fn runtime() -> Result<Runtime, String> {
    Builder::new_current_thread().enable_all().build().map_err(|error| format!("cannot start a download: {error}"))
}
