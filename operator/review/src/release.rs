//! Rendering one HelmChart, and saying where the input is at fault if that fails.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, mpsc};

use becket_api::CrdPolicy;
use becket_apply::manifest;
use becket_apply::redact::{MASK, Secrets, some_of};
use becket_chart::{Chart, Environment, Lookup, Randomness};
use becket_cluster::Discovery;
use becket_controller::Settings;
use becket_plan::json::descendants;
use becket_plan::{Identity, kinds};
use becket_release::{Error, Layer, MergedValues, OfflineRelease, Output};
use becket_store::{CapabilitiesUsed, Rendering};
use serde_json::Value;

use crate::chart_files::{ChartFiles, Failure};
use crate::finding::{Finding, NO_KEY, Place, Severity};
use crate::input::Input;
use crate::object::{Manifest, Role, Source};

/// A Secret also holds short words such as user names, and masking those would garble the other objects.
const SHORTEST_PASSWORD: usize = 8;

pub(crate) struct Release {
    pub input: Input,
    pub chart: Option<ChartFiles>,
    /// If its templates failed, how many API versions and kinds were known then.
    pub failed_with_kinds: Option<usize>,
    /// `None` if it could not be rendered, or is not becket's.
    pub rendered: Option<RenderedRelease>,
    pub findings: Vec<Finding>,
    /// What came from its values Secrets.
    pub secrets: Secrets,
}

pub(crate) struct RenderedRelease {
    pub chart_digest: [u8; 32],
    pub values: MergedValues,
    pub rendering: Arc<Rendering>,
    pub capabilities_used: CapabilitiesUsed,
    /// What is under `crds/`, the templates' objects in the order of installation, and then the hooks.
    pub objects: Vec<Rc<Manifest>>,
    pub has_lookups: bool,
    pub has_fixed_values: bool,
}

/// What each render of a site is given.
#[derive(Clone, Copy)]
pub(crate) struct Conditions {
    pub randomness: Randomness,
    pub max_steps: Option<u64>,
}

impl Release {
    pub fn unrendered(input: Input, findings: Vec<Finding>) -> Self {
        Self { input, chart: None, failed_with_kinds: None, rendered: None, findings, secrets: Secrets::default() }
    }

    /// Why the input cannot be rendered, as far as that shows without the chart. Empty if it can be.
    pub fn obstacles(input: &Input) -> Vec<Finding> {
        let release = match &input.release {
            Ok(release) => release,
            Err(error) => return vec![input.finding(Severity::Error, input.place_of_field(&error.to_string()), error)],
        };
        if release.is_unmanaged {
            return vec![input.finding(Severity::Note, None, "it is marked for another controller, or for none")];
        }
        let lacking =
            release.values_sources().into_iter().filter(|(key, is_optional)| !is_optional && !release.has(key));
        let finding = |(key, _)| {
            let message =
                format!("its values are in {key}, which no file holds; give a stand-in in a second --manifests");
            input.finding(Severity::Unknown, None, message)
        };
        lacking.map(finding).collect()
    }

    /// Adds the kinds that the release defines to `discovery`.
    pub fn render(
        input: Input,
        chart: Result<ChartFiles, Failure>,
        discovery: &mut Discovery,
        conditions: Conditions,
    ) -> Self {
        let mut release = Self::unrendered(input, Vec::new());
        match release.try_render(&chart, discovery, conditions) {
            Ok((rendered, findings)) => (release.rendered, release.findings) = (Some(rendered), findings),
            Err(findings) => release.findings = findings,
        }
        release.chart = chart.ok();
        release.failed_with_kinds =
            (release.chart.is_some() && release.rendered.is_none()).then(|| discovery.api_versions().len());
        release.findings.iter_mut().for_each(|finding| finding.message = release.secrets.hide(&finding.message));
        release
    }

    pub fn offline(&self) -> Option<&OfflineRelease> {
        self.input.release.as_ref().ok()
    }

    pub fn identity(&self) -> Identity {
        Identity::new(&self.input.owner, self.offline().map(|release| release.id().clone()))
    }

    pub fn chart_digest(&self) -> Option<[u8; 32]> {
        match &self.rendered {
            Some(rendered) => Some(rendered.chart_digest),
            None => Some(self.chart.as_ref()?.load().ok()?.digest()),
        }
    }

