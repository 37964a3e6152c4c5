//! The owners, of any instance, that wait for something which another owner has.

use std::collections::BTreeMap;
use std::sync::Arc;

use becket_api::names::WAITING;
use becket_cluster::{Client, Item};
use becket_plan::{Inventory, Owner, ReleaseId};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Record, store};
use crate::setback::Result;

/// What other owners need to know of a record.
#[derive(Default)]
pub(crate) struct Wishes {
    pub owner: Option<Owner>,
    pub released: bool,
    pub inventory: Inventory,
    /// The one that it has, and the one that it waits for.
    pub releases: Vec<ReleaseId>,
}

impl From<Record> for Wishes {
    fn from(record: Record) -> Self {
        let releases = record.release.current_id().into_iter().chain(record.awaited_release).collect();
        Self { owner: record.owner, released: record.released, inventory: record.inventory, releases }
    }
}

/// Every prune asks for these, so those that ask at once share a list, and a record is read once for each version.
#[derive(Default)]
pub(crate) struct Waiters(Mutex<Listing>);

#[derive(Default)]
struct Listing {
    began: Option<Instant>,
    /// By the Secret's name and version.
    wishes: BTreeMap<(String, String), Arc<Wishes>>,
}

impl Waiters {
    pub async fn current(&self, client: &Client) -> Result<Vec<Arc<Wishes>>> {
        let asked = Instant::now();
        let mut listing = self.0.lock().await;
        if listing.began.is_none_or(|began| began <= asked) {
            let (began, mut wishes) = (Instant::now(), BTreeMap::new());
            for Item { metadata, .. } in store::labelled(client, WAITING).await? {
                let version = (metadata.name, metadata.resource_version);
                let known = match listing.wishes.get(&version) {
                    Some(known) => known.clone(),
                    None => Arc::new(store::read_secret(client, &version.0).await?.unwrap_or_default().into()),
                };
                wishes.insert(version, known);
            }
            *listing = Listing { began: Some(began), wishes };
        }
        Ok(listing.wishes.values().cloned().collect())
    }
}
