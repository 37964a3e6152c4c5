//! What is not drift, judged by the API server's audit log.

use becket_e2e::*;

use super::objects::*;

table! { [
        what_the_server_normalises_causes_no_write,
        a_webhook_an_autoscaler_and_a_ca_injector_cause_no_write,
        fields_that_the_server_drops,
        autoscaling_turned_on,
        a_job_removed_by_its_ttl_is_not_run_again,
        what_leaves_the_manifest_leaves_the_object
    ]
    in_a_chart: CHART,
    in_a_file: Source::File,
}

#[track_caller]
fn assert_never_repaired(t: &Test, owner: &str) {
    t.assert_quiet(3);
    assert!(t.is_ready(owner));
    let alarms: Vec<_> =
        t.events(owner).into_iter().filter(|event| event.reason == "Repaired" || event.severity == "Warning").collect();
    assert!(alarms.is_empty(), "{alarms:#?}");
}

/// Unlike `with`, it keeps nulls.
fn literal(mut object: Value, fields: &[(&str, &str)]) -> Value {
    for (pointer, value) in fields {
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        object.pointer_mut(parent).unwrap()[name] = format!("it: {value}").object()["it"].take();
    }
    object
}

fn what_the_server_normalises_causes_no_write(source: Source) {
    let t = Test::shared();
    let container = "{imagePullPolicy: '', securityContext: {}, env: [{name: A, value: ''}], args: [],
        resources: {limits: {cpu: 1, memory: 1024Mi, ephemeral-storage: 1000M}, requests: {cpu: 0.5, memory: 0.5Gi}}}";
    let pod = [
        ("/metadata/creationTimestamp", "null"),
        ("/metadata/labels", "{blank: null}"),
        ("/spec/replicas", "null"),
        ("/spec/minReadySeconds", "0"),
        ("/spec/template/metadata/creationTimestamp", "null"),
        ("/spec/template/spec/nodeSelector", "{}"),
        ("/spec/template/spec/hostNetwork", "false"),
        ("/spec/template/spec/volumes", "null"),
        ("/status", "{replicas: 7}"),
    ];
    let claims =
        json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("1.5Gi")}]}});
    let aggregated = "{rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $NS}}]}}";
    let objects = [
        literal(deployment("app", container), &pod),
        with(workload("StatefulSet", "db", "{resources: {requests: {cpu: '0.0001'}}}"), claims),
        service("front", "{type: NodePort, clusterIP: '', ports: [{port: 80, nodePort: 0}]}"),
        literal(config("blank", ""), &[("/data/other", "null"), ("/metadata/annotations", "null")]),
        object("Secret", "text", json!({"stringData": {"a": "b"}, "data": {"wrapped": "YWJj\nZGVm\n"}})),
        object("Role", "empty", "{rules: []}"),
        object("RoleBinding", "binding", "{roleRef: {apiGroup: '', kind: Role, name: empty}, subjects: []}"),
        object("NetworkPolicy", "closed", "{spec: {podSelector: {matchLabels: {}}, ingress: [], egress: []}}"),
        object("ClusterRole", "$NS-sum", aggregated),
        object(
            "ClusterRole",
            "$NS-part",
            "{metadata: {namespace: $NS, labels: {part-of: $NS}}, rules: [{apiGroups: [''], resources: [pods],
                verbs: [get]}]}",
        ),
    ];
    let owner = t.deploy(source, &objects);
    t.wait_field("ClusterRole", &t.name("sum"), "/rules/0/verbs/0", "get");
    assert_never_repaired(&t, &owner);

    let cpu = "/spec/template/spec/containers/0/resources/requests/cpu";
    t.patch("Deployment", "app", json!([{"op": "replace", "path": cpu, "value": "600m"}]));
    t.wait_field("Deployment", "app", cpu, "500m");
}

