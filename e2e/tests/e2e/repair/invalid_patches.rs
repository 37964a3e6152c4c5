//! Every kind of change that the API server rejects as a patch although it would accept a new object.

use becket_e2e::*;

use super::forecast::Forecast;
use super::objects::*;

/// The least that puts it right.
#[derive(Clone, Copy, PartialEq)]
enum Cure {
    /// helm 3's three-way patch, so that it is no failure at all.
    Patch,
    Update,
    Recreation,
    /// The object holds data.
    None,
}

struct Case {
    cure: Cure,
    /// Part of the server's answer.
    complaint: &'static str,
    /// What the subject needs, which is there before the chart.
    needs: Vec<Value>,
    before: Value,
    after: Value,
    /// What someone does to the live object. Without it, the manifest changes.
    edit: Option<Value>,
}

fn upgrade(cure: Cure, complaint: &'static str, before: Value, change: impl Document) -> Case {
    Case { cure, complaint, needs: Vec::new(), after: with(before.clone(), change), before, edit: None }
}

fn edit(cure: Cure, complaint: &'static str, before: Value, edit: impl Document) -> Case {
    Case { edit: Some(edit.object()), ..upgrade(cure, complaint, before, "{}") }
}

fn in_pod(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn container_edit(complaint: &'static str, before: &str, after: &str) -> Case {
    edit(Cure::Update, complaint, deployment("subject", before), in_pod(pod_spec(after)))
}

fn stateful_set(size: &str) -> Value {
    let claims = json!([{"metadata": {"name": "data"}, "spec": claim_spec(size)}]);
    with(
        workload("StatefulSet", "subject", "{}"),
        json!({"spec": {"serviceName": "one", "volumeClaimTemplates": claims}}),
    )
}

const PLAIN_ENV: &str = "{env: [{name: A, value: a}]}";
const DERIVED_ENV: &str = "{env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}";
const HEADLESS: &str = "{clusterIP: None}";

table! { [reinstall, replace, abort, in_a_file]
    service_port_edited: edit(
        Cure::Update,
        "Duplicate value",
        service("subject", "{}"),
        "{spec: {ports: [{name: http, port: 81}]}}",
    ),
    unnamed_service_port_edited: edit(
        Cure::Update,
        "Required value",
        service("subject", "{ports: [{port: 80}]}"),
        "{spec: {ports: [{port: 81}]}}",
    ),
    container_port_edited: container_edit(
        "Duplicate value",
        "{ports: [{name: http, containerPort: 80}]}",
        "{ports: [{name: http, containerPort: 81}]}",
    ),
    probe_switched: container_edit(
        "livenessProbe",
        "{livenessProbe: {httpGet: {port: 80}}}",
        "{livenessProbe: {tcpSocket: {port: 80}}}",
    ),
    env_switched_to_a_reference: container_edit("valueFrom", PLAIN_ENV, DERIVED_ENV),
    env_switched_to_a_value: container_edit("valueFrom", DERIVED_ENV, PLAIN_ENV),
    volume_switched: edit(
        Cure::Patch,
        "",
        with(deployment("subject", "{}"), in_pod("{volumes: [{name: v, secret: {secretName: a}}]}".object())),
        in_pod("{volumes: [{name: v, configMap: {name: a}}]}".object()),
    ),
    strategy_to_recreate: upgrade(Cure::Patch, "", deployment("subject", "{}"), "{spec: {strategy: {type: Recreate}}}"),
    selector: upgrade(
        Cure::Recreation,
        "spec.selector",
        deployment("subject", "{}"),
        "{spec: {selector: {matchLabels: {app: new}}, template: {metadata: {labels: {app: new}}}}}",
    ),
    job_template: upgrade(Cure::Recreation, "spec.template", job("subject", "{}"), job("subject", PLAIN_ENV)),
    claim_templates: upgrade(Cure::Recreation, "Forbidden", stateful_set("1Gi"), stateful_set("2Gi")),
    service_name: upgrade(Cure::Recreation, "Forbidden", stateful_set("1Gi"), "{spec: {serviceName: two}}"),
    pod_args: upgrade(
        Cure::Recreation,
        "Forbidden",
        object("Pod", "subject", json!({"spec": pod_spec("{args: [a]}")})),
        json!({"spec": pod_spec("{args: [b]}")}),
    ),
    cluster_ip_to_none: upgrade(
        Cure::Recreation,
        "spec.clusterIPs",
        service("subject", "{}"),
        service("subject", HEADLESS),
    ),
    headless_to_node_port: upgrade(
        Cure::Recreation,
        "spec.clusterIPs",
        service("subject", HEADLESS),
        "{spec: {clusterIP: null, type: NodePort}}",
    ),
    role_ref: upgrade(
        Cure::Recreation,
        "roleRef",
        object("RoleBinding", "subject", "{roleRef: {kind: Role, name: a}}"),
        "{roleRef: {name: b}}",
    ),
    immutable_config_map: upgrade(Cure::Recreation, "immutable", frozen("a"), frozen("b")),
    immutable_config_map_edited: edit(
        Cure::Recreation,
        "immutable",
        config("subject", "a"),
        "{immutable: true, data: {key: edited}}",
    ),
    immutable_secret: upgrade(
        Cure::Recreation,
        "immutable",
        with(secret("subject", "a"), "{immutable: true}"),
        secret("subject", "b"),
    ),
    secret_type: upgrade(Cure::Recreation, "type", secret("subject", "a"), "{type: example.test/other}"),
    storage_class: upgrade(
        Cure::Recreation,
        "parameters",
        object("StorageClass", "$NS", "{provisioner: example.test/none, parameters: {a: b}}"),
        "{parameters: {a: c}}",
    ),
    priority_class: upgrade(Cure::Recreation, "Forbidden", object("PriorityClass", "$NS", "{value: 1}"), "{value: 2}"),
    bound_claim_shrunk: {
        let [volume, claim] = bound_claim("2Gi");
        Case {
            needs: vec![volume],
            ..upgrade(Cure::None, "spec.resources.requests.storage", claim, json!({"spec": claim_spec("1Gi")}))
        }
    },
    unbound_claim_resized: upgrade(Cure::None, "Forbidden", claim("subject", "1Gi"), claim("subject", "2Gi")),
    claim_class: upgrade(
        Cure::None,
        "Forbidden",
        with(claim("subject", "1Gi"), "{spec: {storageClassName: a}}"),
        "{spec: {storageClassName: b}}",
    ),
    stored_version_removed: upgrade(Cure::None, "storedVersions", things(&["v1"], "{}"), things(&["v2"], "{}")),
    custom_rule: Case {
        needs: vec![things(
            &["v1"],
            "{properties: {id: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}}",
        )],
        ..upgrade(Cure::None, "spec.id", object("Thing", "subject", "{spec: {id: 1}}"), "{spec: {id: 2}}")
    },
}

fn reinstall(case: Case) {
    run(case, CHART, Some(Reach::Release));
}

fn replace(case: Case) {
    run(case, REPLACE, Some(Reach::Object));
}

fn abort(case: Case) {
    run(case, Source::Chart("{failurePolicy: abort}"), None);
}

fn in_a_file(case: Case) {
    run(case, Source::File, Some(Reach::Object));
}

/// How much a policy may delete.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Release,
    Object,
}

