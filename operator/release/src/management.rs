//! Which controller has a HelmChart, and passing it from one to another.

use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{BECKET, CONTROLLER, FINALIZER, K3S_CONTROLLER, K3S_FINALIZER, UNMANAGED};
use becket_apply::inputs::patch_owner;
use becket_apply::{Context, NotReady, Outcome, Retry, Step, done, record};
use becket_cluster::gate::{self, Approval};
use becket_cluster::{AdminClient, Kind, MetadataExt};
use becket_plan::Owner;
use becket_store::clock::now;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::error::Result;
use crate::hooks::watch::ending;

pub(crate) fn is_managed(metadata: &ObjectMeta, takes_over: bool, has_own_crds: bool) -> bool {
    metadata.annotation(UNMANAGED).is_none()
        && match metadata.annotation(CONTROLLER) {
            Some(BECKET) => true,
            Some(K3S_CONTROLLER) => takes_over,
            Some(_) => false,
            None => has_own_crds,
        }
}

/// Returns false if the HelmChart has changed since it was read.
pub(crate) async fn remove_finalizers(cx: &Context<'_>, metadata: &mut ObjectMeta, names: &[&str]) -> Result<bool> {
    if !names.iter().any(|name| metadata.has_finalizer(name)) {
        return Ok(true);
    }
    let left: Vec<_> = metadata.finalizers.iter().flatten().filter(|one| !names.contains(&one.as_str())).collect();
    let patch = json!({"metadata": {"finalizers": left}});
    Ok(patch_owner(cx, metadata, patch).await?)
}

/// Leaves the release as it is to whoever has the HelmChart now.
pub(crate) async fn hand_back(cx: &Context<'_>, metadata: &mut ObjectMeta) -> Result<Outcome> {
    record::untrack_objects(cx);
    if metadata.has_finalizer(FINALIZER) {
        record::delete(cx, &mut record::open(cx).await?).await?;
        if !remove_finalizers(cx, metadata, &[FINALIZER]).await? {
            return Ok(Outcome::Superseded);
        }
        cx.event(Reason::Orphaned, "becket no longer manages this HelmChart; its release stays as it is");
    }
    Ok(Outcome::Unmanaged)
}

/// Gives the HelmChart becket's finalizer and annotation. Done with false if it has changed since it was read.
pub(crate) async fn claim(cx: &Context<'_>, metadata: &mut ObjectMeta, timeout: Duration) -> Result<Step<bool>> {
    let was_k3s = metadata.has_finalizer(K3S_FINALIZER) || metadata.annotation(CONTROLLER) == Some(K3S_CONTROLLER);
    if !metadata.has_finalizer(FINALIZER) || metadata.annotation(CONTROLLER) != Some(BECKET) {
        let others =
            metadata.finalizers.iter().flatten().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain([FINALIZER]).collect();
        let patch = json!({"metadata": {"finalizers": finalizers, "annotations": {CONTROLLER: BECKET}}});
        if !patch_owner(cx, metadata, patch).await? {
            return Ok(Step::Done(false));
        }
    }
    if was_k3s {
        // k3s's finalizer goes last, so that after a crash it still shows that there is something to remove.
        done!(remove_k3s_job(cx.admin, cx.owner, timeout).await?);
        if !remove_finalizers(cx, metadata, &[K3S_FINALIZER]).await? {
            return Ok(Step::Done(false));
        }
        cx.event(Reason::TakenOver, "taken over from k3s's helm-controller");
    }
    Ok(Step::Done(true))
}

/// Gives a Job of k3s's that still runs helm until `timeout` to finish, and then takes cluster-admin from its account.
pub(crate) async fn remove_k3s_job(
    client: &AdminClient,
    Owner { namespace, name, .. }: &Owner,
    timeout: Duration,
) -> Result<Step> {
    for job_name in [format!("helm-install-{name}"), format!("helm-delete-{name}")] {
        let is_running_helm = |job: &Job| {
            job.metadata.label("helmcharts.helm.cattle.io/chart") == Some(name) && ending(&json!(job.status)).is_none()
        };
        let Some(job) = client.read::<Job>(namespace, &job_name).await?.filter(is_running_helm) else { continue };
        if (now() - job.metadata.created_at().unwrap_or_default()).unsigned_abs() <= timeout.as_secs() {
            let message = format!("waiting for k3s's Job {job_name} to finish");
            return Ok(NotReady::new(Reason::Locked, message, Retry::After(Duration::from_secs(1))).into());
        }
        delete(client, Kind::of::<Job>(), &job.metadata).await?;
    }
    let is_the_jobs =
        |subject: &Subject| subject.name == format!("helm-{name}") && subject.namespace.as_ref() == Some(namespace);
    if let Some(binding) = client.read::<ClusterRoleBinding>("", &format!("helm-{namespace}-{name}")).await?
        && binding.subjects.iter().flatten().all(is_the_jobs)
    {
        delete(client, Kind::of::<ClusterRoleBinding>(), &binding.metadata).await?;
    }
    Ok(Step::DONE)
}

async fn delete(client: &AdminClient, kind: Kind, live: &ObjectMeta) -> Result<()> {
    let key = kind.key(live.namespace(), live.name());
    Ok(gate::delete(client, Approval::housekeeping(&kind, &key, live.uid())?).await?)
}
