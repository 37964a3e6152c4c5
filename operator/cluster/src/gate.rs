//! The one function that deletes, and the approval that it needs.
//!
//! The gate asks the cluster what a delete would take along. Its rules are in `becket_plan::judge`.

use std::sync::Arc;

use becket_api::names::{ADDON_GROUP, HELM_GROUP, PRUNED};
use becket_plan::json::{resource_version, text, uid};
pub use becket_plan::{Candidate, Cause, Deletion};
use becket_plan::{Neighbour, ObjectKey, Surroundings, Unlisted, Verdict, judge, kinds};
use kube::api::{DeleteParams, Preconditions, PropagationPolicy};
use serde_json::json;
use tokio::time::Instant;

use crate::layers::service::{add_query, exchange};
use crate::survey::Surveys;
use crate::{AdminClient, Client, DiscoveryCache, Error, Kind, Mode};

pub struct Gate {
    discovery: Arc<DiscoveryCache>,
    surveys: Surveys,
}

pub enum Decision {
    /// With what holds data and stays behind.
    Delete(Box<Approval>, Vec<Neighbour>),
    /// With why the object stays.
    Retain(String),
}

/// Allows one version of one object to be deleted, for one cause.
pub struct Approval {
    cause: Cause,
    kind: Kind,
    key: ObjectKey,
    uid: String,
    resource_version: Option<String>,
    orphans: bool,
    dry_run: bool,
}

impl Gate {
    pub fn new(client: AdminClient, discovery: Arc<DiscoveryCache>) -> Self {
        Self { surveys: Surveys::new(client, discovery.clone()), discovery }
    }

    /// A decision for each candidate, in their order. If the cluster cannot be asked, nothing is approved. The gate
    /// sees all that happened in the cluster before `since`.
    pub async fn judge(
        &self,
        deletion: Deletion<'_>,
        candidates: &[Candidate<'_>],
        since: Instant,
    ) -> Result<Vec<Decision>, Error> {
        let surroundings = self.surroundings(candidates.iter().map(|candidate| candidate.key), since).await?;
        let cause = deletion.cause;
        let verdicts = judge(deletion, candidates, &surroundings).map_err(|Unlisted(kind)| Error::Unlisted(kind))?;
        let discovery = self.discovery.last();
        let decide = |(Candidate { key, live, .. }, verdict): (&Candidate<'_>, Verdict)| match verdict {
            Verdict::Retain(why) => Ok(Decision::Retain(why)),
            Verdict::Delete { orphans, leaves } => {
                let (kind, key) = (discovery.kind_of(key, text(live, "/apiVersion"))?.clone(), ObjectKey::clone(key));
                let (uid, resource_version) = (uid(live).into(), Some(resource_version(live).into()));
                let approval = Approval { cause, kind, key, uid, resource_version, orphans, dry_run: false };
                Ok(Decision::Delete(Box::new(approval), leaves))
            }
        };
        candidates.iter().zip(verdicts).map(decide).collect()
    }

    /// All that deleting these objects could reach. A namespaced object owns nothing outside its namespace.
    pub async fn surroundings(
        &self,
        mut keys: impl Iterator<Item = &ObjectKey>,
        since: Instant,
    ) -> Result<Arc<Surroundings>, Error> {
        let Some(first) = keys.next() else { return Ok(Arc::default()) };
        let has_one_namespace = keys.all(|key| key.namespace == first.namespace);
        self.surveys.of(if has_one_namespace { &first.namespace } else { "" }, since).await
    }
}

impl Approval {
    /// For what becket or k3s made for their own use, which needs no judging. It is refused for any other kind.
    pub fn housekeeping(kind: &Kind, key: &ObjectKey, uid: &str) -> Result<Self, Error> {
        let is_addon_crd = kinds::is_crd(key) && key.name == format!("addons.{ADDON_GROUP}");
        if !is_addon_crd
            && !["Secret", "ConfigMap", "Addon", "Job", "ClusterRoleBinding", "Lease"].contains(&&*kind.name)
        {
            return Err(Error::HoldsData(key.clone().into()));
        }
        let (cause, kind, key) = (Cause::Housekeeping, kind.clone(), key.clone());
        Ok(Self { cause, kind, key, uid: uid.into(), resource_version: None, orphans: false, dry_run: false })
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether the garbage collector is to leave what the object owns in place.
    pub fn orphans(&self) -> bool {
        self.orphans
    }

    /// Has the delete orphan what the object owns, even if that holds no data.
    #[must_use]
    pub fn orphaning(self) -> Self {
        Self { orphans: true, ..self }
    }

    #[must_use]
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }
}

/// Deletes the object. One that is gone already is no error. A 409 means that it has changed, and must be judged again.
pub async fn delete(client: &Client, approval: Approval) -> Result<(), Error> {
    let Approval { cause, kind, key, uid, mut resource_version, orphans, dry_run } = approval;
    tracing::debug!(object = %key, ?cause, orphans, dry_run, "delete");
    // A delete by becket is no person's order, so the HelmChart's own uninstall must keep its data.
    if key.is(HELM_GROUP, "HelmChart") && !dry_run {
        let patch = json!({"metadata": {"resourceVersion": resource_version, "annotations": {PRUNED: "true"}}});
        let patched = client.merge(&kind, &key, &patch, Mode::OWN).await?;
        resource_version = Some(becket_plan::json::resource_version(&patched).into());
    }
    let is_conditional_on_version = resource_version.is_some();
    let params = DeleteParams {
        dry_run,
        propagation_policy: Some(if orphans { PropagationPolicy::Orphan } else { PropagationPolicy::Background }),
        preconditions: Some(Preconditions { uid: Some(uid.clone()), resource_version }),
        ..DeleteParams::default()
    };
    let request = kind.requests_for(&key)?.delete(&key.name, &params)?;
    // The server reads the body alone, but the layers and the audit log go by the query.
    let request = if dry_run { add_query(request, "dryRun=All")? } else { request };
    match exchange(&client.service, request).await {
        Err(error) if error.has_code(404) => Ok(()),
        Err(error) if !is_conditional_on_version && client.is_gone(&kind, &key, &uid, &error).await => Ok(()),
        result => result.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Namespace, PersistentVolume, PersistentVolumeClaim, Secret};

    use super::*;

    #[test]
    fn housekeeping_is_no_way_around_the_gate() {
        let is_approved = |kind: Kind| Approval::housekeeping(&kind, &kind.key("n", "a"), "uid").is_ok();
        let kinds = [
            Kind::of::<PersistentVolumeClaim>(),
            Kind::of::<PersistentVolume>(),
            Kind::of::<Namespace>(),
            Kind::of::<Secret>(),
        ];
        assert_eq!(kinds.map(is_approved), [false, false, false, true]);
    }
}
