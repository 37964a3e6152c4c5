//! A HelmChart and its HelmChartConfig, read as one. Everything here is pure.

use std::collections::HashSet;
use std::time::Duration;

use becket_api::names::{ENCRYPTED, OPTIONS, OWNER, ROLLBACK, SYNC};
use becket_api::{
    HelmChart, HelmChartConfig, HelmChartConfigSpec, HelmChartSpec, Options, Resource, decode_fields, parse_duration,
};
use becket_apply::inputs::is_held;
use becket_cluster::{Kind, MetadataExt};
use becket_plan::{ObjectKey, Owner, OwnerKind, ReleaseId, json};
use becket_sops::EncryptedFields;
use becket_source::Request;
use becket_store::{StorageLocation, digest, is_dns_label, is_release_name};
use becket_yaml::{Duplicates, read_documents};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::window::Schedule;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) struct Spec {
    pub owner: Owner,
    pub chart: HelmChartSpec,
    pub config: Option<HelmChartConfigSpec>,
    /// Those of both resources and their annotations.
    pub options: Options,
    pub location: StorageLocation,
    pub timeout: Duration,
    /// Why this input cannot be installed, although what is installed can still be repaired.
    pub fault: Option<String>,
    /// The value of the sync annotation.
    pub sync: String,
    pub is_held: bool,
    /// The value of the rollback annotation.
    pub rollback: Option<String>,
    pub window: Option<Schedule>,
    pub digest: String,
    /// Whether the HelmChart CRD is becket's rather than k3s's.
    pub has_own_crds: bool,
    /// Set if there is a HelmChartConfig: its owner label, or else empty.
    pub config_owner: Option<String>,
    /// The HelmChart or its config comes from a file.
    pub is_from_file: bool,
    /// The revision in the HelmChart's status, which outlasts a record that is lost.
    pub reported_revision: u32,
    /// The same for what is retained.
    pub reported_retained: Vec<Resource>,
    /// The fields that SOPS had encrypted, in the HelmChart and in its config.
    pub encrypted: [EncryptedFields; 2],
    /// What those fields hold, apart from values.
    pub decrypted: Value,
}

