//! Deleting the records that nobody can need any more.
//!
//! After a `keepData` uninstall, the record holds the passwords of the data that stays. So a missing HelmChart is not
//! enough: the record goes only once the release's namespace has gone too.

use std::collections::{HashMap, HashSet};

use becket_apply::Result;
use becket_cluster::{AdminClient, Kind, MetadataExt, Query};
use becket_plan::{Owner, OwnerKind};
use becket_store::{StoredRecord, read_record, record_ids};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::time::sleep;

use crate::controller::Controller;

/// The record of a HelmChart that this instance does not have. It is read again only when it has changed.
struct Unclaimed {
    version: String,
    owner: Owner,
    namespace: String,
    /// Its namespace was missing at the last look. A restore may bring the record back first, so one look is not enough.
    was_gone: bool,
}

/// Never returns.
pub(crate) async fn keep_collecting(controller: &Controller) {
    let mut unclaimed = HashMap::new();
    loop {
        sleep(controller.settings.resync.max(controller.settings.grace)).await;
        if let Err(error) = collect(controller, &mut unclaimed).await {
            tracing::debug!("cannot look for old records: {error}");
        }
    }
}

async fn collect(
    Controller { client, queue, .. }: &Controller,
    unclaimed: &mut HashMap<String, Unclaimed>,
) -> Result<()> {
    let own: HashSet<_> = queue.owners().iter().map(|owner| owner.id()).collect();
    let mut before = std::mem::take(unclaimed);
    for (id, version) in record_ids(client).await? {
        if OwnerKind::of_id(&id) == Some(OwnerKind::HelmChart) && !own.contains(&id) {
            let known = match before.remove(&id).filter(|known| known.version == version) {
                Some(known) => Some(known),
                None => read(client, &id, version).await,
            };
            unclaimed.extend(known.map(|known| (id, known)));
        }
    }
    if unclaimed.is_empty() {
        return Ok(());
    }
    let mut namespaces = HashSet::new();
    let note = |namespace: ObjectMeta| _ = namespaces.insert(namespace.name().to_owned());
    client.list_metadata(&Kind::of::<Namespace>(), &Query::default(), note).await?;
    for Unclaimed { owner, namespace, was_gone, .. } in unclaimed.values_mut() {
        let is_gone = !namespaces.contains(namespace);
        if std::mem::replace(was_gone, is_gone)
            && is_gone
            && client.get_metadata(&owner.kind.into(), &owner.key()).await?.is_none()
        {
            StoredRecord::open(client, owner).await?.delete().await?;
            tracing::info!(%owner, "deleted the record, as the HelmChart and the namespace {namespace} are gone");
        }
    }
    Ok(())
}

/// `None` for a record that cannot be read, which stays.
async fn read(client: &AdminClient, id: &str, version: String) -> Option<Unclaimed> {
    let record = read_record(client, id).await.ok()??;
    let owner = record.owner.clone().filter(|owner| owner.id() == id)?;
    let namespace = record.release.id().map_or_else(|| owner.namespace.clone(), |release| release.namespace);
    Some(Unclaimed { version, owner, namespace, was_gone: false })
}
