//! The binary under test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::cluster::Cluster;
use crate::files::repository_root;
use crate::process::{Output, Process, command};
use crate::wait::{eventually, wait_for};

pub const RESYNC: Duration = Duration::from_secs(2);

/// `BECKET_E2E_RESYNC`, which takes the place of `RESYNC` as the `--resync` of tests that give none.
pub fn resync_override() -> Option<String> {
    std::env::var("BECKET_E2E_RESYNC").ok()
}

/// `BECKET_BIN`, or else the binary that cargo built beside the tests.
pub fn binary() -> PathBuf {
    match std::env::var_os("BECKET_BIN") {
        Some(path) => repository_root().join(path),
        None => std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("becket"),
    }
}

pub fn becket_command(cluster: &Cluster, home: &Path) -> Command {
    let mut command = command(binary(), home);
    command.env("KUBECONFIG", cluster.kubeconfig("becket"));
    command
}

/// `becket run` with `flags`, and with the tests' usual value for each of these that is not among them.
pub fn run_command(cluster: &Cluster, home: &Path, manifests: &Path, flags: &[&str]) -> Command {
    let mut command = becket_command(cluster, home);
    command.arg("run").args(flags);
    let resync = resync_override().unwrap_or_else(|| format!("{}s", RESYNC.as_secs()));
    for (flag, usual) in [("--manifests", manifests.to_str().unwrap()), ("--resync", &resync), ("--grace", "2s")] {
        if !flags.iter().any(|given| given.starts_with(flag)) {
            command.args([flag, usual]);
        }
    }
    command
}

/// A running operator. Dropping it kills it.
pub struct Becket {
    command: Command,
    log: PathBuf,
    process: Process,
}

impl Becket {
    pub(crate) fn spawn(mut command: Command, log: PathBuf) -> Self {
        Self { process: Process::spawn(&mut command, log.clone()), command, log }
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Standard output and error of every operator that the test has started.
    pub fn log(&self) -> String {
        self.process.log()
    }

    #[track_caller]
    pub fn wait_log(&self, needle: &str) {
        eventually(&format!("{needle:?} in becket's log"), || {
            if self.log().contains(needle) { Ok(()) } else { Err(String::new()) }
        });
    }

    /// A crash: SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        Output::of(Command::new("bash").args(["-c", r#"kill -s "$0" "$1""#, name, &self.pid().to_string()])).ok();
    }

    /// Kills it, if it still runs, and starts it again with the same flags.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(&mut self.command, self.log.clone());
    }

    pub fn is_running(&mut self) -> bool {
        self.process.exit_code().is_none()
    }

    #[track_caller]
    pub fn wait_exit(&mut self) -> i32 {
        wait_for("becket to exit", || self.process.exit_code())
    }
}
