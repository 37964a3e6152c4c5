//! Polls the git and OCI sources, and hands each new tree to the scanner.
//!
//! A source that fails keeps the tree that it has, so nothing changes and repair goes on.

mod poll;
mod status;

use std::time::Duration;

use becket_cluster::Error;
use becket_remote::{Folder, Store};
use futures::future::{join, join_all};
use parking_lot::Mutex;
use tokio::sync::{RwLock, watch};
use tokio::time::timeout;

use self::poll::Source;
use self::status::StatusMap;
pub use self::status::{SourceStatus, sources_query};
use crate::controller::Controller;

/// How long the start waits for a source that hangs. After that, its Addons are repaired from their records.
const LONGEST_FIRST_POLL: Duration = Duration::from_secs(10);

pub(crate) struct Sources<'a> {
    controller: &'a Controller,
    statuses: StatusMap<'a>,
    store: Store,
    /// The trees that the last process left in the cache, with their checksums.
    leftovers: Mutex<Vec<(String, Folder)>>,
    /// How many sources have neither a tree nor a failure yet.
    undecided: watch::Sender<usize>,
    /// Each source holds it for reading while it swaps a tree in.
    swaps: RwLock<()>,
}

impl<'a> Sources<'a> {
    pub async fn open(controller: &'a Controller) -> Result<Self, Error> {
        let (statuses, count) = (StatusMap::open(controller).await?, controller.settings.sources.remotes.len());
        let store = Store::new(controller.settings.release.cache_dir.as_deref());
        let find = {
            let store = store.clone();
            move || if count > 0 || store.is_cache() { store.leftovers() } else { Vec::new() }
        };
        let leftovers = Mutex::new(tokio::task::spawn_blocking(find).await.unwrap_or_default());
        Ok(Self {
            controller,
            statuses,
            store,
            leftovers,
            undecided: watch::Sender::new(count),
            swaps: RwLock::default(),
        })
    }

    /// Never returns.
    pub async fn keep_polling(&self) {
        let (mut sources, mut leftovers) = (Vec::new(), std::mem::take(&mut *self.leftovers.lock()));
        for (index, remote) in self.controller.settings.sources.remotes.iter().enumerate() {
            let mut source =
                Source::new(self.controller, remote, self.statuses.entry(index), self.store.clone(), &self.swaps);
            source.resume(&mut leftovers).await;
            sources.push(source);
        }
        poll::remove(leftovers).await;
        if !sources.is_empty() {
            let decide = || self.undecided.send_modify(|count| *count = count.saturating_sub(1));
            let polls = sources.into_iter().map(|source| Box::pin(source.keep_polling(decide)));
            join(join_all(polls), self.statuses.keep_watching()).await;
        }
        std::future::pending().await
    }

    pub async fn wait_for_first_polls(&self) {
        let (mut undecided, once) = (self.undecided.subscribe(), self.controller.settings.once);
        let _ = timeout(if once { Duration::MAX } else { LONGEST_FIRST_POLL }, undecided.wait_for(|count| *count == 0))
            .await;
    }

    pub async fn statuses(&self) -> Vec<SourceStatus> {
        self.statuses.all().await
    }

    /// Whether a revision is in a status, and its tree has yet to reach the queue.
    pub fn is_swapping(&self) -> bool {
        self.swaps.try_write().is_err()
    }

    /// Notes that every owner's status reflects these revisions.
    pub async fn note_reconciled(&self, statuses: &[SourceStatus]) {
        self.statuses.note_reconciled(statuses).await;
    }

    /// With the source's URL.
    pub async fn first_failure(&self) -> Option<String> {
        self.statuses.all().await.into_iter().find_map(|one| Some(format!("{}: {}", one.url, one.error?)))
    }
}
