//! The loop of one reconcile: name the release's state, choose an action, run it, and look again.

use std::mem::{Discriminant, discriminant};

use becket_api::Reason;
use becket_apply::{GraceTimer, NotReady, Retry, Step, Trigger, done};
use becket_store::{OperationKind, Record, StoredRecord};

use crate::actions::deploy::Prepared;
use crate::actions::drift::{Finish, ObjectsToCheck, Rejected};
use crate::actions::{adopt, deploy, drift, fail, operation, remediate, restore, rollback};
use crate::context::ReleaseContext;
use crate::desired::{self, Desired, NewInput, Timers};
use crate::error::{Error, Result};
use crate::memory::ReleaseMemory;
use crate::next_action::{Action, Policy, next_action};
use crate::observe::read_history;
use crate::state::{Facts, HistoryFacts, classify};
use crate::storage::HelmStorage;
use crate::{crds, hold, hooks};

/// What one action leaves for the next.
struct Progress {
    storage: HelmStorage,
    history: HistoryFacts,
    desired: Desired,
    has_rollback_request: bool,
    /// New input, or a rollback, waits for the operation's hook.
    is_input_held: bool,
    to_check: ObjectsToCheck,
    /// Whether the chart's `crds/` are still to be checked.
    must_check_crds: bool,
    prepared: Option<Prepared>,
    rejected: Option<Box<Rejected>>,
    /// The actions that have run. Only `start_over` lets one run again, so a bad chart cannot make the loop spin.
    done: Vec<Discriminant<Action>>,
    not_ready: Vec<NotReady>,
}

/// Takes the release as far as it can go now. Returns all that keeps it from being Ready.
pub(crate) async fn converge(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    trigger: Trigger,
) -> Result<Vec<NotReady>> {
    if record.release.latest().is_none() {
        restore::reclaim(record);
    }
    let mut storage = HelmStorage::default();
    let (history, obstacle) = read_history(cx, record, &mut storage, &mut memory.lock).await?;
    rollback::end_if_withdrawn(cx.spec, &mut record.release);
    let desired = match obstacle {
        None if !history.is_record_outdated => find_desired(cx, record, &mut storage, memory).await,
        _ => Desired::UNCHANGED,
    };
    let has_rollback_request = rollback::is_requested(cx.spec, record);
    let is_input_held = match record.release.operation.as_ref().and_then(|one| one.revision.awaited_hook()) {
        Some(hook) if has_rollback_request || matches!(desired, Desired::Ready(_)) => {
            hooks::has_started(cx.admin, &memory.hook, hook).await?
        }
        _ => false,
    };
    let mut progress = Progress {
        storage,
        history,
        desired,
        has_rollback_request,
        is_input_held,
        to_check: cx.tracker.dirty_keys().map_or(ObjectsToCheck::All, ObjectsToCheck::Only),
        must_check_crds: trigger != Trigger::ObjectChanged,
        prepared: None,
        rejected: None,
        done: Vec::new(),
        not_ready: Vec::new(),
    };
    loop {
        let target = match &progress.desired {
            Desired::Ready(input) if !progress.is_input_held => Some(&input.target),
            _ => None,
        };
        let (history, has_invalid_patch) = (&progress.history, progress.rejected.is_some());
        let (owner_id, has_rollback_request) =
            (&cx.identity.id, progress.has_rollback_request && !progress.is_input_held);
        let state = classify(&Facts { owner_id, record, history, target, has_invalid_patch, has_rollback_request });
        let cx = &record.release.latest().map_or_else(|| cx.clone(), |latest| cx.for_revision(latest));
        let must_await_window = has_invalid_patch && record.release.operation.is_none() && hold::is_window_closed(cx);
        let policy = Policy { must_await_window, must_await_resume: hold::stops_retry(cx, record), ..cx.policy() };
        let action = next_action(state, progress.desired.state(), policy, trigger);
        if progress.done.contains(&discriminant(&action)) {
            break;
        }
        progress.done.push(discriminant(&action));
        tracing::debug!(?trigger, ?state, ?action, "reconciling");
        Box::pin(run(cx, action, record, memory, &mut progress)).await?;
    }
    if let Some(obstacle) = obstacle {
        return Ok(vec![obstacle]);
    }
    Box::pin(conclude(cx, record, memory, progress)).await
}

