//! Writing for people.

use std::io::{self, Write};
use std::process::ExitCode;

pub use becket_apply::redact::one_line as printable;

/// Returns whether anyone still reads. A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<bool, String> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(format!("cannot write to standard output: {error}")),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), String> {
    print(&(serde_json::to_string_pretty(value).map_err(|error| error.to_string())? + "\n")).map(drop)
}

/// One line on standard error, which may be a pipe that has closed.
pub fn remark(line: impl ToString) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

pub fn fail(message: &str, code: u8) -> ExitCode {
    remark(format!("error: {message}"));
    ExitCode::from(code)
}

pub fn conclude(outcome: Result<(), String>) -> ExitCode {
    outcome.map_or_else(|message| fail(&message, 1), |()| ExitCode::SUCCESS)
}

/// The start of a commit or a digest, which is enough to tell it from others.
pub fn short_revision(revision: &str) -> &str {
    let hex = revision.trim_start_matches("sha256:");
    hex.get(..12).unwrap_or(hex)
}

/// Columns as kubectl prints them. They keep their widths from one batch of rows to the next, or grow.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn lines<const N: usize>(&mut self, rows: &[[String; N]]) -> String {
        self.widths.resize(N, 0);
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            self.widths[column] = self.widths[column].max(console::measure_text_width(cell));
        }
        let line = |row: &[String; N]| {
            let pad = |(cell, width): (&String, &usize)| {
                format!("{cell}{}", " ".repeat(width + 3 - console::measure_text_width(cell)))
            };
            row.iter().zip(&self.widths).map(pad).collect::<String>().trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_takes_no_room() {
        let red = console::style("ab").red().force_styling(true).to_string();
        let text = Table::default().lines(&[[red.clone(), "x".into()], ["abcd".into(), String::new()]]);
        assert_eq!(text, format!("{red}     x\nabcd\n"));
    }

    #[test]
    fn text_from_the_cluster_moves_no_cursor() {
        assert_eq!(printable("a\nb\u{1b}[2J\u{9b}\u{202e}é"), "a b?[2J?<a mark of text direction, U+202E>é");
    }
}
