//! The ConfigMap that says which revision each source of this instance is at.
//!
//! It is the only place that has the current commit, so a commit costs two writes however many files there are.

use std::collections::BTreeMap;
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{ACCEPT, SOURCES, SYNC, SYSTEM_NAMESPACE};
use becket_cluster::gate::{self, Approval};
use becket_cluster::{Error, Kind, MetadataExt, Mode, Query, metadata_of, watch};
use becket_plan::ObjectKey;
use becket_remote::Revision;
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::{DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::Event;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Mutex, watch::Receiver, watch::Sender};
use tokio::time::sleep;

use crate::controller::Controller;
use crate::events;

const KEY: &str = "sources";
const WATCH_PAUSE: Duration = Duration::from_secs(2);

/// This is a stored format, so a field may be added but not changed.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct SourceStatus {
    pub url: String,
    /// The last one that was accepted. Its `id` is empty if there has been none.
    #[serde(flatten)]
    pub revision: Revision,
    /// When that revision was first fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// Why the last poll failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The last revision that the status of every HelmChart and Addon has reflected.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reconciled: String,
}

impl SourceStatus {
    pub fn is_reconciled(&self) -> bool {
        self.reconciled == self.revision.id
    }

    /// Empty if the ConfigMap cannot be understood.
    pub fn all_in(map: &ConfigMap) -> Vec<Self> {
        map.data.as_ref().and_then(|data| serde_json::from_str(data.get(KEY)?).ok()).unwrap_or_default()
    }
}

/// Selects the ConfigMap of each instance.
pub fn sources_query() -> Query {
    Query::within(SYSTEM_NAMESPACE).labelled(SOURCES)
}

pub(super) struct StatusMap<'a> {
    controller: &'a Controller,
    key: ObjectKey,
    /// Held across a write, so that writes do not overtake each other.
    state: Mutex<State>,
    /// The value of the sync annotation, and whether that sync accepts a lower version.
    sync: Sender<(String, bool)>,
}

struct State {
    /// In the order of the flags.
    statuses: Vec<SourceStatus>,
    is_stored: bool,
    uid: String,
}

/// One source's part of the ConfigMap.
pub(super) struct StatusEntry<'a> {
    map: &'a StatusMap<'a>,
    index: usize,
    /// Changes with each `becket sync`.
    pub sync: Receiver<(String, bool)>,
}

impl<'a> StatusMap<'a> {
    /// It deletes the ConfigMap of an instance that no longer has a source.
    pub async fn open(controller: &'a Controller) -> Result<Self, Error> {
        let Controller { client, settings, .. } = controller;
        let kind = Kind::of::<ConfigMap>();
        let key = kind.key(SYSTEM_NAMESPACE, &format!("{}-sources", settings.lease_name()));
        let found = client.get::<ConfigMap>(&kind, &key).await?.filter(|map| map.metadata.label(SOURCES).is_some());
        if let Some(map) = found.as_ref().filter(|_| settings.sources.remotes.is_empty()) {
            gate::delete(client, Approval::housekeeping(&kind, &key, map.metadata.uid())?).await?;
        }
        let map = found.unwrap_or_default();
        let stored = SourceStatus::all_in(&map);
        let status = |url: String| {
            stored.iter().find(|one| one.url == url).cloned().unwrap_or(SourceStatus { url, ..SourceStatus::default() })
        };
        let statuses: Vec<_> = settings.sources.remotes.iter().map(|remote| status(remote.to_string())).collect();
        let state = State { is_stored: statuses == stored, statuses, uid: map.metadata.uid().into() };
        let sync = Sender::new((map.metadata.annotation(SYNC).unwrap_or_default().into(), false));
        Ok(Self { controller, key, state: Mutex::new(state), sync })
    }

    pub fn entry(&'a self, index: usize) -> StatusEntry<'a> {
        StatusEntry { map: self, index, sync: self.sync.subscribe() }
    }

    pub async fn all(&self) -> Vec<SourceStatus> {
        self.state.lock().await.statuses.clone()
    }

    /// If the write fails, the next poll makes it.
    pub async fn note_reconciled(&self, reconciled: &[SourceStatus]) {
        let mut state = self.state.lock().await;
        for (own, reconciled) in state.statuses.iter_mut().zip(reconciled) {
            own.reconciled.clone_from(&reconciled.revision.id);
        }
        state.is_stored = false;
        if let Err(error) = self.store(&mut state).await {
            tracing::debug!("cannot write {}: {error}", self.key);
        }
    }

    /// Never returns.
    pub async fn keep_watching(&self) {
        loop {
            if let Err(error) = self.follow().await {
                tracing::debug!("cannot watch {}: {error}", self.key);
            }
            sleep(WATCH_PAUSE).await;
        }
    }

    async fn follow(&self) -> Result<(), Error> {
        let (kind, query) = (Kind::of::<ConfigMap>(), Query::within(SYSTEM_NAMESPACE).named(&self.key.name));
        let mut events = watch::<PartialObjectMeta<DynamicObject>>(&self.controller.client, &kind, &query);
        let mut exists = false;
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Init => exists = false,
                Event::InitApply(map) | Event::Apply(map) => {
                    exists = true;
                    if let Some(sync) = map.metadata.annotation(SYNC).filter(|sync| self.sync.borrow().0 != *sync) {
                        self.sync.send_replace((sync.into(), map.metadata.annotation(ACCEPT) == Some(sync)));
                    }
                }
                Event::InitDone if exists => {}
                Event::InitDone | Event::Delete(_) => {
                    let mut state = self.state.lock().await;
                    state.is_stored = false;
                    self.store(&mut state).await?;
                }
            }
        }
        Ok(())
    }

    async fn store(&self, state: &mut State) -> Result<(), Error> {
        if !state.is_stored {
            let (kind, metadata) =
                (Kind::of::<ConfigMap>(), json!({"name": self.key.name, "labels": {SOURCES: "true"}}));
            let data = BTreeMap::from([(KEY, serde_json::to_string_pretty(&state.statuses)?)]);
            let map = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "data": data});
            let stored = self.controller.client.apply(&kind, &self.key, &map, Mode::OWN).await?;
            (state.uid, state.is_stored) = (metadata_of(&stored).uid().into(), true);
        }
        Ok(())
    }
}

impl StatusEntry<'_> {
    pub async fn get(&self) -> SourceStatus {
        self.map.state.lock().await.statuses.get(self.index).cloned().unwrap_or_default()
    }

    /// Writes only if there is something new. Returns false if that has failed, and is to be tried again.
    pub async fn set(&self, status: SourceStatus) -> bool {
        let mut state = self.map.state.lock().await;
        if let Some(own) = state.statuses.get_mut(self.index) {
            let status = SourceStatus { reconciled: own.reconciled.clone(), ..status };
            let is_same = std::mem::replace(own, status.clone()) == status;
            state.is_stored &= is_same;
        }
        let stored = self.map.store(&mut state).await;
        stored.inspect_err(|error| tracing::warn!("cannot write {}: {error}", self.map.key)).is_ok()
    }

    pub async fn event(&self, reason: Reason, message: String) {
        let StatusMap { controller, key, state, .. } = self.map;
        let uid = state.lock().await.uid.clone();
        events::log(controller, key, reason, &message);
        events::publish(controller, Kind::of::<ConfigMap>(), key.clone(), &uid, reason, message).await;
    }
}
