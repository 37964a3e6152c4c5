//! What other owners' records say that they want.

use becket_api::names::WAITING;
use becket_cluster::{AdminClient, MetadataExt};
use becket_plan::{Inventory, ObjectKey, Owner, ReleaseId};

use crate::record_secret::{labelled, read_secret};
use crate::{Error, Record, read_record};

/// The part of a record that concerns other owners.
#[derive(Default)]
pub struct OwnerWants {
    /// `None` if there is no record.
    pub owner: Option<Owner>,
    pub is_disowned: bool,
    pub inventory: Inventory,
    /// The release that the owner has, and the one that it waits for.
    pub releases: Vec<ReleaseId>,
    pub retained: Vec<ObjectKey>,
}

impl From<Record> for OwnerWants {
    fn from(record: Record) -> Self {
        let releases = record.release.id().into_iter().chain(record.awaited_release).collect();
        let retained = record.retained.into_iter().map(|one| one.key).collect();
        Self { retained, owner: record.owner, is_disowned: record.is_disowned, inventory: record.inventory, releases }
    }
}

/// What the owner with this value of the owner label wants.
pub async fn wants_of(client: &AdminClient, owner_id: &str) -> Result<OwnerWants, Error> {
    let record = if owner_id.is_empty() { None } else { read_record(client, owner_id).await? };
    Ok(record.unwrap_or_default().into())
}

/// The wants of every owner, of any instance, that waits for what another owner has. These hold a delete back, so
/// they are never read from a cache.
pub async fn waiting_wants(client: &AdminClient) -> Result<Vec<OwnerWants>, Error> {
    let mut wants = Vec::new();
    for secret in labelled(client, WAITING).await.map_err(Error::ReadRecord)? {
        wants.extend(read_secret(client, secret.name()).await?.map(OwnerWants::from));
    }
    Ok(wants)
}
