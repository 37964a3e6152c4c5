//! What becket keeps about one owner.
//!
//! This is a stored format. A field may be added with a default, and is then left out while it has that; any other change needs a new `FORMAT` and a migration.
//! Where a field has `rename`, that is its stored name.

use becket_api::DeletionPolicy;
use becket_plan::{Carried, Inventory, ObjectKey, Owner, ReleaseId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ReleaseRecord;

pub(crate) const FORMAT: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub(crate) format: u32,
    pub owner: Option<Owner>,
    pub inventory: Inventory,
    /// The owner has stopped looking after its objects, so other owners may take them.
    #[serde(rename = "released")]
    pub is_disowned: bool,
    /// The owner wants objects or a release that another owner may still have.
    #[serde(rename = "waiting")]
    pub is_waiting: bool,
    /// The release that the owner is to take over from another owner.
    pub awaited_release: Option<ReleaseId>,
    #[serde(rename = "doomed")]
    pub pending_deletes: Vec<PendingDelete>,
    pub orphanings: Vec<Orphaning>,
    #[serde(rename = "teardowns")]
    pub recreate_backoff: RecreateBackoff,
    /// Only for an Addon.
    pub file: Option<FileRecord>,
    /// Only for a HelmChart.
    pub release: ReleaseRecord,
    pub config_policy: Option<ConfigPolicy>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retained: Vec<Retained>,
    /// The labels and annotations that k3s has given each object, if it applies the file too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub k3s_marks: Vec<(ObjectKey, Value)>,
    /// The value that the sync annotation had when `--max-prune` first held the present prune.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune_held_at_sync: Option<String>,
}

/// An object that the owner no longer wants, and that stays because it holds data.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Retained {
    pub key: ObjectKey,
    pub api_version: String,
    pub uid: String,
    /// For an object that no manifest had, such as a StatefulSet's claim: the deleted object that it belonged to.
    pub left_by: Option<ObjectKey>,
}

/// An object that is being deleted in order to be created again.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingDelete {
    pub key: ObjectKey,
    pub api_version: String,
    pub uid: String,
    /// What is copied from the deleted object to its replacement, such as a Service's addresses or a replica count.
    pub carried: Carried,
    /// Set if a cascade would take data along. The object is then deleted without one, and these after it.
    pub dependents: Option<Vec<Dependent>>,
    /// The manifest has changed since the dry runs, so the object is not to be deleted if it is still there.
    #[serde(rename = "isReprieved")]
    pub is_cancelled: bool,
    /// The delete was made or called off. The entry stays until `carried` has been used.
    #[serde(rename = "settled")]
    pub is_done: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Dependent {
    pub key: ObjectKey,
    pub uid: String,
}

/// An object that a prune deletes without a cascade, as that would take data along.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Orphaning {
    pub key: ObjectKey,
    pub api_version: String,
    pub uid: String,
    /// Its pods and the like, which becket then deletes itself.
    pub dependents: Vec<Dependent>,
}

/// How often objects were deleted and created again for the current input, so that this can back off.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RecreateBackoff {
    pub count: u32,
    pub last_at: i64,
}

/// A manifest file as it was last read.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileRecord {
    pub source: String,
    pub checksum: String,
    pub objects: Vec<Value>,
    pub problems: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicate_key: Option<String>,
    /// The commit or digest that the content was read from, for a file from git or OCI.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source_revision: String,
    /// The objects of the file's earlier content, until this content has been applied in full.
    pub previous: Vec<Value>,
}

/// The HelmChartConfig's `deletionPolicy`. It is kept because a config is often deleted just before its HelmChart.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConfigPolicy {
    pub policy: DeletionPolicy,
    pub gone_at: Option<i64>,
}

impl Record {
    pub fn wants(&self, key: &ObjectKey) -> bool {
        !self.is_disowned && self.inventory.wants(key)
    }

    /// Records that the owner waits for this release, and no longer for any object. `None` ends all waiting.
    pub fn await_release(&mut self, release: Option<ReleaseId>) {
        (self.is_waiting, self.awaited_release) = (release.is_some(), release);
    }

    /// Lets other owners take the objects.
    pub fn disown(&mut self) {
        (self.is_disowned, self.is_waiting) = (true, false);
    }

    /// For a record that is older than what is deployed. Acting on it would undo an upgrade, or delete its objects.
    pub fn forget_outdated(&mut self) {
        let Self { format, owner, retained, config_policy, .. } = std::mem::take(self);
        *self = Self { format, owner, retained, config_policy, ..Self::default() };
    }

    /// Calls off the deletes that have not been made. For a new manifest, which no dry run or person has approved.
    pub fn cancel_deletes(&mut self) {
        self.prune_held_at_sync = None;
        self.pending_deletes.iter_mut().for_each(|pending| pending.is_cancelled = true);
        self.recreate_backoff = RecreateBackoff::default();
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
