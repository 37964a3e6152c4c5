//! `failurePolicy: rollback`, and the test hooks that can cause one.

use becket_e2e::*;

use super::{assert_helm_rolls_back, example_spec};
use crate::repair::objects::*;

const ROLLED_BACK: [&str; 3] = ["1 superseded", "2 failed", "3 deployed"];

fn running(name: &str) -> Value {
    with(deployment(name, "{}"), "{spec: {replicas: 1}}")
}

/// What is wrong with the upgrade.
struct Fault {
    object: Value,
    spec: &'static str,
    complaint: &'static str,
}

table! { [goes_back_to_the_last_good_revision]
    an_invalid_object: Fault {
        object: service("bad", "{ports: [{port: 0}]}"),
        spec: "{}",
        complaint: "spec.ports[0].port",
    },
    an_invalid_patch: Fault { object: frozen("b"), spec: "{}", complaint: "immutable" },
    a_failed_hook: Fault {
        object: hook("post-upgrade", ending("fail", job("migrate", "{}"))),
        spec: "{}",
        complaint: "migrate",
    },
    a_failed_test: Fault {
        object: hook("test", ending("fail", job("smoke", "{}"))),
        spec: "{test: true}",
        complaint: "smoke",
    },
    an_unhealthy_workload: Fault {
        object: ending("hang", running("stuck")),
        spec: "{timeout: 3s}",
        complaint: "stuck",
    },
}

fn goes_back_to_the_last_good_revision(fault: Fault) {
    let (t, spec) = (Test::shared(), example_spec("Rollback"));
    let good = [config("settings", "good"), frozen("a"), config("dropped", "a")];
    t.install("app", &t.chart_of(&good), &spec);
    let uids = t.uids_of(&good[..2]);
    let mut bad = vec![config("settings", "bad"), config("added", "a"), fault.object];
    if bad[2]["metadata"]["name"] != "frozen" {
        bad.push(frozen("a"));
    }

    t.apply_chart("app", &t.chart_of(&bad), with(spec.clone(), fault.spec));

    let message = t.wait_reason("app", "RolledBack");
    assert!(message.contains(fault.complaint), "{message}");
    t.wait_history("app", &ROLLED_BACK);
    good.iter().for_each(|object| drop(t.wait_in_sync(object)));
    t.wait_gone("ConfigMap", "added");
    assert_eq!(t.uids_of(&good[..2]), uids);

    t.change(&good[0], "{data: {key: edited}}");
    t.wait_in_sync(&good[0]);
    t.assert_quiet(1);
    assert_eq!(t.history("app"), ROLLED_BACK);
    assert!(t.wait_reason("app", "RolledBack").contains(fault.complaint));

    t.install("app", &t.chart_of(&[config("settings", "fixed")]), &spec);
    assert_eq!(t.history("app")[3], "4 deployed");
}

#[test]
fn helm_reads_a_rollback_and_undoing_the_change_makes_it_ready() {
    let (t, spec) = (Test::shared(), example_spec("Rollback"));
    let good = t.chart_of(&[running("app")]);
    t.install("app", &good, &spec);
    t.apply_chart("app", &t.chart_of(&[with(running("app"), "{spec: {replicas: -1}}")]), &spec);
    t.wait_reason("app", "RolledBack");
    assert_eq!(t.helm3().json("history app")[2]["description"], "Rollback to 1");

    t.install("app", &good, &spec);

    assert_helm_rolls_back(&t, "app", 3);
}

#[test]
fn there_is_no_going_back_once_data_is_pruned() {
    let (t, spec) = (Test::shared(), "{failurePolicy: rollback, pruneData: true}");
    t.install("app", &t.chart_of(&[config("settings", "a"), claim("data", "1Gi"), secret("password", "a")]), spec);
    let rule = "{resources: [secrets], operations: [DELETE]}";
    let webhook = Webhook::validating(&t, rule, |_| Verdict::Deny(json!({"message": "not today"})));

    t.apply_chart("app", &t.chart_of(&[config("settings", "b")]), spec);

    t.wait_not_ready("app", "not today");
    t.wait_gone("PersistentVolumeClaim", "data");
    assert_eq!(t.history("app"), ["1 superseded", "2 deployed"]);
    drop(webhook);
}

#[test]
fn a_failed_install_has_nothing_to_go_back_to() {
    let t = Test::shared();
    let objects = [claim("data", "1Gi"), service("bad", "{ports: [{port: 0}]}")];
    let mark = t.mark();
    t.give(Source::Chart("{failurePolicy: rollback}"), &objects);
    t.wait_not_ready("app", "spec.ports[0].port");
    t.wait_passes(2);
    assert_eq!(t.history("app"), ["1 failed"]);
    assert_eq!(t.deleted_since(mark), NOTHING);
}

#[test]
fn tests_run_after_each_install_and_upgrade_when_asked_for() {
    let (t, spec) = (Test::shared(), example_spec("test"));
    let chart = |value| t.chart_of(&[config("settings", value), hook("test", job("smoke", "{}"))]);
    let mark = t.mark();
    t.install("app", &chart("a"), &spec);
    assert_eq!(t.get("Job", "smoke")["status"]["succeeded"], 1);
    t.install("app", &chart("b"), &spec);
    assert_eq!(t.revision("app", 2)["hooks"][0]["last_run"]["phase"], "Succeeded");

    t.delete("ConfigMap", "settings");
    t.wait_exists("ConfigMap", "settings");
    t.install("app", &chart("c"), "{}");

    assert_eq!(t.writes_to(mark, "smoke"), 2);
    assert_helm_rolls_back(&t, "app", 1);
}

#[test]
fn a_failed_test_fails_the_upgrade_and_deletes_nothing() {
    let (t, spec) = (Test::shared(), example_spec("test"));
    let settings = [config("settings", "a")];
    t.install("app", &t.chart_of(&settings), &spec);
    let uids = t.uids_of(&settings);

    t.apply_chart("app", &t.chart_of(&[settings[0].clone(), hook("test", ending("fail", job("smoke", "{}")))]), &spec);

    assert!(t.wait_reason("app", "TestFailed").contains("smoke"));
    t.wait_history("app", &["1 deployed", "2 failed"]);
    assert_eq!(t.uids_of(&settings), uids);
}
