//! `becket sync`.

use std::process::ExitCode;

use becket_api::names::{ACCEPT, SYNC};
use becket_cluster::{AdminClient, Kind, MetadataExt, Mode};
use becket_controller::SourceStatus;
use clap::Args;
use clap::builder::Resettable;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use crate::annotate::{self, annotate, change_each, refuse_if_suspended};
use crate::owners::{Resource, list_source_maps, warn_if_not_running};
use crate::terminal::{conclude, print, printable};

#[derive(Args)]
#[group(skip)]
#[command(mut_arg("names", |names| names.required_unless_present(Resettable::Reset)))]
pub struct Arguments {
    #[command(flatten)]
    common: annotate::Arguments,
}

pub fn run(Arguments { common: annotate::Arguments { targets, connection } }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let resources = if targets.is_empty() { Vec::new() } else { targets.find(&client, true).await? };
        let polled = poll_sources(&client, targets.is_empty()).await?;
        if polled == 0 && resources.is_empty() {
            return Err("becket has no git or OCI source here; name a HelmChart or an Addon, or give --all".into());
        }
        let synced = change_each(&resources, async |one| sync(&client, one).await).await;
        warn_if_not_running(&client).await;
        synced
    }))
}

/// Returns how many sources were asked. With `accepts`, one may go down to a lower version. Whoever syncs one chart does
/// not mean that.
async fn poll_sources(client: &AdminClient, accepts: bool) -> Result<usize, String> {
    let (kind, mut count) = (Kind::of::<ConfigMap>(), 0);
    let now = jiff::Timestamp::now().to_string();
    let patch = json!({"metadata": {"annotations": {SYNC: now, ACCEPT: accepts.then_some(&now)}}});
    for map in list_source_maps(client).await? {
        match client.merge(&kind, &kind.key(map.metadata.namespace(), map.metadata.name()), &patch, Mode::OWN).await {
            // A tenant may sync a HelmChart, and has no say over the sources.
            Err(error) if error.has_code(403) => continue,
            patched => patched.map_err(|error| error.with_advice())?,
        };
        for source in SourceStatus::all_in(&map) {
            count += 1;
            print(&format!("{} is asked to sync\n", printable(&source.url)))?;
        }
    }
    Ok(count)
}

async fn sync(client: &AdminClient, resource: &Resource) -> Result<&'static str, String> {
    refuse_if_suspended(client, resource).await?;
    annotate(client, resource, json!({SYNC: jiff::Timestamp::now().to_string()})).await?;
    Ok("is asked to sync")
}
