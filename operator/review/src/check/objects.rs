//! Each object against its schema, with the line that is to be corrected.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use becket_chart::{Chart, SourceLine, SourceMap};
use becket_plan::json::at_path;
use becket_plan::{DriftPolicy, Owner};
use becket_sops::is_stand_in;
use serde_json::Value;

use crate::finding::{Finding, Place, Severity};
use crate::object::{Manifest, Role, Source};
use crate::release::{Release, secrets_in};
use crate::schemas::{Schemas, Verdict};
use crate::site::Site;

/// For one release. Each takes a render.
const MOST_TEMPLATES_TRACED: usize = 50;

/// The kinds for which there is no schema are added to `unknown_kinds`.
pub(crate) fn faults_of(
    site: &Site<'_>,
    schemas: &Schemas<'_>,
    owner: &Owner,
    objects: &[Rc<Manifest>],
    unknown_kinds: &mut BTreeSet<String>,
) -> Vec<Finding> {
    let (mut findings, mut templates) = (Vec::new(), Templates { site, chart: None, maps: HashMap::new() });
    for manifest in objects {
        let (body, key) = (manifest.body(), manifest.key(&site.discovery));
        let mut faults = match schemas.validate(&body, &site.discovery) {
            Verdict::Checked(faults) => faults.into_iter().map(|fault| (fault.to_string(), fault.path)).collect(),
            Verdict::NotServed(cause) => vec![(cause, vec!["apiVersion".into()])],
            Verdict::NoSchema => {
                unknown_kinds.insert(format!("{} in {}", key.kind, manifest.api_version));
                Vec::new()
            }
        };
        if manifest.role == Role::Owned {
            let in_metadata = |field: &str| vec!["metadata".into(), field.into()];
            faults.extend(key.name.is_empty().then(|| ("it has no name".into(), in_metadata("name"))));
            faults.extend(DriftPolicy::check_annotations(&body).err().map(|cause| (cause, in_metadata("annotations"))));
        }
        // A stand-in has the type of its value, but not the form.
        faults.retain(|(_, field)| !at_path(&body, field).and_then(Value::as_str).is_some_and(is_stand_in));
        for (cause, field) in faults {
            findings.push(match (&manifest.source, site.releases.get(owner)) {
                (Source::Chart(template), Some(release)) => {
                    templates.finding(release, template, &body, &field, &format!("{key}: {cause}"))
                }
                _ => {
                    let cause = secrets_in(std::slice::from_ref(manifest)).hide(&cause);
                    Finding::new(Severity::Error, manifest.place(&field, None), format!("{key}: {cause}"))
                }
            });
        }
    }
    findings
}

/// The source maps of one release's templates, which are made as they are needed.
struct Templates<'a> {
    site: &'a Site<'a>,
    chart: Option<Chart>,
    maps: HashMap<String, Option<SourceMap>>,
}

impl Templates<'_> {
    /// It points at the value that is at fault, or else at a local chart's template, or else at the HelmChart.
    fn finding(&mut self, release: &Release, template: &str, body: &Value, field: &[String], message: &str) -> Finding {
        let file_of = |path: &str| release.chart.as_ref()?.file_of(path);
        let Some((source, rendered)) = self.find(release, template, body, field).zip(release.rendered.as_ref()) else {
            let place = file_of(template).map(|file| Place::new(&file, None));
            return release.input.finding(
                Severity::Error,
                place,
                format!("{template}: {}", release.secrets.hide(message)),
            );
        };
        let origin = rendered.values.origin_of_field(body, field, &source);
        let of_value = origin.as_ref().and_then(|origin| release.input.place_of_value(origin.layer, &origin.path));
        let of_template = || Some(Place::new(&file_of(&source.template)?, Some(source.line)));
        let value = origin.map(|origin| format!(" (from the value {})", origin.path.join("."))).unwrap_or_default();
        let message = format!("{}:{}: {}{value}", source.template, source.line, release.secrets.hide(message));
        release.input.finding(Severity::Error, of_value.or_else(of_template), message)
    }

    fn find(&mut self, release: &Release, template: &str, body: &Value, field: &[String]) -> Option<SourceLine> {
        if !self.maps.contains_key(template) && self.maps.len() < MOST_TEMPLATES_TRACED {
            self.chart = self.chart.take().or_else(|| release.chart.as_ref()?.load().ok());
            let map = release.offline()?.source_map(
                self.chart.as_ref()?,
                &release.rendered.as_ref()?.values.all,
                &self.site.discovery,
                template,
            );
            self.maps.insert(template.into(), map);
        }
        let (kind, name) = (body["kind"].as_str()?, body["metadata"]["name"].as_str().unwrap_or_default());
        self.maps.get(template)?.as_ref()?.find(kind, name, field)
    }
}
