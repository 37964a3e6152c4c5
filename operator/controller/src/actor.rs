//! Runs one owner's passes, one at a time, and decides when the next is due.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_plan::{Owner, OwnerKind};
use futures::FutureExt;
use tokio::time::{Instant, timeout_at};

use crate::context::{Context, internal_error};
use crate::pass::{Memory, Pass, Verdict};
use crate::registry::Demand;
use crate::setback::{Retry, Setback};
use crate::{addon, chart};

const FIRST_RETRY: Duration = Duration::from_secs(1);

pub(crate) async fn act(context: Arc<Context>, owner: Owner) {
    let registry = &context.registry;
    let signal = registry.signal(&owner);
    let mut memory = Memory::default();
    let mut timer = Timer::default();
    loop {
        while registry.demand(&owner) == Demand::Nothing {
            match timer.due.into_iter().chain(timer.forget_at).min() {
                Some(time) if timeout_at(time, signal.notified()).await.is_ok() => {}
                Some(time) if timer.due == Some(time) => registry.call(&owner),
                Some(_) => {
                    timer.forget_at = None;
                    memory.forget_repairs();
                }
                None => signal.notified().await,
            }
        }
        let place = context.lanes.enter(registry, &owner).await;
        if timer.due.is_some_and(|due| due <= Instant::now()) {
            registry.call(&owner);
        }
        let work = registry.begin(&owner);
        let thorough = work.thorough;
        if work.input_changed {
            timer.failures = 0;
        }
        let began = Instant::now();
        // Boxed, so that an owner at rest holds none of a pass's state.
        let outcome = Box::pin(run(Pass::new(context.clone(), owner.clone(), work, &mut memory, place))).await;
        context.monitor.note_pass(owner.kind, began.elapsed());
        match outcome {
            Ok(Verdict::Ready { look_again, .. }) => {
                let forget_at = memory.repairs_matter_for().map(|time| Instant::now() + time);
                timer = Timer { due: look_again, forget_at, failures: 0 };
                registry.end(&owner, Some(Reason::InSync));
            }
            Ok(Verdict::Gone) if registry.retire(&owner) => return,
            Ok(Verdict::Gone | Verdict::NotMine) => {
                (timer, memory) = Default::default();
                registry.end(&owner, None);
            }
            Err(setback) => {
                timer.back_off(setback.retry, thorough, context.settings.resync);
                registry.end(&owner, Some(setback.reason));
            }
        }
    }
}

async fn run(mut pass: Pass<'_>) -> Result<Verdict, Setback> {
    reconcile(&mut pass).await
}

pub(crate) async fn reconcile(pass: &mut Pass<'_>) -> Result<Verdict, Setback> {
    let work = async {
        match pass.owner.kind {
            OwnerKind::Addon => Box::pin(addon::reconcile(pass)).await,
            OwnerKind::HelmChart => Box::pin(chart::reconcile(pass)).await,
        }
    };
    let outcome = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(internal_error()));
    pass.report(outcome).await
}

#[derive(Default)]
struct Timer {
    due: Option<Instant>,
    /// When the owner will have been Ready for so long that its repairs no longer matter.
    forget_at: Option<Instant>,
    failures: u32,
}

impl Timer {
    fn back_off(&mut self, retry: Retry, was_thorough: bool, longest: Duration) {
        self.forget_at = None;
        let backoff = longest.min(FIRST_RETRY * 2u32.pow(self.failures.min(16)));
        let delay = match retry {
            Retry::Backoff => backoff,
            Retry::NotBefore(least) => backoff.max(least),
            Retry::After(delay) => delay,
            Retry::Afresh => Duration::ZERO,
            Retry::OnChange => return self.due = None,
        };
        let due = Instant::now() + delay;
        // A pass that only repaired did not retry, so it may not put the retry off.
        self.due = Some(self.due.filter(|_| !was_thorough).map_or(due, |earlier| earlier.min(due)));
        self.failures += u32::from(was_thorough && matches!(retry, Retry::Backoff | Retry::NotBefore(_)));
    }
}
