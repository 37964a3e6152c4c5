//! Starts a worker for each owner that is due. A worker runs one reconcile, and tells the queue how it ended.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::Outcome;
use becket_apply::redact::Secrets;
use becket_plan::Owner;
use futures::StreamExt;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval};

use crate::backoff::Backoff;
use crate::controller::Controller;
use crate::limits::ConcurrencyLimits;
use crate::queue::Completion;
use crate::reconcile::{OwnerMemory, reconcile};

/// How often owners that are Ready give up what they remember of old repairs.
const CLEANUP_PERIOD: Duration = Duration::from_secs(30);

/// What an owner keeps between reconciles. Losing it costs only time.
struct OwnerState {
    memory: OwnerMemory,
    backoff: Backoff,
    is_ready: bool,
}

/// Returns only if a worker has panicked outside its reconcile.
pub(crate) async fn run(controller: Arc<Controller>) {
    let limits = Arc::new(ConcurrencyLimits::new());
    // A worker takes its owner's state out of here, and gives it back.
    let mut states: HashMap<Arc<Owner>, Box<OwnerState>> = HashMap::new();
    let (mut due, mut workers, mut cleanup) = (pin!(controller.queue.due()), JoinSet::new(), interval(CLEANUP_PERIOD));
    loop {
        tokio::select! {
            Some(owner) = due.next() => {
                let Some(triggered) = controller.queue.assign_worker(&owner) else { continue };
                let state = states.remove(&owner).unwrap_or_else(|| OwnerState::new(&owner));
                let (controller, limits) = (controller.clone(), limits.clone());
                workers.spawn(async move { (work(&controller, &limits, &owner, &triggered, state).await, owner) });
            }
            Some(ended) = workers.join_next() => match ended {
                Ok((Some(state), owner)) => {
                    controller.queue.release_worker(&owner);
                    states.insert(owner, state);
                }
                Ok((None, _)) => {}
                Err(_) => return,
            },
            _ = cleanup.tick() => {
                states.values_mut().filter(|state| state.is_ready).for_each(|state| state.memory.forget_old_repairs());
            }
        }
    }
}

impl OwnerState {
    fn new(owner: &Owner) -> Box<Self> {
        Box::new(Self { memory: OwnerMemory::new(owner.kind), backoff: Backoff::default(), is_ready: false })
    }
}

/// Returns the state, unless the owner is gone and has left the queue.
async fn work(
    controller: &Controller,
    limits: &ConcurrencyLimits,
    owner: &Owner,
    triggered: &Notify,
    mut state: Box<OwnerState>,
) -> Option<Box<OwnerState>> {
    let _permit = limits.acquire(&controller.queue, owner, triggered).await;
    let Some(request) = controller.index.begin(owner) else { return Some(state) };
    let began = Instant::now();
    // Boxed, so that a worker that waits for its permit takes little memory.
    let ended = Box::pin(reconcile(controller, owner, request, &mut state.memory, &Secrets::default())).await;
    controller.metrics.note_reconcile(owner.kind, began.elapsed());
    if matches!(ended.outcome, Outcome::Gone) && controller.index.remove(owner) {
        return None;
    }
    if matches!(ended.outcome, Outcome::Gone | Outcome::Unmanaged) {
        state = OwnerState::new(owner);
    }
    state.is_ready = ended.completion.reason == Some(Reason::InSync);
    let requeue_at = state.backoff.after(&ended.outcome, ended.trigger, controller.settings.resync);
    controller.queue.end(owner, Completion { requeue_at, ..ended.completion });
    Some(state)
}
