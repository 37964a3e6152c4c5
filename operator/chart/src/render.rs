//! Runs a chart's templates.

mod capabilities;
mod context;
mod files;
mod functions;
mod host;
mod release;
mod toml;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use becket_gotemplate::{Budget, Engine, Limits};

pub use self::capabilities::Capabilities;
use self::capabilities::KubeVersion;
use self::context::Templates;
pub use self::host::{Asked, Lookup};
use self::host::{Host, Questions};
pub use self::release::Release;
use crate::chart::Chart;
use crate::documents::{Hook, Sorter};
use crate::error::{Error, MAX_WARNINGS, Result};
use crate::file::{File, base_name};
use crate::footprint::Footprint;
use crate::manifest::Document;
use crate::metadata::satisfies;
use crate::schema;
use crate::subcharts::{self, Coalescer};
use crate::values::Values;

/// A chart's output.
#[derive(Debug, Clone, Default)]
pub struct Rendered {
    /// In the order of installation.
    pub documents: Vec<Document>,
    /// By kind, as Helm stores them.
    pub hooks: Vec<Hook>,
    /// What [`Chart::crds`] gives.
    pub crds: Vec<File>,
    pub notes: String,
    pub asked: Asked,
    pub warnings: Vec<String>,
    /// About the memory, in bytes, that it takes to store and apply this release, apart from `crds/`.
    pub footprint: usize,
}

impl Chart {
    /// The files under `crds/` of the chart and of the subcharts that the values enable.
    pub fn crds(&self, values: &Values) -> Result<Vec<File>> {
        if !self.root.any(&|package| package.files.iter().any(|file| file.path.starts_with("crds/"))) {
            return Ok(Vec::new());
        }
        let budget = Budget::default();
        subcharts::resolve(&self.root, values, &budget, &mut Vec::new())?.crds(&budget)
    }

    /// Renders the chart. With no `lookup`, that function finds nothing, as in `helm template`.
    pub fn render(
        &self,
        values: &Values,
        release: &Release,
        capabilities: &Capabilities,
        lookup: Option<Lookup>,
    ) -> Result<Rendered> {
        release.check_name()?;
        let kube_version = KubeVersion::parse(&capabilities.kube_version)?;
        let wanted = &self.root.metadata.kube_version;
        if !wanted.is_empty() && !satisfies(kube_version.without_suffix(), wanted) {
            let found = &capabilities.kube_version;
            return Err(Error::new(format_args!("the chart requires kubeVersion {wanted}, and Kubernetes is {found}")));
        }
        let mut warnings = Vec::from_iter(self.root.metadata.deprecated.then(|| "this chart is deprecated".to_owned()));
        let questions = Rc::new(RefCell::new(Questions::default()));
        let engine = Engine::new(&[becket_sprig::LIBRARIES, &[functions::HELM]].concat(), Limits::default())
            .with_host(Host { lookup, questions: questions.clone() });

        let mut footprint = Footprint::default();
        footprint.add_files(self.root.own_bytes())?;
        footprint.add_text(values.bytes())?;

        let root = subcharts::resolve(&self.root, values, engine.budget(), &mut warnings)?;
        let values = values.to_map();
        let mut coalescer = Coalescer::new(engine.budget());
        coalescer.complete(&root, &values)?;
        warnings.append(&mut coalescer.warnings);
        if self.checks_schemas {
            schema::check_values(&root, &values, engine.budget(), &mut warnings)?;
        }
        let capabilities = capabilities.to_value(kube_version, questions.clone());
        let templates = Templates::gather(&root, values, release, capabilities, engine.budget())?.in_order();
        for (path, template) in &templates {
            engine.parse(path, &template.source)?;
        }

        let notes_path = format!("{}/templates/NOTES.txt", self.name());
        let (mut sorter, mut notes) = (Sorter::new(engine.budget(), footprint), String::new());
        for (path, template) in templates.iter().filter(|(path, _)| !base_name(path).starts_with('_')) {
            let output = functions::cut_no_value(engine.render(path, &template.context(path))?);
            sorter.footprint.add_text(output.len())?;
            if *path == notes_path {
                notes = String::from_utf8_lossy(&output).into_owned();
            } else if !path.ends_with("NOTES.txt") {
                let text = str::from_utf8(&output).map_err(|_| Error::new("the output is not UTF-8").within(path))?;
                sorter.add_file(path, text, &mut warnings).map_err(|error| error.in_output(path, text))?;
            }
        }
        let footprint = sorter.footprint.bytes();
        let (documents, hooks) = sorter.finish();
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.len() < MAX_WARNINGS && seen.insert(warning.clone()));
        let warnings = warnings.iter().map(|warning| warning.replace(char::is_control, " ")).collect();
        let crds = root.crds(engine.budget())?;
        if !self.cleans_up {
            std::mem::forget((engine, templates, root));
        }
        Ok(Rendered { documents, hooks, crds, notes, asked: questions.take().finish(), warnings, footprint })
    }
}