impl Spec {
    /// The error names the field that cannot be decoded.
    pub fn read(resource: &HelmChart, config: Option<&HelmChartConfig>, has_own_crds: bool) -> Result<Self, String> {
        let owner = Owner::chart(resource.metadata.namespace(), resource.metadata.name());
        let mut chart = resource.spec()?;
        chart.options = chart.options.overridden_by(annotated(&resource.metadata, &[])?);
        let layer = config.map(|config| read_config(config, has_own_crds)).transpose();
        let layer = layer.map_err(|cause| format!("the HelmChartConfig's {cause}"))?;
        if let Some(HelmChartConfigSpec { version, .. }) = layer.as_ref().filter(|layer| !layer.version.is_empty()) {
            chart.version.clone_from(version);
        }
        let options =
            chart.options.clone().overridden_by(layer.as_ref().map(|layer| layer.options.clone()).unwrap_or_default());

        let or = |given: &str, default: &str| if given.is_empty() { default } else { given }.to_owned();
        let id = ReleaseId {
            namespace: or(&chart.target_namespace, &owner.namespace),
            name: or(options.release_name.as_deref().unwrap_or_default(), &owner.name),
        };
        let timeout = Some(&chart.timeout).filter(|text| !text.is_empty()).map(|text| parse_duration(text)).transpose();
        let fault = timeout.as_ref().err().map(|cause| format!("timeout: {cause}")).or_else(|| fault_in(&chart, &id));
        let fault = fault.or_else(|| fault_in_verify(&chart, &options));
        let window = options.window.as_ref().map(Schedule::new).transpose();
        let fault = fault.or_else(|| window.as_ref().err().map(|cause| format!("window.{cause}")));
        // A changed spec moves a HelmChart with no `version` to the newest chart. Saying when to upgrade must not.
        let mut specs = json!([resource.raw_spec, config.map(|config| &config.raw_spec)]);
        ["/0/suspend", "/1/suspend", "/0/window", "/1/window"]
            .into_iter()
            .for_each(|pointer| drop(json::remove(&mut specs, pointer)));
        let (of_chart, in_chart) = decrypted(&resource.metadata, &resource.raw_spec);
        let (of_config, in_config) = config.map(|one| decrypted(&one.metadata, &one.raw_spec)).unwrap_or_default();
        Ok(Self {
            encrypted: [of_chart, of_config],
            decrypted: json!([in_chart, in_config]),
            location: StorageLocation { id, driver: chart.driver },
            timeout: timeout.ok().flatten().filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT),
            sync: resource.metadata.annotation(SYNC).unwrap_or_default().to_owned(),
            is_held: is_held(&resource.metadata),
            rollback: resource.metadata.annotation(ROLLBACK).map(String::from),
            window: window.unwrap_or_default(),
            digest: digest(&specs),
            config: layer,
            config_owner: config.map(|config| config.metadata.label(OWNER).unwrap_or_default().to_owned()),
            is_from_file: is_from_file(&resource.metadata)
                || config.is_some_and(|config| is_from_file(&config.metadata)),
            reported_revision: resource.status.revision.unwrap_or_default(),
            reported_retained: resource.status.retained.clone().unwrap_or_default(),
            fault,
            owner,
            chart,
            options,
            has_own_crds,
        })
    }

    pub fn waits(&self) -> bool {
        self.options.wait == Some(true)
    }

    pub fn is_suspended(&self) -> bool {
        self.options.suspend == Some(true)
    }

    pub fn timeout_seconds(&self) -> i64 {
        i64::try_from(self.timeout.as_millis().div_ceil(1000)).unwrap_or(i64::MAX)
    }

    pub fn has_usable_helm_version(&self) -> bool {
        is_usable_helm_version(&self.chart)
    }

    pub fn account(&self) -> Option<ObjectKey> {
        let name = self.options.service_account_name.as_deref().filter(|name| !name.is_empty())?;
        Some(Kind::of::<ServiceAccount>().key(&self.owner.namespace, name))
    }

    pub fn verify_secret(&self) -> Option<ObjectKey> {
        Some(Kind::of::<Secret>().key(&self.owner.namespace, &self.options.verify.as_ref()?.secret_name))
    }

    pub fn dependencies(&self) -> Vec<Owner> {
        let all = self.options.depends_on.iter().flatten();
        all.map(|one| {
            Owner::chart(if one.namespace.is_empty() { &self.owner.namespace } else { &one.namespace }, &one.name)
        })
        .collect()
    }

    /// Stands for the chart and where it goes. Two HelmCharts with the same value may be one under two names. A tenant's
    /// never has the value of another namespace's, or it could hold that one's uninstall.
    pub fn source(&self) -> u64 {
        let (chart, tenant) = (&self.chart, self.account().map(|account| account.namespace));
        json::fingerprint(
            "",
            &json!([chart.repo, chart.chart, chart.chart_content, self.location.id.namespace, tenant]),
        )
    }

    /// The objects whose change must trigger a reconcile.
    pub fn inputs(&self) -> HashSet<ObjectKey> {
        let Owner { namespace, name, .. } = &self.owner;
        let layers = [&self.chart.values].into_iter().chain(self.config.as_ref().map(|config| &config.values));
        let secrets = layers.flat_map(|layer| &layer.values_secrets).map(|source| (Kind::of::<Secret>(), source));
        let maps = self.options.values_config_maps.iter().map(|source| (Kind::of::<ConfigMap>(), source));
        let watched = secrets.chain(maps).filter(|(_, source)| !source.ignore_updates);
        let values = watched.map(|(kind, source)| kind.key(namespace, &source.name));
        let resources = [self.owner.key(), Kind::of::<HelmChartConfig>().key(namespace, name)];
        values.chain(resources).chain(self.account()).chain(self.verify_secret()).collect()
    }
}

fn is_from_file(metadata: &ObjectMeta) -> bool {
    metadata.label(OWNER).and_then(OwnerKind::of_id) == Some(OwnerKind::Addon)
}

fn is_usable_helm_version(chart: &HelmChartSpec) -> bool {
    matches!(chart.helm_version.as_str(), "" | "v3")
}

fn fault_in(chart: &HelmChartSpec, id: &ReleaseId) -> Option<String> {
    if !is_usable_helm_version(chart) {
        Some(format!("helmVersion: {:?} is not supported; leave it out", chart.helm_version))
    } else if chart.chart.is_empty() && chart.chart_content.is_empty() {
        Some("neither chart nor chartContent is set; set one of them".into())
    } else if !is_release_name(&id.name) {
        let rule = "at most 53 small letters, digits, dashes and dots";
        Some(format!("{:?} cannot be a release's name; set releaseName to {rule}", id.name))
    } else if id.namespace.len() > 63 || !is_dns_label(&id.namespace) {
        Some(format!("targetNamespace: {:?} cannot be a namespace's name", id.namespace))
    } else {
        None
    }
}

/// A chart that cannot be verified must not pass for one that was.
fn fault_in_verify(chart: &HelmChartSpec, options: &Options) -> Option<String> {
    let request = Request { chart: chart.chart.clone(), repo: chart.repo.clone(), ..Request::default() };
    if options.verify.as_ref()?.secret_name.is_empty() {
        Some("verify: secretName is empty".into())
    } else if !chart.chart_content.is_empty() || !request.is_in_registry() {
        Some("verify: only a chart from an OCI registry can be verified".into())
    } else {
        None
    }
}

