//! Deleting an object without the data that the garbage collector would take along.

use std::collections::HashSet;
use std::time::Duration;

use becket_cluster::{Error, Item, Kind, Path, Query};
use becket_plan::ObjectKey;
use becket_plan::json::{is_terminating, text, uid};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Keeper;
use crate::context::in_parallel;
use crate::record::{Dependent, Orphaning};
use crate::setback::Result;

const ORPHANING: Duration = Duration::from_secs(30);

/// What Kubernetes' own controllers make for an object, which must go when it is deleted as an orphan.
fn dependent_kinds(key: &ObjectKey) -> Vec<Kind> {
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") => vec![Kind::known("apps/v1", "ReplicaSet")],
        ("apps", "StatefulSet" | "DaemonSet") => vec![Kind::core("Pod"), Kind::known("apps/v1", "ControllerRevision")],
        ("apps", "ReplicaSet") | ("batch", "Job") | ("", "ReplicationController") => vec![Kind::core("Pod")],
        ("batch", "CronJob") => vec![Kind::known("batch/v1", "Job")],
        ("", "Service") => vec![Kind::known("discovery.k8s.io/v1", "EndpointSlice")],
        _ => Vec::new(),
    }
}

/// Whether a plain delete would take data along.
pub(super) fn endangers_data(live: &Value, owners_of_data: &HashSet<String>) -> bool {
    owners_of_data.contains(uid(live))
        || text(live, "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
}

impl Keeper<'_, '_> {
    /// The UIDs that objects of these kinds name as their owners, wherever a dependent of one of `keys` could be.
    pub(super) async fn owners_of(&self, kinds: &[Kind], keys: &[&ObjectKey]) -> Result<HashSet<String>> {
        let mut namespaces: HashSet<_> = keys.iter().map(|key| key.namespace.as_str()).collect();
        if namespaces.contains("") {
            namespaces = HashSet::from([""]);
        }
        let mut lists = Vec::new();
        for kind in kinds {
            for namespace in namespaces.iter().filter(|namespace| kind.namespaced || namespace.is_empty()) {
                lists.push(self.owners_in(kind.within(namespace)?));
            }
        }
        let mut owners = HashSet::new();
        for found in in_parallel(lists).await {
            match found {
                Ok(found) => owners.extend(found),
                // Not every kind that is served can be listed.
                Err(error) if [403, 404, 405].into_iter().any(|code| error.has_code(code)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(owners)
    }

    async fn owners_in(&self, collection: Path) -> std::result::Result<HashSet<String>, Error> {
        let mut owners = HashSet::new();
        let note = |item: Item| owners.extend(item.metadata.owner_references.into_iter().map(|owner| owner.uid));
        self.context.client.list_each(&collection, &Query::default(), note).await?;
        Ok(owners)
    }

    pub(super) async fn dependents(&self, key: &ObjectKey, live: &Value) -> Result<Vec<Dependent>> {
        let mut dependents = Vec::new();
        for kind in dependent_kinds(key) {
            let note = |Item { metadata, .. }| {
                if metadata.owner_references.iter().any(|owner| owner.uid == uid(live)) {
                    dependents
                        .push(Dependent { key: kind.key(&metadata.namespace, &metadata.name), uid: metadata.uid });
                }
            };
            self.context.client.list_each(&kind.within(&key.namespace)?, &Query::default(), note).await?;
        }
        Ok(dependents)
    }

    /// Stores what must follow these objects, as nothing tells that once they have been deleted as orphans.
    pub(super) async fn begin_orphanings(&mut self, objects: Vec<&(ObjectKey, &Value)>) -> Result<()> {
        for (key, live) in objects {
            let dependents = self.dependents(key, live).await?;
            if !dependents.is_empty() {
                let (key, api_version, uid) = (key.clone(), text(live, "/apiVersion").into(), uid(live).into());
                self.record.orphanings.push(Orphaning { key, api_version, uid, dependents });
            }
        }
        if self.record.orphanings.is_empty() { Ok(()) } else { self.save().await }
    }

    /// Deletes the dependents of what has gone. A delete that was never made is forgotten.
    pub(super) async fn finish_orphanings(&mut self) -> Result<()> {
        while let Some(Orphaning { key, api_version, uid: old, dependents }) = self.record.orphanings.last().cloned() {
            let path = self.path_of(&key, &api_version)?;
            // One that has taken its place has adopted them.
            let is_going = |live: Value| uid(&live) == old && is_terminating(&live);
            if self.context.client.get_metadata(&path).await?.is_none_or(is_going) {
                self.await_gone(vec![(path, old)], ORPHANING).await?;
                self.delete_dependents(&key, &dependents).await?;
            }
            self.record.orphanings.pop();
        }
        Ok(())
    }

    /// With becket's own rights, as it stands in for the garbage collector.
    pub(super) async fn delete_dependents(&self, owner: &ObjectKey, dependents: &[Dependent]) -> Result<()> {
        for kind in dependent_kinds(owner) {
            for dependent in dependents.iter().filter(|dependent| dependent.key.kind == kind.name) {
                self.context.client.delete_uid(&kind.at(&dependent.key)?, &dependent.uid).await?;
            }
        }
        Ok(())
    }

    /// Waits until each object, given by its path and UID, is gone. Returns the UIDs of those that are not.
    pub async fn await_gone(&mut self, mut objects: Vec<(Path, String)>, patience: Duration) -> Result<Vec<String>> {
        let (client, deadline) = (self.context.client.clone(), Instant::now() + patience);
        let wait = async {
            let mut pause = Duration::from_millis(20);
            loop {
                let reads = in_parallel(objects.iter().map(|(path, _)| client.get_metadata(path)).collect()).await;
                let mut left = Vec::new();
                for (object, read) in objects.into_iter().zip(reads) {
                    left.extend(read?.filter(|live| uid(live) == object.1).map(|_| object));
                }
                objects = left;
                if objects.is_empty() || Instant::now() >= deadline {
                    return Ok(objects.into_iter().map(|(_, uid)| uid).collect());
                }
                sleep(pause).await;
                pause = Duration::from_secs(1).min(pause * 2);
            }
        };
        self.pass.idle(wait).await
    }
}
