//! When a change of health is reported, so that a pod which flaps costs only a few writes. Everything here is pure.

use std::cmp::Ordering;
use std::time::Duration;

use tokio::time::Instant;

/// How long after the last report an owner starts afresh.
pub(super) const MEMORY: Duration = Duration::from_secs(900);
const FIRST_DELAY: Duration = Duration::from_secs(5);
const LONGEST_RECOVERY: Duration = Duration::from_secs(60);
const LONGEST_REWORDING: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Damping {
    last_report: Option<(Instant, Ordering)>,
    /// How often health got worse after it had got better.
    relapses: u32,
    /// How often only the cause changed.
    rewordings: u32,
    better_since: Option<Instant>,
}

impl Damping {
    /// How long to wait before reporting. `change` compares the severity with the reported one, and is `None` if nothing
    /// differs. A result of zero counts as reported.
    ///
    /// Bad news never waits. After each relapse, good news must hold for twice as long.
    pub fn delay(&mut self, change: Option<Ordering>, now: Instant) -> Option<Duration> {
        if self.last_report.is_some_and(|(time, _)| now - time > MEMORY) {
            *self = Self::default();
        }
        self.better_since = (change == Some(Ordering::Less)).then(|| self.better_since.unwrap_or(now));
        let (change, last_time) = (change?, self.last_report.map_or(now, |(time, _)| time));
        let due = match change {
            Ordering::Greater => now,
            Ordering::Less => self.better_since.unwrap_or(now) + doubled(self.relapses, LONGEST_RECOVERY),
            Ordering::Equal => last_time + doubled(self.rewordings, LONGEST_REWORDING),
        };
        if due <= now {
            let was_better = self.last_report.is_some_and(|(_, last)| last == Ordering::Less);
            self.relapses += u32::from(change == Ordering::Greater && was_better);
            self.rewordings += u32::from(change == Ordering::Equal);
            (self.last_report, self.better_since) = (Some((now, change)), None);
        }
        Some(due.saturating_duration_since(now))
    }
}

fn doubled(times: u32, most: Duration) -> Duration {
    times.checked_sub(1).map_or(Duration::ZERO, |times| most.min(FIRST_DELAY * 2u32.pow(times.min(16))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which a report is made, of a pod that is checked each second for ten minutes.
    fn reports(severity: impl Fn(u64) -> u8) -> Vec<u64> {
        let (mut damping, mut reported, start) = (Damping::default(), 0, Instant::now());
        let is_reported = |second: &u64| {
            let change = Some(severity(*second).cmp(&reported)).filter(|change| change.is_ne());
            let is_now = damping.delay(change, start + Duration::from_secs(*second)) == Some(Duration::ZERO);
            reported = if is_now { severity(*second) } else { reported };
            is_now
        };
        (0..600).filter(is_reported).collect()
    }

    #[test]
    fn one_failure_and_its_recovery_are_reported_at_once() {
        assert_eq!(reports(|second| 2 * u8::from((10..20).contains(&second))), [10, 20]);
    }

    #[test]
    fn a_flapping_pod_stays_unhealthy_until_it_is_steady() {
        assert_eq!(reports(|second| if second < 100 { second as u8 % 2 } else { 0 }), [1, 2, 3, 105]);
        assert_eq!(reports(|second| (second / 30) as u8 % 2), [30, 60, 90, 125, 150, 190, 210, 260, 270]);
    }

    #[test]
    fn a_cause_that_keeps_changing_is_reported_ever_more_rarely() {
        let (mut damping, start) = (Damping::default(), Instant::now());
        let is_reported = |second: &u64| {
            damping.delay(Some(Ordering::Equal), start + Duration::from_secs(*second)) == Some(Duration::ZERO)
        };
        assert_eq!((0..600).filter(is_reported).collect::<Vec<_>>(), [0, 5, 15, 35, 75, 155, 315]);
    }
}