    /// The user's longer values that the release puts in a Secret, which are secret wherever else they land.
    pub fn values_in_secrets(&self) -> Secrets {
        let (of_objects, found) = (secrets_in(self.objects()), Secrets::default());
        let values = self.rendered.as_ref().map(|rendered| rendered.values.all.to_json()).unwrap_or_default();
        let is_secret = |text: &str| text.len() >= SHORTEST_PASSWORD && of_objects.hide(text) == MASK;
        let secret = descendants(&values).filter(|(_, value)| value.as_str().is_some_and(is_secret));
        secret.for_each(|(_, value)| found.add_values(value));
        found
    }

    /// A chart may have hooks only under `.Release.IsUpgrade`. With no `lookup` to find their passwords, some then fail.
    pub fn as_upgrade(&self, settings: &Settings, discovery: &Discovery) -> Option<Rendering> {
        let (chart, values) = (self.chart.as_ref()?.load().ok()?, &self.rendered.as_ref()?.values);
        let environment = Environment::new(None, Randomness::Fixed, settings.release.max_steps);
        Some(self.offline()?.render(&chart, &values.all, discovery, &environment, true).ok()?.rendering)
    }

    pub fn objects(&self) -> &[Rc<Manifest>] {
        self.rendered.as_ref().map_or(&[], |rendered| &rendered.objects)
    }

    fn try_render(
        &self,
        files: &Result<ChartFiles, Failure>,
        discovery: &mut Discovery,
        Conditions { randomness, max_steps }: Conditions,
    ) -> Result<(RenderedRelease, Vec<Finding>), Vec<Finding>> {
        let (input, Some(release)) = (&self.input, self.offline()) else { return Err(Vec::new()) };
        let about_chart =
            |(severity, cause): Failure| vec![input.finding(severity, input.place_of_field("chart"), cause)];
        let values = release.values(&self.secrets).map_err(|error| vec![self.fault_in_values(release, &error)])?;
        let files = files.as_ref().map_err(|failure| about_chart(failure.clone()))?;
        let chart = files.load().map_err(|error| about_chart((Severity::Error, error.to_string())))?;

        let ((asker, questions), mut objects) = (mpsc::channel(), Vec::new());
        let environment = Environment::new(Some(recording(asker)), randomness, max_steps);
        let output = self.render_objects(release, &chart, &values, discovery, &environment, &mut objects);
        let questions: BTreeSet<_> = questions.try_iter().collect();
        let lookups = (!questions.is_empty())
            .then(|| format!("`lookup` found nothing, as only a cluster knows {}", some_of(&questions)));
        let Output { rendering, capabilities_used, warnings, has_fixed_values } = output.map_err(|error| {
            // A template that fails after a `lookup` may have needed the answer.
            let doubt =
                lookups.as_ref().filter(|_| matches!(&error, Error::Render(cause) if cause.invalid_output().is_none()));
            let has_stand_ins = values.layers.iter().any(Layer::has_stand_ins);
            let weigh = |fault: Finding| match doubt {
                _ if has_stand_ins => {
                    let message = format!("{}; the cause may be that values are encrypted, so {NO_KEY}", fault.message);
                    Finding::new(Severity::Note, fault.place, message)
                }
                Some(lookups) => Finding::new(Severity::Unknown, fault.place, format!("{}; {lookups}", fault.message)),
                None => fault,
            };
            self.faults_in_render(files, &values, &error).into_iter().map(weigh).collect::<Vec<_>>()
        })?;
        let absent = release.values_sources().into_iter().filter(|(key, _)| !release.has(key));
        let unverified = release.lacking_verify_secret().map(|key| format!("its signature, as no file holds {key}"));
        let notes = absent.map(|(key, _)| format!("it is rendered without {key}, which no file holds"));
        let notes = notes.chain(unverified).chain(lookups.clone());
        let findings =
            notes.map(|note| (Severity::Note, note)).chain(warnings.into_iter().map(|one| (Severity::Warning, one)));
        let findings = findings.map(|(severity, message)| input.finding(severity, None, message)).collect();
        let (rendering, has_lookups) = (Arc::new(rendering), lookups.is_some());
        Ok((
            RenderedRelease {
                chart_digest: chart.digest(),
                values,
                rendering,
                capabilities_used,
                objects,
                has_lookups,
                has_fixed_values,
            },
            findings,
        ))
    }

