//! Keeping a release's objects as they were rendered.

use std::collections::HashSet;

use becket_apply::{Applied, ApplySet, NotReady, apply, done};
use becket_cluster::gate::Cause;
use becket_plan::{Object, ObjectKey};
use becket_store::{HookPhase, OperationKind, Phase, Record, StoredRecord};

use super::prune::prune;
use crate::context::ReleaseContext;
use crate::error::Result;
use crate::memory::ReleaseMemory;
use crate::objects;

/// The objects that this reconcile has yet to compare with the manifest.
pub(crate) enum ObjectsToCheck {
    All,
    Only(HashSet<ObjectKey>),
}

/// How an action that applies objects ended, if not with an error.
pub(crate) enum Finish {
    /// With what keeps the release from being Ready all the same, such as drift that is only reported.
    Done(Vec<NotReady>),
    Waiting(NotReady),
    InvalidPatch(Box<Rejected>),
}

/// An apply in which the server rejected a patch as invalid.
pub(crate) struct Rejected {
    pub objects: Vec<Object>,
    pub previous: Vec<Object>,
    pub is_rollout: bool,
    pub applied: Applied,
}

impl ObjectsToCheck {
    pub fn none() -> Self {
        Self::Only(HashSet::new())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(keys) if keys.is_empty())
    }
}

impl From<NotReady> for Finish {
    fn from(waiting: NotReady) -> Self {
        Self::Waiting(waiting)
    }
}

/// Puts the deployed revision's objects right, and prunes what an earlier operation could not.
pub(crate) async fn correct_drift(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    memory: &mut ReleaseMemory,
    to_check: &mut ObjectsToCheck,
) -> Result<Finish> {
    let Some(deployed) = record.release.deployed.clone().filter(|_| !to_check.is_empty()) else {
        return Ok(Finish::Done(Vec::new()));
    };
    let cx = &cx.for_revision(&deployed);
    let dirty_keys = match std::mem::replace(to_check, ObjectsToCheck::none()) {
        ObjectsToCheck::All => None,
        ObjectsToCheck::Only(keys) => Some(keys),
    };
    let objects = objects::of_revision(cx, &record.inventory, &deployed).await?;
    // While new input waits for another owner's objects, the inventory must go on saying that it wants them.
    if !record.is_waiting {
        objects::want(&mut record.inventory, &objects, &deployed);
    }
    let set = ApplySet { objects: &objects, only: dirty_keys.as_ref(), ..ApplySet::default() };
    let mut applied = apply(cx, record, &mut memory.backoffs, set, None).await?;
    if !applied.invalid_patches.is_empty() {
        return Ok(Finish::InvalidPatch(Box::new(Rejected {
            objects,
            previous: Vec::new(),
            is_rollout: false,
            applied,
        })));
    }
    let unapplied = applied.take_not_ready();
    if !unapplied.is_empty() {
        return Ok(Finish::Done(unapplied));
    }
    done!(prune(cx, record, &mut memory.grace, Cause::Restore, |_| true).await?);
    Ok(Finish::Done(applied.ill_health().into_iter().collect()))
}

/// Repairs what needs no delete, while an operation is held up. What is left shows when the operation goes on.
pub(crate) async fn correct_drift_meanwhile(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    memory: &mut ReleaseMemory,
) -> Result<()> {
    let (revision, previous) = match &record.release.operation {
        // A running hook may be changing the objects on purpose.
        Some(operation) if operation.has_hook_in(HookPhase::Running) => return Ok(()),
        Some(operation) if operation.phase != Phase::PreHooks => {
            (Some(operation.revision.clone()), objects::before_operation(cx, record, operation).await?)
        }
        // After an uninstall, the install hooks must come before any object.
        Some(operation) if operation.kind == OperationKind::Reinstall && operation.failure.is_none() => return Ok(()),
        _ => (record.release.deployed.clone(), Vec::new()),
    };
    let Some(revision) = revision else { return Ok(()) };
    let (cx, objects) = (&cx.for_revision(&revision), objects::of_revision(cx, &record.inventory, &revision).await?);
    apply(
        cx,
        record,
        &mut memory.backoffs,
        ApplySet { objects: &objects, previous: &previous, ..ApplySet::default() },
        None,
    )
    .await?;
    Ok(())
}
