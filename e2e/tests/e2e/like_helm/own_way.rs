//! A release does not stand in its own way.

use std::sync::atomic::{AtomicU32, Ordering};

use becket_e2e::*;

use crate::repair::objects::*;

const ROLLBACK: Source = Source::Chart("{failurePolicy: rollback}");

table! { [a_renamed_service_gets_its_node_port]
    in_a_chart: ROLLBACK,
    in_a_file: Source::File,
}

fn a_renamed_service_gets_its_node_port(source: Source) {
    let t = Test::shared();
    t.deploy(source, &[service("old", "{type: NodePort}")]);
    let port = t.get("Service", "old")["spec"]["ports"][0]["nodePort"].clone();
    let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}).to_string();
    t.deploy(source, &[service("new", &spec)]);
    assert!(t.exists("Service", "new") && !t.exists("Service", "old"));
}

#[test]
fn a_refusal_that_the_old_object_did_not_cause_leaves_it_in_place() {
    let t = Test::shared();
    t.deploy(CHART, &[service("old", "{type: NodePort}")]);
    t.give(CHART, &[service("new", "{ports: [{port: 0}]}")]);
    t.wait_reason("app", "ApplyFailed");
    t.wait_passes(1);
    assert!(t.exists("Service", "old"));
}

/// Its Service does not exist, so the server calls nothing and fails every update of a ConfigMap in the namespace.
fn dead_webhook(policy: &str) -> Value {
    let webhook = json!({
        "name": "dead.example.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": policy,
        "clientConfig": {"service": {"name": "absent", "namespace": "$NS"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}],
    });
    object("ValidatingWebhookConfiguration", "$NS", json!({"webhooks": [webhook]}))
}

table! { [its_own_webhook_goes_first]
    when_it_is_removed: Vec::new(),
    when_it_is_changed: vec![dead_webhook("Ignore")],
}

fn its_own_webhook_goes_first(webhook: Vec<Value>) {
    let t = Test::shared();
    t.deploy(ROLLBACK, &[config("settings", "a"), dead_webhook("Fail")]);
    wait_until("the webhook to be in force", || t.try_patch("ConfigMap", "settings", "{data: {probe: a}}").is_err());
    t.deploy(ROLLBACK, &[webhook, vec![config("settings", "b")]].concat());
    assert_eq!(t.history("app"), ["1 superseded", "2 deployed"]);
}

#[test]
fn a_broken_conversion_is_taken_back() {
    let t = Test::exclusive();
    let _becket = t.start(&[]);
    let thing = object("Thing", "thing", "{}");
    let crd = |conversion: Value| with(things(&["v1", "v2"], "{}"), json!({"spec": {"conversion": conversion}}));
    let client = json!({"service": {"name": "absent", "namespace": "$NS"}});
    let broken =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    t.deploy(CHART, &[crd(json!({"strategy": "None"})), thing.clone()]);
    t.give(CHART, &[crd(broken), thing.clone()]);
    let path = t.fill("/apis/$NS.example.test/v1/namespaces/$NS/things/thing");
    wait_until("the resource to be unreadable", || t.raw_get(&path).is_err());
    t.deploy(CHART, &[crd(json!({"strategy": "None"})), thing]);
    assert!(t.raw_get(&path).is_ok());
}

#[test]
fn a_field_that_the_same_upgrade_adds_to_the_crd_is_never_dropped() {
    let t = Test::exclusive();
    let _becket = t.start(&[]);
    let (mut schema, mut spec) = (json!({"x-kubernetes-preserve-unknown-fields": null}), json!({}));
    for number in 0..6 {
        schema["properties"][format!("field{number}")] = json!({"type": "string"});
        spec[format!("field{number}")] = json!("a");
        let thing = object("Thing", "thing", json!({"spec": spec}));
        t.deploy(ROLLBACK, &[things(&["v1"], &schema.to_string()), thing.clone()]);
        assert_eq!(t.live(&thing).unwrap()["spec"], spec);
    }
}

#[test]
fn a_passing_refusal_causes_no_rollback() {
    let t = Test::shared();
    t.deploy(ROLLBACK, &[config("settings", "a")]);
    let refusals = AtomicU32::new(0);
    let _webhook = Webhook::validating(&t, "{resources: [configmaps], operations: [UPDATE]}", move |_| match refusals
        .fetch_add(1, Ordering::Relaxed)
    {
        0 => Verdict::Deny(json!({"message": "still starting"})),
        _ => Verdict::Allow,
    });
    t.deploy(ROLLBACK, &[config("settings", "b")]);
    assert_eq!(t.history("app"), ["1 superseded", "2 deployed"]);
}

table! { [the_operator_outlasts_its_resources]
    in_an_uninstall: |t| t.delete("HelmChart", "app"),
    in_an_upgrade: |t| _ = t.give(CHART, &[config("stays", "a")]),
}

fn the_operator_outlasts_its_resources(drop_both: fn(&Test)) {
    let (t, thing) = (Test::shared(), object("Thing", "thing", "{}"));
    t.create(things(&["v1"], "{}"));
    t.wait_served();
    t.deploy(CHART, &[deployment("operator", "{}"), thing.clone()]);
    t.change(&thing, "{metadata: {finalizers: [example.test/clean]}}");

    drop_both(&t);

    t.wait_not_ready("app", "waiting for the finalizers of Thing");
    assert!(t.exists("Deployment", "operator"));
    t.change(&thing, "{metadata: {finalizers: null}}");
    t.wait_gone("Deployment", "operator");
}

#[test]
fn a_hook_wait_reports_that_its_watch_fails_and_still_ends() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig]);
    let is_watch = |request: &Request| request.path.ends_with("/jobs") && request.query.contains("watch=true");
    proxy.rule(move |request| if is_watch(request) { Fate::Refuse(403) } else { Fate::Pass });
    t.give(CHART, &[hook("pre-install", ending("hang", job("slow", "{}"))), config("settings", "a")]);
    assert!(t.wait_reason("app", "ApiError").contains("a fault of the proxy's"));
    t.finish_job("slow");
    t.wait_ready("app");
}
