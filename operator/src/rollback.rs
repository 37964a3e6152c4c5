//! `becket rollback`. It only sets an annotation, so the operator finishes the rollback even if this is killed.

use std::process::ExitCode;
use std::time::Duration;

use becket_api::names::ROLLBACK;
use becket_api::{HelmChart, Reason, parse_duration};
use becket_cluster::{AdminClient, MetadataExt};
use becket_controller::preview_rollback;
use becket_plan::Owner;
use becket_release::ReleaseHistory;
use becket_store::read_record;
use clap::Args;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::annotate::{annotate, refuse_if_suspended};
use crate::connection::Connection;
use crate::diff::text;
use crate::owners::{Name, Scope, find_helm_chart, has_own_crds, warn_if_not_running};
use crate::row::Row;
use crate::terminal::{conclude, print, printable, remark};

/// With these, input that is newer than the last revision may still be deployed with no one's help.
const INPUT_WAITS: [Reason; 6] = [
    Reason::Held,
    Reason::DependencyNotReady,
    Reason::KindMissing,
    Reason::Conflict,
    Reason::SourceUnavailable,
    Reason::ValuesUnavailable,
];
const POLL: Duration = Duration::from_millis(300);

#[derive(Args)]
pub struct Arguments {
    /// The HelmChart
    #[arg(value_parser = Name::parse)]
    name: Name,
    /// A revision that `becket history` shows as kept [default: the last that differs from the deployed one]
    revision: Option<u32>,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for the rollback to finish; 0 returns at once
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    /// The HelmChart's namespace [default: any]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { name, revision, dry_run, timeout: patience, namespace, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let resource = find_helm_chart(&client, &Scope::within(namespace), &name).await?;
        let owner = &resource.owner;
        if let Some(why) = resource.why_not_managed(has_own_crds(&client).await) {
            return Err(format!("{owner} is {why}"));
        }
        refuse_if_suspended(&client, &resource).await.map_err(|cause| format!("{owner}: {cause}"))?;
        let number = choose(&client, owner, revision).await?;
        let request = format!("{number}@{}", jiff::Timestamp::now());
        preview(&client, owner, &request, number).await?;
        let Row { reason, held, .. } = Row::new(&resource, true);
        if !held && serde_json::from_value(reason.as_str().into()).is_ok_and(|reason| INPUT_WAITS.contains(&reason)) {
            remark(format!(
                "warning: a change may be waiting ({reason}), and it ends this rollback once it can be deployed; to \
                 prevent that, run `becket hold {} -n {}`",
                owner.name, owner.namespace
            ));
        }
        let say = |line: String| print(&(printable(line) + "\n")).map(drop);
        if dry_run {
            return say(format!("{owner} would be rolled back to revision {number}"));
        }
        annotate(&client, &resource, json!({ROLLBACK: request})).await?;
        if !warn_if_not_running(&client).await || patience.is_zero() {
            return say(format!("{owner} is asked to roll back to revision {number}"));
        }
        let late = format!("the rollback has not finished yet, and goes on; `becket status {}` shows it", owner.name);
        let deployed = timeout(patience, wait(&client, owner, &request)).await.map_err(|_| late)??;
        say(format!(
            "{owner} is rolled back to revision {number}, as revision {deployed}. It stays so until you change its \
             chart or values, or run `becket resume {} -n {}`.",
            owner.name, owner.namespace
        ))?;
        say(format!("`becket status {} -n {}` shows when its pods are healthy.", owner.name, owner.namespace))
    }))
}

async fn choose(client: &AdminClient, owner: &Owner, revision: Option<u32>) -> Result<u32, String> {
    let history = ReleaseHistory::read(client, owner).await.map_err(|error| error.to_string())?;
    let advice = format!("`becket history {}` shows which revisions are kept", owner.name);
    let number = revision.or(history.previous()).or((!history.has_record()).then_some(0));
    let number = number.ok_or_else(|| format!("{owner} has no earlier revision with other content; {advice}"))?;
    history.check_rollback(number).await.map(|()| number).map_err(|error| format!("{error}; {advice}"))
}

/// Only a rollback that could not even start is refused. In an incident, a forecast must not stand in the way.
async fn preview(client: &AdminClient, owner: &Owner, request: &str, number: u32) -> Result<(), String> {
    let diff = preview_rollback(client, owner, request).await.map_err(|error| error.to_string())?;
    print(&text::describe(&diff, ["live", &format!("revision {number}")]))?;
    match diff.not_ready {
        Some((Reason::RollbackRefused, message)) => {
            Err(message.split("; `becket resume`").next().unwrap_or_default().into())
        }
        Some((reason, message)) if reason != Reason::RolledBack => {
            remark(format!("warning: the rollback may not finish: {reason}, {message}"));
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Returns the new revision's number. It outlasts a restart of the API server.
async fn wait(client: &AdminClient, owner: &Owner, request: &str) -> Result<u32, String> {
    loop {
        sleep(POLL).await;
        let Ok(Some(chart)) = client.read::<HelmChart>(&owner.namespace, &owner.name).await else { continue };
        let Ok(Some(record)) = read_record(client, &owner.id()).await else { continue };
        let (release, ready) = (&record.release, chart.status.condition("Ready"));
        let has_started = release.rollback_request.as_deref() == Some(request);
        if chart.metadata.annotation(ROLLBACK) != Some(request) || (has_started && !release.is_rolled_back_by_request())
        {
            return Err("new input, `becket resume` or another rollback has ended this rollback".into());
        }
        match (&release.operation, &release.deployed) {
            (Some(operation), _) if has_started => match &operation.failure {
                Some(failure) => {
                    return Err(format!("the rollback has failed, and becket tries again: {}", failure.message));
                }
                None => continue,
            },
            (None, Some(deployed)) if has_started => return Ok(deployed.number),
            _ => {}
        }
        // An earlier request's refusal may still stand in the status.
        if let Some(refusal) = ready.filter(|ready| ready.known_reason() == Some(Reason::RollbackRefused))
            && refusal.message.contains(request)
        {
            return Err(refusal.message.clone());
        }
    }
}
