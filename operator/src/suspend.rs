//! `becket suspend` and `becket resume`.
//!
//! Both accept another controller's HelmChart, as one that is suspended can be handed to becket with no risk.

use std::process::ExitCode;

use becket_api::names::SUSPEND;

use crate::annotate::{Arguments, annotate, change_each, refuse_if_suspended_by_spec};
use crate::owners::{Resource, warn_if_not_running};
use crate::terminal::conclude;

pub fn suspend(Arguments { targets, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let suspend = async |resource: &Resource| {
            if resource.is_suspended() {
                return Ok("was suspended already");
            }
            annotate(&client, resource, SUSPEND, Some("true")).await.map(|()| "is suspended")
        };
        change_each(&targets.find(&client, false).await?, suspend).await
    }))
}

pub fn resume(Arguments { targets, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let resume = async |resource: &Resource| {
            refuse_if_suspended_by_spec(&client, resource).await?;
            if !resource.is_suspended() {
                return Ok("was not suspended");
            }
            annotate(&client, resource, SUSPEND, None).await.map(|()| "is resumed")
        };
        let resumed = change_each(&targets.find(&client, false).await?, resume).await;
        warn_if_not_running(&client).await;
        resumed
    }))
}
