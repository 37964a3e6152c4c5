//! What a reinstall spares, and what stops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use becket_e2e::*;

use super::objects::*;

fn beside_frozen(objects: &[Value], value: &str) -> Vec<Value> {
    [objects, &[frozen(value)]].concat()
}

/// Brings about a reinstall of a release that was deployed with `beside_frozen(objects, "a")`.
#[track_caller]
fn reinstall(t: &Test, source: Source, objects: &[Value]) {
    t.deploy(source, &beside_frozen(objects, "b"));
    t.wait_event("app", "Reinstalled");
}

#[test]
fn what_holds_data_or_cannot_come_back_is_kept() {
    let t = Test::shared();
    t.apply(things(&["v1"], "{}"));
    t.wait_served();
    let [volume, claim] = bound_claim("1Gi");
    let other_crd = with(
        things(&["v1"], "{}"),
        "{metadata: {name: others.$NS.example.test}, spec: {names: {kind: Other, plural: others}}}",
    );
    let kept = [
        volume,
        claim,
        other_crd,
        object("Namespace", "$NS-own", "{}"),
        object("Thing", "thing", "{}"),
        secret("password", "a"),
        annotated(config("marked", "a"), "helm.sh/resource-policy", "keep"),
        config("marked-by-hand", "a"),
        service("balancer", "{type: LoadBalancer}"),
        object("ServiceAccount", "with-token", "{}"),
        config("parent", "a"),
    ];
    t.deploy(CHART, &beside_frozen(&kept, "a"));
    t.annotate("ConfigMap", "marked-by-hand", "helm.sh/resource-policy", Some("keep"));
    let token = with(
        object("Secret", "token", "{type: kubernetes.io/service-account-token}"),
        "{metadata: {annotations: {kubernetes.io/service-account.name: with-token}}}",
    );
    let dependents = [token, child_of(&t.get("ConfigMap", "parent"))];
    t.create(&dependents);
    let (uids, mark) = ([t.uids_of(&kept), t.uids_of(&dependents)], t.mark());

    reinstall(&t, CHART, &kept);

    assert_eq!(t.deleted_since(mark), ["configmaps/frozen"]);
    assert_eq!([t.uids_of(&kept), t.uids_of(&dependents)], uids);
}

/// A claim that the garbage collector deletes when `parent` goes.
fn child_of(parent: &Value) -> Value {
    let (name, uid) = (&parent["metadata"]["name"], &parent["metadata"]["uid"]);
    let reference = json!({"apiVersion": parent["apiVersion"], "kind": parent["kind"], "name": name, "uid": uid});
    with(claim("child", "1Gi"), json!({"metadata": {"ownerReferences": [reference]}}))
}

table! { [
    a_claim_outlives_the_rejected_object_that_owns_it,
    a_stateful_sets_claims_outlive_it,
    a_service_gets_its_addresses_back
]
    under_reinstall: CHART,
    under_replace: REPLACE,
    in_a_file: Source::File,
}

fn a_claim_outlives_the_rejected_object_that_owns_it(source: Source) {
    let t = Test::shared();
    t.deploy(source, &[frozen("a")]);
    let child = [child_of(&t.get("ConfigMap", "frozen"))];
    t.create(&child);
    let uids = t.uids_of(&child);

    t.give(source, &[frozen("b")]);

    t.wait_passes(2);
    assert_eq!(t.uids_of(&child), uids);
}

