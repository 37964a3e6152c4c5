//! Deciding when `--once` is done.

use std::collections::BTreeMap;
use std::time::Duration;

use becket_api::Reason;
use becket_plan::Owner;
use tokio::time::{Instant, sleep};

use crate::queue::WorkQueue;

const POLL: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How long to go on with no progress, for the reasons that time alone may clear.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(30);

/// Returns the owners that are not Ready, once trying again has stopped making a difference.
pub(crate) async fn finish(queue: &WorkQueue) -> BTreeMap<Owner, Reason> {
    let mut last = BTreeMap::new();
    let mut changed_at = Instant::now();
    loop {
        while !queue.is_idle() {
            sleep(POLL).await;
        }
        let mut unready = queue.reasons();
        unready.retain(|_, reason| !reason.is_done());
        let any = |reasons: &[Reason]| unready.values().any(|reason| reasons.contains(reason));
        // Each of these waits has a timeout, and its owner is requeued without help.
        if any(&[Reason::Progressing, Reason::Uninstalling, Reason::Locked]) {
            sleep(POLL).await;
            continue;
        }
        if unready != last {
            changed_at = Instant::now();
        } else if !any(&[Reason::Terminating, Reason::ApiError]) || changed_at.elapsed() > LONGEST_STANDSTILL {
            return unready;
        }
        if !unready.is_empty() {
            sleep(RETRY_PAUSE).await;
            unready.keys().for_each(|owner| queue.retry_now(owner));
        }
        last = unready;
    }
}
