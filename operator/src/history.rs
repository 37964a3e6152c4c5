//! `becket history`: a release's revisions, and how two of them differ.

use std::collections::BTreeMap;
use std::process::ExitCode;

use becket_cluster::Effect;
use becket_controller::{Change, OwnerDiff};
use becket_plan::ObjectKey;
use becket_release::{HistoryItem, ReleaseHistory};
use clap::Args;
use serde_json::json;

use crate::connection::Connection;
use crate::diff::text;
use crate::owners::{Name, Scope, find_helm_chart};
use crate::status::format::Format;
use crate::terminal::{Table, conclude, print, print_json, printable, remark, short_revision};

#[derive(Args)]
pub struct Arguments {
    /// The HelmChart
    #[arg(value_parser = Name::parse)]
    name: Name,
    /// Show how the objects differ from one revision to another, or to the latest
    #[arg(long, value_names = ["FROM", "TO"], num_args = 1..=2)]
    diff: Vec<u32>,
    /// The format of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// The HelmChart's namespace [default: any]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { name, diff, output, namespace, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let owner = find_helm_chart(&client, &Scope::within(namespace), &name).await?.owner;
        let history = ReleaseHistory::read(&client, &owner).await.map_err(|error| error.to_string())?;
        if !history.has_record() {
            remark("warning: this is Helm's history alone, as you may not read becket's record in kube-system");
        }
        let (from, to) = match (diff.first(), diff.get(1).or(history.revisions.last().map(|last| &last.revision))) {
            (None, _) if output == Format::Json => return print_json(&history.revisions),
            (_, None) => return Err(format!("{owner} has no revision; `becket status {}` says why", owner.name)),
            (None, _) => return print(&table(&history.revisions)).map(drop),
            (Some(from), Some(to)) => (*from, *to),
        };
        let RevisionDiff { changes, remarks } = compare(&history, from, to).await?;
        remarks.into_iter().chain(changes.is_empty().then(|| "No object differs.".into())).for_each(remark);
        if output == Format::Json {
            let describe = |one: &Change| json!({"object": one.key, "before": one.before, "after": one.after});
            return print_json(&changes.iter().map(describe).collect::<Vec<_>>());
        }
        let (sides, diff) = (
            [from, to].map(|one| format!("revision {one}")),
            OwnerDiff { owner: Some(owner), changes, ..OwnerDiff::default() },
        );
        print(&text::describe(&diff, [&sides[0], &sides[1]])).map(drop)
    }))
}

pub struct RevisionDiff {
    /// Secret values are masked in them.
    pub changes: Vec<Change>,
    pub remarks: Vec<String>,
}

pub async fn compare(history: &ReleaseHistory, from: u32, to: u32) -> Result<RevisionDiff, String> {
    let (mut effects, mut secrets, mut remarks) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (number, is_after) in [(from, false), (to, true)] {
        let found = history.objects(number).await.map_err(|error| error.to_string())?;
        let found = found.ok_or_else(|| format!("neither becket nor Helm has a revision {number}"))?;
        for object in found.objects {
            let effect = effects.entry(ObjectKey::of(&object)).or_insert(Effect { before: None, after: None });
            *(if is_after { &mut effect.after } else { &mut effect.before }) = Some(object);
        }
        secrets.push(found.secrets);
        remarks.extend(found.is_from_helm.then(|| format!("Revision {number} is as Helm's Secret has it.")));
    }
    let secrets: Vec<_> = secrets.iter().collect();
    Ok(RevisionDiff { changes: effects.values().filter_map(|effect| Change::of(effect, &secrets)).collect(), remarks })
}

fn table(revisions: &[HistoryItem]) -> String {
    let header = ["REVISION", "TIME", "STATUS", "CHART", "COMMIT", "KEPT", "CAUSE"].map(String::from);
    let row = |item: &HistoryItem| {
        let commit = item.source_revision.as_deref().map_or("-", short_revision);
        let (chart, kept) = (format!("{}-{}", item.chart, item.version), if item.can_roll_back { "yes" } else { "no" });
        [&item.revision.to_string(), &item.time, &item.status, &chart, commit, kept, &item.cause].map(printable)
    };
    Table::default().lines(&[header].into_iter().chain(revisions.iter().map(row)).collect::<Vec<_>>())
}
