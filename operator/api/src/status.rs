use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Reason;

/// What becket last did and saw.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` is True when everything is applied and in sync, and with `wait` also healthy. `Failed` is True while
    /// an error stands, as in k3s. `Healthy` says whether the objects and their pods work. For kstatus, `Reconciling` is
    /// present while becket is at work, and `Stalled` while a failure stands.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The objects that belong to it. An error never empties the list, but it is cut where the resource would pass 1.3 MB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Vec<Resource>>,
    /// The objects that it no longer wants, and that stay because they hold data. Remove them with kubectl.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained: Option<Vec<Resource>>,
    /// The Helm revision that is deployed. Absent for an Addon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The version of the chart that is deployed. Absent for an Addon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_version: Option<String>,
    /// For an Addon from git or OCI: the commit or digest at which its content was last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_revision: Option<String>,
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

/// One aspect of the state.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// `Ready`, `Failed`, `Healthy`, `Reconciling` or `Stalled`.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// The cause, as one word that programs can rely on.
    #[serde(default)]
    pub reason: String,
    /// The cause, for people.
    #[serde(default)]
    pub message: String,
    /// When `status` last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
    /// The `metadata.generation` that this condition describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// `None` for a reason that this becket does not know.
    pub fn known_reason(&self) -> Option<Reason> {
        serde_json::from_value(self.reason.as_str().into()).ok()
    }
}

/// An object in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Resource {
    /// The object's API version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. Absent for a cluster-scoped one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name.
    pub name: String,
}
