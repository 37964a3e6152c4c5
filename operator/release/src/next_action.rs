//! What to do in each state. This is the only place that decides to start an operation, or what `failurePolicy` means.
//! Everything here is pure.

use becket_api::FailurePolicy;
use becket_apply::Trigger;
use becket_store::OperationKind;

use crate::state::{Divergence, Existing, ReleaseState};

/// `converge.rs` says which function under `actions` carries out each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Wait,
    /// Remove the finalizer and the record, and leave the release to the other controller.
    HandBack,
    /// After the grace period: uninstall, hand over or orphan the release.
    Uninstall,
    /// Empty the record, so that the release is adopted anew.
    ForgetRecord,
    /// Take up the objects that a deleted HelmChart of this name disowned.
    Reclaim,
    /// The same, where they were uninstalled: start a reinstall from the record.
    ReclaimAndReinstall,
    /// Start the operation that brings the record's revision back after a manual `helm` command.
    Undo(OperationKind),
    /// Write the deployed revision's Secret again.
    RewriteRevision,
    /// Render the new input, and start this operation for it.
    Deploy(OperationKind),
    /// Render the new input. Adopt the release as it stands if it matches, and otherwise start an upgrade.
    AdoptOrUpgrade,
    /// Start a reinstall, if dry runs show that it is safe. Its pre-install hooks run before anything is deleted.
    Reinstall,
    /// The second half of a reinstall: make the dry runs again, then delete the objects and create them.
    Recreate,
    /// Update the rejected objects in place, or else delete and create only those.
    Replace,
    ReplaceInPlace,
    /// Delete nothing, and report the invalid patch. An operation fails.
    ReportInvalidPatch,
    /// Update the rejected objects in place where that works, and leave the reinstall for the window.
    AwaitWindow,
    RollBack,
    /// Start the rollback that the annotation asks for.
    RollBackAsRequested,
    /// Continue a failed operation, and run its failed hooks again.
    Retry,
    /// Leave a failed operation for a later reconcile.
    AwaitRetry,
    /// Leave a failed hook until the input changes.
    Abort,
    /// Take the operation as far as it can go: lock, pre hooks, apply, health, post hooks, commit.
    Continue,
    CorrectDrift,
}

/// How the desired release compares with the input that was last acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DesiredState {
    Unchanged,
    /// Unchanged, but `becket sync` asks for another try.
    SyncRequested,
    /// New input is ready.
    Ready,
    /// The chart is being downloaded.
    Fetching,
    /// The input cannot be read or deployed. What is deployed is still repaired.
    Blocked,
}

/// A HelmChart's `failurePolicy`, and what limits it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Policy {
    pub failure_policy: FailurePolicy,
    /// The HelmChart sets `bootstrap`, or becket runs with `--no-reinstall`.
    pub must_stay_up: bool,
    /// becket runs from this release.
    pub is_own_release: bool,
    /// The window is closed, and no operation has begun.
    pub must_await_window: bool,
    /// The HelmChart is held, and its upgrade has not changed any object yet.
    pub must_await_resume: bool,
}

pub(crate) fn next_action(state: ReleaseState, desired: DesiredState, policy: Policy, trigger: Trigger) -> Action {
    use ReleaseState as State;
    match state {
        State::Unmanaged => Action::HandBack,
        State::Deleting => Action::Uninstall,
        State::Suspended | State::InvalidSpec | State::Conflict | State::Locked | State::Absent => Action::Wait,
        State::RecordOutdated => Action::ForgetRecord,
        // What the deleted HelmChart had comes back only once the new one is known to want the same.
        State::Disowned { .. } if !matches!(desired, DesiredState::Unchanged | DesiredState::SyncRequested) => {
            Action::Wait
        }
        State::Disowned { is_uninstalled: true } => Action::ReclaimAndReinstall,
        State::Disowned { is_uninstalled: false } => Action::Reclaim,
        State::Diverged(Divergence::ChangedByHelm) => Action::Undo(OperationKind::Restore),
        State::Diverged(Divergence::Uninstalled) => Action::Undo(OperationKind::Reinstall),
        State::Diverged(Divergence::RevisionDamaged) => Action::RewriteRevision,
        State::RollbackRequested => Action::RollBackAsRequested,
        State::OutOfDate(Existing::Nothing) => Action::Deploy(OperationKind::Install),
        State::OutOfDate(Existing::UnknownRelease) => Action::AdoptOrUpgrade,
        State::OutOfDate(Existing::Release) => Action::Deploy(OperationKind::Upgrade),
        State::OutOfDate(Existing::Remains) => Action::Deploy(OperationKind::Reinstall),
        State::InvalidPatch { is_reinstalling } => match policy.failure_policy {
            // If becket deleted part of its own release, it might not live to create it again.
            FailurePolicy::Reinstall | FailurePolicy::Replace if policy.is_own_release => Action::ReplaceInPlace,
            FailurePolicy::Reinstall if policy.must_stay_up => Action::Replace,
            FailurePolicy::Reinstall if is_reinstalling => Action::Recreate,
            FailurePolicy::Reinstall if policy.must_await_window => Action::AwaitWindow,
            FailurePolicy::Reinstall => Action::Reinstall,
            FailurePolicy::Replace => Action::Replace,
            FailurePolicy::Rollback | FailurePolicy::Abort | FailurePolicy::Retry => Action::ReportInvalidPatch,
        },
        State::Failed { has_failed_hook, can_roll_back } => match policy.failure_policy {
            FailurePolicy::Rollback if can_roll_back => Action::RollBack,
            _ if policy.must_await_resume => Action::AwaitRetry,
            // The chart that is on its way may be the correction, and a retry would run the faulty hooks again.
            _ if desired == DesiredState::Fetching => Action::AwaitRetry,
            _ if !has_failed_hook || desired == DesiredState::SyncRequested => Action::Retry,
            FailurePolicy::Abort => Action::Abort,
            // Otherwise each edit of an object would run the hook again, whatever the backoff.
            _ if trigger == Trigger::ObjectChanged => Action::AwaitRetry,
            FailurePolicy::Reinstall | FailurePolicy::Replace | FailurePolicy::Rollback | FailurePolicy::Retry => {
                Action::Retry
            }
        },
        State::Pending { .. } => Action::Continue,
        State::Deployed => Action::CorrectDrift,
    }
}

impl Policy {
    /// Whether a failed upgrade may be rolled back. If so, what holds data is pruned only after health, hooks and tests.
    pub fn may_roll_back(self) -> bool {
        match self.failure_policy {
            FailurePolicy::Rollback => true,
            FailurePolicy::Reinstall | FailurePolicy::Replace | FailurePolicy::Abort | FailurePolicy::Retry => false,
        }
    }
}

#[cfg(test)]
mod tests;
