//! One reconcile of one owner: hands it to the reconciler of its kind, and reports the outcome.

use std::panic::AssertUnwindSafe;

use becket_api::{HelmChart, Reason};
use becket_apply::redact::{LONGEST_CONDITION, Secrets};
use becket_apply::{Context, Error, GraceTimer, Limits, Note, Outcome, Report, Tracker, Trigger, inputs};
use becket_plan::{Owner, OwnerKind};
use becket_release::ReleaseMemory;
use futures::FutureExt;
use tracing::Instrument;

use crate::addon::{self, AddonMemory};
use crate::controller::Controller;
use crate::events::Reporter;
use crate::queue::{Completion, Request};
use crate::status::StatusWriter;
use crate::tracker::OwnerTracker;

/// What an owner's reconciler keeps in memory between reconciles.
pub(crate) enum OwnerMemory {
    Addon(AddonMemory),
    HelmChart(Box<ReleaseMemory>),
}

pub(crate) struct Reconciled {
    /// Secret values are masked in its message.
    pub outcome: Outcome,
    /// As it was at the end.
    pub trigger: Trigger,
    /// With no `requeue_at`, which is for the caller to choose.
    pub completion: Completion,
    pub notes: Vec<Note>,
}

impl OwnerMemory {
    pub fn new(kind: OwnerKind) -> Self {
        match kind {
            OwnerKind::Addon => Self::Addon(AddonMemory::default()),
            OwnerKind::HelmChart => Self::HelmChart(Box::default()),
        }
    }

    pub fn grace(&mut self) -> &mut GraceTimer {
        match self {
            Self::Addon(memory) => &mut memory.grace,
            Self::HelmChart(memory) => &mut memory.grace,
        }
    }

    /// For an owner that is Ready. Otherwise each one that was ever repaired would hold a KiB more.
    pub fn forget_old_repairs(&mut self) {
        match self {
            Self::Addon(memory) => {
                memory.backoffs.forget_expired();
                memory.k3s.forget_expired();
            }
            Self::HelmChart(memory) => memory.backoffs.forget_expired(),
        }
    }
}

/// `secrets` gathers the secret values that the reconcile comes across.
pub(crate) async fn reconcile(
    controller: &Controller,
    owner: &Owner,
    request: Request,
    memory: &mut OwnerMemory,
    secrets: &Secrets,
    limits: &dyn Limits,
) -> Reconciled {
    let span = tracing::debug_span!("reconcile", %owner);
    let tracker = OwnerTracker::new(controller, owner, request);
    let (reporter, messages) = Reporter::new(controller, owner);
    let mut status = StatusWriter::new(controller, owner, &tracker);
    let steps = async {
        let reporter = reporter;
        let cx = tracker.context(&reporter, secrets, limits);
        let caught = AssertUnwindSafe(dispatch(&cx, controller, &reporter, memory)).catch_unwind().await;
        caught.unwrap_or(Err(Error::Internal)).unwrap_or_else(|error| error.not_ready().into())
    };
    let (mut report, notes) = futures::future::join(steps, status.follow(messages)).instrument(span.clone()).await;
    // Any message can quote a server, a chart or a file.
    if let Outcome::Waiting(not_ready) | Outcome::Failed(not_ready) = &mut report.outcome {
        not_ready.message = secrets.mask(&not_ready.message, LONGEST_CONDITION);
    }
    let reason = status.conclude(&report).instrument(span).await.unwrap_or_else(|error| {
        tracing::warn!(%owner, "cannot write the status: {error}");
        let not_ready = Error::from(error).not_ready();
        let reason = not_ready.reason;
        report.outcome = not_ready.into();
        Some(reason)
    });
    tracker.end();
    let was_cut_short = reason == Some(Reason::ApiError) || matches!(report.outcome, Outcome::Superseded);
    let completion = Completion {
        reason,
        health: status.health(),
        pause: status.pause(),
        requeue_at: None,
        is_pending: was_cut_short
            || report.is_fetching
            || (tracker.awaits_file() && reason == Some(Reason::Progressing)),
        retained: report.retained.as_ref().map(Vec::len),
        has_background_work: report.awaits_hook || report.is_fetching,
        is_fetching: report.is_fetching,
    };
    Reconciled { outcome: report.outcome, trigger: tracker.trigger(), completion, notes }
}

async fn dispatch(
    cx: &Context<'_>,
    controller: &Controller,
    reporter: &Reporter<'_>,
    memory: &mut OwnerMemory,
) -> Result<Report, Error> {
    match memory {
        OwnerMemory::Addon(memory) => Box::pin(addon::reconcile(cx, controller, reporter, memory)).await,
        OwnerMemory::HelmChart(memory) => {
            let is_selected =
                |chart: &HelmChart| controller.selector.matches(&chart.metadata.labels.clone().unwrap_or_default());
            let Some(chart) = inputs::read::<HelmChart>(cx, &cx.owner.name).await?.filter(is_selected) else {
                cx.tracker.note_unrendered(None);
                return Ok(Outcome::Gone.into());
            };
            reporter.report_on(&chart);
            let has_own_crds = controller.crds.has_helm_chart();
            Ok(Box::pin(becket_release::reconcile(cx, &controller.releases, memory, chart, has_own_crds)).await)
        }
    }
}
