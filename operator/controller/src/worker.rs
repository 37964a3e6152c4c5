//! Starts a worker for each owner that is due. A worker runs one reconcile, and tells the queue how it ended.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::redact::Secrets;
use becket_apply::{Outcome, Trigger, block_in_place_if_large};
use becket_memory::{Account, MemoryBudget};
use becket_plan::Owner;
use futures::StreamExt;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval};

use crate::backoff::Backoff;
use crate::controller::Controller;
use crate::limits::ConcurrencyLimits;
use crate::queue::Completion;
use crate::reconcile::{OwnerMemory, Reconciled, reconcile};
use crate::usage::Usage;

/// How often owners that are Ready give up what they remember of old repairs.
const CLEANUP_PERIOD: Duration = Duration::from_secs(30);

/// What an owner keeps between reconciles. Losing it costs only time.
struct OwnerState {
    memory: OwnerMemory,
    account: Account,
    backoff: Backoff,
    is_ready: bool,
}

/// Returns only if a worker has panicked outside its reconcile.
pub(crate) async fn run(controller: Arc<Controller>) {
    let (limits, budget) = (Arc::new(ConcurrencyLimits::new()), MemoryBudget::new(controller.settings.memory_budget));
    // A worker takes its owner's state out of here, and gives it back.
    let mut states: HashMap<Arc<Owner>, Box<OwnerState>> = HashMap::new();
    let (mut due, mut workers, mut cleanup) =
        (pin!(controller.queue.due().ready_chunks(1024)), JoinSet::new(), interval(CLEANUP_PERIOD));
    loop {
        tokio::select! {
            Some(mut owners) = due.next() => {
                // A new HelmChart waits for those that precede it, so they had better get the free permits.
                owners.sort();
                for owner in owners {
                    let Some(triggered) = controller.queue.assign_worker(&owner) else { continue };
                    let state = states.remove(&owner).unwrap_or_else(|| OwnerState::new(&owner, budget.account()));
                    let (controller, limits) = (controller.clone(), limits.clone());
                    workers.spawn(async move { (work(&controller, &limits, &owner, &triggered, state).await, owner) });
                }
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
    fn new(owner: &Owner, account: Account) -> Box<Self> {
        Box::new(Self { memory: OwnerMemory::new(owner.kind), account, backoff: Backoff::default(), is_ready: false })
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
    let permit = limits.acquire(&controller.queue, owner, triggered).await;
    let Some(request) = controller.index.begin(owner) else { return Some(state) };
    let began = Instant::now();
    let (usage, secrets) = (Usage::new(&controller.queue, owner, permit, &state.account), Secrets::default());
    // Boxed, so that a worker that waits for its permit takes little memory.
    let reconciling = Box::pin(reconcile(controller, owner, request, &mut state.memory, &secrets, &usage));
    let mut ended = tokio::select! {
        ended = block_in_place_if_large(&state.account, reconciling) => ended,
        never = usage.make_way_if_large() => match never {},
    };
    queue_for_memory(controller, owner, &state.account, usage.end(), &mut ended);
    controller.metrics.note_reconcile(owner.kind, began.elapsed());
    if matches!(ended.outcome, Outcome::Gone) && controller.index.remove(owner) {
        controller.notifier.forget(&owner.to_string());
        return None;
    }
    if matches!(ended.outcome, Outcome::Gone | Outcome::Unmanaged) {
        state = OwnerState::new(owner, state.account.clone());
    }
    state.is_ready = ended.completion.reason == Some(Reason::InSync);
    let requeue_at = state.backoff.after(&ended.outcome, ended.trigger, controller.settings.resync);
    controller.queue.end(owner, Completion { requeue_at, ..ended.completion });
    Some(state)
}

/// Puts an owner that was short of memory in the queue for it, and takes out one that has no more use for it.
fn queue_for_memory(
    controller: &Controller,
    owner: &Owner,
    account: &Account,
    needed: Option<usize>,
    ended: &mut Reconciled,
) {
    // A repair does not take up the work that the memory is for, and a download goes on with it.
    let is_still_wanted = ended.completion.is_fetching || ended.trigger == Trigger::ObjectChanged;
    match needed {
        _ if matches!(ended.outcome, Outcome::Gone | Outcome::Unmanaged) => account.leave_queue(),
        Some(needed) => {
            let (queue, owner) = (controller.queue.clone(), owner.clone());
            account.queue(needed, Box::new(move || queue.requeue(&owner)));
        }
        None if is_still_wanted => {}
        None => account.leave_queue(),
    }
    ended.completion.is_pending |= account.has_queued();
    ended.completion.has_background_work |= account.has_queued();
}
