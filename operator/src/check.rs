//! `becket check`: what is wrong with a directory, found with no cluster.

use std::process::ExitCode;

use becket_chart::Randomness;
use becket_review::{Finding, Severity, check};
use becket_sops::Keys;
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::offline::{self, CANNOT_TELL, StandIn, exit_code};
use crate::operator_args::OperatorArgs;
use crate::sources;
use crate::terminal::{fail, print, print_json, printable};

#[derive(Args)]
pub struct Arguments {
    /// Exit 1 for warnings too
    #[arg(long)]
    strict: bool,
    /// How to print the findings
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    stand_in: StandIn,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
}

pub fn run(Arguments { strict, output, operator, stand_in }: Arguments) -> ExitCode {
    let mut settings = operator.into_settings(Keys::StandIns);
    let checked = stand_in.load(&settings).and_then(|snapshot| {
        let _trees = sources::fetch(&mut settings)?;
        let findings = check(&offline::render(&settings, &snapshot, None, Randomness::Fixed)?);
        report(&findings, output).map(|()| exit_code(&findings, strict))
    });
    checked.unwrap_or_else(|message| fail(&message, CANNOT_TELL))
}

fn report(findings: &[Finding], format: Format) -> Result<(), String> {
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let [errors, unknown, warnings] = [Severity::Error, Severity::Unknown, Severity::Warning].map(count);
    let line = match format {
        Format::Json => {
            return print_json(
                &json!({"errors": errors, "warnings": warnings, "unknown": unknown, "findings": findings}),
            );
        }
        Format::Text => |finding: &Finding| printable(finding),
        Format::Github => annotation,
    };
    let lines: String = findings.iter().map(|finding| line(finding) + "\n").collect();
    let unknown = if unknown == 0 { String::new() } else { format!(" Cannot tell: {unknown}.") };
    print(&format!("{lines}Errors: {errors}. Warnings: {warnings}.{unknown}\n")).map(drop)
}

/// A workflow command. Unescaped, a file's name or a chart's message could start another.
fn annotation(Finding { severity, place, message }: &Finding) -> String {
    let escape = |text: &str| printable(text).replace('%', "%25");
    let properties = place.as_ref().map(|place| {
        let file = escape(&place.file).replace(':', "%3A").replace(',', "%2C");
        format!(" file={file}{}", place.line.map(|line| format!(",line={line}")).unwrap_or_default())
    });
    let (level, start) = match severity {
        Severity::Error => ("error", ""),
        Severity::Unknown => ("error", "cannot tell: "),
        Severity::Warning => ("warning", ""),
        Severity::Note => ("notice", "not checked: "),
    };
    format!("::{level}{}::{start}{}", properties.unwrap_or_default(), escape(message))
}

#[cfg(test)]
mod tests {
    use becket_review::Place;

    use super::*;

    #[test]
    fn an_annotation_is_one_command_whatever_the_text() {
        let place = Some(Place { file: "a,b::c.yaml".into(), line: Some(3) });
        let finding = Finding { severity: Severity::Error, place, message: "5%0A\n::add-mask::x".into() };
        assert_eq!(annotation(&finding), "::error file=a%2Cb%3A%3Ac.yaml,line=3::5%250A ::add-mask::x");
    }
}
