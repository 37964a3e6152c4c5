//! The order in which waiting reconciles get their permits.
//!
//! A new HelmChart waits for the owners that precede it, so those must start first. Otherwise most of a large batch
//! would be rendered, wait in vain and be rendered again. Tasks start in no fixed order, so their arrival cannot decide.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use becket_plan::Owner;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// Owners that arrive within one period go in their own order, with retries last. Earlier periods go first, so that
/// nobody waits for ever.
const PERIOD: Duration = Duration::from_secs(5);

/// The period, whether it is only a retry, and the owner.
type Position = (u64, bool, Owner);

pub(crate) struct Line {
    opened_at: Instant,
    waiting: Mutex<BTreeMap<Position, Arc<Notify>>>,
}

/// Dropping it leaves the line.
struct Place<'a> {
    line: &'a Line,
    position: Position,
}

impl Line {
    pub fn new() -> Self {
        Self { opened_at: Instant::now(), waiting: Mutex::default() }
    }

    /// Waits for `acquire`, but only while the owner is first in line.
    pub async fn wait<T, F: Future<Output = T>>(&self, owner: &Owner, is_retry: bool, acquire: impl Fn() -> F) -> T {
        let position = (self.opened_at.elapsed().as_secs() / PERIOD.as_secs(), is_retry, owner.clone());
        let (place, moved) = (Place { line: self, position }, Arc::new(Notify::new()));
        self.change(|waiting| waiting.insert(place.position.clone(), moved.clone()));
        loop {
            let is_first = self.waiting.lock().keys().next() == Some(&place.position);
            tokio::select! {
                biased;
                acquired = acquire(), if is_first => return acquired,
                () = moved.notified() => {}
            }
        }
    }

    /// Tells the old first and the new first in line, if they differ.
    fn change<T>(&self, edit: impl FnOnce(&mut BTreeMap<Position, Arc<Notify>>) -> T) {
        let mut waiting = self.waiting.lock();
        let before = waiting.values().next().cloned();
        edit(&mut waiting);
        let after = waiting.values().next();
        if before.as_ref().map(Arc::as_ptr) != after.map(Arc::as_ptr) {
            before.iter().chain(after).for_each(|moved| moved.notify_one());
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.line.change(|waiting| waiting.remove(&self.position));
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::sync::Semaphore;
    use tokio::time::{sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn owners_go_in_their_own_order_within_a_period_and_after_those_of_an_earlier_one() {
        let (line, permits, served) = (Line::new(), Semaphore::new(0), Mutex::new(Vec::new()));
        // The name, and the seconds after which it arrives and gives up.
        let arrivals = [("e", 0, 99), ("c", 1, 99), ("b", 2, 1), ("d", 3, 99), ("a", 6, 99)];
        let waits = arrivals.map(async |(name, arrival, patience)| {
            sleep(Duration::from_secs(arrival)).await;
            let owner = Owner::chart("n", name);
            if let Ok(_permit) =
                timeout(Duration::from_secs(patience), line.wait(&owner, false, || permits.acquire())).await
            {
                served.lock().push(name);
            }
        });
        tokio::join!(join_all(waits), async {
            sleep(Duration::from_secs(10)).await;
            permits.add_permits(1);
        });
        assert_eq!(*served.lock(), ["c", "d", "e", "a"]);
    }
}
