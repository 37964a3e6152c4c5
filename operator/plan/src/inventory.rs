//! What an owner has, or has had, in the cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::uid;
use crate::{Difference, Entry, Object, ObjectKey};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(from = "Vec<(ObjectKey, Entry)>", into = "Vec<(ObjectKey, Entry)>")]
pub struct Inventory(BTreeMap<ObjectKey, Entry>);

impl Inventory {
    pub fn get(&self, key: &ObjectKey) -> Option<&Entry> {
        self.0.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ObjectKey, &Entry)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn wants(&self, key: &ObjectKey) -> bool {
        self.get(key).is_some_and(|entry| entry.wanted)
    }

    pub fn unwanted(&self) -> impl Iterator<Item = &ObjectKey> {
        self.iter().filter(|(_, entry)| !entry.wanted).map(|(key, _)| key)
    }

    /// Makes `objects` the wanted ones. Store the result before applying any: after a crash, whatever may have been
    /// created is then still owned, and whatever may have been changed is applied again.
    pub fn want(&mut self, objects: &[Object]) {
        for entry in self.0.values_mut() {
            entry.wanted = false;
        }
        for object in objects {
            let entry = self.also_want(object);
            entry.api_version = object.api_version().to_owned();
            entry.keep = object.is_kept();
            entry.applied = entry.applied.filter(|applied| *applied == object.fingerprint);
        }
    }

    /// Stakes a claim on one more object, so that its present owner leaves it in place.
    pub fn also_want(&mut self, object: &Object) -> &mut Entry {
        let entry = self.note(&object.key, object.api_version());
        entry.wanted = true;
        entry
    }

    /// Remembers an object that may be this owner's, so that it is pruned unless a manifest wants it.
    pub fn note(&mut self, key: &ObjectKey, api_version: &str) -> &mut Entry {
        self.0.entry(key.clone()).or_insert_with(|| Entry { api_version: api_version.to_owned(), ..Entry::default() })
    }

    /// Notes that `live` is what the server made of `object`.
    pub fn record(&mut self, object: &Object, live: &Value, settled: &[Difference]) {
        let entry = self.note(&object.key, object.api_version());
        entry.uid = Some(uid(live).to_owned());
        entry.applied = Some(object.fingerprint);
        entry.hook_edits.take_if(|edits| edits.fingerprint != object.fingerprint);
        entry.settled = settled.iter().map(|difference| difference.fingerprint).collect();
    }

    /// Has every object applied again, for when someone else has applied under the same field manager.
    pub fn distrust(&mut self) {
        for entry in self.0.values_mut() {
            entry.applied = None;
        }
    }

    pub fn forget(&mut self, key: &ObjectKey) {
        self.0.remove(key);
    }
}

impl From<Vec<(ObjectKey, Entry)>> for Inventory {
    fn from(entries: Vec<(ObjectKey, Entry)>) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl From<Inventory> for Vec<(ObjectKey, Entry)> {
    fn from(inventory: Inventory) -> Self {
        inventory.0.into_iter().collect()
    }
}
