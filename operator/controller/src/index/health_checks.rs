//! The timers of health checks.

use std::sync::Arc;
use std::time::Duration;

use becket_plan::Owner;
use futures::Stream;
use futures::stream::poll_fn;
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;

/// A controller often writes a status several times in a row. One check after this long serves them all.
pub(super) const PAUSE: Duration = Duration::from_millis(250);

type Request = ScheduleRequest<Arc<Owner>>;

/// When each owner's health is next to be checked.
pub(crate) struct HealthChecks {
    sender: mpsc::UnboundedSender<Request>,
    receiver: Mutex<mpsc::UnboundedReceiver<Request>>,
}

impl HealthChecks {
    pub(super) fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver: Mutex::new(receiver) }
    }

    /// Of several requests for one owner, the earliest counts.
    pub fn request(&self, owner: &Arc<Owner>, delay: Duration) {
        // The receiver lives as long as the sender.
        let _ = self.sender.send(ScheduleRequest { message: owner.clone(), run_at: Instant::now() + delay });
    }

    pub fn due(&self) -> impl Stream<Item = Arc<Owner>> {
        scheduler(poll_fn(|task| self.receiver.lock().poll_recv(task)))
    }
}
