//! Labels, annotations, finalizers and API names. Users' programs rely on them, so none may change.
//!
//! A comment of the form `Label ...: text`, `Annotation ...: text` or `Finalizer ...: text` goes into the manual.

pub const HELM_GROUP: &str = "helm.cattle.io";
pub const HELM_API_VERSION: &str = "helm.cattle.io/v1";
pub const ADDON_GROUP: &str = "becket.dev";
pub const ADDON_API_VERSION: &str = "becket.dev/v1";

/// Where Addons and records live.
pub const SYSTEM_NAMESPACE: &str = "kube-system";

/// Label on an applied object: names the HelmChart or Addon that the object belongs to.
pub const OWNER: &str = "becket.dev/owner";
/// Label on a release Secret: marks the revision as becket's own, if the value is that revision's number.
pub const REVISION: &str = "becket.dev/revision";
/// Label on a record: the HelmChart or Addon wants objects that another owner still has.
pub const WAITING: &str = "becket.dev/waiting";
/// Label on a ConfigMap in `kube-system`: marks the ConfigMap with the revision of each git and OCI source.
pub const SOURCES: &str = "becket.dev/sources";
/// The `type` of a record's Secret.
pub const RECORD_TYPE: &str = "becket.dev/record";
/// The `type` of a Secret with what becket rendered for an earlier revision.
pub const RENDERING_TYPE: &str = "becket.dev/rendering";
/// Label on a Secret in `kube-system`: marks what becket rendered for an earlier revision of a HelmChart.
pub const RENDERING_OF: &str = "becket.dev/rendering-of";
/// Finalizer on a HelmChart: delays the deletion until the release is uninstalled.
pub const FINALIZER: &str = "becket.dev/uninstall";

/// Annotation on a HelmChart or HelmChartConfig: holds becket's added fields as YAML, for CRDs that would drop them.
pub const OPTIONS: &str = "becket.dev/options";
/// Annotation on a live HelmChart or Addon: stops all upgrades and repairs. `becket suspend` sets it.
pub const SUSPEND: &str = "becket.dev/suspend";
/// Annotation on a live HelmChart or Addon: makes changes wait, while repairs go on. `becket hold` sets it.
pub const HOLD: &str = "becket.dev/hold";
/// Annotation on a live HelmChart: asks for a rollback, as `REVISION@TIME`. becket removes it when new input arrives.
pub const ROLLBACK: &str = "becket.dev/rollback";
/// Annotation on becket's Lease: gives the version of the becket that leads, or that led last.
pub const VERSION: &str = "becket.dev/version";
/// Annotation on a live HelmChart, Addon or ConfigMap of sources: a new value makes becket fetch and retry at once.
pub const SYNC: &str = "becket.dev/sync";
/// Annotation on the ConfigMap of sources: if it equals `becket.dev/sync`, that poll may go down in a version range.
pub const ACCEPT: &str = "becket.dev/accept";
/// Annotation on a HelmChart: says that becket itself has pruned the HelmChart, so the uninstall keeps data.
pub const PRUNED: &str = "becket.dev/pruned";
/// Annotation on an object in a manifest: sets `drift.mode` for this object.
pub const DRIFT_MODE: &str = "becket.dev/drift-mode";
/// Annotation on an object in a manifest: lists the JSON pointers to leave alone, separated by commas or line breaks.
pub const DRIFT_IGNORE: &str = "becket.dev/drift-ignore";
/// Annotation on an object in a manifest: `"true"` lets the object be missing once it has been created.
pub const DRIFT_ABSENT: &str = "becket.dev/drift-absent";
/// Annotation on an applied object: lists the fields that SOPS had encrypted, so that becket can mask them.
pub const ENCRYPTED: &str = "becket.dev/encrypted";

/// Annotation on a HelmChart: names the controller that manages it, such as `becket` or k3s's `helm-controller`.
pub const CONTROLLER: &str = "helmcharts.cattle.io/managed-by";
/// Annotation on a HelmChart: with any value, neither k3s nor becket manages it.
pub const UNMANAGED: &str = "helmcharts.helm.cattle.io/unmanaged";
pub const BECKET: &str = "becket";
pub const K3S_CONTROLLER: &str = "helm-controller";
/// Finalizer on a HelmChart: belongs to k3s. becket removes it from the charts that it takes over.
pub const K3S_FINALIZER: &str = "wrangler.cattle.io/on-helm-chart-remove";

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// Annotation on an object, live or in a manifest: with `keep`, becket never deletes the object.
pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// The fields of `metadata` that only the API server sets. A manifest made from the output of `kubectl get` has them.
pub const SERVER_SET_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
