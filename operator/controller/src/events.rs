//! What a reconcile tells users while it runs.
//!
//! Steps only send messages, and `status` turns them into requests alongside. So a slow Event holds up no repair.

use std::fmt::Display;

use becket_api::names::ROLLBACK;
use becket_api::{CustomResource, Reason, Status};
use becket_apply::inputs::is_held;
use becket_apply::redact::{LONGEST_EVENT, printable};
use becket_apply::{EventSink, Note};
use becket_cluster::{Kind, MetadataExt, events};
use becket_plan::{ObjectKey, Owner};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType};
use tokio::sync::mpsc;

use crate::controller::Controller;
use crate::queue::Pause;

pub(crate) enum Message {
    Resource(Resource),
    Event(Reason, String),
    Progress(String),
    Note(Note),
}

/// What is needed of a HelmChart or Addon in order to report on it.
pub(crate) struct Resource {
    pub uid: String,
    pub generation: Option<i64>,
    pub status: Status,
    /// What the resource takes in etcd, apart from its status.
    pub bytes: usize,
    /// What its annotations say, apart from a suspend, which the spec may set too.
    pub pause: Option<Pause>,
}

pub(crate) struct Reporter<'a> {
    controller: &'a Controller,
    owner: &'a Owner,
    messages: mpsc::UnboundedSender<Message>,
}

impl<'a> Reporter<'a> {
    /// The receiver ends once the reporter is dropped.
    pub fn new(controller: &'a Controller, owner: &'a Owner) -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (messages, receiver) = mpsc::unbounded_channel();
        (Self { controller, owner, messages }, receiver)
    }

    /// Says which resource gets the status and the Events. Call it again after a change to the resource's spec.
    pub fn report_on<Spec>(&self, CustomResource { metadata, raw_spec, status, .. }: &CustomResource<Spec>) {
        let bytes = serde_json::to_vec(&(metadata, raw_spec)).map_or(0, |json| json.len());
        let pause = metadata.annotation(ROLLBACK).map(|_| Pause::Rollback).or(is_held(metadata).then_some(Pause::Hold));
        let (uid, generation) = (metadata.uid().into(), metadata.generation);
        let resource = Resource { uid, generation, status: status.clone(), bytes, pause };
        self.send(Message::Resource(resource));
    }

    fn send(&self, message: Message) {
        // `becket status` reports nothing, and drops the receiver.
        let _ = self.messages.send(message);
    }
}

impl EventSink for Reporter<'_> {
    fn event(&self, reason: Reason, message: String) {
        let message = printable(&message, LONGEST_EVENT);
        if self.controller.client.is_dry_run() {
            return self.note(Note::Event(reason, message));
        }
        log(self.controller, self.owner, reason, &message);
        self.send(Message::Event(reason, message));
    }

    fn progress(&self, message: String) {
        self.send(Message::Progress(message));
    }

    fn note(&self, note: Note) {
        if self.controller.client.is_dry_run() {
            self.send(Message::Note(note));
        }
    }
}

/// Logs an Event, and counts it.
pub(crate) fn log(controller: &Controller, owner: impl Display, reason: Reason, message: &str) {
    controller.metrics.note_event(reason);
    match type_of(reason) {
        EventType::Warning => tracing::warn!(%owner, %reason, "{message}"),
        EventType::Normal => tracing::info!(%owner, %reason, "{message}"),
    }
}

/// An Event that cannot be published is no reason to fail a reconcile, as the log has it too.
pub(crate) async fn publish(
    controller: &Controller,
    kind: Kind,
    key: ObjectKey,
    uid: &str,
    reason: Reason,
    message: String,
) {
    let regarding = ObjectReference {
        api_version: Some(kind.api_version),
        kind: Some(kind.name),
        namespace: Some(key.namespace.clone()),
        name: Some(key.name.clone()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    };
    let (type_, action) = (type_of(reason), "Reconcile".into());
    let event = Event { type_, reason: reason.to_string(), note: Some(message), action, secondary: None };
    if let Err(error) = events::publish(&controller.client, &event, &regarding).await {
        tracing::debug!(object = %key, "cannot publish an Event: {error}");
    }
}

fn type_of(reason: Reason) -> EventType {
    let is_warning = reason.is_fault()
        || matches!(
            reason,
            Reason::Reinstalled
                | Reason::Orphaned
                | Reason::AddressLost
                | Reason::RenderWarning
                | Reason::DuplicateKey
                | Reason::RefreshFailed
        );
    if is_warning { EventType::Warning } else { EventType::Normal }
}
