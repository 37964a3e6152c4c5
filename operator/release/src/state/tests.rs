use becket_api::names::{OWNER, REVISION};
use becket_api::{Driver, Reason};
use becket_plan::ReleaseId;
use becket_store::{Failure, HookRun, Operation, Revision};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::ReleaseState::*;
use super::*;

const ME: &str = "me";

fn location(name: &str) -> StorageLocation {
    StorageLocation { id: ReleaseId { namespace: "apps".into(), name: name.into() }, driver: Driver::Secret }
}

fn revision(number: u32) -> Revision {
    let (input, capabilities_used, rendering, first_deployed, last_deployed, description, hook_runs) =
        Default::default();
    let location = location("web");
    Revision {
        location,
        number,
        input,
        capabilities_used,
        rendering,
        first_deployed,
        last_deployed,
        description,
        hook_runs,
        cause: String::new(),
        source_revision: None,
    }
}

/// A release, built up step by step from nothing.
#[derive(Default)]
struct Case {
    record: Record,
    history: HistoryFacts,
    target: Option<TargetFacts>,
    has_invalid_patch: bool,
}

impl Case {
    fn deployed() -> Self {
        Self::default().with(|case| case.record.release.deployed = Some(revision(1))).newest(1, "deployed", 1)
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// `labelled` is the revision that becket's label names. helm copies that label to the revisions that it makes.
    fn newest(self, number: u32, status: &str, labelled: u32) -> Self {
        let labels =
            [("status", status), (OWNER, ME), (REVISION, &labelled.to_string())].map(|(a, b)| (a.into(), b.into()));
        let metadata = ObjectMeta { labels: Some(labels.into()), ..ObjectMeta::default() };
        self.with(|case| case.history.newest = Some(HistoryEntry { number, metadata }))
    }

    fn no_history(self) -> Self {
        self.with(|case| (case.history.newest, case.history.is_damaged) = (None, true))
    }

    fn operation(self, kind: OperationKind) -> Self {
        self.with(|case| case.record.release.operation = Some(Operation::new(kind, revision(2))))
    }

    fn edit_operation(self, change: impl FnOnce(&mut Operation)) -> Self {
        self.with(|case| change(case.record.release.operation.as_mut().unwrap()))
    }

    fn failed(self) -> Self {
        self.edit_operation(|one| one.failure = Some(Failure { reason: Reason::ApplyFailed, message: String::new() }))
    }

    fn hook(self, phase: HookPhase) -> Self {
        let (hook, event, started_at, completed_at, awaited, is_skipped) = Default::default();
        let run = HookRun { hook, event, phase, started_at, completed_at, awaited, is_skipped };
        self.edit_operation(|one| one.revision.hook_runs.push(run))
    }

    fn input(self, name: &str, has_unknown_release: bool) -> Self {
        let is_empty = self.history.newest.is_none() && !has_unknown_release;
        self.with(|case| case.target = Some(TargetFacts { location: location(name), has_unknown_release, is_empty }))
    }

    fn disowned(self) -> Self {
        self.with(|case| case.record.disown())
    }

    fn invalid_patch(self) -> Self {
        self.with(|case| case.has_invalid_patch = true)
    }
}

#[test]
fn the_helm_chart_alone_decides_the_first_four_states() {
    for (is_managed, is_deleting, is_suspended, has_valid_spec, expected) in [
        (false, true, true, false, Some(Unmanaged)),
        (true, true, true, false, Some(Deleting)),
        (true, false, true, false, Some(Suspended)),
        (true, false, false, false, Some(InvalidSpec)),
        (true, false, false, true, None),
    ] {
        assert_eq!(
            classify_resource(ResourceFacts { is_managed, is_deleting, is_suspended, has_valid_spec }),
            expected
        );
    }
}

#[test]
fn the_record_and_the_history_decide_the_others() {
    use Divergence::{ChangedByHelm, RevisionDamaged, Uninstalled};
    use OperationKind::{Install, Reinstall, Upgrade};
    let (nothing, deployed) = (Case::default, Case::deployed);
    let upgrading = || deployed().operation(Upgrade).newest(2, "pending-upgrade", 2);
    let failed = |has_failed_hook, can_roll_back| Failed { has_failed_hook, can_roll_back };
    let applying = |operation: &mut Operation| operation.phase = Phase::Applying;
    let cases = [
        ("nothing", nothing(), Absent),
        ("at rest", deployed(), Deployed),
        ("another owner", deployed().input("web", false).with(|case| case.history.has_other_owner = true), Conflict),
        ("a live helm", deployed().newest(2, "pending-upgrade", 1).with(|case| case.history.is_locked = true), Locked),
        ("a dead helm", deployed().newest(2, "pending-upgrade", 1), Diverged(ChangedByHelm)),
        ("helm upgrade", deployed().newest(2, "deployed", 1), Diverged(ChangedByHelm)),
        ("helm upgrade, then input", deployed().newest(2, "deployed", 1).input("web", false), Diverged(ChangedByHelm)),
        ("helm took the number", upgrading().newest(2, "deployed", 1), Diverged(ChangedByHelm)),
        ("half uninstalled", deployed().newest(1, "uninstalling", 1), Diverged(ChangedByHelm)),
        ("uninstalled, history kept", deployed().newest(1, "uninstalled", 1), Diverged(Uninstalled)),
        ("uninstalled", deployed().no_history().with(|case| case.history.is_uninstalled = true), Diverged(Uninstalled)),
        ("the Secret deleted", deployed().no_history(), Diverged(RevisionDamaged)),
        ("the Secret edited", deployed().with(|case| case.history.is_damaged = true), Diverged(RevisionDamaged)),
        ("created again", deployed().disowned(), Disowned { is_uninstalled: false }),
        ("created again after keepData", deployed().no_history().disowned(), Disowned { is_uninstalled: true }),
        ("that, with new input", deployed().no_history().disowned().input("web", false), OutOfDate(Existing::Remains)),
        ("first input", nothing().input("web", false), OutOfDate(Existing::Nothing)),
        ("input over helm's release", nothing().input("web", true), OutOfDate(Existing::UnknownRelease)),
        ("new input", deployed().input("web", false), OutOfDate(Existing::Release)),
        ("new input after a failure", upgrading().failed().input("web", false), OutOfDate(Existing::Release)),
        ("a new name", deployed().input("other", false), OutOfDate(Existing::Nothing)),
        ("a new name that is taken", deployed().input("other", true), OutOfDate(Existing::Release)),
        (
            "input after a failed install",
            nothing().operation(Install).input("web", false),
            OutOfDate(Existing::Nothing),
        ),
        ("input before a reinstall", deployed().operation(Reinstall).input("web", false), OutOfDate(Existing::Remains)),
        ("drift no patch repairs", deployed().invalid_patch(), InvalidPatch { is_reinstalling: false }),
        ("the same in a retry", upgrading().failed().invalid_patch(), InvalidPatch { is_reinstalling: false }),
        (
            "the same in a reinstall",
            deployed().operation(Reinstall).invalid_patch(),
            InvalidPatch { is_reinstalling: true },
        ),
        ("not locked yet", deployed().operation(Upgrade), Pending { operation: Upgrade, phase: Phase::PreHooks }),
        ("applying", upgrading().edit_operation(applying), Pending { operation: Upgrade, phase: Phase::Applying }),
        ("a failed upgrade", upgrading().failed(), failed(false, true)),
        ("a failed hook", upgrading().hook(HookPhase::Failed).failed(), failed(true, true)),
        ("a hook being retried", upgrading().hook(HookPhase::Running).failed(), failed(false, true)),
        ("a failed install", nothing().operation(Install).failed(), failed(false, false)),
        ("a failed reinstall", deployed().operation(Reinstall).failed(), failed(false, false)),
        (
            "a failed upgrade under a new name",
            upgrading().failed().edit_operation(|one| one.revision.location = location("other")),
            failed(false, false),
        ),
    ];
    for (name, Case { record, history, target, has_invalid_patch }, expected) in cases {
        let facts = Facts {
            owner_id: ME,
            record: &record,
            history: &history,
            target: target.as_ref(),
            has_invalid_patch,
            has_rollback_request: false,
        };
        assert_eq!(classify(&facts), expected, "{name}");
    }
}