/// While a rollback is asked for, the input is not even read. If the rollback cannot start, the input that it was meant
/// to stop must not be deployed in its place.
async fn find_desired(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    memory: &mut ReleaseMemory,
) -> Desired {
    if rollback::is_requested(cx.spec, record) {
        return Desired::UNCHANGED;
    }
    let timers = Timers { grace: &mut memory.grace, lock: &mut memory.lock };
    Box::pin(desired::find(cx, record, storage, &mut memory.input, timers)).await
}

/// An error here ends the reconcile. What only holds up the input or the operation goes into `progress` instead.
async fn run(
    cx: &ReleaseContext<'_>,
    action: Action,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    progress: &mut Progress,
) -> Result<()> {
    match action {
        // `reconcile` runs the last two itself, as they need no input and no history.
        Action::Wait | Action::HandBack | Action::Uninstall => {}
        Action::ForgetRecord => {
            tracing::warn!(owner = %cx.owner, "the record is older than the release, so the release is adopted anew");
            record.forget_outdated();
            memory.input.note_trigger(Trigger::Retry);
            progress.desired = find_desired(cx, record, &mut progress.storage, memory).await;
            progress.has_rollback_request = rollback::is_requested(cx.spec, record);
            progress.start_over();
        }
        Action::Reclaim => restore::reclaim(record),
        Action::ReclaimAndReinstall => {
            restore::reclaim_and_reinstall(record);
            progress.start_over();
        }
        Action::Undo(kind) => {
            restore::undo(cx, record, &mut progress.storage, kind, progress.history.newest.as_ref()).await?;
            progress.start_over();
        }
        Action::RewriteRevision => {
            restore::rewrite_revision(cx, record, &mut progress.storage).await?;
            progress.history = HistoryFacts::default();
        }
        Action::Deploy(kind) => take_input(cx, record, memory, progress, kind, false).await,
        Action::AdoptOrUpgrade => take_input(cx, record, memory, progress, OperationKind::Upgrade, true).await,
        Action::Reinstall
        | Action::Recreate
        | Action::Replace
        | Action::ReplaceInPlace
        | Action::AwaitWindow
        | Action::ReportInvalidPatch => {
            let mut rejected = progress.rejected.take().ok_or_else(Error::internal)?;
            match action {
                Action::Reinstall => remediate::reinstall(cx, record, &mut rejected).await,
                Action::Recreate => remediate::recreate(cx, record, &mut memory.backoffs, &mut rejected).await?,
                Action::Replace => remediate::replace(cx, record, &mut memory.backoffs, &mut rejected).await?,
                Action::ReplaceInPlace => remediate::replace_in_place(cx, record, &mut rejected).await,
                Action::AwaitWindow => {
                    if let Some(waiting) = remediate::await_window(cx, record, &mut rejected).await {
                        progress.not_ready.extend(rejected.applied.take_not_ready().into_iter().chain([waiting]));
                        return Ok(());
                    }
                }
                _ => {}
            }
            after_remediation(cx, record, progress, *rejected).await?;
        }
        Action::RollBack => {
            restore::roll_back(cx, record).await?;
            progress.start_over();
            progress.not_ready.clear();
        }
        Action::RollBackAsRequested => take_rollback_request(cx, record, memory, progress).await,
        Action::Abort | Action::AwaitRetry => {
            let failure = record.release.operation.as_ref().and_then(|operation| operation.failure.as_ref());
            let retry = if action == Action::Abort { Retry::OnChange } else { Retry::Backoff };
            progress.not_ready = failure.map(|failure| NotReady::stored(failure, retry)).into_iter().collect();
            if hold::stops_retry(cx, record) {
                let message = "the next attempt is held until `becket resume`";
                progress.not_ready.push(NotReady::new(Reason::Held, message, retry));
            }
        }
        Action::Retry | Action::Continue => {
            if let Some(revision) = record.release.latest_mut().filter(|_| action == Action::Retry) {
                hooks::forget_failed_events(&mut revision.hook_runs);
            }
            // An attempt that fails now is retried by a later reconcile, after the backoff.
            progress.done.extend([Action::Retry, Action::Continue].iter().map(discriminant));
            check_crds(cx, record, progress).await;
            let Progress { storage, to_check, prepared, .. } = progress;
            let finish = operation::advance(cx, record, storage, memory, to_check, prepared.take()).await;
            progress.note(finish);
            // The operation has written to the history, and whatever helm does next triggers another reconcile.
            progress.history = HistoryFacts::default();
            progress.is_input_held &= record.release.latest().is_some_and(|latest| latest.awaited_hook().is_some());
        }
        Action::CorrectDrift => {
            check_crds(cx, record, progress).await;
            let finish = drift::correct_drift(cx, record, memory, &mut progress.to_check).await;
            progress.note(finish);
        }
    }
    Ok(())
}

