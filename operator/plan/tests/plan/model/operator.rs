//! The least that carries out a plan: it keeps nothing between passes but a serialised record.

use std::collections::HashSet;

use becket_plan::json::label;
use becket_plan::{
    Action, Candidate, Claim, Deletion, Desired, DriftPolicy, Identity, Inventory, Live, Object, ObjectKey, Observed,
    Scope, Situation, Step, Stored, Surroundings, Verdict, differences, judge, plan, teardown,
};

use super::server::{Cause, OWNER, Server};
use crate::yaml;

pub struct Operator {
    identity: Identity,
    scope: Scope,
    cause: becket_plan::Cause,
    drift: DriftPolicy,
    record: String,
    previous: Vec<Object>,
}

impl Operator {
    pub fn new(identity: Identity, scope: Scope, cause: becket_plan::Cause) -> Self {
        let drift =
            DriftPolicy::new(serde_json::from_value(yaml("{ignore: [{paths: [/spec/ignored]}]}")).unwrap()).unwrap();
        Self { identity, scope, cause, drift, record: "[]".to_owned(), previous: Vec::new() }
    }

    /// The steps that were planned, or `None` after the crash that follows the last of `writes`.
    pub fn pass(&mut self, objects: &[Object], server: &mut Server, mut writes: usize) -> Option<Vec<Step>> {
        let mut survive = || writes.checked_sub(1).map(|left| writes = left);
        let mut inventory: Inventory = serde_json::from_str(&self.record).unwrap();
        inventory.want(objects);
        survive()?;
        self.record = serde_json::to_string(&inventory).unwrap();
        objects.iter().filter(|object| object.is_kept()).for_each(|object| server.asked_to_keep(&object.key));

        let desired = Desired { objects, drift: &self.drift, rollout: objects != self.previous };
        let steps = plan(
            &desired,
            &Stored { inventory: &inventory, previous: &self.previous },
            &self.observe(&inventory, server),
        );
        let mut rejected = Vec::new();
        for Step { key, action } in &steps {
            survive()?;
            let object = objects.iter().find(|object| object.key == *key);
            let body = match action {
                Action::Create { .. } => &object.unwrap().body,
                Action::Update(write) => &write.body,
                Action::Conflict(_) => continue,
                Action::Report(_) | Action::AwaitDeletion => panic!("nothing here calls for {action:?}"),
            };
            match server.apply(key, body) {
                Some(live) => inventory.record(object.unwrap(), &live, &differences(key, body, &live)),
                None => rejected.push(key.clone()),
            }
        }
        let live = self.observe(&inventory, server);
        for key in inventory.unwanted().cloned().collect::<Vec<_>>() {
            survive()?;
            if let Observed { object: Some(live), claim: Claim::Mine, .. } = &live[&key] {
                let candidate = Candidate { key: &key, live, is_kept: inventory.get(&key).unwrap().keep };
                let deletion = Deletion { cause: self.cause, identity: &self.identity, retains_claim: false };
                // The model has no resources of its CRD.
                let mut surroundings = Surroundings::default();
                surroundings.add(key.name.clone(), Vec::new());
                if let Verdict::Delete { .. } = judge(deletion, &[candidate], &surroundings).unwrap()[0] {
                    server.delete(&key, Cause::Prune);
                }
            }
            inventory.forget(&key);
        }
        for key in self.to_recreate(objects, &rejected, &self.observe(&inventory, server)) {
            survive()?;
            server.delete(&key, Cause::Repair { rejected: rejected.contains(&key) });
        }
        survive()?;
        (self.record, self.previous) = (serde_json::to_string(&inventory).unwrap(), objects.to_vec());
        Some(steps)
    }

    fn observe(&self, inventory: &Inventory, server: &Server) -> Live {
        let observed = |key, entry: &becket_plan::Entry| {
            let object = server.objects.get(key).map(|held| held.live.clone());
            let claim = match &object {
                None => Claim::Mine,
                Some(live) if self.identity.holds(live, entry.uid.as_deref()) => Claim::Mine,
                // A file takes an object that has no owner; a release does not.
                Some(live) if label(live, OWNER).is_none() && self.identity.release.is_none() => Claim::Free,
                Some(_) => Claim::Other("someone".to_owned()),
            };
            Observed { object, claim, ..Observed::default() }
        };
        inventory.iter().map(|(key, entry)| (key.clone(), observed(key, entry))).collect()
    }

    fn to_recreate(&self, objects: &[Object], rejected: &[ObjectKey], live: &Live) -> Vec<ObjectKey> {
        if rejected.is_empty() {
            return Vec::new();
        }
        let situation = Situation {
            objects,
            previous: &self.previous,
            live,
            rejected,
            scope: self.scope,
            accounts: &[],
            own_account: None,
            backends: &[],
            owners_of_data: &HashSet::new(),
        };
        teardown(&situation).unwrap_or_default().delete
    }
}
