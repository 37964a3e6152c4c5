//! `becket status`: every HelmChart and Addon, or the objects of one.

mod events;
pub mod format;
mod row;
mod tree;
mod watch;

use std::process::ExitCode;

use becket_cluster::AdminClient;
use becket_controller::orphaned_configs;
use clap::Args;

use self::format::{Format, pretty};
use self::row::Row;
use self::tree::Tree;
use crate::connection::Connection;
use crate::owners::{Name, Scope, warn_if_not_running};
use crate::terminal::{Table, fail, print, remark};

#[derive(Args)]
pub struct Arguments {
    /// NAME, helmchart/NAME or addon/NAME: show its objects, with their drift, health and last repair
    #[arg(value_parser = Name::parse)]
    name: Option<Name>,
    /// How to print it
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Go on, and print each again when it changes. JSON is then one object to a line
    #[arg(long, short)]
    watch: bool,
    /// Exit 1 unless all that is shown is Ready, and nothing of it is failing
    #[arg(long, conflicts_with = "watch")]
    exit_code: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { name, output, watch, exit_code, scope, connection }: Arguments) -> ExitCode {
    let is_well = connection.with(async |client| match (&name, watch) {
        (None, true) => watch::rows(&client, &scope, output).await.map(|()| true),
        (Some(name), true) => watch::trees(&client, &scope, name, output).await.map(|()| true),
        (name, false) => show(&client, &scope, name.as_ref(), output).await,
    });
    is_well.map_or_else(|message| fail(&message, 1), |is_well| ExitCode::from(u8::from(exit_code && !is_well)))
}

/// Returns whether all is well.
async fn show(client: &AdminClient, scope: &Scope, name: Option<&Name>, output: Format) -> Result<bool, String> {
    let (text, is_well) = match name {
        None => {
            let rows = Row::list(client, scope).await?;
            (if output == Format::Json { pretty(&rows) } else { table(&rows) }, rows.iter().all(Row::is_well))
        }
        Some(name) => {
            let trees = Tree::find(client, scope, name).await?;
            let draw = || trees.iter().map(Tree::draw).collect::<Vec<_>>().join("\n");
            (if output == Format::Json { pretty(&trees) } else { draw() }, trees.iter().all(|tree| tree.row.is_well()))
        }
    };
    print(&text)?;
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
