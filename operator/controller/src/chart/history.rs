//! Helm's storage: one Secret or ConfigMap for each revision.
//!
//! Whoever may edit the release's namespace can write here, so nothing that is read here is ever applied.

mod document;
mod head;

use std::collections::BTreeMap;

use becket_api::Driver;
use becket_api::names::{OWNER, REVISION};
use becket_cluster::{Client, Error, Item, Kind, Metadata, Mode, Path, Query};
use becket_plan::ObjectKey;
use becket_plan::json::text;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use self::document::{Document, Payload, StoredChart};
use super::state::Place;
use crate::context::{now, seconds_of};

pub(super) const DEPLOYED: &str = "deployed";
pub(super) const FAILED: &str = "failed";
pub(super) const SUPERSEDED: &str = "superseded";
pub(super) const UNINSTALLING: &str = "uninstalling";
pub(super) const UNINSTALLED: &str = "uninstalled";

const LONGEST_NAME: usize = 53;

/// The label selector for a release's revisions, unless no release can have that name.
pub(crate) fn history_query(name: &str) -> Option<String> {
    (name.len() <= LONGEST_NAME && name.split('.').all(is_dns_label)).then(|| format!("owner=helm,name={name}"))
}

pub(super) fn is_dns_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-')
}

impl Place {
    pub fn kind(&self) -> Kind {
        Kind::core(if self.driver == Driver::Secret { "Secret" } else { "ConfigMap" })
    }

    pub fn collection(&self) -> Result<Path, Error> {
        self.kind().within(&self.id.namespace)
    }

    pub fn key(&self, number: u32) -> ObjectKey {
        self.kind().key(&self.id.namespace, &format!("sh.helm.release.v1.{}.v{number}", self.id.name))
    }

    pub fn path(&self, number: u32) -> Result<Path, Error> {
        self.kind().at(&self.key(number))
    }
}

/// A revision as its labels describe it.
#[derive(Clone)]
pub(super) struct Entry {
    pub number: u32,
    pub metadata: Metadata,
}

impl Entry {
    pub fn of(number: u32, object: &Value) -> Self {
        Self { number, metadata: Metadata::deserialize(&object["metadata"]).unwrap_or_default() }
    }

    pub fn label(&self, name: &str) -> &str {
        self.metadata.labels.get(name).map_or("", String::as_str)
    }

    pub fn status(&self) -> &str {
        self.label("status")
    }

    /// Whether a helm is at work on it, or was when it died.
    pub fn is_unfinished(&self) -> bool {
        self.status().starts_with("pending-") || self.status() == UNINSTALLING
    }

    pub fn is_written_by(&self, owner_id: &str) -> bool {
        self.label(OWNER) == owner_id && self.label(REVISION) == self.number.to_string()
    }

    pub fn changed_at(&self) -> i64 {
        let created = self.metadata.creation_timestamp.as_deref().and_then(seconds_of);
        self.label("modifiedAt").parse().ok().or(created).unwrap_or_default()
    }
}

/// From the server's cache, as a list from etcd would read every Secret of the namespace.
async fn list(client: &Client, place: &Place) -> Result<Vec<Metadata>, Error> {
    let query = Query::labelled(history_query(&place.id.name).ok_or_else(|| Error::Name(place.id.name.clone()))?);
    let items: Vec<Item> = client.list(&place.collection()?, &query.cached()).await?;
    Ok(items.into_iter().map(|item| item.metadata).collect())
}

/// Those that are named as Helm names a revision.
fn numbered(listed: Vec<Metadata>, place: &Place) -> BTreeMap<u32, Entry> {
    let entry = |metadata: Metadata| {
        let number = metadata.name.rsplit_once(".v")?.1.parse().ok().filter(|number| *number < i32::MAX as u32)?;
        (place.key(number).name == metadata.name).then_some((number, Entry { number, metadata }))
    };
    listed.into_iter().filter_map(entry).collect()
}

pub(super) struct History {
    pub place: Place,
    client: Client,
    entries: BTreeMap<u32, Entry>,
    /// The payload of the revision that was read last, with its number. A pass needs the newest several times.
    last_read: Option<(u32, Payload)>,
}

impl History {
    pub async fn read(client: &Client, place: &Place) -> Result<Self, Error> {
        Self::starting_from(list(client, place).await?, client, place).await
    }

    /// `listed` may be behind, so its end is checked.
    pub async fn starting_from(listed: Vec<Metadata>, client: &Client, place: &Place) -> Result<Self, Error> {
        let entries = numbered(listed, place);
        let mut history = Self { place: place.clone(), client: client.clone(), entries, last_read: None };
        if !history.confirm_newest().await? {
            // If later revisions have pushed it out, no number leads to them.
            history.entries = numbered(list(client, place).await?, place);
            while !history.confirm_newest().await? {}
        }
        while history.refresh(history.next()).await? {}
        Ok(history)
    }

