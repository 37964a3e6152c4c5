//! The objects of the two sites, by key.

use std::collections::HashMap;
use std::rc::Rc;

use becket_plan::{Identity, Neighbour, Object, ObjectKey, Owner, Surroundings, json};

use crate::object::{Manifest, Role};
use crate::schemas::Schemas;
use crate::site::Site;

type ObjectsByOwner<'a> = HashMap<&'a Owner, (Identity, &'a [Rc<Manifest>])>;

pub(super) struct Sides<'a> {
    pub base: &'a Site<'a>,
    pub head: &'a Site<'a>,
    pub schemas: Schemas<'a>,
    /// The objects of both sites, as the gate would list them.
    pub surroundings: Surroundings,
    owners: [ObjectsByOwner<'a>; 2],
    /// Of two owners of one object, the first counts.
    objects: [HashMap<ObjectKey, (&'a Owner, &'a Rc<Manifest>)>; 2],
}

impl<'a> Sides<'a> {
    pub fn new(base: &'a Site<'a>, head: &'a Site<'a>) -> Self {
        let owners = [base, head]
            .map(|site| site.owners().map(|(owner, identity, objects)| (owner, (identity, objects))).collect());
        let schemas = Schemas::new(head.snapshot, base.objects().chain(head.objects()));
        let mut sides =
            Self { base, head, schemas, surroundings: Surroundings::default(), owners, objects: Default::default() };
        sides.objects = [base, head].map(|site| {
            let mut all: Vec<_> =
                site.owners().flat_map(|(owner, _, objects)| objects.iter().map(move |one| (owner, one))).collect();
            all.sort_by_key(|(_, manifest)| manifest.role != Role::Owned);
            all.into_iter().rev().map(|(owner, manifest)| (sides.key_of(manifest), (owner, manifest))).collect()
        });
        sides.surroundings = sides.survey();
        sides
    }

    /// The kind may be one whose CRD only the base has.
    pub fn key_of(&self, manifest: &Manifest) -> ObjectKey {
        [self.base, self.head]
            .map(|site| manifest.key(&site.discovery))
            .into_iter()
            .min_by_key(|key| key.namespace.len())
            .unwrap_or_default()
    }

    pub fn base_objects(&self, owner: &Owner) -> &'a [Rc<Manifest>] {
        self.owners[0].get(owner).map_or(&[], |(_, objects)| objects)
    }

    pub fn head_objects(&self, owner: &Owner) -> &'a [Rc<Manifest>] {
        self.owners[1].get(owner).map_or(&[], |(_, objects)| objects)
    }

    pub fn base_identity(&self, owner: &Owner) -> Option<&Identity> {
        self.owners[0].get(owner).map(|(identity, _)| identity)
    }

    pub fn base_owner(&self, key: &ObjectKey) -> Option<&'a Owner> {
        self.objects[0].get(key).map(|(owner, _)| *owner)
    }

    pub fn head_has(&self, key: &ObjectKey) -> bool {
        self.objects[1].contains_key(key)
    }

    /// As the cluster is taken to have it. Its key stands for its UID.
    pub fn base_object(&self, key: &ObjectKey) -> Option<Object> {
        let (owner, manifest) =
            self.objects[0].get(key).filter(|(_, manifest)| !matches!(manifest.role, Role::Hook(_)))?;
        Some(manifest.to_object(&self.base.discovery, self.base_identity(owner)?))
    }

    pub fn live(&self, key: &ObjectKey) -> Option<serde_json::Value> {
        let mut body = self.base_object(key)?.body;
        json::set(&mut body, &["metadata"], "uid", key.to_string());
        Some(body)
    }

    pub fn head_object(&self, owner: &Owner, manifest: &Manifest) -> Object {
        let identity =
            self.owners[1].get(owner).map_or_else(|| Identity::new(owner, None), |(identity, _)| identity.clone());
        manifest.to_object(&self.head.discovery, &identity)
    }

    /// The owner's objects that would be created or patched.
    pub fn changed(&self, owner: &Owner) -> Vec<Rc<Manifest>> {
        let [old_release, new_release] =
            self.owners.each_ref().map(|side| side.get(owner).map(|(identity, _)| &identity.release));
        let is_changed = |manifest: &&Rc<Manifest>| match (&manifest.role, self.objects[0].get(&self.key_of(manifest)))
        {
            (Role::Hook(_), _) | (Role::Shipped, Some(_)) => false,
            (Role::Owned, Some((old_owner, old))) => {
                old.json != manifest.json || *old_owner != owner || old_release != new_release
            }
            (Role::Owned | Role::Shipped, None) => true,
        };
        self.head_objects(owner).iter().filter(is_changed).cloned().collect()
    }

    /// The owner's hooks that are new, or not as they were.
    pub fn changed_hooks(&self, owner: &Owner) -> Vec<Rc<Manifest>> {
        let is_changed = |manifest: &&Rc<Manifest>| {
            matches!(manifest.role, Role::Hook(_))
                && self.base_objects(owner).iter().all(|old| old.json != manifest.json)
        };
        self.head_objects(owner).iter().filter(is_changed).cloned().collect()
    }

    /// The owner's objects that nobody wants any more, in any role.
    pub fn dropped(&self, owner: &Owner) -> Vec<Rc<Manifest>> {
        let is_dropped =
            |manifest: &&Rc<Manifest>| manifest.role == Role::Owned && !self.head_has(&self.key_of(manifest));
        self.base_objects(owner).iter().filter(is_dropped).cloned().collect()
    }

    fn survey(&self) -> Surroundings {
        let mut by_resource: HashMap<_, Vec<_>> = HashMap::new();
        let only_in_base =
            self.objects[0].iter().filter(|(key, _)| !self.objects[1].contains_key(key)).map(|one| (one, 0));
        for ((key, (owner, manifest)), side) in self.objects[1].iter().map(|one| (one, 1)).chain(only_in_base) {
            if manifest.defines.is_some() {
                by_resource.entry(key.name.clone()).or_default();
            }
            let kind =
                [self.base, self.head].into_iter().find_map(|site| site.discovery.preferred(&key.group, &key.kind));
            let identity = self.owners.get(side).and_then(|owners| owners.get(owner)).map(|(identity, _)| identity);
            let resource = format!("{}.{}", kind.map_or(&key.kind, |kind| &kind.plural), key.group);
            by_resource.entry(resource).or_default().push(Neighbour {
                key: key.clone(),
                uid: key.to_string(),
                owner_id: identity.map(|identity| identity.id.clone()),
                is_marked_keep: manifest.is_kept,
                ..Neighbour::default()
            });
        }
        let mut surroundings = Surroundings::default();
        for (resource, mut objects) in by_resource.into_iter().collect::<std::collections::BTreeMap<_, _>>() {
            objects.sort_by(|a, b| a.key.cmp(&b.key));
            surroundings.add(resource, objects);
        }
        surroundings
    }
}
