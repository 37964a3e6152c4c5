//! Nothing is deployed from half of a change, or from an edit by hand of what a file holds.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// `app` in three files, of which the HelmChart's sorts first.
fn write_files(t: &Test, greeting: &str) {
    let spec = json!({"values": {"replicas": 0}, "valuesSecrets": [{"name": "values", "keys": ["key"]}]});
    t.write_manifest("c-values", secret("values", "port: 81"));
    t.write_manifest("b-config", chart_config(&format!("greeting: {greeting}")));
    t.write_manifest("a-chart", helm_chart("app", &Chart::named("web"), spec));
}

table! { [is_undone_and_never_deployed]
    a_deleted_config: |t| t.delete("HelmChartConfig", "app"),
    an_edited_config: |t| _ = t.patch("HelmChartConfig", "app", "{spec: {valuesContent: 'storage: null'}}"),
    a_field_added_to_the_config: |t| _ = t.patch("HelmChartConfig", "app", "{spec: {values: {storage: ''}}}"),
    an_edited_chart: |t| _ = t.patch("HelmChart", "app", "{spec: {values: {replicas: 1}}}"),
    a_field_added_to_the_chart: |t| _ = t.patch("HelmChart", "app", "{spec: {set: {storage: ''}}}"),
    added_options: |t| _ = t.annotate("HelmChart", "app", "becket.dev/options", Some("releaseName: other")),
    edited_values: |t| _ = t.patch("Secret", "values", "{stringData: {key: 'storage: null'}}"),
    deleted_values: |t| t.delete("Secret", "values"),
    a_deleted_chart: |t| t.delete("HelmChart", "app"),
}

fn is_undone_and_never_deployed(edit: fn(&Test)) {
    let t = Test::shared();
    write_files(&t, "hi");
    t.wait_ready("app");
    let inputs = || {
        let read = |kind, name, field: &str| t.find(kind, name).map(|live| live[field].clone());
        let options = read("HelmChart", "app", "metadata").map(|all| all["annotations"]["becket.dev/options"].clone());
        [
            options,
            read("HelmChart", "app", "spec"),
            read("HelmChartConfig", "app", "spec"),
            read("Secret", "values", "data"),
        ]
    };
    let (before, generated) = (inputs(), password(&t));

    edit(&t);

    t.wait_passes(1);
    wait_until("the edit to be undone", || inputs() == before);
    t.wait_ready("app");
    t.wait_passes(1);
    assert_eq!((t.history("app"), password(&t)), (vec!["1 deployed".into()], generated));
}

#[test]
fn an_edit_that_lands_while_becket_puts_another_right_is_not_deployed() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    write_files(&t, "hi");
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig, "--resync", "1h"]);
    t.wait_ready("app");
    let (spec, is_held) = (t.get("HelmChart", "app")["spec"].clone(), Arc::new(AtomicBool::new(false)));
    let shared = is_held.clone();
    proxy.rule(move |request| {
        let is_apply = request.method == "PATCH" && request.path.ends_with("/helmcharts/app");
        shared.fetch_or(is_apply, Ordering::Relaxed);
        if is_apply { Fate::Hold } else { Fate::Pass }
    });
    t.patch("HelmChart", "app", "{spec: {values: {replicas: 1}}}");
    wait_until("the repair", || is_held.load(Ordering::Relaxed));

    t.patch("HelmChart", "app", "{spec: {set: {storage: ''}}}");
    proxy.rule(|_| Fate::Pass);

    t.wait_object("HelmChart", "app", |live| live["spec"] == spec);
    t.wait_ready("app");
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn one_run_deploys_one_revision_however_slow_the_other_files_are() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    let run = |flags: &[&str]| {
        let mut refusals = 0..1;
        proxy.rule(move |request| {
            let is_config = request.method != "GET" && request.path.contains("/helmchartconfigs");
            if is_config && refusals.next().is_some() { Fate::Refuse(500) } else { Fate::Pass }
        });
        let mut becket = t.start(&[&["--kubeconfig", &proxy.kubeconfig], flags].concat());
        if flags.contains(&"--once") {
            becket.wait_exit();
        }
        becket
    };
    write_files(&t, "hi");
    let becket = run(&[]);
    t.wait_ready("app");
    drop(becket);
    assert_eq!(t.history("app"), ["1 deployed"]);
    assert_eq!(t.revision("app", 1)["config"], json!({"greeting": "hi", "port": 81, "replicas": 0}));

    // The HelmChart changes, and its config moves to another file.
    fs::rename(t.manifest_path("b-config"), t.manifest_path("z-config")).unwrap();
    t.write_manifest("z-config", chart_config("greeting: bye"));
    t.write_manifest("a-chart", helm_chart("app", &Chart::named("web"), "values: {replicas: 0}"));
    proxy.rule(|_| Fate::Pass);
    t.becket(&["run", "--once", "--prune", "--grace", "1s", "--manifests", t.manifests().to_str().unwrap()]).ok();
    assert_eq!(t.history("app"), ["1 superseded", "2 deployed"]);
    assert_eq!(t.revision("app", 2)["config"], json!({"greeting": "bye", "replicas": 0}));
}

