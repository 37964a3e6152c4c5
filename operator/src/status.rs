//! `becket status`: every HelmChart and Addon, or the objects of one.

pub mod events;
mod fleet;
pub mod format;
pub mod tree;
mod wait_for;
mod watch;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use becket_api::parse_duration;
use becket_cluster::AdminClient;
use becket_controller::orphaned_configs;
use clap::Args;

use self::format::{Format, pretty};
use self::tree::Tree;
use crate::connection::{Connection, block_on};
use crate::fleet::Fleet;
use crate::owners::{Name, Scope, warn_if_not_running};
use crate::row::Row;
use crate::terminal::{Table, fail, print, remark};

#[derive(Args)]
pub struct Arguments {
    /// NAME, helmchart/NAME or addon/NAME: show its objects, with their drift, health and last repair
    #[arg(value_parser = Name::parse)]
    name: Option<Name>,
    /// The format of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Keep running, and print a row again whenever it changes. JSON then has one object on each line
    #[arg(long, short)]
    watch: bool,
    /// Exit 1 if anything that is shown is not Ready, or is Unhealthy. A skipped or removed file does not count
    #[arg(long, conflicts_with = "watch")]
    exit_code: bool,
    /// Show a row for each context of the kubeconfig, and then the problems of each
    #[arg(long, conflicts_with_all = ["name", "context"])]
    all_contexts: bool,
    /// Wait until each chosen site is Ready and healthy at this commit or digest, of which 7 digits are enough
    #[arg(long, value_name = "REVISION", value_parser = wait_for::revision)]
    #[arg(conflicts_with_all = ["name", "watch", "namespace", "selector"])]
    wait_for: Option<String>,
    /// How long --wait-for waits before it exits 1
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration, requires = "wait_for")]
    timeout: Duration,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(arguments: Arguments) -> ExitCode {
    let Arguments { name, output, watch, exit_code, all_contexts, wait_for, timeout, scope, connection } = arguments;
    let is_well = match name {
        Some(_) if connection.names_several() => Err("with a NAME, --context takes one context".into()),
        None if all_contexts || wait_for.is_some() || connection.names_several() => block_on(async {
            let fleet = Fleet::new(connection.into_contexts(all_contexts)?);
            let work = async {
                if let Some(revision) = &wait_for {
                    return wait_for::wait(&fleet, revision, timeout, output).await.map(|()| true);
                }
                fleet.first_answers().await;
                if watch {
                    fleet::watch(&fleet, output).await.map(|()| true)
                } else {
                    fleet::show(&fleet.sites(), output)
                }
            };
            fleet.follow_during(&scope, work).await
        }),
        name => connection.with(async |client| match (&name, watch) {
            (None, true) => watch::rows(&client, &scope, output).await.map(|()| true),
            (Some(name), true) => watch::trees(&client, &scope, name, output).await.map(|()| true),
            (name, false) => show(&client, &scope, name.as_ref(), output).await,
        }),
    };
    is_well.map_or_else(|message| fail(&message, 1), |is_well| ExitCode::from(u8::from(exit_code && !is_well)))
}

/// Returns whether all is well.
async fn show(client: &AdminClient, scope: &Scope, name: Option<&Name>, output: Format) -> Result<bool, String> {
    let mut advice = BTreeMap::new();
    let (text, is_well) = match name {
        None => {
            let rows = Row::list(client, scope).await?;
            advice.extend(rows.iter().filter_map(|row| Some((row.leading_reason().to_owned(), row.advice()?))));
            (if output == Format::Json { pretty(&rows) } else { table(&rows) }, rows.iter().all(Row::is_well))
        }
        Some(name) => {
            let trees = Tree::find(client, scope, name).await?;
            let draw = || trees.iter().map(Tree::draw).collect::<Vec<_>>().join("\n");
            (if output == Format::Json { pretty(&trees) } else { draw() }, trees.iter().all(|tree| tree.row.is_well()))
        }
    };
    print(&text)?;
    advice.iter().filter(|_| output != Format::Json).for_each(|(reason, text)| remark(format!("{reason}: {text}")));
    // Whoever may not list the configs still gets the status.
    let orphaned = if name.is_none() { orphaned_configs(client, scope.namespace()).await.ok() } else { None };
    orphaned.iter().flatten().for_each(|warning| remark(format!("warning: {warning}")));
    warn_if_not_running(client).await;
    Ok(is_well)
}

fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        remark("No HelmChart or Addon found. Apply a HelmChart, or give `becket run` a --manifests directory.");
        return String::new();
    }
    Table::default().lines(&[Row::header()].into_iter().chain(rows.iter().map(Row::cells)).collect::<Vec<_>>())
}
