//! The answers to an invalid patch. `next_action` chooses among them.
//!
//! Each leaves in `rejected.applied` whatever is still wrong afterwards.

use becket_api::Reason;
use becket_apply::redact::{LONGEST_CONDITION, some_of};
use becket_apply::{
    Applied, ApplySet, DriftBackoffs, Error, NotReady, Note, RecreatePlan, apply, plan_recreate, schedule_deletes,
};
use becket_plan::Scope;
use becket_store::{Operation, OperationKind, Phase, Record, Revision, StoredRecord};

use super::drift::Rejected;
use crate::context::ReleaseContext;
use crate::error::Result;
use crate::hold;

fn split(Rejected { objects, previous, is_rollout, applied }: &mut Rejected) -> (ApplySet<'_>, &mut Applied) {
    (ApplySet { objects, previous, is_rollout: *is_rollout, only: None }, applied)
}

/// Starts a reinstall, or turns the operation under way into one. Nothing is deleted yet: the pre hooks run
/// first, so that one which fails leaves the release up.
pub(crate) async fn reinstall(cx: &ReleaseContext<'_>, record: &mut Record, rejected: &mut Rejected) {
    if plan(cx, record, rejected).await.is_none() {
        return;
    }
    rejected.applied = Applied::default();
    let release = &mut record.release;
    let description = || "Reinstalled after an invalid patch".to_owned();
    release.operation = match release.operation.take() {
        // It keeps its runs of hooks, so that none runs twice.
        Some(operation) => Some(Operation {
            was_upgrade: operation.apparent_kind() == OperationKind::Upgrade,
            was_rollback: operation.apparent_kind() == OperationKind::Rollback,
            kind: OperationKind::Reinstall,
            revision: Revision {
                description: description(),
                cause: with_reinstall(&operation.revision),
                ..operation.revision
            },
            phase: Phase::PreHooks,
            waiting_since: None,
            failure: None,
            ..operation
        }),
        None => release.deployed.as_ref().map(|deployed| {
            Operation::new(OperationKind::Reinstall, deployed.again(deployed.number.saturating_add(1), description()))
        }),
    };
}

fn with_reinstall(Revision { cause, description, .. }: &Revision) -> String {
    format!("{}; that took a reinstall", if cause.is_empty() { description } else { cause })
}

/// Repairs in place what can be. Returns why the rest has to wait, and leaves it out of the invalid patches.
pub(crate) async fn await_window(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    rejected: &mut Rejected,
) -> Option<NotReady> {
    replace_in_place(cx, record, rejected).await;
    let patches = &mut rejected.applied.invalid_patches;
    let messages: Vec<_> = patches.iter().map(|patch| patch.message.as_str()).collect();
    hold::reinstall_waits(cx, &messages.join("; ")).filter(|_| !patches.is_empty()).inspect(|_| patches.clear())
}

/// Deletes the release's objects and creates them again. The dry runs are repeated, as the hooks may have taken long.
pub(crate) async fn recreate(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    backoffs: &mut DriftBackoffs,
    rejected: &mut Rejected,
) -> Result<()> {
    let Some(RecreatePlan { deletes, kept }) = plan(cx, record, rejected).await else { return Ok(()) };
    let (set, applied) = split(rejected);
    let messages: Vec<_> = applied.invalid_patches.iter().map(|patch| patch.message.as_str()).collect();
    let cause = cx.secrets.mask(&messages.join("; "), LONGEST_CONDITION);
    let kept_names = if kept.is_empty() { "nothing".into() } else { some_of(kept.iter().map(|(key, _)| key)) };
    cx.events.note(Note::Reinstall {
        cause: cause.clone(),
        deleted: deletes.iter().map(|one| one.key.clone()).collect(),
        kept,
    });
    schedule_deletes(cx, record, deletes).await?;
    cx.event(Reason::Reinstalled, format!("uninstalling and installing again, because {cause}; kept: {kept_names}"));
    cx.events.progress(format!("reinstalling, because {cause}"));
    *applied = apply(cx, record, backoffs, set, None).await?;
    Ok(())
}

pub(crate) async fn replace(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    backoffs: &mut DriftBackoffs,
    rejected: &mut Rejected,
) -> Result<()> {
    let (set, applied) = split(rejected);
    Ok(becket_apply::replace(cx, record, backoffs, set, applied).await?)
}

pub(crate) async fn replace_in_place(cx: &ReleaseContext<'_>, record: &mut Record, rejected: &mut Rejected) {
    let (set, applied) = split(rejected);
    becket_apply::replace_in_place(cx, &mut record.inventory, set, applied).await;
}

/// What a reinstall would delete, or `None` if it is refused. Every other object must have applied, as a release that
/// is taken down must be able to come back whole.
async fn plan(cx: &ReleaseContext<'_>, record: &mut Record, rejected: &mut Rejected) -> Option<RecreatePlan> {
    let (set, applied) = split(rejected);
    let keys: Vec<_> = applied.invalid_patches.iter().map(|patch| patch.key.clone()).collect();
    let refusal = match (applied.errors.first(), applied.terminating.first()) {
        (Some((key, error)), _) if error.reason().is_failure() => {
            Error::UnsafeToRecreate(format!("{key} cannot be applied either"))
        }
        (Some((key, _)), _) | (_, Some((key, _))) => Error::HeldUp(key.clone()),
        (None, None) => match plan_recreate(cx, record, set, &keys, Scope::Release).await {
            Ok(plan) => return Some(plan),
            Err(refusal) => refusal,
        },
    };
    // Where no delete will ever be allowed, an update in place may still help.
    if refusal.reason() == Reason::ReinstallRefused {
        becket_apply::replace_in_place(cx, &mut record.inventory, set, applied).await;
    }
    let patches = std::mem::take(&mut applied.invalid_patches);
    applied.note_not_recreated(patches, refusal);
    None
}
