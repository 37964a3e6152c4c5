//! Who else may be using a release: another HelmChart, or a helm that holds its lock.

use std::time::Duration;

use becket_api::Reason;
use becket_api::names::OWNER;
use becket_apply::ownership::OtherOwner;
use becket_apply::{Context, NotReady, Retry, Step};
use becket_plan::{Owner, ReleaseId};
use becket_store::clock::now;
use becket_store::status::UNINSTALLING;
use becket_store::{History, HistoryEntry};
use tokio::time::Instant;

use crate::error::Result;
use crate::spec::Spec;

const POLL: Duration = Duration::from_secs(1);

/// The HelmChart that wrote the newest revision, if that is another and still wants the release.
pub(crate) async fn other_owner(cx: &Context<'_>, history: &History) -> Result<Option<Owner>> {
    match history.newest().map(|newest| newest.label(OWNER)).filter(|id| *id != cx.identity.id) {
        Some(id) => Ok(OtherOwner::read(cx.admin, id).await?.wanting_release(&history.location.id).cloned()),
        None => Ok(None),
    }
}

/// When becket first saw a release locked. The lock's own time comes from another machine's clock, and may be ahead.
#[derive(Default)]
pub(crate) struct LockTimer(Option<Box<(ReleaseId, Instant)>>);

impl LockTimer {
    /// Done unless a helm holds the lock. Helm's lock is just a pending revision, with no holder and no expiry, so it
    /// is respected for `timeout`.
    pub fn wait_for_helm(&mut self, spec: &Spec, history: &History) -> Step {
        let id = &history.location.id;
        // A revision that a becket left pending is no lock. If its HelmChart still wants it, `other_owner` says so.
        let is_lock = |entry: &&HistoryEntry| {
            entry.is_unfinished() && (entry.status() == UNINSTALLING || !entry.is_written_by(entry.label(OWNER)))
        };
        let seen_at = self.0.take_if(|timer| timer.0 == *id).map(|timer| timer.1);
        let Some(lock) = history.newest().filter(is_lock) else { return Step::DONE };
        let seen_at = self.0.insert(Box::new((id.clone(), seen_at.unwrap_or_else(Instant::now)))).1;
        if now().saturating_sub(lock.changed_at()) > spec.timeout_seconds() || seen_at.elapsed() > spec.timeout {
            return Step::DONE;
        }
        let message = format!(
            "revision {} is {}; another helm may be at work, so becket waits for it, up to `timeout`",
            lock.number,
            lock.status()
        );
        NotReady::new(Reason::Locked, message, Retry::After(POLL)).into()
    }
}
