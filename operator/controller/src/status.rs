//! Writing the status of a HelmChart or Addon. It is written only if it would say something new.

use becket_api::{Condition, Reason, Status};
use becket_apply::redact::{LONGEST_CONDITION, LONGEST_EVENT, printable};
use becket_apply::{Note, Outcome, Report, Tracker, Trigger};
use becket_cluster::{Error, Kind};
use becket_plan::{Owner, OwnerKind};
use serde_json::json;
use tokio::sync::mpsc;

use crate::controller::Controller;
use crate::events::{self, Message, Resource};

/// etcd refuses a value over 1.5 MiB. The rest is for the conditions, and for what the server adds.
const LARGEST_RESOURCE: usize = 1_300_000;

pub(crate) struct StatusWriter<'a> {
    controller: &'a Controller,
    owner: &'a Owner,
    tracker: &'a dyn Tracker,
    /// `None` until the reconcile has read or created a resource that is this instance's.
    resource: Option<Resource>,
}

impl<'a> StatusWriter<'a> {
    pub fn new(controller: &'a Controller, owner: &'a Owner, tracker: &'a dyn Tracker) -> Self {
        Self { controller, owner, tracker, resource: None }
    }

    /// Acts on a reconcile's messages as they come, until it ends. Returns its notes for `becket diff`.
    pub async fn follow(&mut self, mut messages: mpsc::UnboundedReceiver<Message>) -> Vec<Note> {
        let mut notes = Vec::new();
        while let Some(message) = messages.recv().await {
            match message {
                Message::Resource(resource) => self.resource = Some(resource),
                Message::Event(reason, message) => self.publish(reason, message).await,
                Message::Note(note) => notes.push(note),
                Message::Progress(_) if self.standing_fault().is_some() => {}
                Message::Progress(message) => {
                    // If this fails, the outcome's write will fail too, and is retried.
                    let _ = self.write(Reason::Progressing, printable(&message, LONGEST_CONDITION), None).await;
                }
            }
        }
        notes
    }

    /// Writes the outcome, whose message must be masked. Returns the reason that then stands, if the owner has one.
    pub async fn conclude(&mut self, report: &Report) -> Result<Option<Reason>, Error> {
        let (reason, message) = match &report.outcome {
            Outcome::Ready { message, .. } => (Reason::InSync, message),
            Outcome::Waiting(_) if report.awaits_hook && self.standing_fault().is_some() => {
                return Ok(self.standing_fault());
            }
            Outcome::Waiting(not_ready) | Outcome::Failed(not_ready) => (not_ready.reason, &not_ready.message),
            Outcome::Superseded => return Ok(Some(Reason::Progressing)),
            Outcome::Unmanaged | Outcome::Gone => return Ok(None),
        };
        if self.resource.is_none() && !self.controller.client.is_dry_run() {
            tracing::warn!(owner = %self.owner, %reason, "{message}");
        }
        self.write(reason, message.clone(), Some(report)).await.map(|()| Some(reason))
    }

    /// The fault in the status, while the same input is retried. It stays there, or each retry would hide it.
    fn standing_fault(&self) -> Option<Reason> {
        let ready = self.resource.as_ref()?.status.condition("Ready")?;
        let reason: Reason = serde_json::from_value(json!(ready.reason)).ok()?;
        (reason.is_fault() && self.tracker.trigger() != Trigger::InputChanged).then_some(reason)
    }

