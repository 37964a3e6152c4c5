//! `becket diff`: what `run` would change, in a cluster or from one directory to another.

mod json;
mod markdown;
mod summary;
pub mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use becket_chart::Randomness;
use becket_controller::{Diff, Settings, diff};
use becket_remote::Folder;
use becket_review::compare;
use becket_sops::Keys;
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use tracing::Level;

use self::summary::Summary;
use crate::annotate::refuse_if_suspended_by_spec;
use crate::connection::Connection;
use crate::log;
use crate::offline::{self, StandIn};
use crate::operator_args::OperatorArgs;
use crate::owners::{Name, Scope, only};
use crate::sources;
use crate::terminal::{fail, print, print_json, printable, remark};

const CHANGES: u8 = 1;
const ERROR: u8 = 2;

#[derive(Args)]
pub struct Arguments {
    /// Compare with this directory, and not with a cluster. Repeat it as --manifests is repeated
    #[arg(long, value_name = "DIR")]
    base: Vec<PathBuf>,
    /// The base's values for *.hbs files [default: those of --cluster-values]
    #[arg(long, value_name = "FILE", requires = "base")]
    base_cluster_values: Vec<PathBuf>,
    /// Show what would happen after `becket resume NAME`. May be repeated
    #[arg(long, value_name = "NAME", value_parser = Name::parse, conflicts_with = "base")]
    resume: Vec<Name>,
    /// The namespace of what --resume names [default: any]
    #[arg(long, short, requires = "resume")]
    namespace: Option<String>,
    /// The format of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    stand_in: StandIn,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// For a comment on a pull request
    Markdown,
    Json,
}

pub fn run(arguments: Arguments) -> ExitCode {
    let Arguments { base, base_cluster_values, resume, namespace, output, operator, stand_in, connection } = arguments;
    let is_live = base.is_empty();
    // Against a cluster, a stand-in would pass for a changed password.
    let settings = operator.into_settings(if is_live { Keys::None } else { Keys::StandIns });
    let found = match is_live {
        true if stand_in.is_given() => {
            Err("--kube-version and --snapshot need --base, as a cluster has its own".into())
        }
        true => with_cluster(connection, settings, &resume, Scope::within(namespace)),
        false => with_base(settings, &stand_in, base, base_cluster_values),
    };
    found.and_then(|found| report(&found, output, is_live)).unwrap_or_else(|message| fail(&message, ERROR))
}

fn with_cluster(connection: Connection, mut settings: Settings, resume: &[Name], scope: Scope) -> Result<Diff, String> {
    log::start(log::Format::Text, Level::WARN, &ProgressBar::hidden());
    let _trees = fetch(&mut settings, "--manifests")?;
    connection.with(async |client| {
        let mut resumed = Vec::new();
        for name in resume {
            let resource = only(scope.find(&client, Some(name)).await?)?;
            refuse_if_suspended_by_spec(&client, &resource).await?;
            resumed.push(resource.owner);
        }
        diff(&client, settings, &resumed).await.map_err(|error| error.to_string())
    })
}

fn with_base(
    mut settings: Settings,
    stand_in: &StandIn,
    base: Vec<PathBuf>,
    cluster_values: Vec<PathBuf>,
) -> Result<Diff, String> {
    let (snapshot, mut of_base) = (stand_in.load(&settings)?, settings.clone());
    of_base.manifests.directories = base;
    if !cluster_values.is_empty() {
        of_base.manifests.cluster_values = cluster_values;
    }
    let _trees = [fetch(&mut settings, "--manifests")?, fetch(&mut of_base, "--base")?];
    let base = offline::render(&of_base, &snapshot, None, Randomness::Fixed)?;
    Ok(compare(&base, &offline::render(&settings, &snapshot, Some(&base), Randomness::Fixed)?))
}

/// `run` waits for a directory to appear. Here that would pass for a directory with no changes.
fn fetch(settings: &mut Settings, flag: &str) -> Result<Vec<Folder>, String> {
    let (folders, manifests) = (sources::fetch(settings)?, &settings.manifests);
    for directory in &manifests.directories {
        let listed = manifests.trees.locate(directory)?.read_dir();
        listed.map_err(|error| format!("cannot read {}: {error}; check {flag}", directory.display()))?;
    }
    Ok(folders)
}

fn report(diff: &Diff, format: Format, is_live: bool) -> Result<ExitCode, String> {
    let (summary, sides) = (Summary::of(diff), if is_live { ["live", "wanted"] } else { ["base", "new"] });
    let changes = || diff.owners.iter().map(|one| text::describe(one, sides)).collect::<String>();
    match format {
        Format::Json => print_json(&json::describe(diff, &summary, sides))?,
        Format::Markdown => drop(print(&markdown::describe(diff, &summary, sides))?),
        // Scripts give the live diff's standard output to other tools, so it has only the changes.
        Format::Text if is_live => {
            print(&changes())?;
            summary.remarks.iter().cloned().chain(summary.headline()).for_each(remark);
        }
        Format::Text => {
            let lines = summary.headline().into_iter().chain(summary.remarks.iter().cloned());
            print(&(lines.map(|line| printable(line) + "\n").collect::<String>() + &changes()))?;
        }
    }
    Ok(ExitCode::from(if summary.has_failed { ERROR } else { CHANGES * u8::from(summary.has_changes) }))
}