impl Progress {
    /// For after an operation has been started or a patch remediated: all objects are to be applied again.
    fn start_over(&mut self) {
        (self.history, self.to_check) = (HistoryFacts::default(), ObjectsToCheck::All);
        let applying = [Action::Continue, Action::Retry, Action::CorrectDrift].each_ref().map(discriminant);
        self.done.retain(|action| !applying.contains(action));
    }

    /// For after a new revision has become the record's latest.
    fn begin_revision(&mut self, memory: &mut ReleaseMemory, prepared: Option<Prepared>) {
        memory.backoffs = Default::default();
        memory.hook.stop();
        self.start_over();
        (self.prepared, self.must_check_crds) = (prepared, true);
        // A patch of the abandoned revision says nothing about this one.
        self.rejected = None;
        self.not_ready.clear();
    }

    fn note(&mut self, finish: Result<Finish>) {
        match finish {
            Ok(Finish::Done(remarks)) => self.not_ready.extend(remarks),
            Ok(Finish::Waiting(waiting)) => self.not_ready.push(waiting),
            Ok(Finish::InvalidPatch(rejected)) => self.rejected = Some(rejected),
            Err(error) => self.not_ready.push(error.not_ready()),
        }
    }
}

/// Deploys or adopts the new input. If that cannot be done the input is blocked, and what is deployed is still repaired.
async fn take_input(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    memory: &mut ReleaseMemory,
    progress: &mut Progress,
    kind: OperationKind,
    may_adopt: bool,
) {
    let Desired::Ready(input) = std::mem::replace(&mut progress.desired, Desired::UNCHANGED) else { return };
    match start_or_adopt(cx, record, &mut progress.storage, &mut memory.grace, &input, kind, may_adopt).await {
        Ok(Step::Done(prepared)) => {
            restore::reclaim(record);
            record.await_release(None);
            memory.input.note_deployed();
            progress.begin_revision(memory, prepared);
        }
        Ok(Step::Waiting(waiting)) => progress.desired = Desired::Blocked(waiting),
        Err(error) => progress.desired = Desired::Blocked(error.not_ready()),
    }
}

/// Starts the rollback. If that cannot be done, what is deployed is still repaired.
async fn take_rollback_request(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    memory: &mut ReleaseMemory,
    progress: &mut Progress,
) {
    progress.has_rollback_request = false;
    match rollback::start(cx, record, &mut progress.storage, &mut memory.grace).await {
        Ok(Step::Done(prepared)) => {
            progress.begin_revision(memory, Some(prepared));
            // The input has not been read, and may have changed too.
            cx.tracker.waker()();
        }
        Ok(Step::Waiting(waiting)) => progress.desired = Desired::Blocked(waiting),
        Err(error) if error.reason().is_failure() => {
            let request = cx.spec.rollback.as_deref().unwrap_or_default();
            let message = format!("{error}; `becket resume` withdraws the request {request}");
            progress.desired = Desired::Blocked(NotReady::new(Reason::RollbackRefused, message, Retry::Backoff));
        }
        Err(error) => progress.desired = Desired::Blocked(error.not_ready()),
    }
}

