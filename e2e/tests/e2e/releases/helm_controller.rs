//! The scenarios of k3s's helm-controller's own suite, numbered as in docs/k3s.md.

use becket_e2e::*;

use super::samples::*;

const TWO_REVISIONS: [&str; 2] = ["1 superseded", "2 deployed"];

/// How each of the scenarios ends.
#[track_caller]
fn uninstall_all(t: &Test) {
    let names: Vec<_> = t.list("HelmChart").iter().map(|chart| text(&chart["metadata"]["name"]).to_owned()).collect();
    names.iter().for_each(|name| t.delete("HelmChart", name));
    names.iter().for_each(|name| t.wait_gone("HelmChart", name));
    for kind in ["Secret", "ConfigMap"] {
        assert_eq!(t.select(kind, "owner=helm").len(), 0);
    }
}

#[test]
fn s01_s02_s03_a_chart_is_created_and_its_version_and_a_value_change() {
    let (t, server) = (Test::shared(), Server::http());
    let old = Chart::named("web");
    let new = old.clone().version("2.0.0").values("{image: example.test/web:2, replicas: 1, port: 80}");
    t.apply_spec("app", json!({"repo": server.publish(&[&old, &new]), "chart": "web", "version": "1.0.0"}));
    t.wait_ready("app");
    assert_eq!(t.history("app"), ["1 deployed"]);

    t.patch("HelmChart", "app", "spec: {version: 2.0.0}");
    t.wait_history("app", &TWO_REVISIONS);
    let images = || t.list("Pod").iter().map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect::<Vec<_>>();
    wait_until("pods with the new image", || images() == ["example.test/web:2"]);

    t.patch("HelmChart", "app", "spec: {set: {replicas: 2}}");
    t.wait_history("app", &["1 superseded", "2 superseded", "3 deployed"]);
    assert_eq!(t.get("Deployment", "app")["spec"]["replicas"], 2);
    uninstall_all(&t);
}

