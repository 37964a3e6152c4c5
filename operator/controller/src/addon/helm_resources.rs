//! Making a file's HelmChart mean the same whichever controller's CRDs the cluster has.

use std::path::Path;

use becket_api::names::{BECKET, CONTROLLER, ENCRYPTED, HELM_API_VERSION, K3S_CONTROLLER, K3S_FINALIZER, OPTIONS};
use becket_api::{FailurePolicy, Options};
use becket_directory::applied_by_k3s;
use becket_plan::json::{self, annotation};
use becket_sops::EncryptedFields;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::controller::Controller;

pub(crate) fn adapt(controller: &Controller, source: &Path, object: &mut Value) {
    if object["apiVersion"] != HELM_API_VERSION {
        return;
    }
    let is_chart = object["kind"] == "HelmChart";
    if is_chart && controller.settings.release.take_over {
        hand_over(object);
    }
    // k3s would undo any change to what it applies itself.
    if !controller.crds.has_helm_chart() && !applied_by_k3s(source) {
        if is_chart && annotation(object, CONTROLLER).is_none() {
            json::set(object, &["metadata", "annotations"], CONTROLLER, BECKET);
        }
        move_options_to_annotation(object);
    }
}

/// A file made with `kubectl get` holds the marks of k3s's controller, which taking over removes from the live object.
fn hand_over(chart: &mut Value) {
    if annotation(chart, CONTROLLER) == Some(K3S_CONTROLLER) {
        json::set(chart, &["metadata", "annotations"], CONTROLLER, BECKET);
    }
    if let Some(Value::Array(finalizers)) = chart.pointer_mut("/metadata/finalizers") {
        finalizers.retain(|finalizer| finalizer != K3S_FINALIZER);
    }
}

/// k3s's CRDs refuse the fields that becket adds. Where the annotation is there already, the server will say so.
fn move_options_to_annotation(object: &mut Value) {
    if annotation(object, OPTIONS).is_some() {
        return;
    }
    let has_own_policy =
        FailurePolicy::deserialize(&object["spec"]["failurePolicy"]).is_ok_and(|policy| !policy.is_known_to_k3s());
    let added = Options::FIELDS.into_iter().filter(|field| *field != "failurePolicy" || has_own_policy);
    let added = added.chain((object["kind"] == "HelmChartConfig").then_some("version"));
    let encrypted = EncryptedFields::of(object);
    let moved: Map<_, _> =
        added.filter_map(|field| Some((field.into(), json::remove(object, &format!("/spec/{field}"))?))).collect();
    if moved.keys().any(|field| encrypted.touch(&format!("/spec/{field}"))) {
        let listed = encrypted.annotation_with(&json::child_pointer("/metadata/annotations", OPTIONS));
        json::set(object, &["metadata", "annotations"], ENCRYPTED, listed);
    }
    if !moved.is_empty() {
        json::set(object, &["metadata", "annotations"], OPTIONS, becket_yaml::write_json(&moved.into()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_k3s_lacks_is_moved() {
        for (policy, spec, options) in [
            ("abort", json!({"chart": "c", "failurePolicy": "abort"}), "wait: true\n"),
            ("replace", json!({"chart": "c"}), "failurePolicy: replace\nwait: true\n"),
        ] {
            let mut chart = json!({"spec": {"chart": "c", "wait": true, "failurePolicy": policy}});
            move_options_to_annotation(&mut chart);
            assert_eq!((&chart["spec"], annotation(&chart, OPTIONS)), (&spec, Some(options)));
        }
    }
}
