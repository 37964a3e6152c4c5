//! The part of an object's health that the object alone does not show.

use becket_plan::json::{annotation, text};
use becket_plan::{Health, ObjectKey};
use k8s_openapi::api::storage::v1::StorageClass;
use serde_json::Value;

use crate::Context;

/// The scheduler sets this on a claim once a pod needs it.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(crate) async fn health(cx: &Context<'_>, key: &ObjectKey, live: &Value) -> Health {
    match becket_plan::health(key, live) {
        Health::InProgress(_) if waits_for_first_consumer(cx, key, live).await => Health::Current,
        health => health,
    }
}

/// Such a claim is not bound until a pod uses it, which may be much later. A class that cannot be read does not count.
async fn waits_for_first_consumer(cx: &Context<'_>, key: &ObjectKey, live: &Value) -> bool {
    let binds_late = |class: StorageClass| class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer");
    key.is("", "PersistentVolumeClaim")
        && text(live, "/status/phase") == "Pending"
        && text(live, "/spec/volumeName").is_empty()
        && annotation(live, SELECTED_NODE).is_none()
        && cx
            .admin
            .read("", text(live, "/spec/storageClassName"))
            .await
            .is_ok_and(|class| class.is_some_and(binds_late))
}
