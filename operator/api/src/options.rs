use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The fields that becket adds to k3s's, and `failurePolicy`, to which it adds choices. The annotation
/// `becket.dev/options` holds the same fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    /// What to do when the API server rejects a patch as invalid, or an upgrade fails. The default is `reinstall`.
    pub failure_policy: Option<FailurePolicy>,
    /// Stops all writes for this chart. Deleting a suspended HelmChart leaves its release in place.
    pub suspend: Option<bool>,
    /// Waits, up to `timeout`, until the objects are healthy. Ready then also means healthy.
    pub wait: Option<bool>,
    /// Runs the chart's test hooks after each install or upgrade. A failure counts as that operation failing.
    pub test: Option<bool>,
    /// HelmCharts that must be Ready before this one is installed or upgraded.
    pub depends_on: Option<Vec<Dependency>>,
    /// A ServiceAccount in this namespace, with whose rights alone the chart is looked up, applied and removed.
    pub service_account_name: Option<String>,
    /// The release's name. The default is the HelmChart's. Changing it hands the objects over to a new release.
    pub release_name: Option<String>,
    /// How differences between the manifest and the live objects are treated.
    pub drift: Option<Drift>,
    /// What happens to the chart's `crds/`. The default is `create`.
    pub crds: Option<CrdPolicy>,
    /// What deleting the HelmChart does. The default is `delete`.
    pub deletion_policy: Option<DeletionPolicy>,
    /// Lets an upgrade delete the release's own claims and volumes, as helm does. By default they are retained.
    pub prune_data: Option<bool>,
    /// Changes to the chart's output, hooks included. A HelmChartConfig's come after the HelmChart's.
    pub patches: Vec<Patch>,
    /// Values files in ConfigMaps. They are stronger than `values` and weaker than `valuesSecrets`.
    pub values_config_maps: Vec<ValuesSource>,
    /// Installs a chart from an OCI registry only if it has a cosign signature by one of these keys.
    pub verify: Option<Verify>,
    /// When upgrades and reinstalls may start. The default is that of `--window`, and `{}` means at any time.
    pub window: Option<Window>,
}

impl Options {
    /// The names of the fields, as they stand in a spec.
    pub const FIELDS: [&str; 15] = [
        "failurePolicy",
        "suspend",
        "wait",
        "test",
        "dependsOn",
        "serviceAccountName",
        "releaseName",
        "drift",
        "crds",
        "deletionPolicy",
        "pruneData",
        "patches",
        "valuesConfigMaps",
        "verify",
        "window",
    ];

