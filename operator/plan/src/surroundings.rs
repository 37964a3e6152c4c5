//! What the cluster holds around the objects that are to be deleted.

use std::collections::{HashMap, HashSet};

use becket_api::names::HELM_GROUP;

use crate::{ObjectKey, ReleaseId, kinds};

/// An object that a delete might take along, as its metadata shows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Neighbour {
    pub key: ObjectKey,
    pub api_version: String,
    pub uid: String,
    /// The UID and the kind of each of its `ownerReferences`.
    pub owner_references: Vec<(String, String)>,
    /// The value of its owner label.
    pub owner_id: Option<String>,
    /// The release that it belongs to, or of whose history it is a revision.
    pub release: Option<ReleaseId>,
    pub is_marked_keep: bool,
}

/// The objects of one namespace, or of the whole cluster. Those that are being deleted already are left out.
#[derive(Debug, Default)]
pub struct Surroundings {
    objects: Vec<Neighbour>,
    /// Positions in `objects`, by the UID of an owner.
    dependents: HashMap<String, Vec<usize>>,
    /// Positions in `objects`, by the name of the CRD. Each custom kind that was listed has an entry.
    resources: HashMap<String, Vec<usize>>,
    /// The custom kinds that could not be listed.
    unlisted: Vec<String>,
    /// An aggregated API that is down, so that not even its kinds are known.
    pub unavailable_group: Option<String>,
}

/// An object that the garbage collector would delete after another.
pub(crate) struct Descendant<'a> {
    pub object: &'a Neighbour,
    /// The direct dependent through which it was reached, which may be itself.
    pub through: &'a Neighbour,
}

impl Neighbour {
    /// Whether it can matter to a delete. Most objects of a cluster do not, and need not be held in memory.
    pub fn is_relevant(&self) -> bool {
        let has_owner = !self.owner_references.is_empty() || self.owner_id.is_some() || self.release.is_some();
        has_owner || self.is_marked_keep || kinds::is_storage(&self.key) || !kinds::is_built_in(&self.key.group)
    }

    pub(crate) fn is_helm_chart(&self) -> bool {
        self.key.is(HELM_GROUP, "HelmChart")
    }
}

impl Surroundings {
    /// Adds the objects of one kind. `resource` is its plural and group, which is also the name of its CRD.
    pub fn add(&mut self, resource: String, objects: Vec<Neighbour>) {
        let positions = self.objects.len()..self.objects.len() + objects.len();
        for (position, object) in positions.clone().zip(&objects) {
            for (uid, _) in &object.owner_references {
                self.dependents.entry(uid.clone()).or_default().push(position);
            }
        }
        self.resources.insert(resource, positions.collect());
        self.objects.extend(objects);
    }

    pub fn add_unlisted(&mut self, kind: String) {
        self.unlisted.push(kind);
    }

    /// The UIDs that objects of the selected kinds name in their `ownerReferences`.
    pub fn owners_of(&self, select: impl Fn(&ObjectKey) -> bool) -> HashSet<String> {
        let selected = self.objects.iter().filter(|object| select(&object.key));
        selected.flat_map(|object| &object.owner_references).map(|(uid, _)| uid.clone()).collect()
    }

    pub(crate) fn unlisted(&self) -> &[String] {
        &self.unlisted
    }

    pub(crate) fn all(&self) -> &[Neighbour] {
        &self.objects
    }

    /// `None` if the CRD's kind was not listed.
    pub(crate) fn resources_of(&self, crd: &str) -> Option<impl Iterator<Item = &Neighbour>> {
        Some(self.resources.get(crd)?.iter().filter_map(|position| self.objects.get(*position)))
    }

    /// All that this object owns, at any depth. Owners can form a circle, so each object is given once.
    pub(crate) fn descendants(&self, uid: &str) -> Vec<Descendant<'_>> {
        let dependents = |uid: &str| {
            self.dependents.get(uid).into_iter().flatten().filter_map(|position| self.objects.get(*position))
        };
        let mut unvisited: Vec<_> = dependents(uid).map(|object| Descendant { object, through: object }).collect();
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        while let Some(next) = unvisited.pop() {
            if next.object.uid != uid && seen.insert((&next.object.uid, &next.through.uid)) {
                unvisited
                    .extend(dependents(&next.object.uid).map(|object| Descendant { object, through: next.through }));
                found.push(next);
            }
        }
        found
    }
}
