//! The index and the queue, as one reconcile of one owner sees them.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::OWNER;
use becket_apply::ShownHealth;
use becket_apply::redact::Secrets;
use becket_apply::{
    Context, Directory, EventSink, Limits, NotReady, OtherOwners, Pending, Result, Retry, Role, Rules, Step, Tracker,
    Trigger,
};
use becket_cluster::MetadataExt;
use becket_directory::{File, State};
use becket_plan::{Identity, ObjectKey, Owner};
use becket_store::{CapabilitiesUsed, record_key};
use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::controller::Controller;
use crate::file_inputs::{Input, Obstacle, first_obstacle};
use crate::index::ObservedVersion;
use crate::k3s_server::{self, ServerFile};
use crate::queue::Request;

pub(crate) struct OwnerTracker<'a> {
    controller: &'a Controller,
    owner: &'a Owner,
    request: Request,
    /// The reconcile has read a change of input that no watch had shown when it began.
    has_read_change: AtomicBool,
    /// The reconcile waits for a file to be applied, and has yet to show which objects it wants.
    awaits_file: AtomicBool,
    inputs: Mutex<Vec<Input>>,
    to_prune: AtomicUsize,
}

impl<'a> OwnerTracker<'a> {
    pub fn new(controller: &'a Controller, owner: &'a Owner, request: Request) -> Self {
        let (has_read_change, awaits_file, inputs, to_prune) = Default::default();
        Self { controller, owner, request, has_read_change, awaits_file, inputs, to_prune }
    }

    pub fn awaits_file(&self) -> bool {
        self.awaits_file.load(Ordering::Relaxed)
    }

    /// Withdraws the deletes that an earlier reconcile announced, and this one has not.
    pub fn end(&self) {
        self.controller.intents.set_to_prune(self.owner, self.to_prune.load(Ordering::Relaxed));
    }

    /// If the object is not as an earlier reconcile left it, this one must deal with the change: the watch's event for
    /// this version will now trigger nothing.
    fn note_read(&self, role: Role, key: &ObjectKey, metadata: Option<&ObjectMeta>) {
        let has_changed = self.controller.index.note_reconciled(self.owner, role, key, ObservedVersion::of(metadata));
        if has_changed && self.trigger() != Trigger::InputChanged {
            self.has_read_change.store(true, Ordering::Relaxed);
            self.controller.queue.note_new_input(self.owner);
        }
    }