/// Done with `None` if the release was adopted.
async fn start_or_adopt(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    grace: &mut GraceTimer,
    input: &NewInput,
    kind: OperationKind,
    may_adopt: bool,
) -> Result<Step<Option<Prepared>>> {
    // To the application, a release that gets another name is upgraded too.
    let is_running = kind == OperationKind::Upgrade || (record.release.deployed.is_some() && !record.is_disowned);
    if is_running && !may_adopt {
        done!(hold::wait_to_upgrade(cx, record, input));
    }
    let rendered = done!(deploy::render(cx, record, storage, grace, input, kind).await?);
    if may_adopt {
        if adopt::adopt(cx, record, storage, input, &rendered).await? {
            return Ok(Step::Done(None));
        }
        done!(hold::wait_to_upgrade(cx, record, input));
    }
    Ok(Step::Done(Some(deploy::start(cx, record, storage, input.found.as_ref(), kind, rendered).await?)))
}

/// If every object is applied now, the interrupted action goes on. Otherwise the operation, if there is one, has failed.
async fn after_remediation(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    progress: &mut Progress,
    rejected: Rejected,
) -> Result<()> {
    let Rejected { objects, mut applied, .. } = rejected;
    let drift = applied.drift();
    match applied.result() {
        Ok(Step::Done(())) => progress.start_over(),
        Ok(Step::Waiting(waiting)) => progress.not_ready.push(waiting),
        Err(error) => {
            fail::mark_failed(cx, record, &mut progress.storage, &objects, &error.not_ready()).await?;
            progress.not_ready.extend([error.not_ready()].into_iter().chain(drift));
        }
    }
    Ok(())
}

/// Brings back the chart's `crds/` before its objects are applied, as those may need them.
async fn check_crds(cx: &ReleaseContext<'_>, record: &Record, progress: &mut Progress) {
    if std::mem::take(&mut progress.must_check_crds) {
        match crds::restore(cx, record).await {
            Ok(Step::Done(false)) => {}
            // The resources of a deleted CRD have gone with it.
            Ok(Step::Done(true)) => progress.to_check = ObjectsToCheck::All,
            Ok(Step::Waiting(waiting)) => progress.not_ready.push(waiting),
            Err(error) => progress.not_ready.push(error.not_ready()),
        }
    }
}

/// Deals with what the loop has left, and gathers what is to be reported.
async fn conclude(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    mut progress: Progress,
) -> Result<Vec<NotReady>> {
    // A patch that is still invalid after its remediation is only reported.
    if let Some(rejected) = progress.rejected.take() {
        after_remediation(cx, record, &mut progress, *rejected).await?;
    }
    // After a failed request another helm may be at work, and a repair would work against it.
    let has_api_error = progress.not_ready.iter().any(|one| one.reason == Reason::ApiError);
    if record.release.operation.is_some() && !record.is_disowned && !has_api_error && !progress.to_check.is_empty() {
        check_crds(cx, record, &mut progress).await;
        drift::correct_drift_meanwhile(cx, record, memory).await?;
    }
    if progress.has_rollback_request || matches!(progress.desired, Desired::Ready(_)) {
        // The end of the hook triggers the next reconcile.
        let hook =
            record.release.latest().and_then(|latest| latest.awaited_hook()).map(|key| format!("the hook {key}"));
        let waiting = if progress.has_rollback_request { "rollback" } else { "new input" };
        let message = format!("the {waiting} waits for {} to finish", hook.as_deref().unwrap_or("the operation"));
        progress.desired = Desired::Blocked(NotReady::new(Reason::Progressing, message, Retry::Backoff));
    }
    memory.input.remember(cx, &progress.desired);
    let rolled_back = record.release.rolled_back.as_ref().map(|one| NotReady::stored(&one.failure, Retry::OnChange));
    Ok(progress.desired.not_ready().cloned().into_iter().chain(progress.not_ready).chain(rolled_back).collect())
}
