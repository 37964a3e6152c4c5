//! One kube-runtime watcher for each kind in use, and beside it a list at every `--resync`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use becket_api::names::{ADDON_GROUP, HELM_GROUP, OWNER, SYSTEM_NAMESPACE};
use becket_apply::Role;
use becket_cluster::{Error, Kind, MetadataExt, Query, Watchable, watch};
use becket_plan::json::holding;
use becket_plan::{ObjectKey, Owner, OwnerKind, kinds};
use becket_store::record_query;
use futures::TryStreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::Event;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::controller::Controller;
use crate::index::{ObservedVersion, Source, WatchKey};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const WATCH: Source = Source::Watch { is_interrupted: false };
/// The inputs that are watched whether or not an owner tracks one of them.
const ALWAYS_WATCHED: [(&str, &str); 4] = [
    (HELM_GROUP, "HelmChart"),
    (ADDON_GROUP, "Addon"),
    (kinds::CRD_GROUP, kinds::CRD),
    (kinds::AGGREGATION_GROUP, "APIService"),
];

/// Starts each watch that the index needs. Returns only if one has panicked.
pub(crate) async fn run(controller: Arc<Controller>) {
    for (group, kind) in ALWAYS_WATCHED {
        controller.index.start_watch(WatchKey::new(Role::Input, group, kind));
    }
    let (mut watchers, mut discovery) = (JoinSet::new(), controller.discovery.changes());
    loop {
        tokio::select! {
            keys = controller.index.new_watches() => for key in keys {
                watchers.spawn(Watcher { controller: controller.clone(), key }.run());
            },
            Ok(()) = discovery.changed() => controller.index.observe_discovery(&controller.discovery.last()),
            Some(ended) = watchers.join_next() => if ended.is_err() { return },
        }
    }
}

struct Watcher {
    controller: Arc<Controller>,
    key: WatchKey,
}

impl Watcher {
    /// Starts the watch again after each error and each change of its kind, until no owner needs it.
    async fn run(self) {
        let (controller, mut pause) = (&self.controller, SHORTEST_PAUSE);
        let mut discovery = controller.discovery.changes();
        while self.is_always_on() || !controller.index.stop_watch_if_unused(&self.key) {
            let Some(kind) = discovery.borrow_and_update().preferred(&self.key.group, &self.key.kind).cloned() else {
                self.end_list(&HashSet::new(), WATCH);
                let _ = timeout(controller.settings.resync, discovery.changed()).await;
                continue;
            };
            let started = Instant::now();
            let ended = tokio::select! {
                ended = self.follow(&kind) => ended,
                ended = self.resync(&kind) => ended,
                _ = discovery.wait_for(|now| now.preferred(&self.key.group, &self.key.kind) != Some(&kind)) => Ok(()),
            };
            // A kind that has gone and a version that has expired are everyday events.
            if let Some(error) = ended.as_ref().err().filter(|error| !error.has_code(404) && !error.has_code(410)) {
                controller.metrics.note_watch_error();
                if pause == SHORTEST_PAUSE {
                    tracing::warn!("cannot watch {}: {error}", self.key.kind);
                }
            }
            let has_failed_at_once = ended.is_err() && started.elapsed() < LONGEST_PAUSE;
            pause = if has_failed_at_once { LONGEST_PAUSE.min(pause * 2) } else { SHORTEST_PAUSE };
            sleep_until(started + pause).await;
        }
    }

    async fn follow(&self, kind: &Kind) -> Result<(), Error> {
        // Only a Job's last status tells whether it was deleted before it finished, so Jobs are watched whole.
        if self.key == WatchKey::new(Role::Object, "batch", "Job") {
            let is_unfinished = |job: &DynamicObject| {
                ["Complete", "Failed"].iter().all(|end| holding(&job.data["status"], end).is_none())
            };
            self.follow_as(kind, is_unfinished).await
        } else {
            self.follow_as::<PartialObjectMeta<DynamicObject>>(kind, |_| false).await
        }
    }

