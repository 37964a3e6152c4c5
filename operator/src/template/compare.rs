//! `--compare`: runs the user's helm with the same arguments, and shows where its output differs.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, ExitCode, Output, Stdio};
use std::time::Duration;
use std::{env, thread};

use similar::{DiffOp, TextDiff};

use super::error::{Error, Result};
use super::output::print;

/// How often helm runs again to show which lines it varies. A random choice between two shows in 15 cases of 16.
const REPEATS: usize = 4;
/// After this long a diff settles for a correct result that is not the shortest.
const DIFF_TIME: Duration = Duration::from_secs(5);

pub(super) fn run(program: &OsStr, ours: Result<Vec<u8>>, input: &[u8]) -> Result<ExitCode> {
    let helm = Helm { program, input };
    let version = helm.run(["version", "--short"])?;
    let name = format!("helm {}", printable(&version.stdout).trim());
    let theirs = helm.template()?;
    let complaint = printable(&theirs.stderr);
    let (agree, verdict) = match (ours, theirs.status.success()) {
        (Err(error), false) => (true, format!("Both refuse this.\n\n{name}: {}\n\nbecket: {error}", complaint.trim())),
        (Err(error), true) => (false, format!("{name} renders this, and becket does not: {error}")),
        (Ok(_), false) => (false, format!("becket renders this, and {name} does not: {}", complaint.trim())),
        (Ok(ours), true) if ours == theirs.stdout => (true, format!("The output is identical to that of {name}.")),
        (Ok(ours), true) => helm.explain(&name, &printable(&ours), &printable(&theirs.stdout))?,
    };
    print(&[verdict + "\n"])?;
    Ok(ExitCode::from(u8::from(!agree)))
}

struct Helm<'a> {
    program: &'a OsStr,
    input: &'a [u8],
}

impl Helm<'_> {
    fn template(&self) -> Result<Output> {
        let is_ours = |argument: &str| argument == "--compare" || argument.starts_with("--compare=");
        self.run(env::args_os().skip(1).filter(|argument| !argument.to_str().is_some_and(is_ours)))
    }

    fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Output> {
        let mut command = Command::new(self.program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = command.spawn().and_then(|mut child| {
            thread::scope(|scope| {
                // Helm need not read its input, so a failure to write says nothing.
                child.stdin.take().map(|mut stdin| scope.spawn(move || stdin.write_all(self.input)));
                child.wait_with_output()
            })
        });
        let advice = "name yours with --compare=PATH";
        output.map_err(|error| Error::Other(format!("cannot run {}: {error}; {advice}", self.program.display())))
    }

    /// Whether two different outputs differ only where helm's own runs do, and what to tell the user.
    fn explain(&self, name: &str, ours: &str, theirs: &str) -> Result<(bool, String)> {
        let (mut varying, mut settled) = (HashSet::new(), ours.to_owned());
        for _ in 0..REPEATS {
            let again = printable(&self.template()?.stdout);
            let changes = diff(theirs, &again);
            varying.extend(
                changes.ops().iter().filter(|op| !matches!(op, DiffOp::Equal { .. })).flat_map(|op| op.old_range()),
            );
            settled = settle(ours, theirs, &varying);
            if settled == theirs || again == ours {
                let except = "except in lines that differ between helm's own runs too, such as generated passwords";
                return Ok((true, format!("The output is identical to that of {name}, {except}.")));
            }
        }
        let changes = diff(theirs, &settled).unified_diff().header(name, "becket").to_string();
        let blank = theirs.lines().filter(|line| !line.trim().is_empty()).map(str::trim_end);
        let only_blank = blank.eq(settled.lines().filter(|line| !line.trim().is_empty()).map(str::trim_end));
        let remark = if only_blank { "only in blank lines and trailing spaces" } else { "in the lines above" };
        Ok((false, format!("{changes}\nThe output differs from that of {name} {remark}.")))
    }
}

fn diff<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new)
}

/// Our output, with helm's line wherever that is one of the `varying` and ours has the same key.
fn settle(ours: &str, theirs: &str, varying: &HashSet<usize>) -> String {
    let key = |line: &str| {
        let indent = line.len() - line.trim_start().len();
        line.find(": ").filter(|end| !line[indent.min(*end)..*end].contains(['=', '"'])).map_or(indent, |end| end + 1)
    };
    let changes = diff(theirs, ours);
    let mut settled = String::new();
    for op in changes.ops() {
        let mut old = op.old_range();
        for line in op.new_range().filter_map(|index| changes.new_slice(index)) {
            let counterpart = old.next().filter(|index| varying.contains(index)).and_then(|at| changes.old_slice(at));
            settled += counterpart.filter(|other| other[..key(other)] == line[..key(line)]).unwrap_or(line);
        }
    }
    settled
}

/// Escapes what a terminal would act on, and what is not UTF-8.
fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\n' | '\t' => text.push(character),
                _ if character.is_control() => text.extend(character.escape_default()),
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}