#[test]
fn retry_deletes_nothing() {
    run(
        upgrade(Cure::Recreation, "immutable", frozen("a"), frozen("b")),
        Source::Chart("{failurePolicy: retry}"),
        None,
    );
}

#[test]
fn a_bootstrap_chart_is_never_reinstalled() {
    run(
        upgrade(Cure::Recreation, "immutable", frozen("a"), frozen("b")),
        Source::Chart("{bootstrap: true}"),
        Some(Reach::Object),
    );
}

fn run(case: Case, source: Source, reach: Option<Reach>) {
    let t = Test::shared();
    for needed in &case.needs {
        t.apply(needed);
    }
    if case.before["kind"] == "Thing" {
        t.wait_served();
    }
    let (data, bystander) = ([claim("data", "1Gi"), secret("password", "a")], [config("bystander", "a")]);
    let all = |subject: &Value| [&data[..], &bystander, std::slice::from_ref(subject)].concat();
    let owner = t.deploy(source, &all(&case.before));
    if case.before["spec"]["volumeName"].is_string() {
        t.wait_live(&case.before, |claim| claim["status"]["phase"] == "Bound");
    }
    let subject = [case.after.clone()];
    let uids = || [&data[..], &bystander, &subject].map(|objects| t.uids_of(objects));
    let (uids_before, resources, mark) = (uids(), t.resources(&owner), t.mark());

    match &case.edit {
        Some(edit) => t.change(&case.before, edit),
        None => drop(t.give(source, &all(&case.after))),
    }

    let (renews_bystander, renews_subject) = match (case.cure, reach) {
        (Cure::None, _) | (Cure::Update | Cure::Recreation, None) => {
            let message = t.wait_not_ready(&owner, case.complaint);
            assert!(message.contains(text(&case.after["kind"])), "{message}");
            t.wait_passes(1);
            assert!(!t.is_ready(&owner));
            assert_eq!(t.deleted_since(mark), NOTHING);
            (false, false)
        }
        (cure, reach) => {
            t.wait_in_sync(&case.after);
            let is_reinstall = cure != Cure::Patch && reach == Some(Reach::Release);
            if is_reinstall {
                let event = t.wait_event(&owner, "Reinstalled");
                assert!(event.message.contains(case.complaint), "{event:?}");
                t.wait_in_sync(&bystander[0]);
            }
            t.wait_ready(&owner);
            (is_reinstall, is_reinstall || cure == Cure::Recreation)
        }
    };
    if matches!(source, Source::Chart("{}")) {
        let forecast = Forecast::of(&t, source, &case.needs, &all(&case.before), &all(&case.after));
        match case.edit {
            Some(_) => assert!(!forecast.has_reinstall() && forecast.is_unsure_of("drift")),
            None => assert_eq!(forecast.has_reinstall(), renews_bystander, "what `diff --base` foretold"),
        }
        assert!(case.cure != Cure::None || forecast.fails() || forecast.is_unsure_of("can be patched"));
    }
    let renewed: Vec<_> = uids().iter().zip(&uids_before).map(|(now, before)| now != before).collect();
    assert_eq!(
        renewed,
        [false, renews_bystander, renews_subject],
        "which UIDs changed, of data, bystander and subject"
    );
    assert_eq!(t.resources(&owner), resources);
}