    /// Returns false if the newest revision proves to be gone.
    async fn confirm_newest(&mut self) -> Result<bool, Error> {
        Ok(self.newest().is_none() || self.refresh(self.next() - 1).await?)
    }

    /// Returns whether the revision exists.
    pub async fn refresh(&mut self, number: u32) -> Result<bool, Error> {
        let found = self.client.get(&self.place.path(number)?).await?;
        self.forget(number);
        let Some(object) = found else { return Ok(false) };
        self.entries.insert(number, Entry::of(number, &object));
        self.last_read = Some((number, Payload::from_field(text(&object, "/data/release"), self.place.driver)));
        Ok(true)
    }

    fn forget(&mut self, number: u32) -> Option<Entry> {
        self.last_read.take_if(|(read, _)| *read == number);
        self.entries.remove(&number)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn get(&self, number: u32) -> Option<&Entry> {
        self.entries.get(&number)
    }

    pub fn newest(&self) -> Option<&Entry> {
        self.entries().next_back()
    }

    pub fn last_deployed(&self) -> Option<&Entry> {
        self.entries().rfind(|entry| entry.status() == DEPLOYED)
    }

    /// The revision that is deployed, or else the newest, unless the release is uninstalled.
    pub fn standing(&self) -> Option<u32> {
        let newest = self.newest().filter(|newest| newest.status() != UNINSTALLED)?;
        Some(self.last_deployed().unwrap_or(newest).number)
    }

    /// For before a long wait, of which there can be any number at once.
    pub fn drop_payload(&mut self) {
        self.last_read = None;
    }

    pub fn next(&self) -> u32 {
        self.newest().map_or(1, |newest| newest.number.saturating_add(1))
    }

    pub async fn payload(&mut self, number: u32) -> Result<Option<Payload>, Error> {
        let is_at_hand = self.last_read.as_ref().is_some_and(|(read, _)| *read == number);
        let exists = is_at_hand || self.refresh(number).await?;
        Ok(self.last_read.as_ref().filter(|_| exists).map(|(_, payload)| payload.clone()))
    }

    /// Creates the revision, or replaces it if it is still as it was read. With no owner, it leaves becket's watch.
    pub async fn write(
        &mut self,
        number: u32,
        status: &str,
        payload: &Payload,
        owner: Option<&str>,
    ) -> Result<Value, Error> {
        let (place, before) = (&self.place, self.entries.get(&number));
        let mut labels = before.map(|entry| entry.metadata.labels.clone()).unwrap_or_default();
        labels.retain(|name, _| name != OWNER && name != REVISION);
        let (version, time) = (number.to_string(), now().to_string());
        let helms = [
            ("name", &*place.id.name),
            ("owner", "helm"),
            ("status", status),
            ("version", &version),
            ("modifiedAt", &time),
        ];
        let own = owner.into_iter().flat_map(|owner| [(OWNER, owner), (REVISION, &*version)]);
        labels.extend(helms.into_iter().chain(own).map(|(name, value)| (name.into(), value.into())));
        let mut object = json!({
            "apiVersion": "v1",
            "kind": place.kind().name,
            "metadata": {"name": place.key(number).name, "labels": labels},
            "data": {"release": payload.to_field(place.driver)},
        });
        if place.driver == Driver::Secret {
            object["type"] = json!("helm.sh/release.v1");
        }
        let written = match before {
            Some(entry) => {
                self.client.overwrite(&place.path(number)?, object, &entry.metadata.resource_version).await?
            }
            None => self.client.create(&place.collection()?, &object, Mode::OWN).await?,
        };
        self.forget(number);
        self.entries.insert(number, Entry::of(number, &written));
        Ok(written)
    }

    pub async fn delete(&mut self, number: u32) -> Result<(), Error> {
        match self.forget(number) {
            Some(entry) => self.client.delete_uid(&self.place.path(number)?, &entry.metadata.uid).await,
            None => Ok(()),
        }
    }

    /// Deletes the oldest until `limit` are left, but neither the newest nor the last that was deployed.
    pub async fn trim(&mut self, limit: usize) -> Result<(), Error> {
        let spared = [self.newest(), self.last_deployed()].map(|entry| entry.map(|entry| entry.number));
        let oldest = self.entries.keys().copied().filter(|number| !spared.contains(&Some(*number)));
        let excess: Vec<_> = oldest.take(self.entries.len().saturating_sub(limit)).collect();
        for number in excess.into_iter().filter(|_| limit > 0) {
            self.delete(number).await?;
        }
        Ok(())
    }

    /// The newest goes last, as it says whose the history is.
    pub async fn purge(&mut self) -> Result<(), Error> {
        for number in self.entries.keys().copied().collect::<Vec<_>>() {
            self.delete(number).await?;
        }
        Ok(())
    }
}
