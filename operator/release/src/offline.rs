//! The steps of a reconcile that need no cluster, for the commands that have none.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::{CrdPolicy, HelmChart, HelmChartConfig, HelmChartSpec, Options};
use becket_apply::Trigger;
use becket_apply::inputs::is_suspended;
use becket_apply::redact::Secrets;
use becket_chart::{Chart, Environment, SourceMap, UnusedValues, Values};
use becket_cluster::Discovery;
use becket_plan::{Object, ObjectKey, Owner, ReleaseId, Scope, kinds};
use becket_sops::{EncryptedFields, Keys, is_stand_in};
use becket_source::Request;
use becket_store::{HelmRelease, InputDigests, Rendering, Revision, StoredChart, status};
use serde::Deserialize;
use serde_json::Value;

use crate::context::Settings;
use crate::desired::layers::{self, Data, Layer};
use crate::desired::request::{self, API_MARKER};
use crate::desired::values::{self, MergedValues, refuse_encrypted_chart};
use crate::error::{Error, Result};
use crate::management::is_managed;
use crate::next_action::{Action, DesiredState, next_action};
use crate::render::{self, Output, RenderInput};
use crate::spec::Spec;
use crate::state::ReleaseState;

/// A HelmChart with its config, and those of the Secrets and ConfigMaps that it names which are at hand.
pub struct OfflineRelease {
    spec: Spec,
    settings: Settings,
    found: HashMap<ObjectKey, Data>,
    /// It is marked for another controller, or for none.
    pub is_unmanaged: bool,
    pub is_suspended: bool,
}

