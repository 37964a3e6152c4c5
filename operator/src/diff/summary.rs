//! A diff in a few lines.

use becket_api::Reason;
use becket_apply::Note;
use becket_controller::{Change, Diff};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    create: usize,
    change: usize,
    delete: usize,
    retain: usize,
    reinstalls: usize,
    hooks: usize,
    pub has_changes: bool,
    pub has_failed: bool,
    /// What would not be Ready, what is probably a slip, and what is not known.
    #[serde(skip)]
    pub remarks: Vec<String>,
    /// Something was left out, or could not be judged.
    #[serde(skip)]
    is_partial: bool,
}

impl Summary {
    pub fn of(diff: &Diff) -> Self {
        let changes = |is_counted: fn(&Change) -> bool| {
            diff.owners.iter().flat_map(|one| &one.changes).filter(|one| is_counted(one)).count()
        };
        let notes = |is_counted: fn(&Note) -> bool| {
            diff.owners.iter().flat_map(|one| &one.notes).filter(|one| is_counted(one)).count()
        };
        let not_ready: Vec<_> =
            diff.owners.iter().filter_map(|one| one.owner.as_ref().zip(one.not_ready.as_ref())).collect();
        let of_owners = not_ready.iter().map(|(owner, (reason, message))| {
            format!(
                "{}: {owner} would not be Ready: {reason}, {message}",
                if is_deliberate(*reason) { "note" } else { "error" }
            )
        });
        let others = [("error", &diff.errors), ("warning", &diff.warnings), ("not known", &diff.unknown)];
        let others = others.into_iter().flat_map(|(level, all)| all.iter().map(move |one| format!("{level}: {one}")));
        Self {
            create: changes(|change| change.before.is_none()),
            change: changes(|change| change.before.is_some() && change.after.is_some()),
            delete: changes(|change| change.after.is_none()),
            retain: notes(|note| matches!(note, Note::Event(Reason::Kept, _))),
            reinstalls: notes(|note| matches!(note, Note::Reinstall { .. })),
            hooks: notes(|note| matches!(note, Note::Hook { .. })),
            has_changes: changes(|_| true) + notes(|_| true) > 0,
            has_failed: !diff.errors.is_empty() || not_ready.iter().any(|(_, (reason, _))| !is_deliberate(*reason)),
            is_partial: !diff.unknown.is_empty() || !not_ready.is_empty(),
            remarks: of_owners.chain(others).collect(),
        }
    }

    /// `None` if the errors say it all.
    pub fn headline(&self) -> Option<String> {
        let Self { create, change, delete, .. } = self;
        let more =
            [("Releases to reinstall", self.reinstalls), ("Hooks to run", self.hooks), ("Retained", self.retain)];
        let more: String =
            more.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!(" {what}: {count}.")).collect();
        match self {
            Self { has_changes: true, .. } => {
                Some(format!("Objects: {create} to create, {change} to change, {delete} to delete.{more}"))
            }
            Self { has_failed: true, .. } => None,
            Self { is_partial: true, .. } => Some("Nothing would change in what could be compared.".into()),
            _ => Some("Nothing would change.".into()),
        }
    }
}

/// Whether the user has asked for things to stay as they are.
fn is_deliberate(reason: Reason) -> bool {
    use Reason::{Drifted, FileEmpty, FileGone, FileSkipped, LeftToServer, RolledBack, Suspended};
    matches!(reason, Suspended | FileSkipped | FileGone | FileEmpty | LeftToServer | Drifted | RolledBack)
}
