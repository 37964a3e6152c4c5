//! The one function that deletes, and the causes that it is told.

use becket_plan::{ObjectKey, Spare, kinds};
use kube::api::{DeleteParams, Preconditions, PropagationPolicy};

use crate::layers::service::{add_query, exchange};
use crate::{Client, Error, Kind};

/// Why an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A HelmChart was deleted, and its `deletionPolicy` is `delete`.
    Uninstall,
    /// A HelmChart was deleted under `keepData` or removed from its manifest file, or another has taken its release.
    UninstallKeepingData,
    /// A HelmChart's new input no longer has the object.
    Upgrade,
    /// The release has a new name or namespace.
    Rename,
    /// The release is brought back to what is deployed: after a failed upgrade, a manual `helm` command, or drift.
    Restore,
    /// The object left a manifest file.
    FilePrune,
    /// The object's patch, or another of the release's, is invalid, and it is deleted in order to be created again.
    InvalidPatch,
    /// A hook's delete policy says so, or an earlier run of the hook is in the way.
    Hook,
    /// becket deleted the object in this one's `ownerReferences` without a cascade, and now deletes this one itself.
    OrphanedDependent,
    /// The object is a record, a Helm revision or an Addon that is no longer needed, or a leftover of k3s's Job.
    Housekeeping,
}

impl Cause {
    /// The kinds that this cause must not delete. Only a cause with `Spare::Nothing` may delete a PersistentVolumeClaim.
    pub fn spares(self) -> Spare {
        match self {
            Self::Uninstall | Self::Upgrade | Self::Hook => Spare::Nothing,
            Self::UninstallKeepingData | Self::Rename => Spare::StorageAndSecrets,
            Self::Restore => Spare::AllData,
            Self::FilePrune | Self::InvalidPatch | Self::OrphanedDependent | Self::Housekeeping => Spare::Storage,
        }
    }
}

/// The object that was judged fit to delete.
pub struct Target<'a> {
    kind: &'a Kind,
    key: &'a ObjectKey,
    uid: &'a str,
    resource_version: Option<&'a str>,
    propagation: PropagationPolicy,
    dry_run: bool,
}

impl<'a> Target<'a> {
    /// The object with this UID. One of the same name that has taken its place is left alone.
    pub fn new(kind: &'a Kind, key: &'a ObjectKey, uid: &'a str) -> Self {
        Self { kind, key, uid, resource_version: None, propagation: PropagationPolicy::Background, dry_run: false }
    }

    /// Makes the delete fail with a 409 if the object has been written to since this version.
    #[must_use]
    pub fn at_version(self, resource_version: &'a str) -> Self {
        Self { resource_version: Some(resource_version), ..self }
    }

    /// If `orphans` is true, the garbage collector leaves what the object owns in place.
    #[must_use]
    pub fn orphaning(self, orphans: bool) -> Self {
        Self { propagation: if orphans { PropagationPolicy::Orphan } else { PropagationPolicy::Background }, ..self }
    }

    #[must_use]
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }
}

/// Deletes an object, unless the cause spares it. An object that is gone already is no error.
pub async fn delete(client: &Client, cause: Cause, target: Target<'_>) -> Result<(), Error> {
    let Target { kind, key, uid, resource_version, propagation, dry_run } = target;
    // Callers leave out what the cause spares. This check keeps a mistake of theirs from costing data.
    if cause.spares() != Spare::Nothing && kinds::is_storage(key) {
        return Err(Error::HoldsData(key.clone().into()));
    }
    tracing::debug!(object = %key, ?cause, dry_run, "delete");
    let params = DeleteParams {
        dry_run,
        propagation_policy: Some(propagation),
        preconditions: Some(Preconditions {
            uid: Some(uid.into()),
            resource_version: resource_version.map(Into::into),
        }),
        ..DeleteParams::default()
    };
    let request = kind.requests_for(key)?.delete(&key.name, &params)?;
    // The server reads the body alone, but the layers and the audit log go by the query.
    let request = if dry_run { add_query(request, "dryRun=All")? } else { request };
    match exchange(&client.service, request).await {
        Err(error) if error.has_code(404) => Ok(()),
        // With a version, a 409 goes to the caller, who must judge the object again.
        Err(error) if resource_version.is_none() && client.is_gone(kind, key, uid, &error).await => Ok(()),
        result => result.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use http::Response;
    use k8s_openapi::api::core::v1::{ConfigMap, Namespace, PersistentVolume, PersistentVolumeClaim};
    use kube::client::Body;

    use super::*;
    use crate::AdminClient;
    use crate::layers::service::Service;

    #[tokio::test]
    async fn only_an_uninstall_an_upgrade_and_a_hook_reach_the_server_with_a_delete_of_storage() {
        use Cause::*;
        let server = Service::new(tower::service_fn(async |_| Ok(Response::new(Body::empty()))));
        let client = AdminClient::over(server, Default::default(), Duration::from_secs(1));
        let sent = || client.traffic().requests.values().sum::<u64>();
        let storage = [Kind::of::<PersistentVolumeClaim>(), Kind::of::<PersistentVolume>(), Kind::of::<Namespace>()];
        let sparing = [UninstallKeepingData, Rename, Restore, FilePrune, InvalidPatch, OrphanedDependent, Housekeeping];
        for cause in [Uninstall, Upgrade, Hook].into_iter().chain(sparing) {
            for kind in storage.iter().chain([&Kind::of::<ConfigMap>()]) {
                let (key, before) = (kind.key("n", "a"), sent());
                let is_deleted = delete(&client, cause, Target::new(kind, &key, "uid")).await.is_ok();
                let expected = !(sparing.contains(&cause) && storage.contains(kind));
                assert_eq!((is_deleted, sent() > before), (expected, expected), "{cause:?}, {key}");
            }
        }
    }
}
