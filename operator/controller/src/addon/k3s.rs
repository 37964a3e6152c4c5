//! Telling k3s's `--disable` from drift.
//!
//! k3s deletes a file's objects, then its own Addon, and only then the file. What becket put back in between must go
//! again. A file that a user removes leaves k3s's Addon in place.

use std::path::Path;

use becket_api::names::SYSTEM_NAMESPACE;
use becket_directory::applied_by_k3s;

use super::Addon;
use crate::setback::Result;

impl Addon<'_, '_> {
    /// For a file that has just gone: leaves in `memory.recreated` only what k3s meant to remove with it.
    pub(super) async fn sort_out_recreated(&mut self, source: &Path) -> Result<()> {
        let memory = &mut self.keeper.pass.memory;
        let is_shared = memory.has_seen_k3s_marks || applied_by_k3s(source);
        memory.forget_old_recreations();
        if !memory.recreated.is_empty() && (!is_shared || self.k3s_has_addon(source).await?) {
            self.keeper.pass.memory.recreated.clear();
        }
        Ok(())
    }

    async fn k3s_has_addon(&self, source: &Path) -> Result<bool> {
        let context = &self.keeper.context;
        let discovery = context.catalogue.last();
        let Some(kind) = discovery.preferred("k3s.cattle.io", "Addon") else { return Ok(false) };
        let file_name = source.file_name().unwrap_or_default().to_string_lossy();
        let key = kind.key(SYSTEM_NAMESPACE, file_name.split('.').next().unwrap_or_default());
        Ok(context.client.get_metadata(&kind.at(&key)?).await?.is_some())
    }
}
