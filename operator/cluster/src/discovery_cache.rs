//! The kinds that the cluster serves, read once for the whole process.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::{AdminClient, Discovery, Error, Kind};

/// How long the server's discovery may lag behind a change to a CRD.
const LAG: Duration = Duration::from_secs(2);
/// Discovery that was read this recently is not read again.
const FRESH: Duration = Duration::from_millis(200);

pub struct DiscoveryCache {
    client: AdminClient,
    latest: watch::Sender<Arc<Discovery>>,
    read_at: tokio::sync::Mutex<Option<Instant>>,
    /// Discovery that was read before this time may be out of date.
    valid_from: Mutex<Instant>,
    invalidated: Notify,
}

impl DiscoveryCache {
    pub fn new(client: AdminClient) -> Self {
        Self {
            client,
            latest: watch::Sender::default(),
            read_at: tokio::sync::Mutex::default(),
            valid_from: Mutex::new(Instant::now()),
            invalidated: Notify::new(),
        }
    }

    /// Says that a CRD or an APIService has changed.
    pub fn invalidate(&self) {
        *self.valid_from.lock() = Instant::now() + LAG;
        self.invalidated.notify_one();
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Discovery>> {
        self.latest.subscribe()
    }

    /// What was last read, however long ago.
    pub fn last(&self) -> Arc<Discovery> {
        self.latest.borrow().clone()
    }

    /// Reads again if the cache has been invalidated.
    pub async fn current(&self) -> Result<Arc<Discovery>, Error> {
        let valid_from = *self.valid_from.lock();
        self.read_unless(|read_at| read_at >= valid_from || read_at.elapsed() < FRESH).await
    }

    /// Reads again unless that was just done. Use this before concluding that a kind is missing.
    pub async fn fresh(&self) -> Result<Arc<Discovery>, Error> {
        self.read_unless(|read_at| read_at.elapsed() < FRESH).await
    }

    pub async fn read(&self) -> Result<Arc<Discovery>, Error> {
        self.read_unless(|_| false).await
    }

    async fn read_unless(&self, is_recent_enough: impl Fn(Instant) -> bool) -> Result<Arc<Discovery>, Error> {
        let mut read_at = self.read_at.lock().await;
        if !read_at.is_some_and(is_recent_enough) {
            let discovery = Discovery::read(&self.client).await?;
            *read_at = Some(Instant::now());
            if **self.latest.borrow() != discovery {
                self.latest.send_replace(Arc::new(discovery));
            }
        }
        Ok(self.last())
    }

    /// The kind in exactly this version, waiting up to `limit` for it to be served.
    pub async fn served(&self, api_version: &str, kind: &str, limit: Duration) -> Result<Kind, Error> {
        if let Ok(found) = self.last().exact(api_version, kind) {
            return Ok(found.clone());
        }
        let deadline = Instant::now() + limit;
        loop {
            match self.fresh().await?.exact(api_version, kind) {
                Err(_) if Instant::now() < deadline => sleep(FRESH / 2).await,
                result => return result.cloned(),
            }
        }
    }

    /// Reads again once each `period`, and after each invalidation until the server must have caught up. Never returns.
    pub async fn keep_current(&self, period: Duration) {
        loop {
            let _ = timeout(period, self.invalidated.notified()).await;
            loop {
                sleep(FRESH).await;
                let has_caught_up = Instant::now() >= *self.valid_from.lock();
                match self.fresh().await {
                    Ok(_) if has_caught_up => break,
                    Ok(_) => sleep(LAG / 4).await,
                    Err(error) => {
                        tracing::debug!("cannot read the cluster's kinds: {error}");
                        sleep(LAG).await;
                    }
                }
            }
        }
    }
}
