//! Running work side by side, within limits.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use becket_memory::{Account, Refusal, Reservation, metered};
use futures::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::{JoinHandle, block_in_place, spawn_blocking};
use tokio::time::timeout;

use crate::{Error, Limits, Result};

const REQUESTS_PER_RECONCILE: usize = 8;
/// How often to look whether a computation has grown large.
const SIZE_POLL: Duration = Duration::from_millis(25);
/// Leaves CPU time for repairs.
static COMPUTATIONS: Semaphore = Semaphore::const_new(2);

/// Runs a few requests at a time, and gives the results in order.
pub async fn in_parallel<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    futures::stream::iter(futures).buffered(REQUESTS_PER_RECONCILE).collect().await
}

/// Parsing or hashing megabytes between two awaits would hold up the runtime. So while the account is large, the
/// runtime's other tasks move to another thread.
pub async fn block_in_place_if_large<F: Future>(account: &Account, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|task| {
        let mut poll = || future.as_mut().poll(task);
        if account.is_large() { block_in_place(poll) } else { poll() }
    })
    .await
}

/// Runs work that would hold up the runtime on a thread of its own. A panic in it costs one reconcile.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let _permit = COMPUTATIONS.acquire().await;
    spawn_blocking(work).await.map_err(|_| Error::Internal)
}

/// As `compute`, for work on a chart, whose memory counts against the budget. The reservation covers the work's peak.
pub async fn compute_metered<T: Send + 'static>(
    limits: &dyn Limits,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<(T, Arc<Reservation>)> {
    Computation::start(limits, work).await.finish().await
}

/// A `compute_metered` that is under way.
pub struct Computation<'a, T> {
    limits: &'a dyn Limits,
    reservation: Arc<Reservation>,
    thread: JoinHandle<std::result::Result<T, Refusal>>,
    permit: Option<SemaphorePermit<'static>>,
}

impl<'a, T: Send + 'static> Computation<'a, T> {
    pub async fn start(limits: &'a dyn Limits, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let permit = COMPUTATIONS.acquire().await.ok();
        let reservation = Arc::new(Reservation::new(limits.memory().account()));
        let shared = reservation.clone();
        Self { limits, reservation, thread: spawn_blocking(move || metered(&shared, work)), permit }
    }

    /// Waits for something that the work is blocked on. Other work runs meanwhile.
    pub async fn pause_for<A: Send>(&mut self, answer: impl Future<Output = A> + Send) -> Result<A> {
        self.permit = None;
        let answer = self.limits.wait_for(answer).await;
        self.permit = COMPUTATIONS.acquire().await.ok();
        answer
    }

    /// This may be cancelled and called again, until it has returned.
    pub async fn finish(&mut self) -> Result<(T, Arc<Reservation>)> {
        let ended = loop {
            match timeout(SIZE_POLL, &mut self.thread).await {
                Ok(ended) => break ended,
                // Small work must not wait behind large, of which the budget lets only a little run at once.
                Err(_) => drop(self.permit.take_if(|_| self.reservation.account().is_large())),
            }
        };
        self.permit = None;
        let output = ended.map_err(|_| Error::Internal)?.map_err(|refusal| self.limits.refused(refusal))?;
        Ok((output, self.reservation.clone()))
    }
}
