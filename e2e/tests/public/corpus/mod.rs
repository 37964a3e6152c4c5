//! Install, upgrade and uninstall by becket leave the same objects as helm 4 does, and periodic passes write nothing.
//! The install is also what `becket render` foretold.
//!
//! `BECKET_E2E_CHARTS` names the charts, or is `all`.

mod adoption;
mod helm;
mod review;
mod snapshot;

use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use becket_e2e::*;

use self::helm::{Case, Input, find_case, repeat_with_helm};
use self::review::Foretold;
use self::snapshot::{Baseline, Snapshot, differences};
use crate::{entries, file_name, shared};

/// Between them: hooks, `crds/`, templated CRDs, webhooks, an APIService, subcharts, `lookup` and passwords.
const SELECTION: &str = "ingress-nginx bitnami-postgresql keda aws-load-balancer-controller";

/// A chart that does not render without the CRDs of another.
const PREREQUISITES: [(&str, &str); 1] = [("traefik", "traefik-crd")];

/// The charts that helm cannot install on the test cluster with any of their values, and a part of its error.
const LEFT_OUT: [(&str, &str); 0] = [];

/// Each takes a cluster of the pool for itself.
const WORKERS: usize = 4;

fn prepare<'a>(t: &'a Test, chart: &str) -> Baseline<'a> {
    for (_, needed) in PREREQUISITES.iter().filter(|(name, _)| *name == chart) {
        t.helm4().run(&format!("install {needed} {}", shared(&format!("charts/{needed}/chart.tgz")).display()));
    }
    Baseline::of(t)
}

fn repeat_with_becket(t: &Test, baseline: &Baseline, case: &Case) -> [Snapshot; 3] {
    baseline.restore();
    let (server, _becket) = (Server::http(), t.start(&["--grace", "0s"]));
    let deploy = |path: &str, input: &Input| {
        server.respond(path, Response::ok(input.archive.clone()));
        t.apply_spec("demo", json!({"chart": server.url(path), "valuesContent": input.values}));
        t.wait_ready("demo");
        baseline.snapshot()
    };
    let foretold = Foretold::of(t, &case.install);
    let installed = deploy("/install.tgz", &case.install);
    foretold.assert_applied(t);
    t.assert_quiet(3);
    let upgraded = deploy("/upgrade.tgz", &case.upgrade);
    assert_eq!(t.history("demo"), ["1 superseded", "2 deployed"]);
    // No operator runs here, so a custom resource's finalizer holds the uninstall until the timeout.
    t.patch("HelmChart", "demo", "{spec: {timeout: 45s}}");
    t.uninstall("demo");
    assert!(t.history("demo").is_empty());
    [installed, upgraded, baseline.snapshot()]
}

/// Panics on a difference, and otherwise says what was compared.
fn compare(chart: &str) -> String {
    let t = Test::exclusive();
    let mut baseline = prepare(&t, chart);
    let expected_error = LEFT_OUT.iter().find(|(name, _)| *name == chart).map(|(_, error)| error);
    let (case, stages) = match (find_case(&t, &mut baseline, chart), expected_error) {
        (Ok(found), None) => found,
        (Err(error), Some(expected)) if error.contains(expected) => return format!("left out: {expected}"),
        (Err(error), _) => panic!("helm cannot install and upgrade it: {error}"),
        (Ok(_), Some(_)) => panic!("it is left out, but helm can install it"),
    };
    let mut helms = vec![stages];
    let beckets = repeat_with_becket(&t, &baseline, &case);
    if !differences(&beckets, &helms).is_empty() {
        helms.push(repeat_with_helm(&t, &baseline, &case));
    }
    baseline.restore();
    let found = differences(&beckets, &helms);
    assert!(found.is_empty(), "{} differences from helm:\n{}", found.len(), found[..found.len().min(20)].join("\n"));
    let counts = beckets.each_ref().map(Snapshot::len);
    format!("{}, then {}: {counts:?} objects agree", case.install.label, case.upgrade.label)
}

#[test]
fn becket_leaves_the_same_objects_as_helm_and_then_writes_nothing() {
    for_each_chart(SELECTION, compare);
}

/// Prints what `check` says of each chart, and fails once all have had their turn.
fn for_each_chart(selection: &str, check: fn(&str) -> String) {
    let charts: Vec<String> = match std::env::var("BECKET_E2E_CHARTS").as_deref().unwrap_or(selection) {
        "all" => entries(&shared("charts")).iter().filter(|p| p.is_dir()).map(|p| file_name(p).to_owned()).collect(),
        names => names.split_whitespace().map(str::to_owned).collect(),
    };
    assert!(!charts.is_empty(), "there are no charts in {}", shared("charts").display());
    let (queue, failed) = (Mutex::new(charts.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while let Some(chart) = next() {
                    let start = Instant::now();
                    // A panic's message names its thread.
                    let run = thread::Builder::new().name(chart.clone()).spawn_scoped(scope, move || check(chart));
                    match run.unwrap().join() {
                        Ok(summary) => println!("{chart}: {summary} ({} s)", start.elapsed().as_secs()),
                        Err(_) => failed.lock().unwrap().push(chart),
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "{} of {} charts failed: {failed:?}", failed.len(), charts.len());
}
