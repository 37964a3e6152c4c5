//! Stops writes once the leader's lease may have been lost, so that two instances never write at once.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt};

use super::service::{Service, around};
use crate::Error;

/// How long a write waits at a shut fence. On a starved machine the lease is often just confirmed late, and a
/// reconcile that failed for that would start over.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);

/// Writes may start only before this time. Until the process first holds the Lease, no limit applies.
#[derive(Clone, Default)]
pub(crate) struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    pub fn shut(&self) {
        self.open_until(Instant::now());
    }

    pub fn is_shut(&self) -> bool {
        self.0.lock().is_some_and(|deadline| Instant::now() >= deadline)
    }
}

pub(crate) fn layer(fence: Fence) -> impl Layer<Service, Service = Service> {
    around(move |request, inner| {
        let fence = fence.clone();
        async move {
            let began = Instant::now();
            while request.method() != Method::GET && fence.is_shut() {
                if began.elapsed() > LONGEST_WAIT {
                    return Err(Error::Fenced.into());
                }
                sleep(POLL).await;
            }
            inner.oneshot(request).await
        }
    })
}
