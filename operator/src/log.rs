//! The log on standard error, and below it on a terminal, the progress of `--once`.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use becket_controller::{Metrics, Progress};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const REDRAW: Duration = Duration::from_millis(100);
const NAMES_SHOWN: usize = 8;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// `bar` is put aside while a line is written.
pub fn start(format: Format, level: Level, bar: &ProgressBar) {
    let bar = bar.clone();
    // A full disk must not stop the operator, and reporting that the log failed would panic.
    let lines = tracing_subscriber::fmt::layer()
        .log_internal_errors(false)
        .with_target(false)
        .with_writer(move || Above(bar.clone()));
    let lines = match format {
        Format::Text => lines.boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    // Only becket's own crates: a library's message may quote a request.
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("becket", level)).init();
}

struct Above(ProgressBar);

impl Write for Above {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // With nobody left to read the log, becket still has its job to do.
        let _ = self.0.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A bar that draws nothing unless standard error is a terminal.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {bar:20} {wide_msg}");
    ProgressBar::new(1).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub async fn show_progress(bar: ProgressBar, metrics: Arc<Metrics>) {
    while !bar.is_hidden() {
        match metrics.progress() {
            None => bar.set_message("starting"),
            Some(Progress { ready, unready, busy }) => {
                let all = ready + unready + busy.len();
                let names: Vec<_> = busy.iter().take(NAMES_SHOWN).map(|owner| owner.name.as_str()).collect();
                let working = if names.is_empty() { "" } else { "; working on " };
                bar.set_length(all.max(1) as u64);
                bar.set_position((ready + unready) as u64);
                bar.set_message(format!("{ready} of {all} Ready{working}{}", names.join(", ")));
            }
        }
        bar.tick();
        tokio::time::sleep(REDRAW).await;
    }
}
