//! Helm's storage: one Secret or ConfigMap for each revision.

use std::collections::{BTreeMap, BTreeSet};

use becket_api::Driver;
use becket_api::names::{OWNER, REVISION};
use becket_cluster::gate::{self, Approval};
use becket_cluster::{AdminClient, ImpersonatingClient, MetadataExt, Mode, Query, metadata_of};
use becket_plan::ReleaseId;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::clock::now;
use crate::status::{DEPLOYED, SUPERSEDED, UNINSTALLED, UNINSTALLING};
use crate::{EncodedRelease, Error, StorageLocation, is_release_name};

const DATA_KEY: &str = "release";

/// A revision as its labels describe it.
#[derive(Clone, Default)]
pub struct HistoryEntry {
    pub number: u32,
    pub metadata: ObjectMeta,
}

impl HistoryEntry {
    pub fn label(&self, name: &str) -> &str {
        self.metadata.label(name).unwrap_or_default()
    }

    pub fn status(&self) -> &str {
        self.label("status")
    }

    /// Whether a helm or a becket is at work on it, or was when it died.
    pub fn is_unfinished(&self) -> bool {
        self.status().starts_with("pending-") || self.status() == UNINSTALLING
    }

    /// Helm copies labels to the next revision, so the owner label alone does not show who wrote it.
    pub fn is_written_by(&self, owner_id: &str) -> bool {
        self.label(OWNER) == owner_id && self.label(REVISION) == self.number.to_string()
    }

    /// In seconds since the epoch.
    pub fn changed_at(&self) -> i64 {
        self.label("modifiedAt").parse().ok().or(self.metadata.created_at()).unwrap_or_default()
    }
}

/// One release's revisions, as far as they have been read.
///
/// To list one release, the server looks at every Secret of the namespace. So a reconcile reads the revisions that it
/// expects by name, and lists only when it finds something else, or is about to add, close or purge revisions.
pub struct History {
    pub location: StorageLocation,
    client: ImpersonatingClient,
    entries: BTreeMap<u32, HistoryEntry>,
    /// The numbers that were read by name or written. The list comes from the server's cache, and does not overrule them.
    confirmed: BTreeSet<u32>,
    is_listed: bool,
    /// The revision that was read last, as a reconcile needs the newest several times.
    last_read: Option<(u32, EncodedRelease)>,
}

type Found = Option<(ObjectMeta, EncodedRelease)>;

impl History {
    /// A history of which nothing has been read yet.
    pub fn new(client: &ImpersonatingClient, location: &StorageLocation) -> Self {
        let (entries, confirmed) = Default::default();
        Self {
            location: location.clone(),
            client: client.clone(),
            entries,
            confirmed,
            is_listed: false,
            last_read: None,
        }
    }

    /// Finds the newest revision, which is expected to be this one.
    pub async fn read_end(&mut self, expected: u32) -> Result<(), Error> {
        let following = expected.saturating_add(1);
        let (own, next) = futures::join!(self.fetch(expected), self.fetch(following));
        let has_next = self.remember(following, next?);
        self.remember(expected, own?);
        let is_newest = self.get(expected).is_some_and(|entry| entry.status() != SUPERSEDED) && !has_next;
        if is_newest { Ok(()) } else { self.read_all().await }
    }

    /// Lists the revisions, unless that has been done. The list may be behind, so its end is checked by name.
    pub async fn read_all(&mut self) -> Result<(), Error> {
        if self.is_listed {
            return Ok(());
        }
        let mut newest = self.list().await?;
        if newest > 0 && !self.confirm(newest).await? {
            // The list may hold only revisions that have since been trimmed. Counting up from them would miss the newer.
            newest = self.list().await?;
            while newest > 0 && !self.confirm(newest).await? {
                newest = self.next() - 1;
            }
        }
        while self.confirm(newest + 1).await? {
            newest += 1;
        }
        self.is_listed = true;
        Ok(())
    }