fn fields_that_the_server_drops(source: Source) {
    let t = Test::shared();
    let status = "{status: {acceptedNames: {kind: '', plural: ''}, conditions: [], storedVersions: []}}";
    let crd = with(things(&["v1"], "{properties: {text: {type: string}}}"), status);
    let objects = [
        literal(crd, &[("/metadata/creationTimestamp", "null")]),
        literal(object("Thing", "thing", "{spec: {}}"), &[("/spec/text", "null"), ("/spec/open", "null")]),
        literal(service("front", "{}"), &[("/spec/selector", "null"), ("/spec/ports/0/targetPort", "null")]),
    ];
    assert_never_repaired(&t, &t.deploy(source, &objects));
}

fn a_webhook_an_autoscaler_and_a_ca_injector_cause_no_write(source: Source) {
    let t = Test::shared();
    let _webhook = Webhook::mutating(&t, "{resources: [deployments], operations: [CREATE, UPDATE]}", |request| {
        let mut patch = vec![
            json!({"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror.test/app"}),
        ];
        if items(&request["object"]["spec"]["template"]["spec"]["containers"]).len() == 1 {
            patch.push(json!({
                "op": "add",
                "path": "/spec/template/spec/containers/-",
                "value": {"name": "proxy", "image": "proxy"},
            }));
            patch.push(json!({"op": "add", "path": "/spec/template/spec/tolerations/-", "value": {"key": "mesh"}}));
        }
        Verdict::Patch(patch.into())
    });
    let app = |greeting: &str| {
        let container = format!("{{env: [{{name: GREETING, value: {greeting}}}]}}");
        with(deployment("app", &container), "{spec: {replicas: 1, template: {spec: {tolerations: [{key: own}]}}}}")
    };
    let configuration = |seconds: u8| {
        let hook = "{name: own.example.test, admissionReviewVersions: [v1], sideEffects: None, rules: [],
            clientConfig: {caBundle: '', service: {namespace: $NS, name: none}}}";
        object(
            "ValidatingWebhookConfiguration",
            "$NS",
            json!({"webhooks": [with(hook.object(), json!({"timeoutSeconds": seconds}))]}),
        )
    };
    let owner = t.deploy(source, &[app("hello"), autoscaler("app"), configuration(5)]);
    let (bundle, place, mark) =
        (encode_base64(Authority::private().pem()), "/webhooks/0/clientConfig/caBundle", t.mark());

    t.as_manager("cainjector").patch(
        "ValidatingWebhookConfiguration",
        t.ns(),
        json!([{"op": "add", "path": place, "value": bundle}]),
    );
    scale(&t, 2);
    t.as_manager("other-operator").patch(
        "Deployment",
        "app",
        "{metadata: {labels: {theirs: a}}, spec: {minReadySeconds: 1}}",
    );

    assert_never_repaired(&t, &owner);
    assert_eq!(
        t.writes_to(mark, t.ns()) + t.writes_since(mark).iter().filter(|write| write.resource == "deployments").count(),
        0
    );

    t.deploy(source, &[app("new"), autoscaler("app"), configuration(6)]);
    assert!(contains(
        &t.get("Deployment", "app"),
        &"{metadata: {labels: {theirs: a}}, spec: {replicas: 2, minReadySeconds: 1}}".object()
    ));
    assert_eq!(t.get("ValidatingWebhookConfiguration", t.ns()).pointer(place), Some(&json!(bundle)));
}

/// As the autoscaler's controller does.
fn scale(t: &Test, replicas: u8) {
    let path = format!("{}/scale", t.path("Deployment", "app"));
    let patch = json!({"spec": {"replicas": replicas}});
    t.as_manager("kube-controller-manager").raw("PATCH", &path, "application/merge-patch+json", &patch).unwrap();
}