fn a_stateful_sets_claims_outlive_it(source: Source) {
    let t = Test::shared();
    let set = |app: &str| {
        [with(
            workload("StatefulSet", "db", "{}"),
            json!({"spec": {
                "replicas": null,
                "selector": {"matchLabels": {"app": app}},
                "template": {"metadata": {"labels": {"app": app}}},
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}],
            }}),
        )]
    };
    t.deploy(source, &set("old"));
    // The third claim is left by a scale-down, and still names the set as its owner.
    for replicas in [3, 2] {
        t.patch("StatefulSet", "db", json!({"spec": {"replicas": replicas}}));
        t.wait_object("StatefulSet", "db", |set| {
            set["status"]["readyReplicas"] == replicas && set["status"]["replicas"] == replicas
        });
    }
    let claims = ["data-db-0", "data-db-1", "data-db-2"].map(|name| claim(name, ""));
    let (uids, old) = (t.uids_of(&claims), t.uid("StatefulSet", "db"));

    t.deploy(source, &set("new"));

    assert_eq!(t.wait_recreated("StatefulSet", "db", &old)["spec"]["replicas"], 2);
    t.wait_field("Pod", "db-1", "/metadata/labels/app", "new");
    t.wait_field("StatefulSet", "db", "/status/readyReplicas", 2);
    assert_eq!(t.uids_of(&claims), uids);
}

fn a_service_gets_its_addresses_back(source: Source) {
    let t = Test::shared();
    let front = service("front", "{type: NodePort}");
    t.deploy(source, std::slice::from_ref(&front));
    let before = t.get("Service", "front");

    t.change(&front, "[{op: replace, path: /spec/ports/0/port, value: 81}]");

    assert_eq!(t.wait_in_sync(&front)["spec"], before["spec"]);
}

#[test]
fn a_node_port_or_a_quota_that_the_live_object_holds_does_not_stop_it() {
    let t = Test::shared();
    let front = [service("front", "{type: NodePort, ports: [{port: 80, nodePort: 30008}]}")];
    t.deploy(CHART, &beside_frozen(&front, "a"));
    t.create(object("ResourceQuota", "full", "{spec: {hard: {services: 1}}}"));
    t.wait_field("ResourceQuota", "full", "/status/used/services", "1");
    let uids = t.uids_of(&front);

    reinstall(&t, CHART, &front);

    t.wait_in_sync(&front[0]);
    assert_ne!(t.uids_of(&front), uids);
}

#[test]
fn a_cluster_ip_that_another_service_holds_stops_it() {
    let t = Test::shared();
    let taken = t.create(service("rival", "{}"))["spec"]["clusterIP"].clone();
    t.deploy(CHART, &[service("front", "{}")]);
    let mark = t.mark();

    t.give(CHART, &[service("front", &format!("{{clusterIP: {taken}}}"))]);

    t.wait_not_ready("app", text(&taken));
    assert_eq!(t.deleted_since(mark), NOTHING);
}

table! { [a_refusal_found_by_dry_run_stops_it]
    of_a_create: "CREATE",
    of_a_delete: "DELETE",
}

fn a_refusal_found_by_dry_run_stops_it(operation: &str) {
    let t = Test::shared();
    let others = [config("bystander", "a"), service("front", "{}"), deployment("back", "{}")];
    t.deploy(CHART, &beside_frozen(&others, "a"));
    let rule = json!({"resources": ["services"], "operations": [operation]});
    let webhook = Webhook::validating(&t, rule, |_| Verdict::Deny(json!({"message": "not today"})));
    let mark = t.mark();

    t.give(CHART, &beside_frozen(&others, "b"));

    t.wait_not_ready("app", "not today");
    assert_eq!(t.deleted_since(mark), NOTHING);
    drop(webhook);
    t.wait_in_sync(&frozen("b"));
}

#[test]
fn install_hooks_run_but_replace_no_data_and_delete_hooks_do_not() {
    let t = Test::shared();
    let data = [hook("pre-install", secret("made-by-hook", "a")), hook("pre-install", claim("made-by-hook", "1Gi"))];
    let hooks =
        ["pre-install", "post-install", "pre-delete", "post-delete"].map(|event| hook(event, config(event, "a")));
    t.deploy(CHART, &[&data[..], &hooks, &[service("front", "{ports: [{name: http, port: 80}]}")]].concat());
    let (uids, mark) = (t.uids_of(&data), t.mark());

    // Only a repair's reinstall runs the install hooks.
    t.patch("Service", "front", "[{op: replace, path: /spec/ports/0/port, value: 81}]");
    t.wait_event("app", "Reinstalled");
    t.wait_field("Service", "front", "/spec/ports/0/port", 80);
    t.wait_ready("app");

    assert_eq!(
        ["pre-install", "post-install", "pre-delete", "post-delete"].map(|name| t.writes_to(mark, name)),
        [1, 1, 0, 0]
    );
    assert_eq!(t.uids_of(&data), uids);
}

