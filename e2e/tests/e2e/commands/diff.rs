use std::collections::{BTreeMap, BTreeSet};

use super::*;

const KINDS: [&str; 6] = ["ConfigMap", "Deployment", "HelmChart", "PersistentVolumeClaim", "Secret", "Service"];
const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: $NS}, data: {a: one}}";

/// Runs `diff`, and asserts its exit code and that it wrote nothing.
#[track_caller]
fn diff(t: &Test, flags: &str, code: i32) -> Output {
    let mark = t.mark();
    let output = becket(t, &format!("diff --manifests manifests {flags}"));
    assert_eq!(output.code, code, "{}{}", output.stdout, output.stderr);
    let requests = t.requests_since(mark);
    assert!(!requests.is_empty());
    let writes: Vec<_> =
        requests.iter().filter(|request| request.is_write() || request.uri.contains("/leases/")).collect();
    assert!(writes.is_empty(), "{writes:#?}");
    output
}

#[track_caller]
fn run(t: &Test, flags: &str) {
    becket(t, &format!("run --once --grace 0s --manifests manifests {flags}")).ok();
}

/// What a manifest can set in each object of the namespace.
fn snapshot(t: &Test) -> BTreeMap<String, Value> {
    let all = KINDS.into_iter().flat_map(|kind| t.list(kind).into_iter().map(move |object| (kind, object)));
    let live = all.filter(|(_, object)| object["metadata"]["deletionTimestamp"].is_null());
    live.filter(|(_, object)| {
        object["type"] != "helm.sh/release.v1" && object["metadata"]["name"] != "kube-root-ca.crt"
    })
    .map(|(kind, object)| {
        let name = format!("{kind} {}/{}", t.ns(), text(&object["metadata"]["name"]));
        (name, json!([object["spec"], object["data"], object["metadata"]["labels"]]))
    })
    .collect()
}

/// Asserts that `run` changes exactly the objects that `diff` shows, after which there is no diff. Returns the diff.
#[track_caller]
fn diff_and_run(t: &Test, flags: &str) -> String {
    let (before, shown) = (snapshot(t), diff(t, flags, 1).stdout);
    assert_eq!(snapshot(t), before);
    run(t, flags);
    let after = snapshot(t);
    let changed = before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name));
    let headers = shown.lines().filter_map(|line| Some(line.strip_prefix("--- ")?.rsplit_once(" (")?.0));
    let foreseen: BTreeSet<_> = headers.filter(|name| name.contains(&format!(" {}/", t.ns()))).collect();
    assert_eq!(foreseen, changed.map(String::as_str).collect(), "{shown}");
    let again = diff(t, flags, 0);
    assert_eq!((&*again.stdout, &*again.stderr), ("", "Nothing would change.\n"));
    shown.replace(t.ns(), "NS")
}

#[test]
fn an_install_an_upgrade_a_repair_and_a_prune_are_foreseen() {
    let t = Test::exclusive();
    let web = Chart::named("web");
    t.write_manifest("all", [helm_chart("app", &web, ""), t.fill(MAP).object()]);
    let shown = diff_and_run(&t, "");
    assert_has(&shown, &["would report Installed", "--- Service NS/app (absent)", "+  password: '***'", "+  a: one"]);
    assert!(!shown.contains(&web.base64()[..40]), "{shown}");

    let old_password = encode_base64(t.secret_value("app", "password"));
    t.write_manifest("all", [helm_chart("app", &web, "values: {greeting: goodbye}"), t.fill(MAP).object()]);
    let shown = diff_and_run(&t, "");
    assert_has(&squeezed(&shown), &["would report Upgraded", "- value: hello\n+ value: goodbye", "*** (before)"]);
    assert!(!shown.contains(&old_password) && !shown.contains("reinstall"), "{shown}");

    t.delete("Service", "app");
    t.patch("ConfigMap", "plain", "data: {a: edited}");
    let shown = on_terminal(&t, "diff --manifests manifests").stdout;
    assert_has(&shown, &["\u{1b}[31m-  a: edited", "\u{1b}[32m+  a: one"]);
    assert_has(&diff_and_run(&t, ""), &["-  a: edited\n+  a: one", "Service NS/app was deleted"]);

    t.write_manifest("all", "# Nothing any more.");
    let shown = diff_and_run(&t, "");
    assert_has(
        &shown,
        &["+++ Deployment NS/app (absent)", "PersistentVolumeClaim NS/app is no longer wanted, but stays"],
    );
}

