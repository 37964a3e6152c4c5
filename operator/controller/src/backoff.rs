//! When an owner is next reconciled, if nothing triggers that sooner.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use becket_apply::{Outcome, Retry, Trigger};
use tokio::time::Instant;

const FIRST_RETRY: Duration = Duration::from_secs(1);
/// Each backoff is shorter by up to this share, so that owners that failed together do not all retry together.
const JITTER: f64 = 0.2;

#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
    /// A hash of the last message.
    message: u64,
    requeue_at: Option<Instant>,
}

impl Backoff {
    /// Takes the outcome of a reconcile, and returns when the next is due. The backoff doubles up to `longest`.
    pub fn after(&mut self, outcome: &Outcome, trigger: Trigger, longest: Duration) -> Option<Instant> {
        let message =
            BuildHasherDefault::<DefaultHasher>::default().hash_one(outcome.not_ready().map(|one| &one.message));
        // An object whose repair has just failed must not inherit the long backoff of one that has failed for hours.
        let is_new_failure =
            std::mem::replace(&mut self.message, message) != message && trigger == Trigger::ObjectChanged;
        if trigger == Trigger::InputChanged || is_new_failure {
            self.failures = 0;
        }
        match outcome {
            Outcome::Ready { requeue_at, .. } => {
                self.failures = 0;
                self.requeue(*requeue_at, trigger);
            }
            Outcome::Unmanaged | Outcome::Gone => *self = Self::default(),
            Outcome::Waiting(not_ready) | Outcome::Failed(not_ready) => self.retry(not_ready.retry, trigger, longest),
            Outcome::Superseded if self.failures == 0 => {
                *self = Self { failures: 1, message: 0, requeue_at: Some(Instant::now()) }
            }
            // A webhook may answer every write with a conflict.
            Outcome::Superseded => self.retry(Retry::Backoff, Trigger::Retry, longest),
        }
        self.requeue_at
    }

    fn retry(&mut self, retry: Retry, trigger: Trigger, longest: Duration) {
        let backoff =
            longest.min(FIRST_RETRY * 2u32.pow(self.failures.min(16))).mul_f64(1.0 - JITTER * fastrand::f64());
        let delay = match retry {
            Retry::Backoff => Some(backoff),
            Retry::NotBefore(least) => Some(backoff.max(least)),
            Retry::After(delay) => Some(delay),
            Retry::Within(most) => Some(backoff.min(most)),
            Retry::OnChange => None,
        };
        self.requeue(delay.and_then(|delay| Instant::now().checked_add(delay)), trigger);
        let has_retried = trigger != Trigger::ObjectChanged;
        self.failures +=
            u32::from(has_retried && matches!(retry, Retry::Backoff | Retry::NotBefore(_) | Retry::Within(_)));
    }

    /// Correcting drift neither retries nor looks for a newer chart, so it must not put off the reconcile that does.
    fn requeue(&mut self, due: Option<Instant>, trigger: Trigger) {
        let earlier = self.requeue_at.filter(|_| trigger == Trigger::ObjectChanged);
        self.requeue_at = due.map(|due| earlier.map_or(due, |earlier| earlier.min(due)));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use becket_api::Reason;
    use becket_apply::NotReady;

    use super::*;

    const LONGEST: Duration = Duration::from_secs(10);

    fn delay(backoff: &mut Backoff, retry: Retry, trigger: Trigger) -> Option<Duration> {
        let outcome = NotReady::new(Reason::ApplyFailed, "", retry).into();
        backoff.after(&outcome, trigger, LONGEST).map(|due| due - Instant::now())
    }

    #[tokio::test(start_paused = true)]
    async fn the_backoff_doubles_up_to_the_limit_and_starts_again_with_new_input() {
        let mut backoff = Backoff::default();
        let retries = [1.0, 2.0, 4.0, 8.0, 10.0, 10.0].map(|seconds| (Trigger::Retry, seconds));
        for (trigger, seconds) in retries.into_iter().chain([(Trigger::InputChanged, 1.0)]) {
            let delay = delay(&mut backoff, Retry::Backoff, trigger).unwrap().as_secs_f64();
            assert!((0.8 * seconds..=seconds).contains(&delay), "{delay} for {seconds}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn owners_that_fail_together_retry_apart_but_never_before_a_server_allows() {
        let first = |retry| delay(&mut Backoff::default(), retry, Trigger::Retry);
        assert!((0..20).map(|_| first(Retry::Backoff)).collect::<HashSet<_>>().len() > 1);
        assert_eq!(first(Retry::NotBefore(LONGEST * 3)), Some(LONGEST * 3));
    }

    #[tokio::test(start_paused = true)]
    async fn correcting_drift_does_not_put_a_retry_off() {
        let mut backoff = Backoff::default();
        let first = delay(&mut backoff, Retry::Backoff, Trigger::Retry);
        assert_eq!(delay(&mut backoff, Retry::Backoff, Trigger::ObjectChanged), first);
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_failure_does_not_wait_for_the_backoff_of_an_old_one() {
        let mut backoff = Backoff::default();
        (0..6).for_each(|_| _ = delay(&mut backoff, Retry::Backoff, Trigger::Retry));
        let another = NotReady::new(Reason::ApplyFailed, "another", Retry::Backoff).into();
        assert!(backoff.after(&another, Trigger::ObjectChanged, LONGEST).unwrap() <= Instant::now() + FIRST_RETRY);
    }

    #[tokio::test(start_paused = true)]
    async fn correcting_drift_does_not_put_a_refresh_off() {
        let (mut backoff, now) = (Backoff::default(), Instant::now());
        let ready = |requeue_at| Outcome::Ready { message: String::new(), requeue_at: Some(requeue_at) };
        backoff.after(&ready(now), Trigger::Retry, LONGEST);
        assert_eq!(backoff.after(&ready(now + LONGEST), Trigger::ObjectChanged, LONGEST), Some(now));
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_first_of_several_superseded_reconciles_is_followed_at_once() {
        let mut backoff = Backoff::default();
        let mut is_at_once = || backoff.after(&Outcome::Superseded, Trigger::Retry, LONGEST) == Some(Instant::now());
        assert_eq!([is_at_once(), is_at_once()], [true, false]);
    }
}
