//! One HelmChart, Addon or source, as its own status describes it.

use becket_api::names::OWNER;
use becket_api::{Reason, Status};
use becket_cluster::{AdminClient, MetadataExt};
use becket_controller::SourceStatus;
use becket_plan::json::{label, text};
use becket_plan::{Owner, OwnerKind};
use becket_release::dependencies_of;
use console::style;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};

use crate::owners::{Resource, Scope, has_own_crds};
use crate::terminal::printable;

pub const SOURCE: &str = "Source";
const PENDING: &str = "Pending";

/// Whether it is no source, and then the kind, the namespace, the name and a source's URL.
pub type RowKey = (bool, &'static str, String, String, String);

/// k3s's CRD keeps only the conditions. There, only `revision 2 (web 1.0.0) is deployed` tells the version.
fn version_in(message: &str) -> Option<String> {
    let (chart, _) = message.strip_prefix("revision ")?.split_once(") is deployed")?;
    chart.rsplit(' ').next().map(String::from)
}

#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// `HelmChart`, `Addon` or `Source`.
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub managed: bool,
    pub ready: bool,
    pub failed: bool,
    pub reason: String,
    pub message: String,
    /// `None` while it is unknown.
    pub healthy: Option<bool>,
    /// `Healthy`, `Progressing` or `Unhealthy`, and the cause. Both are empty while the health is unknown.
    pub health_reason: String,
    pub health_message: String,
    pub held: bool,
    /// The chart, the file's path, or the source's URL.
    pub source: String,
    pub revision: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_version: Option<String>,
    /// The commit or digest that a source is at, or at which a file's content was last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_revision: Option<String>,
    /// When `ready` last changed, or when a source got its revision.
    pub since: Option<String>,
    /// What it no longer wants, and stays because it holds data.
    pub retained: Vec<becket_api::Resource>,
    /// Whether every HelmChart and Addon has caught up with a source's revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconciled: Option<bool>,
    /// The value of the owner label, which names the Addon of a HelmChart that a file holds.
    #[serde(skip)]
    pub owner_id: String,
    #[serde(skip)]
    pub depends_on: Vec<Owner>,
}

impl Row {
    pub async fn list(client: &AdminClient, scope: &Scope) -> Result<Vec<Self>, String> {
        let (resources, maps, own) =
            tokio::join!(scope.find(client, None), scope.source_maps(client), has_own_crds(client));
        let (resources, maps) = (resources?, maps?);
        Ok(maps.iter().flat_map(Self::of_sources).chain(resources.iter().map(|one| Self::new(one, own))).collect())
    }

    pub fn new(resource: &Resource, has_own_crds: bool) -> Self {
        let Resource { owner, object } = resource;
        let status = Status::deserialize(&object["status"]).unwrap_or_default();
        let is_current = status.observed_generation.is_none_or(|seen| object["metadata"]["generation"] == seen);
        let unmanaged = resource.why_not_managed(has_own_crds);
        let ready = status.condition("Ready").filter(|_| is_current && unmanaged.is_none());
        let (reason, message) = match (&unmanaged, ready) {
            (Some(why), _) => ("NotManaged", why.as_str()),
            (None, Some(ready)) => (ready.reason.as_str(), ready.message.as_str()),
            (None, None) => (PENDING, "becket has not reported on this spec yet"),
        };
        let health = status.condition("Healthy").filter(|health| health.status != "Unknown" && unmanaged.is_none());
        Self {
            kind: owner.kind.name(),
            namespace: owner.namespace.clone(),
            name: owner.name.clone(),
            managed: unmanaged.is_none(),
            ready: ready.is_some_and(|ready| ready.status == "True"),
            failed: serde_json::from_value(reason.into()).is_ok_and(Reason::is_fault),
            reason: reason.into(),
            message: message.into(),
            healthy: health.map(|health| health.status == "True"),
            health_reason: health.map(|health| health.reason.clone()).unwrap_or_default(),
            health_message: health.map(|health| health.message.clone()).unwrap_or_default(),
            held: resource.is_held(),
            chart_version: status.chart_version.clone().or_else(|| version_in(message)),
            reconciled: None,
            owner_id: label(object, OWNER).unwrap_or_default().into(),
            depends_on: if owner.kind == OwnerKind::HelmChart { dependencies_of(object) } else { Vec::new() },
            source: match owner.kind {
                OwnerKind::Addon => text(object, "/spec/source").into(),
                OwnerKind::HelmChart => becket_source::without_credentials(text(object, "/spec/chart")),
            },
            revision: status.revision,
            source_revision: status.source_revision.clone().filter(|revision| !revision.is_empty()),
            retained: status.retained.clone().unwrap_or_default(),
            since: ready.and_then(|ready| ready.last_transition_time.clone()),
        }
    }

