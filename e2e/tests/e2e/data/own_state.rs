//! Losing a record, or a change of becket's version, changes nothing.

use super::*;

const SPEC: &str = "values: {replicas: 0}";
const FIRST_REVISION: &str = "sh.helm.release.v1.app.v1";

#[test]
fn a_deleted_record_is_made_again_with_no_resync() {
    let t = Test::exclusive();
    let _becket = t.start(&["--resync", "1h"]);
    t.install("app", &Chart::named("web"), SPEC);
    let (record, generated, system) = (record_of(&t, "Service", "app"), password(&t), t.at("kube-system"));
    let uid = system.uid("Secret", &record);
    system.delete("Secret", &record);
    system.wait_recreated("Secret", &record, &uid);
    t.delete("Service", "app");
    t.wait_exists("Service", "app");
    assert_eq!(password(&t), generated);
}

#[test]
fn a_record_from_before_an_upgrade_causes_no_downgrade_and_no_new_password() {
    let t = Test::shared();
    t.install("app", &Chart::named("web"), SPEC);
    let (name, system) = (record_of(&t, "Service", "app"), t.at("kube-system"));
    let old = system.get("Secret", &name);
    t.install("app", &Chart::named("web"), "values: {replicas: 0, port: 81}");
    let (generated, service) = (password(&t), t.get("Service", "app"));

    system.patch("Secret", &name, json!({"data": old["data"]}));

    system.wait_object("Secret", &name, |record| record["data"] != old["data"]);
    t.wait_ready("app");
    assert_eq!(password(&t), generated);
    assert_eq!(t.get("Service", "app"), service);
}

table! { [a_record_of_an_earlier_install_brings_no_password_back]
    with_the_same_number: 1,
    with_a_higher_number: 2,
}

fn a_record_of_an_earlier_install_brings_no_password_back(revisions: u16) {
    let t = Test::shared();
    for port in 1..=revisions {
        t.install("app", &Chart::named("web"), json!({"values": {"replicas": 0, "port": port}}));
    }
    let (name, system) = (record_of(&t, "Service", "app"), t.at("kube-system"));
    let old = system.get("Secret", &name);
    t.uninstall("app");
    t.wait_gone("PersistentVolumeClaim", "app");
    t.install("app", &Chart::named("web"), SPEC);
    let generated = password(&t);

    system.patch("Secret", &name, json!({"data": old["data"]}));

    system.wait_object("Secret", &name, |record| record["data"] != old["data"]);
    t.wait_passes(1);
    t.wait_ready("app");
    assert_eq!((password(&t), t.history("app")), (generated, vec!["1 deployed".into()]));
}

#[test]
fn a_record_from_an_unfinished_upgrade_of_an_earlier_install_brings_no_password_back() {
    let t = Test::shared();
    t.install("app", &Chart::named("web"), SPEC);
    let (name, system) = (record_of(&t, "Service", "app"), t.at("kube-system"));
    t.patch("HelmChart", "app", "{spec: {failurePolicy: abort, values: {port: 70000}}}");
    t.wait_history("app", &["1 deployed", "2 failed"]);
    t.wait_passes(1);
    let old = system.get("Secret", &name);
    t.uninstall("app");
    t.wait_gone("PersistentVolumeClaim", "app");
    t.install("app", &Chart::named("web"), SPEC);
    let generated = password(&t);

    system.patch("Secret", &name, json!({"data": old["data"]}));

    system.wait_object("Secret", &name, |record| record["data"] != old["data"]);
    t.wait_passes(1);
    t.wait_ready("app");
    assert_eq!((password(&t), t.history("app")), (generated, vec!["1 deployed".into()]));
}

table! { [an_old_record_brings_no_password_back_where_the_status_is_lost]
    with_the_history_deleted: |t, _| t.delete("Secret", FIRST_REVISION),
    with_the_last_revision_deleted: |_, _| {},
    with_the_history_restored: |t, first| {
        let labels = &first["metadata"]["labels"];
        t.patch("Secret", FIRST_REVISION, json!({"metadata": {"labels": labels}, "data": first["data"]}));
    },
}

