//! How many reconciles run at once, and whose runs next.

use becket_plan::Owner;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use crate::line::Line;
use crate::queue::WorkQueue;

const PERMITS: usize = 8;

/// Repairs have permits of their own, so that one never waits behind a thousand upgrades.
pub(crate) struct ConcurrencyLimits {
    repairs: Permits,
    changes: Permits,
    /// Lets only a few retries at a time wait for `changes`. A prune that is retried waits for changed owners, and a
    /// thousand such retries would otherwise each wait in vain for an owner that is queued behind them.
    retries: Semaphore,
}

struct Permits {
    running: Semaphore,
    /// Lets one new reconcile at a time wait for `running`, so that one which has lent its permit soon has it back.
    entrance: Line,
}

/// The right to run one reconcile.
pub(crate) struct Permit<'a> {
    source: &'a Semaphore,
    _held: SemaphorePermit<'a>,
}

impl Permits {
    fn new() -> Self {
        Self { running: Semaphore::new(PERMITS), entrance: Line::new() }
    }

    async fn acquire(&self, owner: &Owner, is_retry: bool) -> Option<Permit<'_>> {
        self.entrance.wait(owner, is_retry, || Permit::acquire(&self.running)).await
    }
}

impl<'a> Permit<'a> {
    async fn acquire(source: &'a Semaphore) -> Option<Self> {
        Some(Self { source, _held: source.acquire().await.ok()? })
    }

    /// Gives the permit to the next in line at once. The future gets it back.
    pub fn lend(self) -> impl Future<Output = Option<Self>> {
        Self::acquire(self.source)
    }
}

impl ConcurrencyLimits {
    pub fn new() -> Self {
        Self { repairs: Permits::new(), changes: Permits::new(), retries: Semaphore::new(PERMITS) }
    }

    /// Waits for a permit. An owner moves up if `triggered` brings it more urgent work meanwhile.
    pub async fn acquire(&self, queue: &WorkQueue, owner: &Owner, triggered: &Notify) -> Option<Permit<'_>> {
        let until = async |holds: &(dyn Fn() -> bool + Sync)| {
            while !holds() {
                triggered.notified().await;
            }
        };
        let (is_urgent, has_drift) = (|| !queue.can_wait(owner), || queue.has_drift(owner));
        let retry_permit = tokio::select! {
            biased;
            () = until(&is_urgent) => None,
            permit = self.retries.acquire() => Some(permit),
        };
        let is_retry = retry_permit.is_some();
        tokio::select! {
            biased;
            () = until(&has_drift) => drop(retry_permit),
            permit = self.changes.acquire(owner, is_retry) => return permit,
        }
        self.repairs.acquire(owner, false).await
    }
}

#[cfg(test)]
mod tests {
    use becket_api::Reason;
    use futures::FutureExt;

    use super::*;
    use crate::queue::Completion;

    /// How many of a hundred retries run before the last, once `hasten` has been applied to that one.
    fn retries_before_the_last(is_last_pending: bool, hasten: fn(&WorkQueue, &Owner)) -> usize {
        let (limits, queue) = (ConcurrencyLimits::new(), WorkQueue::new());
        let owners: Vec<_> = (0..100).map(|number| Owner::addon(&number.to_string())).collect();
        let last = &owners[99];
        let mut workers = Vec::new();
        for owner in &owners {
            queue.enqueue(owner);
            queue.begin(owner);
            let is_pending = owner == last && is_last_pending;
            queue.end(owner, Completion { reason: Some(Reason::Progressing), is_pending, ..Completion::default() });
            queue.requeue(owner);
            workers.push((owner, queue.assign_worker(owner).unwrap()));
        }
        let mut waiting: Vec<_> = workers
            .iter()
            .map(|(owner, triggered)| (*owner, Box::pin(limits.acquire(&queue, owner, triggered))))
            .collect();
        let mut order = Vec::new();
        while !waiting.is_empty() {
            let mut running = Vec::new();
            waiting
                .retain_mut(|(owner, wait)| wait.now_or_never().map(|permit| running.push((*owner, permit))).is_none());
            if order.is_empty() {
                hasten(&queue, last);
            }
            order.extend(running.into_iter().map(|(owner, _)| owner));
        }
        order.iter().position(|owner| *owner == last).unwrap()
    }

    #[test]
    fn what_a_prune_waits_for_queues_behind_a_few_retries_however_many_are_due() {
        assert_eq!(retries_before_the_last(false, |_, _| ()), 99);
        assert!(retries_before_the_last(false, WorkQueue::enqueue) < 4 * PERMITS);
        assert!(retries_before_the_last(true, |_, _| ()) < 4 * PERMITS);
    }
}
