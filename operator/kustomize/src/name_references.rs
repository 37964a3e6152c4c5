//! Makes the fields that name an object follow it, once the build has renamed or moved it.

use std::collections::{HashMap, HashSet};

use crate::field_spec::{FieldSpec, Missing};
use crate::id::{CLUSTER_SCOPE, Gvk, Id, or_default};
use crate::node::Node;
use crate::resource::Resource;
use crate::resources::Resources;
use crate::scalar::Scalar;

/// By the scope that objects started in, the scope and namespace that they have now.
type Moves = HashMap<String, HashSet<(String, String)>>;

/// The object that holds the references.
struct Referrer<'a> {
    resource: &'a Resource,
    resources: &'a Resources<'a>,
    moves: &'a Moves,
    /// For a RoleBinding, the namespaces of its ServiceAccounts, which it may reach into.
    subject_namespaces: HashSet<&'a str>,
}

/// What a field names.
struct Wanted<'a> {
    gvk: &'a Gvk,
    /// For a `roleRef`, the group and kind that it gives.
    role: Option<Gvk>,
}

pub fn update(resources: &mut Resources, table: &[(Gvk, Vec<FieldSpec>)]) -> Result<(), String> {
    let budget = resources.budget;
    let (places, mut moves) = (resources.find(None, None, |_| true)?, Moves::new());
    for resource in places.iter().filter_map(|place| resources.get(*place)) {
        let now = (resource.id.scope.clone(), resource.id.namespace.clone());
        moves.entry(resource.original_id().scope.clone()).or_default().insert(now);
    }
    let all = || table.iter().flat_map(|(gvk, specs)| specs.iter().map(move |spec| (gvk, spec)));
    let mut by_kind = HashMap::new();
    for place in places {
        let Some(resource) = resources.get(place) else { continue };
        let kind = &resource.original_id().gvk;
        if !by_kind.contains_key(kind) {
            budget.steps.spend(all().count())?;
            by_kind.insert(kind.clone(), all().filter(|(_, spec)| spec.gvk.allows(kind)).collect::<Vec<_>>());
        }
        let Some(specs) = by_kind.get(kind).filter(|specs| !specs.is_empty()) else { continue };
        let referrer =
            Referrer { resource, resources, moves: &moves, subject_namespaces: subject_namespaces(resource)? };
        let mut node = resource.node.clone();
        for (gvk, spec) in specs {
            let wanted = Wanted { gvk, role: role(resource).filter(|_| spec.ends_with("roleRef", "name")) };
            let followed =
                spec.follow(&mut node, Missing::Nothing, budget, &mut |field| referrer.update(field, &wanted));
            followed.map_err(|cause| format!("{}: {cause}", resource.id))?;
        }
        if Id::of(&node) != resource.id {
            // kustomize takes the objects in a random order, so what others then find would be chance.
            return Err(format!("{}: a name reference may not change the object's own name", resource.id));
        }
        resources.edit(place, |resource| {
            resource.node = node;
            Ok(())
        })?;
    }
    Ok(())
}

fn subject_namespaces(resource: &Resource) -> Result<HashSet<&str>, String> {
    let subjects = resource.node.get("subjects").filter(|_| resource.id.gvk.kind == "RoleBinding");
    let is_string = |node: &Node| node.to_json().is_ok_and(|value| value.is_string());
    let mut namespaces = HashSet::new();
    for subject in subjects.map_or(&[][..], Node::items) {
        let is_valid = match (subject.get("kind"), subject.get("namespace")) {
            (Some(kind), Some(namespace)) if kind.text() == "ServiceAccount" => {
                namespaces.insert(namespace.text());
                is_string(namespace)
            }
            (Some(kind), Some(_)) => is_string(kind),
            _ => subject.as_map().is_some(),
        };
        if !is_valid {
            return Err(format!("{}: a subject must be a map, whose kind and namespace are strings", resource.id));
        }
    }
    Ok(namespaces)
}

fn role(resource: &Resource) -> Option<Gvk> {
    let part = |name| resource.node.at(&["roleRef", name]).map(|part| part.text().to_owned());
    Some(Gvk { group: part("apiGroup")?, version: String::new(), kind: part("kind")? })
}

impl<'a> Referrer<'a> {
    fn update(&self, field: &mut Node, wanted: &Wanted) -> Result<(), String> {
        match field {
            Node::List(items) => items.iter_mut().try_for_each(|item| self.update_one(item, wanted)),
            _ => self.update_one(field, wanted),
        }
    }

