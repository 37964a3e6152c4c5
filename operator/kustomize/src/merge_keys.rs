//! Which lists a strategic merge patch merges, by the schema of Kubernetes 1.21 that is built into kustomize.
//!
//! Every other list is replaced whole. That includes all lists of a kind or version that came later.

use crate::node::Node;

/// A part of the schema that leads to a list that is merged.
#[derive(Clone, Copy, PartialEq)]
pub enum Schema {
    Other,
    Object(Kind),
    Spec(Kind),
    Status(Kind),
    Metadata,
    Container,
    EphemeralContainer,
    Volume,
    EphemeralVolume,
    /// A list, with the fields that tell its items apart. A set of scalars has none.
    Merged(&'static [&'static str], &'static Schema),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Pod,
    PodTemplate,
    Workload,
    CronJob,
    Service,
    ServiceAccount,
    Node,
    CsiNode,
    Webhooks,
    ComponentStatus,
    WithConditions,
    /// Only lists of its `metadata` are merged.
    Simple,
}

impl Schema {
    /// kustomize tries this on every map that it has no schema for, so also on an object within a custom resource.
    pub fn of(object: &Node) -> Self {
        kind(object.text_at(&["apiVersion"]), object.text_at(&["kind"])).map_or(Self::Other, Self::Object)
    }

    pub fn field(self, name: &str) -> Self {
        use Kind::*;
        use Schema::*;
        let by = |keys| Merged(keys, &Other);
        match (self, name) {
            (Object(_), "metadata") => Metadata,
            (Object(kind), "spec") => Spec(kind),
            (Object(kind), "status") => Status(kind),
            (Metadata, "finalizers") | (Spec(Node), "podCIDRs") => by(&[]),
            (Metadata, "ownerReferences") => by(&["uid"]),
            (Object(PodTemplate) | Spec(Workload), "template") => Object(Pod),
            (Spec(CronJob), "jobTemplate") => Object(Workload),
            (Spec(Pod), "containers" | "initContainers") => Merged(&["name"], &Container),
            (Spec(Pod), "ephemeralContainers") => Merged(&["name"], &EphemeralContainer),
            (Spec(Pod), "volumes") => Merged(&["name"], &Volume),
            (Spec(Pod), "hostAliases") | (Status(Pod), "podIPs") => by(&["ip"]),
            (Spec(Pod), "topologySpreadConstraints") => by(&["topologyKey", "whenUnsatisfiable"]),
            (Container | EphemeralContainer, "volumeMounts") => by(&["mountPath"]),
            (Container | EphemeralContainer, "volumeDevices") => by(&["devicePath"]),
            (Container, "ports") => by(&["containerPort", "protocol"]),
            (Spec(Service), "ports") => by(&["port", "protocol"]),
            (Volume, "ephemeral") => EphemeralVolume,
            (EphemeralVolume, "volumeClaimTemplate") => Object(Simple),
            (Container | EphemeralContainer, "env")
            | (Spec(Pod), "imagePullSecrets")
            | (Spec(CsiNode), "drivers")
            | (Object(ServiceAccount), "secrets")
            | (Object(Webhooks), "webhooks") => by(&["name"]),
            (Status(Pod | Workload | Service | Node | WithConditions) | Object(ComponentStatus), "conditions")
            | (Status(Node), "addresses") => by(&["type"]),
            _ => Other,
        }
    }
}

fn kind(api_version: &str, kind: &str) -> Option<Kind> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let (is_v1, is_beta) = (version == "v1", version == "v1beta1");
    Some(match (group.trim_end_matches(".k8s.io"), kind) {
        // A group such as `storage` is not `storage.k8s.io`.
        (short, _)
            if (short == group) != ["", "apps", "autoscaling", "batch", "extensions", "policy"].contains(&short) =>
        {
            return None;
        }
        ("autoscaling", "HorizontalPodAutoscaler") if ["v1", "v2beta1", "v2beta2"].contains(&version) => Kind::Simple,
        ("", "Pod") if is_v1 => Kind::Pod,
        ("", "PodTemplate") if is_v1 => Kind::PodTemplate,
        ("", "Service") if is_v1 => Kind::Service,
        ("", "ServiceAccount") if is_v1 => Kind::ServiceAccount,
        ("", "Node") if is_v1 => Kind::Node,
        ("", "ComponentStatus") if is_v1 => Kind::ComponentStatus,
        ("", "Namespace" | "PersistentVolumeClaim") if is_v1 => Kind::WithConditions,
        ("", "ReplicationController")
        | ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job")
            if is_v1 =>
        {
            Kind::Workload
        }
        (
            "",
            "Binding" | "ConfigMap" | "Endpoints" | "Event" | "LimitRange" | "PersistentVolume" | "ResourceQuota"
            | "Secret",
        )
        | ("apps", "ControllerRevision")
        | ("authentication", "TokenRequest")
        | ("autoscaling", "Scale")
        | ("networking", "NetworkPolicy")
            if is_v1 =>
        {
            Kind::Simple
        }
        ("extensions", "Ingress")
        | ("flowcontrol.apiserver", "FlowSchema" | "PriorityLevelConfiguration")
        | ("policy", "Eviction" | "PodSecurityPolicy")
        | ("storage", "CSIStorageCapacity")
            if is_beta =>
        {
            Kind::Simple
        }
        _ if !is_v1 && !is_beta => return None,
        ("admissionregistration", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => Kind::Webhooks,
        ("apiregistration", "APIService") | ("policy", "PodDisruptionBudget") => Kind::WithConditions,
        ("batch", "CronJob") => Kind::CronJob,
        ("storage", "CSINode") => Kind::CsiNode,
        ("apiextensions", "CustomResourceDefinition")
        | ("authentication", "TokenReview")
        | (
            "authorization",
            "LocalSubjectAccessReview" | "SelfSubjectAccessReview" | "SelfSubjectRulesReview" | "SubjectAccessReview",
        )
        | ("certificates", "CertificateSigningRequest")
        | ("coordination", "Lease")
        | ("discovery", "EndpointSlice")
        | ("events", "Event")
        | ("networking", "Ingress" | "IngressClass")
        | ("node", "RuntimeClass")
        | ("rbac.authorization", "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding")
        | ("scheduling", "PriorityClass")
        | ("storage", "CSIDriver" | "StorageClass" | "VolumeAttachment") => Kind::Simple,
        _ => return None,
    })
}
