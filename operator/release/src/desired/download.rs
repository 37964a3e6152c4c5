//! Downloading a chart in the background, so that a server that hangs holds up neither repairs nor a corrected spec.

use std::time::Duration;

use becket_apply::{Context, block_in_place_if_large};
use becket_memory::Refusal;
use becket_source::Reserved;
use tokio::sync::oneshot::{self, Receiver};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

/// How long a reconcile waits before it leaves the download to the background.
const BRIEF_WAIT: Duration = Duration::from_millis(500);

type Fetched = Result<Result<Reserved, becket_source::Error>, Refusal>;

/// A HelmChart's download that has outlasted a reconcile, if it has one.
#[derive(Default)]
pub(super) struct Download(Option<Box<Task>>);

struct Task {
    /// Tells one request from another.
    key: String,
    result: Receiver<Fetched>,
    _handle: AbortOnDropHandle<()>,
}

impl Download {
    /// The result of `fetch`, or of the download that an earlier reconcile started with the same key. `None` means that
    /// it is still running, and that its end will trigger a reconcile.
    pub async fn poll(
        &mut self,
        cx: &Context<'_>,
        key: String,
        fetch: impl Future<Output = Fetched> + Send + 'static,
    ) -> becket_apply::Result<Option<Fetched>> {
        if let Some(mut task) = self.0.take().filter(|task| task.key == key && !task.result.is_terminated()) {
            let result = task.result.try_recv().ok();
            self.0 = result.is_none().then_some(task);
            return Ok(result);
        }
        let mut fetch = Box::pin(fetch);
        // `becket diff` has no later reconcile to leave it to.
        if cx.admin.is_dry_run() {
            return Ok(Some(fetch.await));
        }
        if let Ok(result) = cx.limits.wait_for(timeout(BRIEF_WAIT, &mut fetch)).await? {
            return Ok(Some(result));
        }
        let ((sender, result), wake) = (oneshot::channel(), cx.tracker.waker());
        let account = cx.limits.memory().account().clone();
        let handle = tokio::spawn(async move {
            let _ = sender.send(block_in_place_if_large(&account, fetch).await);
            wake();
        });
        self.0 = Some(Box::new(Task { key, result, _handle: AbortOnDropHandle::new(handle) }));
        Ok(None)
    }

    pub fn is_started(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.0.as_ref().is_some_and(|task| task.result.is_empty())
    }

    pub fn cancel(&mut self) {
        self.0 = None;
    }
}
