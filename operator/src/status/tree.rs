//! One HelmChart or Addon with its objects, as they are at this moment.

use becket_api::Status;
use becket_apply::health::FailingPod;
use becket_apply::redact::Secrets;
use becket_apply::{Finding, ObjectState};
use becket_cluster::AdminClient;
use becket_controller::inspect;
use becket_plan::{Health, ObjectKey, OwnerKind, kinds};
use console::style;
use serde::{Deserialize, Serialize};

use super::events::{self, EventRow};
use crate::owners::{Name, Resource, Scope, has_own_crds};
use crate::row::Row;
use crate::terminal::{Table, printable};

const MOST_EVENTS: usize = 10;
const REPAIRS: [&str; 4] = ["Repaired", "Replaced", "Reinstalled", "Restored"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    #[serde(flatten)]
    pub row: Row,
    pub last_repair: Option<EventRow>,
    pub objects: Vec<Leaf>,
    /// The last few about it, its objects and their failing pods, oldest first.
    pub events: Vec<EventRow>,
    /// Why the objects could not be compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leaf {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub state: &'static str,
    /// JSON pointers.
    pub drift: Vec<String>,
    pub health: Option<&'static str>,
    pub message: String,
    pub last_repair: Option<EventRow>,
    pub failing_pods: Vec<FailingPod>,
}

impl Tree {
    pub async fn find(client: &AdminClient, scope: &Scope, name: &Name) -> Result<Vec<Self>, String> {
        let (resources, own) = tokio::join!(scope.find(client, Some(name)), has_own_crds(client));
        let mut trees = Vec::new();
        for resource in resources? {
            trees.push(Self::read(client, &resource, Row::new(&resource, own)).await);
        }
        Ok(trees)
    }

    async fn read(client: &AdminClient, resource: &Resource, row: Row) -> Self {
        if !row.managed {
            return Self { row, last_repair: None, objects: Vec::new(), events: Vec::new(), obstacle: None };
        }
        let secrets = Secrets::default();
        let findings = inspect(client, &resource.owner, &secrets).await;
        let obstacle = findings.as_ref().err().map(ToString::to_string);
        let findings = findings.unwrap_or_else(|_| listed(resource));
        let mut events = events::about(client, &resource.owner, &findings, &secrets).await;
        let repairs: Vec<_> = events.iter().filter(|event| REPAIRS.contains(&&*event.reason)).collect();
        let leaf = |finding: Finding| {
            // As in the condition Healthy, a HelmChart in a file has its own health.
            let is_own = resource.owner.kind == OwnerKind::HelmChart || !kinds::is_helm_resource(&finding.key);
            Leaf::new(Finding { health: finding.health.filter(|_| is_own), ..finding }, &repairs)
        };
        let objects = findings.into_iter().map(leaf).collect();
        let last_repair = repairs.last().copied().cloned();
        events.drain(..events.len().saturating_sub(MOST_EVENTS));
        Self { row, last_repair, objects, events, obstacle }
    }

