//! What one running reconcile has of the permits and the memory, and when it makes way for others.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use becket_apply::Limits;
use becket_memory::{Account, Reservation};
use becket_plan::Owner;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::limits::Permit;
use crate::queue::{LONGEST_STALL, WorkQueue};

/// How long a reconcile keeps its permit while it waits for lookups and downloads, in all. Most end sooner.
const PATIENCE: Duration = Duration::from_millis(20);
/// How often to look whether a reconcile has grown large.
const SIZE_POLL: Duration = Duration::from_millis(250);

pub(crate) struct Usage<'a> {
    queue: &'a WorkQueue,
    owner: &'a Owner,
    permit: Mutex<Option<Permit<'a>>>,
    memory: Reservation,
    /// The bytes that the owner is to queue for.
    needed: Mutex<Option<usize>>,
    waited: Mutex<Duration>,
}

impl<'a> Usage<'a> {
    pub fn new(queue: &'a WorkQueue, owner: &'a Owner, permit: Option<Permit<'a>>, account: &Account) -> Self {
        let (needed, waited) = Default::default();
        Self { queue, owner, permit: Mutex::new(permit), memory: Reservation::new(account), needed, waited }
    }

    /// Runs beside the reconcile. Small reconciles must not wait behind large ones, which the budget limits anyway.
    pub async fn make_way_if_large(&self) -> Infallible {
        loop {
            sleep(SIZE_POLL).await;
            self.permit.lock().take_if(|_| self.memory.account().is_large());
        }
    }

    /// Gives everything back. Returns the bytes to queue for, if the reconcile was short of memory.
    pub fn end(self) -> Option<usize> {
        self.needed.into_inner()
    }
}

impl Limits for Usage<'_> {
    fn memory(&self) -> &Reservation {
        &self.memory
    }

    fn queue_for_memory(&self, needed: usize) {
        *self.needed.lock() = Some(needed);
    }

    fn let_others_run<'a>(&'a self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        async move {
            let (began, before, mut lent) = (Instant::now(), *self.waited.lock(), None);
            let make_way = async {
                sleep(PATIENCE.saturating_sub(before)).await;
                lent = self.permit.lock().take().map(Permit::lend);
                sleep(LONGEST_STALL.saturating_sub(before)).await;
                self.queue.note_stalled(self.owner);
                pending::<()>().await;
            };
            tokio::select! {
                biased;
                () = wait => {}
                () = make_way => {}
            }
            *self.waited.lock() += began.elapsed();
            if let Some(lent) = lent {
                let permit = lent.await;
                *self.permit.lock() = permit;
            }
        }
        .boxed()
    }
}
