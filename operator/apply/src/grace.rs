//! The two waits before a prune or an uninstall, which let another owner take the objects over.

use std::time::Duration;

use becket_api::Reason;
use tokio::time::{Instant, sleep};

use crate::{Context, NotReady, Pending, Retry, Step, Trigger};

/// A prune also waits for owners that change within this time, as a changed file may be about to create a HelmChart.
const SLACK: Duration = Duration::from_secs(5);
/// With more pending owners than this, the wait will be long, so it is not worth looking again soon.
const MANY: usize = 16;
const BRIEF_WAIT: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(25);

/// Shows that no other owner is pending, that is, has yet to say which objects its new input wants. `prune` requires
/// one, and only `wait_for_pending_owners` makes one.
pub struct PrunePermit(());

/// One owner's timers. They are in memory, so a restart only makes becket wait again.
#[derive(Default)]
pub struct GraceTimer {
    grace_began: Option<Instant>,
    /// When the owner first waited for other owners. Later waits reuse this time and ignore newer changes; otherwise an
    /// uninstall on a busy cluster would never finish.
    first_waited_at: Option<Instant>,
    /// The last reconcile ended while other owners were pending.
    is_waiting: bool,
}

impl GraceTimer {
    pub fn begin_reconcile(&mut self, trigger: Trigger) {
        if !std::mem::take(&mut self.is_waiting) || trigger == Trigger::InputChanged {
            self.first_waited_at = None;
        }
    }

    /// Has the next `wait_for_grace` start a new grace period.
    pub fn restart(&mut self) {
        self.grace_began = None;
    }

    /// For `becket diff`, which does not wait for time to pass.
    pub fn skip(&mut self, grace: Duration) {
        self.grace_began = self.grace_began.and_then(|began| began.checked_sub(grace));
    }

    /// Done once `--grace` is over, counting from the first call. Until then the status has this reason and message.
    pub fn wait_for_grace(&mut self, grace: Duration, reason: Reason, message: &str) -> Step {
        let began = *self.grace_began.get_or_insert_with(Instant::now);
        if let Some(left) = grace.checked_sub(began.elapsed()).filter(|left| !left.is_zero()) {
            return NotReady::new(reason, message, Retry::After(left)).into();
        }
        // An owner that turned up within the grace period must still be waited for.
        self.first_waited_at = self.first_waited_at.map(|time| time.max(began + grace));
        Step::DONE
    }

    /// Done once every changed file, and each of those owners that has changed, has shown which objects it wants.
    pub async fn wait_for_pending_owners(&mut self, cx: &Context<'_>, which: Pending) -> Step<PrunePermit> {
        // Otherwise two owners could wait for each other.
        cx.tracker.objects_known();
        let before = *self.first_waited_at.get_or_insert_with(Instant::now) + SLACK;
        let count_pending = || cx.others.count_pending(which, before, MANY + 1);
        let mut pending = count_pending();
        if pending <= MANY {
            let end_of_grace = self.grace_began.map_or_else(Instant::now, |began| began + cx.rules.grace);
            let is_scanned = cx.others.scan_files_after(end_of_grace).await;
            let deadline = Instant::now() + BRIEF_WAIT;
            while (1..=MANY).contains(&count_pending()) && Instant::now() < deadline {
                sleep(POLL).await;
            }
            // Until the scan has ended, any file may have changed.
            pending = count_pending().max(usize::from(!is_scanned));
        }
        let pause = match pending {
            0 => return Step::Done(PrunePermit(())),
            1..=MANY => Duration::from_secs(1),
            _ => Duration::from_secs(5),
        };
        self.is_waiting = true;
        let message = "waiting for changes to other HelmCharts and files, which may take objects over";
        NotReady::new(Reason::Progressing, message, Retry::After(pause)).into()
    }
}
