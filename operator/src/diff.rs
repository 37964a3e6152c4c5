//! `becket diff`: what `run` would change.

use std::process::ExitCode;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::Note;
use becket_controller::{Change, OwnerDiff, diff};
use clap::Args;
use console::style;
use indicatif::ProgressBar;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use tracing::Level;

use crate::connection::Connection;
use crate::log;
use crate::operator_args::OperatorArgs;
use crate::terminal::{fail, print, printable, remark};

const CHANGES: u8 = 1;
const ERROR: u8 = 2;
/// After this long a diff settles for a correct result that is not the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { operator, connection }: Arguments) -> ExitCode {
    log::start(log::Format::Text, Level::WARN, &ProgressBar::hidden());
    let settings = operator.into_settings();
    // `run` waits for a directory to appear. Here that would pass for a directory with no changes.
    for directory in &settings.manifests.directories {
        if let Err(error) = directory.read_dir() {
            return fail(&format!("cannot read {}: {error}; check --manifests", directory.display()), ERROR);
        }
    }
    let diffs = connection.with(async |client| diff(&client, settings).await.map_err(|error| error.to_string()));
    match diffs.and_then(|all| print(&all.iter().map(describe).collect::<String>()).map(|_| all)) {
        Ok(diffs) => conclude(&diffs),
        Err(message) => fail(&message, ERROR),
    }
}

fn conclude(diffs: &[OwnerDiff]) -> ExitCode {
    let mut has_failed = false;
    for (owner, (reason, message)) in diffs.iter().filter_map(|one| one.owner.as_ref().zip(one.not_ready.as_ref())) {
        let line = format!("{owner} would not be Ready: {reason}, {message}");
        if is_deliberate(*reason) {
            remark(format!("note: {line}"));
        } else {
            fail(&line, ERROR);
            has_failed = true;
        }
    }
    let changes = || diffs.iter().flat_map(|one| &one.changes);
    let count = |is_counted: fn(&Change) -> bool| changes().filter(|change| is_counted(change)).count();
    let (created, deleted) = (count(|change| change.before.is_none()), count(|change| change.after.is_none()));
    let notes = || diffs.iter().flat_map(|one| &one.notes);
    let reinstalls = notes().filter(|note| matches!(note, Note::Reinstall { .. })).count();
    let has_changes = changes().next().is_some() || notes().next().is_some();
    if has_changes {
        let changed = changes().count() - created - deleted;
        let reinstalls = if reinstalls == 0 { String::new() } else { format!(" Releases to reinstall: {reinstalls}.") };
        remark(format!("Objects: {created} to create, {changed} to change, {deleted} to delete.{reinstalls}"));
    } else if !has_failed {
        remark("Nothing would change.");
    }
    ExitCode::from(if has_failed { ERROR } else { CHANGES * u8::from(has_changes) })
}

/// Whether the user has asked for things to stay as they are.
fn is_deliberate(reason: Reason) -> bool {
    use Reason::{Drifted, FileEmpty, FileGone, FileSkipped, LeftToServer, RolledBack, Suspended};
    matches!(reason, Suspended | FileSkipped | FileGone | FileEmpty | LeftToServer | Drifted | RolledBack)
}

fn describe(OwnerDiff { owner, notes, changes, .. }: &OwnerDiff) -> String {
    if notes.is_empty() && changes.is_empty() {
        return String::new();
    }
    let owner = owner.as_ref().map_or_else(|| "Other objects".into(), printable);
    let mut text = format!("{}\n", style(format!("# {owner}")).bold());
    for line in notes.iter().flat_map(explain) {
        text += &format!("{}\n", style(format!("#   {}", printable(line))).yellow());
    }
    text.extend(changes.iter().map(unified));
    text
}

fn explain(note: &Note) -> Vec<String> {
    match note {
        // The diff and the note of a reinstall say more than these Events.
        Note::Event(Reason::Applied | Reason::Reinstalled, _) => Vec::new(),
        Note::Event(reason, message) => vec![format!("would report {reason}: {message}")],
        Note::Hook { event, kind, name } => vec![format!("would run the {event} hook {kind} {name}")],
        Note::Reinstall { cause, deleted, kept } => {
            let deleted = deleted.iter().map(|key| format!("  deleted and created again: {key}"));
            let kept = kept.iter().map(|(key, why)| format!("  kept: {key}, because {why}"));
            [format!("would reinstall the release, because {cause}")].into_iter().chain(deleted).chain(kept).collect()
        }
    }
}

fn unified(Change { key, before, after, is_recreated }: &Change) -> String {
    let fate = if *is_recreated { "created again" } else { "wanted" };
    let label = |side: &Option<Value>, which: &str| {
        printable(if side.is_some() { format!("{key} ({which})") } else { format!("{key} (absent)") })
    };
    let mut text = format!("{}\n", style(format!("--- {}", label(before, "live"))).bold());
    text += &format!("{}\n", style(format!("+++ {}", label(after, fate))).bold());
    let [old, new] = [before, after].map(|side| side.as_ref().map(becket_yaml::write_json).unwrap_or_default());
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        text += &format!("{}\n", style(hunk.header()).cyan());
        for change in hunk.iter_changes() {
            let line = style(format!("{}{}", change.tag(), printable(change.value().trim_end_matches('\n'))));
            let line = match change.tag() {
                ChangeTag::Delete => line.red(),
                ChangeTag::Insert => line.green(),
                ChangeTag::Equal => line,
            };
            text += &format!("{line}\n");
        }
    }
    text
}
