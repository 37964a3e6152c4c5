//! `becket sync`.

use std::process::ExitCode;

use becket_api::names::SYNC;
use becket_cluster::AdminClient;

use crate::annotate::{Arguments, annotate, change_each, refuse_if_suspended_by_spec};
use crate::owners::{Resource, warn_if_not_running};
use crate::terminal::conclude;

pub fn run(Arguments { targets, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let synced = change_each(&targets.find(&client, true).await?, async |one| sync(&client, one).await).await;
        warn_if_not_running(&client).await;
        synced
    }))
}

async fn sync(client: &AdminClient, resource: &Resource) -> Result<&'static str, String> {
    if resource.is_suspended() {
        return Err("it is suspended; run `becket resume` first".into());
    }
    refuse_if_suspended_by_spec(client, resource).await?;
    annotate(client, resource, SYNC, Some(&jiff::Timestamp::now().to_string())).await?;
    Ok("is asked to sync")
}