    pub fn draw(&self) -> String {
        let branch = |index| if index + 1 == self.objects.len() { "└─" } else { "├─" };
        let rows: Vec<_> = self.objects.iter().enumerate().map(|(index, leaf)| leaf.cells(branch(index))).collect();
        let mut text = self.row.headline() + &Table::default().lines(&rows);
        for one in &self.row.retained {
            let key = ObjectKey::new(kinds::group_of(&one.api_version), &one.kind, &one.namespace, &one.name);
            text += &format!("Retained, until someone deletes it: {}\n", printable(key));
        }
        if let Some(EventRow { time, reason, message, .. }) = &self.last_repair {
            text += &(printable(format!("Last repair, at {time}: {reason}, {message}")) + "\n");
        }
        let pods = self.objects.iter().flat_map(|leaf| &leaf.failing_pods);
        let pods: Vec<_> = pods.map(|pod| [format!("  {}", pod.name), pod.cause.clone()].map(printable)).collect();
        let events = self
            .events
            .iter()
            .map(|one| [&format!("  {}", one.time), &one.reason, &one.object, &one.message].map(printable));
        for (heading, lines) in [
            ("Failing pods", Table::default().lines(&pods)),
            ("Recent Events", Table::default().lines(&events.collect::<Vec<_>>())),
        ] {
            text.extend((!lines.is_empty()).then(|| format!("{heading}:\n{lines}")));
        }
        if let Some((key, pod)) = self.objects.iter().find_map(|leaf| Some((&leaf.key, leaf.failing_pods.first()?))) {
            text += &(printable(format!("For a log: kubectl -n {} logs {} --all-containers", key.namespace, pod.name))
                + "\n");
        }
        if let Some(advice) = self.row.advice() {
            text += &format!("What to do: {}\n", advice.replace("NAME", &printable(&self.row.name)));
        }
        if let Some(obstacle) = &self.obstacle {
            text += &format!("The objects could not be compared: {}\n", printable(obstacle));
        }
        text
    }
}

impl Leaf {
    fn new(Finding { key, state, health, pods }: Finding, repairs: &[&EventRow]) -> Self {
        let (state, drift, cause) = match state {
            ObjectState::InSync => ("InSync", Vec::new(), None),
            ObjectState::Drifted(pointers) => ("Drifted", pointers, None),
            ObjectState::Missing => ("Missing", Vec::new(), None),
            ObjectState::Absent => ("Absent", Vec::new(), None),
            ObjectState::NotApplied => ("NotApplied", Vec::new(), None),
            ObjectState::Terminating => ("Terminating", Vec::new(), None),
            ObjectState::Conflict(other) => ("Conflict", Vec::new(), Some(format!("belongs to {other}"))),
            ObjectState::Unknown(cause) => ("Unknown", Vec::new(), Some(cause)),
        };
        let (health, finding) = match health {
            None => (None, None),
            Some(Health::Current) => (Some("Healthy"), None),
            Some(Health::InProgress(finding)) => (Some("Progressing"), Some(finding)),
            Some(Health::Failing(finding) | Health::Failed(finding)) => (Some("Failed"), Some(finding)),
        };
        let subject = format!("{key} ");
        let last_repair = repairs.iter().rfind(|repair| repair.message.starts_with(&subject)).copied().cloned();
        Self {
            key,
            state,
            drift,
            health,
            message: cause.or(finding).unwrap_or_default(),
            last_repair,
            failing_pods: pods,
        }
    }

    fn cells(&self, branch: &str) -> [String; 4] {
        let colour = |word: &str| match word {
            "InSync" | "Healthy" => style(word).green().to_string(),
            "Failed" | "Conflict" | "Drifted" | "Missing" => style(word).red().to_string(),
            _ => style(word).yellow().to_string(),
        };
        let remarks = [
            (!self.drift.is_empty()).then(|| format!("differs at {}", self.drift.join(", "))),
            (!self.message.is_empty()).then(|| self.message.clone()),
            self.last_repair.as_ref().map(|repair| format!("repaired at {}", repair.time)),
        ];
        let remarks = printable(remarks.into_iter().flatten().collect::<Vec<_>>().join("; "));
        [format!("{branch} {}", printable(&self.key)), colour(self.state), colour(self.health.unwrap_or("-")), remarks]
    }
}

/// For someone who may read the resource, but not becket's record of it.
fn listed(resource: &Resource) -> Vec<Finding> {
    let objects = Status::deserialize(&resource.object["status"]).unwrap_or_default().resources.into_iter().flatten();
    let keys =
        objects.map(|one| ObjectKey::new(kinds::group_of(&one.api_version), &one.kind, &one.namespace, &one.name));
    keys.map(|key| Finding { key, state: ObjectState::Unknown(String::new()), health: None, pods: Vec::new() })
        .collect()
}
