//! What makes a change wait although its input is ready: `becket hold`, and the window.

use std::time::Duration;

use becket_api::Reason;
use becket_apply::{NotReady, Retry, Step};
use becket_plan::json::text;
use becket_store::{Operation, OperationKind, Phase, Record, Revision};
use jiff::Timestamp;

use crate::context::ReleaseContext;
use crate::desired::NewInput;
use crate::storage::same_values;

/// A timer does not follow the clock when that is set, so a long wait is taken in steps.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Done if the upgrade to this input may start now.
pub(crate) fn wait_to_upgrade(cx: &ReleaseContext<'_>, record: &Record, input: &NewInput) -> Step {
    let upgrade = || match record.release.deployed.as_ref() {
        Some(deployed) => format!("an upgrade ({})", cause(deployed, input)),
        None => format!("an upgrade to {}", input.digests.version),
    };
    match closed_window(cx) {
        _ if cx.spec.is_held => cx.hold(format!("{} is held until `becket resume`", upgrade()), Retry::OnChange),
        Some((until, retry)) => cx.hold(format!("{} waits {until}", upgrade()), retry),
        None => Step::DONE,
    }
}

/// An upgrade that has begun to change objects must finish, or the release would stay half upgraded.
pub(crate) fn stops_retry(cx: &ReleaseContext<'_>, record: &Record) -> bool {
    let is_untouched = |one: &Operation| one.kind == OperationKind::Upgrade && one.phase == Phase::PreHooks;
    cx.spec.is_held && record.release.operation.as_ref().is_some_and(is_untouched)
}

/// What to report of a reinstall that is due, while the window is closed.
pub(crate) fn reinstall_waits(cx: &ReleaseContext<'_>, rejection: &str) -> Option<NotReady> {
    let (until, retry) = closed_window(cx)?;
    Some(NotReady::new(Reason::Held, format!("a reinstall waits {until}, and is needed because {rejection}"), retry))
}

pub(crate) fn is_window_closed(cx: &ReleaseContext<'_>) -> bool {
    closed_window(cx).is_some()
}

fn closed_window(cx: &ReleaseContext<'_>) -> Option<(String, Retry)> {
    let now = Timestamp::now();
    let opening = cx.spec.window.as_ref().unwrap_or(&cx.shared.settings.window).closed_until(now)?;
    let left = opening.timestamp().duration_since(now).unsigned_abs().min(LONGEST_WAIT);
    Some((format!("for the window, which opens at {}", opening.strftime("%Y-%m-%d %H:%M %Z")), Retry::After(left)))
}

/// How the input differs from that of an earlier revision. It names no value.
pub(crate) fn cause(before: &Revision, input: &NewInput) -> String {
    let (old, new) = (text(&before.rendering.metadata, "/version"), input.digests.version.as_str());
    let has_new_archive = before.input.archive != input.digests.archive;
    let changes = [
        (old != new).then(|| format!("the chart goes from {old} to {new}")),
        (old == new && has_new_archive).then(|| "the chart's content changes".to_owned()),
        (!same_values(&before.rendering.config, &input.values.all.to_json())).then(|| "the values change".to_owned()),
    ];
    match changes.into_iter().flatten().collect::<Vec<_>>().join(", and ") {
        cause if !cause.is_empty() => cause,
        _ if before.input.content == input.digests.content => "the cluster's version or APIs have changed".into(),
        _ => "the chart's files or the options change".into(),
    }
}