    async fn follow_as<K: Watchable>(&self, kind: &Kind, is_unfinished: fn(&K) -> bool) -> Result<(), Error> {
        let (mut events, mut present) = (watch::<K>(&self.controller.client, kind, &self.query()), HashSet::new());
        let observe = |object: &K, exists: bool| {
            let is_interrupted = (!exists || object.meta().is_terminating()) && is_unfinished(object);
            self.observe(kind, object.meta(), exists, Source::Watch { is_interrupted })
        };
        while let Some(event) = events.try_next().await? {
            match &event {
                Event::Init => present.clear(),
                Event::InitApply(object) => present.extend(observe(object, true)),
                Event::InitDone => self.end_list(&std::mem::take(&mut present), WATCH),
                Event::Apply(object) | Event::Delete(object) => {
                    observe(object, matches!(event, Event::Apply(_)));
                    if self.is_input(kinds::CRD_GROUP, kinds::CRD)
                        || self.is_input(kinds::AGGREGATION_GROUP, "APIService")
                    {
                        self.controller.discovery.invalidate();
                        self.controller.crds.note_change(object.meta().name());
                    }
                }
            }
        }
        Ok(())
    }

    /// Lists once in each period, in case the watch has missed something. Ends once no owner may need the watch.
    async fn resync(&self, kind: &Kind) -> Result<(), Error> {
        let Controller { client, index, settings, .. } = &*self.controller;
        loop {
            sleep(settings.resync).await;
            if !self.is_always_on() && !index.is_in_use(&self.key) {
                return Ok(());
            }
            let mut present = HashSet::new();
            let observe = |metadata| present.extend(self.observe(kind, &metadata, true, Source::Resync));
            client.list_metadata(kind, &self.query(), observe).await?;
            self.end_list(&present, Source::Resync);
        }
    }

    fn query(&self) -> Query {
        let labelled = Query::default().labelled(OWNER);
        match self.key.role {
            // Older servers would read all of these from etcd, Helm's history included, which takes seconds.
            Role::Object if self.key.group.is_empty() && ["Secret", "ConfigMap"].contains(&&*self.key.kind) => {
                labelled.cached()
            }
            Role::Object => labelled,
            Role::Input if self.is_input(HELM_GROUP, "HelmChart") => {
                labelled.labelled(&self.controller.settings.selector)
            }
            Role::Input => {
                self.key.only.as_ref().map_or_else(Query::default, |key| Query::within(&key.namespace).named(&key.name))
            }
            Role::Record => record_query(),
        }
    }

    /// Returns the key, if the index has it.
    fn observe(&self, kind: &Kind, metadata: &ObjectMeta, exists: bool, source: Source) -> Option<Arc<ObjectKey>> {
        let Controller { index, queue, .. } = &*self.controller;
        let (namespace, name) = (metadata.namespace(), metadata.name());
        let version = ObservedVersion::of(exists.then_some(metadata));
        let owner = match self.owner_kind().filter(|_| exists) {
            Some(OwnerKind::HelmChart) => Owner::chart(namespace, name),
            Some(OwnerKind::Addon) if namespace == SYSTEM_NAMESPACE => Owner::addon(name),
            _ => return index.observe(self.key.role, &kind.key(namespace, name), version, source),
        };
        let key = index.observe_owner(&owner, version, source);
        queue.set_deleting(&owner, metadata.is_terminating());
        Some(key)
    }

    fn end_list(&self, present: &HashSet<Arc<ObjectKey>>, source: Source) {
        self.controller.index.end_list(&self.key, present, source);
        self.owner_kind().into_iter().for_each(|kind| self.controller.queue.note_listed(kind));
        if self.owner_kind() == Some(OwnerKind::HelmChart) {
            self.controller.metrics.note_resync();
        }
    }

    fn is_input(&self, group: &str, kind: &str) -> bool {
        self.key.role == Role::Input && self.key.group == group && self.key.kind == kind
    }

    fn is_always_on(&self) -> bool {
        ALWAYS_WATCHED.iter().any(|(group, kind)| self.is_input(group, kind))
    }

    /// Set if this is the watch that finds the owners of a kind.
    fn owner_kind(&self) -> Option<OwnerKind> {
        let kinds = [(HELM_GROUP, OwnerKind::HelmChart), (ADDON_GROUP, OwnerKind::Addon)];
        kinds.into_iter().find(|(group, kind)| self.is_input(group, kind.name())).map(|(_, kind)| kind)
    }
}
