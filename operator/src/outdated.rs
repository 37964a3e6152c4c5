//! `becket outdated`: the charts that have a newer version.

mod cluster;

use std::collections::BTreeMap;
use std::process::ExitCode;

use becket_chart::Randomness;
use becket_controller::Settings;
use becket_review::{Site, Upgrade, Versions, explain_upgrades, versions};
use becket_sops::Keys;
use clap::Args;

use self::cluster::Subject;
use crate::connection::Connection;
use crate::offline::StandIn;
use crate::operator_args::OperatorArgs;
use crate::sources;
use crate::status::format::Format;
use crate::terminal::{Table, conclude, print, print_json, printable, remark};

#[derive(Args)]
pub struct Arguments {
    /// Render each newest chart, and say which values would stop working, and what would be reinstalled or retained
    #[arg(long)]
    explain: bool,
    /// Show the charts that are up to date too
    #[arg(long)]
    all: bool,
    /// The format of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    stand_in: StandIn,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { explain, all, output, operator, stand_in, connection }: Arguments) -> ExitCode {
    let mut settings = operator.into_settings(Keys::StandIns);
    let subject = match settings.manifests.directories.is_empty() && !stand_in.is_given() {
        true => connection.with(async |client| cluster::read(&client, &settings.release).await),
        false => stand_in.load(&settings).map(|snapshot| Subject {
            snapshot,
            objects: Vec::new(),
            deployed: BTreeMap::new(),
        }),
    };
    conclude(subject.and_then(|subject| {
        let _trees = sources::fetch(&mut settings)?;
        let (mut found, is_whole) = sources::runtime()?.block_on(look_up(&settings, &subject, explain));
        let is_whole = is_whole && found.iter().all(|one| one.error.is_none());
        found.retain(|one| all || one.is_outdated() || one.error.is_some());
        match output {
            Format::Json => print_json(&found)?,
            Format::Table if found.is_empty() && is_whole => remark("Every chart is up to date."),
            Format::Table => drop(print(&describe(&found))?),
        }
        if is_whole { Ok(()) } else { Err("some charts could not be looked up".into()) }
    }))
}

/// With whether every file could be read.
async fn look_up(settings: &Settings, subject: &Subject, explains: bool) -> (Vec<Versions>, bool) {
    let fetcher = settings.release.fetcher();
    let render = async |versions| {
        let mut site = Site::read(settings, &subject.snapshot);
        site.add_objects(&subject.objects);
        site.versions = versions;
        site.render(&fetcher, Randomness::Fixed).await;
        site
    };
    let current = render(subject.deployed.clone()).await;
    let mut found = versions(&current, &settings.release.fetcher().with_vendor(None)).await;
    if explains {
        let outdated =
            found.iter().filter(|one| one.is_outdated()).filter_map(|one| Some((one.owner(), one.newest.clone()?)));
        let newest = render(subject.deployed.clone().into_iter().chain(outdated).collect()).await;
        explain_upgrades(&current, &newest, &mut found);
    }
    let unread = current.unread();
    unread.iter().for_each(remark);
    (found, unread.is_empty())
}

fn describe(found: &[Versions]) -> String {
    let row = |Versions { namespace, name, chart, current, wanted, newest, .. }: &Versions| {
        let [current, wanted, newest] = [current, wanted, newest].map(|version| version.as_deref().unwrap_or("-"));
        [namespace, name, chart, current, wanted, newest].map(printable)
    };
    let header = ["NAMESPACE", "NAME", "CHART", "CURRENT", "WANTED", "NEWEST"].map(String::from);
    let mut text = Table::default().lines(&[header].into_iter().chain(found.iter().map(row)).collect::<Vec<_>>());
    for one in found {
        let lines: Vec<_> = one.error.iter().cloned().chain(one.upgrade.iter().flat_map(explanation)).collect();
        if !lines.is_empty() {
            let to =
                one.upgrade.as_ref().and(one.newest.as_ref()).map(|newest| format!(", if it is upgraded to {newest}"));
            text += &format!("\n{}\n", printable(format!("{}{}:", one.owner(), to.unwrap_or_default())));
            text.extend(lines.iter().map(|line| format!("  {}\n", printable(line))));
        }
    }
    text
}

fn explanation(Upgrade { findings, reinstall, retained, unknown }: &Upgrade) -> Vec<String> {
    let reinstall = reinstall.iter().map(|cause| format!("it would be reinstalled, because {cause}"));
    let unknown = unknown.iter().map(|what| format!("becket cannot tell {what}"));
    let lines: Vec<_> =
        findings.iter().cloned().chain(reinstall).chain(retained.iter().cloned()).chain(unknown).collect();
    if lines.is_empty() {
        vec!["every value would still work, and nothing would be reinstalled or retained".into()]
    } else {
        lines
    }
}