#[test]
fn the_rights_that_it_acts_under_are_kept() {
    let t = Test::shared();
    let rights = deployer("[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]");
    t.deploy(CHART, &beside_frozen(&rights, "a"));
    let uids = t.uids_of(&rights);

    reinstall(&t, Source::Chart("{serviceAccountName: deployer}"), &rights);

    assert_eq!(t.uids_of(&rights), uids);
}

#[test]
fn the_backend_of_the_releases_webhook_is_kept() {
    let t = Test::shared();
    // It fails open, as nothing answers for the Service.
    let configuration = object(
        "ValidatingWebhookConfiguration",
        "$NS",
        "{webhooks: [{
        name: own.example.test, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore,
        clientConfig: {service: {namespace: $NS, name: backend, port: 80}},
        namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
        rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}",
    );
    let backend = [service("backend", "{selector: {app: backend}}"), deployment("backend", "{}"), configuration];
    t.deploy(CHART, &beside_frozen(&backend, "a"));
    let uids = t.uids_of(&backend);

    reinstall(&t, CHART, &backend);

    assert_eq!(t.uids_of(&backend), uids);
}

#[test]
fn reinstalls_back_off() {
    let t = Test::shared();
    let subject = config("subject", "a");
    t.deploy(CHART, std::slice::from_ref(&subject));
    let start = Instant::now();
    for _ in 0..2 {
        t.change(&subject, "{immutable: true, data: {key: edited}}");
        t.wait_in_sync(&subject);
    }
    // A slow machine can only make this longer.
    assert!(start.elapsed() >= Duration::from_secs(4), "the second reinstall came after {:?}", start.elapsed());
}

#[test]
fn a_crash_half_way_is_finished_and_no_reinstall_narrows_the_next() {
    let t = Test::exclusive();
    let mut becket = t.start(&[]);
    let others = [service("front", "{}"), hook("post-install,post-upgrade", config("hook", "a")), claim("data", "1Gi")];
    t.deploy(CHART, &beside_frozen(&others, "a"));
    let (before, hook_uid, claim_uid) =
        (t.get("Service", "front"), t.uid("ConfigMap", "hook"), t.uids_of(&others[2..]));
    let blocked = Arc::new(AtomicBool::new(true));
    let is_blocked = blocked.clone();
    let _webhook = Webhook::validating(&t, "{resources: [services], operations: [CREATE]}", move |request| {
        if request["dryRun"] != true && is_blocked.load(Ordering::SeqCst) {
            Verdict::Deny(json!({"message": "wait"}))
        } else {
            Verdict::Allow
        }
    });
    t.give(CHART, &beside_frozen(&others, "b"));
    t.wait_gone("Service", "front");

    becket.kill();
    blocked.store(false, Ordering::SeqCst);
    let _becket = t.start(&["--no-reinstall"]);

    t.wait_ready("app");
    t.wait_in_sync(&frozen("b"));
    assert_eq!(t.get("Service", "front")["spec"]["clusterIP"], before["spec"]["clusterIP"]);
    assert_ne!(t.uid("ConfigMap", "hook"), hook_uid);
    assert_eq!(t.uids_of(&others[2..]), claim_uid);

    let mark = t.mark();
    t.deploy(CHART, &beside_frozen(&others, "c"));
    assert_eq!(t.deleted_since(mark), ["configmaps/frozen", "configmaps/hook"]);
}
