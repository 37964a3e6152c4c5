//! The Events that explain the state of one HelmChart or Addon.

use std::collections::BTreeSet;

use becket_apply::Finding;
use becket_apply::redact::{LONGEST_EVENT, Secrets};
use becket_cluster::{AdminClient, Kind, Query};
use becket_plan::Owner;
use k8s_openapi::api::core::v1::Event;
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct EventRow {
    pub time: String,
    pub reason: String,
    /// Such as `Pod/web-0`.
    pub object: String,
    pub message: String,
}

/// The owner's own, and the warnings about its objects and their failing pods. Oldest first, as far back as the cluster
/// keeps them. Whoever may not list them has none.
pub(super) async fn about(
    client: &AdminClient,
    owner: &Owner,
    findings: &[Finding],
    secrets: &Secrets,
) -> Vec<EventRow> {
    let own = (owner.namespace.as_str(), owner.kind.name(), owner.name.as_str());
    let mut subjects = BTreeSet::from([own]);
    for Finding { key, pods, .. } in
        findings.iter().filter(|one| one.health.as_ref().is_some_and(|one| one.severity() > 0))
    {
        subjects.insert((&key.namespace, &key.kind, &key.name));
        subjects.extend(pods.iter().map(|pod| (key.namespace.as_str(), "Pod", pod.name.as_str())));
    }
    let mut events = Vec::new();
    for namespace in subjects.iter().map(|subject| subject.0).filter(|one| !one.is_empty()).collect::<BTreeSet<_>>() {
        let note = |Event { involved_object: object, type_, reason, message, event_time, last_timestamp, .. }| {
            let (kind, name) = (object.kind.unwrap_or_default(), object.name.unwrap_or_default());
            let subject = (namespace, kind.as_str(), name.as_str());
            if subject == own || (type_.as_deref() == Some("Warning") && subjects.contains(&subject)) {
                // Older clients set only the second of these.
                let time = event_time.map(|time| time.0).or(last_timestamp.map(|time| time.0)).unwrap_or_default();
                // becket's own are masked already.
                let message = message.unwrap_or_default();
                let message = if subject == own { message } else { secrets.mask(&message, LONGEST_EVENT) };
                let (object, reason) = (format!("{kind}/{name}"), reason.unwrap_or_default());
                events.push((time, EventRow { time: format!("{time:.0}"), reason, object, message }));
            }
        };
        let _forbidden = client.list_each(&Kind::of::<Event>(), &Query::within(namespace), note).await;
    }
    events.sort_by_key(|(time, _)| *time);
    events.into_iter().map(|(_, event)| event).collect()
}
