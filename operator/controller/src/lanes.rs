//! Whose pass runs next.

use std::sync::Arc;

use becket_plan::Owner;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::registry::Registry;

const PASSES_PER_LANE: usize = 8;

/// Separate queues, so that a repair never waits behind a thousand upgrades.
pub(crate) struct Lanes {
    repairs: Arc<Semaphore>,
    changes: Arc<Semaphore>,
    /// Lets only a few retries at a time into the queue of changes. A prune that is tried again waits for changes, and
    /// a thousand would otherwise each wait in vain for one that is queued behind them.
    retries: Semaphore,
    /// For passes that gave up their place during a long wait.
    resumed: Arc<Semaphore>,
}

impl Lanes {
    pub fn new() -> Self {
        let lane = || Semaphore::new(PASSES_PER_LANE);
        Self { repairs: lane().into(), changes: lane().into(), retries: lane(), resumed: lane().into() }
    }

    /// Waits for a place. An owner that is given more urgent work meanwhile moves up.
    pub async fn enter(&self, registry: &Registry, owner: &Owner) -> Option<OwnedSemaphorePermit> {
        let signal = registry.signal(owner);
        let until = async |holds: &(dyn Fn() -> bool + Sync)| {
            while !holds() {
                signal.notified().await;
            }
        };
        let (is_urgent, has_drift) = (|| !registry.can_wait(owner), || registry.has_drift(owner));
        let admission = tokio::select! {
            biased;
            () = until(&is_urgent) => None,
            admission = self.retries.acquire() => Some(admission),
        };
        tokio::select! {
            biased;
            () = until(&has_drift) => drop(admission),
            place = self.changes.clone().acquire_owned() => return place.ok(),
        }
        self.repairs.clone().acquire_owned().await.ok()
    }

    pub async fn resume(&self) -> Option<OwnedSemaphorePermit> {
        self.resumed.clone().acquire_owned().await.ok()
    }
}

#[cfg(test)]
mod tests {
    use becket_api::Reason;
    use futures::FutureExt;

    use super::*;

    /// How many of a hundred retries run before the last, once `hasten` has been at it.
    fn passes_before_the_last(ending: Reason, hasten: fn(&Registry, &Owner)) -> usize {
        let (lanes, registry) = (Lanes::new(), Registry::new().0);
        let owners: Vec<_> = (0..100).map(|number| Owner::addon(&number.to_string())).collect();
        let last = &owners[99];
        for owner in &owners {
            registry.announce(owner);
            registry.begin(owner);
            registry.end(owner, Some(if owner == last { ending } else { Reason::Progressing }));
            registry.call(owner);
        }
        let mut queue: Vec<_> = owners.iter().map(|owner| (owner, Box::pin(lanes.enter(&registry, owner)))).collect();
        let mut order = Vec::new();
        while !queue.is_empty() {
            let mut running = Vec::new();
            queue
                .retain_mut(|(owner, entry)| entry.now_or_never().map(|place| running.push((*owner, place))).is_none());
            if order.is_empty() {
                hasten(&registry, last);
            }
            order.extend(running.into_iter().map(|(owner, _)| owner));
        }
        order.iter().position(|owner| *owner == last).unwrap()
    }

    #[test]
    fn what_a_prune_waits_for_queues_behind_a_few_retries_however_many_are_due() {
        assert_eq!(passes_before_the_last(Reason::Progressing, |_, _| ()), 99);
        assert!(passes_before_the_last(Reason::Progressing, Registry::announce) < 4 * PASSES_PER_LANE);
        assert!(passes_before_the_last(Reason::ApiError, |_, _| ()) < 4 * PASSES_PER_LANE);
    }
}
