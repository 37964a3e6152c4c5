//! What a list selects, and how a write is made.

use kube::api::{ListParams, PatchParams, PostParams};
use kube::runtime::watcher;

/// The server ends each watch after this long, and kube goes on from the same version, with no list. A watch that stays
/// silent for 5 s more must be on a dead connection, so kube drops it.
const WATCH_SECONDS: u32 = 19;

/// Which objects of a kind to list or watch. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Empty for all namespaces.
    pub namespace: String,
    pub labels: String,
    pub name: Option<String>,
    /// Lists from the server's watch cache, in one page. That spares etcd a read of every object of the kind, but the
    /// answer may be behind, so it must never be what permits a delete.
    pub cached: bool,
}

impl Query {
    pub fn within(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    #[must_use]
    pub fn labelled(self, selector: impl Into<String>) -> Self {
        Self { labels: selector.into(), ..self }
    }

    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    #[must_use]
    pub fn cached(self) -> Self {
        Self { cached: true, ..self }
    }

    fn label_selector(&self) -> Option<String> {
        Some(self.labels.clone()).filter(|labels| !labels.is_empty())
    }

    fn field_selector(&self) -> Option<String> {
        let name = self.name.as_ref()?.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Some(format!("metadata.name={name}"))
    }

    pub(crate) fn list_params(&self, page_size: u32) -> ListParams {
        let params = ListParams {
            label_selector: self.label_selector(),
            field_selector: self.field_selector(),
            ..ListParams::default()
        };
        if self.cached { params.match_any() } else { params.limit(page_size) }
    }

    pub(crate) fn watcher_config(&self, page_size: u32) -> watcher::Config {
        let config = watcher::Config::default().timeout(WATCH_SECONDS);
        let config = if self.cached {
            watcher::Config { page_size: None, ..config.any_semantic() }
        } else {
            config.page_size(page_size)
        };
        watcher::Config { label_selector: self.label_selector(), field_selector: self.field_selector(), ..config }
    }
}

/// How many objects one page of a list holds. The page is in memory at once.
pub(crate) fn page_size(metadata_only: bool) -> u32 {
    if metadata_only { 250 } else { 100 }
}

/// Who writes, and whether for real.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub manager: &'static str,
    pub dry_run: bool,
    /// The server answers with the object's metadata alone.
    pub metadata_only: bool,
    /// The server refuses a field that its schema lacks, where it would otherwise drop it.
    pub is_strict: bool,
}

impl Mode {
    /// For becket's own resources, labels and annotations. Under the manager `becket`, a file's next apply would remove
    /// them. These writes are not strict, as they may hold fields that k3s's CRDs prune.
    pub const OWN: Self = Self { manager: "becket-controller", dry_run: false, metadata_only: true, is_strict: false };

    pub const fn manager(manager: &'static str) -> Self {
        Self { manager, dry_run: false, metadata_only: false, is_strict: true }
    }

    #[must_use]
    pub const fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    pub(crate) fn post_params(self) -> PostParams {
        PostParams { dry_run: self.dry_run, field_manager: Some(self.manager.into()) }
    }

    pub(crate) fn patch_params(self) -> PatchParams {
        PatchParams { dry_run: self.dry_run, field_manager: Some(self.manager.into()), ..PatchParams::default() }
    }
}
