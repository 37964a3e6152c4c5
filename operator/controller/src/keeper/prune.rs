//! Deleting what is no longer wanted.

use std::collections::HashSet;

use becket_api::Reason;
use becket_api::names::{HELM_GROUP, PRUNED};
use becket_chart::uninstall_rank;
use becket_cluster::{Error, Item, Kind, Mode, Path, Preconditions, Propagation, Query};
use becket_plan::json::{items, resource_version, text, uid};
use becket_plan::{Action, Claim, Desired, ObjectKey, Spare, Step, Stored, kinds, plan};
use serde_json::{Value, json};

use super::cascade::endangers_data;
use super::observe::{Observation, locate};
use super::{Failure, Keeper};
use crate::context::in_parallel;
use crate::report::some_of;
use crate::setback::{Result, Setback};

/// How often an object that changes between the read and the delete is read again.
const ROUNDS: usize = 5;

#[derive(Default)]
pub(crate) struct Removal {
    pub deleted: Vec<(ObjectKey, Path, String)>,
    pub failures: Vec<Failure>,
}

impl Keeper<'_, '_> {
    /// Reads unwanted objects. One that another owner wants counts as that owner's.
    pub async fn survey(&mut self, keys: &[ObjectKey]) -> Result<Observation> {
        self.forget_holders();
        let api_version =
            |key| self.record.inventory.get(key).map(|entry| entry.api_version.clone()).unwrap_or_default();
        let versions: Vec<_> = keys.iter().map(api_version).collect();
        let mut seen = self.observe(keys.iter().zip(versions.iter().map(String::as_str)).collect()).await?;
        let waiting = self.waiting_holders(|wishes| keys.iter().any(|key| wishes.inventory.wants(key))).await?;
        for (key, observed) in &mut seen.live {
            if let Some(owner) = self.claimant(key, &waiting) {
                observed.claim = Claim::Other(owner.to_string());
            }
        }
        Ok(seen)
    }

    /// The planner's steps for these unwanted objects, in the order of uninstalling, and what it saw.
    pub async fn plan_removals(
        &mut self,
        keys: &[ObjectKey],
        spare: Spare,
    ) -> Result<(Vec<Step>, Observation, HashSet<String>)> {
        let mut seen = self.survey(keys).await?;
        let mut owners_of_data = HashSet::new();
        if spare != Spare::Nothing {
            let present: Vec<_> =
                seen.live.iter().filter(|(_, observed)| observed.object.is_some()).map(|(key, _)| key).collect();
            owners_of_data = self.owners_of(&[Kind::core("PersistentVolumeClaim")], &present).await?;
        }
        for (key, observed) in seen.live.iter_mut().filter(|(_, observed)| observed.claim == Claim::Mine) {
            let Some(live) = &observed.object else { continue };
            observed.in_use = if kinds::is_crd(key) {
                self.rules.shipped_crds.contains(&key.name) || self.has_resources_elsewhere(live, keys, spare).await?
            } else if key.is("", "Namespace") {
                self.context.registry.has_others_in(&self.pass.owner, &key.name)
            } else {
                !kinds::is_built_in(&key.group) && owners_of_data.contains(uid(live))
            };
        }
        let desired = Desired { objects: &[], drift: &self.rules.drift, rollout: false, spare };
        let mut steps = plan(&desired, &Stored { inventory: &self.record.inventory, previous: &[] }, &seen.live);
        steps.sort_by_key(|step| uninstall_rank(&step.key.kind));
        Ok((steps, seen, owners_of_data))
    }

    /// Removes the unwanted objects that `select` picks. Call it once `settle` has passed, and save afterwards.
    pub async fn prune(&mut self, spare: Spare, select: impl Fn(&ObjectKey) -> bool) -> Result<Removal> {
        let mut keys: Vec<_> = self.record.inventory.unwanted().filter(|key| select(key)).cloned().collect();
        let mut removal = Removal::default();
        self.finish_orphanings().await?;
        for round in 1..=ROUNDS {
            if keys.is_empty() {
                break;
            }
            let (steps, seen, owners_of_data) = self.plan_removals(&keys, spare).await?;
            removal.failures.extend(seen.failures);
            keys.clear();
            let mut doomed = Vec::new();
            for Step { key, action } in steps {
                match (action, seen.live.get(&key).and_then(|observed| observed.object.as_ref())) {
                    (Action::Delete, Some(live)) => doomed.push((key, live)),
                    (Action::Keep(why), _) => {
                        self.pass
                            .event(Reason::Kept, format!("{key} is no longer wanted, but stays because {why}"))
                            .await;
                        self.record.inventory.forget(&key);
                    }
                    _ => self.record.inventory.forget(&key),
                }
            }
            for batch in doomed.chunk_by(|a, b| a.0.kind == b.0.kind) {
                let spares = |key: &ObjectKey, live| {
                    spare != Spare::Nothing && (is_helm_chart(key) || endangers_data(live, &owners_of_data))
                };
                let orphaned = batch.iter().filter(|(key, live)| spares(key, live) && !is_helm_chart(key));
                self.begin_orphanings(orphaned.collect()).await?;
                let answers =
                    in_parallel(batch.iter().map(|(key, live)| self.delete(key, live, spares(key, live))).collect())
                        .await;
                self.finish_orphanings().await?;
                for ((key, live), answer) in batch.iter().zip(answers) {
                    match answer {
                        Ok(path) => {
                            self.record.inventory.forget(key);
                            removal.deleted.push((key.clone(), path, uid(live).into()));
                        }
                        Err(Refused::Moved(_)) if round < ROUNDS => keys.push(key.clone()),
                        Err(Refused::Moved(setback) | Refused::Failed(setback)) => {
                            removal.failures.push(Failure { key: key.clone(), setback });
                        }
                    }
                }
            }
        }
        Ok(removal)
    }

