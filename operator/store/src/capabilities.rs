//! What a chart read from `.Capabilities`, so that it is rendered again when one of those answers changes.

use std::collections::BTreeMap;

use becket_chart::Asked;
use becket_cluster::Discovery;
use serde::{Deserialize, Serialize};

use crate::digest;

/// This is a stored format.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CapabilitiesUsed {
    /// What `.APIVersions.Has` answered for each name.
    answers: BTreeMap<String, bool>,
    /// The digest of the list of API versions, if it was read as a whole.
    all: Option<String>,
    kube_version: Option<String>,
}

impl CapabilitiesUsed {
    /// `own_groups` are those that the chart defines itself, and are left out. Otherwise a chart that emits a CRD only
    /// while it is missing would create and delete it for ever.
    pub fn new(asked: Asked, discovery: &Discovery, own_groups: &[&str]) -> Self {
        let mut answers = asked.api_versions;
        answers.retain(|name, _| !own_groups.contains(&group_in(name)));
        Self {
            answers,
            all: asked.all_api_versions.then(|| digest(discovery.api_versions())),
            kube_version: asked.kube_version.then(|| discovery.kube_version.clone()),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the cluster would give the same answers now. An API that is only down counts as unchanged.
    pub fn matches(&self, discovery: &Discovery) -> bool {
        let is_same = |(name, answer): (&String, &bool)| {
            discovery.api_versions().contains(name) == *answer || discovery.is_unavailable(group_in(name))
        };
        self.answers.iter().all(is_same)
            && self.kube_version.as_ref().is_none_or(|version| *version == discovery.kube_version)
            && self.all.as_ref().is_none_or(|all| !discovery.is_whole() || *all == digest(discovery.api_versions()))
    }
}

fn group_in(name: &str) -> &str {
    name.split('/').next().unwrap_or_default()
}