#[test]
fn a_reinstall_is_announced_with_what_it_would_keep() {
    let t = Test::exclusive();
    let hook = "
        apiVersion: batch/v1
        kind: Job
        metadata: {name: prepare, annotations: {helm.sh/hook: pre-install}}
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.test/main}]}}}
        ";
    let front = "{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: NodePort, ports: [{port: 80}]}}";
    let web = Chart::named("web").template("hook.yaml", hook).template("front.yaml", front);
    t.write_manifest("web", helm_chart("app", &web, ""));
    run(&t, "");
    t.patch("Service", "app", "[{op: replace, path: /spec/ports/0/port, value: 81}]");

    let replaced = diff(&t, "--no-reinstall", 1).stdout;
    assert_has(&replaced, &["is replaced in place", "-    port: 81\n+    port: 80"]);
    assert!(!replaced.contains("reinstall"), "{replaced}");
    t.apply_config("app", "failurePolicy: abort");
    assert_has(&diff(&t, "", 2).stderr, &["InvalidPatch", "Duplicate value"]);
    t.delete("HelmChartConfig", "app");

    let deployment = t.uid("Deployment", "app");
    let expected = [
        "would reinstall the release, because Service \"app\" is invalid",
        "would run the pre-install hook Job prepare",
        "deleted and created again: Deployment NS/app",
        "kept: PersistentVolumeClaim NS/app, because it holds data",
        "kept: Secret NS/app, because it holds data",
        "-    port: 81\n+    port: 80",
    ];
    assert_has(&diff_and_run(&t, ""), &expected);
    assert_ne!(t.uid("Deployment", "app"), deployment);

    let selects_more = "[{op: add, path: /spec/selector/matchLabels/tier, value: web}, \
                         {op: add, path: /spec/template/metadata/labels/tier, value: web}]";
    let patches = json!({"patches": [{"target": {"kind": "Deployment"}, "patch": selects_more}]});
    t.write_manifest("web", helm_chart("app", &web, patches));
    assert_has(&diff_and_run(&t, ""), &["would reinstall the release", "field is immutable", "+      tier: web"]);

    t.write_manifest("web", helm_chart("app", &web, "values: {storage: 1Mi}"));
    assert_has(&diff(&t, "", 2).stderr, &["ReinstallRefused", "nothing is deleted"]);
}

#[test]
fn what_builds_on_a_crd_a_namespace_or_a_secret_that_is_still_to_come_is_foreseen() {
    let t = Test::bare();
    let crd = "
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.example.test}
        spec:
          group: example.test
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions:
            - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
        ";
    let widget = "{apiVersion: example.test/v1, kind: Widget, metadata: {name: w}, size: {{ .Values.size }} }";
    let base = Chart::new("base").file("crds/widgets.yaml", dedent(crd));
    let user = Chart::new("user").template("widget.yaml", widget);
    let spec = "{targetNamespace: $NS-new, createNamespace: true, wait: true, dependsOn: [{name: base}]}";
    t.write_manifest("charts", [helm_chart("a-user", &user, spec), helm_chart("base", &base, "")]);
    let config = "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: a-user, namespace: $NS}, \
                  spec: {valuesSecrets: [{name: values, keys: [v]}]}}";
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: $NS}, stringData: {v: 'size: 77'}}";
    t.write_manifest("more", [config, secret]);

    let shown = diff(&t, "", 1).stdout;
    assert!(!t.exists("CustomResourceDefinition", "helmcharts.helm.cattle.io"));
    let [namespace, widget] = ["+++ Namespace $NS-new", "+++ Widget $NS-new/w"].map(|line| t.fill(line));
    assert_has(&shown, &["+++ CustomResourceDefinition widgets.example.test", &namespace, &widget, "+size: 77"]);
    run(&t, "");
    diff(&t, "", 0);
}

#[test]
fn a_value_from_a_secret_is_masked_wherever_it_lands_and_a_rename_deletes_nothing() {
    let t = Test::exclusive();
    let chart = helm_chart("app", &Chart::named("web"), "valuesSecrets: [{name: values, keys: [v]}]");
    t.apply_secret("values", json!({"v": "greeting: first-secret"}));
    t.write_manifest("old", [chart.clone(), t.fill(MAP).object()]);
    run(&t, "");
    t.apply_secret("values", json!({"v": "greeting: second-secret"}));
    let shown = diff_and_run(&t, "");
    assert_has(&squeezed(&shown), &["- value: '*** (before)'\n+ value: '*** (after)'"]);
    assert!(!shown.contains("-secret"), "{shown}");

    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: {{ .Values.password }} } }";
    let login = Chart::new("login").template("secret.yaml", secret);
    for password in ["third-secret", "fourth-secret"] {
        t.write_manifest("login", helm_chart("login", &login, json!({"values": {"password": password}})));
        let shown = diff_and_run(&t, "");
        assert!(shown.contains("password: '***") && !shown.contains("-secret"), "{shown}");
    }
    assert_eq!(becket(&t, "diff").stderr, "Nothing would change.\n");

    std::fs::rename(t.manifest_path("old"), t.manifest_path("new")).unwrap();
    let shown = diff(&t, "--prune", 1).stdout;
    assert_has(&shown, &["+    becket.dev/owner: addon-"]);
    assert!(!shown.contains("(absent)") && !shown.contains("created again"), "{shown}");
}

