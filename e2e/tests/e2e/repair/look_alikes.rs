//! Refusals that resemble an invalid patch, and for which nothing may be deleted.

use std::any::Any;

use becket_e2e::*;

use super::forecast::Forecast;
use super::objects::*;

struct Case {
    source: Source,
    before: Vec<Value>,
    after: Vec<Value>,
    /// Runs between the two. What it returns lives until the test ends.
    obstruct: fn(&Test) -> Box<dyn Any>,
    complaint: &'static str,
}

fn changed(complaint: &'static str, before: Value, change: impl Document) -> Case {
    let after = vec![with(before.clone(), change)];
    Case { source: CHART, before: vec![before], after, obstruct: |_| Box::new(()), complaint }
}

fn added(complaint: &'static str, object: Value) -> Case {
    Case { before: Vec::new(), ..changed(complaint, object, "{}") }
}

fn refused(complaint: &'static str, obstruct: fn(&Test) -> Box<dyn Any>) -> Case {
    Case { obstruct, ..changed(complaint, deployment("subject", "{}"), "{spec: {minReadySeconds: 1}}") }
}

fn node_port(number: &Value) -> Value {
    json!({"spec": {"type": "NodePort", "ports": [{"name": "http", "port": 80, "nodePort": number}]}})
}

/// Refuses every update of a Deployment, in the words of the server's own validation.
fn imitating_webhook(t: &Test, operations: &str) -> Webhook {
    Webhook::validating(t, format!("{{resources: [deployments], operations: [{operations}]}}"), |_| {
        let causes =
            json!([{"reason": "FieldValueInvalid", "field": "spec.selector", "message": "field is immutable"}]);
        Verdict::Deny(json!({
            "code": 422,
            "reason": "Invalid",
            "message": "Deployment.apps \"subject\" is invalid: spec.selector: field is immutable",
            "details": {"name": "subject", "group": "apps", "kind": "Deployment", "causes": causes},
        }))
    })
}

/// Forbids updates of the Deployment `subject`, and allows creates.
fn forbid_updates(t: &Test) {
    t.apply(object(
        "ValidatingAdmissionPolicy",
        "$NS",
        "{spec: {
        matchConstraints: {
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
            resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]},
        validations: [{expression: 'false', message: changes are frozen}]}}",
    ));
    t.apply(object("ValidatingAdmissionPolicyBinding", "$NS", "{spec: {policyName: $NS, validationActions: [Deny]}}"));
    let dry_run = format!("{}?dryRun=All", t.path("Deployment", "subject"));
    wait_until("the policy to be in force", || {
        t.raw("PATCH", &dry_run, "application/merge-patch+json", &json!({})).is_err()
    });
}

/// In the fixed part of the range, which the server hands out last.
const TAKEN_NODE_PORT: u16 = 30007;

table! { [deletes_nothing]
    negative_replicas: changed("spec.replicas", deployment("subject", "{}"), "{spec: {replicas: -1}}"),
    its_own_duplicate_port_name: changed(
        "Duplicate value",
        service("subject", "{}"),
        "{spec: {ports: [{name: a, port: 1}, {name: a, port: 2}]}}",
    ),
    wrong_type: changed("value", deployment("subject", "{}"), deployment("subject", "{env: [{name: A, value: 1}]}")),
    policy_denies_updates: refused("changes are frozen", |t| {
        forbid_updates(t);
        Box::new(())
    }),
    webhook_denies_updates: refused("admission webhook", |t| Box::new(imitating_webhook(t, "UPDATE"))),
    webhook_denies_all: refused("admission webhook", |t| Box::new(imitating_webhook(t, "CREATE, UPDATE"))),
    webhook_down: refused("failed calling webhook", |t| {
        let webhook = imitating_webhook(t, "UPDATE");
        webhook.server.guard(|_| Some(Response::new(503, "down")));
        Box::new(webhook)
    }),
    node_port_taken: Case {
        obstruct: |t| Box::new(t.create(with(service("rival", "{}"), node_port(&json!(TAKEN_NODE_PORT))))),
        ..changed("already allocated", service("subject", "{}"), node_port(&json!(TAKEN_NODE_PORT)))
    },
    node_port_out_of_range: changed("nodePort", service("subject", "{}"), node_port(&json!(80))),
    object_being_deleted: Case {
        obstruct: |t| {
            t.patch("ConfigMap", "subject", "{metadata: {finalizers: [example.test/hold]}}");
            t.delete("ConfigMap", "subject");
            Box::new(())
        },
        ..changed("subject", config("subject", "a"), "{metadata: {finalizers: [example.test/new]}}")
    },
    quota: Case {
        obstruct: |t| {
            t.create(object("ResourceQuota", "none", "{spec: {hard: {services: 0}}}"));
            Box::new(t.wait_field("ResourceQuota", "none", "/status/used/services", "0"))
        },
        ..added("exceeded quota", service("subject", "{}"))
    },
    permission: Case {
        source: Source::Chart("{serviceAccountName: deployer}"),
        ..added("forbidden", service("subject", "{}"))
    },
    claim_grown_without_expansion: Case {
        obstruct: |t| {
            t.apply(&bound_claim("1Gi")[0]);
            Box::new(t.wait_field("PersistentVolumeClaim", "subject", "/status/phase", "Bound"))
        },
        ..changed("resize", bound_claim("1Gi")[1].clone(), json!({"spec": claim_spec("2Gi")}))
    },
    namespace_terminating: Case {
        obstruct: |t| {
            t.namespace("leaving").create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a,
                finalizers: [example.test/hold]}}");
            t.delete("Namespace", &t.name("leaving"));
            Box::new(())
        },
        ..added("terminated", with(config("subject", "a"), "{metadata: {namespace: $NS-leaving}}"))
    },
    namespace_missing: added("not found", with(config("subject", "a"), "{metadata: {namespace: $NS-missing}}")),
    kind_missing: added("Thing", object("Thing", "subject", "{}")),
}

