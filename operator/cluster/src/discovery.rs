//! Which kinds the cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use becket_plan::json::{items, text};
use becket_plan::{ObjectKey, kinds};
use kube::client::{APIResourceDiscovery, APIVersionDiscovery, DiscoveryGroupVersionKind};
use serde_json::Value;

use crate::{AdminClient, Error, Kind};

/// kube's own `Discovery` is not used, as it cannot tell a group that is down from one that is gone.
#[derive(Debug, Default, PartialEq)]
pub struct Discovery {
    pub kube_version: String,
    /// By group, the preferred version first.
    kinds: BTreeMap<String, Vec<Kind>>,
    /// As `.Capabilities.APIVersions` has them: `group/version` and `group/version/Kind`.
    api_versions: BTreeSet<String>,
    /// Groups whose aggregated API does not answer.
    unavailable: BTreeSet<String>,
    /// The group and name of each kind that cannot be listed or deleted, such as a review or a metric.
    undeletable: BTreeSet<(String, String)>,
}

impl Discovery {
    pub async fn read(client: &AdminClient) -> Result<Self, Error> {
        let kube_version = client.kube.apiserver_version().await?.git_version;
        let mut discovery = Self { kube_version, ..Self::default() };
        let core = client.kube.list_core_api_versions_aggregated().await?;
        for group in core.items.into_iter().chain(client.kube.list_api_groups_aggregated().await?.items) {
            let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            group.versions.iter().for_each(|version| discovery.add(&name, version));
        }
        client.dry_run_crds().iter().for_each(|crd| discovery.add_defined(crd));
        Ok(discovery)
    }

    /// For a cluster that is known from a snapshot. Each group's preferred version must come first.
    pub fn new(kube_version: String, kinds: Vec<Kind>, api_versions: BTreeSet<String>) -> Self {
        let mut discovery = Self { kube_version, api_versions, ..Self::default() };
        kinds.into_iter().for_each(|kind| discovery.kinds.entry(kind.group().into()).or_default().push(kind));
        discovery
    }

    /// Every kind, in each version that is served.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.values().flatten()
    }

    /// Adds the kind of a CRD that the cluster does not have yet.
    pub fn add_defined(&mut self, crd: &Value) {
        let [group, kind, plural, scope] =
            ["/spec/group", "/spec/names/kind", "/spec/names/plural", "/spec/scope"].map(|field| text(crd, field));
        for served in items(crd, "/spec/versions").iter().filter(|version| version["served"] == true) {
            let version = text(served, "/name").to_owned();
            if self.exact(&format!("{group}/{version}"), kind).is_err() {
                let resource = APIResourceDiscovery {
                    resource: Some(plural.into()),
                    response_kind: Some(DiscoveryGroupVersionKind { kind: Some(kind.into()), ..Default::default() }),
                    scope: Some(scope.into()),
                    ..Default::default()
                };
                self.add(
                    group,
                    &APIVersionDiscovery { version: Some(version), resources: vec![resource], freshness: None },
                );
            }
        }
    }

    fn add(&mut self, group: &str, version: &APIVersionDiscovery) {
        if version.freshness.as_deref() == Some("Stale") {
            self.unavailable.insert(group.to_owned());
            return;
        }
        let name = version.version.clone().unwrap_or_default();
        let api_version = if group.is_empty() { name } else { format!("{group}/{name}") };
        for resource in &version.resources {
            let kind = kind_name(&resource.response_kind);
            // Only the CRD of a dry run has no verbs.
            let lacks = |verb: &&str| !resource.verbs.is_empty() && !resource.verbs.iter().any(|one| one == verb);
            if let Some(kind) = kind.filter(|_| ["list", "delete"].iter().any(lacks)) {
                self.undeletable.insert((group.into(), kind.into()));
            }
            let of_subresources = resource.subresources.iter().filter_map(|one| kind_name(&one.response_kind));
            self.api_versions
                .extend(kind.into_iter().chain(of_subresources).map(|kind| format!("{api_version}/{kind}")));
            self.kinds.entry(group.to_owned()).or_default().extend(kind.map(|name| Kind {
                api_version: api_version.clone(),
                name: name.to_owned(),
                plural: resource.resource.clone().unwrap_or_default(),
                namespaced: resource.scope.as_deref() == Some("Namespaced"),
            }));
        }
        self.api_versions.insert(api_version);
    }

    /// The kind in exactly this version.
    pub fn exact(&self, api_version: &str, kind: &str) -> Result<&Kind, Error> {
        let group = kinds::group_of(api_version);
        self.versions(group, kind).find(|one| one.api_version == api_version).ok_or_else(|| {
            if self.is_unavailable(group) {
                Error::GroupUnavailable(group.to_owned())
            } else {
                Error::UnknownKind { api_version: api_version.to_owned(), kind: kind.to_owned() }
            }
        })
    }

    /// The kind through which an object is reached: in this version, or else in any. `None` means that no such object
    /// can exist. That includes a key of the wrong scope, as one made before its kind was served may be.
    pub fn locate(&self, key: &ObjectKey, api_version: &str) -> Result<Option<&Kind>, Error> {
        let kind = match self.exact(api_version, &key.kind) {
            Ok(kind) => Some(kind),
            Err(Error::UnknownKind { .. }) => self.preferred(&key.group, &key.kind),
            Err(error) => return Err(error),
        };
        Ok(kind.filter(|kind| kind.namespaced != key.namespace.is_empty()))
    }

    /// As `locate`, but a kind that is not served is an error.
    pub fn kind_of(&self, key: &ObjectKey, api_version: &str) -> Result<&Kind, Error> {
        let unknown = || Error::UnknownKind { api_version: api_version.into(), kind: key.kind.clone() };
        self.locate(key, api_version)?.ok_or_else(unknown)
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Option<&Kind> {
        self.versions(group, kind).next()
    }

    /// The kind in each version that is served.
    pub fn versions(&self, group: &str, kind: &str) -> impl Iterator<Item = &Kind> {
        self.kinds.get(group).into_iter().flatten().filter(move |one| one.name == kind)
    }

    /// Every kind that the garbage collector could delete, in its preferred version.
    pub fn deletable_kinds(&self) -> impl Iterator<Item = &Kind> {
        let preferred =
            self.kinds.values().flatten().filter(|kind| self.preferred(kind.group(), &kind.name) == Some(*kind));
        preferred.filter(|kind| !self.undeletable.contains(&(kind.group().into(), kind.name.clone())))
    }

    pub fn api_versions(&self) -> &BTreeSet<String> {
        &self.api_versions
    }

    /// Whether every group answered.
    pub fn is_whole(&self) -> bool {
        self.unavailable.is_empty()
    }

    pub fn unavailable_groups(&self) -> &BTreeSet<String> {
        &self.unavailable
    }

    pub fn is_unavailable(&self, group: &str) -> bool {
        self.unavailable.contains(group)
    }
}

fn kind_name(response_kind: &Option<DiscoveryGroupVersionKind>) -> Option<&str> {
    response_kind.as_ref()?.kind.as_deref().filter(|name| !name.is_empty())
}
