//! What users are told: the status, Events and the log.

use std::fmt::Display;

use becket_api::names::BECKET;
use becket_api::{Condition, Reason, Status};
use becket_cluster::{Kind, Mode};
use becket_plan::OwnerKind;
use becket_plan::json::{self, uid};
use serde::Deserialize;
use serde_json::json;

use crate::context::kind_of;
use crate::pass::{Pass, Verdict};
use crate::preview::Note;
use crate::redact::printable;
use crate::registry::Stamp;
use crate::setback::{Result, Retry, Setback};

const LONGEST_CONDITION: usize = 4096;
const LONGEST_EVENT: usize = 1024;

impl Pass<'_> {
    /// Writes the outcome to the status, if it says something new, and hands it on.
    pub async fn report(&mut self, outcome: Result<Verdict>) -> Result<Verdict> {
        let (reason, message) = match &outcome {
            Ok(Verdict::Ready { message, .. }) => (Reason::InSync, message.clone()),
            Err(setback) if setback.retry != Retry::Afresh => (setback.reason, self.masked(setback).message),
            _ => return outcome,
        };
        if self.resource.is_none() && !self.is_preview() {
            tracing::warn!(owner = %self.owner, %reason, "{message}");
        }
        let written = self.set_status(reason, message).await;
        if let Err(setback) = &written {
            tracing::warn!(owner = %self.owner, "cannot write the status: {}", setback.message);
        }
        written.and(outcome)
    }

    /// The setback as it may be shown or stored. Any message can quote a server, a chart or a file.
    pub fn masked(&self, setback: &Setback) -> Setback {
        Setback { message: self.secrets.mask(&setback.message, LONGEST_CONDITION), ..setback.clone() }
    }

    /// Says that the pass is about to wait. An error that stands is left there, so that retries do not hide it.
    pub async fn progress(&mut self, message: impl Display) -> Result<()> {
        let standing = self.status().condition("Ready").map(|ready| json!(ready.reason));
        let has_failed = standing.and_then(|reason| Reason::deserialize(reason).ok()).is_some_and(Reason::is_fault);
        if has_failed && !self.work.input_changed {
            return Ok(());
        }
        self.set_status(Reason::Progressing, printable(&message.to_string(), LONGEST_CONDITION)).await
    }

    fn status(&self) -> Status {
        self.resource.as_ref().and_then(|resource| Status::deserialize(&resource["status"]).ok()).unwrap_or_default()
    }

    async fn set_status(&mut self, reason: Reason, message: String) -> Result<()> {
        let Some(resource) = &self.resource else { return Ok(()) };
        let (before, uid) = (self.status(), uid(resource).to_owned());
        let generation = resource["metadata"]["generation"].as_i64();
        let mut status = describe(&before, reason, &message, generation);
        status.resources = self.resources.clone().or(status.resources);
        status.revision = self.revision.or(status.revision);
        if self.owner.kind == OwnerKind::HelmChart && !self.context.has_own_crds() {
            status = as_k3s_keeps_it(status);
        }
        if status == before {
            return Ok(());
        }
        let path = kind_of(&self.owner).at(&self.owner.key())?.subresource("status");
        let patch = json!({"metadata": {"uid": uid}, "status": status});
        let mut written = match self.context.client.merge(&path, &patch, Mode::OWN).await {
            // It was deleted, or deleted and created again, and the watch will say so.
            Err(error) if self.context.client.is_gone(&path, &uid, &error).await => return Ok(()),
            result => result?,
        };
        if let Some(resource) = &mut self.resource {
            json::set(resource, &[], "status", json!(status));
            // Later patches are conditional on this version, so it may stand in only if nothing else has moved.
            if Stamp::of(Some(&written)).matches(Some(Stamp::of(Some(resource))), false) {
                json::set(resource, &[], "metadata", json::remove(&mut written, "/metadata"));
            }
        }
        let is_other = |ready: &Condition| ready.reason != reason.to_string() || ready.message != message;
        if before.condition("Ready").is_none_or(is_other) && !self.is_preview() {
            if reason.is_fault() {
                self.event(reason, message).await;
            } else if reason != Reason::InSync {
                tracing::info!(owner = %self.owner, %reason, "{message}");
            }
        }
        Ok(())
    }

    /// As `event`, for a message that may quote a server or a chart.
    pub async fn masked_event(&self, reason: Reason, message: &str) {
        self.event(reason, self.secrets.mask(message, LONGEST_EVENT)).await;
    }

    /// Logs something that happened, and leaves an Event if it can. The message must hold no value.
    pub async fn event(&self, reason: Reason, message: impl Display) {
        let message = printable(&message.to_string(), LONGEST_EVENT);
        if self.is_preview() {
            return self.foresee(|| Note::Event(reason, message));
        }
        self.context.monitor.note_event(reason);
        let is_warning =
            reason.is_fault() || matches!(reason, Reason::Reinstalled | Reason::Orphaned | Reason::RenderWarning);
        if is_warning {
            tracing::warn!(owner = %self.owner, %reason, "{message}");
        } else {
            tracing::info!(owner = %self.owner, %reason, "{message}");
        }
        let Some(resource) = &self.resource else { return };
        let (owner, now) = (&self.owner, format!("{:.0}", jiff::Timestamp::now()));
        let stem: String = owner.name.chars().take_while(|c| *c != '.').take(40).collect();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{stem}-{:x}", jiff::Timestamp::now().as_nanosecond())},
            "involvedObject": {
                "apiVersion": owner.kind.api_version(),
                "kind": owner.kind.name(),
                "namespace": owner.namespace,
                "name": owner.name,
                "uid": uid(resource),
            },
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": message,
            "source": {"component": BECKET},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let created = async {
            self.context.client.create(&Kind::core("Event").within(&owner.namespace)?, &event, Mode::OWN).await
        };
        if let Err(error) = created.await {
            tracing::debug!(%owner, "cannot leave an Event: {error}");
        }
    }
}

fn describe(before: &Status, reason: Reason, message: &str, generation: Option<i64>) -> Status {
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

/// k3s's CRD prunes the rest, so writing it would never come to an end.
fn as_k3s_keeps_it(status: Status) -> Status {
    let bare = |ready| Condition { last_transition_time: None, observed_generation: None, ..ready };
    Status { conditions: status.conditions.into_iter().take(1).map(bare).collect(), ..Status::default() }
}

/// The first few, and how many more there are.
pub(crate) fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
