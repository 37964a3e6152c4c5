//! `becket images`: every image that a directory's objects name, found with no cluster.

use std::process::ExitCode;

use becket_chart::Randomness;
use becket_review::{Severity, images};
use becket_sops::Keys;
use clap::Args;

use crate::offline::{self, CANNOT_TELL, StandIn, exit_code};
use crate::operator_args::OperatorArgs;
use crate::sources;
use crate::terminal::{fail, print, remark};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    stand_in: StandIn,
}

pub fn run(Arguments { operator, stand_in }: Arguments) -> ExitCode {
    let mut settings = operator.into_settings(Keys::StandIns);
    let listed = stand_in.load(&settings).and_then(|snapshot| {
        let _trees = sources::fetch(&mut settings)?;
        let site = offline::render(&settings, &snapshot, None, Randomness::Fixed)?;
        print(&images(&site).into_iter().map(|image| image + "\n").collect::<String>())?;
        // Each of the others may mean that an image is missing from the list.
        let findings = site.findings();
        findings.iter().filter(|finding| finding.severity != Severity::Warning).for_each(remark);
        Ok(exit_code(&findings, false))
    });
    listed.unwrap_or_else(|message| fail(&message, CANNOT_TELL))
}