    /// As `prune`, with an Event that says what went.
    pub async fn prune_and_report(&mut self, spare: Spare, select: impl Fn(&ObjectKey) -> bool) -> Result<()> {
        let removal = self.prune(spare, select).await?;
        if !removal.deleted.is_empty() {
            let deleted = some_of(removal.deleted.iter().map(|(key, ..)| key));
            self.pass.event(Reason::Pruned, format!("deleted what is no longer wanted: {deleted}")).await;
        }
        Failure::join(removal.failures)
    }

    async fn delete(&self, key: &ObjectKey, live: &Value, spares_data: bool) -> std::result::Result<Path, Refused> {
        let refused = |error: Error| {
            let setback = Setback::about(key, &error);
            if error.has_code(409) { Refused::Moved(setback) } else { Refused::Failed(setback) }
        };
        let path = self.path_of(key, text(live, "/apiVersion")).map_err(refused)?;
        let mut marked = None;
        if spares_data && is_helm_chart(key) {
            let patch =
                json!({"metadata": {"resourceVersion": resource_version(live), "annotations": {PRUNED: "true"}}});
            marked = Some(self.client.merge(&path, &patch, Mode::OWN).await.map_err(refused)?);
        }
        let propagation =
            if spares_data && !is_helm_chart(key) { Propagation::Orphan } else { Propagation::Background };
        let seen = Preconditions::of(marked.as_ref().unwrap_or(live));
        self.client.delete(&path, seen, propagation, false).await.map_err(refused)?;
        Ok(path)
    }

    pub fn path_of(&self, key: &ObjectKey, api_version: &str) -> std::result::Result<Path, Error> {
        let discovery = self.context.catalogue.last();
        let unknown = || Error::UnknownKind { api_version: api_version.into(), kind: key.kind.clone() };
        locate(&discovery, key, api_version)?.ok_or_else(unknown)?.at(key)
    }

    /// Whether deleting the CRD would take along a resource that is not going anyway.
    async fn has_resources_elsewhere(&mut self, crd: &Value, going: &[ObjectKey], spare: Spare) -> Result<bool> {
        let Some(version) = items(crd, "/spec/versions").iter().find(|version| version["served"] == true) else {
            return Ok(true);
        };
        let kind = Kind {
            api_version: format!("{}/{}", text(crd, "/spec/group"), text(version, "/name")),
            name: text(crd, "/spec/names/kind").into(),
            plural: text(crd, "/spec/names/plural").into(),
            namespaced: crd["spec"]["scope"] != "Cluster",
        };
        let resources: Vec<Item> = match self.context.client.list(&kind.all(), &Query::default()).await {
            Ok(resources) => resources,
            // With its conversion webhook gone, nobody can tell.
            Err(Error::Rejected(_)) => return Ok(true),
            Err(error) => return Err(error.into()),
        };
        let present = resources.iter().filter(|item| item.metadata.deletion_timestamp.is_none());
        let keys: Vec<_> = present.map(|item| kind.key(&item.metadata.namespace, &item.metadata.name)).collect();
        if keys.is_empty() || !keys.iter().all(|key| going.contains(key) && !kinds::is_crd(key)) {
            return Ok(!keys.is_empty());
        }
        // One of this owner's own may stay too: kept, spared or handed over.
        let (steps, ..) = Box::pin(self.plan_removals(&keys, spare)).await?;
        Ok(steps.iter().filter(|step| step.action == Action::Delete).count() < keys.len())
    }
}

fn is_helm_chart(key: &ObjectKey) -> bool {
    key.is(HELM_GROUP, "HelmChart")
}

enum Refused {
    /// The object is no longer as it was read.
    Moved(Setback),
    Failed(Setback),
}
