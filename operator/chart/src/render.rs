//! Runs a chart's templates.

mod capabilities;
mod context;
mod files;
mod functions;
mod toml;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use becket_gotemplate::{Budget, Engine, Limits, Value};

pub use self::capabilities::{Asked, Capabilities};
use self::capabilities::{KubeVersion, Questions};
use self::context::Templates;
use crate::chart::{Chart, File};
use crate::documents::{Document, Hook, Sorter};
use crate::error::{Error, Result};
use crate::load::base_name;
use crate::metadata::satisfies;
use crate::schema;
use crate::subcharts::{Coalescer, Instance};
use crate::values::Values;

const MAX_RELEASE_NAME: usize = 53;
pub(crate) const MAX_WARNINGS: usize = 100;

/// What templates see as `.Release`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_upgrade: bool,
}

/// Answers `lookup` for an API version, kind, namespace and name: the object, the list if the name is empty, and
/// null or an empty object if there is none.
pub type Lookup = Box<dyn Fn(&str, &str, &str, &str) -> std::result::Result<serde_json::Value, String> + Send>;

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
}

/// What functions and methods reach through the engine.
struct Host {
    lookup: Option<Lookup>,
    questions: Rc<RefCell<Questions>>,
}

impl Chart {
    /// The files under `crds/` of the chart and of the subcharts that the values enable.
    pub fn crds(&self, values: &Values) -> Result<Vec<File>> {
        if !self.root.any(&|package| package.files.iter().any(|file| file.path.starts_with("crds/"))) {
            return Ok(Vec::new());
        }
        let budget = Budget::default();
        Instance::resolve(&self.root, values, &budget, &mut Vec::new())?.crds(&budget)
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

        let root = Instance::resolve(&self.root, values, engine.budget(), &mut warnings)?;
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
        let (mut sorter, mut notes) = (Sorter::new(engine.budget()), String::new());
        for (path, template) in templates.iter().filter(|(path, _)| !base_name(path).starts_with('_')) {
            let output = functions::cut_no_value(engine.render(path, &template.context(path))?);
            if *path == notes_path {
                notes = String::from_utf8_lossy(&output).into_owned();
            } else if !path.ends_with("NOTES.txt") {
                let text = str::from_utf8(&output).map_err(|_| Error::new("the output is not UTF-8").within(path))?;
                sorter.add_file(path, text, &mut warnings).map_err(|error| error.in_output(path, text))?;
            }
        }
        let (documents, hooks) = sorter.finish();
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.len() < MAX_WARNINGS && seen.insert(warning.clone()));
        let warnings = warnings.iter().map(|warning| warning.replace(char::is_control, " ")).collect();
        let crds = root.crds(engine.budget())?;
        if !self.cleans_up {
            std::mem::forget((engine, templates, root));
        }
        Ok(Rendered { documents, hooks, crds, notes, asked: questions.take().finish(), warnings })
    }
}

impl Release {
    /// The name that a template with Sprig's functions gives, as for `--name-template`.
    pub fn name_from(template: &str) -> Result<String> {
        let name = Engine::new(becket_sprig::LIBRARIES, Limits::default()).evaluate(&template.into(), &Value::Nil)?;
        Ok(String::from_utf8_lossy(&name).into_owned())
    }

    fn check_name(&self) -> Result<()> {
        let is_label = |label: &str| {
            label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
                && !label.is_empty()
                && label.trim_matches('-') == label
        };
        if self.name.len() <= MAX_RELEASE_NAME && self.name.split('.').all(is_label) {
            return Ok(());
        }
        Err(Error::new(format_args!(
            "the release name {:?} is invalid: use at most {MAX_RELEASE_NAME} lower-case letters, digits, - and ., \
             with a letter or digit at each end",
            self.name
        )))
    }
}
