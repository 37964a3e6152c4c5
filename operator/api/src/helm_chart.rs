use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Options, ValuesSource};

/// A Helm release that becket installs, upgrades, repairs and uninstalls.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HelmChartSpec {
    /// A chart's name in `repo`, an archive's URL, `oci://HOST/PATH`, or `./PATH` beside the manifest file.
    /// `%{KUBERNETES_API}%` stands for the API server's host and port.
    pub chart: String,
    /// The URL of a chart repository.
    pub repo: String,
    /// A version or a range. A range follows the repository. Empty means the newest stable version at the time the spec
    /// last changed.
    pub version: String,
    /// A chart archive in base64. It wins over `chart`.
    pub chart_content: String,
    /// The release's namespace. The default is the HelmChart's.
    pub target_namespace: String,
    /// Creates `targetNamespace` when it is missing.
    pub create_namespace: bool,
    /// Takes existing objects that do not belong to the release, unless another HelmChart or Addon wants them.
    pub take_ownership: bool,
    #[serde(flatten)]
    pub values: ValuesLayer,
    /// Single values in the syntax of helm's `--set`, stronger than all others. Integers, and the strings `true`,
    /// `false` and `null`, are typed; all else is a string.
    pub set: BTreeMap<String, SetValue>,
    /// How long to wait for each hook, for health and for another helm's lock, as a Go duration. The default is `5m`.
    pub timeout: String,
    /// Where revisions are stored. It cannot be changed later.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "driver cannot be changed"}]))]
    pub driver: Driver,
    /// A Secret with `username` and `password`, or `tls.crt` and `tls.key`, for the chart's source.
    pub auth_secret: Option<LocalReference>,
    /// Sends the credentials of `authSecret` to every host that the repository names, not only its own.
    pub auth_pass_credentials: bool,
    /// A Secret with `.dockerconfigjson`, for an OCI registry.
    pub docker_registry_secret: Option<LocalReference>,
    /// PEM certificates to trust for the chart's source, beside the system's.
    #[serde(rename = "repoCA")]
    pub repo_ca: String,
    /// A ConfigMap whose every key holds more such certificates.
    #[serde(rename = "repoCAConfigMap")]
    pub repo_ca_config_map: Option<LocalReference>,
    /// Does not check the source's certificate.
    #[serde(rename = "insecureSkipTLSVerify")]
    pub insecure_skip_tls_verify: bool,
    /// Speaks HTTP to an OCI registry.
    #[serde(rename = "plainHTTP")]
    pub plain_http: bool,
    /// Empty or `v3`. With anything else, nothing is installed or uninstalled.
    pub helm_version: String,
    /// Marks a chart that the cluster needs in order to work, such as a CNI. For it, `reinstall` means `replace`.
    pub bootstrap: bool,
    #[serde(flatten)]
    pub options: Options,
    #[serde(flatten)]
    pub apply: ApplyFields,
    #[serde(flatten)]
    pub job: JobFields,
}

/// More values and options for the HelmChart of the same name and namespace. What it sets wins, except over `set`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HelmChartConfigSpec {
    /// A version or a range that takes the place of the HelmChart's, so that one site can try a new chart first.
    pub version: String,
    #[serde(flatten)]
    pub values: ValuesLayer,
    #[serde(flatten)]
    pub options: Options,
    #[serde(flatten)]
    pub apply: ApplyFields,
}

/// The values that one resource gives, weakest first.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ValuesLayer {
    /// Values as YAML text.
    pub values_content: String,
    /// Values as structured data, stronger than `valuesContent`.
    #[schemars(schema_with = "anything")]
    pub values: Value,
    /// Values files in Secrets, stronger than `values`. Later ones win.
    pub values_secrets: Vec<ValuesSource>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LocalReference {
    /// The object's name, in the HelmChart's namespace.
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Driver {
    /// In Secrets, the default.
    #[default]
    Secret,
    /// In ConfigMaps.
    ConfigMap,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum SetValue {
    Integer(i64),
    Text(String),
}

impl JsonSchema for SetValue {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "SetValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}

/// k3s's choices for how helm applies.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplyFields {
    /// No effect: becket always applies server-side.
    #[schemars(extend("enum" = ["true", "false", "auto"]))]
    pub server_side: String,
    /// No effect: becket always forces conflicts.
    pub force_conflicts: bool,
}

/// What only describes the Job in which k3s runs helm.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct JobFields {
    /// No effect: becket runs no Job.
    pub job_image: String,
    /// No effect: becket runs no Job.
    pub back_off_limit: i32,
    /// No effect: becket runs no Job.
    #[schemars(schema_with = "any_object")]
    pub pod_security_context: Value,
    /// No effect: becket runs no Job.
    #[schemars(schema_with = "any_object")]
    pub security_context: Value,
}

fn anything(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
