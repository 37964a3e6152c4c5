//! A tenant, or a very large release, harms only itself.

use becket_e2e::*;

use crate::repair::objects::*;

const AS_DEPLOYER: &str = "serviceAccountName: deployer";

fn create_deployer(t: &Test) {
    let rules = "[{apiGroups: [''], resources: [configmaps, secrets], verbs: ['*']}]";
    deployer(rules).iter().for_each(|object| _ = t.create(object));
}

#[test]
fn a_tenant_cannot_hold_an_object_that_it_may_not_write() {
    let (t, role) = (Test::shared(), [object("ClusterRole", "$NS", "{}")]);
    create_deployer(&t);
    t.install("admins", &t.chart_of(&role), "");
    t.apply_chart("tenants", &t.chart_of(&role), AS_DEPLOYER);
    assert!(t.wait_not_ready("tenants", "forbidden").contains("deployer"));
    t.uninstall("admins");
    assert!(t.live(&role[0]).is_none());
}

#[test]
fn a_tenant_learns_nothing_of_another_namespace_through_crds() {
    let t = Test::shared();
    create_deployer(&t);
    t.namespace("other").apply_secret("there", json!({"key": "a"}));
    let messages = ["there", "absent"].map(|name| {
        let probe = with(secret(name, "a"), "{metadata: {namespace: $NS-other}}");
        t.apply_chart(name, &Chart::named("values").file("crds/probe.yaml", t.fill(probe)), AS_DEPLOYER);
        t.wait_not_ready(name, "forbidden").replace(name, "NAME")
    });
    assert_eq!(messages[0], messages[1]);
}

#[test]
fn a_values_secret_makes_becket_list_no_other_secret() {
    let t = Test::exclusive();
    let (mark, _becket) = (t.mark(), t.start(&[]));
    t.create(secret("values", "message: one"));
    t.install("app", &Chart::named("values"), "valuesSecrets: [{name: values, keys: [key]}]");
    t.apply(secret("values", "message: two"));
    t.wait_history("app", &["1 superseded", "2 deployed"]);
    t.wait_passes(1);
    let is_sweep = |request: &ApiRequest| {
        request.resource == "secrets"
            && ["list", "watch"].contains(&&*request.verb)
            && !request.uri.contains("Selector=")
    };
    let sweeps: Vec<_> = t.requests_since(mark).into_iter().filter(is_sweep).collect();
    assert!(sweeps.is_empty(), "{sweeps:#?}");
}

#[test]
fn a_status_is_cut_to_fit_beside_a_large_spec() {
    let t = Test::shared();
    let objects: Vec<_> = (0..20).map(|number| config(&format!("{number}-{}", "n".repeat(240)), "a")).collect();
    let chart = helm_chart("app", &t.chart_of(&objects), "");
    let padding = "x".repeat(1_297_000 - chart.to_string().len());
    t.create(with(chart, json!({"spec": {"jobImage": padding}})));
    t.wait_ready("app");
    assert!(t.resources("app").len() < objects.len());
    assert_eq!(t.list("ConfigMap").len(), objects.len());
}
