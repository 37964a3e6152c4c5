//! Going back to what the record has: after a manual `helm` command, a failed upgrade, or a deleted HelmChart's return.

use std::sync::Arc;

use becket_api::Reason;
use becket_api::names::SUSPEND;
use becket_store::status::{UNINSTALLED, UNINSTALLING};
use becket_store::{Failure, HistoryEntry, Operation, OperationKind, Record, RolledBack};

use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::storage::HelmStorage;
use crate::{earlier, objects};

/// Starts the operation that undoes another helm's work. `newest` is the last revision that it left. An operation that
/// is under way goes on instead, under the next number.
pub(crate) async fn undo(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    kind: OperationKind,
    newest: Option<&HistoryEntry>,
) -> Result<()> {
    let latest = record.release.latest().cloned().ok_or_else(Error::internal)?;
    let changed = newest.filter(|newest| !matches!(newest.status(), UNINSTALLED | UNINSTALLING));
    let mut last_applied = None;
    if let Some(changed) = changed
        && let Some(release) = storage.read(cx, &latest.location, changed.number).await?
    {
        last_applied = Some(Arc::new(objects::inherit(cx, &mut record.inventory, &release, &latest.location).await?));
    }
    let number = newest.map_or(latest.number, |newest| newest.number).saturating_add(1);
    let operation = record.release.operation.get_or_insert_with(|| {
        let verb = if kind == OperationKind::Reinstall { "Reinstalled" } else { "Restored" };
        Operation::new(kind, latest.again(number, format!("{verb} from revision {}", latest.number)))
    });
    operation.revision.number = number;
    operation.last_applied = last_applied.unwrap_or_else(|| operation.last_applied.clone());
    // That helm wrote under the same field manager, so no object can be taken to be as becket applied it.
    record.inventory.distrust();
    let deed = if changed.is_some() { "was changed with helm" } else { "was uninstalled or lost" };
    let advice = format!("to work on it by hand, first run `becket suspend` or set the annotation {SUSPEND}=true");
    cx.event(Reason::Restored, format!("the release {deed}, and is put back; {advice}"));
    Ok(())
}

/// Writes the deployed revision to Helm's history again.
pub(crate) async fn rewrite_revision(
    cx: &ReleaseContext<'_>,
    record: &Record,
    storage: &mut HelmStorage,
) -> Result<()> {
    let deployed = record.release.deployed.as_ref().ok_or_else(Error::internal)?;
    let objects = objects::of_revision(cx, &record.inventory, deployed).await?;
    storage.write_deployed(cx, &record.release, deployed, &objects).await?;
    cx.event(
        Reason::Repaired,
        format!("{} was deleted or edited, and is written again", deployed.location.key(deployed.number)),
    );
    Ok(())
}

/// Replaces the failed upgrade with a rollback to the deployed revision, and notes its input so as not to try it again.
pub(crate) async fn roll_back(cx: &ReleaseContext<'_>, record: &mut Record) -> Result<()> {
    let last_applied = Arc::new(objects::left_by_operation(cx, record).await?);
    let release = &mut record.release;
    let (Some(Operation { revision, failure: Some(failure), .. }), Some(deployed)) =
        (&release.operation, &release.deployed)
    else {
        return Err(Error::internal());
    };
    let message = format!("{revision} failed and is rolled back, until the input changes: {}", failure.message);
    let back = deployed.again(revision.number.saturating_add(1), format!("Rollback to {}", deployed.number));
    release.rolled_back = Some(RolledBack {
        input: revision.input.clone(),
        failure: Failure { reason: Reason::RolledBack, message },
        is_requested: false,
    });
    earlier::keep_abandoned(release);
    release.operation = Some(Operation { last_applied, ..Operation::new(OperationKind::Rollback, back) });
    Ok(())
}

/// Makes the objects that a deleted HelmChart of this name disowned this one's.
pub(crate) fn reclaim(record: &mut Record) {
    record.is_disowned = false;
    record.release.finished_hook_events.clear();
}

/// As `reclaim`, after an uninstall that kept the data. The record's manifest has the passwords that the data needs.
pub(crate) fn reclaim_and_reinstall(record: &mut Record) {
    reclaim(record);
    let again =
        record.release.deployed.as_ref().map(|one| one.again(one.number.saturating_add(1), "Install complete".into()));
    record.release.operation = again.map(|revision| Operation::new(OperationKind::Reinstall, revision));
}
