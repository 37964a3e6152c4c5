//! `serviceAccountName`: a chart gets that account's rights and no more.

use becket_e2e::*;

use super::samples::*;

pub const AS_DEPLOYER: &str = "serviceAccountName: deployer";

/// An account that may do anything in the client's namespace, and nothing outside it.
pub fn create_deployer(client: &Client) {
    client.create(object("v1", "ServiceAccount", "deployer"));
    let mut binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", "deployer");
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": "cluster-admin"});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "deployer"}]);
    client.create(binding);
}

#[test]
fn install_repair_hooks_and_uninstall_all_act_as_the_account() {
    let t = Test::shared();
    create_deployer(&t);
    let mark = t.mark();
    let chart = Chart::named("web").template("hook.yaml", hook(config_map("hook"), "pre-install,pre-delete"));
    t.install("app", &chart, AS_DEPLOYER);
    let uid = t.uid("Deployment", "app");
    t.patch("Service", "app", "[{op: replace, path: /spec/ports/0/port, value: 81}]");
    t.wait_recreated("Deployment", "app", &uid);
    t.wait_ready("app");
    t.uninstall("app");
    assert!(!t.exists("Deployment", "app") && t.history("app").is_empty());

    let account = format!("system:serviceaccount:{}:deployer", t.ns());
    for write in t.writes_since(mark).iter().filter(|write| write.namespace == t.ns()) {
        assert!(write.impersonated == account || ["helmcharts", "events"].contains(&&*write.resource), "{write:?}");
    }
}

#[test]
fn the_account_bounds_objects_hooks_crds_lookups_and_the_target_namespace() {
    let t = Test::shared();
    create_deployer(&t);
    let (elsewhere, widgets, chart) = (t.namespace("elsewhere"), CustomKind::new(&t, "Widget"), Chart::named("values"));
    elsewhere.apply_secret("private", json!({"key": "value"}));
    let lookup = t.fill(r#"# {{ lookup "v1" "Secret" "$NS-elsewhere" "private" }}"#);
    let role = cluster_role(&t.name("role"));
    let cases = [
        ("object", chart.clone().template("role.yaml", &role), ""),
        ("hook", chart.clone().template("role.yaml", hook(role.clone(), "pre-install")), ""),
        ("crds", chart.clone().file("crds/widget.yaml", widgets.crd().to_yaml()), ""),
        ("lookup", chart.clone().template("lookup.yaml", lookup), ""),
        ("target", chart.clone(), "targetNamespace: $NS-elsewhere"),
        ("created", chart, "targetNamespace: $NS-created\ncreateNamespace: true"),
    ];
    for (name, chart, more) in &cases {
        t.apply_chart(name, chart, format!("{AS_DEPLOYER}\n{more}"));
    }
    for (name, ..) in cases {
        assert!(t.wait_not_ready(name, "forbidden").contains("deployer"));
    }
    assert!(!t.exists("ClusterRole", &t.name("role")) && !t.exists(CRD, &widgets.crd_name()));
    assert!(elsewhere.history("target").is_empty() && !t.exists("Namespace", &t.name("created")));
}

#[test]
fn an_account_can_be_required_outside_trusted_namespaces() {
    let t = Test::exclusive();
    let (chart, trusted) = (Chart::named("values"), t.namespace("trusted"));
    let _becket = t.start(&["--require-service-account", "--trusted-namespace", trusted.ns()]);
    t.apply_chart("app", &chart, json!({"targetNamespace": trusted.ns()}));
    assert!(t.wait_reason("app", "ServiceAccountRequired").contains("serviceAccountName"));
    assert!(trusted.history("app").is_empty());
    trusted.install("free", &chart, "");
    create_deployer(&t);
    t.install("app", &chart, AS_DEPLOYER);

    // Dropping the field must not get the uninstall done with becket's own rights.
    let mark = t.mark();
    t.apply_chart("app", &chart, "");
    t.wait_reason("app", "ServiceAccountRequired");
    t.uninstall("app");
    assert!(t.writes_since(mark).iter().all(|write| write.resource != "configmaps" || !write.impersonated.is_empty()));
}

#[test]
fn no_such_service_account() {
    let t = Test::shared();
    let chart = Chart::named("values");
    create_deployer(&t);
    t.install("removed", &chart, AS_DEPLOYER);
    t.apply_chart("never", &chart, "serviceAccountName: absent");
    t.wait_not_ready("never", "absent");
    t.delete("RoleBinding", "deployer");
    t.delete("ServiceAccount", "deployer");

    t.delete("HelmChart", "never");
    t.uninstall("removed");
    t.wait_gone("HelmChart", "never");
    assert!(t.exists("ConfigMap", "removed") && !t.exists("ConfigMap", "never"));
    t.wait_event("removed", "ConfigMap");
}