    async fn write(&mut self, reason: Reason, message: String, report: Option<&Report>) -> Result<(), Error> {
        let (Self { controller, owner, .. }, Some(resource)) = (&*self, &self.resource) else { return Ok(()) };
        let mut status = with_conditions(&resource.status, reason, &message, resource.generation);
        if let Some(report) = report {
            status.resources = report.resources.clone().or(status.resources);
            // A merge patch cannot remove a field by leaving it out, so one that has been there stays, if empty.
            let retained = report.retained.clone().filter(|retained| !retained.is_empty() || status.retained.is_some());
            status.retained = retained.or(status.retained);
            let source_revision = report.source_revision.clone();
            let source_revision = source_revision.filter(|one| !one.is_empty() || status.source_revision.is_some());
            status.source_revision = source_revision.or(status.source_revision);
            status.revision = report.revision.or(status.revision);
        }
        shorten(&mut status, LARGEST_RESOURCE.saturating_sub(resource.bytes));
        if owner.kind == OwnerKind::HelmChart && !controller.crds.has_helm_chart() {
            status = as_k3s_keeps_it(status);
        }
        if status == resource.status {
            return Ok(());
        }
        let (kind, key) = (Kind::from(owner.kind), owner.key());
        let patch = json!({"metadata": {"uid": resource.uid}, "status": status});
        match controller.client.merge_status(&kind, &key, &patch).await {
            // The watch will show that the resource was deleted, and whether it was created again.
            Err(error) if controller.client.is_gone(&kind, &key, &resource.uid, &error).await => return Ok(()),
            // Until 2024, k3s's CRD had no status subresource. A fault must still reach the log and an Event.
            Err(error) if error.has_code(404) => {}
            written => drop(written?),
        }
        let is_same = |ready: &Condition| ready.reason == reason.to_string() && ready.message == message;
        let is_news = !resource.status.condition("Ready").is_some_and(is_same) && !controller.client.is_dry_run();
        if is_news && reason.is_fault() {
            let message = printable(&message, LONGEST_EVENT);
            events::log(controller, owner, reason, &message);
            self.publish(reason, message).await;
        } else if is_news && reason != Reason::InSync {
            tracing::info!(%owner, %reason, "{message}");
        }
        if let Some(resource) = &mut self.resource {
            resource.status = status;
        }
        Ok(())
    }

    async fn publish(&self, reason: Reason, message: String) {
        if let Some(Resource { uid, .. }) = &self.resource {
            let (kind, key) = (Kind::from(self.owner.kind), self.owner.key());
            events::publish(self.controller, kind, key, uid, reason, message).await;
        }
    }
}

fn with_conditions(before: &Status, reason: Reason, message: &str, generation: Option<i64>) -> Status {
    let condition = |kind: &str, holds: bool, message: &str| {
        let status = if holds { "True" } else { "False" };
        let unchanged = before.condition(kind).filter(|old| old.status == status);
        let since = unchanged.and_then(|old| old.last_transition_time.clone());
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.to_string(),
            message: message.into(),
            last_transition_time: since.or_else(|| Some(format!("{:.0}", jiff::Timestamp::now()))),
            observed_generation: generation,
        }
    };
    let conditions = vec![
        condition("Ready", reason == Reason::InSync, message),
        condition("Failed", reason.is_fault(), if reason.is_fault() { message } else { "" }),
    ];
    Status { observed_generation: generation, conditions, ..before.clone() }
}

/// Cuts the lists of objects to this many bytes. What is retained comes first, as it is listed nowhere else.
fn shorten(status: &mut Status, mut room: usize) {
    for list in [&mut status.retained, &mut status.resources].into_iter().flatten() {
        let fits = |resource: &&becket_api::Resource| {
            let bytes = serde_json::to_vec(resource).map_or(0, |json| json.len() + 1);
            room.checked_sub(bytes).inspect(|left| room = *left).is_some()
        };
        let length = list.iter().take_while(fits).count();
        list.truncate(length);
    }
}

/// k3s's CRD prunes the other fields. If becket wrote them, it would find them missing and write them again for ever.
fn as_k3s_keeps_it(status: Status) -> Status {
    let bare = |ready| Condition { last_transition_time: None, observed_generation: None, ..ready };
    Status { conditions: status.conditions.into_iter().take(1).map(bare).collect(), ..Status::default() }
}