/// A resource's encrypted fields, and what they hold. Values are left out, as their layers account for those.
fn decrypted(metadata: &ObjectMeta, spec: &Value) -> (EncryptedFields, Value) {
    let fields = EncryptedFields::from_annotation(metadata.annotation(ENCRYPTED));
    if fields.is_empty() {
        return (fields, Value::Null);
    }
    let mut held =
        fields.select(&json!({"metadata": {"annotations": {OPTIONS: metadata.annotation(OPTIONS)}}, "spec": spec}));
    ["/spec/values", "/spec/valuesContent", "/spec/set"].into_iter().for_each(|one| drop(json::remove(&mut held, one)));
    (fields, held)
}

fn read_config(config: &HelmChartConfig, has_own_crds: bool) -> Result<HelmChartConfigSpec, String> {
    let mut layer = config.spec()?;
    // k3s's CRD fills this in as a default, and it would override the HelmChart's own policy.
    if !has_own_crds && config.raw_spec["failurePolicy"] == "reinstall" {
        layer.options.failure_policy = None;
    }
    let HelmChartConfigSpec { version, options, .. } = annotated(&config.metadata, &["version"])?;
    layer.options = layer.options.overridden_by(options);
    if !version.is_empty() {
        layer.version = version;
    }
    Ok(layer)
}

/// The fields in the annotation, which may be the options and those in `more`.
fn annotated<T: Default + DeserializeOwned>(metadata: &ObjectMeta, more: &[&str]) -> Result<T, String> {
    let allowed = [&Options::FIELDS[..], more].concat();
    let read = |text| {
        let mut documents = read_documents(text, Duplicates::Refuse).map_err(|error| error.to_string())?;
        let fields = match (documents.pop(), documents.is_empty()) {
            (None, _) => return Ok(T::default()),
            (Some(document), true) if document.value.is_object() => document.value,
            _ => return Err("must be one map of fields".to_owned()),
        };
        let mut names = fields.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        match names.find(|name| !allowed.contains(name)) {
            Some(unknown) => Err(format!("{unknown:?} is not one of {}", allowed.join(", "))),
            None => decode_fields(&fields),
        }
    };
    read(metadata.annotation(OPTIONS).unwrap_or_default()).map_err(|cause| format!("annotation {OPTIONS}: {cause}"))
}

#[cfg(test)]
mod tests {
    use becket_api::FailurePolicy;

    use super::*;

    fn resource<K: DeserializeOwned>(spec: Value, options: &str) -> K {
        let metadata = json!({"name": "web", "namespace": "apps", "annotations": {OPTIONS: options}});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn a_faulty_field_is_named() {
        for (spec, options, expected) in [
            (json!({"chart": "c", "wait": "yes"}), "", "spec.wait: invalid type"),
            (json!({"chart": "c"}), "wiat: true", "\"wiat\" is not one of"),
            (json!({"chart": "c"}), "drift: {mode: loud}", "drift: unknown variant `loud`"),
            (json!({"chart": "c"}), "- wait", "must be one map"),
            (json!({"chart": "c", "timeout": "soon"}), "", "timeout: \"soon\""),
            (json!({"chart": "c", "releaseName": "a,b=c"}), "", "cannot be a release's name"),
            (json!({"chart": "c", "targetNamespace": "a/b"}), "", "targetNamespace"),
            (json!({"chart": "c", "repo": "https://a.test"}), "verify: {secretName: k}", "only a chart from an OCI"),
            (json!({"chart": "oci://a.test/c", "chartContent": "eA=="}), "verify: {secretName: k}", "only a chart"),
            (json!({"chart": "oci://a.test/c"}), "verify: {secretName: ''}", "secretName is empty"),
            (json!({"chart": "c"}), "window: {schedule: '0 2 * * *'}", "window.duration"),
            (json!({}), "", "neither chart nor chartContent"),
        ] {
            let fault = Spec::read(&resource(spec, options), None, true).map_or_else(Some, |spec| spec.fault);
            assert!(fault.as_ref().is_some_and(|fault| fault.contains(expected)), "{expected}: {fault:?}");
        }
    }

    #[test]
    fn a_configs_version_wins_also_from_its_annotation() {
        let chart = resource(json!({"chart": "c", "version": "1.0.0"}), "");
        for (spec, options, expected) in
            [(json!({}), "", "1.0.0"), (json!({"version": "2.x"}), "", "2.x"), (json!({}), "version: 3.0.0", "3.0.0")]
        {
            assert_eq!(Spec::read(&chart, Some(&resource(spec, options)), true).unwrap().chart.version, expected);
        }
    }

    #[test]
    fn the_default_of_k3s_does_not_cancel_abort() {
        let chart = resource(json!({"chart": "c", "failurePolicy": "abort"}), "");
        let config = resource(json!({"failurePolicy": "reinstall"}), "");
        let policy = |has_own_crds| Spec::read(&chart, Some(&config), has_own_crds).unwrap().options.failure_policy;
        assert_eq!([policy(false), policy(true)], [Some(FailurePolicy::Abort), Some(FailurePolicy::Reinstall)]);
    }
}