fn an_old_record_brings_no_password_back_where_the_status_is_lost(treat_first_revision: fn(&Test, &Value)) {
    let t = Test::exclusive();
    let mut becket = t.start(&[]);
    t.install("app", &Chart::named("web"), SPEC);
    let (name, system) = (record_of(&t, "Service", "app"), t.at("kube-system"));
    let (old, first) = (system.get("Secret", &name), t.get("Secret", FIRST_REVISION));
    let spec = "values: {replicas: 0, port: 81}";
    t.install("app", &Chart::named("web"), spec);
    let generated = password(&t);
    becket.kill();
    system.patch("Secret", &name, json!({"data": old["data"]}));
    t.delete("Secret", "sh.helm.release.v1.app.v2");
    treat_first_revision(&t, &first);
    t.patch("HelmChart", "app", "{metadata: {finalizers: null}}");
    t.delete("HelmChart", "app");
    t.apply_chart("app", &Chart::named("web"), spec);

    becket.restart();

    t.wait_ready("app");
    assert_eq!(password(&t), generated);
}

#[test]
fn a_record_that_is_not_understood_stops_the_release_until_it_is_put_back() {
    let t = Test::shared();
    t.install("app", &Chart::named("web"), SPEC);
    let (name, system, generated) = (record_of(&t, "Service", "app"), t.at("kube-system"), password(&t));
    let good = system.get("Secret", &name);
    let file = t.write("record", r#"{"format": 1, "inventory": 7}"#);
    Output::of(t.command("gzip").arg(&file)).ok();
    let record = encode_base64(std::fs::read(format!("{file}.gz")).unwrap());
    system.patch("Secret", &name, json!({"data": {"record": record}}));
    assert!(t.wait_reason("app", "RecordUnreadable").contains(&name));
    system.patch("Secret", &name, json!({"data": good["data"]}));
    t.wait_ready("app");
    assert_eq!((password(&t), t.history("app")), (generated, vec!["1 deployed".into()]));
}

table! { [adoption_keeps_the_password]
    after_scaling: |t| _ = t.patch("Deployment", "app", "{spec: {replicas: 2}}"),
    after_a_deletion: |t| t.delete("Service", "app"),
    without_the_secret: |t| t.delete("Secret", "app"),
    without_its_key: |t| _ = t.patch("Secret", "app", "{data: {password: null}}"),
}

fn adoption_keeps_the_password(drift: fn(&Test)) {
    let (t, chart) = (Test::shared(), Chart::named("web"));
    t.helm3().run(&format!("install app {} --set replicas=0", t.save(&chart)));
    let generated = password(&t);
    drift(&t);
    t.install("app", &chart, SPEC);
    assert_eq!((password(&t), &t.get("Deployment", "app")["spec"]["replicas"]), (generated, &json!(0)));
    assert!(t.exists("Service", "app"));
}

#[test]
fn what_is_retained_outlasts_the_record_and_comes_back_with_its_password() {
    let t = Test::shared();
    let (with_data, without) = (Chart::named("web"), Chart::named("web").template("claim.yaml", ""));
    t.install("app", &with_data, SPEC);
    // The Secret goes one upgrade later than its claim.
    t.install("app", &without, SPEC);
    let generated = password(&t);
    t.install("app", &without.template("secret.yaml", ""), SPEC);
    let (record, system) = (record_of(&t, "Service", "app"), t.at("kube-system"));
    let uid = system.uid("Secret", &record);
    system.delete("Secret", &record);
    system.wait_recreated("Secret", &record, &uid);
    t.wait_passes(1);
    assert_eq!(retained(&t, "app"), ["PersistentVolumeClaim/app", "Secret/app"]);
    t.install("app", &with_data, SPEC);
    assert_eq!((password(&t), retained(&t, "app")), (generated, vec![]));
}

#[test]
fn a_hooks_password_outlasts_both_the_record_and_the_history() {
    let t = Test::shared();
    let login = "
        apiVersion: v1
        kind: Secret
        metadata: {name: app, annotations: {helm.sh/hook: pre-install}}
        data: {password: {{ randAlphaNum 20 | b64enc }} }
        ";
    let chart = Chart::named("values").template("login.yaml", login);
    t.install("app", &chart, "deletionPolicy: keepData");
    let (generated, record) = (password(&t), record_of(&t, "ConfigMap", "app"));
    t.uninstall("app");
    t.at("kube-system").delete("Secret", &record);
    t.install("app", &chart, "");
    assert_eq!(password(&t), generated);
}

#[test]
fn a_record_is_collected_only_once_its_namespace_is_gone() {
    let t = Test::shared();
    let (target, system) = (t.namespace("target"), t.at("kube-system"));
    t.install("app", &Chart::named("values"), json!({"targetNamespace": target.ns(), "deletionPolicy": "keepData"}));
    let record = record_of(&target, "ConfigMap", "app");
    t.uninstall("app");
    t.wait_passes(3);
    assert!(system.exists("Secret", &record));
    t.delete("Namespace", target.ns());
    system.wait_gone("Secret", &record);
}

#[test]
fn the_crd_of_a_newer_becket_is_left_alone() {
    let (t, name) = (Test::bare(), "helmcharts.helm.cattle.io");
    t.becket(&["run", "--once"]).ok();
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let change = |operation: Value| {
        t.patch("CustomResourceDefinition", name, json!([operation]));
        t.becket(&["run", "--once"]).ok();
        t.get("CustomResourceDefinition", name).pointer(fields).unwrap().clone()
    };
    let newer = change(json!({"op": "add", "path": format!("{fields}/later"), "value": {"type": "string"}}));
    assert!(newer.get("later").is_some());
    let repaired = change(json!({"op": "remove", "path": format!("{fields}/pruneData")}));
    assert!(repaired.get("pruneData").is_some() && repaired.get("later").is_none());
}

table! { [holds_off_the_uninstall_of_its_former_name]
    a_helm_chart_with_no_values: "valuesSecrets: [{name: late, keys: [key]}]",
    a_helm_chart_with_a_bad_field: "drift: {ignore: [{paths: [data]}]}",
    a_suspended_helm_chart: "suspend: true",
}

fn holds_off_the_uninstall_of_its_former_name(obstacle: &str) {
    let (t, objects) = (Test::shared(), [claim("data", "1Gi"), config("settings", "a")]);
    t.install("old", &t.chart_of(&objects), "");
    let uids = t.uids_of(&objects);
    t.apply_chart("new", &t.chart_of(&objects), obstacle);
    t.wait_not_ready("new", "");
    t.delete("HelmChart", "old");
    t.wait_not_ready("old", "waits until it renders");
    t.apply_chart("new", &t.chart_of(&objects), "");
    t.wait_ready("new");
    t.wait_gone("HelmChart", "old");
    assert_eq!(t.uids_of(&objects), uids);
}

#[test]
fn the_record_that_keep_data_left_does_not_count_for_a_release_that_helm_has_installed_since() {
    let (t, chart) = (Test::shared(), Chart::named("web"));
    t.install("app", &chart, "{deletionPolicy: keepData, values: {storage: ''}}");
    t.uninstall("app");
    t.delete("Secret", "app");
    t.helm4().run(&format!("install app {} --set storage=,replicas=2", t.save(&chart)));
    let before = password(&t);
    t.install("app", &chart, "values: {storage: '', replicas: 2}");
    t.wait_event("app", "Adopted");
    assert_eq!((t.history("app"), password(&t)), (vec!["1 deployed".into()], before));
}

#[test]
fn a_restored_record_that_could_not_be_checked_does_not_lower_the_revision_in_the_status() {
    let (t, mut fails) = (Test::exclusive(), 0..1);
    let (proxy, mut becket) = (Proxy::start(&t), t.start(&[]));
    t.install("app", &Chart::named("web"), SPEC);
    let (name, system) = (record_of(&t, "Service", "app"), t.at("kube-system"));
    let old = system.get("Secret", &name);
    t.install("app", &Chart::named("web"), "values: {replicas: 0, port: 81}");
    let generated = password(&t);
    becket.kill();
    system.patch("Secret", &name, json!({"data": old["data"]}));
    [FIRST_REVISION, "sh.helm.release.v1.app.v2"].iter().for_each(|revision| t.delete("Secret", revision));

    proxy.rule(move |request| {
        if request.path.ends_with(FIRST_REVISION) && fails.next().is_some() { Fate::Refuse(403) } else { Fate::Pass }
    });
    let becket = t.start(&["--kubeconfig", &proxy.kubeconfig]);
    becket.wait_log("the history of the release");
    t.wait_ready("app");
    assert_eq!(password(&t), generated);
}