fn autoscaling_turned_on(source: Source) {
    let t = Test::shared();
    let fixed = with(deployment("app", "{}"), "{spec: {replicas: 5, paused: true}}");
    t.deploy(source, std::slice::from_ref(&fixed));
    let _webhook = Webhook::validating(&t, "{resources: [deployments], operations: [CREATE, UPDATE]}", |request| {
        match request["object"]["spec"]["replicas"].as_u64() {
            Some(5) => Verdict::Allow,
            _ => Verdict::Deny(json!({"message": "the scale fell"})),
        }
    });
    let mark = t.mark();

    let open = with(fixed, "{spec: {replicas: null}}");
    t.deploy(source, &[open.clone(), autoscaler("app")]);
    t.deploy(source, &[with(open, "{spec: {minReadySeconds: 1}}"), autoscaler("app")]);

    let refused: Vec<_> =
        t.writes_since(mark).into_iter().filter(|write| write.resource == "deployments" && write.code == 400).collect();
    assert!(refused.is_empty(), "{refused:#?}");
    assert_eq!(t.get("Deployment", "app")["spec"]["replicas"], 5);
}

fn a_job_removed_by_its_ttl_is_not_run_again(source: Source) {
    let t = Test::shared();
    let expiring = |job| with(job, "{spec: {ttlSecondsAfterFinished: 0}}");
    let unfinished = expiring(ending("hang", job("unfinished", "{}")));
    let (plain, mark) = (config("plain", "a"), t.mark());
    let owner = t.deploy(source, &[expiring(job("once", "{}")), unfinished.clone(), plain.clone()]);
    t.wait_gone("Job", "once");

    let uid = t.uid("Job", "unfinished");
    t.remove(&unfinished);
    t.wait_recreated("Job", "unfinished", &uid);
    t.remove(&plain);
    t.wait_in_sync(&plain);

    t.wait_passes(2);
    assert_eq!(t.writes_to(mark, "once"), 1);
    assert!(t.is_ready(&owner));
}

fn what_leaves_the_manifest_leaves_the_object(source: Source) {
    let t = Test::shared();
    let text_secret = |data: &str| object("Secret", "text", format!("{{stringData: {data}}}"));
    t.deploy(source, &[text_secret("{a: a, b: b}"), deployment("app", "{env: [{name: A}, {name: B}]}")]);
    let fewer = deployment("app", "{env: [{name: B}]}");
    t.deploy(source, &[text_secret("{a: a}"), fewer.clone()]);
    t.wait_in_sync(&fewer);
    assert_eq!(t.get("Secret", "text")["data"], json!({"a": encode_base64("a")}));
}

#[test]
fn a_repair_runs_no_hook_adds_no_revision_and_rotates_no_password() {
    let (t, server) = (Test::shared(), Server::http());
    let events = "pre-install,post-install,pre-upgrade,post-upgrade";
    let chart = Chart::named("web").template("hook.yaml", t.fill(hook(events, config("hook", "a"))));
    t.apply_spec("app", json!({"chart": server.serve_chart(&chart)}));
    t.wait_ready("app");
    let (password, uid, mark) = (t.secret_value("app", "password"), t.uid("Secret", "app"), t.mark());
    server.guard(|_| Some(Response::new(503, "down")));

    t.delete("ConfigMap", "hook");
    t.delete("Secret", "app");

    t.wait_recreated("Secret", "app", &uid);
    t.wait_passes(1);
    assert_eq!(t.secret_value("app", "password"), password);
    assert_eq!(t.writes_to(mark, "hook"), 0);
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn one_key_twice() {
    let t = Test::shared();
    let repeated = "
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: twice
          namespace: $NS
          labels:
            tier: first
            tier: last
    ";
    t.install("app", &Chart::new("app").template("twice.yaml", t.fill(repeated)), "{}");
    assert_eq!(t.get("ConfigMap", "twice")["metadata"]["labels"]["tier"], "last");
    assert_never_repaired(&t, "app");
    let addon = t.write_manifest("file", repeated.replace("name: twice", "name: from-file"));
    t.wait_event(&addon, ".yaml:8: the key \"tier\" is already");
    t.wait_ready(&addon);
    assert_eq!(t.get("ConfigMap", "from-file")["metadata"]["labels"]["tier"], "last");
}