/// Where a HelmChart's chart is.
pub enum ChartSource<'a> {
    /// The text of `chartContent`.
    Inline(&'a str),
    /// A path from the HelmChart's file.
    Local(&'a str),
    Remote,
    /// k3s serves it from the API server.
    InCluster,
}

impl OfflineRelease {
    pub fn new(chart: &Value, config: Option<&Value>, settings: &Settings) -> Result<Self> {
        let invalid = |error: serde_json::Error| Error::InvalidSpec(error.to_string());
        let chart = HelmChart::deserialize(chart).map_err(invalid)?;
        let config = config.map(HelmChartConfig::deserialize).transpose().map_err(invalid)?;
        let spec = Spec::read(&chart, config.as_ref(), true).map_err(Error::InvalidSpec)?;
        spec.fault.clone().map_or(Ok(()), |fault| Err(Error::InvalidSpec(fault)))?;
        settings.check_account(&spec)?;
        Ok(Self {
            is_unmanaged: !is_managed(&chart.metadata, settings.take_over, true),
            is_suspended: spec.is_suspended() || is_suspended(&chart.metadata),
            spec,
            settings: settings.clone(),
            found: HashMap::new(),
        })
    }

    pub fn id(&self) -> &ReleaseId {
        &self.spec.location.id
    }

    pub fn spec(&self) -> &HelmChartSpec {
        &self.spec.chart
    }

    /// Those of the HelmChart and its config together.
    pub fn options(&self) -> &Options {
        &self.spec.options
    }

    pub fn dependencies(&self) -> Vec<Owner> {
        self.spec.dependencies()
    }

    /// The Secrets and ConfigMaps that hold its values, each with whether the release can do without it.
    pub fn values_sources(&self) -> Vec<(ObjectKey, bool)> {
        layers::sources(&self.spec).into_iter().map(|(key, source)| (key, source.ignore_updates)).collect()
    }

    /// The Secrets and ConfigMaps that it needs in order to fetch its chart.
    pub fn credentials(&self) -> Vec<ObjectKey> {
        request::credentials(&self.spec).into_iter().flatten().chain(self.spec.verify_secret()).collect()
    }

    /// Gives it one of the `values_sources` or `credentials`.
    pub fn provide(&mut self, key: &ObjectKey, manifest: Value) {
        let body = Object::new(manifest, Some(&key.namespace), None).body;
        let has_no_key = self.settings.sops_keys == Keys::StandIns;
        let entries =
            |field| body[field].as_object().into_iter().flatten().filter_map(|(name, one)| Some((name, one.as_str()?)));
        let (plain, encoded) = if kinds::is_secret(key) { ("stringData", "data") } else { ("data", "binaryData") };
        let decoded = entries(encoded).filter_map(|(name, text)| {
            let stand_in = (has_no_key && is_stand_in(text)).then(|| text.into());
            Some((name.clone(), stand_in.or_else(|| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok())?))
        });
        let entries = decoded.chain(entries(plain).map(|(name, text)| (name.clone(), text.into()))).collect();
        // A login that is encrypted is as good as none.
        let is_login = self.credentials().contains(key) && self.values_sources().iter().all(|(one, _)| one != key);
        let data = Data { entries, encrypted: EncryptedFields::of(&body) };
        if !(is_login && data.entries.values().any(|bytes| str::from_utf8(bytes).is_ok_and(is_stand_in))) {
            self.found.insert(key.clone(), data);
        }
    }

    pub fn has(&self, key: &ObjectKey) -> bool {
        self.found.contains_key(key)
    }

    pub fn layers(&self) -> Result<Vec<Layer>> {
        layers::layers(&self.spec, &self.found, self.settings.sops_keys_for(&self.spec))
    }

    /// What is secret is added to `secrets`.
    pub fn values(&self, secrets: &Secrets) -> Result<MergedValues> {
        values::merge(&self.spec, &self.found, self.settings.sops_keys_for(&self.spec), secrets)
    }

    pub fn source(&self) -> ChartSource<'_> {
        match &self.spec.chart {
            spec if !spec.chart_content.is_empty() => ChartSource::Inline(&spec.chart_content),
            spec if request::is_local(&self.spec) => ChartSource::Local(&spec.chart),
            spec if spec.chart.contains(API_MARKER) => ChartSource::InCluster,
            _ => ChartSource::Remote,
        }
    }

    /// It has the credentials only if all of them are at hand, and the keys of `verify` only if those are.
    pub fn request(&self) -> Result<Request> {
        let request = match request::credentials(&self.spec).iter().flatten().all(|key| self.has(key)) {
            true => request::with_credentials(&self.spec, &self.found)?,
            false => request::without_credentials(&self.spec),
        };
        let request = self.settings.with_rights(&self.spec, request);
        match self.lacking_verify_secret() {
            Some(_) => Ok(request),
            None => Ok(Request { verify_keys: request::verify_keys(&self.spec, &self.found)?, ..request }),
        }
    }

    /// The Secret of `verify`, if it is not at hand.
    pub fn lacking_verify_secret(&self) -> Option<ObjectKey> {
        self.spec.verify_secret().filter(|key| !self.has(key))
    }

    /// Gives each object under `crds/` with the path of its file, unless those are skipped.
    pub fn crds(&self, chart: &Chart, values: &Values, each: impl FnMut(&str, Value)) -> Result<()> {
        match self.spec.options.crds {
            Some(CrdPolicy::Skip) => Ok(()),
            _ => render::for_each_crd(chart, values, each),
        }
    }

    /// As the first revision, or as the second if `is_upgrade`.
    pub fn render(
        &self,
        chart: &Chart,
        values: &Values,
        discovery: &Discovery,
        environment: &Environment,
        is_upgrade: bool,
    ) -> Result<Output> {
        if request::is_local(&self.spec) {
            refuse_encrypted_chart(&self.spec, chart)?;
        }
        render::render(
            chart,
            &RenderInput::new(&self.spec, values, 1 + u32::from(is_upgrade), is_upgrade),
            discovery,
            environment,
        )
    }

    pub fn source_map(
        &self,
        chart: &Chart,
        values: &Values,
        discovery: &Discovery,
        template: &str,
    ) -> Option<SourceMap> {
        render::source_map(
            chart,
            &RenderInput::new(&self.spec, values, 1, false),
            discovery,
            self.settings.max_steps,
            template,
        )
    }

    pub fn unused_values(
        &self,
        chart: &Chart,
        values: &Values,
        discovery: &Discovery,
        output: &str,
    ) -> Result<UnusedValues> {
        render::unused_values(
            chart,
            &RenderInput::new(&self.spec, values, 1, false),
            discovery,
            self.settings.max_steps,
            output,
        )
    }

    /// Fails if the release would not fit in the Secret that Helm keeps it in.
    pub fn check_size(&self, chart: &Chart, values: &Values, rendering: std::sync::Arc<Rendering>) -> Result<()> {
        let stored = StoredChart::new(&chart.release_json(values).map_err(Error::Render)?);
        let revision = Revision {
            location: self.spec.location.clone(),
            number: 1,
            input: InputDigests::default(),
            capabilities_used: Default::default(),
            rendering,
            first_deployed: String::new(),
            last_deployed: String::new(),
            description: String::new(),
            hook_runs: Vec::new(),
            cause: String::new(),
            source_revision: None,
        };
        match HelmRelease::new(&revision, &stored, status::DEPLOYED, "").excess_kibibytes() {
            Some(kibibytes) => Err(Error::TooLarge { kibibytes, kind: revision.location.kind().name }),
            None => Ok(()),
        }
    }

    /// How much becket may delete when the API server rejects one of this release's patches. `None` means nothing.
    pub fn scope_of_invalid_patch(&self) -> Option<Scope> {
        let (state, policy) =
            (ReleaseState::InvalidPatch { is_reinstalling: false }, self.settings.policy(&self.spec, Some(self.id())));
        match next_action(state, DesiredState::Unchanged, policy, Trigger::InputChanged) {
            Action::Reinstall => Some(Scope::Release),
            Action::Replace => Some(Scope::Rejected),
            _ => None,
        }
    }
}
