//! Whose an object is.
//!
//! An owner wants an object while its resource exists and is not being deleted, and its record says so. Records are in
//! the cluster, so this holds across instances and restarts.

use std::collections::HashMap;

use becket_api::names::{MANAGED_BY, OWNER};
use becket_cluster::{AdminClient, MetadataExt};
use becket_plan::json::{label, uid};
use becket_plan::{Claim, Inventory, ObjectKey, Owner, OwnerKind, ReleaseId, kinds};
use becket_store::{OwnerWants, has_history, waiting_wants, wants_of};
use serde_json::Value;

use crate::{Context, Result};

/// Another owner, as its record and its resource show it.
pub struct OtherOwner {
    wants: OwnerWants,
    is_deleting: bool,
    /// Its resource exists and is not being deleted, and it has not disowned its objects.
    is_active: bool,
}

impl OtherOwner {
    /// Whichever owner has this value of the owner label.
    pub async fn read(client: &AdminClient, id: &str) -> Result<Self> {
        Self::with_wants(client, wants_of(client, id).await?).await
    }

    async fn with_wants(client: &AdminClient, wants: OwnerWants) -> Result<Self> {
        let resource = match &wants.owner {
            Some(owner) => client.get_metadata(&owner.kind.into(), &owner.key()).await?,
            None => None,
        };
        let is_deleting = resource.as_ref().is_some_and(MetadataExt::is_terminating);
        Ok(Self { is_active: resource.is_some() && !is_deleting && !wants.is_disowned, is_deleting, wants })
    }

    pub fn owner(&self) -> Option<&Owner> {
        self.wants.owner.as_ref()
    }

    /// The owner, if it wants this object.
    pub fn wanting(&self, key: &ObjectKey) -> Option<&Owner> {
        self.owner().filter(|_| self.is_active && self.wants.inventory.wants(key))
    }

    /// The owner, if it has this release or waits for it.
    pub fn wanting_release(&self, release: &ReleaseId) -> Option<&Owner> {
        self.owner().filter(|_| self.is_active && self.wants.releases.contains(release))
    }
}

/// The other owners that wait for something, and whose wants `is_relevant` picks.
pub async fn waiting_owners(cx: &Context<'_>, is_relevant: impl Fn(&OwnerWants) -> bool) -> Result<Vec<OtherOwner>> {
    let mut owners = Vec::new();
    for wants in waiting_wants(cx.admin).await? {
        if wants.owner.as_ref() != Some(cx.owner) && is_relevant(&wants) {
            owners.push(OtherOwner::with_wants(cx.admin, wants).await?);
        }
    }
    Ok(owners)
}

/// Another owner that wants the object, whether it has it already or is among those `waiting` for it.
pub fn next_owner(cx: &Context<'_>, key: &ObjectKey, waiting: &[OtherOwner]) -> Option<Owner> {
    let tracking = cx.others.tracking(key).into_iter().next();
    tracking.or_else(|| waiting.iter().find_map(|other| other.wanting(key)).cloned())
}

/// For an object that this owner has never had, and that is missing or free: another owner that gets it instead.
///
/// The owner that had it keeps it. Between new owners the rule is fixed, so that every site agrees: the first file that
/// holds it, and else the HelmChart that is first by namespace and name.
pub(crate) async fn winner(
    cx: &Context<'_>,
    inventory: &Inventory,
    known: &mut KnownOwners,
    key: &ObjectKey,
) -> Result<Option<Owner>> {
    let mut preceding = None;
    for owner in cx.others.tracking(key) {
        let other = known.read(cx.admin, &owner.id()).await?;
        if other.wanting(key).is_some() && other.wants.inventory.get(key).is_some_and(|entry| entry.uid.is_some()) {
            return Ok(Some(owner));
        }
        // An owner also tracks what it retains, which others may take.
        if owner.kind == OwnerKind::HelmChart && owner < *cx.owner && !other.wants.retained.contains(key) {
            preceding.get_or_insert(owner);
        }
    }
    Ok(match cx.directory.holder(key).await? {
        Some(holder) => (holder != *cx.owner).then_some(holder),
        // A release that is installed does not give way, or it and a copy that waits for its objects would both stick.
        None => preceding.filter(|_| inventory.iter().all(|(_, entry)| entry.uid.is_none())),
    })
}

/// The other owners that one observation has read, by the value of their owner label.
#[derive(Default)]
pub(crate) struct KnownOwners(HashMap<String, OtherOwner>);

impl KnownOwners {
    pub fn owner(&self, id: &str) -> Option<&Owner> {
        self.0.get(id)?.owner()
    }

    async fn read(&mut self, client: &AdminClient, id: &str) -> Result<&OtherOwner> {
        let other = match self.0.remove(id) {
            Some(other) => other,
            None => OtherOwner::read(client, id).await?,
        };
        Ok(self.0.entry(id.to_owned()).or_insert(other))
    }
}

/// Whether a live object is this owner's, free to take, or someone else's.
pub(crate) async fn claim_on(
    cx: &Context<'_>,
    inventory: &Inventory,
    known: &mut KnownOwners,
    key: &ObjectKey,
    live: &Value,
) -> Result<Claim> {
    if cx.identity.holds(live, inventory.get(key).and_then(|entry| entry.uid.as_deref())) {
        return Ok(Claim::Mine);
    }
    let release = ReleaseId::of(live);
    if let Some(id) = label(live, OWNER) {
        let other = known.read(cx.admin, id).await?;
        if let Some(owner) = other.wanting(key) {
            return Ok(Claim::Other(owner.to_string()));
        }
        // The labelled owner no longer wants this object. But if that owner was deleted and its Helm release still
        // exists, the object belongs to that release, and must not be taken.
        let is_owner_gone = !other.is_deleting && !other.is_active;
        match release.as_ref().filter(|release| is_owner_gone && Some(*release) != cx.identity.release.as_ref()) {
            Some(release) if has_history(cx.admin, release).await? => {}
            _ => return Ok(Claim::Free),
        }
    } else if let Some(owner) = cx.others.tracking(key).into_iter().next() {
        // An object whose owner label was stripped is still its owner's.
        let other = known.read(cx.admin, &owner.id()).await?;
        let known_uid = other.wants.inventory.get(key).and_then(|entry| entry.uid.as_deref());
        if other.wanting(key).is_some() && known_uid == Some(uid(live)) {
            return Ok(Claim::Other(owner.to_string()));
        }
    }
    let is_shipped = kinds::is_crd(key) && cx.rules.shipped_crds.contains(&key.name);
    Ok(match release {
        _ if cx.rules.takes_ownership => Claim::Free,
        None if is_shipped => Claim::Free,
        Some(release) if is_shipped && Some(&release) == cx.identity.release.as_ref() => Claim::Free,
        Some(release) if label(live, MANAGED_BY) == Some("Helm") => {
            Claim::Other(format!("the Helm release {release}; set takeOwnership to take it"))
        }
        _ => Claim::Other("no release; set takeOwnership to take it".into()),
    })
}
