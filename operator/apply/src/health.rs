//! The part of an object's health that the object alone does not show.

use becket_cluster::{AdminClient, Kind, Query};
use becket_plan::json::{annotation, fingerprint, text};
use becket_plan::{Health, ObjectKey, OwnerKind, kinds, pods};
use becket_store::clock::now;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::storage::v1::StorageClass;
use serde_json::Value;

use crate::Context;
use crate::interfaces::ShownHealth;
use crate::redact::LONGEST_EVENT;

/// The scheduler sets this on a claim once a pod needs it.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(serde::Serialize)]
pub struct FailingPod {
    pub name: String,
    pub cause: String,
}

/// If a pod fails, the finding names that pod and the cause.
pub async fn health(client: &AdminClient, key: &ObjectKey, live: &Value) -> Health {
    let health = becket_plan::health(key, live);
    let cause = match &health {
        Health::Current => None,
        Health::InProgress(_) if waits_for_first_consumer(client, key, live).await => return Health::Current,
        _ if key.is("", "Pod") => pods::failure(live, now()),
        _ => failing_pods(client, key, live).await.first().map(|pod| format!("pod {}: {}", pod.name, pod.cause)),
    };
    match (health, cause) {
        (health, None) => health,
        (Health::Failed(finding), Some(cause)) if pods::is_workload(key) => {
            Health::Failed(format!("{finding}; {cause}"))
        }
        (Health::Failed(_), Some(cause)) => Health::Failed(cause),
        (_, Some(cause)) => Health::Failing(cause),
    }
}

/// In the order of their names. If they cannot be listed, the workload's own status has to do.
pub(crate) async fn failing_pods(client: &AdminClient, key: &ObjectKey, workload: &Value) -> Vec<FailingPod> {
    let Some(selector) = pods::selector(workload).filter(|_| pods::is_workload(key)) else { return Vec::new() };
    let (query, mut failing) = (Query::within(&key.namespace).labelled(selector).cached(), Vec::new());
    let note = |pod: Value| {
        let cause = pods::failure(&pod, now()).filter(|_| pods::belongs_to(&pod, workload));
        failing.extend(cause.map(|cause| FailingPod { name: text(&pod, "/metadata/name").into(), cause }));
    };
    if let Err(error) = client.list_each(&Kind::of::<Pod>(), &query, note).await {
        tracing::debug!("cannot list the pods of {key}: {error}");
    }
    failing.sort_by(|a, b| a.name.cmp(&b.name));
    failing
}

/// Tells the controller an object's health, for the condition `Healthy`.
pub fn note(cx: &Context<'_>, key: &ObjectKey, health: &Health) {
    // A HelmChart has that condition itself.
    if cx.owner.kind != OwnerKind::Addon || !kinds::is_helm_resource(key) {
        let masked = without_counts(key, health).map(|finding| cx.secrets.mask(finding, LONGEST_EVENT));
        cx.tracker.note_health(key, ShownHealth { health: masked, digest: digest(key, health) });
    }
}

/// Changes when the condition `Healthy` would.
pub fn digest(key: &ObjectKey, health: &Health) -> u64 {
    fingerprint(without_counts(key, health).finding().unwrap_or_default(), &health.severity().into())
}

/// Otherwise each step of a rollout would cost a write.
fn without_counts(key: &ObjectKey, health: &Health) -> Health {
    match health {
        Health::InProgress(_) if pods::is_workload(key) => Health::InProgress("its pods are not all ready".into()),
        health => health.clone(),
    }
}

/// Such a claim is not bound until a pod uses it, which may be much later. A class that cannot be read does not count.
async fn waits_for_first_consumer(client: &AdminClient, key: &ObjectKey, live: &Value) -> bool {
    let binds_late = |class: StorageClass| class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer");
    key.is("", "PersistentVolumeClaim")
        && text(live, "/status/phase") == "Pending"
        && text(live, "/spec/volumeName").is_empty()
        && annotation(live, SELECTED_NODE).is_none()
        && client.read("", text(live, "/spec/storageClassName")).await.is_ok_and(|class| class.is_some_and(binds_late))
}
