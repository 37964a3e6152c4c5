//! Which objects a patch or a replacement is for.

use std::collections::BTreeMap;

use crate::budget::Budget;
use crate::document::Field;
use crate::error::Error;
use crate::id::{Gvk, Id};
use crate::node::Node;
use crate::pattern::Pattern;
use crate::resource::Resource;
use crate::resources::{Place, Resources};

const FIELDS: [&str; 7] = ["group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"];

pub struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    /// Each with the field of `metadata` that it is about.
    requirements: Vec<(&'static str, becket_plan::Selector)>,
}

impl Selector {
    pub fn read(field: &Field, budget: &Budget) -> Result<Self, Error> {
        field.allow(&FIELDS)?;
        let pattern = |name| field.get(name).blame(Pattern::new(field.get(name).text()?, budget));
        let mut requirements = Vec::new();
        for (name, about) in [("labelSelector", "labels"), ("annotationSelector", "annotations")] {
            let given = field.get(name);
            if !given.text()?.is_empty() {
                requirements.push((about, given.blame(becket_plan::Selector::parse(given.text()?))?));
            }
        }
        Ok(Self {
            group: pattern("group")?,
            version: pattern("version")?,
            kind: pattern("kind")?,
            name: pattern("name")?,
            namespace: pattern("namespace")?,
            requirements,
        })
    }

    /// A patch's targets. The name and the namespace may each be the original or the present one, but none between.
    pub fn targets(&self, resources: &Resources) -> Result<Vec<Place>, String> {
        self.find(resources, |resource| {
            let ids = [resource.original_id(), &resource.id];
            self.matches_gvk(&resource.id.gvk)
                && ids.iter().any(|id| self.name.matches(&id.name))
                && ids.iter().any(|id| self.namespace.matches(&id.scope))
        })
    }

    /// What a replacement's `select` finds.
    pub fn selected(&self, resources: &Resources) -> Result<Vec<Place>, String> {
        self.find(resources, |resource| self.matches_an_id(resource))
    }

    fn find(&self, resources: &Resources, has_id: impl Fn(&Resource) -> bool) -> Result<Vec<Place>, String> {
        let mut steps = 0;
        let places = resources.find(self.name.exactly(), None, |resource| {
            steps += self.steps(resource);
            has_id(resource) && self.matches_metadata(resource)
        })?;
        resources.budget.steps.spend(steps).map(|()| places)
    }

    /// About what a look at the object costs.
    pub fn steps(&self, resource: &Resource) -> usize {
        let pairs = |(about, _): &(&str, _)| resource.node.at(&["metadata", about]).map_or(0, Node::bytes);
        1 + resource.history.ids.len() + self.requirements.iter().map(pairs).sum::<usize>() / 32
    }

    /// A replacement's rule: any one id must match whole, with the namespace as it is written.
    fn matches_an_id(&self, resource: &Resource) -> bool {
        let matches =
            |id: &Id| self.matches_gvk(&id.gvk) && self.name.matches(&id.name) && self.namespace.matches(&id.namespace);
        resource.ids().any(matches)
    }

    fn matches_metadata(&self, resource: &Resource) -> bool {
        self.requirements.iter().all(|(about, selector)| {
            let pairs = resource.node.at(&["metadata", about]).and_then(Node::as_map).into_iter().flatten();
            let pairs: BTreeMap<_, _> = pairs.map(|(key, value)| (key.clone(), value.text().to_owned())).collect();
            selector.matches(&pairs)
        })
    }

    /// In a replacement's `reject`, the id and the metadata each suffice.
    pub fn rejects(&self, resource: &Resource) -> bool {
        let patterns = [&self.group, &self.version, &self.kind, &self.name, &self.namespace];
        (patterns.iter().any(|pattern| !matches!(pattern, Pattern::Any)) && self.matches_an_id(resource))
            || (!self.requirements.is_empty() && self.matches_metadata(resource))
    }

    fn matches_gvk(&self, gvk: &Gvk) -> bool {
        self.kind.matches(&gvk.kind) && self.group.matches(&gvk.group) && self.version.matches(&gvk.version)
    }
}
