//! One HelmChart or Addon with its objects, as they are at this moment.

use becket_api::Status;
use becket_apply::{Finding, ObjectState};
use becket_cluster::{AdminClient, Error, Kind, Query};
use becket_controller::inspect;
use becket_plan::{Health, ObjectKey, Owner, kinds};
use console::style;
use k8s_openapi::api::core::v1::Event;
use serde::{Deserialize, Serialize};

use super::row::Row;
use crate::owners::{Name, Resource, Scope, has_own_crds};
use crate::terminal::{Table, printable};

const REPAIRS: [&str; 4] = ["Repaired", "Replaced", "Reinstalled", "Restored"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tree {
    #[serde(flatten)]
    row: Row,
    last_repair: Option<Repair>,
    objects: Vec<Leaf>,
    /// Why the objects could not be compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Leaf {
    #[serde(flatten)]
    key: ObjectKey,
    state: &'static str,
    /// JSON pointers.
    drift: Vec<String>,
    health: Option<&'static str>,
    message: String,
    last_repair: Option<Repair>,
}

#[derive(Clone, Serialize)]
struct Repair {
    time: String,
    reason: String,
    message: String,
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
            return Self { row, last_repair: None, objects: Vec::new(), obstacle: None };
        }
        let (findings, repairs) = tokio::join!(inspect(client, &resource.owner), repairs(client, &resource.owner));
        let repairs = repairs.unwrap_or_default();
        let obstacle = findings.as_ref().err().map(ToString::to_string);
        let findings = findings.unwrap_or_else(|_| listed(resource));
        let objects = findings.into_iter().map(|finding| Leaf::new(finding, &repairs)).collect();
        Self { row, last_repair: repairs.last().cloned(), objects, obstacle }
    }

    pub fn draw(&self) -> String {
        let branch = |index| if index + 1 == self.objects.len() { "└─" } else { "├─" };
        let rows: Vec<_> = self.objects.iter().enumerate().map(|(index, leaf)| leaf.cells(branch(index))).collect();
        let mut text = self.row.headline() + &Table::default().lines(&rows);
        for one in &self.row.retained {
            let key = ObjectKey::new(kinds::group_of(&one.api_version), &one.kind, &one.namespace, &one.name);
            text += &format!("Retained, until someone deletes it: {}\n", printable(key));
        }
        if let Some(Repair { time, reason, message }) = &self.last_repair {
            text += &(printable(format!("Last repair, at {time}: {reason}, {message}")) + "\n");
        }
        if let Some(obstacle) = &self.obstacle {
            text += &format!("The objects could not be compared: {}\n", printable(obstacle));
        }
        text
    }
}

impl Leaf {
    fn new(Finding { key, state, health }: Finding, repairs: &[Repair]) -> Self {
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
            Some(Health::Failed(finding)) => (Some("Failed"), Some(finding)),
        };
        let subject = format!("{key} ");
        let last_repair = repairs.iter().rfind(|repair| repair.message.starts_with(&subject)).cloned();
        Self { key, state, drift, health, message: cause.or(finding).unwrap_or_default(), last_repair }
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
    keys.map(|key| Finding { key, state: ObjectState::Unknown(String::new()), health: None }).collect()
}

/// Oldest first, as far back as the cluster keeps Events.
async fn repairs(client: &AdminClient, owner: &Owner) -> Result<Vec<Repair>, Error> {
    let mut repairs = Vec::new();
    let note = |Event { involved_object: subject, reason, message, event_time, last_timestamp, .. }| {
        let (reason, message) = (reason.unwrap_or_default(), message.unwrap_or_default());
        let is_owners =
            subject.kind.as_deref() == Some(owner.kind.name()) && subject.name.as_ref() == Some(&owner.name);
        // An Event from an earlier version of becket has only the second of these.
        let time = event_time.map(|time| time.0).or(last_timestamp.map(|time| time.0)).unwrap_or_default();
        if is_owners && REPAIRS.contains(&&*reason) {
            repairs.push((time, Repair { time: format!("{time:.0}"), reason, message }));
        }
    };
    client.list_each(&Kind::of::<Event>(), &Query::within(&owner.namespace), note).await?;
    repairs.sort_by_key(|(time, _)| *time);
    Ok(repairs.into_iter().map(|(_, repair)| repair).collect())
}