    /// Returns the highest number in the list, or 0.
    async fn list(&mut self) -> Result<u32, Error> {
        let (location, mut listed) = (&self.location, BTreeMap::new());
        let note = |metadata: ObjectMeta| {
            let number = metadata.name().rsplit_once(".v").and_then(|(_, number)| number.parse().ok());
            // Helm's revision numbers are signed. Ignoring larger ones also keeps `number + 1` from overflowing.
            let is_revision = |number: &u32| *number < i32::MAX as u32 && location.key(*number).name == metadata.name();
            listed.extend(number.filter(is_revision).map(|number| (number, HistoryEntry { number, metadata })));
        };
        let list = async { self.client.list_metadata(&location.kind(), &query(&location.id)?.cached(), note).await };
        list.await.map_err(|source| self.error(source))?;
        let highest = listed.keys().next_back().copied().unwrap_or_default();
        self.entries.retain(|number, _| self.confirmed.contains(number));
        self.entries.extend(listed.into_iter().filter(|(number, _)| !self.confirmed.contains(number)));
        Ok(highest)
    }

    /// Reads a revision by name, unless that has been done. Returns whether it exists.
    pub async fn confirm(&mut self, number: u32) -> Result<bool, Error> {
        if self.confirmed.contains(&number) {
            return Ok(self.entries.contains_key(&number));
        }
        let found = self.fetch(number).await?;
        Ok(self.remember(number, found))
    }

    async fn fetch(&self, number: u32) -> Result<Found, Error> {
        let key = self.location.key(number);
        let found = match self.location.driver {
            Driver::Secret => self.client.read::<Secret>(&key.namespace, &key.name).await.map(|found| {
                found.map(|secret| (secret.metadata, secret.data.and_then(|mut data| Some(data.remove(DATA_KEY)?.0))))
            }),
            Driver::ConfigMap => self.client.read::<ConfigMap>(&key.namespace, &key.name).await.map(|found| {
                found.map(|map| (map.metadata, map.data.and_then(|mut data| Some(data.remove(DATA_KEY)?.into_bytes()))))
            }),
        };
        let found = found.map_err(|source| self.error(source))?;
        Ok(found.map(|(metadata, text)| (metadata, EncodedRelease(text.unwrap_or_default()))))
    }