    fn render_objects(
        &self,
        release: &OfflineRelease,
        chart: &Chart,
        values: &MergedValues,
        discovery: &mut Discovery,
        environment: &Environment,
        objects: &mut Vec<Rc<Manifest>>,
    ) -> Result<Output, Error> {
        let mut add = |discovery: &mut Discovery, path: &str, body: Value, role| {
            if body["kind"] == kinds::CRD {
                discovery.add_defined(&body);
            }
            let source = Source::Chart(path.into());
            objects.push(Manifest::new(&body, &release.id().namespace, role, source));
        };
        let shipped = if release.options().crds == Some(CrdPolicy::Upgrade) { Role::Owned } else { Role::Shipped };
        release.crds(chart, &values.all, |path, body| add(discovery, path, body, shipped.clone()))?;
        let output = release.render(chart, &values.all, discovery, environment, false)?;

        let templates =
            becket_chart::documents_of(&output.rendering.manifest).map(|(path, text)| (path, text, Role::Owned));
        let hooks = output
            .rendering
            .hooks
            .iter()
            .filter(|hook| hook.events != ["test"] || release.options().test == Some(true));
        for (path, text, role) in
            templates.chain(hooks.map(|hook| (&*hook.path, &*hook.manifest, Role::Hook(hook.events.clone()))))
        {
            let text = format!("{text}\n");
            let bodies = manifest::parse(&text).map_err(|cause| Error::InvalidOutput(format!("{path}: {cause}")))?;
            bodies.into_iter().for_each(|body| add(discovery, path, body, role.clone()));
        }
        Ok(output)
    }

    /// The message starts with the layer's name, and then perhaps with a line of the layer's text.
    fn fault_in_values(&self, release: &OfflineRelease, error: &Error) -> Finding {
        let message = error.to_string();
        let place = release.layers().unwrap_or_default().iter().find_map(|layer| {
            let cause = message.strip_prefix(&layer.name)?.strip_prefix(": ")?;
            let line = cause.strip_prefix("line ").and_then(|rest| rest.split([',', ':']).next()?.parse().ok());
            self.input.place_in(layer, &layer.field, line)
        });
        self.input.finding(Severity::Error, place, message)
    }

    /// One for each value that the chart's schema has refused, or else one for the whole.
    fn faults_in_render(&self, files: &ChartFiles, values: &MergedValues, error: &Error) -> Vec<Finding> {
        let (input, message) = (&self.input, error.to_string());
        let (headline, details) = message.split_once("\n  .Values").unwrap_or((&message, ""));
        let refused = format!(".Values{details}");
        let of_value = |line: &str| {
            let place =
                values.origin_of_refusal(line).and_then(|origin| input.place_of_value(origin.layer, &origin.path));
            input.finding(Severity::Error, place, format!("{headline}: {}", line.trim()))
        };
        if !details.is_empty() {
            return refused.lines().map(of_value).collect();
        }
        let mut parts = message.split([':', ',']);
        let template = parts.next().and_then(|path| files.file_of(path));
        let place = template.map(|file| Place::new(&file, parts.next().and_then(|line| line.parse().ok())));
        vec![input.finding(Severity::Error, place.or_else(|| input.place_of_field(&message)), &message)]
    }
}

/// The values of those of the objects that are Secrets, and of the fields that were encrypted.
pub(crate) fn secrets_in(objects: &[Rc<Manifest>]) -> Secrets {
    let secrets = Secrets::default();
    let has_secrets = |object: &&Rc<Manifest>| object.is("", "Secret") || object.has_encrypted_fields();
    objects.iter().filter(has_secrets).for_each(|object| secrets.add_object(&object.body()));
    secrets
}

/// Finds nothing, and says what was asked for.
fn recording(questions: mpsc::Sender<String>) -> Lookup {
    Box::new(move |_, kind, namespace, name| {
        let place: Vec<_> =
            [namespace, if name.is_empty() { "*" } else { name }].into_iter().filter(|part| !part.is_empty()).collect();
        // The receiver outlives the render.
        let _ = questions.send(format!("{kind} {}", place.join("/")));
        Ok(Value::Null)
    })
}
