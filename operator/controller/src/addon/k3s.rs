//! Telling k3s's `--disable` from drift, where the directory's path does not show that k3s applies it. Where it does,
//! `server_repair.rs` waits before each repair instead.
//!
//! k3s deletes a file's objects first, and then the file and its own Addon. What becket has put back in between must
//! go again. A file that a user removes leaves k3s's Addon in place.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use becket_api::names::SYSTEM_NAMESPACE;
use becket_apply::{Applied, Context, Result};
use becket_directory::applied_by_k3s;
use becket_plan::ObjectKey;
use tokio::time::Instant;

/// How long k3s may take from deleting a file's objects to deleting the file.
const LONGEST_REMOVAL: Duration = Duration::from_secs(30);

/// The objects of one file that k3s may have meant to remove, and that becket has put back.
#[derive(Default)]
pub(crate) struct K3sRemovals {
    recreated_at: HashMap<ObjectKey, Instant>,
    /// One of the file's objects has been seen with k3s's annotations.
    is_shared: bool,
}

impl K3sRemovals {
    pub fn note(&mut self, applied: &Applied) {
        self.is_shared |= applied.is_shared_with_k3s;
        self.forget_expired();
        self.recreated_at.extend(applied.recreated.iter().map(|key| (key.clone(), Instant::now())));
    }

    pub fn forget_expired(&mut self) {
        self.recreated_at.retain(|_, time| time.elapsed() < LONGEST_REMOVAL);
        self.recreated_at.shrink_to_fit();
    }

    pub fn clear(&mut self) {
        self.recreated_at.clear();
    }

    pub fn keys(&self) -> HashSet<ObjectKey> {
        self.recreated_at.keys().cloned().collect()
    }

    /// For a file that has been gone for the grace period: forgets the objects, unless k3s removed the file.
    pub async fn confirm(&mut self, cx: &Context<'_>, source: &Path) -> Result<()> {
        let is_shared = self.is_shared || applied_by_k3s(source);
        if !self.recreated_at.is_empty() && (!is_shared || k3s_has_addon(cx, source).await?) {
            self.clear();
        }
        Ok(())
    }
}

async fn k3s_has_addon(cx: &Context<'_>, source: &Path) -> Result<bool> {
    let discovery = cx.discovery.last();
    let Some(kind) = discovery.preferred("k3s.cattle.io", "Addon") else { return Ok(false) };
    let file_name = source.file_name().unwrap_or_default().to_string_lossy();
    let key = kind.key(SYSTEM_NAMESPACE, file_name.split('.').next().unwrap_or_default());
    Ok(cx.admin.get_metadata(kind, &key).await?.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_repair_is_remembered_for_as_long_as_k3s_may_take_and_then_leaves_nothing() {
        let (mut removals, key) = (K3sRemovals::default(), ObjectKey::new("", "Service", "n", "s"));
        removals.note(&Applied { recreated: vec![key.clone()], ..Applied::default() });
        tokio::time::advance(LONGEST_REMOVAL / 2).await;
        removals.forget_expired();
        assert_eq!(removals.keys(), HashSet::from([key]));
        tokio::time::advance(LONGEST_REMOVAL / 2).await;
        removals.forget_expired();
        assert_eq!(removals.recreated_at.capacity(), 0);
    }
}
