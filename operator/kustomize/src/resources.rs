//! The objects of a kustomization in order, with an index by name so that a patch need not look at them all.

use std::collections::{BTreeSet, HashMap};

use crate::budget::Budget;
use crate::id::Id;
use crate::resource::Resource;

/// An object's position, which stays the same when others are deleted.
pub type Place = usize;

pub struct Resources<'a> {
    pub budget: &'a Budget,
    slots: Vec<Option<Resource>>,
    /// By name, then scope. It holds every name and scope that an object has had, and is never pruned.
    index: HashMap<String, HashMap<String, BTreeSet<Place>>>,
}

impl<'a> Resources<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, slots: Vec::new(), index: HashMap::new() }
    }

    pub fn add(&mut self, resource: Resource) -> Result<(), String> {
        self.slots.push(Some(resource));
        let place = self.slots.len() - 1;
        self.add_to_index(place)?;
        self.check_unique(place)
    }

    pub fn get(&self, place: Place) -> Option<&Resource> {
        self.slots.get(place)?.as_ref()
    }

    pub fn delete(&mut self, place: Place) {
        self.slots.get_mut(place).and_then(Option::take);
    }

    pub fn into_iter(self) -> impl Iterator<Item = Resource> + use<> {
        self.slots.into_iter().flatten()
    }

    /// Changes one object. An error is given that object's name.
    pub fn edit<T: Default>(
        &mut self,
        place: Place,
        change: impl FnOnce(&mut Resource) -> Result<T, String>,
    ) -> Result<T, String> {
        let Some(Some(resource)) = self.slots.get_mut(place) else { return Ok(T::default()) };
        let before = resource.id.clone();
        let changed = change(resource).and_then(|result| resource.refresh(self.budget).map(|()| result));
        let result = changed.map_err(|cause| format!("{before}: {cause}"))?;
        if resource.id != before {
            self.add_to_index(place)?;
        }
        Ok(result)
    }

    pub fn edit_all(&mut self, mut change: impl FnMut(&mut Resource) -> Result<(), String>) -> Result<(), String> {
        (0..self.slots.len()).try_for_each(|place| self.edit(place, &mut change))
    }

    /// The objects that pass the test, in order. A name or a scope rules out objects that have never had it.
    pub fn find(
        &self,
        name: Option<&str>,
        scope: Option<&str>,
        mut test: impl FnMut(&Resource) -> bool,
    ) -> Result<Vec<Place>, String> {
        let mut places: Vec<Place> = match (name.map(|name| self.index.get(name)), scope) {
            (None, _) => (0..self.slots.len()).collect(),
            (Some(None), _) => Vec::new(),
            (Some(Some(scopes)), Some(scope)) => scopes.get(scope).into_iter().flatten().copied().collect(),
            (Some(Some(scopes)), None) => scopes.values().flatten().copied().collect(),
        };
        self.budget.steps.spend(places.len())?;
        places.retain(|place| self.get(*place).is_some_and(&mut test));
        places.sort_unstable();
        places.dedup();
        Ok(places)
    }

    /// The one object that has or has had this id, if any has.
    pub fn by_any_id(&self, id: &Id) -> Result<Option<Place>, String> {
        let has_had = |resource: &Resource| resource.ids().any(|own| own.is_same_object(id));
        match self.find(Some(&id.name), Some(&id.scope), has_had)?[..] {
            [] => Ok(None),
            [place] => Ok(Some(place)),
            _ => Err(format!("more than one object is or was {id}")),
        }
    }

    pub fn check_unique(&self, place: Place) -> Result<(), String> {
        let Some(Resource { id, .. }) = self.get(place) else { return Ok(()) };
        let same = self.find(Some(&id.name), Some(&id.scope), |other| other.id.is_same_object(id))?;
        if same.len() > 1 { Err(format!("{id} would be there twice")) } else { Ok(()) }
    }

    pub fn check_all_unique(&self) -> Result<(), String> {
        (0..self.slots.len()).try_for_each(|place| self.check_unique(place))
    }

    fn add_to_index(&mut self, place: Place) -> Result<(), String> {
        let Some(Some(resource)) = self.slots.get(place) else { return Ok(()) };
        for id in resource.ids() {
            self.budget.memory.spend(2 * (id.name.len() + id.scope.len()))?;
            // A reference gives an earlier name, and means an object of the present scope.
            let scopes = self.index.entry(id.name.clone()).or_default();
            for scope in [&id.scope, &resource.id.scope] {
                scopes.entry(scope.clone()).or_default().insert(place);
            }
        }
        Ok(())
    }
}
