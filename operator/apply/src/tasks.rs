//! Running work side by side, within limits.

use futures::StreamExt;
use tokio::sync::Semaphore;

use crate::{Error, Result};

const REQUESTS_PER_RECONCILE: usize = 8;
/// A render can take hundreds of MiB, so this also bounds the process's memory.
static COMPUTATIONS: Semaphore = Semaphore::const_new(2);

/// Runs a few requests at a time, and gives the results in order.
pub async fn in_parallel<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    futures::stream::iter(futures).buffered(REQUESTS_PER_RECONCILE).collect().await
}

/// Runs work that would hold up the runtime on a thread of its own. A panic in it costs one reconcile.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let _permit = COMPUTATIONS.acquire().await;
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Internal)
}
