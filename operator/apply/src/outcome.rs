//! How a step or a whole reconcile ended.

use std::fmt::Display;
use std::time::Duration;

use becket_api::{Reason, Resource};
use becket_store::Failure;
use tokio::time::Instant;

/// How a reconcile ended.
#[derive(Debug)]
pub enum Outcome {
    /// `requeue_at` is when to look for a newer chart.
    Ready {
        message: String,
        requeue_at: Option<Instant>,
    },
    Waiting(NotReady),
    Failed(NotReady),
    /// The input changed during the reconcile. Nothing is reported, and another reconcile follows at once.
    Superseded,
    /// The owner belongs to another controller or instance.
    Unmanaged,
    Gone,
}

/// How a step ended, if not with an error. A step never waits for long: it says what it waits for, and a later
/// reconcile takes it again.
#[must_use]
pub enum Step<T = ()> {
    Done(T),
    Waiting(NotReady),
}

/// The value of a `Step` that is done. If it is waiting, the enclosing function returns `Ok` with that.
#[macro_export]
macro_rules! done {
    ($step:expr) => {
        match $step {
            $crate::Step::Done(value) => value,
            $crate::Step::Waiting(waiting) => return Ok(waiting.into()),
        }
    };
}

/// What the status is to say while an owner is not Ready, and when to reconcile it again.
#[derive(Clone, Debug, PartialEq)]
pub struct NotReady {
    pub reason: Reason,
    /// Holds no counter or time, as a message that changed with every retry would cost a write with every retry.
    pub message: String,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Backoff,
    /// With backoff, but no sooner than a server has asked.
    NotBefore(Duration),
    After(Duration),
    /// With backoff, but no later than this.
    Within(Duration),
    /// Only a change can help, and a watch will show it.
    OnChange,
}

/// What a reconcile has to tell the status and the queue.
pub struct Report {
    pub outcome: Outcome,
    /// For the status. `None` leaves what stands there.
    pub resources: Option<Vec<Resource>>,
    pub retained: Option<Vec<Resource>>,
    pub revision: Option<u32>,
    pub chart_version: Option<String>,
    /// Empty for a file that is not from git or OCI.
    pub source_revision: Option<String>,
    /// A hook is running, and its end will trigger the next reconcile.
    pub awaits_hook: bool,
    /// The chart is being downloaded, and its arrival will trigger the next reconcile.
    pub is_fetching: bool,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        let (resources, retained, revision, chart_version, source_revision) = Default::default();
        Self {
            outcome,
            resources,
            retained,
            revision,
            chart_version,
            source_revision,
            awaits_hook: false,
            is_fetching: false,
        }
    }
}

impl From<NotReady> for Report {
    fn from(not_ready: NotReady) -> Self {
        Outcome::from(not_ready).into()
    }
}

impl Outcome {
    pub fn not_ready(&self) -> Option<&NotReady> {
        match self {
            Self::Waiting(not_ready) | Self::Failed(not_ready) => Some(not_ready),
            _ => None,
        }
    }
}

impl From<NotReady> for Outcome {
    fn from(not_ready: NotReady) -> Self {
        if not_ready.reason.is_fault() { Self::Failed(not_ready) } else { Self::Waiting(not_ready) }
    }
}

impl Step {
    pub const DONE: Self = Self::Done(());

    pub fn waiting(self) -> Option<NotReady> {
        match self {
            Self::Done(()) => None,
            Self::Waiting(waiting) => Some(waiting),
        }
    }
}

impl<T> From<NotReady> for Step<T> {
    fn from(waiting: NotReady) -> Self {
        Self::Waiting(waiting)
    }
}

impl Retry {
    /// One part's pause must not put off another part's retry, unless the server has asked for it.
    fn sooner(self, other: Self) -> Self {
        match (self, other) {
            (Self::OnChange, retry) | (retry, Self::OnChange) => retry,
            (Self::NotBefore(least), _) | (_, Self::NotBefore(least)) => Self::NotBefore(least),
            (Self::After(a), Self::After(b)) => Self::After(a.min(b)),
            (Self::After(a) | Self::Within(a), Self::After(b) | Self::Within(b)) => Self::Within(a.min(b)),
            (Self::After(limit) | Self::Within(limit), _) | (_, Self::After(limit) | Self::Within(limit)) => {
                Self::Within(limit)
            }
            (Self::Backoff, Self::Backoff) => Self::Backoff,
        }
    }
}

impl NotReady {
    pub fn new(reason: Reason, message: impl Display, retry: Retry) -> Self {
        Self { reason, message: message.to_string(), retry }
    }

    pub fn stored(failure: &Failure, retry: Retry) -> Self {
        Self::new(failure.reason, &failure.message, retry)
    }

    pub fn suspended() -> Self {
        Self::new(Reason::Suspended, "this resource is suspended, so nothing is applied or repaired", Retry::OnChange)
    }

    /// All the messages, under the reason of the first that is a failure. `None` if there are none.
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut parts: Vec<_> = parts.into_iter().collect();
        parts.sort_by_key(|part| (!part.reason.is_failure(), matches!(part.retry, Retry::After(_))));
        parts.dedup();
        let message = parts.iter().map(|part| part.message.as_str()).collect::<Vec<_>>().join("; ");
        let retry = parts.iter().map(|part| part.retry).fold(Retry::OnChange, Retry::sooner);
        Some(Self { reason: parts.first()?.reason, message, retry })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_leads_a_joined_message() {
        let parts = [(Reason::Terminating, "a"), (Reason::ApiError, "b"), (Reason::InvalidPatch, "c")];
        let joined = NotReady::join(parts.map(|(reason, message)| NotReady::new(reason, message, Retry::Backoff)));
        assert_eq!(joined, Some(NotReady::new(Reason::InvalidPatch, "c; a; b", Retry::Backoff)));
        assert_eq!(NotReady::join([]), None);
    }

    #[test]
    fn the_whole_is_retried_if_any_part_is() {
        let soon = Retry::After(Duration::from_secs(1));
        let parts = [(Reason::RolledBack, Retry::OnChange), (Reason::Progressing, soon)];
        let joined = NotReady::join(parts.map(|(reason, retry)| NotReady::new(reason, "", retry))).unwrap();
        assert_eq!((joined.reason, joined.retry), (Reason::RolledBack, soon));
        assert_eq!(Retry::After(Duration::from_secs(60)).sooner(soon), soon);
        assert_eq!(Retry::Backoff.sooner(soon), Retry::Within(Duration::from_secs(1)));
    }
}