    fn update_one(&self, field: &mut Node, wanted: &Wanted) -> Result<(), String> {
        match field {
            null if null.is_null() => Ok(()),
            Node::List(_) => Err("expected a name, or a map with one".to_owned()),
            Node::Scalar(scalar) => {
                let candidates = self.candidates(&scalar.text, wanted)?;
                if let Some(id) =
                    self.choose(candidates, |one, other| one.name == other.name)?.filter(|id| id.name != scalar.text)
                {
                    scalar.overwrite(Scalar::untagged(&id.name));
                }
                Ok(())
            }
            Node::Map(map) => {
                let mut candidates =
                    self.candidates(map.get("name").ok_or("expected a map with a name")?.text(), wanted)?;
                if let Some(namespace) = map.get("namespace").map(Node::text).filter(|_| !candidates.is_empty()) {
                    // The namespace is taken for an original one if any object in reach started there.
                    let moved = self.moves.get(namespace);
                    self.resources.budget.steps.spend(moved.map_or(0, HashSet::len))?;
                    let is_original = moved.into_iter().flatten().any(|(scope, now)| self.reaches(scope, now));
                    let scope = |one: &'a Resource| if is_original { &one.original_id().scope } else { &one.id.scope };
                    candidates.retain(|one| scope(one) == namespace && namespace != CLUSTER_SCOPE);
                }
                let is_same = |one: &Id, other: &Id| one.name == other.name && one.namespace == other.namespace;
                let Some(id) = self.choose(candidates, is_same)? else { return Ok(()) };
                field.set("name", Scalar::untagged(&id.name))?;
                if id.namespace.is_empty() { Ok(()) } else { field.set("namespace", Scalar::untagged(&id.namespace)) }
            }
        }
    }

    fn reaches(&self, scope: &str, namespace: &str) -> bool {
        let own = &self.resource.id;
        own.is_cluster_scoped()
            || scope == CLUSTER_SCOPE
            || scope == own.scope
            || self.subject_namespaces.contains(namespace)
    }

    /// The objects in reach that once had this name and kind.
    fn candidates(&self, name: &str, wanted: &Wanted) -> Result<Vec<&'a Resource>, String> {
        let own = &self.resource.id;
        let fits = |Resource { id, history, .. }: &Resource| {
            let was = |gvk: &Gvk| history.ids.iter().any(|earlier| gvk.allows(&earlier.gvk));
            let is_near = own.is_cluster_scoped() || id.is_cluster_scoped() || id.scope == own.scope;
            history.ids.iter().any(|earlier| earlier.name == name)
                && was(wanted.gvk)
                && wanted.role.as_ref().is_none_or(was)
                && (is_near || (id.gvk.kind == "ServiceAccount" && self.reaches(&id.scope, &id.namespace)))
        };
        let mut places = Vec::new();
        if own.is_cluster_scoped() {
            places = self.resources.find(Some(name), None, fits)?;
        } else {
            self.resources.budget.steps.spend(self.subject_namespaces.len())?;
            let subjects = self.subject_namespaces.iter().map(|namespace| or_default(namespace));
            for scope in [&own.scope, CLUSTER_SCOPE].into_iter().chain(subjects) {
                places.extend(self.resources.find(Some(name), Some(scope), fits)?);
            }
            places.sort_unstable();
            places.dedup();
        }
        Ok(places.into_iter().filter_map(|place| self.resources.get(place)).collect())
    }

    /// Of several candidates, those win that were given the same prefixes and suffixes as the referrer.
    fn choose(
        &self,
        mut candidates: Vec<&'a Resource>,
        is_same: fn(&Id, &Id) -> bool,
    ) -> Result<Option<&'a Id>, String> {
        let own = &self.resource.history;
        for is_strict in [false, true] {
            let agree = |ours: &[String], theirs: &[String]| match (ours, theirs) {
                ([], []) => true,
                ([], _) | (_, []) => !is_strict,
                _ => ours.ends_with(theirs) || theirs.ends_with(ours),
            };
            if candidates.len() > 1 {
                candidates.retain(|Resource { history, .. }| {
                    agree(&own.prefixes, &history.prefixes) && agree(&own.suffixes, &history.suffixes)
                });
            }
        }
        let Some(first) = candidates.first().map(|first| &first.id) else { return Ok(None) };
        self.resources.budget.memory.spend(first.name.len() + first.namespace.len())?;
        match candidates.iter().find(|other| !is_same(first, &other.id)) {
            Some(other) => Err(format!("the name could mean {first} or {}", other.id)),
            None => Ok(Some(first)),
        }
    }
}