    /// These options, with whatever `stronger` sets put in their place. Lists of patches and values add up.
    #[must_use]
    pub fn overridden_by(self, stronger: Self) -> Self {
        Self {
            failure_policy: stronger.failure_policy.or(self.failure_policy),
            suspend: stronger.suspend.or(self.suspend),
            wait: stronger.wait.or(self.wait),
            test: stronger.test.or(self.test),
            depends_on: stronger.depends_on.or(self.depends_on),
            service_account_name: stronger.service_account_name.or(self.service_account_name),
            release_name: stronger.release_name.or(self.release_name),
            drift: match (self.drift, stronger.drift) {
                (Some(weak), Some(strong)) => {
                    Some(Drift { mode: strong.mode.or(weak.mode), ignore: [weak.ignore, strong.ignore].concat() })
                }
                (weak, strong) => strong.or(weak),
            },
            crds: stronger.crds.or(self.crds),
            deletion_policy: stronger.deletion_policy.or(self.deletion_policy),
            prune_data: stronger.prune_data.or(self.prune_data),
            patches: [self.patches, stronger.patches].concat(),
            values_config_maps: [self.values_config_maps, stronger.values_config_maps].concat(),
            verify: stronger.verify.or(self.verify),
            window: stronger.window.or(self.window),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FailurePolicy {
    /// On an invalid patch, uninstall and install again, keeping all that holds data.
    #[default]
    Reinstall,
    /// On an invalid patch, update the rejected object in place, or else delete and create only that one.
    Replace,
    /// After a failed upgrade, go back to the last good revision and wait for new input.
    Rollback,
    /// Delete nothing, and do not run a failed hook again until the input changes.
    Abort,
    /// Delete nothing, and keep trying.
    Retry,
}

impl FailurePolicy {
    /// Whether k3s's CRDs accept it in a spec.
    pub fn is_known_to_k3s(self) -> bool {
        match self {
            Self::Reinstall | Self::Abort | Self::Retry => true,
            Self::Replace | Self::Rollback => false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CrdPolicy {
    /// Create those that are missing, and never change them.
    #[default]
    Create,
    /// Apply them on every upgrade and repair them, unless that would strand stored resources.
    Upgrade,
    /// Leave them out.
    Skip,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum DeletionPolicy {
    /// Uninstall as helm does, claims included.
    #[default]
    Delete,
    /// Uninstall, but run no delete hooks and spare claims, volumes, Namespaces and Secrets.
    KeepData,
    /// Leave the release for plain helm.
    Orphan,
}

/// Keys of a Secret or ConfigMap in this namespace, each holding a values file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ValuesSource {
    /// The object's name.
    pub name: String,
    /// The keys to read, weakest first. With none, the entry is unused.
    pub keys: Vec<String>,
    /// Lets the object and its keys be missing, and keeps a change to them from causing an upgrade.
    pub ignore_updates: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Verify {
    /// A Secret in this namespace. Each of its keys that holds a public key in PEM counts.
    pub secret_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Window {
    /// When it opens, as the five fields of cron. `0 2 * * SAT` is each Saturday at 02:00.
    pub schedule: String,
    /// How long it stays open, as a Go duration.
    pub duration: String,
    /// The schedule's time zone, such as `Europe/Berlin`. The default is `UTC`.
    pub time_zone: String,
}

/// Another HelmChart.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dependency {
    /// Its name.
    pub name: String,
    /// Its namespace. The default is this one's.
    #[serde(default)]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Drift {
    /// The default is `repair`.
    pub mode: Option<DriftMode>,
    /// Differences that are not drift.
    pub ignore: Vec<Ignore>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum DriftMode {
    /// Recreate what is deleted, and put back the fields that the manifest sets.
    #[default]
    Repair,
    /// As `repair`, and also remove what was added with kubectl.
    Strict,
    /// Change nothing, and say in the status what differs.
    Report,
    /// Do not compare.
    Off,
}

/// Objects, and what to leave alone in them. With neither `paths` nor `absent`, every edit is left alone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ignore {
    /// The objects' kind. Empty means any.
    pub kind: String,
    /// The object's name. Empty means any.
    pub name: String,
    /// JSON pointers into the manifest's object, such as `/spec/replicas`. Such a field is written only when the object
    /// is created or the manifest's own value for it changes.
    pub paths: Vec<String>,
    /// Lets the object be missing once it has been created.
    pub absent: bool,
}

/// One change to the chart's output. A patch that matches nothing is an error.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// The objects to patch. Without it, a strategic merge patch goes to the object that its own `kind` and
    /// `metadata.name` name.
    #[serde(default)]
    pub target: Option<PatchTarget>,
    /// YAML or JSON text: a map is a strategic merge patch, and a list is a JSON patch.
    pub patch: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PatchTarget {
    /// The objects' kind. Empty means any.
    pub kind: String,
    /// The object's name. Empty means any.
    pub name: String,
    /// Labels that the objects must all have.
    pub labels: BTreeMap<String, String>,
    /// A label selector that the objects must meet, such as `tier=web,track!=canary`.
    pub label_selector: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_fields_is_complete() {
        let schema = schemars::schema_for!(Options).to_value();
        let mut listed = Options::FIELDS.to_vec();
        listed.sort_unstable();
        assert_eq!(schema["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), listed);
    }
}