#[test]
fn s04_s05_another_managers_edit_never_fails_an_upgrade() {
    let t = Test::shared();
    for (name, first, then) in [
        ("s04", r#"{serverSide: "false", forceConflicts: true}"#, "{serverSide: auto, set: {replicas: 2}}"),
        ("s05", "{forceConflicts: false}", "{set: {replicas: 2}}"),
    ] {
        let mut spec = first.object();
        // As under k3s, the edit stands until the upgrade.
        (spec["failurePolicy"], spec["drift"]) = (json!("retry"), json!({"mode": "off"}));
        t.install(name, &Chart::named("web"), spec);
        t.as_manager("another").patch("Deployment", name, "spec: {replicas: 3}");
        t.patch("HelmChart", name, json!({"spec": then.object()}));
        t.wait_history(name, &TWO_REVISIONS);
        assert_eq!(t.get("Deployment", name)["spec"]["replicas"], 2);
    }
    uninstall_all(&t);
}

#[test]
fn s06_take_ownership_annotates_an_existing_service() {
    let t = Test::shared();
    t.create("{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{name: http, port: 80}]}}");
    let uid = t.uid("Service", "app");
    t.install("app", &Chart::named("web"), "takeOwnership: true");
    assert_eq!(t.get("Service", "app")["metadata"]["annotations"]["meta.helm.sh/release-name"], "app");
    assert_eq!(t.uid("Service", "app"), uid);
    uninstall_all(&t);
}

#[test]
fn s07_s08_s16_to_s21_content_installs_with_and_without_the_jobs_fields() {
    let t = Test::shared();
    let given = r#"
        timeout: 15m
        backOffLimit: 10
        jobImage: example.test/helm
        bootstrap: true
        helmVersion: v3
        podSecurityContext: {runAsNonRoot: false}
        securityContext: {allowPrivilegeEscalation: true}
    "#;
    let stored = t.install("given", &Chart::named("values"), given);
    for (field, value) in given.object().as_object().unwrap() {
        assert_eq!(&stored["spec"][field], value);
    }
    t.install("defaulted", &Chart::named("values"), "");
    assert!(t.list("Job").is_empty());
    uninstall_all(&t);
}

#[test]
fn s09_s10_a_config_created_later_upgrades_and_the_stored_values_show_the_precedence() {
    let t = Test::shared();
    let spec = r#"{valuesContent: "{a: 1, b: 1, c: 1, d: 1, e: 1}", values: {b: 2, c: 2, d: 2, e: 2}, set: {e: 5}}"#;
    t.install("app", &Chart::named("values"), spec);
    t.apply_config("app", r#"{valuesContent: "{c: 3, d: 3, e: 3}", values: {d: 4, e: 4}}"#);
    t.wait_history("app", &TWO_REVISIONS);
    assert_eq!(t.revision("app", 2)["config"], json!({"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}));
    uninstall_all(&t);
}

#[test]
fn s11_s12_an_edited_values_secret_upgrades() {
    let t = Test::shared();
    let from_secret = |name| json!({"valuesSecrets": [{"name": name, "keys": ["file"]}]});
    let save = |name, message| t.apply_secret(name, json!({"file": format!("message: {message}")}));
    save("of-chart", "first");
    t.install("app", &Chart::named("values"), from_secret("of-chart"));
    save("of-chart", "second");
    wait_shown(&t, "app", "message", "second");
    save("of-config", "third");
    t.apply_config("app", from_secret("of-config"));
    wait_shown(&t, "app", "message", "third");
    save("of-config", "fourth");
    t.wait_history("app", &["1 superseded", "2 superseded", "3 superseded", "4 deployed"]);
    assert_eq!(shown(&t, "app", "message"), "fourth");
    uninstall_all(&t);
}

#[test]
fn s13_the_release_is_stored_in_its_created_target_namespace() {
    let t = Test::shared();
    let target = t.at(&t.name("target"));
    t.install("app", &Chart::named("values"), json!({"targetNamespace": target.ns(), "createNamespace": true}));
    assert_eq!((target.history("app").len(), t.history("app").len()), (1, 0));
    uninstall_all(&t);
    assert!(target.history("app").is_empty());
}

#[test]
fn s14_a_namespace_that_holds_chart_and_release_really_goes() {
    let t = Test::shared();
    let doomed = t.namespace("doomed");
    let chart = Chart::named("web").template("hook.yaml", hook(job("farewell", "succeed"), "pre-delete"));
    doomed.install("app", &chart, "");
    t.delete("Namespace", doomed.ns());
    t.wait_gone("Namespace", doomed.ns());
}

#[test]
fn s15_helm_version_2_fails() {
    let t = Test::shared();
    t.apply_chart("app", &Chart::named("values"), "helmVersion: v2");
    t.wait_not_ready("app", "helmVersion");
    assert_eq!(condition(&t.owner("app"), "Failed")["status"], "True");
    assert!(t.history("app").is_empty());
    uninstall_all(&t);
}

#[test]
fn s22_the_configmap_driver_stores_no_secret() {
    let t = Test::shared();
    for revisions in 1..=2 {
        t.install("app", &Chart::named("values"), json!({"driver": "configmap", "set": {"round": revisions}}));
        assert_eq!((t.select("ConfigMap", "owner=helm").len(), t.list("Secret").len()), (revisions, 0));
    }
    uninstall_all(&t);
}

#[test]
fn s23_s24_s25_an_old_job_is_awaited_and_then_the_chart_installs() {
    let t = Test::shared();
    for outcome in ["hang", "succeed", "fail"] {
        t.create_as_k3s_left_it(helm_chart(outcome, &Chart::named("values"), ""), "becket", outcome);
    }
    t.wait_ready("succeed");
    t.wait_ready("fail");
    t.wait_not_ready("hang", "helm-install-hang");
    // The Job still needs its rights.
    assert!(t.history("hang").is_empty() && t.k3s_leftovers("hang").1);

    t.finish_job("helm-install-hang");
    t.wait_ready("hang");
    assert_eq!(t.k3s_leftovers("hang"), (false, false));
    uninstall_all(&t);
}
