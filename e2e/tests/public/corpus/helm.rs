//! Finds an install and an upgrade of a chart that helm 4 can carry out on the test cluster.

use becket_e2e::*;

use super::snapshot::{Baseline, Snapshot};
use crate::{entries, file_name, read, read_text, shared};

const INSTALL: &str = "install";
const UPGRADE: &str = "upgrade --reset-values";

/// A chart's archive and the values to give it.
#[derive(Clone)]
pub struct Input {
    pub label: String,
    pub archive: Vec<u8>,
    pub values: String,
}

pub struct Case {
    pub install: Input,
    pub upgrade: Input,
}

fn run(t: &Test, helm: &Helm, verb: &str, input: &Input) -> Output {
    let (archive, values) = (t.write("chart.tgz", &input.archive), t.write("values.yaml", &input.values));
    // The server validates all the same, and building its OpenAPI document is dearer than most installs.
    helm.try_run(&format!("{verb} demo {archive} --values {values} --disable-openapi-validation"))
}

fn try_helm(t: &Test, verb: &str, input: &Input) -> Output {
    run(t, &t.helm4(), verb, input)
}

/// Installs with the first of the chart's values that give any object. Else returns helm's errors.
pub fn install_any(t: &Test, helm: &Helm, baseline: &mut Baseline, chart: &str) -> Result<Input, String> {
    let mut errors = String::new();
    for input in inputs(chart) {
        loop {
            let output = run(t, helm, INSTALL, &input);
            if output.code == 0 && !baseline.snapshot().is_empty() {
                return Ok(input);
            }
            if !provide_missing_kinds(t, baseline, &output.stderr) {
                errors += &format!("\n{}: {:.400}", input.label, output.stderr.trim());
                break baseline.restore();
            }
        }
    }
    Err(errors)
}

/// The defaults, and then each of the chart's values files.
pub fn inputs(chart: &str) -> Vec<Input> {
    let archive = read(&shared(&format!("charts/{chart}/chart.tgz")));
    let input = |label: &str, values| Input { label: label.to_owned(), archive: archive.clone(), values };
    let files = entries(&shared(&format!("charts/{chart}/values")));
    let from_files = files.iter().map(|path| input(file_name(path), read_text(path)));
    [input("the defaults", String::new())].into_iter().chain(from_files).collect()
}

/// From the boldest to the mildest: a new version with other values, the same values, and only a new description.
fn upgrades(install: &Input, all: &[Input]) -> Vec<Input> {
    let chart = Chart::from_archive(&install.archive);
    let newer = chart.clone().version("999.0.0").archive();
    let others = all[1..].iter().filter(|input| input.label != install.label).take(3);
    let mut upgrades: Vec<_> = others.chain([install]).map(|i| Input { archive: newer.clone(), ..i.clone() }).collect();
    let archive = chart.with_metadata("description", json!("Reworded")).archive();
    upgrades.push(Input { label: "the same version".to_owned(), archive, values: install.values.clone() });
    upgrades
}

/// Gives each kind that helm has missed a CRD that accepts anything, and says whether there was one to give.
fn provide_missing_kinds(t: &Test, baseline: &mut Baseline, error: &str) -> bool {
    let crd = |said: &str| {
        let quoted: Vec<_> = said.split('"').collect();
        let (kind, (group, version)) = (quoted[1], quoted[3].split_once('/')?);
        let plural = format!("{}s", kind.to_lowercase());
        let approval = group.ends_with(".k8s.io").then(|| json!({"api-approved.kubernetes.io": "unapproved"}));
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        Some(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": approval},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        }))
    };
    let crds: Vec<_> = error.split("no matches for kind").skip(1).filter_map(crd).collect();
    if crds.is_empty() {
        return false;
    }
    // Helm 4 can miss kinds that it has just defined from `crds/`. They are then there before either install.
    let mut defined = t.list("CustomResourceDefinition");
    defined.retain(|live| baseline.is_added(live));
    let kind = |crd: &Value| (crd["spec"]["group"].clone(), crd["spec"]["names"]["kind"].clone());
    if crds.iter().any(|crd| defined.iter().any(|live| kind(live) == kind(crd))) {
        defined.iter().for_each(|crd| baseline.include(crd));
        return true;
    }
    baseline.restore();
    let created: Vec<_> = crds.iter().filter_map(|crd| t.try_create(crd).ok()).collect();
    for crd in &created {
        baseline.include(crd);
        let is_established = |crd: &Value| condition(crd, "Established")["status"] == "True";
        t.wait_object("CustomResourceDefinition", text(&crd["metadata"]["name"]), is_established);
    }
    !created.is_empty()
}

/// The first case that helm can carry out, and what it leaves at each stage. Else helm's errors.
pub fn find_case(t: &Test, baseline: &mut Baseline, chart: &str) -> Result<(Case, [Snapshot; 3]), String> {
    let all = inputs(chart);
    let mut errors = String::new();
    'installs: for install in &all {
        let mut installed = Snapshot::new();
        for upgrade in upgrades(install, &all) {
            let (verb, input, error) = loop {
                // An upgrade that fails before it writes a revision has changed nothing.
                let (verb, input) =
                    if t.history("demo") == ["1 deployed"] { (UPGRADE, &upgrade) } else { (INSTALL, install) };
                if verb == INSTALL {
                    baseline.restore();
                }
                let output = try_helm(t, verb, input);
                match (verb, output.code) {
                    (INSTALL, 0) => installed = baseline.snapshot(),
                    (_, 0) => {
                        let stages = finish_with_helm(t, baseline, installed);
                        if stages[1].is_empty() {
                            // With no objects there is nothing to compare.
                            continue 'installs;
                        }
                        return Ok((Case { install: install.clone(), upgrade }, stages));
                    }
                    _ if provide_missing_kinds(t, baseline, &output.stderr) => {}
                    _ => break (verb, input, output.stderr),
                }
            };
            errors += &format!("\n{verb} with {}: {:.400}", input.label, error.trim());
            if verb == INSTALL {
                continue 'installs;
            }
        }
        baseline.restore();
    }
    Err(errors)
}

fn finish_with_helm(t: &Test, baseline: &Baseline, installed: Snapshot) -> [Snapshot; 3] {
    let upgraded = baseline.snapshot();
    t.helm4().run("uninstall demo");
    [installed, upgraded, baseline.snapshot()]
}

pub fn repeat_with_helm(t: &Test, baseline: &Baseline, case: &Case) -> [Snapshot; 3] {
    baseline.restore();
    try_helm(t, INSTALL, &case.install).ok();
    let installed = baseline.snapshot();
    try_helm(t, UPGRADE, &case.upgrade).ok();
    finish_with_helm(t, baseline, installed)
}
