//! Sharing a cluster with k3s's controller, under its own CRDs.

use becket_e2e::*;

use crate::walk_in::walk_in;
use crate::{read_text, shared};

const CRD: &str = "CustomResourceDefinition";
const HELM_CRDS: [&str; 2] = ["helmcharts.helm.cattle.io", "helmchartconfigs.helm.cattle.io"];
const CONTROLLER: &str = "helmcharts.cattle.io/managed-by";

fn with_k3s_crds(t: Test) -> Test {
    for name in ["helm.cattle.io_helmcharts", "helm.cattle.io_helmchartconfigs", "k3s.cattle.io_addons"] {
        let crd = t.as_manager("k3s").create(read_text(&shared(&format!("reference/k3s-crds/{name}.yaml"))));
        t.wait_object(CRD, text(&crd["metadata"]["name"]), |crd| condition(crd, "Established")["status"] == "True");
    }
    t
}

fn helm_crds(t: &Test) -> [Value; 2] {
    HELM_CRDS.map(|name| t.get(CRD, name))
}

fn for_becket(mut chart: Value) -> Value {
    chart["metadata"]["annotations"][CONTROLLER] = json!("becket");
    chart
}

#[test]
fn walking_in_beside_the_controller_restarts_nothing_and_settles() {
    let t = with_k3s_crds(Test::bare());
    let theirs = helm_crds(&t);
    walk_in(&t, "becket", &[]);
    assert_eq!(helm_crds(&t), theirs);
}

#[test]
fn walking_in_by_take_over_replaces_the_crds() {
    let t = with_k3s_crds(Test::bare());
    let uids = t.uids(&HELM_CRDS.map(|name| (CRD, name)));
    walk_in(&t, "helm-controller", &["--take-over"]);
    assert_eq!(t.uids(&HELM_CRDS.map(|name| (CRD, name))), uids);
    assert_eq!(t.apply_spec("later", "suspend: true")["spec"]["suspend"], true);
    assert_eq!(t.apply_config("later", "values: {}")["spec"].get("failurePolicy"), None);
}

#[test]
fn beside_the_controller_becket_has_the_marked_charts_and_those_of_its_own_directory() {
    let t = with_k3s_crds(Test::bare());
    let chart = Chart::named("values");
    let unmarked = t.create(helm_chart("unmarked", &chart, ""));
    t.create_as_k3s_left_it(helm_chart("theirs", &chart, ""), "helm-controller", "succeed");
    t.create(for_becket(helm_chart("marked", &chart, "")));
    let addon = t.write_manifest("chart", helm_chart("from-file", &chart, ""));
    let _becket = t.start(&[]);

    t.wait_ready(&addon);
    t.wait_ready("marked");
    // Without the mark, k3s's controller would claim it too.
    assert_eq!(t.wait_ready("from-file")["metadata"]["annotations"][CONTROLLER], "becket");
    t.assert_quiet(1);
    assert_eq!(t.owner("unmarked"), unmarked);
    assert_eq!(t.k3s_leftovers("theirs"), (true, true));
    assert!(t.history("unmarked").is_empty() && t.history("theirs").is_empty());
}

#[test]
fn under_their_crds_the_options_annotation_works_and_a_standing_error_is_written_once() {
    let t = with_k3s_crds(Test::bare());
    let _becket = t.start(&[]);
    let mut chart = for_becket(helm_chart("app", &Chart::named("web"), ""));
    chart["metadata"]["annotations"]["becket.dev/options"] = json!("failurePolicy: replace");
    t.create(chart);
    t.wait_ready("app");
    let deployment = t.uid("Deployment", "app");
    t.patch("Service", "app", "[{op: replace, path: /spec/ports/0/port, value: 81}]");
    t.wait_field("Service", "app", "/spec/ports/0/port", 80);
    assert_eq!(t.uid("Deployment", "app"), deployment);

    t.annotate("HelmChart", "app", "becket.dev/options", Some("drift: {mode: report}"));
    t.wait_passes(1);
    t.delete("Service", "app");
    t.wait_reason("app", "Drifted");
    t.assert_quiet(2);
}

