//! What all reconciles share, for as long as this instance leads.

use std::sync::Arc;

use becket_api::names::ADDON_GROUP;
use becket_cluster::gate::Gate;
use becket_cluster::{AdminClient, DiscoveryCache};
use becket_notify::Notifier;
use becket_plan::{ObjectKey, Selector};
use becket_release::LocalCharts;

use crate::contents::Contents;
use crate::crds::OwnCrds;
use crate::error::Error;
use crate::files::Files;
use crate::index::WatchIndex;
use crate::intents::Intents;
use crate::metrics::Metrics;
use crate::queue::WorkQueue;
use crate::settings::Settings;

pub(crate) struct Controller {
    pub settings: Settings,
    pub selector: Selector,
    pub client: AdminClient,
    pub discovery: Arc<DiscoveryCache>,
    pub queue: Arc<WorkQueue>,
    pub index: WatchIndex,
    pub files: Arc<Files>,
    pub contents: Contents,
    pub intents: Intents,
    pub gate: Gate,
    pub crds: OwnCrds,
    pub releases: becket_release::Shared,
    pub metrics: Arc<Metrics>,
    pub notifier: Notifier,
}

impl Controller {
    /// Starts no task, and sends no request.
    pub fn new(client: AdminClient, settings: Settings, metrics: Arc<Metrics>) -> Result<Self, Error> {
        let (queue, discovery) = (Arc::new(WorkQueue::new()), Arc::new(DiscoveryCache::new(client.clone())));
        let files = Arc::new(Files::new(&settings, queue.clone(), discovery.clone()));
        let local_charts = LocalCharts::new(files.roots().to_vec(), files.reader.clone());
        Ok(Self {
            selector: Selector::parse(&settings.selector).map_err(Error::Selector)?,
            index: WatchIndex::new(queue.clone()),
            crds: OwnCrds::new(client.clone(), discovery.clone(), queue.clone(), settings.release.take_over),
            releases: becket_release::Shared::new(settings.release.clone(), settings.once, local_charts),
            notifier: Notifier::new(&settings.notify),
            contents: Contents::default(),
            intents: Intents::default(),
            gate: Gate::new(client.clone(), discovery.clone()),
            settings,
            client,
            discovery,
            queue,
            files,
            metrics,
        })
    }

    /// The commit or digest of the source that has this Addon's file, or a file with this object.
    pub async fn source_revision(&self, key: &ObjectKey) -> Option<String> {
        let trees = Some(self.files.reader.trees()).filter(|trees| !trees.0.is_empty())?;
        let file = match key.is(ADDON_GROUP, "Addon") {
            true => self.files.get(&key.name)?,
            false => self.contents.holders(&self.files, key).await.ok()?.into_iter().next()?,
        };
        trees.of(&file.path).map(|tree| tree.revision.clone()).filter(|revision| !revision.is_empty())
    }
}
