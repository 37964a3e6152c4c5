//! Runs a chart's templates.

mod capabilities;
mod context;
mod environment;
mod files;
mod functions;
mod host;
mod release;
mod source_map;
mod toml;

use std::collections::HashSet;
use std::rc::Rc;

use becket_gotemplate::{Budget, Engine, SourceLine};
use becket_sprig::Fixed;

pub use self::capabilities::Capabilities;
use self::capabilities::KubeVersion;
use self::context::{Template, Templates};
pub use self::environment::{Environment, Randomness};
use self::host::Host;
pub use self::host::{Asked, Lookup};
pub use self::release::Release;
pub use self::source_map::SourceMap;
use crate::chart::Chart;
use crate::documents::{Hook, Sorter};
use crate::error::{Error, MAX_WARNINGS, Result};
use crate::file::{File, base_name};
use crate::footprint::Footprint;
use crate::manifest::Document;
use crate::metadata::satisfies;
use crate::schema;
use crate::subcharts::{self, Coalescer, Instance};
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
    /// A template took something from [`Randomness::Fixed`].
    pub has_fixed_values: bool,
}

impl Rendered {
    pub(crate) fn has_same_output(&self, other: &Self) -> bool {
        (&self.documents, &self.hooks, &self.crds, &self.notes)
            == (&other.documents, &other.hooks, &other.crds, &other.notes)
    }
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
        self.render_in(values, release, capabilities, &Environment::new(lookup, Randomness::System, None))
    }

    /// As `render`, with more choices.
    pub fn render_in(
        &self,
        values: &Values,
        release: &Release,
        capabilities: &Capabilities,
        environment: &Environment,
    ) -> Result<Rendered> {
        let input = Input { values, release, capabilities, environment };
        self.render_all(input, self.checks_schemas).map_err(|error| {
            let Some(Document { path, .. }) = error.invalid_output() else { return error };
            let source_of =
                |line| self.source_map(values, release, capabilities, environment, &path)?.trace.source_of(line);
            match error.output_line.and_then(source_of) {
                Some(SourceLine { template, line, .. }) if template == path => {
                    error.within(format_args!("{path}:{line}"))
                }
                Some(SourceLine { template, line, .. }) => {
                    error.within(format_args!("{template}:{line}, included from {path}"))
                }
                None => error.within(path),
            }
        })
    }

    /// For trying out values that a schema might refuse.
    pub(crate) fn render_unchecked(
        &self,
        values: &Values,
        release: &Release,
        capabilities: &Capabilities,
        environment: &Environment,
    ) -> Result<Rendered> {
        self.render_all(Input { values, release, capabilities, environment }, false)
    }

    /// Renders again, and notes where the output of one template comes from. `None` if that template does not run.
    pub fn source_map(
        &self,
        values: &Values,
        release: &Release,
        capabilities: &Capabilities,
        environment: &Environment,
        template: &str,
    ) -> Option<SourceMap> {
        let input = Input { values, release, capabilities, environment };
        let engine = input.engine().with_trace();
        let (_, templates) = self.prepare(&engine, input, false, &mut Vec::new()).ok()?;
        // Each template may change the values for those after it.
        for (path, one) in templates.iter().filter(|(path, _)| has_output(path)) {
            let (output, trace) = (run(&engine, release, path, one).ok()?, engine.take_trace());
            if path == template {
                return Some(SourceMap { output: String::from_utf8(output).ok()?, trace });
            }
        }
        None
    }

    fn render_all(&self, input: Input<'_>, checks_schemas: bool) -> Result<Rendered> {
        let mut warnings = Vec::from_iter(self.root.metadata.deprecated.then(|| "this chart is deprecated".to_owned()));
        let (engine, mut footprint) = (input.engine(), Footprint::default());
        footprint.add_files(self.root.own_bytes())?;
        footprint.add_text(input.values.bytes())?;
        let (root, templates) = self.prepare(&engine, input, checks_schemas, &mut warnings)?;

        let notes_path = format!("{}/templates/NOTES.txt", self.name());
        let (mut sorter, mut notes, mut sorted) = (Sorter::new(engine.budget(), footprint), String::new(), Ok(()));
        for (path, template) in templates.iter().filter(|(path, _)| has_output(path)) {
            let output = run(&engine, input.release, path, template)?;
            sorter.footprint.add_text(output.len())?;
            if *path == notes_path {
                notes = String::from_utf8_lossy(&output).into_owned();
            } else if !path.ends_with("NOTES.txt") && sorted.is_ok() {
                let text = str::from_utf8(&output).map_err(|_| Error::new("the output is not UTF-8").within(path))?;
                sorted = sorter.add_file(path, text, &mut warnings).map_err(|error| error.in_output(path, text));
            }
            // Invalid YAML is often due to a missing value, for which a later template has the better message.
            if sorted.as_ref().is_err_and(|error| error.output_line.is_none()) {
                break;
            }
        }
        sorted?;
        let footprint = sorter.footprint.bytes();
        let (documents, hooks) = sorter.finish();
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.len() < MAX_WARNINGS && seen.insert(warning.clone()));
        let warnings = warnings.iter().map(|warning| warning.replace(char::is_control, " ")).collect();
        let crds = root.crds(engine.budget())?;
        let asked = engine.host::<Host>().map(|host| host.questions.take()).unwrap_or_default().finish();
        let has_fixed_values = engine.host::<Fixed>().is_some_and(Fixed::is_used);
        if !self.cleans_up {
            std::mem::forget((engine, templates, root));
        }
        Ok(Rendered { documents, hooks, crds, notes, asked, warnings, footprint, has_fixed_values })
    }

    /// Chooses the subcharts, completes the values and parses the templates, which it returns in the order to run them.
    fn prepare(
        &self,
        engine: &Engine,
        Input { values, release, capabilities, .. }: Input<'_>,
        checks_schemas: bool,
        warnings: &mut Vec<String>,
    ) -> Result<(Instance<'_>, Vec<(String, Template)>)> {
        release.check_name()?;
        let kube_version = KubeVersion::parse(&capabilities.kube_version)?;
        let wanted = &self.root.metadata.kube_version;
        if !wanted.is_empty() && !satisfies(kube_version.without_suffix(), wanted) {
            let found = &capabilities.kube_version;
            return Err(Error::new(format_args!("the chart requires kubeVersion {wanted}, and Kubernetes is {found}")));
        }
        let root = subcharts::resolve(&self.root, values, engine.budget(), warnings)?;
        let values = values.to_map();
        let mut coalescer = Coalescer::new(engine.budget());
        coalescer.complete(&root, &values)?;
        warnings.append(&mut coalescer.warnings);
        if checks_schemas {
            schema::check_values(&root, &values, engine.budget(), warnings)?;
        }
        let questions = engine.host::<Host>().map(|host| host.questions.clone()).unwrap_or_default();
        let capabilities = capabilities.to_value(kube_version, questions);
        let templates = Templates::gather(&root, values, release, capabilities, engine.budget())?.in_order();
        for (path, template) in &templates {
            engine.parse(path, &template.source)?;
        }
        Ok((root, templates))
    }
}

#[derive(Clone, Copy)]
struct Input<'a> {
    values: &'a Values,
    release: &'a Release,
    capabilities: &'a Capabilities,
    environment: &'a Environment,
}

impl Input<'_> {
    fn engine(self) -> Engine {
        let engine = Engine::new(&[becket_sprig::LIBRARIES, &[functions::HELM]].concat(), self.environment.limits())
            .with_host(Host { lookup: self.environment.lookup.clone(), questions: Rc::default() });
        match self.environment.randomness {
            Randomness::System => engine,
            Randomness::Fixed => engine.with_host(Fixed::default()),
        }
    }
}

fn has_output(path: &str) -> bool {
    !base_name(path).starts_with('_')
}

fn run(engine: &Engine, release: &Release, path: &str, template: &Template) -> Result<Vec<u8>> {
    if let Some(fixed) = engine.host::<Fixed>() {
        fixed.restart(&[&release.namespace, &release.name, path]);
    }
    Ok(functions::cut_no_value(engine.render(path, &template.context(path))?))
}