const EDITED_PORT: &str = "[{op: replace, path: /spec/ports/0/port, value: 81}]";

#[test]
fn drift_that_no_patch_can_repair_is_cured_by_a_reinstall() {
    let (t, server) = (Test::shared(), Server::http());
    t.apply_spec("app", json!({"chart": server.serve_chart(&Chart::named("web"))}));
    t.wait_ready("app");
    let data = [("PersistentVolumeClaim", "app"), ("Secret", "app")];
    let (uids, password, service) = (t.uids(&data), t.secret_value("app", "password"), t.get("Service", "app"));
    // A reinstall needs only what is in the cluster.
    server.guard(|_| Some(Response::new(503, "down")));

    t.patch("Service", "app", EDITED_PORT);

    let new = t.wait_recreated("Service", "app", text(&service["metadata"]["uid"]));
    assert_eq!(new["spec"], service["spec"]);
    let event = t.wait_event("app", "Reinstalled");
    assert!(event.message.contains("spec.ports[1].name: Duplicate value"), "{event:?}");
    t.wait_ready("app");
    t.wait_field("Deployment", "app", "/status/availableReplicas", 1);
    assert_eq!((t.uids(&data), t.secret_value("app", "password")), (uids, password));
    assert!(t.history("app")[0].starts_with("1 "), "the history is kept");
    for helm in t.helms() {
        assert_eq!(helm.json("status app")["info"]["status"], "deployed");
    }
    t.assert_quiet(1);
}

#[test]
fn drift_that_no_patch_can_repair_stands_in_the_status_with_the_list_intact() {
    let t = Test::shared();
    t.install("app", &Chart::named("web"), "{failurePolicy: abort}");

    t.patch("Service", "app", EDITED_PORT);

    t.wait_not_ready("app", "spec.ports[1].name: Duplicate value");
    assert_eq!(t.resources("app"), ["Deployment/app", "PersistentVolumeClaim/app", "Secret/app", "Service/app"]);
    let uid = t.uid("Deployment", "app");
    t.delete("Deployment", "app");
    t.wait_recreated("Deployment", "app", &uid);
    assert!(!t.is_ready("app"));

    t.delete("Service", "app");
    t.wait_ready("app");
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_port_number_changed_by_the_chart_is_no_invalid_patch() {
    let t = Test::shared();
    t.deploy(REPLACE, &[service("front", "{}")]);
    // The update that this takes must not leave a second owner of the ports behind.
    t.patch("Service", "front", EDITED_PORT);
    let uid = t.wait_in_sync(&service("front", "{}"))["metadata"]["uid"].clone();

    let moved = [service("front", "{ports: [{name: http, port: 90}]}")];
    t.deploy(Source::Chart("{failurePolicy: abort}"), &moved);

    assert_eq!(t.wait_in_sync(&moved[0])["metadata"]["uid"], uid);
}
