//! Lists of Helm's revisions and of HelmChartConfigs, which a crowd of passes shares.
//!
//! To list one release, the server looks at every Secret of the namespace, so a thousand releases would cost a million.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use becket_cluster::{Client, Item, Metadata, Path, Query};
use becket_plan::Owner;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use super::state::Place;
use crate::context::config_kind;

const KEPT_FOR: Duration = Duration::from_secs(10);

/// The latest list of each namespace's Secrets, ConfigMaps or HelmChartConfigs.
#[derive(Clone, Default)]
pub(crate) struct Listings(Arc<Mutex<HashMap<Path, Arc<Listing>>>>);

struct Listing {
    asked_at: Instant,
    by_name: OnceCell<Option<HashMap<String, Vec<Metadata>>>>,
}

impl Listing {
    /// The items to which `name_of` gives this name. The first to ask makes the list.
    async fn find(
        &self,
        name: &str,
        client: &Client,
        collection: &Path,
        query: &Query,
        name_of: impl Fn(&Metadata) -> String,
    ) -> Option<Vec<Metadata>> {
        let list = async || {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            let note = |Item { metadata, .. }| by_name.entry(name_of(&metadata)).or_default().push(metadata);
            client.list_each(collection, query, note).await.ok()?;
            Some(by_name)
        };
        Some(self.by_name.get_or_init(list).await.as_ref()?.get(name).cloned().unwrap_or_default())
    }
}

impl Listings {
    /// The release's revisions, from a list that was asked for after `since`. `None` if that failed.
    pub(super) async fn revisions(&self, client: &Client, place: &Place, since: Instant) -> Option<Vec<Metadata>> {
        let (collection, query) = (place.collection().ok()?, Query::labelled("owner=helm").cached());
        let release = |metadata: &Metadata| metadata.labels.get("name").cloned().unwrap_or_default();
        self.after(since, &collection).find(&place.id.name, client, &collection, &query, release).await
    }

    /// Whether the HelmChart is known to have had no HelmChartConfig at some time after `since`.
    pub(super) async fn lacks_config(&self, client: &Client, owner: &Owner, since: Instant) -> bool {
        let Ok(collection) = config_kind().within(&owner.namespace) else { return false };
        let (listing, name) = (self.after(since, &collection), |metadata: &Metadata| metadata.name.clone());
        let found = listing.find(&owner.name, client, &collection, &Query::default(), name).await;
        found.is_some_and(|found| found.is_empty())
    }

    fn after(&self, since: Instant, collection: &Path) -> Arc<Listing> {
        let mut latest = self.0.lock();
        if let Some(listing) = latest.get(collection).filter(|listing| listing.asked_at >= since) {
            return listing.clone();
        }
        let asked_at = Instant::now();
        let listing = Arc::new(Listing { asked_at, by_name: OnceCell::new() });
        latest.insert(collection.clone(), listing.clone());
        let (listings, collection) = (self.clone(), collection.clone());
        tokio::spawn(sleep(KEPT_FOR).map(move |()| listings.forget(&collection, asked_at)));
        listing
    }

    fn forget(&self, collection: &Path, asked_at: Instant) {
        let mut latest = self.0.lock();
        if latest.get(collection).is_some_and(|listing| listing.asked_at == asked_at) {
            latest.remove(collection);
        }
    }
}

#[cfg(test)]
mod tests {
    use becket_cluster::Kind;

    use super::*;

    #[tokio::test]
    async fn a_list_serves_only_its_namespace_and_the_changes_before_it() {
        let (listings, changed_at) = (Listings::default(), Instant::now());
        let [here, there] = ["here", "there"].map(|namespace| Kind::core("Secret").within(namespace).unwrap());
        let first = listings.after(changed_at, &here);
        assert!(Arc::ptr_eq(&first, &listings.after(changed_at, &here)));
        assert!(!Arc::ptr_eq(&first, &listings.after(changed_at, &there)));

        sleep(Duration::from_millis(1)).await;
        let second = listings.after(Instant::now(), &here);
        listings.forget(&here, first.asked_at);
        assert!(!Arc::ptr_eq(&first, &second) && Arc::ptr_eq(&second, &listings.after(changed_at, &here)));
        listings.forget(&here, second.asked_at);
        assert_eq!(listings.0.lock().keys().collect::<Vec<_>>(), [&there]);
    }
}
