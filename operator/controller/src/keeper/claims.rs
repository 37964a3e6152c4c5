//! Whose an object is.
//!
//! An owner wants an object while its resource exists and is not being deleted, and its record says so. Records are in
//! the cluster, so this holds across instances and restarts.

use std::sync::Arc;

use becket_api::names::{MANAGED_BY, OWNER};
use becket_cluster::{Item, Kind, Query};
use becket_plan::json::{is_terminating, label, uid};
use becket_plan::{Claim, ObjectKey, Owner, ReleaseId, kinds};
use serde_json::Value;

use super::Keeper;
use crate::context::kind_of;
use crate::record::{self, Waiters, Wishes};
use crate::setback::Result;

/// Another owner, as far as claims go.
#[derive(Default)]
pub(crate) struct Holder {
    pub is_deleting: bool,
    /// Its resource exists and is not being deleted, and it has not released its objects.
    is_active: bool,
    wishes: Arc<Wishes>,
}

impl Holder {
    pub fn owner(&self) -> Option<&Owner> {
        self.wishes.owner.as_ref()
    }

    /// The owner, if it wants this object.
    pub fn wanting(&self, key: &ObjectKey) -> Option<&Owner> {
        self.owner().filter(|_| self.is_active && self.wishes.inventory.wants(key))
    }

    /// The owner, if it has or waits for this release.
    pub fn wanting_release(&self, release: &ReleaseId) -> Option<&Owner> {
        self.owner().filter(|_| self.is_active && self.wishes.releases.contains(release))
    }
}

impl Keeper<'_, '_> {
    /// Whoever has this value of the owner label.
    pub async fn holder(&mut self, id: &str) -> Result<Arc<Holder>> {
        if let Some(holder) = self.holders.get(id) {
            return Ok(holder.clone());
        }
        let record = if id.is_empty() { None } else { record::read(&self.context.client, id).await? };
        let holder = Arc::new(self.holder_of(Arc::new(record.unwrap_or_default().into())).await?);
        self.holders.insert(id.to_owned(), holder.clone());
        Ok(holder)
    }

    /// For after a wait, during which other owners may have changed their minds.
    pub fn forget_holders(&mut self) {
        self.holders.clear();
    }

    /// The other owners that wait for something, of those whose wishes are of concern.
    pub async fn waiting_holders(&self, is_of_concern: impl Fn(&Wishes) -> bool) -> Result<Vec<Holder>> {
        // A rehearsed write makes no new version.
        let unshared = Waiters::default();
        let waiters = if self.pass.is_preview() { &unshared } else { &self.context.waiters };
        let mut holders = Vec::new();
        for wishes in waiters.current(&self.context.client).await? {
            if wishes.owner.as_ref() != Some(&self.pass.owner) && is_of_concern(&wishes) {
                holders.push(self.holder_of(wishes).await?);
            }
        }
        Ok(holders)
    }

    async fn holder_of(&self, wishes: Arc<Wishes>) -> Result<Holder> {
        let Some(owner) = &wishes.owner else { return Ok(Holder::default()) };
        let resource = self.context.client.get_metadata(&kind_of(owner).at(&owner.key())?).await?;
        let is_deleting = resource.as_ref().is_some_and(is_terminating);
        Ok(Holder { is_active: resource.is_some() && !is_deleting && !wishes.released, is_deleting, wishes })
    }

    /// Another owner that wants the object, whether it has it already or waits for it.
    pub fn claimant(&self, key: &ObjectKey, waiting: &[Holder]) -> Option<Owner> {
        let stored = || waiting.iter().find_map(|holder| holder.wanting(key)).cloned();
        self.context.registry.other_tracker(&self.pass.owner, key).or_else(stored)
    }

    pub(super) async fn claim(&mut self, key: &ObjectKey, live: &Value) -> Result<Claim> {
        if self.identity.holds(live, self.record.inventory.get(key)) {
            return Ok(Claim::Mine);
        }
        let (id, release) = (label(live, OWNER), ReleaseId::of(live));
        if let Some(id) = id {
            let holder = self.holder(id).await?;
            if let Some(owner) = holder.wanting(key) {
                return Ok(Claim::Other(owner.to_string()));
            }
            // It gave the object up, or is about to. One that is gone may have left its release to helm.
            let has_given_up = holder.is_deleting || holder.is_active;
            let is_helms = match &release {
                Some(release) if !has_given_up && Some(release) != self.identity.release.as_ref() => {
                    self.has_history(release).await?
                }
                _ => false,
            };
            if !is_helms {
                return Ok(Claim::Free);
            }
        }
        // With its label stripped, an object is still its owner's.
        if let Some(owner) = self.context.registry.other_tracker(&self.pass.owner, key).filter(|_| id.is_none()) {
            let holder = self.holder(&owner.id()).await?;
            let known = holder.wishes.inventory.get(key).and_then(|entry| entry.uid.as_deref());
            if holder.wanting(key).is_some() && known == Some(uid(live)) {
                return Ok(Claim::Other(owner.to_string()));
            }
        }
        let is_shipped = kinds::is_crd(key) && self.rules.shipped_crds.contains(&key.name);
        Ok(match release {
            _ if self.rules.takes_over => Claim::Free,
            None if is_shipped => Claim::Free,
            Some(release) if is_shipped && Some(&release) == self.identity.release.as_ref() => Claim::Free,
            Some(release) if label(live, MANAGED_BY) == Some("Helm") => {
                Claim::Other(format!("the Helm release {release}; set takeOwnership to take it"))
            }
            _ => Claim::Other("no release; set takeOwnership to take it".into()),
        })
    }

    async fn has_history(&self, release: &ReleaseId) -> Result<bool> {
        let Some(query) = crate::chart::history_query(&release.name) else { return Ok(false) };
        for kind in ["Secret", "ConfigMap"] {
            let Ok(path) = Kind::core(kind).within(&release.namespace) else { return Ok(false) };
            if !self.context.client.list::<Item>(&path, &Query::labelled(&query)).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
