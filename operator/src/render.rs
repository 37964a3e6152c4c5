//! `becket render`: every object that `run` would apply, made with no cluster.

mod output_dir;

use std::path::PathBuf;
use std::process::ExitCode;

use becket_apply::redact::some_of;
use becket_chart::Randomness;
use becket_review::{Printed, Site};
use becket_sops::Keys;
use clap::Args;

use self::output_dir::OutputDir;
use crate::offline::{self, CANNOT_TELL, StandIn, exit_code};
use crate::operator_args::OperatorArgs;
use crate::sources;
use crate::terminal::{fail, print, printable, remark};

#[derive(Args)]
pub struct Arguments {
    /// Write a file for each object, and remove those that an earlier render wrote and this one lacks
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Print secret values, and generate real passwords and keys in place of fixed stand-ins
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    stand_in: StandIn,
}

pub fn run(Arguments { output_dir, show_secrets, operator, stand_in }: Arguments) -> ExitCode {
    let mut settings = operator.into_settings(Keys::StandIns);
    // Someone may apply output that has its secrets, so its passwords must not be predictable.
    let randomness = if show_secrets { Randomness::System } else { Randomness::Fixed };
    let rendered = stand_in.load(&settings).and_then(|snapshot| {
        let _trees = sources::fetch(&mut settings)?;
        let output_dir = output_dir.map(|path| OutputDir::open(path, &settings.manifests.directories)).transpose()?;
        let site = offline::render(&settings, &snapshot, None, randomness)?;
        let (findings, generating) = (site.findings(), site.generating_releases());
        let code = exit_code(&findings, false);
        write(&site, output_dir, show_secrets, code == ExitCode::SUCCESS)?;
        findings.iter().for_each(remark);
        if !generating.is_empty() {
            remark(format!("note: generated values are fixed stand-ins in {}", some_of(generating)));
        }
        Ok(code)
    });
    rendered.unwrap_or_else(|message| fail(&message, CANNOT_TELL))
}

fn write(site: &Site<'_>, output_dir: Option<OutputDir>, shows_secrets: bool, is_whole: bool) -> Result<(), String> {
    let text = |Printed { owner, source, body, .. }: &Printed| {
        format!("---\n# {}: {}\n{}", printable(owner), printable(source), becket_yaml::write_json(body))
    };
    let Some(mut directory) = output_dir else {
        return site.for_each_object(shows_secrets, |object| print(&text(&object)).map(drop));
    };
    site.for_each_object(shows_secrets, |object| directory.write(&object, &text(&object), shows_secrets))?;
    directory.finish(is_whole)
}
