//! A Kubernetes operator that keeps a cluster equal to its Helm charts and manifests.

mod adopt;
mod allocator;
mod annotate;
mod check;
mod connection;
mod diff;
#[cfg(test)]
mod flags_page;
mod fleet;
mod history;
mod images;
mod log;
mod offline;
mod operator_args;
mod outdated;
mod owners;
mod render;
mod rollback;
mod row;
mod run;
mod snapshot;
mod sources;
mod status;
mod suspend;
mod sync;
mod template;
mod terminal;
mod ui;
mod uninstall;
mod values;
mod vendor;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;

#[derive(Parser)]
#[command(version, about, defer = true)]
enum Command {
    /// Run the operator, which applies HelmCharts and manifests and keeps the cluster equal to them
    Run(Box<run::Arguments>),
    /// Show every HelmChart and Addon with its state, or the objects of one
    Status(Box<status::Arguments>),
    /// Serve a read-only page about every cluster of the kubeconfig
    Ui(Box<ui::Arguments>),
    /// Show what `run` would change. Exits 0 for nothing, 1 for changes, 2 for an error
    Diff(Box<diff::Arguments>),
    /// Print every object that `run` would apply, with no cluster
    Render(Box<render::Arguments>),
    /// Check a directory with no cluster. Exits 0 if it is sound, 1 for errors, 2 if it cannot tell
    Check(Box<check::Arguments>),
    /// Print a release's merged values, and with --explain where each came from
    Values(Box<values::Arguments>),
    /// Fetch every chart of a directory into the folder of --vendor, and pin each in a lock file
    Vendor(Box<vendor::Arguments>),
    /// Print every image that a directory's objects name, one to a line
    Images(Box<images::Arguments>),
    /// Show the charts that have a newer version, in a directory or in the cluster
    Outdated(Box<outdated::Arguments>),
    /// Print a cluster's version, APIs and schemas, for --snapshot
    Snapshot(Box<snapshot::Arguments>),
    /// Make the operator poll its sources now, and look up and retry the named charts
    Sync(Box<sync::Arguments>),
    /// Stop the upgrades and repairs of a HelmChart or an Addon, so that you can work on it by hand
    Suspend(Box<annotate::Arguments>),
    /// Make changes to a HelmChart or an Addon wait, while what is deployed is still repaired
    Hold(Box<annotate::Arguments>),
    /// Show a release's revisions, or how two of them differ
    History(Box<history::Arguments>),
    /// Return a release to an earlier revision, until you run `resume` or change its chart or values
    Rollback(Box<rollback::Arguments>),
    /// Undo `suspend`, `hold` and `rollback`
    Resume(Box<annotate::Arguments>),
    /// Print a HelmChart for a release that helm installed, so that becket can take the release over
    Adopt(Box<adopt::Arguments>),
    /// Remove becket's finalizers and its own data from a cluster. Every release stays
    Uninstall(Box<uninstall::Arguments>),
    /// Render a chart and print its manifests, as `helm template` does
    Template(Box<template::Arguments>),
    /// Print the completion script for a shell
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    match parse(std::env::args_os().collect()).unwrap_or_else(|error| error.exit()) {
        Command::Run(arguments) => run::run(*arguments),
        Command::Status(arguments) => status::run(*arguments),
        Command::Ui(arguments) => ui::run(*arguments),
        Command::Diff(arguments) => diff::run(*arguments),
        Command::Render(arguments) => render::run(*arguments),
        Command::Check(arguments) => check::run(*arguments),
        Command::Values(arguments) => values::run(*arguments),
        Command::Vendor(arguments) => vendor::run(*arguments),
        Command::Images(arguments) => images::run(*arguments),
        Command::Outdated(arguments) => outdated::run(*arguments),
        Command::Snapshot(arguments) => snapshot::run(*arguments),
        Command::Sync(arguments) => sync::run(*arguments),
        Command::Suspend(arguments) => suspend::suspend(*arguments),
        Command::Hold(arguments) => suspend::hold(*arguments),
        Command::History(arguments) => history::run(*arguments),
        Command::Rollback(arguments) => rollback::run(*arguments),
        Command::Uninstall(arguments) => uninstall::run(*arguments),
        Command::Resume(arguments) => suspend::resume(*arguments),
        Command::Adopt(arguments) => adopt::run(*arguments),
        Command::Template(arguments) => {
            let code = template::run(*arguments);
            allocator::prepare_exit();
            code
        }
        Command::Completions { shell } => {
            // The generator would panic on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "becket", &mut script);
            terminal::conclude(terminal::print(&String::from_utf8_lossy(&script)).map(drop))
        }
    }
}

fn parse(mut words: Vec<OsString>) -> Result<Command, clap::Error> {
    let mut command = Command::command();
    if words.first().is_some_and(|program| Path::new(program).ends_with("kubectl-becket")) {
        command = command.bin_name("kubectl becket");
    }
    // As with kubectl, flags may stand before the command.
    if let Some(flags) = position_of_command(&command, &words).and_then(|position| words.get_mut(1..=position)) {
        flags.rotate_right(1);
    }
    Command::from_arg_matches_mut(&mut command.try_get_matches_from(words)?)
}

fn position_of_command(command: &clap::Command, words: &[OsString]) -> Option<usize> {
    let takes_next_word = |word: &str| {
        let is_named = |flag: &&clap::Arg| {
            flag.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long))
                || flag.get_short().is_some_and(|short| word == format!("-{short}"))
        };
        // The commands get their flags only when they are needed.
        let mut command = command.clone();
        command.build();
        let flag = command.get_subcommands().flat_map(clap::Command::get_arguments).find(is_named);
        flag.is_some_and(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set())
    };
    let mut position = 1;
    loop {
        match words.get(position)?.to_str()? {
            flag if flag.starts_with('-') => position += 1 + usize::from(takes_next_word(flag)),
            word => return command.find_subcommand(word).map(|_| position),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_of_every_command_fit_together() {
        Command::command().debug_assert();
    }

    #[test]
    fn flags_may_stand_before_the_command() {
        for line in ["status", "-n sync status", "-A --context=c --insecure-skip-tls-verify status run"] {
            let words = ["becket"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
            assert!(matches!(parse(words), Ok(Command::Status(_))), "{line}");
        }
    }
}