#[test]
fn under_a_crd_with_no_status_a_failure_reaches_an_event_and_the_log() {
    let t = with_k3s_crds(Test::bare());
    t.patch(CRD, HELM_CRDS[0], "[{op: remove, path: /spec/versions/0/subresources}]");
    let becket = t.start(&[]);
    t.create(for_becket(helm_chart(
        "app",
        &Chart::named("values").file("templates/a.yaml", "{{ fail \"on purpose\" }}"),
        "",
    )));
    t.wait_event("app", "on purpose");
    becket.wait_log("on purpose");
}

/// A release of helm's in `kube-system`, with the HelmChart and the Job that helm-controller leaves.
fn install_as_k3s_does(t: &Test, name: &str) -> Client {
    let (system, chart) = (t.at("kube-system"), Chart::named("web").with_metadata("name", json!(name)));
    Output::of(t.command("helm3").args(["install", name, &t.save(&chart), "--namespace=kube-system"])).ok();
    let mut resource = helm_chart(name, &chart, "");
    resource["metadata"]["namespace"] = json!("kube-system");
    system.create_as_k3s_left_it(resource, "helm-controller", "succeed");
    system
}

#[test]
fn the_guide_from_k3s_moves_one_chart_then_all_and_gives_one_back() {
    let t = with_k3s_crds(Test::fresh());
    let (system, _) = (install_as_k3s_does(&t, "traefik"), install_as_k3s_does(&t, "other"));
    Page::read("migration.md").run(&t);
    assert_eq!([system.history("traefik"), system.history("other")], [["1 deployed"]; 2]);
    assert!(system.is_ready("other"));
    assert_eq!(system.owner("traefik")["metadata"]["finalizers"], Value::Null);
}

#[test]
fn the_guide_from_rke2_moves_a_chart_and_gives_it_back() {
    let t = with_k3s_crds(Test::fresh_with("--version=v1.34.3+rke2r1"));
    let (system, theirs) = (install_as_k3s_does(&t, "rke2-metrics-server"), helm_crds(&t));
    Page::read("migration-rke2.md").run(&t);
    assert_eq!((system.history("rke2-metrics-server"), helm_crds(&t)), (vec!["1 deployed".into()], theirs));
    assert_eq!(system.owner("rke2-metrics-server")["metadata"]["finalizers"], Value::Null);
}

#[test]
fn take_over_is_refused_on_rke2() {
    let t = with_k3s_crds(Test::fresh_with("--version=v1.34.3+rke2r1"));
    let theirs = helm_crds(&t);
    let refused = t.becket(&["run", "--once", "--take-over"]);
    assert!(refused.code != 0 && refused.stderr.contains("RKE2") && refused.stderr.contains(CONTROLLER), "{refused:?}");

    t.create(for_becket(helm_chart("app", &Chart::named("values"), "{forceConflicts: true, failurePolicy: retry}")));
    t.becket(&["run", "--once"]).ok();
    assert_eq!(t.history("app"), ["1 deployed"]);
    assert_eq!(helm_crds(&t), theirs);
}

#[test]
fn under_their_crds_health_holds_windows_and_rollbacks_work() {
    let t = with_k3s_crds(Test::bare());
    let _becket = t.start(&[]);
    let give = |version: &str, options: &str| {
        let mut chart = for_becket(helm_chart("app", &Chart::named("values").version(version), ""));
        chart["metadata"]["annotations"]["becket.dev/options"] = options.into();
        t.apply(chart);
    };
    give("1.0.0", "");
    assert_eq!(condition(&t.wait_ready("app"), "Healthy")["status"], "True");
    assert_eq!(t.becket(&["status", "-o", "json"]).json()[0]["chartVersion"], "1.0.0");
    give("2.0.0", "window: {schedule: '0 0 29 2 *', duration: 1s}");
    t.wait_not_ready("app", "waits for the window");
    t.becket(&["hold", "app"]).ok();
    give("2.0.0", "");
    t.wait_not_ready("app", "is held");
    t.becket(&["resume", "app"]).ok();
    t.wait_history("app", &["1 superseded", "2 deployed"]);
    t.wait_ready("app");
    t.becket(&["rollback", "app"]).ok();
    t.wait_reason("app", "RolledBack");
    assert_eq!(t.becket(&["history", "app", "-o", "json"]).json()[2]["version"], "1.0.0");
    t.assert_quiet(1);
}
