//! One list and watch per kind in use. The list at the start of each period is the periodic pass.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use becket_api::names::{ADDON_GROUP, HELM_GROUP, OWNER, SYSTEM_NAMESPACE};
use becket_cluster::{Change, Error, Item, Kind, Query};
use becket_plan::json::holding;
use becket_plan::{ObjectKey, Owner, kinds};
use tokio::time::{Instant, sleep_until, timeout};

use crate::context::Context;
use crate::registry::{Role, Stamp, Topic};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A dead connection shows only when a watch fails to end, so none is asked to last longer.
const LONGEST_WATCH: Duration = Duration::from_secs(300);

/// What is watched whether or not an owner refers to it.
pub(crate) fn standing_topics() -> [Topic; 4] {
    let kinds = [
        (HELM_GROUP, "HelmChart"),
        (ADDON_GROUP, "Addon"),
        (kinds::CRD_GROUP, kinds::CRD),
        (kinds::AGGREGATION_GROUP, "APIService"),
    ];
    kinds.map(|(group, kind)| Topic::new(Role::Input, group, kind))
}

pub(crate) async fn follow(context: Arc<Context>, topic: Topic) {
    let is_standing = standing_topics().contains(&topic);
    let mut kinds_changed = context.catalogue.changes();
    let (mut pause, mut left_off, mut is_first) = (SHORTEST_PAUSE, None, true);
    while is_standing || !context.registry.stop_feed_if_unused(&topic) {
        let Some(kind) = kinds_changed.borrow_and_update().preferred(&topic.group, &topic.kind).cloned() else {
            context.registry.listed(&topic, &HashSet::new());
            let _ = timeout(context.settings.resync, kinds_changed.changed()).await;
            continue;
        };
        let started = Instant::now();
        let feed = Feed { context: &context, topic: &topic, kind, is_first: std::mem::take(&mut is_first) };
        match feed.one_period(&mut left_off).await {
            Ok(()) => pause = SHORTEST_PAUSE,
            Err(error) => {
                // A kind that has gone and a version that has expired are everyday events.
                if pause == SHORTEST_PAUSE && !error.has_code(404) && !error.has_code(410) {
                    tracing::warn!("cannot watch {}: {error}", topic.kind);
                }
                pause = if started.elapsed() > LONGEST_PAUSE { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            }
        }
        sleep_until(started + pause).await;
    }
}

struct Feed<'a> {
    context: &'a Context,
    topic: &'a Topic,
    kind: Kind,
    is_first: bool,
}

impl Feed<'_> {
    fn is_input(&self, group: &str, kind: &str) -> bool {
        self.topic.role == Role::Input && self.topic.group == group && self.topic.kind == kind
    }

    /// Only a Job's last status tells whether it was removed after finishing.
    fn is_of_jobs(&self) -> bool {
        self.topic.role == Role::Object && self.topic.group == "batch" && self.topic.kind == "Job"
    }

    fn query(&self) -> Query {
        let query = match self.topic.role {
            Role::Object if self.is_of_jobs() => Query::labelled(OWNER).whole(),
            Role::Object => Query::labelled(OWNER),
            Role::Input if self.is_input(HELM_GROUP, "HelmChart") => Query::labelled(&self.context.settings.selector),
            Role::Input => Query::default(),
        };
        if self.lists_from_cache() { query.cached() } else { query }
    }

    /// A list that is behind only causes a needless look, and the watch goes on from where it stood. At the start,
    /// each pass reads its own objects anyway.
    fn lists_from_cache(&self) -> bool {
        // Older servers would read all of these from etcd, Helm's history included, which takes seconds.
        let is_bulky = self.topic.group.is_empty() && ["Secret", "ConfigMap"].contains(&&*self.topic.kind);
        match self.topic.role {
            Role::Object => is_bulky || (self.is_first && !self.is_of_jobs()),
            // `--once` would end before the watch told of the rest.
            Role::Input => self.is_first && self.is_input(HELM_GROUP, "HelmChart") && !self.context.settings.once,
        }
    }

    /// `left_off` is where the last period's watch ended, if what happened since must not be skipped.
    async fn one_period(&self, left_off: &mut Option<String>) -> Result<(), Error> {
        let (client, path, query) = (&self.context.client, self.kind.all(), self.query());
        let mut present = HashSet::new();
        let listed = client.list_each(&path, &query, |item| present.extend(self.sight(&item, true))).await?;
        let mut version = left_off.take().unwrap_or(listed);
        self.context.registry.listed(self.topic, &std::mem::take(&mut present));
        if self.is_input(HELM_GROUP, "HelmChart") {
            self.context.monitor.note_period();
        }

        let end = Instant::now() + self.context.settings.resync;
        loop {
            let left = end.saturating_duration_since(Instant::now());
            let period = LONGEST_WATCH.min(left + Duration::from_millis(500));
            let mut watch = client.watch(&path, &query, &version, period).await?;
            let opened = Instant::now();
            while let Some(change) = watch.next().await? {
                let (item, exists) = match change {
                    Change::Present(item) => (item, true),
                    Change::Gone(item) => (item, false),
                };
                self.sight(&item, exists);
                if self.is_input(kinds::CRD_GROUP, kinds::CRD) || self.is_input(kinds::AGGREGATION_GROUP, "APIService")
                {
                    self.context.catalogue.disturb(&item.metadata.name);
                }
            }
            version = watch.version().to_owned();
            // A watch that ends early may have lost its kind or its server, and only a list tells what happened.
            if left <= LONGEST_WATCH || opened.elapsed() < period / 2 {
                *left_off = self.is_of_jobs().then_some(version);
                return Ok(());
            }
        }
    }

    fn sight(&self, item: &Item, exists: bool) -> Option<Arc<ObjectKey>> {
        let (registry, metadata) = (&self.context.registry, &item.metadata);
        let key = self.kind.key(&metadata.namespace, &metadata.name);
        if exists && self.is_input(HELM_GROUP, "HelmChart") {
            registry.enrol(&Owner::chart(&metadata.namespace, &metadata.name), metadata);
        } else if exists && self.is_input(ADDON_GROUP, "Addon") && metadata.namespace == SYSTEM_NAMESPACE {
            registry.enrol(&Owner::addon(&metadata.name), metadata);
        } else if exists && self.is_input(HELM_GROUP, "HelmChartConfig") {
            // Its HelmChart may be queued, and about to trust a list from before it was made.
            registry.track(&Owner::chart(&metadata.namespace, &metadata.name), Role::Input, [&key]);
        }
        let is_going = !exists || metadata.deletion_timestamp.is_some();
        let has_finished = ["Complete", "Failed"].iter().any(|end| holding(&item.status, end).is_some());
        let stamp = if exists { Stamp::new(metadata) } else { Stamp::ABSENT };
        registry.sight(self.topic.role, &key, stamp, self.is_of_jobs() && is_going && !has_finished)
    }
}
