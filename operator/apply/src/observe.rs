//! Reading live objects for the planner.

use std::collections::HashSet;

use becket_cluster::{Discovery, ImpersonatingClient, Kind, MetadataExt, Query, metadata_of};
use becket_plan::json::text;
use becket_plan::{Claim, Inventory, Live, Object, ObjectKey, Observed, kinds};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::Value;

use crate::ownership::{KnownOwners, claim_on, next_owner, waiting_owners, winner};
use crate::{Context, Error, Result, Role, in_parallel};

/// What was read, and what could not be. The planner decides nothing about an object that could not be read.
#[derive(Default)]
pub struct Observation {
    pub live: Live,
    pub errors: Vec<(ObjectKey, Error)>,
    pub(crate) owners: KnownOwners,
}

impl Observation {
    /// Fails if any object could not be read.
    pub fn complete(mut self) -> Result<Self> {
        Error::all(self.errors.drain(..).map(|(_, error)| error)).map(|()| self)
    }

    pub fn object(&self, key: &ObjectKey) -> Option<&Value> {
        self.live.get(key)?.object.as_ref()
    }
}

/// Reads objects that this owner wants, and watches them from now on.
pub async fn observe_wanted(cx: &Context<'_>, inventory: &Inventory, objects: &[&Object]) -> Result<Observation> {
    objects.iter().for_each(|object| cx.tracker.track(Role::Object, &object.key));
    let keys = objects.iter().map(|object| (&object.key, object.api_version())).collect();
    let mut observation = observe(cx, inventory, keys).await?;
    for (key, observed) in &mut observation.live {
        cx.tracker.observed(Role::Object, key, observed.object.as_ref().map(metadata_of).as_ref());
        observed.interrupted = key.is("batch", "Job") && cx.tracker.was_interrupted(key);
        let is_new = inventory.get(key).is_none_or(|entry| entry.uid.is_none());
        if is_new
            && (observed.object.is_none() || observed.claim == Claim::Free)
            && let Some(winner) = winner(cx, inventory, &mut observation.owners, key).await?
        {
            observed.claim = Claim::Other(winner.to_string());
        }
    }
    mark_autoscaled(cx, objects, &mut observation.live).await?;
    Ok(observation)
}

/// Reads objects that this owner no longer wants. One that another owner waits for counts as that owner's.
pub async fn observe_unwanted(cx: &Context<'_>, inventory: &Inventory, keys: &[ObjectKey]) -> Result<Observation> {
    let versioned = keys.iter().map(|key| (key, inventory.get(key).map_or("", |entry| &entry.api_version))).collect();
    let mut observation = observe(cx, inventory, versioned).await?;
    let waiting = waiting_owners(cx, |wants| keys.iter().any(|key| wants.inventory.wants(key))).await?;
    for (key, observed) in &mut observation.live {
        if let Some(owner) = next_owner(cx, key, &waiting) {
            observed.claim = Claim::Other(owner.to_string());
        }
    }
    Ok(observation)
}

/// Reads each object, in the API version given if that is still served.
async fn observe(cx: &Context<'_>, inventory: &Inventory, keys: Vec<(&ObjectKey, &str)>) -> Result<Observation> {
    let mut discovery = cx.discovery.last();
    if keys.iter().any(|(key, api_version)| discovery.exact(api_version, &key.kind).is_err()) {
        discovery = cx.discovery.fresh().await?;
    }
    let reads = keys.iter().map(|(key, api_version)| read(&cx.client, &discovery, key, api_version)).collect();
    let answers = in_parallel(reads).await;
    let mut observation = Observation::default();
    for ((key, _), answer) in keys.into_iter().zip(answers) {
        match answer {
            Ok(object) => {
                let claim = match &object {
                    Some(live) => claim_on(cx, inventory, &mut observation.owners, key, live).await?,
                    None => Claim::Mine,
                };
                object.iter().for_each(|live| cx.secrets.add_object(live));
                observation.live.insert(key.clone(), Observed { object, claim, ..Observed::default() });
            }
            Err(error) => observation.errors.push((key.clone(), Error::about(key, error))),
        }
    }
    Ok(observation)
}

async fn read(
    client: &ImpersonatingClient,
    discovery: &Discovery,
    key: &ObjectKey,
    api_version: &str,
) -> std::result::Result<Option<Value>, becket_cluster::Error> {
    let Some(nearest) = discovery.locate(key, api_version)? else { return Ok(None) };
    // A version that a CRD has just dropped answers 404 while discovery still lists it, so the others are tried too.
    let is_other = |kind: &&Kind| *kind != nearest && !kinds::is_built_in(&key.group);
    let others: Vec<_> = discovery.versions(&key.group, &key.kind).filter(is_other).collect();
    for kind in [nearest].into_iter().chain(others) {
        if let Some(live) = client.get(kind, key).await? {
            return Ok(Some(live));
        }
    }
    Ok(None)
}

/// Autoscalers are listed only where the answer matters: where a replica count is not the manifest's.
async fn mark_autoscaled(cx: &Context<'_>, objects: &[&Object], live: &mut Live) -> Result<()> {
    let is_rescaled = |object: &&&Object| {
        let replicas = live.get(&object.key).and_then(|observed| observed.object.as_ref()?.pointer("/spec/replicas"));
        replicas.is_some_and(|replicas| *replicas != *object.body.pointer("/spec/replicas").unwrap_or(&1.into()))
    };
    let namespaces: HashSet<_> = objects.iter().filter(is_rescaled).map(|object| &*object.key.namespace).collect();
    let mut targets: HashSet<_> = objects.iter().filter_map(|object| target_in_manifest(&object.body)).collect();
    for namespace in namespaces {
        if namespace.is_empty() {
            continue;
        }
        for HorizontalPodAutoscaler { metadata, spec, .. } in cx.admin.list(&Query::within(namespace)).await? {
            targets.extend(
                spec.map(|spec| [metadata.namespace().into(), spec.scale_target_ref.kind, spec.scale_target_ref.name]),
            );
        }
    }
    for (key, observed) in live {
        observed.autoscaled = targets.contains(&[&key.namespace, &key.kind, &key.name].map(String::clone));
    }
    Ok(())
}

/// The namespace, kind and name that an autoscaler in the manifest is to scale. It may not exist yet. KEDA's
/// ScaledObject makes a HorizontalPodAutoscaler.
fn target_in_manifest(object: &Value) -> Option<[String; 3]> {
    let is_autoscaler = object["kind"] == "HorizontalPodAutoscaler" || object["kind"] == "ScaledObject";
    let target = object.pointer("/spec/scaleTargetRef").filter(|_| is_autoscaler)?;
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    Some([text(object, "/metadata/namespace"), kind, text(target, "/name")].map(String::from))
}
