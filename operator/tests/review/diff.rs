use std::fs;

use serde_json::{Value, json};

use crate::site::*;

fn changed_to(spec: &str) -> Site {
    let site = Site::with("");
    site.keep_as_base().write("new/app.yaml", helm_chart("app", spec));
    site
}

#[test]
fn generated_values_are_no_change() {
    let site = Site::with("");
    assert!(site.keep_as_base().run("diff --base old", 0).stdout.starts_with("Nothing would change in what"));
    site.write("new/web/templates/z.yaml", "# {{ randAlphaNum 20 }}");
    assert!(
        site.run("diff --base old", 1)
            .stdout
            .starts_with("Objects: 0 to create, 0 to change, 0 to delete. Hooks to run: 1.\n")
    );
}

#[test]
fn an_upgrade_shows_its_objects_and_hooks_and_no_secret() {
    let site = changed_to("  values: {replicaCount: 2, password: hunter2}");
    let shown = site.run("diff --base old", 1).stdout;
    let expected = [
        "Objects: 0 to create, 3 to change",
        "would run the pre-upgrade hook ConfigMap migrate",
        "-  replicas: 1\n+  replicas: 2",
        "*** (after)",
    ];
    assert_has(&shown, &expected);
    let markdown = site.run("diff --base old -o markdown", 1).stdout;
    assert_has(
        &markdown,
        &["**Objects: 0 to create", "<summary>Deployment default/app (HelmChart default/app)</summary>\n\n```diff\n"],
    );
    assert!(![shown, markdown, site.run("diff --base old -o json", 1).stdout].concat().contains("hunter2"));
}

#[test]
fn a_reinstall_is_foretold_by_the_failure_policy() {
    let report: Value =
        serde_json::from_str(&changed_to("  values: {app: other}").run("diff --base old -o json", 1).stdout).unwrap();
    let reinstall =
        &items(&report["owners"]).iter().find(|one| one["owner"]["kind"] == "HelmChart").unwrap()["reinstall"];
    assert_eq!(
        (&report["summary"]["reinstalls"], &reinstall["recreated"][0]["kind"]),
        (&json!(1), &json!("Deployment"))
    );
    assert_eq!(
        items(&reinstall["kept"]).iter().map(|one| &one["object"]["kind"]).collect::<Vec<_>>(),
        ["PersistentVolumeClaim", "Secret"]
    );

    let replaced = changed_to("  values: {app: other}").run("diff --base old --no-reinstall", 1).stdout;
    assert_has(&replaced, &["would report Replaced", "Deployment default/app (created again)"]);
    let aborted = changed_to("  values: {app: other}\n  failurePolicy: abort").run("diff --base old", 2).stdout;
    assert_has(&aborted, &["InvalidPatch, Deployment default/app cannot be patched: spec.selector is immutable"]);
}

fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn only_an_order_is_foretold_to_delete_data() {
    let retained = changed_to("  values: {storage: false}").run("diff --base old", 1).stdout;
    assert_has(
        &retained,
        &["0 to delete.", "Retained: 2.", "PersistentVolumeClaim default/app is no longer wanted, but stays"],
    );
    let pruned = changed_to("  values: {storage: false}\n  pruneData: true").run("diff --base old", 1).stdout;
    assert_has(&pruned, &["2 to delete.", "+++ PersistentVolumeClaim default/app (absent)"]);
}

#[test]
fn a_file_that_is_gone_empty_or_broken_is_pruned_only_as_run_would() {
    let site = Site::with("");
    site.write("new/other.yaml", "# Nothing yet.").keep_as_base();
    assert_has(&site.write("new/app.yaml", "").run("diff --base old --prune", 0).stdout, &["FileEmpty"]);
    let broken = site.write("new/app.yaml", "kind: [").run("diff --base old --prune", 2).stdout;
    assert!(broken.contains("InvalidFile, new/app.yaml:1: ") && !broken.contains("(absent)"), "{broken}");
    fs::remove_file(site.path("new/app.yaml")).unwrap();
    assert_has(&site.run("diff --base old", 0).stdout, &["FileGone, the file is gone, but --prune is not given"]);
    let pruned = site.run("diff --base old --prune", 1).stdout;
    assert_has(
        &pruned,
        &["2 to delete. Retained: 2.", "+++ HelmChart default/app (absent)", "+++ Deployment default/app (absent)"],
    );
}

#[test]
fn a_renamed_helm_chart_hands_its_objects_over() {
    let site = Site::with("");
    site.keep_as_base().write("new/app.yaml", helm_chart("renamed", "  releaseName: app"));
    let shown = site.run("diff --base old", 1).stdout;
    assert_has(&shown, &["Objects: 1 to create, 3 to change, 1 to delete.", "+    becket.dev/owner: "]);
    assert!(!shown.contains("Retained"), "{shown}");
}

#[test]
fn a_release_that_cannot_be_rendered_fails_the_diff_only_if_the_change_touches_it() {
    let secret = "  valuesSecrets: [{name: values, keys: [v]}]\n";
    let site = Site::with(secret);
    assert_has(
        &site.keep_as_base().run("diff --base old", 0).stdout,
        &["not known: HelmChart default/app: its values are in"],
    );
    let touched = site.write("new/app.yaml", helm_chart("app", &format!("{secret}  wait: true")));
    assert_has(&touched.run("diff --base old", 2).stdout, &["cannot tell: new/app.yaml:1: HelmChart default/app"]);
    assert_has(
        &changed_to("  values: {image: null}").run("diff --base old", 2).stdout,
        &["RenderFailed", "is not set"],
    );
}

#[test]
fn what_was_broken_before_fails_the_diff_only_if_the_change_touches_it() {
    let site = Site::with("");
    site.write("new/web/templates/z.yaml", "{{ fail \"old\" }}").write("new/other.yaml", "kind: [").keep_as_base();
    assert_has(&site.run("diff --base old", 0).stdout, &["not known: new/other.yaml:1: "]);
    site.write("new/web/templates/z.yaml", "{{ fail \"new\" }}").run("diff --base old", 2);
}

#[test]
fn a_skipped_file_or_a_suspended_release_is_never_passed_over_in_silence() {
    let site = Site::with("");
    assert_has(&site.keep_as_base().write("new/app.yaml.skip", "").run("diff --base old", 0).stdout, &["FileSkipped"]);
    let site = Site::with("  suspend: true");
    let resumed = site.keep_as_base().write("new/app.yaml", helm_chart("app", "")).run("diff --base old", 1).stdout;
    assert_has(&resumed, &["what HelmChart default/app has in the cluster, as it was skipped or suspended"]);
}

#[test]
fn a_new_cycle_or_a_faulty_hook_fails_the_diff() {
    assert_has(&changed_to("  dependsOn: [{name: app}]").run("diff --base old", 2).stdout, &["dependsOn has a cycle"]);
    let hook =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {helm.sh/hook: pre-upgrade}}, data: 1}";
    let site = changed_to("");
    assert_has(&site.write("new/web/templates/z.yaml", hook).run("diff --base old", 2).stdout, &["ApplyFailed"]);
}
