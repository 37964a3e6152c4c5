//! The field specs that kustomize has built in, gaps included: a ReplicaSet's `serviceAccountName` is not followed.

use std::sync::LazyLock;

use crate::configuration::Configuration;
use crate::field_spec::FieldSpec;
use crate::id::Gvk;

pub static DEFAULTS: LazyLock<Configuration> = LazyLock::new(|| {
    let mut defaults = Configuration {
        name_prefix: found(&[""], "metadata/name"),
        name_suffix: found(&[""], "metadata/name"),
        namespace: [
            created(&["Namespace"], "metadata/name"),
            created(&[API_SERVICE], "spec/service/namespace"),
            found(
                &["apiextensions.k8s.io//CustomResourceDefinition"],
                "spec/conversion/webhook/clientConfig/service/namespace",
            ),
        ]
        .concat(),
        common_labels: [selectors(), template_labels()].concat(),
        labels: Vec::new(),
        template_labels: template_labels(),
        common_annotations: metadata("annotations", "StatefulSet"),
        images: images(),
        replicas: created(&["Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"], "spec/replicas"),
        name_references: name_references(),
    };
    defaults.sort();
    defaults
});

const API_SERVICE: &str = "apiregistration.k8s.io//APIService";
const ROLE_BINDING: &str = "rbac.authorization.k8s.io//RoleBinding";
const CLUSTER_ROLE_BINDING: &str = "rbac.authorization.k8s.io//ClusterRoleBinding";

/// Reads `kind`, `version/kind` or `group/version/kind`.
fn gvk(text: &str) -> Gvk {
    let (api_version, kind) = text.rsplit_once('/').unwrap_or(("", text));
    Gvk::new(api_version, kind)
}

/// Fields that are changed where they exist.
fn found(kinds: &[&str], path: &str) -> Vec<FieldSpec> {
    kinds.iter().map(|kind| FieldSpec::new(gvk(kind), path, false)).collect()
}

fn created(kinds: &[&str], path: &str) -> Vec<FieldSpec> {
    kinds.iter().map(|kind| FieldSpec::new(gvk(kind), path, true)).collect()
}

/// The labels or annotations of an object and of its templates.
fn metadata(field: &str, stateful_set: &str) -> Vec<FieldSpec> {
    let workloads = ["v1/ReplicationController", "Deployment", "ReplicaSet", "DaemonSet", stateful_set, "batch//Job"];
    [
        created(&[""], &format!("metadata/{field}")),
        created(&workloads, &format!("spec/template/metadata/{field}")),
        created(&["batch//CronJob"], &format!("spec/jobTemplate/metadata/{field}")),
        created(&["batch//CronJob"], &format!("spec/jobTemplate/spec/template/metadata/{field}")),
    ]
    .concat()
}

fn template_labels() -> Vec<FieldSpec> {
    let claims = created(&["apps//StatefulSet"], "spec/volumeClaimTemplates[]/metadata/labels");
    [metadata("labels", "apps//StatefulSet"), claims].concat()
}

fn selectors() -> Vec<FieldSpec> {
    let mut specs = vec![
        created(&["v1/Service", "v1/ReplicationController"], "spec/selector"),
        created(&["Deployment", "ReplicaSet", "DaemonSet", "apps//StatefulSet"], "spec/selector/matchLabels"),
        found(&["batch//Job", "policy//PodDisruptionBudget"], "spec/selector/matchLabels"),
        found(&["batch//CronJob"], "spec/jobTemplate/spec/selector/matchLabels"),
    ];
    for place in ["spec", "spec/ingress/from", "spec/egress/to"] {
        specs.push(found(&["networking.k8s.io//NetworkPolicy"], &format!("{place}/podSelector/matchLabels")));
    }
    let mut places = vec!["topologySpreadConstraints".to_owned()];
    for affinity in ["podAffinity", "podAntiAffinity"] {
        places.push(format!("affinity/{affinity}/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm"));
        places.push(format!("affinity/{affinity}/requiredDuringSchedulingIgnoredDuringExecution"));
    }
    for place in places {
        let path = format!("spec/template/spec/{place}/labelSelector/matchLabels");
        specs.push(found(&["apps//Deployment", "apps//StatefulSet"], &path));
    }
    specs.concat()
}

fn images() -> Vec<FieldSpec> {
    let fields = ["containers[]/image", "initContainers[]/image", "volumes[]/image/reference"];
    let in_pod = |pod| fields.into_iter().flat_map(move |field| created(&[""], &format!("{pod}/{field}")));
    ["spec", "spec/template/spec"].into_iter().flat_map(in_pod).collect()
}

/// Fields of the pod spec, wherever each kind keeps that.
fn in_pods(kinds: &[&str], fields: &[impl AsRef<str>]) -> Vec<FieldSpec> {
    let in_kind = |kind: &&str| {
        let pod = match *kind {
            "Pod" | "v1/Pod" => "spec",
            "PodTemplate" => "template/spec",
            "CronJob" => "spec/jobTemplate/spec/template/spec",
            _ => "spec/template/spec",
        };
        fields.iter().flat_map(|field| found(&[kind], &format!("{pod}/{}", field.as_ref()))).collect::<Vec<_>>()
    };
    kinds.iter().flat_map(in_kind).collect()
}

