//! `becket suspend`, `becket hold` and `becket resume`.
//!
//! `suspend` and `resume` accept another controller's HelmChart, as one that is suspended can be handed to becket with no risk.

use std::process::ExitCode;

use becket_api::names::{HOLD, ROLLBACK, SUSPEND};
use becket_plan::json::annotation;
use serde_json::json;

use crate::annotate::{Arguments, annotate, change_each, refuse_if_suspended_by_spec};
use crate::owners::{Resource, warn_if_not_running};
use crate::terminal::conclude;

pub fn suspend(Arguments { targets, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let suspend = async |resource: &Resource| {
            if resource.is_suspended() {
                return Ok("was suspended already");
            }
            annotate(&client, resource, json!({SUSPEND: "true"})).await.map(|()| "is suspended")
        };
        change_each(&targets.find(&client, false).await?, suspend).await
    }))
}

pub fn hold(Arguments { targets, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let hold = async |resource: &Resource| {
            if resource.is_held() {
                return Ok("was held already");
            }
            annotate(&client, resource, json!({HOLD: "true"})).await.map(|()| "is held")
        };
        change_each(&targets.find(&client, true).await?, hold).await
    }))
}

pub fn resume(Arguments { targets, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let resume = async |resource: &Resource| {
            refuse_if_suspended_by_spec(&client, resource).await?;
            match (resource.is_suspended(), resource.is_held() || annotation(&resource.object, ROLLBACK).is_some()) {
                (false, false) => Ok("was not suspended, held or rolled back by hand"),
                // Whoever has finished working by hand has not thereby asked for the faulty input again.
                (true, true) => annotate(&client, resource, json!({SUSPEND: null}))
                    .await
                    .map(|()| "is no longer suspended, but still held or rolled back; resume it again to end that"),
                _ => annotate(&client, resource, json!({SUSPEND: null, HOLD: null, ROLLBACK: null}))
                    .await
                    .map(|()| "is resumed"),
            }
        };
        let resumed = change_each(&targets.find(&client, false).await?, resume).await;
        warn_if_not_running(&client).await;
        resumed
    }))
}
