//! The index and the queue, as one reconcile of one owner sees them.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use becket_apply::redact::Secrets;
use becket_apply::{Context, EventSink, OtherOwners, Role, Rules, Tracker, Trigger};
use becket_plan::{Identity, ObjectKey, Owner, OwnerKind};
use becket_store::CapabilitiesUsed;
use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::time::Instant;

use crate::controller::Controller;
use crate::index::ObservedVersion;
use crate::queue::Request;

pub(crate) struct OwnerTracker<'a> {
    controller: &'a Controller,
    owner: &'a Owner,
    request: Request,
    /// The reconcile has read a change of input that no watch had shown when it began.
    has_read_change: AtomicBool,
}

impl<'a> OwnerTracker<'a> {
    pub fn new(controller: &'a Controller, owner: &'a Owner, request: Request) -> Self {
        Self { controller, owner, request, has_read_change: AtomicBool::new(false) }
    }

    /// The context for the steps of this reconcile, with becket's own rights and the default rules.
    pub fn context(&'a self, events: &'a dyn EventSink, secrets: &'a Secrets) -> Context<'a> {
        let Controller { client, discovery, settings, .. } = self.controller;
        Context {
            owner: self.owner,
            admin: client,
            client: client.impersonating(None),
            discovery,
            tracker: self,
            others: self,
            events,
            secrets,
            identity: Identity::new(self.owner, None),
            rules: Rules { grace: settings.grace, resync: settings.resync, ..Rules::default() },
        }
    }
}

impl Tracker for OwnerTracker<'_> {
    fn trigger(&self) -> Trigger {
        if self.has_read_change.load(Ordering::Relaxed) { Trigger::InputChanged } else { self.request.trigger }
    }

    fn dirty_keys(&self) -> Option<HashSet<ObjectKey>> {
        (self.request.was_ready && self.trigger() != Trigger::InputChanged).then(|| self.request.dirty_objects.clone())
    }

    fn track(&self, role: Role, key: &ObjectKey) {
        self.controller.index.track(self.owner, role, key);
    }

    fn observed(&self, role: Role, key: &ObjectKey, metadata: Option<&ObjectMeta>) {
        self.controller.index.note_reconciled(self.owner, role, key, ObservedVersion::of(metadata));
    }

    fn read_input(&self, key: &ObjectKey, metadata: Option<&ObjectMeta>) {
        let Controller { index, queue, .. } = self.controller;
        let has_changed = index.note_reconciled(self.owner, Role::Input, key, ObservedVersion::of(metadata));
        // The watch's event for this version will now trigger nothing, so this reconcile must deal with the change.
        if has_changed && self.trigger() != Trigger::InputChanged {
            self.has_read_change.store(true, Ordering::Relaxed);
            queue.note_new_input(self.owner);
        }
        if *key == self.owner.key() {
            queue.set_generation(self.owner, metadata.and_then(|metadata| metadata.generation).unwrap_or_default());
        }
    }

    fn retain(&self, role: Role, keep: &dyn Fn(&ObjectKey) -> bool) {
        self.controller.index.retain(self.owner, role, keep);
    }

    fn track_health(&self, is_on: bool) {
        self.controller.index.track_health(self.owner, is_on);
    }

    fn track_dependencies(&self, dependencies: Vec<Owner>) {
        self.controller.queue.set_dependencies(self.owner, dependencies);
    }

    fn track_capabilities(&self, used: Option<&CapabilitiesUsed>) {
        self.controller.index.track_capabilities(self.owner, used);
    }

    fn was_interrupted(&self, job: &ObjectKey) -> bool {
        self.controller.index.was_interrupted(self.owner, job)
    }

    fn objects_known(&self) {
        self.controller.queue.objects_known(self.owner);
    }

    fn waker(&self) -> Box<dyn Fn() + Send + Sync> {
        let (queue, owner) = (Arc::clone(&self.controller.queue), self.owner.clone());
        Box::new(move || queue.requeue(&owner))
    }
}

impl OtherOwners for OwnerTracker<'_> {
    fn tracking(&self, key: &ObjectKey) -> Option<Owner> {
        self.controller.index.other_owner_of(self.owner, key)
    }

    fn any_tracking_in(&self, namespace: &str) -> bool {
        self.controller.index.has_other_owner_in(self.owner, namespace)
    }

    fn count_pending(&self, kind: Option<OwnerKind>, before: Instant, most: usize) -> usize {
        let counts = |other: &Owner| other != self.owner && kind.is_none_or(|kind| other.kind == kind);
        self.controller.queue.count_pending(counts, before, most)
    }

    fn scan_files_after(&self, time: Instant) -> BoxFuture<'_, bool> {
        self.controller.files.rescan_after(time).boxed()
    }

    fn is_behind(&self, other: &Owner, generation: i64) -> bool {
        self.controller.queue.is_behind(other, generation)
    }

    fn deleting_dependent(&self) -> Option<Owner> {
        self.controller.queue.deleting_dependent(self.owner)
    }

    fn retry_now(&self, other: &Owner) {
        self.controller.queue.retry_now(other);
    }
}
