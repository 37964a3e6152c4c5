//! An object may change its role between template, hook and `crds/`.

use becket_e2e::*;

use crate::repair::objects::*;

table! { [a_hook_becomes_a_template]
    a_config_map: config("subject", "a"),
    a_job: job("subject", "{}"),
}

fn a_hook_becomes_a_template(subject: Value) {
    let t = Test::shared();
    t.deploy(CHART, &[hook("post-install", subject.clone()), config("stays", "a")]);
    t.deploy(CHART, &[subject.clone(), config("stays", "a")]);
    assert!(t.live(&subject).unwrap()["metadata"]["annotations"]["helm.sh/hook"].is_null());
    t.uninstall("app");
    assert!(t.live(&subject).is_none());
}

#[test]
fn a_hook_of_helms_becomes_a_template() {
    let t = Test::shared();
    t.helm3().run(&format!("install app {}", t.save(&t.chart_of(&[hook("pre-install", config("subject", "a"))]))));
    t.deploy(CHART, &[config("subject", "b")]);
    assert_eq!(t.get("ConfigMap", "subject")["data"]["key"], "b");
}

table! { [a_template_becomes_a_hook]
    that_does_not_run: ("pre-install", false),
    that_runs_first: ("pre-upgrade", false),
    that_runs_last: ("post-upgrade", true),
}

fn a_template_becomes_a_hook((event, outlasts_the_release): (&str, bool)) {
    let t = Test::shared();
    t.deploy(CHART, &[config("subject", "a"), config("stays", "a")]);
    t.deploy(CHART, &[hook(event, config("subject", "a")), config("stays", "a")]);
    assert!(t.exists("ConfigMap", "subject"));
    t.uninstall("app");
    assert_eq!(t.exists("ConfigMap", "subject"), outlasts_the_release);
}

#[test]
fn a_template_that_becomes_a_hook_marked_keep_outlasts_the_release() {
    let t = Test::shared();
    t.deploy(CHART, &[claim("data", "1Gi"), config("stays", "a")]);
    let kept = with(claim("data", "1Gi"), "{metadata: {annotations: {helm.sh/resource-policy: keep}}}");
    t.deploy(CHART, &[hook("pre-install", kept), config("stays", "a")]);
    t.uninstall("app");
    assert!(t.get("PersistentVolumeClaim", "data")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_former_template_follows_its_delete_policy_as_a_hook() {
    let t = Test::shared();
    t.deploy(CHART, &[config("subject", "a"), config("stays", "a")]);
    let policy = "{metadata: {annotations: {helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}}}";
    for value in ["b", "c"] {
        t.deploy(CHART, &[with(hook("pre-upgrade", config("subject", "a")), policy), config("stays", value)]);
    }
    assert!(!t.exists("ConfigMap", "subject"));
}

#[test]
fn a_crd_moves_from_crds_to_the_templates() {
    let (t, crd) = (Test::shared(), things(&["v1"], "{}"));
    t.install("app", &t.chart_of(&[config("stays", "a")]).file("crds/things.yaml", t.fill(&crd)), "");
    let uids = t.uids_of(std::slice::from_ref(&crd));
    t.deploy(CHART, &[crd.clone(), config("stays", "a")]);
    assert_eq!(t.uids_of(std::slice::from_ref(&crd)), uids);
    t.uninstall("app");
    wait_until("the CRD to go", || t.live(&crd).is_none());
}

#[test]
fn a_hook_fills_the_template_of_its_name() {
    let t = Test::shared();
    t.deploy(CHART, &[config("subject", "empty"), hook("post-install,post-upgrade", config("subject", "filled"))]);
    t.assert_quiet(1);
    let filled = t.get("ConfigMap", "subject");
    assert_eq!(filled["data"]["key"], "filled");
    t.delete("ConfigMap", "subject");
    assert_eq!(t.wait_recreated("ConfigMap", "subject", text(&filled["metadata"]["uid"]))["data"], filled["data"]);
    t.uninstall("app");
    assert!(!t.exists("ConfigMap", "subject"));
}
