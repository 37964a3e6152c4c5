//! `becket status`: every HelmChart and Addon, or the objects of one.

mod format;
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
use crate::terminal::{Table, conclude, print, remark};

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
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { name, output, watch, scope, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let text = match (&name, watch) {
            (None, true) => return watch::rows(&client, &scope, output).await,
            (Some(name), true) => return watch::trees(&client, &scope, name, output).await,
            (None, false) => table(&client, &scope, output).await?,
            (Some(name), false) => {
                let trees = Tree::find(&client, &scope, name).await?;
                let draw = || trees.iter().map(Tree::draw).collect::<Vec<_>>().join("\n");
                if output == Format::Json { pretty(&trees) } else { draw() }
            }
        };
        print(&text)?;
        // Whoever may not list the configs still gets the status.
        let orphaned = if name.is_none() { orphaned_configs(&client, scope.namespace()).await.ok() } else { None };
        orphaned.iter().flatten().for_each(|warning| remark(format!("warning: {warning}")));
        warn_if_not_running(&client).await;
        Ok(())
    }))
}

async fn table(client: &AdminClient, scope: &Scope, output: Format) -> Result<String, String> {
    let rows = Row::list(client, scope).await?;
    if output == Format::Json {
        return Ok(pretty(&rows));
    }
    if rows.is_empty() {
        remark("No HelmChart or Addon found. Apply a HelmChart, or give `becket run` a --manifests directory.");
        return Ok(String::new());
    }
    Ok(Table::default().lines(&[Row::header()].into_iter().chain(rows.iter().map(Row::cells)).collect::<Vec<_>>()))
}
