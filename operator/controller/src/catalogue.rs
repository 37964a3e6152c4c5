//! The kinds that the cluster serves, read once for all owners.

use std::sync::Arc;
use std::time::Duration;

use becket_api::names::{ADDON_GROUP, HELM_GROUP};
use becket_cluster::{Client, Discovery, Error, Kind};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::context::Context;

/// How long the server's discovery may lag behind a change to a CRD.
const LAG: Duration = Duration::from_secs(2);
/// A reading this young is not repeated.
const FRESH: Duration = Duration::from_millis(200);

pub(crate) struct Catalogue {
    client: Client,
    latest: watch::Sender<Arc<Discovery>>,
    read_at: tokio::sync::Mutex<Option<Instant>>,
    /// A reading from before this time may be out of date.
    settles_at: Mutex<Instant>,
    disturbed: Notify,
    definitions_changed: Notify,
}

impl Catalogue {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            latest: watch::Sender::default(),
            read_at: tokio::sync::Mutex::default(),
            settles_at: Mutex::new(Instant::now()),
            disturbed: Notify::new(),
            definitions_changed: Notify::new(),
        }
    }

    /// Says that the CRD or APIService of this name changed.
    pub fn disturb(&self, name: &str) {
        if name.ends_with(HELM_GROUP) || name.ends_with(ADDON_GROUP) {
            self.definitions_changed.notify_one();
        }
        *self.settles_at.lock() = Instant::now() + LAG;
        self.disturbed.notify_one();
    }

    /// Returns once one of becket's own CRDs has changed.
    pub async fn definitions_changed(&self) {
        self.definitions_changed.notified().await;
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Discovery>> {
        self.latest.subscribe()
    }

    /// The last reading, however old.
    pub fn last(&self) -> Arc<Discovery> {
        self.latest.borrow().clone()
    }

    pub async fn current(&self) -> Result<Arc<Discovery>, Error> {
        let settles_at = *self.settles_at.lock();
        self.read_unless(|read_at| read_at >= settles_at || read_at.elapsed() < FRESH).await
    }

    /// For when a kind seems to be missing: that must not be concluded from an old reading.
    pub async fn fresh(&self) -> Result<Arc<Discovery>, Error> {
        self.read_unless(|read_at| read_at.elapsed() < FRESH).await
    }

    pub async fn read(&self) -> Result<Arc<Discovery>, Error> {
        self.read_unless(|_| false).await
    }

    async fn read_unless(&self, will_do: impl Fn(Instant) -> bool) -> Result<Arc<Discovery>, Error> {
        let mut read_at = self.read_at.lock().await;
        if !read_at.is_some_and(will_do) {
            let discovery = Discovery::read(&self.client).await?;
            *read_at = Some(Instant::now());
            if **self.latest.borrow() != discovery {
                self.latest.send_replace(Arc::new(discovery));
            }
        }
        Ok(self.last())
    }

    /// The kind in exactly this version, waiting up to `patience` for it to be served.
    pub async fn served(&self, api_version: &str, kind: &str, patience: Duration) -> Result<Kind, Error> {
        if let Ok(found) = self.last().exact(api_version, kind) {
            return Ok(found.clone());
        }
        let deadline = Instant::now() + patience;
        loop {
            match self.fresh().await?.exact(api_version, kind) {
                Err(_) if Instant::now() < deadline => sleep(FRESH / 2).await,
                result => return result.cloned(),
            }
        }
    }
}

/// Reads again after each disturbance and on the period.
pub(crate) async fn keep_current(context: Arc<Context>) {
    let catalogue = &context.catalogue;
    loop {
        let _ = timeout(context.settings.resync, catalogue.disturbed.notified()).await;
        loop {
            sleep(FRESH).await;
            let is_last = Instant::now() >= *catalogue.settles_at.lock();
            if let Err(error) = catalogue.fresh().await {
                tracing::debug!("cannot read the cluster's kinds: {error}");
            }
            if is_last {
                break;
            }
            sleep(LAG / 4).await;
        }
    }
}

/// Wakes the owners to whom a change of kinds matters.
pub(crate) async fn spread_changes(context: Arc<Context>) {
    let mut changes = context.catalogue.changes();
    while changes.changed().await.is_ok() {
        context.registry.kinds_changed(&context.catalogue.last());
    }
}