    fn remember(&mut self, number: u32, found: Found) -> bool {
        self.confirmed.insert(number);
        self.last_read.take_if(|(read, _)| *read == number);
        self.entries.remove(&number);
        let Some((metadata, encoded)) = found else { return false };
        self.entries.insert(number, HistoryEntry { number, metadata });
        self.last_read = Some((number, encoded));
        true
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> {
        self.entries.values()
    }

    pub fn get(&self, number: u32) -> Option<&HistoryEntry> {
        self.entries.get(&number)
    }

    pub fn newest(&self) -> Option<&HistoryEntry> {
        self.entries().next_back()
    }

    pub fn last_deployed(&self) -> Option<&HistoryEntry> {
        self.entries().rfind(|entry| entry.status() == DEPLOYED)
    }

    /// The number of the revision that is deployed, or else of the newest, unless the release is uninstalled.
    pub fn current(&self) -> Option<u32> {
        let newest = self.newest().filter(|newest| newest.status() != UNINSTALLED)?;
        Some(self.last_deployed().unwrap_or(newest).number)
    }

    pub fn next(&self) -> u32 {
        self.newest().map_or(1, |newest| newest.number.saturating_add(1))
    }

    pub async fn encoded(&mut self, number: u32) -> Result<Option<EncodedRelease>, Error> {
        if self.last_read.as_ref().is_none_or(|(read, _)| *read != number) {
            let found = self.fetch(number).await?;
            self.remember(number, found);
        }
        Ok(self.last_read.as_ref().filter(|(read, _)| *read == number).map(|(_, encoded)| encoded.clone()))
    }

    /// Creates the revision, or replaces it if it is still as it was read. Without `owner_id` it loses the owner label,
    /// and so leaves becket's watch.
    pub async fn write(
        &mut self,
        number: u32,
        status: &str,
        encoded: &EncodedRelease,
        owner_id: Option<&str>,
    ) -> Result<ObjectMeta, Error> {
        let (kind, key, before) = (self.location.kind(), self.location.key(number), self.entries.get(&number));
        // As in Helm, a new revision gets the labels that users gave the one before it.
        let model = before.or(self.entries.range(..number).next_back().map(|(_, entry)| entry));
        let mut labels = model.and_then(|entry| entry.metadata.labels.clone()).unwrap_or_default();
        labels.retain(|name, _| name != OWNER && name != REVISION && (before.is_some() || name != "createdAt"));
        let (name, version, time) = (&*self.location.id.name, number.to_string(), now().to_string());
        let helms =
            [("name", name), ("owner", "helm"), ("status", status), ("version", &version), ("modifiedAt", &time)];
        let own = owner_id.into_iter().flat_map(|owner| [(OWNER, owner), (REVISION, &*version)]);
        labels.extend(helms.into_iter().chain(own).map(|(name, value)| (name.into(), value.into())));
        let metadata = ObjectMeta { name: Some(key.name.clone()), labels: Some(labels), ..ObjectMeta::default() };
        let object = match self.location.driver {
            Driver::Secret => {
                let data = Some(BTreeMap::from([(DATA_KEY.into(), ByteString(encoded.0.clone()))]));
                json!(Secret { metadata, data, type_: Some("helm.sh/release.v1".into()), ..Secret::default() })
            }
            Driver::ConfigMap => {
                let data = Some(BTreeMap::from([(DATA_KEY.into(), String::from_utf8_lossy(&encoded.0).into())]));
                json!(ConfigMap { metadata, data, ..ConfigMap::default() })
            }
        };
        let written = match before {
            Some(entry) => self.client.overwrite(&kind, &key, &object, entry.metadata.resource_version()).await,
            None => self.client.create(&kind, &key.namespace, &object, Mode::OWN).await,
        };
        let metadata = metadata_of(&written.map_err(|source| self.error(source))?);
        self.confirmed.insert(number);
        self.last_read.take_if(|(read, _)| *read == number);
        self.entries.insert(number, HistoryEntry { number, metadata: metadata.clone() });
        Ok(metadata)
    }

    /// Deletes the oldest until `limit` are left, but neither the newest nor the last that was deployed. 0 keeps all.
    pub async fn trim(&mut self, limit: usize) -> Result<(), Error> {
        self.read_all().await?;
        let spared = [self.newest(), self.last_deployed()].map(|entry| entry.map(|entry| entry.number));
        let oldest = self.entries.keys().copied().filter(|number| limit > 0 && !spared.contains(&Some(*number)));
        let excess: Vec<_> = oldest.take(self.entries.len().saturating_sub(limit)).collect();
        self.delete(excess).await
    }

    /// Deletes every revision. The newest goes last, as its label says whose the history is.
    pub async fn purge(&mut self) -> Result<(), Error> {
        self.read_all().await?;
        self.delete(self.entries.keys().copied().collect()).await
    }

    async fn delete(&mut self, numbers: Vec<u32>) -> Result<(), Error> {
        for number in numbers {
            let (kind, key) = (self.location.kind(), self.location.key(number));
            let Some(entry) = self.entries.get(&number) else { continue };
            let deleted =
                async { gate::delete(&self.client, Approval::housekeeping(&kind, &key, entry.metadata.uid())?).await };
            deleted.await.map_err(|source| self.error(source))?;
            self.remember(number, None);
        }
        Ok(())
    }

    fn error(&self, source: becket_cluster::Error) -> Error {
        Error::History { release: self.location.id.clone(), source }
    }
}

/// Whether Helm has any revision of this release, under either driver.
pub async fn has_history(client: &AdminClient, release: &ReleaseId) -> Result<bool, Error> {
    let Ok(query) = query(release) else { return Ok(false) };
    for driver in [Driver::Secret, Driver::ConfigMap] {
        let (kind, mut is_found) = (StorageLocation { id: release.clone(), driver }.kind(), false);
        match client.list_metadata(&kind, &query, |_| is_found = true).await {
            Err(becket_cluster::Error::Name(_)) => return Ok(false),
            Err(source) => return Err(Error::History { release: release.clone(), source }),
            Ok(()) if is_found => return Ok(true),
            Ok(()) => {}
        }
    }
    Ok(false)
}

fn query(release: &ReleaseId) -> Result<Query, becket_cluster::Error> {
    if !is_release_name(&release.name) {
        return Err(becket_cluster::Error::Name(release.name.clone()));
    }
    Ok(Query::within(&release.namespace).labelled(format!("owner=helm,name={}", release.name)))
}