#[test]
fn an_error_is_told_from_a_change() {
    let t = Test::exclusive();
    assert_has(&refusal(becket(&t, "diff --manifests nowhere"), 2), &["cannot read nowhere", "--manifests"]);
    t.write_manifest("good", MAP);
    t.write_manifest("broken", "kind: [");
    t.write_manifest("misspelt", MAP.replace("plain", "other").replace("data:", "dat:"));
    t.apply_chart("faulty", &Chart::new("faulty").template("a.yaml", "{{ fail \"on purpose\" }}"), "");
    t.apply_chart("paused", &Chart::named("web"), "suspend: true");
    let output = diff(&t, "", 2);
    assert_has(&output.stderr, &["-broken.yaml", "-misspelt.yaml", "on purpose", "note: HelmChart", "Suspended"]);
    assert_has(&output.stdout, &["+  a: one"]);
    assert!(!output.stdout.contains("paused"), "{}", output.stdout);
}

#[test]
fn an_account_that_may_only_read_gets_the_diff_and_is_told_what_was_not_judged() {
    let t = Test::exclusive();
    t.write_manifest("web", helm_chart("app", &Chart::named("web"), ""));
    run(&t, "");
    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS},
          rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]}",
    );
    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
          roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: User, name: $NS}]}",
    );
    assert_eq!(diff(&t, "--as $NS", 0).stderr, "Nothing would change.\n");

    t.write_manifest(
        "web",
        [helm_chart("app", &Chart::named("web"), "values: {greeting: bye, storage: ''}"), t.fill(MAP).object()],
    );
    let output = diff(&t, "--as $NS", 1);
    assert_has(
        &squeezed(&output.stdout),
        &["- value: hello\n+ value: bye", "+ a: one", "is no longer wanted, but stays"],
    );
    assert_has(&output.stderr, &["not known: whether the API server would accept", "needs the right to write"]);
}

#[test]
fn a_file_that_a_checkout_has_deleted_is_pruned() {
    let t = Test::exclusive();
    t.write_manifest("web", helm_chart("app", &Chart::named("web"), ""));
    t.write_manifest("map", MAP);
    run(&t, "");
    t.write(&t.fill("checkout/$NS-map.yaml"), t.fill(MAP));
    let output = becket(&t, "diff --prune --manifests checkout");
    assert_has(&output.stdout, &[&t.fill("+++ Deployment $NS/app (absent)")]);
    assert_eq!(output.code, 1);
}

#[test]
fn what_was_left_out_is_named_and_resume_can_be_previewed() {
    let t = Test::exclusive();
    t.write_manifest("map", MAP);
    t.apply_chart("app", &Chart::named("web"), "");
    run(&t, "");
    becket(&t, "suspend app").ok();
    t.delete("Service", "app");
    t.apply("{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: theirs, annotations: {helmcharts.cattle.io/managed-by: other}}, spec: {}}");
    t.apply_config("lost", "valuesContent: 'a: 1'");

    let orphan = t.fill("warning: HelmChartConfig $NS/lost has no effect");
    let expected =
        ["Suspended", "/theirs, which another controller", &orphan, "Nothing would change in what could be compared."];
    assert_has(&diff(&t, "", 0).stderr, &expected);
    assert_has(&becket(&t, "status").stderr, &[&orphan]);
    assert_has(&diff(&t, "--resume app", 1).stdout, &[&t.fill("Service $NS/app was deleted")]);
}

#[test]
fn a_misspelt_field_of_a_helm_chart_is_found_before_its_crd_exists() {
    let t = Test::bare();
    t.write_manifest("web", helm_chart("app", &Chart::named("web"), "valueContent: 'a: 1'"));
    assert_has(&diff(&t, "", 2).stderr, &["spec.valueContent: unknown field"]);
}
