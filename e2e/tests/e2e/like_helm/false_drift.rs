//! What the cluster or the release's own hooks make of an object is no drift.

use becket_e2e::*;

use crate::repair::objects::*;

table! { [an_empty_value_that_a_controller_fills_stands]
    in_a_chart: CHART,
    in_a_file: Source::File,
}

fn an_empty_value_that_a_controller_fills_stands(source: Source) {
    let t = Test::shared();
    let objects =
        |value| [with(config("settings", value), "{data: {token: ''}}"), object("Role", "role", "{rules: []}")];
    t.deploy(source, &objects("a"));
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    t.as_manager("controller").patch("ConfigMap", "settings", "{data: {token: filled}}");
    t.as_manager("controller").patch("Role", "role", json!({"rules": rules}));
    t.assert_quiet(1);

    t.deploy(source, &objects("b"));
    assert_eq!(t.get("ConfigMap", "settings")["data"], json!({"key": "b", "token": "filled"}));
    assert_eq!(t.get("Role", "role")["rules"], rules);

    t.patch("ConfigMap", "settings", "{data: {token: by hand}}");
    t.wait_field("ConfigMap", "settings", "/data/token", "");
}

#[test]
fn a_claim_that_is_bound_and_then_grown_blocks_no_upgrade() {
    let t = Test::shared();
    t.create(object("StorageClass", "$NS", "{provisioner: none.example.test, allowVolumeExpansion: true}"));
    let [volume, claim] = bound_claim("1Gi");
    let claim = with(claim, "{spec: {volumeName: ''}}");
    t.deploy(CHART, &[claim.clone(), config("settings", "a")]);
    t.create(volume);
    t.wait_live(&claim, |live| live["status"]["phase"] == "Bound");
    t.change(&claim, "{spec: {resources: {requests: {storage: 2Gi}}}}");
    t.assert_quiet(1);

    t.deploy(CHART, &[with(claim.clone(), "{metadata: {labels: {new: label}}}"), config("settings", "b")]);
    assert_eq!(t.live(&claim).unwrap()["spec"]["resources"]["requests"]["storage"], "2Gi");
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_healthy() {
    let t = Test::shared();
    t.create(object(
        "StorageClass",
        "$NS",
        "{provisioner: none.example.test, volumeBindingMode: WaitForFirstConsumer}",
    ));
    t.deploy(Source::Chart("{wait: true}"), &[with(claim("data", "1Gi"), "{spec: {storageClassName: $NS}}")]);
    t.annotate("PersistentVolumeClaim", "data", "volume.kubernetes.io/selected-node", Some("fake-node"));
    t.wait_not_ready("app", "it is not bound");
}

#[test]
fn what_a_post_hook_has_edited_stands_and_is_itself_repaired() {
    let t = Test::shared();
    let arm = hook("post-install", ending("hang", job("arm", "{}")));
    t.give(CHART, &[with(config("settings", "off"), "{data: {other: a, temporary: a}}"), arm]);
    t.wait_hanging("arm");
    t.patch("ConfigMap", "settings", "{data: {key: armed, temporary: null}}");
    t.finish_job("arm");
    t.wait_ready("app");
    t.assert_quiet(1);

    t.patch("ConfigMap", "settings", "{data: {key: edited, other: edited}}");
    t.wait_field("ConfigMap", "settings", "/data", json!({"key": "armed", "other": "a"}));

    t.deploy(CHART, &[config("settings", "new")]);
    assert_eq!(t.get("ConfigMap", "settings")["data"], json!({"key": "new"}));
}

#[test]
fn an_upgrade_that_becomes_a_reinstall_runs_its_upgrade_hooks_once_each() {
    let (t, events) = (Test::shared(), ["pre-install", "post-install", "pre-upgrade", "post-upgrade"]);
    let objects =
        |value| [events.map(|event| hook(event, config(event, value))).to_vec(), vec![frozen(value)]].concat();
    t.deploy(CHART, &objects("a"));
    let mark = t.mark();
    t.deploy(CHART, &objects("b"));
    t.wait_event("app", "Reinstalled");
    assert_eq!(events.map(|event| t.writes_to(mark, event)), [0, 0, 1, 1]);
}
