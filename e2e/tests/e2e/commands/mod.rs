//! The commands that people run beside the operator.

mod adopt;
mod diff;
mod fleet;
mod plugin;
mod proxy;
mod readme;
mod review;
mod status;
mod steer;
mod template;

use becket_e2e::*;

/// The standard error of a command that must have ended with `code`.
#[track_caller]
fn refusal(output: Output, code: i32) -> String {
    assert_eq!(output.code, code, "{output:#?}");
    output.stderr
}

/// Runs becket with `arguments` split at white space.
#[track_caller]
fn becket(t: &Test, arguments: &str) -> Output {
    t.becket(&t.fill(arguments).split_whitespace().collect::<Vec<_>>())
}

/// The same on a terminal, which takes standard output and error.
#[track_caller]
fn on_terminal(t: &Test, arguments: &str) -> Output {
    let line = format!("stty cols 200 rows 50; '{}' {}", binary().display(), t.fill(arguments));
    let flags = ["--quiet", "--return", "--command", &line, "/dev/null"];
    Output::of(t.command("script").env("TERM", "xterm").env("SHELL", "/bin/sh").args(flags))
}

/// The text with each run of spaces as one, so that a test need not know the widths of columns.
fn squeezed(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}