    /// One for each source in an instance's ConfigMap.
    pub fn of_sources(map: &ConfigMap) -> impl Iterator<Item = Self> {
        SourceStatus::all_in(map).into_iter().map(|SourceStatus { url, revision, since, error, reconciled }| {
            let name = Some(revision.name).filter(|name| !name.is_empty()).map(|name| format!(" ({name})"));
            let at = (!revision.id.is_empty()).then(|| format!("at {}{}", revision.id, name.unwrap_or_default()));
            let (reason, message) = match (&error, &at) {
                (Some(cause), Some(at)) => (Reason::SourceUnavailable, format!("{url}: {cause}; it stays {at}")),
                (Some(cause), None) => (Reason::SourceUnavailable, format!("{url}: {cause}")),
                (None, Some(at)) => (Reason::Fetched, format!("{url} is {at}")),
                (None, None) => (Reason::Progressing, format!("{url} is being fetched")),
            };
            Self {
                kind: SOURCE,
                namespace: map.metadata.namespace().into(),
                name: map.metadata.name().into(),
                managed: true,
                ready: reason == Reason::Fetched,
                failed: error.is_some(),
                reason: reason.to_string(),
                message,
                source: url,
                reconciled: Some(reconciled == revision.id),
                source_revision: at.map(|_| revision.id),
                since,
                ..Self::default()
            }
        })
    }

    /// Tells it from the other rows. Sources come first.
    pub fn key(&self) -> RowKey {
        let url = if self.kind == SOURCE { self.source.clone() } else { String::new() };
        (url.is_empty(), self.kind, self.namespace.clone(), self.name.clone(), url)
    }

    #[must_use]
    pub fn into_deleted(self) -> Self {
        Self {
            ready: false,
            failed: false,
            reason: "Deleted".into(),
            message: String::new(),
            since: None,
            healthy: None,
            ..self
        }
    }

    /// Whether an object or its pod fails, as opposed to being on its way.
    pub fn is_unhealthy(&self) -> bool {
        self.healthy == Some(false) && self.health_reason == Reason::Unhealthy.to_string()
    }

    /// Whether it is Ready, or is not becket's to apply.
    pub fn is_done(&self) -> bool {
        self.ready || !self.managed || serde_json::from_value(self.reason.as_str().into()).is_ok_and(Reason::is_done)
    }

    pub fn is_under_way(&self) -> bool {
        self.reason == PENDING || serde_json::from_value(self.reason.as_str().into()).is_ok_and(Reason::is_under_way)
    }

    /// What `--exit-code` asks.
    pub fn is_well(&self) -> bool {
        self.is_done() && !self.is_unhealthy()
    }

    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }

    /// The reason that `full_message` begins with.
    pub fn leading_reason(&self) -> &str {
        if self.ready && self.healthy == Some(false) { &self.health_reason } else { &self.reason }
    }

    /// What to do about `leading_reason`.
    pub fn advice(&self) -> Option<&'static str> {
        serde_json::from_value(self.leading_reason().into()).ok().and_then(Reason::advice)
    }

    /// The message, with what is not healthy. That comes first if all else is well.
    pub fn full_message(&self) -> String {
        match self.healthy {
            Some(false) if self.ready => format!("{}; {}", self.health_message, self.message),
            Some(false) if self.is_unhealthy() && !self.message.contains(&self.health_message) => {
                format!("{}; {}", self.message, self.health_message)
            }
            _ => self.message.clone(),
        }
    }

    pub fn header() -> [String; 7] {
        ["KIND", "NAMESPACE", "NAME", "READY", "REASON", "HEALTHY", "MESSAGE"].map(String::from)
    }

    pub fn cells(&self) -> [String; 7] {
        let ready = match (self.managed, self.ready) {
            (false, _) => "-",
            (true, true) => "True",
            (true, false) => "False",
        };
        let [namespace, name, mut message] = [&self.namespace, &self.name, &self.full_message()].map(printable);
        if !self.retained.is_empty() {
            message += &format!("; retained objects: {}", self.retained.len());
        }
        let healthy = match self.healthy {
            Some(false) if self.is_unhealthy() => style("False").red().to_string(),
            Some(false) => "False".into(),
            Some(true) => "True".into(),
            None => "-".into(),
        };
        [self.kind.into(), namespace, name, ready.into(), self.coloured_reason(), healthy, message]
    }

    pub fn headline(&self) -> String {
        let owner = style(printable(self.title())).bold();
        let health =
            self.is_unhealthy().then(|| format!("{}: {}\n", style("Unhealthy").red(), printable(&self.health_message)));
        format!("{owner}: {}, {}\n{}", self.coloured_reason(), printable(&self.message), health.unwrap_or_default())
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
