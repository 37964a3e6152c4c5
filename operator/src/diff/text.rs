//! A diff for a terminal.

use std::time::Duration;

use becket_api::Reason;
use becket_apply::Note;
use becket_controller::{Change, OwnerDiff};
use console::style;
use serde_json::Value;
use similar::TextDiff;

use crate::terminal::printable;

/// After this long a diff settles for a correct result that is not the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// What to call an object before the change, and after it.
pub type Sides<'a> = [&'a str; 2];

pub fn describe(OwnerDiff { owner, notes, changes, .. }: &OwnerDiff, sides: Sides<'_>) -> String {
    if notes.is_empty() && changes.is_empty() {
        return String::new();
    }
    let owner = owner.as_ref().map_or_else(|| "Other objects".into(), printable);
    let mut text = format!("{}\n", style(format!("# {owner}")).bold());
    for line in notes.iter().flat_map(explain) {
        text += &format!("{}\n", style(format!("#   {}", printable(line))).yellow());
    }
    for (index, line) in changes.iter().flat_map(|change| unified(change, sides).into_iter().enumerate()) {
        let styled = match line.chars().next() {
            _ if index < 2 => style(line).bold(),
            Some('@') => style(line).cyan(),
            Some('-') => style(line).red(),
            Some('+') => style(line).green(),
            _ => style(line),
        };
        text += &format!("{styled}\n");
    }
    text
}

pub(super) fn explain(note: &Note) -> Vec<String> {
    match note {
        // The diff and the note of a reinstall say more than these Events.
        Note::Event(Reason::Applied | Reason::Reinstalled, _) => Vec::new(),
        Note::Event(Reason::Held, message) => vec![format!("would not happen yet: {message}")],
        Note::Event(reason, message) => vec![format!("would report {reason}: {message}")],
        Note::Hook { event, kind, name } => vec![format!("would run the {event} hook {kind} {name}")],
        Note::Reinstall { cause, deleted, kept } => {
            let deleted = deleted.iter().map(|key| format!("  deleted and created again: {key}"));
            let kept = kept.iter().map(|(key, why)| format!("  kept: {key}, because {why}"));
            [format!("would reinstall the release, because {cause}")].into_iter().chain(deleted).chain(kept).collect()
        }
    }
}

/// The lines of a unified diff, of which the first two name the object.
pub fn unified(Change { key, before, after, is_recreated }: &Change, [old_name, new_name]: Sides<'_>) -> Vec<String> {
    let label =
        |side: &Option<Value>, which: &str| format!("{key} ({})", if side.is_some() { which } else { "absent" });
    let new_name = if *is_recreated { "created again" } else { new_name };
    let mut lines = vec![format!("--- {}", label(before, old_name)), format!("+++ {}", label(after, new_name))];
    let [old, new] = [before, after].map(|side| side.as_ref().map(becket_yaml::write_json).unwrap_or_default());
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(hunk.header().to_string());
        lines.extend(
            hunk.iter_changes().map(|change| format!("{}{}", change.tag(), change.value().trim_end_matches('\n'))),
        );
    }
    lines.into_iter().map(printable).collect()
}
