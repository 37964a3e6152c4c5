//! Writing the status of a HelmChart or Addon. It is written only if it would say something new.

mod conditions;

use becket_api::{Condition, Reason, Status};
use becket_apply::redact::{LONGEST_CONDITION, LONGEST_EVENT, printable};
use becket_apply::{Note, Outcome, Report, Tracker, Trigger};
use becket_cluster::{Error, Kind};
use becket_notify::{Notice, Topic};
use becket_plan::{Owner, OwnerKind};
use serde_json::json;
use tokio::sync::mpsc;

use self::conditions::{Found, as_k3s_keeps_it, failure, with_conditions};
use crate::controller::Controller;
use crate::events::{self, Message, Resource};
use crate::queue::Pause;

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
        let is_held = reason == Reason::InSync && self.pause() == Some(Pause::Hold);
        let hold = if is_held { "; it is held, so changes wait for `becket resume`" } else { "" };
        self.write(reason, format!("{message}{hold}"), Some(report)).await.map(|()| Some(reason))
    }

    /// The reason of the condition `Healthy`, as it stands.
    pub fn health(&self) -> Option<Reason> {
        self.resource.as_ref()?.status.condition("Healthy").filter(|one| one.status != "Unknown")?.known_reason()
    }

    pub fn pause(&self) -> Option<Pause> {
        let Resource { status, pause, .. } = self.resource.as_ref()?;
        let is_suspended = status.condition("Ready").and_then(Condition::known_reason) == Some(Reason::Suspended);
        if is_suspended { Some(Pause::Suspend) } else { *pause }
    }

    /// The fault in the status, while the same input is retried. It stays there, or each retry would hide it.
    fn standing_fault(&self) -> Option<Reason> {
        let ready = self.resource.as_ref()?.status.condition("Ready")?;
        let reason = ready.known_reason()?;
        (reason.is_fault() && self.tracker.trigger() != Trigger::InputChanged).then_some(reason)
    }

    async fn write(&mut self, reason: Reason, message: String, report: Option<&Report>) -> Result<(), Error> {
        let (Self { controller, owner, .. }, Some(resource)) = (&*self, &self.resource) else { return Ok(()) };
        let found = Found {
            reason,
            message: &message,
            ill: controller.index.ill_health(owner),
            generation: resource.generation,
        };
        let mut status = with_conditions(&resource.status, found);
        if let Some(report) = report {
            status.resources = report.resources.clone().or(status.resources);
            // A merge patch cannot remove a field by leaving it out, so one that has been there stays, if empty.
            let retained = report.retained.clone().filter(|retained| !retained.is_empty() || status.retained.is_some());
            status.retained = retained.or(status.retained);
            let source_revision = report.source_revision.clone();
            let source_revision = source_revision.filter(|one| !one.is_empty() || status.source_revision.is_some());
            status.source_revision = source_revision.or(status.source_revision);
            status.revision = report.revision.or(status.revision);
            status.chart_version = report.chart_version.clone().or(status.chart_version);
        }
        shorten(&mut status, LARGEST_RESOURCE.saturating_sub(resource.bytes));
        if owner.kind == OwnerKind::HelmChart && !controller.crds.has_helm_chart() {
            status = as_k3s_keeps_it(status);
        }
        self.notify(&resource.status, &status).await;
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
        if !controller.client.is_dry_run() {
            self.announce(&resource.status, &status).await;
        }
        if let Some(resource) = &mut self.resource {
            resource.status = status;
        }
        Ok(())
    }

    /// Logs what is new in the status. A fault is an Event too.
    async fn announce(&self, before: &Status, after: &Status) {
        let Self { controller, owner, .. } = self;
        let is_same =
            |one: &Condition, other: &Condition| (&one.reason, &one.message) == (&other.reason, &other.message);
        let news =
            |kind| after.condition(kind).filter(|new| !before.condition(kind).is_some_and(|old| is_same(old, new)));
        // With `wait`, the condition Ready has said it.
        let is_told = after.condition("Ready").and_then(Condition::known_reason) == Some(Reason::Unhealthy);
        let health = news("Healthy").filter(|one| one.known_reason() == Some(Reason::Unhealthy) && !is_told);
        for condition in news("Ready").into_iter().chain(health) {
            match condition.known_reason() {
                Some(reason) if reason.is_fault() => {
                    let message = printable(&condition.message, LONGEST_EVENT);
                    events::log(controller, owner, reason, &message);
                    self.publish(reason, message).await;
                }
                Some(Reason::InSync) | None => {}
                Some(reason) => tracing::info!(%owner, %reason, "{}", condition.message),
            }
        }
    }

    /// Tells the receivers of `--notify` of a failure, or of its end.
    async fn notify(&self, before: &Status, after: &Status) {
        let (notifier, subject) = (&self.controller.notifier, self.owner.to_string());
        if !notifier.is_on() || self.controller.client.is_dry_run() {
            return;
        }
        // The process before this one has told of it.
        failure(before).into_iter().for_each(|failure| notifier.assume_told(&subject, &failure.reason));
        let is_true = |kind| after.condition(kind).filter(|one| one.status == "True");
        match (failure(after), is_true("Ready").filter(|_| is_true("Healthy").is_some())) {
            (Some(failure), _) => self.tell(Topic::Failed, &failure.reason, &failure.message).await,
            (None, Some(ready)) if notifier.is_failing(&subject) => {
                self.tell(Topic::Recovered, &ready.reason, &ready.message).await;
            }
            (None, _) => {}
        }
    }

    async fn tell(&self, topic: Topic, reason: &str, message: &str) {
        let Self { controller, owner, .. } = self;
        let (commit, message) = (controller.source_revision(&owner.key()).await, printable(message, LONGEST_EVENT));
        controller.notifier.tell(Notice { topic, subject: owner.to_string(), reason: reason.into(), message, commit });
    }

    async fn publish(&self, reason: Reason, message: String) {
        match reason {
            _ if !self.controller.notifier.is_on() => {}
            Reason::Reinstalled | Reason::Replaced => {
                self.tell(Topic::Reinstalled, &reason.to_string(), &message).await
            }
            Reason::Kept => self.tell(Topic::Retained, &reason.to_string(), &message).await,
            _ => {}
        }
        if let Some(Resource { uid, .. }) = &self.resource {
            let (kind, key) = (Kind::from(self.owner.kind), self.owner.key());
            events::publish(self.controller, kind, key, uid, reason, message).await;
        }
    }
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