/// Where pods and roles name a ConfigMap or a Secret. `word` is how the names of those fields start.
fn uses_of(word: &str, more: &[&str]) -> Vec<FieldSpec> {
    let mut fields: Vec<_> = more.iter().map(|field| (*field).to_owned()).collect();
    fields.push(format!("volumes/projected/sources/{word}/name"));
    for list in ["containers", "initContainers"] {
        fields.extend([format!("{list}/env/valueFrom/{word}KeyRef/name"), format!("{list}/envFrom/{word}Ref/name")]);
    }
    let kinds = ["v1/Pod", "PodTemplate", "Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "Job", "CronJob"];
    [in_pods(&kinds, &fields), found(&["Role", "ClusterRole"], "rules/resourceNames")].concat()
}

fn name_references() -> Vec<(Gvk, Vec<FieldSpec>)> {
    let pod_field = |field| {
        in_pods(&["Pod", "StatefulSet", "Deployment", "ReplicationController", "CronJob", "Job", "DaemonSet"], &[field])
    };
    let ingress = |path: &str| found(&["Ingress"], path);
    let annotation = |prefix, name| ingress(&format!("metadata/annotations/{prefix}ingress.kubernetes.io\\/{name}"));
    let storage_class = |name| found(&["StorageClass"], &format!("parameters/{name}"));
    let webhooks = ["Validating", "Mutating"].map(|kind| {
        found(&[&format!("admissionregistration.k8s.io//{kind}WebhookConfiguration")], "webhooks/clientConfig/service")
    });
    let scaled = ["Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"]
        .map(|kind| (kind, vec![found(&["HorizontalPodAutoscaler"], "spec/scaleTargetRef/name")]));
    let others = [
        (
            "v1/ConfigMap",
            vec![
                uses_of("configMap", &["volumes/configMap/name"]),
                found(&["Node"], "spec/configSource/configMap"),
                annotation("nginx.", "fastcgi-params-configmap"),
            ],
        ),
        (
            "v1/Secret",
            vec![
                uses_of("secret", &["volumes/secret/secretName", "imagePullSecrets/name"]),
                // kustomize has this one twice, so it follows two renames in a row.
                found(&["Ingress", "Ingress"], "spec/tls/secretName"),
                annotation("", "auth-secret"),
                annotation("nginx.", "auth-secret"),
                annotation("nginx.", "auth-tls-secret"),
                found(&["ServiceAccount"], "imagePullSecrets/name"),
                ["secretName", "adminSecretName", "userSecretName", "secretRef"].map(storage_class).concat(),
                in_pods(&["serving.knative.dev/v1/Service"], &["containers/env/valueFrom/secretKeyRef/name"]),
                found(&["PersistentVolume"], "spec/azureFile/secretName"),
            ],
        ),
        (
            "v1/Service",
            vec![
                found(&["apps//StatefulSet"], "spec/serviceName"),
                ingress("spec/rules/http/paths/backend/serviceName"),
                ingress("spec/rules/http/paths/backend/service/name"),
                ingress("spec/backend/serviceName"),
                ingress("spec/defaultBackend/service/name"),
                found(&[API_SERVICE], "spec/service/name"),
                webhooks.concat(),
            ],
        ),
        ("rbac.authorization.k8s.io//Role", vec![found(&[ROLE_BINDING], "roleRef/name")]),
        ("rbac.authorization.k8s.io//ClusterRole", vec![found(&[ROLE_BINDING, CLUSTER_ROLE_BINDING], "roleRef/name")]),
        (
            "v1/ServiceAccount",
            vec![found(&[ROLE_BINDING, CLUSTER_ROLE_BINDING], "subjects"), pod_field("serviceAccountName")],
        ),
        ("v1/PersistentVolumeClaim", vec![pod_field("volumes/persistentVolumeClaim/claimName")]),
        (
            "v1/PersistentVolume",
            vec![found(&["PersistentVolumeClaim"], "spec/volumeName"), found(&["ClusterRole"], "rules/resourceNames")],
        ),
        (
            "storage.k8s.io/v1/StorageClass",
            vec![
                found(&["PersistentVolume", "PersistentVolumeClaim"], "spec/storageClassName"),
                found(&["StatefulSet"], "spec/volumeClaimTemplates/spec/storageClassName"),
            ],
        ),
        ("scheduling.k8s.io/v1/PriorityClass", vec![pod_field("priorityClassName")]),
        // An IngressClass is missing on purpose: kustomize's entry for it has a group that no object can have.
        (
            "admissionregistration.k8s.io//ValidatingAdmissionPolicy",
            vec![found(&["admissionregistration.k8s.io//ValidatingAdmissionPolicyBinding"], "spec/policyName")],
        ),
    ];
    scaled.into_iter().chain(others).map(|(kind, specs)| (gvk(kind), specs.concat())).collect()
}
