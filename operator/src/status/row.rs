//! One HelmChart or Addon, as its own status describes it.

use becket_api::Status;
use becket_plan::OwnerKind;
use becket_plan::json::text;
use console::style;
use serde::{Deserialize, Serialize};

use crate::owners::Resource;
use crate::terminal::printable;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    kind: OwnerKind,
    namespace: String,
    name: String,
    pub managed: bool,
    ready: bool,
    failed: bool,
    reason: String,
    message: String,
    /// The chart, or the file's path.
    source: String,
    revision: Option<u32>,
    /// When `ready` last changed.
    since: Option<String>,
    /// What it no longer wants, and stays because it holds data.
    pub retained: Vec<becket_api::Resource>,
}

impl Row {
    pub fn new(resource: &Resource, has_own_crds: bool) -> Self {
        let Resource { owner, object } = resource;
        let status = Status::deserialize(&object["status"]).unwrap_or_default();
        let is_current = status.observed_generation.is_none_or(|seen| object["metadata"]["generation"] == seen);
        let unmanaged = resource.why_not_managed(has_own_crds);
        let ready = status.condition("Ready").filter(|_| is_current && unmanaged.is_none());
        let (reason, message) = match (&unmanaged, ready) {
            (Some(why), _) => ("NotManaged", why.as_str()),
            (None, Some(ready)) => (ready.reason.as_str(), ready.message.as_str()),
            (None, None) => ("Pending", "becket has not reported on this spec yet"),
        };
        Self {
            kind: owner.kind,
            namespace: owner.namespace.clone(),
            name: owner.name.clone(),
            managed: unmanaged.is_none(),
            ready: ready.is_some_and(|ready| ready.status == "True"),
            failed: serde_json::from_value(reason.into()).is_ok_and(becket_api::Reason::is_fault),
            reason: reason.into(),
            message: message.into(),
            source: match owner.kind {
                OwnerKind::Addon => text(object, "/spec/source").into(),
                OwnerKind::HelmChart => becket_source::without_credentials(text(object, "/spec/chart")),
            },
            revision: status.revision,
            retained: status.retained.clone().unwrap_or_default(),
            since: ready.and_then(|ready| ready.last_transition_time.clone()),
        }
    }

    #[must_use]
    pub fn into_deleted(self) -> Self {
        Self { ready: false, failed: false, reason: "Deleted".into(), message: String::new(), since: None, ..self }
    }

    pub fn header() -> [String; 6] {
        ["KIND", "NAMESPACE", "NAME", "READY", "REASON", "MESSAGE"].map(String::from)
    }

    pub fn cells(&self) -> [String; 6] {
        let ready = match (self.managed, self.ready) {
            (false, _) => "-",
            (true, true) => "True",
            (true, false) => "False",
        };
        let [namespace, name, mut message] = [&self.namespace, &self.name, &self.message].map(printable);
        if !self.retained.is_empty() {
            message += &format!("; retained objects: {}", self.retained.len());
        }
        [self.kind.name().into(), namespace, name, ready.into(), self.coloured_reason(), message]
    }

    pub fn headline(&self) -> String {
        let owner = style(printable(format!("{} {}/{}", self.kind.name(), self.namespace, self.name))).bold();
        format!("{owner}: {}, {}\n", self.coloured_reason(), printable(&self.message))
    }

    fn coloured_reason(&self) -> String {
        let reason = style(printable(&self.reason));
        match self {
            Self { managed: false, .. } => reason.dim(),
            Self { ready: true, .. } => reason.green(),
            Self { failed: true, .. } => reason.red(),
            _ => reason.yellow(),
        }
        .to_string()
    }
}
