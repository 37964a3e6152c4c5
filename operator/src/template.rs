//! `becket template`: the arguments and standard output of `helm template`.

mod compare;
mod error;
mod flags;
mod inputs;
mod output;
mod source;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use becket_chart::{Capabilities, Environment, Randomness, Release, Rendered};
use clap::{Arg, ArgAction, Args};
use kube::config::Kubeconfig;

use self::error::{Error, Result};
use self::inputs::Files;
use self::output::print;
use self::source::given;
use crate::terminal::remark;

#[derive(Args)]
#[command(args_override_self = true, mut_args = with_optional_value)]
#[command(override_usage = "becket template [OPTIONS] [NAME] CHART")]
pub struct Arguments {
    /// The release's name. If it is left out, release-name
    #[arg(value_name = "NAME")]
    name_or_chart: String,
    /// A directory, an archive, a URL, oci://..., a name in --repo, or REPOSITORY/NAME from `helm repo add`
    chart: Option<String>,
    /// Run helm with the same arguments and show where its output differs. Exits 0 if nowhere, 1 if somewhere
    #[arg(long, value_name = "HELM", num_args = 0..=1, require_equals = true, default_missing_value = "helm")]
    #[arg(conflicts_with = "output_dir")]
    compare: Option<OsString>,
    /// The release's namespace [default: that of the kubeconfig's context]
    #[arg(short, long, env = "HELM_NAMESPACE")]
    namespace: Option<String>,
    /// The kubeconfig, which is read only for its namespace
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, value_name = "NAME", env = "HELM_KUBECONTEXT")]
    kube_context: Option<String>,
    /// A template that gives the release's name
    #[arg(long, value_name = "TEMPLATE", conflicts_with = "chart")]
    name_template: Option<String>,
    /// Set .Release.IsUpgrade instead of .Release.IsInstall
    #[arg(long)]
    is_upgrade: bool,
    /// The version in .Capabilities.KubeVersion [default: v1.36.0]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// Additions to .Capabilities.APIVersions
    #[arg(short, long, value_name = "VERSIONS", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Ignore values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    /// The most work that the render may take
    #[arg(long, value_name = "COUNT", default_value_t = becket_chart::MAX_STEPS)]
    max_steps: u64,
    /// If a template's output is not valid YAML, print it
    #[arg(long)]
    debug: bool,
    #[command(flatten, next_help_heading = "Values")]
    values: inputs::Options,
    #[command(flatten, next_help_heading = "Output")]
    output: output::Options,
    #[command(flatten, next_help_heading = "Remote charts")]
    source: source::Options,
    #[command(flatten)]
    _other_flags: flags::HelmFlags,
}

/// Helm's switches may be written `--switch=false`.
fn with_optional_value(argument: Arg) -> Arg {
    match argument.get_action() {
        ArgAction::SetTrue => argument.num_args(0..=1).require_equals(true).value_name("BOOL"),
        _ => argument,
    }
}

pub fn run(arguments: Arguments) -> ExitCode {
    let mut files = Files::new(arguments.compare.is_some());
    let text = arguments.render(&mut files).and_then(|(release, rendered)| {
        // The process ends with this function, and freeing takes time.
        let rendered = Box::leak(Box::new(rendered));
        rendered.warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));
        arguments.output.text(&release, rendered)
    });
    let outcome = match (&arguments.compare, text) {
        (Some(helm), ours) => {
            return compare::run(helm, ours.map(|text| text.concat()), files.standard_input()).unwrap_or_else(
                |error| {
                    complain(&error);
                    ExitCode::from(2)
                },
            );
        }
        (None, Err(Error::Chart(error))) if arguments.debug => {
            print(&[becket_chart::manifest(error.invalid_output().as_slice())]).and(Err(error.into()))
        }
        (None, text) => text.and_then(|text| print(&text)),
    };
    outcome.inspect_err(complain).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The message may have several lines, and standard error may be a pipe that has closed.
fn complain(error: &Error) {
    let _ = writeln!(io::stderr(), "error: {error}");
}

impl Arguments {
    fn render(&self, files: &mut Files) -> Result<(Release, Rendered)> {
        let name = match (&self.chart, &self.name_template) {
            (Some(_), _) => self.name_or_chart.clone(),
            (None, Some(template)) => Release::name_from(template).map_err(|e| Error::at("--name-template", e))?,
            (None, None) => "release-name".into(),
        };
        let release = Release { name, namespace: self.namespace(), revision: 1, is_upgrade: self.is_upgrade };
        let mut capabilities = Capabilities::default();
        capabilities.api_versions.extend(self.api_versions.iter().cloned());
        if let Some(version) = given(&self.kube_version) {
            capabilities.kube_version = version.into();
        }
        let values = self.values.read(files)?;
        let chart = self.source.load(self.chart.as_ref().unwrap_or(&self.name_or_chart).trim())?;
        let chart = if self.skip_schema_validation { chart.skip_schema_validation() } else { chart };
        let environment = Environment::new(None, Randomness::System, Some(self.max_steps));
        let rendered = chart.skip_cleanup().render_in(&values, &release, &capabilities, &environment)?;
        Ok((release, rendered))
    }

    fn namespace(&self) -> String {
        let of_context = || {
            let config = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?;
            let name = given(&self.kube_context).or(config.current_context.as_deref())?;
            let context = config.contexts.iter().find(|context| context.name == name)?.context.as_ref()?;
            given(&context.namespace).map(String::from)
        };
        given(&self.namespace).map(String::from).or_else(of_context).unwrap_or_else(|| "default".into())
    }
}