/// Neither by itself, nor beside a true invalid patch, for which a reinstall would stop half way.
fn deletes_nothing(case: Case) {
    let t = Test::shared();
    t.apply(deployer(
        "[{apiGroups: [''], resources: [secrets, configmaps], verbs: ['*']}, {apiGroups: [''],
        resources: [services], verbs: [get, list]}]",
    ));
    let bystanders = |value| [config("bystander", "a"), frozen(value)];
    t.deploy(case.source, &[&case.before[..], &bystanders("a")].concat());
    let (uids, mark) = (t.uids_of(&bystanders("a")), t.mark());
    let _obstacle = (case.obstruct)(&t);

    for value in ["a", "b"] {
        t.give(case.source, &[&case.after[..], &bystanders(value)].concat());
        t.wait_not_ready("app", case.complaint);
        t.wait_passes(1);
        assert_eq!(t.deleted_since(mark), NOTHING, "with the immutable value {value}");

        let [before, after] =
            [(&case.before, "a"), (&case.after, value)].map(|(own, value)| [&own[..], &bystanders(value)].concat());
        let forecast = Forecast::of(&t, case.source, &[], &before, &after);
        // Only the server knows of the obstacle that keeps the true invalid patch from being cured.
        assert!(!forecast.has_reinstall() || (value == "b" && forecast.is_unsure_of("if not, nothing is deleted")));
    }
    assert_eq!(t.uids_of(&bystanders("a")), uids);
    assert!(t.resources("app").contains(&"ConfigMap/bystander".to_owned()));
}

#[test]
fn policy_refuses_the_upgrade() {
    let t = Test::shared();
    let (before, after) = ([deployment("subject", "{}")], [deployment("subject", "{image: example.test/new}")]);
    t.deploy(CHART, &before);
    let uids = t.uids_of(&before);
    forbid_updates(&t);

    t.give(CHART, &after);
    t.wait_not_ready("app", "changes are frozen");
    t.delete("ValidatingAdmissionPolicyBinding", t.ns());

    t.wait_ready("app");
    t.wait_in_sync(&after[0]);
    assert_eq!(t.uids_of(&after), uids);
}

const REPEATED: &str = "{env: [{name: A, value: default}, {name: B, value: b}, {name: A, value: override}]}";

fn values_of_a(t: &Test) -> Vec<String> {
    let live = t.get("Deployment", "subject");
    let variables = items(&live["spec"]["template"]["spec"]["containers"][0]["env"]).iter();
    variables.filter(|variable| variable["name"] == "A").map(|variable| text(&variable["value"]).to_owned()).collect()
}

table! { [one_variable_twice]
    installed: (CHART, false),
    adopted_from_helm_3: (CHART, true),
    from_a_file: (Source::File, false),
}

fn one_variable_twice((source, adopted): (Source, bool)) {
    let t = Test::shared();
    let twice = [deployment("subject", REPEATED)];
    if adopted {
        t.helm3().run(&format!("install app {}", t.save(&t.chart_of(&twice))));
    }
    let mark = t.mark();
    t.deploy(source, &twice);
    assert_eq!(values_of_a(&t).last().unwrap(), "override");
    t.assert_quiet(1);

    t.change(&twice[0], "[{op: replace, path: /spec/template/spec/containers/0/image, value: edited}]");
    t.wait_field("Deployment", "subject", "/spec/template/spec/containers/0/image", "example.test/app");
    assert_eq!(values_of_a(&t).last().unwrap(), "override");

    t.deploy(source, &[deployment("subject", "{env: [{name: A, value: once}]}")]);
    assert_eq!(values_of_a(&t), ["once"]);
    assert_eq!(t.deleted_since(mark), NOTHING);
}

#[test]
fn a_repeated_container_port_is_installed_and_upgraded_in_place() {
    let t = Test::shared();
    let repeated = |image| {
        [deployment("subject", &format!("{{image: {image}, ports: [{{containerPort: 80}}, {{containerPort: 80}}]}}"))]
    };
    t.deploy(CHART, &repeated("one"));
    let uids = t.uids_of(&repeated("one"));
    t.deploy(CHART, &repeated("two"));
    assert_eq!(t.get("Deployment", "subject")["spec"]["template"]["spec"]["containers"][0]["image"], "two");
    assert_eq!(t.uids_of(&repeated("two")), uids);
}
