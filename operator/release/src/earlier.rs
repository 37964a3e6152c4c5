//! Keeping earlier revisions, and getting them back.

use std::sync::Arc;

use becket_cluster::AdminClient;
use becket_store::{ReleaseRecord, Revision, SavedRendering};

use crate::context::ReleaseContext;
use crate::error::{Error, Result};

/// Saves the deployed revision, which is about to be superseded. Returns whether an older rendering is now needless.
pub(crate) async fn keep_deployed(cx: &ReleaseContext<'_>, release: &mut ReleaseRecord) -> Result<bool> {
    let Some(deployed) = release.deployed.clone().filter(|_| !cx.admin.is_dry_run()) else { return Ok(false) };
    let saved = match SavedRendering::save(cx.admin, &cx.identity.id, &deployed.rendering).await {
        Err(error) if error.is_transient() => return Err(becket_store::Error::WriteRecord(error).into()),
        // A quota must not keep every upgrade from finishing.
        Err(error) => {
            let cause = becket_store::Error::WriteRecord(error);
            tracing::warn!(owner = %cx.owner, "there will be no rollback to {deployed}: {cause}");
            None
        }
        Ok(saved) => Some(saved),
    };
    Ok(release.add_earlier(&deployed, true, saved))
}

/// Call this once the record is stored. What it fails to delete goes the next time.
pub(crate) async fn delete_needless(cx: &ReleaseContext<'_>, release: &ReleaseRecord) {
    if let Err(error) = SavedRendering::delete_except(cx.admin, &cx.identity.id, &release.saved_renderings()).await {
        tracing::debug!("cannot delete an old rendering: {error}");
    }
}

/// Notes the unfinished operation's revision, as another operation is taking its place.
pub(crate) fn keep_abandoned(release: &mut ReleaseRecord) {
    if let Some(revision) = release.operation.as_ref().map(|operation| operation.revision.clone()) {
        release.add_earlier(&revision, false, None);
    }
}

/// A revision that was deployed, with all that becket rendered for it.
pub(crate) async fn restorable(
    client: &AdminClient,
    owner_id: &str,
    release: &ReleaseRecord,
    number: u32,
) -> Result<Revision> {
    let location = release.latest().map(|latest| &latest.location);
    let is_meant = |revision: &Revision| revision.number == number && Some(&revision.location) == location;
    if let Some(deployed) = release.deployed.as_ref().filter(|deployed| is_meant(deployed)) {
        return Ok(deployed.clone());
    }
    let refusal = |cause: &str| Error::NoRollback(format!("revision {number} {cause}"));
    let not_kept = || refusal("is not among those that becket has rendered and kept, and Helm's copy is not trusted");
    let is_under_way = release.latest().is_some_and(is_meant);
    let earlier = match release.earlier.iter().find(|one| is_meant(&one.revision)) {
        Some(earlier) if earlier.was_deployed => earlier,
        None if !is_under_way => return Err(not_kept()),
        _ => return Err(refusal("was never deployed")),
    };
    let loaded = earlier.saved.as_ref().ok_or_else(not_kept)?.load(client, owner_id).await;
    let rendering = loaded.map_err(becket_store::Error::ReadRecord)?;
    let rendering =
        rendering.ok_or_else(|| refusal("was kept in a Secret in kube-system that is now missing or changed"))?;
    Ok(Revision { rendering: Arc::new(rendering), ..earlier.revision.clone() })
}