    /// The context for the steps of this reconcile, with becket's own rights and the default rules.
    pub fn context(&'a self, events: &'a dyn EventSink, secrets: &'a Secrets, limits: &'a dyn Limits) -> Context<'a> {
        let Controller { client, discovery, gate, settings, .. } = self.controller;
        Context {
            owner: self.owner,
            admin: client,
            client: client.impersonating(None),
            discovery,
            gate,
            tracker: self,
            directory: self,
            others: self,
            events,
            limits,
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

    fn triggered_at(&self) -> Instant {
        if self.has_read_change.load(Ordering::Relaxed) { Instant::now() } else { self.request.triggered_at }
    }

    fn dirty_keys(&self) -> Option<HashSet<ObjectKey>> {
        (self.request.was_ready && self.trigger() != Trigger::InputChanged).then(|| self.request.dirty_objects.clone())
    }

    fn track(&self, role: Role, key: &ObjectKey) {
        self.controller.index.track(self.owner, role, key);
    }

    fn observed(&self, role: Role, key: &ObjectKey, metadata: Option<&ObjectMeta>) {
        let version = ObservedVersion::of(metadata);
        self.controller.index.note_reconciled(self.owner, role, key, version);
        // becket's own patch of an input, such as a finalizer, is no change to it.
        if role == Role::Input {
            self.inputs.lock().iter_mut().filter(|input| input.key == *key).for_each(|input| input.version = version);
        }
    }

    fn read_input(&self, key: &ObjectKey, metadata: Option<&ObjectMeta>) {
        self.note_read(Role::Input, key, metadata);
        let owner_id = metadata.and_then(|metadata| metadata.label(OWNER)).map(String::from);
        self.inputs.lock().push(Input { key: key.clone(), version: ObservedVersion::of(metadata), owner_id });
        if *key == self.owner.key() {
            let generation = metadata.and_then(|metadata| metadata.generation).unwrap_or_default();
            self.controller.queue.set_generation(self.owner, generation);
        }
    }

    fn read_record(&self, metadata: Option<&ObjectMeta>) {
        self.note_read(Role::Record, &record_key(self.owner), metadata);
    }

    fn retain(&self, role: Role, keep: &dyn Fn(&ObjectKey) -> bool) {
        self.controller.index.retain(self.owner, role, keep);
    }

    fn track_status(&self, is_on: bool) {
        self.controller.index.track_status(self.owner, is_on);
    }

    fn note_health(&self, key: &ObjectKey, health: ShownHealth) {
        self.controller.index.note_health(self.owner, key, health);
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

    fn note_unrendered(&self, source: Option<u64>) {
        self.controller.intents.set_unrendered(self.owner, source);
    }

    fn note_to_prune(&self, count: usize) {
        self.to_prune.store(count, Ordering::Relaxed);
        self.controller.intents.set_to_prune(self.owner, count);
    }

    fn waker(&self) -> Box<dyn Fn() + Send + Sync> {
        let (queue, owner) = (Arc::clone(&self.controller.queue), self.owner.clone());
        Box::new(move || queue.requeue(&owner))
    }
}

impl OtherOwners for OwnerTracker<'_> {
    fn tracking(&self, key: &ObjectKey) -> Vec<Owner> {
        self.controller.index.other_owners_of(self.owner, key)
    }

    fn unrendered(&self, source: u64) -> Option<Owner> {
        self.controller.intents.other_unrendered(self.owner, source)
    }

    fn to_prune(&self) -> usize {
        self.controller.intents.others_to_prune(self.owner)
    }

    fn count_pending(&self, which: Pending, before: Instant, most: usize) -> usize {
        self.controller.queue.count_pending(self.owner, which, before, most)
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

impl Directory for OwnerTracker<'_> {
    fn holder<'a>(&'a self, key: &'a ObjectKey) -> BoxFuture<'a, Result<Option<Owner>>> {
        let Controller { contents, files, .. } = self.controller;
        async move { Ok(contents.holders(files, key).await?.first().map(|file| Owner::addon(&file.name))) }.boxed()
    }

    fn may_hold<'a>(&'a self, key: &'a ObjectKey, owner_id: Option<&'a str>) -> BoxFuture<'a, Result<bool>> {
        let Controller { contents, files, .. } = self.controller;
        async move {
            let is_labelled = |name: &str| Some(Owner::addon(name).id().as_str()) == owner_id;
            let is_blank = |file: &Arc<File>| file.state == State::Empty && is_labelled(&file.name);
            let mentions = contents.mentions(files, vec![key.clone()], false).await?;
            for file in contents.holders(files, key).await? {
                if k3s_server::read(self.controller, &file).await? != ServerFile::NotApplied {
                    return Ok(true);
                }
            }
            Ok(mentions.iter().any(|(_, file)| is_labelled(&file.name)) || files.snapshot().values().any(is_blank))
        }
        .boxed()
    }

    fn is_held_for_server<'a>(&'a self, key: &'a ObjectKey) -> BoxFuture<'a, Result<bool>> {
        let Controller { contents, files, .. } = self.controller;
        let is_servers = |file: &Arc<File>| k3s_server::addon_of(self.controller, &file.path).is_some();
        async move { Ok(contents.holders(files, key).await?.iter().any(is_servers)) }.boxed()
    }

    fn source_revision<'a>(&'a self, key: &'a ObjectKey) -> BoxFuture<'a, Option<String>> {
        self.controller.source_revision(key).boxed()
    }

    fn first_unreadable(&self) -> Option<String> {
        let files = &self.controller.files;
        let is_unreadable =
            |file: &&Arc<File>| matches!(file.state, State::Empty | State::Broken(_) | State::Unfinished);
        let file = files.snapshot().values().filter(is_unreadable).map(|file| file.path.clone()).min();
        Some(files.unreadable_root().or(file.as_deref())?.display().to_string())
    }

    fn wait_for_inputs<'a>(&'a self, missing: Option<(&'a ObjectKey, &'a str)>) -> BoxFuture<'a, Result<Step>> {
        async move {
            let mut inputs = self.inputs.lock().clone();
            for input in inputs.iter_mut().filter(|input| input.version == ObservedVersion::ABSENT) {
                input.owner_id = missing.filter(|(key, _)| **key == input.key).map(|(_, id)| id.to_owned());
            }
            if !self.controller.files.rescan_after(Instant::now()).await {
                let message = "waiting for the manifests directories to be scanned";
                return Ok(NotReady::new(Reason::Progressing, message, Retry::After(Duration::from_secs(1))).into());
            }
            let Some((key, obstacle)) = first_obstacle(self.controller, &inputs).await? else { return Ok(Step::DONE) };
            // A prune that this waits for must not wait for this in turn.
            self.awaits_file.store(matches!(obstacle, Obstacle::Unapplied(_)), Ordering::Relaxed);
            Ok(obstacle.waiting(self.controller, &key))
        }
        .boxed()
    }
}
