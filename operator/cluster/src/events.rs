//! Publishing Events, through kube-runtime's recorder.

use becket_api::names::BECKET;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, Recorder};

use crate::{AdminClient, Error};

/// Each Event gets a recorder of its own. A shared one would give an Event the text of an earlier one with the same
/// reason, and would keep every Event in memory for six minutes.
pub async fn publish(client: &AdminClient, event: &Event, regarding: &ObjectReference) -> Result<(), Error> {
    Ok(Recorder::new(client.kube.clone(), BECKET.into()).publish(event, regarding).await?)
}
