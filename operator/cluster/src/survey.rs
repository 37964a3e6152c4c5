//! Listing what a delete could take along. The server has no index of `ownerReferences`, so every kind is listed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use becket_api::names::{OWNER, RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY};
use becket_plan::{Neighbour, ReleaseId, Surroundings, is_keep_policy, kinds};
use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};

use crate::{AdminClient, Discovery, DiscoveryCache, Error, Kind, MetadataExt, Query};

const LISTS_AT_ONCE: usize = 8;
/// A custom kind whose conversion webhook hangs must not hold every delete up for longer.
const CUSTOM_LIST_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_SHARING: Duration = Duration::from_secs(2);

/// Deletes that come together share one survey, or pruning a thousand files would list the namespace a thousand times.
/// A survey serves only deletes that were due when it began, and only for three times as long as it took.
pub(crate) struct Surveys {
    client: AdminClient,
    discovery: Arc<DiscoveryCache>,
    /// By namespace, with when it began.
    recent: Mutex<HashMap<String, (Instant, Weak<Survey>)>>,
}

type Survey = OnceCell<Arc<Surroundings>>;

impl Surveys {
    pub fn new(client: AdminClient, discovery: Arc<DiscoveryCache>) -> Self {
        Self { client, discovery, recent: Mutex::default() }
    }

    /// What the namespace holds at some time after `since`. An empty namespace stands for the whole cluster.
    pub async fn of(&self, namespace: &str, since: Instant) -> Result<Arc<Surroundings>, Error> {
        let cell = self.cell(namespace, since);
        let survey = async || {
            let began = Instant::now();
            let surroundings = list_all(&self.client, &*self.discovery.current().await?, namespace).await?;
            let (kept, time) = (cell.clone(), LONGEST_SHARING.min(began.elapsed() * 3));
            tokio::spawn(async move {
                sleep(time).await;
                drop(kept);
            });
            Ok(Arc::new(surroundings))
        };
        cell.get_or_try_init(survey).await.cloned()
    }

    fn cell(&self, namespace: &str, since: Instant) -> Arc<Survey> {
        let mut recent = self.recent.lock();
        recent.retain(|_, (_, cell)| cell.strong_count() > 0);
        let shared = recent.get(namespace).filter(|(began, _)| *began >= since).and_then(|(_, cell)| cell.upgrade());
        shared.unwrap_or_else(|| {
            let cell = Arc::default();
            recent.insert(namespace.into(), (Instant::now(), Arc::downgrade(&cell)));
            cell
        })
    }
}

async fn list_all(client: &AdminClient, discovery: &Discovery, namespace: &str) -> Result<Surroundings, Error> {
    // Events are many and hold nothing. Endpoints only repeat their Service's labels.
    let is_searched = |kind: &&Kind| {
        let is_noise = matches!((kind.group(), &*kind.name), ("" | "events.k8s.io", "Event") | ("", "Endpoints"));
        !is_noise && (kind.namespaced || namespace.is_empty())
    };
    let lists: Vec<_> =
        discovery.deletable_kinds().filter(is_searched).map(|kind| list(client, kind, namespace)).collect();
    let (mut lists, mut surroundings) = (futures::stream::iter(lists).buffered(LISTS_AT_ONCE), Surroundings::default());
    while let Some(listed) = lists.next().await {
        match listed? {
            (kind, Some(objects)) => surroundings.add(format!("{}.{}", kind.plural, kind.group()), objects),
            (kind, None) => surroundings.add_unlisted(kind.name.clone()),
        }
    }
    // The metrics APIs are often down, and store nothing.
    let is_storing = |group: &&String| !group.ends_with("metrics.k8s.io");
    surroundings.unavailable_group = discovery.unavailable_groups().iter().find(is_storing).cloned();
    Ok(surroundings)
}

/// `None` for a custom kind that cannot be listed. For one of Kubernetes' own, that is an error.
async fn list<'a>(
    client: &AdminClient,
    kind: &'a Kind,
    namespace: &str,
) -> Result<(&'a Kind, Option<Vec<Neighbour>>), Error> {
    let (mut objects, query) = (Vec::new(), Query::within(namespace));
    let listing = client.list_metadata(kind, &query, |metadata| {
        objects.extend((!metadata.is_terminating()).then(|| neighbour(kind, &metadata)).filter(Neighbour::is_relevant));
    });
    if kinds::is_built_in(kind.group()) {
        listing.await?;
        return Ok((kind, Some(objects)));
    }
    match timeout(CUSTOM_LIST_TIMEOUT, listing).await {
        Ok(Ok(())) => Ok((kind, Some(objects))),
        // Its CRD has just been deleted, and its resources with it.
        Ok(Err(error)) if error.has_code(404) => Ok((kind, Some(Vec::new()))),
        Ok(Err(Error::Rejected(_))) | Err(_) => Ok((kind, None)),
        Ok(Err(error)) => Err(error),
    }
}

fn neighbour(kind: &Kind, metadata: &ObjectMeta) -> Neighbour {
    let owner_references: Vec<_> =
        metadata.owner_references.iter().flatten().map(|owner| (owner.uid.clone(), owner.kind.clone())).collect();
    let annotated = metadata.annotation(RELEASE_NAMESPACE).zip(metadata.annotation(RELEASE_NAME));
    let of_revision = metadata.label("name").filter(|_| metadata.label("owner") == Some("helm"));
    let release = annotated.or(of_revision.map(|name| (metadata.namespace(), name)));
    // Their controllers copy a workload's annotations to these, and leave them there after the workload has lost them.
    let is_copy = matches!(&*kind.name, "ReplicaSet" | "ControllerRevision") && !owner_references.is_empty();
    Neighbour {
        key: kind.key(metadata.namespace(), metadata.name()),
        api_version: kind.api_version.clone(),
        uid: metadata.uid().into(),
        owner_id: metadata.label(OWNER).map(String::from),
        release: release.map(|(namespace, name)| ReleaseId { namespace: namespace.into(), name: name.into() }),
        is_marked_keep: !is_copy && is_keep_policy(metadata.annotation(RESOURCE_POLICY)),
        owner_references,
    }
}
