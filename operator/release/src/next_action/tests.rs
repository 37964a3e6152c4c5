use becket_store::Phase;

use super::Action::*;
use super::*;
use crate::state::ReleaseState as State;

const POLICIES: [FailurePolicy; 5] = [
    FailurePolicy::Reinstall,
    FailurePolicy::Replace,
    FailurePolicy::Rollback,
    FailurePolicy::Abort,
    FailurePolicy::Retry,
];
const DESIRED: [DesiredState; 5] = [
    DesiredState::Unchanged,
    DesiredState::SyncRequested,
    DesiredState::Ready,
    DesiredState::Fetching,
    DesiredState::Blocked,
];
const TRIGGERS: [Trigger; 3] = [Trigger::InputChanged, Trigger::Retry, Trigger::ObjectChanged];
const KINDS: [OperationKind; 5] = [
    OperationKind::Install,
    OperationKind::Upgrade,
    OperationKind::Rollback,
    OperationKind::Restore,
    OperationKind::Reinstall,
];

fn every_state() -> Vec<State> {
    let mut states = vec![State::Unmanaged, State::Deleting, State::Suspended, State::InvalidSpec, State::Conflict];
    states.extend([State::Locked, State::RecordOutdated, State::Deployed, State::Absent, State::RollbackRequested]);
    states
        .extend([Divergence::ChangedByHelm, Divergence::Uninstalled, Divergence::RevisionDamaged].map(State::Diverged));
    states.extend(
        [Existing::Nothing, Existing::UnknownRelease, Existing::Release, Existing::Remains].map(State::OutOfDate),
    );
    for flag in [false, true] {
        states.extend([State::Disowned { is_uninstalled: flag }, State::InvalidPatch { is_reinstalling: flag }]);
        states.extend([false, true].map(|can_roll_back| State::Failed { has_failed_hook: flag, can_roll_back }));
    }
    for phase in [Phase::PreHooks, Phase::Applying, Phase::PostHooks] {
        states.extend(KINDS.map(|operation| State::Pending { operation, phase }));
    }
    states
}

fn under_each_policy(state: State, desired: DesiredState, limits: Policy, trigger: Trigger) -> [Action; 5] {
    POLICIES.map(|failure_policy| next_action(state, desired, Policy { failure_policy, ..limits }, trigger))
}

/// The columns are `POLICIES`. A new state does not compile until it has a row.
fn expected(state: State) -> [Action; 5] {
    match state {
        State::Unmanaged => [HandBack; 5],
        State::RecordOutdated => [ForgetRecord; 5],
        State::Deleting => [Uninstall; 5],
        State::RollbackRequested => [RollBackAsRequested; 5],
        State::Suspended | State::InvalidSpec | State::Conflict | State::Locked | State::Absent => [Wait; 5],
        State::Disowned { is_uninstalled: false } => [Reclaim; 5],
        State::Disowned { is_uninstalled: true } => [ReclaimAndReinstall; 5],
        State::Diverged(Divergence::ChangedByHelm) => [Undo(OperationKind::Restore); 5],
        State::Diverged(Divergence::Uninstalled) => [Undo(OperationKind::Reinstall); 5],
        State::Diverged(Divergence::RevisionDamaged) => [RewriteRevision; 5],
        State::OutOfDate(Existing::Nothing) => [Deploy(OperationKind::Install); 5],
        State::OutOfDate(Existing::UnknownRelease) => [AdoptOrUpgrade; 5],
        State::OutOfDate(Existing::Release) => [Deploy(OperationKind::Upgrade); 5],
        State::OutOfDate(Existing::Remains) => [Deploy(OperationKind::Reinstall); 5],
        State::InvalidPatch { is_reinstalling: false } => {
            [Reinstall, Replace, ReportInvalidPatch, ReportInvalidPatch, ReportInvalidPatch]
        }
        State::InvalidPatch { is_reinstalling: true } => {
            [Recreate, Replace, ReportInvalidPatch, ReportInvalidPatch, ReportInvalidPatch]
        }
        State::Failed { has_failed_hook: false, can_roll_back: false } => [Retry, Retry, Retry, Retry, Retry],
        State::Failed { has_failed_hook: false, can_roll_back: true } => [Retry, Retry, RollBack, Retry, Retry],
        State::Failed { has_failed_hook: true, can_roll_back: false } => [Retry, Retry, Retry, Abort, Retry],
        State::Failed { has_failed_hook: true, can_roll_back: true } => [Retry, Retry, RollBack, Abort, Retry],
        State::Pending { .. } => [Continue; 5],
        State::Deployed => [CorrectDrift; 5],
    }
}

