//! What the commands for review learn from a cluster, and how a status points at the source.

use super::*;
use crate::repair::objects::{object, things};

#[test]
fn a_snapshot_gives_check_the_clusters_crds_and_holds_no_object() {
    let t = Test::shared();
    t.apply(things(&["v1"], "{properties: {size: {type: integer}}}"));
    t.apply_secret("login", json!({"password": "hunter2"}));
    t.write("site/a.yaml", t.fill(object("Thing", "a", "{spec: {size: large}}")));
    t.write("site/b.yaml", "{apiVersion: elsewhere.test/v1, kind: Other, metadata: {name: a}}");
    assert_has(&becket(&t, "check --manifests site").ok(), &["not checked: Thing"]);

    // Other tests make APIs that are down, and the server publishes a new schema a moment after it serves the kind.
    wait_until("the snapshot to have the CRD's schema", || {
        let snapshot = becket(&t, "snapshot").stdout;
        assert!(!snapshot.contains("hunter2") && !snapshot.contains(&encode_base64("hunter2")));
        t.write("cluster.json", snapshot);
        becket(&t, "check --manifests site --snapshot cluster.json").stdout.contains("spec.size: expected an integer")
    });
    let checked = becket(&t, "check --manifests site --snapshot cluster.json");
    assert_has(&checked.stdout, &["the cluster does not serve Other in elsewhere.test/v1", "Errors: 2."]);
}

#[test]
fn values_are_explained_from_the_cluster() {
    let t = Test::shared();
    t.apply_secret("values", json!({"v": "# Mine.\ngreeting: hunter2"}));
    t.install("app", &Chart::named("web"), "{valuesContent: 'port: 81', valuesSecrets: [{name: values, keys: [v]}]}");
    let expected = [
        "port: 81\n  from valuesContent, line 1\n  overrides 80 from the chart's default",
        &t.fill("greeting: \"***\"\n  from Secret $NS/values, key v, line 2"),
    ];
    assert_has(&becket(&t, "values app -n $NS --explain").ok(), &expected);
}

#[test]
fn a_status_names_the_templates_line_and_the_value_at_fault() {
    let t = Test::shared();
    t.apply_chart("refused", &Chart::named("web"), json!({"valuesContent": "port: 81\nreplicas: -1"}));
    let message = t.wait_not_ready("refused", "spec.replicas");
    assert_has(&message, &["web/templates/deployment.yaml:6 (the value replicas is set in valuesContent, line 2): "]);

    let typed = Chart::named("web").file("values.schema.json", r#"{"properties": {"port": {"type": "integer"}}}"#);
    t.apply_chart("mistyped", &typed, json!({"valuesContent": "replicas: 0\nport: http"}));
    t.wait_not_ready("mistyped", "(set in valuesContent, line 2)");

    let invalid = "{{- if false }}\na: 1\n{{- end }}\nb: c: d";
    t.apply_chart("invalid", &Chart::new("app").file("templates/a.yaml", invalid), "");
    t.wait_not_ready("invalid", "app/templates/a.yaml:4: the output is not valid YAML");
}

#[test]
fn a_local_chart_gets_the_version_of_a_dependency_that_its_lock_names() {
    let (t, server) = (Test::shared(), Server::http());
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {version: '{{ .Chart.Version }}'} }";
    let [locked, newer] = ["1.1.0", "1.2.0"].map(|version| Chart::new("db").version(version).template("a.yaml", map));
    let repository = server.publish(&[&locked, &newer]);
    let dependency = |version| json!([{"name": "db", "version": version, "repository": repository}]);
    let chart = Chart::new("app").with_metadata("dependencies", dependency("1.x"));
    let with_lock =
        |version| chart.clone().file("Chart.lock", json!({"dependencies": dependency(version)}).to_string());

    for (chart, expected) in [
        (chart.clone(), "version: '1.2.0'"),
        (with_lock("1.1.0"), "version: '1.1.0'"),
        (with_lock("2.0.0"), "Chart.lock has no"),
    ] {
        chart.write_to(&t.dir().join("app"));
        let output = becket(&t, "template app");
        assert_has(&(output.stdout + &output.stderr), &[expected]);
    }

    with_lock("1.1.0").write_to(&t.manifests().join(t.name("chart")));
    t.write_manifest("app", "{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: app, namespace: $NS}, spec: {chart: ./$NS-chart}}");
    t.wait_ready("app");
    assert_eq!(t.get("ConfigMap", "db")["data"]["version"], "1.1.0");
    let requests = server.requests().len();
    t.assert_quiet(2);
    assert_eq!(server.requests().len(), requests, "a resync asks no server");
}
