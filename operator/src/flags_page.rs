//! Writes docs/flags.md from the definitions that `--help` prints. `hack/generate` runs this.

use clap::{Arg, Args, CommandFactory};

use crate::connection::Connection;
use crate::offline::StandIn;
use crate::operator_args::OperatorArgs;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/flags.md");
const INTRODUCTION: &str = "\
<!-- Generated from the code by hack/generate. Do not edit. -->

# Flags

This page lists the arguments and flags of every command, as `becket COMMAND --help` prints them. Three groups of flags
are shared by several commands, and stand at the end. [Commands](commands.md) describes exit codes and output.
";

fn row(flag: &Arg) -> String {
    let names = flag.get_short().map(|short| format!("-{short}, ")).unwrap_or_default() + &flag.to_string();
    let mut meaning = flag.get_help().map(ToString::to_string).unwrap_or_default();
    if flag.get_action().takes_values() {
        let choices: Vec<_> = flag.get_possible_values().iter().map(|one| one.get_name().to_owned()).collect();
        let defaults: Vec<_> = flag.get_default_values().iter().map(|one| one.display().to_string()).collect();
        let variable = Vec::from_iter(flag.get_env().map(|name| name.display().to_string()));
        for (label, list) in [("one of", choices), ("default", defaults), ("variable", variable)] {
            meaning.extend((!list.concat().is_empty()).then(|| format!(" [{label}: {}]", list.join(", "))));
        }
    }
    format!("| `{names}` | {} |\n", meaning.replace('*', "\\*"))
}

fn rows(mut command: clap::Command) -> Vec<String> {
    command.build();
    command.get_arguments().filter(|flag| !flag.is_hide_set() && flag.get_id() != "help").map(row).collect()
}

fn table(rows: &[String]) -> String {
    if rows.is_empty() { String::new() } else { format!("\n| Flag | Meaning |\n| --- | --- |\n{}", rows.concat()) }
}

fn page() -> String {
    let blank = || clap::Command::new("");
    let groups = [
        ("Flags of the operator", rows(OperatorArgs::augment_args(blank()))),
        ("Flags that reach a cluster", rows(Connection::augment_args(blank()))),
        ("Flags that stand in for a cluster", rows(StandIn::augment_args(blank()))),
    ];
    let (mut page, mut becket) = (INTRODUCTION.to_owned(), crate::Command::command());
    becket.build();
    for command in becket.get_subcommands().filter(|command| command.get_name() != "help") {
        let (mut own, about) = (rows(command.clone()), command.get_about().unwrap_or_default());
        page += &format!("\n## `becket {}`\n\n{about}.\n", command.get_name());
        for (title, shared) in &groups {
            if shared.iter().all(|row| own.contains(row)) {
                own.retain(|row| !shared.contains(row));
                let title = title.to_lowercase();
                page += &format!("This command takes the [{title}](#{}).\n", title.replace(' ', "-"));
            }
        }
        page += &table(&own);
    }
    page + &groups.map(|(title, rows)| format!("\n## {title}\n{}", table(&rows))).concat()
}

#[test]
fn the_page_of_flags_is_current() {
    if std::env::var_os("BECKET_GENERATE").is_some() {
        std::fs::write(PATH, page()).unwrap();
    }
    assert!(std::fs::read_to_string(PATH).unwrap() == page(), "docs/flags.md is stale: run hack/generate");
}