#[test]
fn every_state_under_every_failure_policy() {
    for state in every_state() {
        for trigger in [Trigger::InputChanged, Trigger::Retry] {
            let actions = under_each_policy(state, DesiredState::Unchanged, Policy::default(), trigger);
            assert_eq!(actions, expected(state), "{state:?}, {trigger:?}");
        }
    }
}

#[test]
fn drift_reruns_no_failed_hook_and_changes_nothing_else() {
    for state in every_state() {
        let mut expected = expected(state);
        if matches!(state, State::Failed { has_failed_hook: true, .. }) {
            expected = expected.map(|action| if action == Retry { AwaitRetry } else { action });
        }
        let actions = under_each_policy(state, DesiredState::Unchanged, Policy::default(), Trigger::ObjectChanged);
        assert_eq!(actions, expected, "{state:?}");
    }
}

#[test]
fn a_sync_reruns_a_failed_hook_even_under_abort() {
    for state in every_state() {
        let expected = expected(state).map(|action| if action == Abort { Retry } else { action });
        assert_eq!(
            under_each_policy(state, DesiredState::SyncRequested, Policy::default(), Trigger::InputChanged),
            expected
        );
    }
}

#[test]
fn input_that_is_held_up_stops_no_repair_but_brings_nothing_disowned_back() {
    for state in every_state() {
        let expected = if matches!(state, State::Disowned { .. }) { [Wait; 5] } else { expected(state) };
        let chosen = |desired| under_each_policy(state, desired, Policy::default(), Trigger::Retry);
        assert_eq!(chosen(DesiredState::Blocked), expected, "{state:?}");
        // A failed operation is not tried again while its correction may be on the way.
        let waits = |action| if matches!(action, Retry | Abort) { AwaitRetry } else { action };
        assert_eq!(chosen(DesiredState::Fetching), expected.map(waits), "{state:?}");
    }
}

#[test]
fn a_release_that_must_stay_up_is_never_reinstalled_and_beckets_own_loses_no_object() {
    let limited = [
        (Policy { must_stay_up: true, ..Policy::default() }, Replace),
        (Policy { is_own_release: true, ..Policy::default() }, ReplaceInPlace),
        (Policy { is_own_release: true, must_stay_up: true, ..Policy::default() }, ReplaceInPlace),
    ];
    for (limits, remedy) in limited {
        for state in [false, true].map(|is_reinstalling| State::InvalidPatch { is_reinstalling }) {
            for (desired, trigger) in DESIRED.into_iter().flat_map(|desired| TRIGGERS.map(|trigger| (desired, trigger)))
            {
                let expected = [remedy, remedy, ReportInvalidPatch, ReportInvalidPatch, ReportInvalidPatch];
                assert_eq!(under_each_policy(state, desired, limits, trigger), expected, "{state:?}, {limits:?}");
            }
        }
    }
}

#[test]
fn a_closed_window_delays_only_the_start_of_a_reinstall() {
    let closed = Policy { must_await_window: true, ..Policy::default() };
    for state in every_state() {
        let expected = expected(state).map(|action| if action == Reinstall { AwaitWindow } else { action });
        assert_eq!(under_each_policy(state, DesiredState::Unchanged, closed, Trigger::Retry), expected, "{state:?}");
    }
}
