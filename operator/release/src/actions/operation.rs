//! Taking an operation from pending to deployed. Each step can be taken again, after a crash or a wait.

use std::time::Duration;

use becket_api::Reason;
use becket_apply::redact::printable;
use becket_apply::{
    Applied, ApplySet, NotReady, Observation, Retry, Step, apply, apply_refused, blockers, done, record,
};
use becket_cluster::gate::Cause;
use becket_plan::{Health, Object, ObjectKey, kinds};
use becket_store::clock::now;
use becket_store::status::FAILED;
use becket_store::{
    EncodedRelease, HistoryEntry, HookPhase, Operation, OperationKind, Phase, Record, ReleaseRecord, StoredRecord,
};

use super::deploy::{Prepared, pending_status};
use super::drift::{Finish, ObjectsToCheck, Rejected};
use super::fail::{LONGEST_DESCRIPTION, mark_failed};
use super::prune::prune;
use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::memory::ReleaseMemory;
use crate::refusals;
use crate::storage::HelmStorage;
use crate::{earlier, hooks, objects};

/// How long a refused object is tried again before its upgrade is rolled back.
const RETRY_SECONDS: i64 = 5;

/// Takes the record's operation as far as it can go now.
pub(crate) async fn advance(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    storage: &mut HelmStorage,
    memory: &mut ReleaseMemory,
    to_check: &mut ObjectsToCheck,
    prepared: Option<Prepared>,
) -> Result<Finish> {
    let Operation { revision, phase, .. } = operation(record)?.clone();
    let cx = &cx.for_revision(&revision);
    let (objects, observation, pending) = match prepared {
        Some(prepared) => (prepared.objects, Some(prepared.observation), Some(prepared.pending)),
        None => (objects::of_revision(cx, &record.inventory, &revision).await?, None, None),
    };
    // While the pre hooks run, the objects may still be those of an owner that is about to go.
    if phase == Phase::PreHooks || record.is_waiting {
        record::wait_for(record, &objects);
    } else {
        objects::want(&mut record.inventory, &objects, &revision);
    }
    record::save(cx, record).await?;
    lock(cx, record, storage, &objects, pending).await?;
    match Box::pin(run_phases(cx, record, memory, to_check, &objects, observation)).await {
        Ok(Finish::Done(remarks)) => commit(cx, record, storage, &objects).await.map(|()| Finish::Done(remarks)),
        Ok(unfinished) => Ok(unfinished),
        Err(error) if may_pass(cx, operation(record)?, &error) => {
            let message = format!("trying again before a rollback: {error}");
            Ok(NotReady::new(Reason::Progressing, message, Retry::After(Duration::from_secs(1))).into())
        }
        Err(error) => mark_failed(cx, record, storage, &objects, &error.not_ready()).await.and(Err(error)),
    }
}

/// A refusal may pass by itself, as when a webhook's new pods are still starting. Only a rollback makes it final.
fn may_pass(cx: &ReleaseContext<'_>, operation: &mut Operation, error: &Error) -> bool {
    cx.policy().may_roll_back()
        && operation.kind == OperationKind::Upgrade
        && error.reason() == Reason::ApplyFailed
        && now() - *operation.refused_since.get_or_insert_with(now) <= RETRY_SECONDS
}

fn operation(record: &mut Record) -> Result<&mut Operation> {
    record.release.operation.as_mut().ok_or_else(Error::internal)
}

/// Takes Helm's lock, by putting the revision in the history as pending, unless it is there.
async fn lock(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    objects: &[Object],
    pending: Option<EncodedRelease>,
) -> Result<()> {
    let Operation { kind, revision, failure, .. } = operation(record)?.clone();
    if storage.history(cx, &revision.location).confirm(revision.number).await? {
        return Ok(());
    }
    let (status, description) = failure.as_ref().map_or(pending_status(kind), |failure| (FAILED, &failure.message));
    let encoded = match pending {
        Some(encoded) => encoded,
        None => {
            storage.encode(cx, &record.release, &revision, status, &printable(description, LONGEST_DESCRIPTION)).await?
        }
    };
    storage.write(cx, &revision, status, &encoded, objects).await?;
    storage.close_others(cx, &revision, HistoryEntry::is_unfinished).await
}

