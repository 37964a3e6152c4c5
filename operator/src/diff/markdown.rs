//! A diff for a comment on a pull request.

use becket_controller::{Diff, OwnerDiff};

use super::summary::Summary;
use super::text::{Sides, explain, unified};
use crate::terminal::printable;

/// GitHub takes a comment of 65,536 characters.
const MOST_BYTES: usize = 60_000;

/// What matters most comes first, so that only objects' diffs are left out of a large one.
pub(super) fn describe(diff: &Diff, summary: &Summary, sides: Sides<'_>) -> String {
    let mut parts = vec![format!(
        "### becket diff\n\n**{}**\n",
        summary.headline().unwrap_or_else(|| "The change has errors.".into())
    )];
    let notes = diff
        .owners
        .iter()
        .flat_map(|one| one.notes.iter().flat_map(explain).map(|line| format!("{}: {line}", name(one))));
    let lines: Vec<_> = summary.remarks.iter().cloned().chain(notes).collect();
    parts.extend(lines.chunks(50).map(|some| fenced("text", some)));
    for one in &diff.owners {
        parts.extend(one.changes.iter().map(|change| {
            let title = html(&format!("{} ({})", change.key, name(one)));
            format!("<details><summary>{title}</summary>\n\n{}\n</details>\n", fenced("diff", &unified(change, sides)))
        }));
    }
    let (mut text, mut left_out) = (String::new(), 0);
    for part in parts {
        match text.len() + part.len() < MOST_BYTES {
            true => text += &format!("{part}\n"),
            false => left_out += 1,
        }
    }
    if left_out > 0 {
        text += &format!("Left out for their size: {left_out} parts. `becket diff` without `-o markdown` shows all.\n");
    }
    text
}

fn name(diff: &OwnerDiff) -> String {
    diff.owner.as_ref().map_or_else(|| "Other objects".into(), ToString::to_string)
}

/// The fence is longer than any in the lines, so that no text can end it.
fn fenced(language: &str, lines: &[String]) -> String {
    let text: String = lines.iter().map(|line| printable(line) + "\n").collect();
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{text}{fence}\n")
}

fn html(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_ends_a_fence() {
        assert_eq!(fenced("diff", &["+a".into(), " ```".into()]), "````diff\n+a\n ```\n````\n");
    }
}