#[test]
fn a_config_in_a_file_that_does_not_parse_is_waited_for() {
    let t = Test::shared();
    t.write_manifest("config", "kind: HelmChartConfig\nmetadata:\n  name: app\n  namespace: $NS\n\tspec:");
    t.write_manifest("chart", helm_chart("app", &Chart::named("values"), ""));
    assert!(t.wait_reason("app", "DependencyNotReady").contains(&t.name("config")));
    t.write_manifest("config", chart_config("message: hi"));
    t.wait_ready("app");
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn an_adoption_waits_for_an_empty_file_that_may_hold_the_config() {
    let (t, chart) = (Test::exclusive(), Chart::named("values"));
    t.helm3().run(&format!("install app {} --set message=hi", t.save(&chart)));
    t.write_manifest("config", "");
    t.write_manifest("chart", helm_chart("app", &chart, ""));
    let _becket = t.start(&["--grace", "0s"]);
    t.wait_not_ready("app", "may hold its config");
    t.write_manifest("config", chart_config("message: hi"));
    t.wait_ready("app");
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_config_that_cannot_be_read_is_not_an_absent_one() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig, "--grace", "0s"]);
    t.apply(chart_config("message: hi"));
    t.install("app", &Chart::named("values"), "");
    // The server answers 404 for a kind that it does not serve, too.
    for (number, code) in [500, 403, 404].into_iter().enumerate() {
        proxy.rule(
            move |request| if request.path.contains("/helmchartconfigs") { Fate::Refuse(code) } else { Fate::Pass },
        );
        t.patch("HelmChart", "app", json!({"spec": {"timeout": format!("{}m", number + 1)}}));
        t.wait_not_ready("app", "");
        assert_eq!(t.history("app"), ["1 deployed"], "{code}");
        proxy.rule(|_| Fate::Pass);
        t.wait_ready("app");
    }
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_config_that_is_replaced_within_the_grace_period_causes_no_upgrade() {
    let t = Test::exclusive();
    let _becket = t.start(&["--grace", "1h"]);
    t.apply(chart_config("message: hi"));
    t.install("app", &Chart::named("values"), "");
    t.delete("HelmChartConfig", "app");
    t.wait_not_ready("app", "HelmChartConfig");
    t.apply(chart_config("message: hi"));
    t.wait_ready("app");
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_range_does_not_go_down_when_the_index_loses_an_entry() {
    let (t, server) = (Test::exclusive(), Server::http());
    let _becket = t.start(&["--refresh", "1s"]);
    let [old, new] = ["1.0.0", "1.1.0"].map(|version| Chart::named("values").version(version));
    let repository = server.publish(&[&old, &new]);
    let give = |version: &str| t.apply_spec("app", json!({"repo": repository, "chart": "values", "version": version}));
    give("1.x");
    t.wait_ready("app");

    server.publish(&[&old]);
    let asked = server.requests_to("/index.yaml").len();
    wait_until("two more looks at the index", || server.requests_to("/index.yaml").len() > asked + 1);
    assert_eq!(t.history("app"), ["1 deployed"]);

    give("1.0.x");
    t.wait_history("app", &["1 superseded", "2 deployed"]);
    assert_eq!(t.revision("app", 2)["chart"]["metadata"]["version"], "1.0.0");
}