/// `observation` is of all the objects, and was made in this reconcile.
async fn run_phases(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    to_check: &mut ObjectsToCheck,
    objects: &[Object],
    mut observation: Option<Observation>,
) -> Result<Finish> {
    let Operation { revision, phase, .. } = operation(record)?.clone();
    let kind = operation(record)?.apparent_kind();
    let (pre_event, post_event) = kind.hook_events().unzip();
    if phase == Phase::PreHooks {
        if let Some(event) = pre_event.filter(|event| revision.rendering.has_hooks_for(event)) {
            done!(hooks::run(cx, record, &mut memory.hook, event).await?);
            observation = None;
        }
        operation(record)?.phase = Phase::Applying;
        record.is_waiting = record.awaited_release.is_some();
        objects::want(&mut record.inventory, objects, &revision);
        record::save(cx, record).await?;
    }
    let (mut remarks, cause) = (Vec::new(), prune_cause(cx, &record.release));
    // A running hook may be changing the objects on purpose, so they are left alone until it ends.
    let current = operation(record)?.clone();
    if !current.has_hook_in(HookPhase::Running) {
        let mut previous = objects::before_operation(cx, record, &current).await?;
        // A claim that the failed revision has grown cannot shrink again, so it counts as grown by hand.
        let goes_back = matches!(kind, OperationKind::Rollback | OperationKind::Restore);
        previous.retain(|object| !(goes_back && object.key.is("", "PersistentVolumeClaim")));
        let is_rollout = phase == Phase::PreHooks;
        let set = ApplySet { objects, previous: &previous, is_rollout, only: None };
        let mut applied = apply(cx, record, &mut memory.backoffs, set, observation).await?;
        *to_check = ObjectsToCheck::none();
        let blockers = blockers(cx, &record.inventory, objects, &applied.errors).await?;
        if !blockers.is_empty() {
            done!(prune(cx, record, &mut memory.grace, cause, |key| blockers.contains(key)).await?);
            apply_refused(cx, record, &mut memory.backoffs, set, &mut applied).await?;
        }
        refusals::name_templates(cx, &revision, objects, &mut applied).await;
        if !applied.invalid_patches.is_empty() {
            return Ok(Finish::InvalidPatch(Box::new(Rejected {
                objects: objects.to_vec(),
                previous,
                is_rollout,
                applied,
            })));
        }
        done!(applied.result()?);
        remarks.extend(applied.drift());
        if current.phase == Phase::Applying {
            // An operator must stay for as long as its custom resources do.
            let has_custom = record.inventory.unwanted().any(|key| !kinds::is_built_in(&key.group));
            let holds_data = |key: &ObjectKey| has_custom || kinds::holds_data(key) || key.is("apps", "StatefulSet");
            done!(
                prune(cx, record, &mut memory.grace, cause, |key| !(cx.policy().may_roll_back() && holds_data(key)))
                    .await?
            );
            // An operation that goes back has nowhere further to go, so ill health does not fail it.
            if goes_back {
                remarks.extend(applied.ill_health());
            } else {
                done!(wait_for_health(cx, operation(record)?, &applied)?);
            }
            operation(record)?.phase = Phase::PostHooks;
        }
    }
    // Once the tests have begun, cleaning up after the post hooks again could delete what a test is using.
    if let Some(event) = post_event.filter(|_| revision.hook_runs.iter().all(|run| run.event != "test")) {
        done!(hooks::run(cx, record, &mut memory.hook, event).await?);
    }
    if cx.spec.options.test == Some(true) && kind != OperationKind::Rollback && has_new_content(&record.release) {
        done!(hooks::run(cx, record, &mut memory.hook, "test").await?);
    }
    match prune(cx, record, &mut memory.grace, cause, |_| true).await {
        // Some data may be gone by now. A rollback would bring it back empty, so this must not fail the upgrade.
        Err(error) if error.reason().is_failure() && cx.policy().may_roll_back() => remarks.push(error.not_ready()),
        pruned => done!(pruned?),
    }
    Ok(Finish::Done(remarks))
}

/// Whether the operation deploys a change that the user made, as opposed to what is deployed already.
fn has_new_content(release: &ReleaseRecord) -> bool {
    release.deployed.as_ref().map(|one| &one.input.content) != release.latest().map(|one| &one.input.content)
}

fn prune_cause(cx: &ReleaseContext<'_>, release: &ReleaseRecord) -> Cause {
    // The spec may have changed since the operation began, and not have been checked against its file.
    let prunes_data =
        cx.spec.options.prune_data == Some(true) && release.operation.as_ref().is_some_and(|one| one.prunes_data);
    let is_rollback = release.operation.as_ref().is_some_and(|one| one.apparent_kind() == OperationKind::Rollback);
    match (has_new_content(release) && !is_rollback, release.former_locations.is_empty()) {
        (false, _) => Cause::Restore,
        (true, false) => Cause::Rename,
        (true, true) if prunes_data => Cause::UpgradePruningData,
        (true, true) => Cause::Upgrade,
    }
}

/// A change to an object's status triggers the next reconcile, so the retry only marks the timeout.
fn wait_for_health(cx: &ReleaseContext<'_>, operation: &mut Operation, applied: &Applied) -> Result<Step> {
    let Some(NotReady { message, .. }) = applied.ill_health() else { return Ok(Step::DONE) };
    let since = *operation.waiting_since.get_or_insert_with(now);
    let has_failed = applied.unhealthy.iter().any(|(_, health)| matches!(health, Health::Failed(_)));
    match u64::try_from(since.saturating_add(cx.spec.timeout_seconds()) - now()) {
        Ok(left) if !has_failed => {
            let retry = Retry::After(Duration::from_secs(left + 1));
            Ok(NotReady::new(Reason::Progressing, format!("waiting for health: {message}"), retry).into())
        }
        _ => Err(Error::Unhealthy(message)),
    }
}

/// Marks the revision as deployed, in Helm's history and then in the record.
async fn commit(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    storage: &mut HelmStorage,
    objects: &[Object],
) -> Result<()> {
    let (kind, revision) = (operation(record)?.apparent_kind(), operation(record)?.revision.clone());
    storage.write_deployed(cx, &record.release, &revision, objects).await?;
    storage.purge_former(cx, &mut record.release).await?;
    let has_needless = earlier::keep_deployed(cx, &mut record.release).await?;
    let message = format!("{revision} is deployed");
    (record.release.deployed, record.release.operation) = (Some(revision), None);
    record::save(cx, record).await?;
    if has_needless {
        earlier::delete_needless(cx, &record.release).await;
    }
    match kind {
        OperationKind::Install => cx.event(Reason::Installed, message),
        OperationKind::Upgrade => cx.event(Reason::Upgraded, message),
        // These had their Event when they began, with their cause.
        OperationKind::Rollback | OperationKind::Restore | OperationKind::Reinstall => {}
    }
    Ok(())
}
