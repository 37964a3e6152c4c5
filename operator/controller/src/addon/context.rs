//! What every step of an Addon may use, and what the Addon remembers between reconciles.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Addon;
use becket_api::names::SYNC;
use becket_apply::{Context, DriftBackoffs, GraceTimer, MaxPrune};
use becket_cluster::MetadataExt;
use becket_directory::File;
use becket_plan::ObjectKey;
use tokio::time::Instant;

use super::k3s::K3sRemovals;
use crate::controller::Controller;
use crate::k3s_server::ServerFile;

/// As a HelmChart's default `timeout`.
const FINALIZER_TIMEOUT: Duration = Duration::from_secs(300);

/// The `apply` crate's context, which it dereferences to, with the Addon's file.
pub(super) struct AddonContext<'a> {
    apply: Context<'a>,
    pub controller: &'a Controller,
    /// As the last scan before this reconcile found it.
    pub file: Option<Arc<File>>,
    /// Whether k3s applies the file too, once that has been read.
    pub server: ServerFile,
}

/// Losing it costs only time.
#[derive(Default)]
pub(crate) struct AddonMemory {
    pub backoffs: DriftBackoffs,
    pub grace: GraceTimer,
    pub k3s: K3sRemovals,
    /// When each object of a file that k3s applies was first seen to differ from it.
    pub repairs: HashMap<ObjectKey, Instant>,
}

impl<'a> AddonContext<'a> {
    pub fn new(cx: &Context<'a>, controller: &'a Controller) -> Self {
        let mut apply = cx.clone();
        // As with kubectl and k3s, a file takes an existing object that no owner wants.
        apply.rules.takes_ownership = true;
        apply.rules.finalizer_timeout = FINALIZER_TIMEOUT;
        Self { apply, controller, file: controller.files.get(&cx.owner.name), server: ServerFile::BecketsOwn }
    }

    pub fn limit_prunes(&mut self, addon: Option<&Addon>) {
        let sync = addon.and_then(|addon| addon.metadata.annotation(SYNC)).unwrap_or_default().to_owned();
        self.apply.rules.max_prune = self.controller.settings.release.max_prune.map(|limit| MaxPrune { limit, sync });
    }

    /// Whether a later scan has found the file changed. That scan has enqueued the Addon.
    pub fn has_file_changed(&self) -> bool {
        self.controller.files.get(&self.owner.name) != self.file
    }

    /// Instances that share a cluster by `--selector` may each have directories of their own.
    pub fn may_be_anothers(&self, source: &Path) -> bool {
        !self.controller.settings.selector.is_empty() && !self.controller.files.covers(source)
    }
}

impl<'a> Deref for AddonContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.apply
    }
}
