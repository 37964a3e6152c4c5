//! Data, rights and secrets stay safe where two features meet.

use becket_e2e::*;

use super::samples::*;

fn claim(name: &str) -> Value {
    let mut claim = object("v1", "PersistentVolumeClaim", name);
    claim["spec"] = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    claim
}

fn assert_stays(t: &Test, name: &str, uid: &str) {
    let live = t.get("PersistentVolumeClaim", name);
    assert_eq!((text(&live["metadata"]["uid"]), &live["metadata"]["deletionTimestamp"]), (uid, &Value::Null));
}

#[test]
fn a_stored_manifest_cannot_hide_behind_ignored_fields() {
    let t = Test::shared();
    let mut binding = object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", &t.name("binding"));
    binding["roleRef"] = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
    let chart = Chart::new("bound").template("binding.yaml", binding.clone());
    t.helm4().run(&format!("install app {}", t.save(&chart)));
    binding["roleRef"]["name"] = json!("edit");
    let ignored = "/roleRef/name,/metadata/annotations/becket.dev~1drift-ignore";
    let mut revision = t.revision("app", 1);
    revision["manifest"] = json!(annotated(binding, "becket.dev/drift-ignore", ignored).to_string());
    t.put_revision(&revision);
    t.install("app", &chart, "");
    let uid = t.uid("ClusterRoleBinding", &t.name("binding"));
    t.delete("ClusterRoleBinding", &t.name("binding"));
    assert_eq!(t.wait_recreated("ClusterRoleBinding", &t.name("binding"), &uid)["roleRef"]["name"], "view");
}

#[test]
fn objects_are_watched_after_a_pause_during_a_hook() {
    let t = Test::shared();
    t.apply_chart("app", &Chart::named("values").template("hook.yaml", hook(job("after", "hang"), "post-install")), "");
    t.wait_hanging("after");
    t.annotate("HelmChart", "app", "becket.dev/suspend", Some("true"));
    t.wait_reason("app", "Suspended");
    t.annotate("HelmChart", "app", "becket.dev/suspend", None);
    t.wait_reason("app", "Progressing");
    t.finish_job("after");
    t.wait_ready("app");
    let uid = t.uid("ConfigMap", "app");
    t.delete("ConfigMap", "app");
    t.wait_recreated("ConfigMap", "app", &uid);
}

#[test]
fn keeping_data_extends_to_the_helm_charts_in_a_chart() {
    let t = Test::shared();
    let child = helm_chart("child", &Chart::new("child").template("claim.yaml", claim("data")), "");
    t.install("parent", &Chart::new("parent").template("child.yaml", t.fill(child)), "deletionPolicy: keepData");
    t.wait_ready("child");
    let uid = t.uid("PersistentVolumeClaim", "data");
    t.uninstall("parent");
    t.wait_gone("HelmChart", "child");
    assert_stays(&t, "data", &uid);
}

#[test]
fn undoing_a_manual_upgrade_by_a_reinstall_spares_its_claim() {
    let t = Test::shared();
    t.install("app", &Chart::named("web"), "");
    t.annotate("HelmChart", "app", "becket.dev/suspend", Some("true"));
    t.wait_reason("app", "Suspended");
    t.helm4().run(&format!("upgrade app {}", t.save(&Chart::named("web").template("more.yaml", claim("more")))));
    t.edit("Service", "app", |service| service["spec"]["ports"][0]["port"] = json!(81));
    let uid = t.uid("PersistentVolumeClaim", "more");
    t.annotate("HelmChart", "app", "becket.dev/suspend", None);
    t.wait_event("app", "Reinstalled");
    t.wait_ready("app");
    assert_stays(&t, "more", &uid);
}

#[test]
fn an_heir_whose_repository_is_down_keeps_the_release() {
    let (t, server, chart) = (Test::shared(), Server::http(), Chart::named("web"));
    let repository = server.publish(&[&chart]);
    t.install("old", &chart, "");
    let uid = t.uid("PersistentVolumeClaim", "old");
    server.guard(|_| Some(Response::new(503, "")));
    t.apply_spec("new", json!({"repo": repository, "chart": "web", "releaseName": "old"}));
    t.delete("HelmChart", "old");
    t.wait_not_ready("old", "to take the release over");
    server.guard(|_| None);
    t.wait_ready("new");
    t.wait_gone("HelmChart", "old");
    assert_stays(&t, "old", &uid);
}

#[test]
fn a_retry_that_reads_no_values_masks_them_too() {
    let t = Test::shared();
    t.apply_secret("values", json!({"file": "image: hunter2"}));
    let mut service = object("v1", "Service", "bad");
    service["spec"] = json!({"type": "{{ .Values.image }}", "ports": [{"port": 80}]});
    let chart = Chart::named("values").template("bad.yaml", service);
    t.apply_chart("app", &chart, json!({"valuesSecrets": [{"name": "values", "keys": ["file"]}]}));
    t.wait_not_ready("app", "***");
    t.delete("ConfigMap", "app");
    t.wait_exists("ConfigMap", "app");
    t.wait_passes(1);
    let told = format!("{:?} {} {}", t.events("app"), t.owner("app")["status"], t.revision("app", 1)["info"]);
    assert!(!told.contains("hunter2"), "{told}");
}

#[test]
fn a_new_release_name_spares_the_claims_of_hooks() {
    let t = Test::shared();
    let chart = Chart::named("values").template("hook.yaml", hook(claim("data"), "pre-install"));
    t.install("app", &chart, "");
    let uid = t.uid("PersistentVolumeClaim", "data");
    t.install("app", &chart, "releaseName: other");
    assert_stays(&t, "data", &uid);
}

#[test]
fn a_quota_on_secrets_leaves_a_deployed_revision_and_repair() {
    let t = Test::shared();
    t.install("app", &Chart::named("values"), "");
    let mut quota = object("v1", "ResourceQuota", "secrets");
    quota["spec"] = json!({"hard": {"secrets": "1"}});
    t.create(quota);
    t.wait_field("ResourceQuota", "secrets", "/status/used/secrets", "1");
    t.apply_chart("app", &Chart::named("values"), "values: {message: two}");
    t.wait_not_ready("app", "exceeded quota");
    assert_eq!(t.history("app"), ["1 deployed"]);
    t.delete("ConfigMap", "app");
    t.wait_exists("ConfigMap", "app");
    t.delete("ResourceQuota", "secrets");
    t.wait_history("app", &["1 superseded", "2 deployed"]);
}

#[test]
fn a_namesake_that_cannot_start_does_not_bring_the_old_release_back() {
    let t = Test::shared();
    t.install("app", &Chart::named("web"), "deletionPolicy: keepData");
    t.uninstall("app");
    t.apply_chart("app", &Chart::named("web"), "dependsOn: [{name: absent}]");
    t.wait_reason("app", "DependencyNotReady");
    t.wait_passes(1);
    assert!(!t.exists("Deployment", "app") && t.history("app").is_empty());
}
