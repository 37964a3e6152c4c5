//! What becket keeps about one owner, in a Secret that only the cluster's administrators can write.
//!
//! This is a stored format. A field may be added with a default; any other change needs a new `FORMAT` and a migration.

mod store;
mod waiters;

use becket_api::DeletionPolicy;
use becket_plan::{Carried, Inventory, ObjectKey, Owner, ReleaseId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::store::{Store, pack, read};
pub(crate) use self::waiters::{Waiters, Wishes};
use crate::chart::ReleaseState;

const FORMAT: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    format: u32,
    pub owner: Option<Owner>,
    pub inventory: Inventory,
    /// The owner has stopped looking after its objects, so others may have them.
    pub released: bool,
    /// It wants objects that another owner still has.
    pub waiting: bool,
    /// It wants this release, which another owner still has.
    pub awaited_release: Option<ReleaseId>,
    /// What is being deleted in order to be created again.
    pub doomed: Vec<Doomed>,
    /// What a prune has begun to delete without its dependents.
    pub orphanings: Vec<Orphaning>,
    pub teardowns: Teardowns,
    pub file: Option<FileState>,
    pub release: ReleaseState,
    /// The deletion policy of the HelmChartConfig, which is often deleted a moment before its HelmChart.
    pub config_policy: Option<ConfigPolicy>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Doomed {
    pub key: ObjectKey,
    pub api_version: String,
    pub uid: String,
    pub carried: Carried,
    /// If a cascade would take data along: what to delete in its place.
    pub dependents: Option<Vec<Dependent>>,
    /// The manifest has changed since the proof, so it is not to be deleted if it is still there.
    pub is_reprieved: bool,
    /// The delete was done or called off, and only `carried` still matters.
    pub settled: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dependent {
    pub key: ObjectKey,
    pub uid: String,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Orphaning {
    pub key: ObjectKey,
    pub api_version: String,
    pub uid: String,
    /// What is to follow it, in place of a cascade that would take data along.
    pub dependents: Vec<Dependent>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Teardowns {
    /// Since the input last changed.
    pub count: u32,
    pub last_at: i64,
}

/// A manifest file as it was last read.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FileState {
    pub source: String,
    pub checksum: String,
    pub objects: Vec<Value>,
    pub problems: Vec<String>,
    /// The objects of the content before, until this one has been applied in full.
    pub previous: Vec<Value>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ConfigPolicy {
    pub policy: DeletionPolicy,
    pub gone_at: Option<i64>,
}

impl Record {
    pub fn wants(&self, key: &ObjectKey) -> bool {
        !self.released && self.inventory.wants(key)
    }

    /// Waits for this release and no objects, or with `None` for nothing.
    pub fn await_release(&mut self, release: Option<ReleaseId>) {
        (self.waiting, self.awaited_release) = (release.is_some(), release);
    }

    /// Lets other owners have the objects.
    pub fn release_objects(&mut self) {
        (self.released, self.waiting) = (true, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_within(stored: &Value, read: &Value, path: &str) {
        match stored {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| assert_within(field, &read[name], &format!("{path}.{name}")));
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| assert_within(item, &read[index], path))
            }
            _ => assert_eq!(stored, read, "{path}"),
        }
    }

    /// The sample has every field of its format, and may never change.
    #[test]
    fn a_record_of_the_first_format_opens_whole() {
        let text = include_str!("record/format-1.json");
        let record: Record = serde_json::from_str(text).unwrap();
        assert_within(&serde_json::from_str(text).unwrap(), &serde_json::to_value(record).unwrap(), "");
    }
}
