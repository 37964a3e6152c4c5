use serde_json::Value;

use crate::site::*;

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const CRD: &str =
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.x.test},
  spec: {group: x.test, scope: Cluster, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true,
  storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}]}}";

#[test]
fn a_sound_directory_passes_strictly_and_what_was_not_checked_is_said() {
    let site = Site::with("  valuesContent: |\n    password: chosen\n    resources: {limits: {cpu: 1}}\n");
    site.write("new/thing.yaml", "{apiVersion: x.test/v1, kind: Thing, metadata: {name: a}}");
    let said = site.run("check --strict", 0).stdout;
    assert_has(&said, &["not checked: Thing in x.test/v1", "not checked: the rules that", "Errors: 0. Warnings: 0.\n"]);
}

#[test]
fn an_error_names_the_line_that_is_to_be_corrected() {
    let old = "\napiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: a}";
    let schema = r#"{"properties": {"app": {"type": "integer"}}}"#;
    let config =
        "apiVersion: helm.cattle.io/v1\nkind: HelmChartConfig\nmetadata: {name: app}\nspec:\n  values:\n    app: other";
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: &[(Files<'_>, &[&str])] = &[
        (
            &[("a.yaml", &format!("{MAP}dat: {{}}"))],
            &["new/a.yaml:4: error: ConfigMap default/a: dat: unknown field; did you mean \"data\"?"],
        ),
        (
            &[("a.yaml", &format!("{MAP}data:\n  port: 80").replace('\n', "\r\n"))],
            &["new/a.yaml:5: error", "put it in quotes"],
        ),
        (
            &[("a.yaml", &format!("\u{feff}{MAP}immutable: \u{a0}true"))],
            &["new/a.yaml:4: error", "new/a.yaml:4: warning: this line has a no-break space, U+00A0"],
        ),
        (&[("a.yaml", "kind: [")], &["new/a.yaml:1: error: did not find"]),
        (
            &[("a.yaml", old)],
            &["new/a.yaml:2: error", "does not serve Ingress in extensions/v1beta1; use networking.k8s.io/v1"],
        ),
        (
            &[("a.yaml", MAP), ("b.yaml", MAP)],
            &["new/b.yaml:1: error: ConfigMap default/a has two owners", "new/a.yaml:1"],
        ),
        (
            &[
                ("web/crds/a.yaml", CRD),
                ("a.yaml", "apiVersion: x.test/v1\nkind: Thing\nmetadata: {name: a}\nsize: large"),
            ],
            &["new/a.yaml:4: error: Thing a: size: expected an integer"],
        ),
        (
            &[("app.yaml", &helm_chart("app", "  valueContent: 'a: 1'"))],
            &["new/app.yaml:6: error", "did you mean \"valuesContent\"?"],
        ),
        (&[("app.yaml", &helm_chart("app", "  timeout: soon"))], &["new/app.yaml:6: error", "timeout"]),
        (
            &[("app.yaml", &helm_chart("app", "  valuesContent: |\n    a: 1\n    b: c: d\n"))],
            &["new/app.yaml:8: error"],
        ),
        (
            &[
                ("app.yaml", &helm_chart("app", "  dependsOn: [{name: b}]")),
                ("b.yaml", &helm_chart("b", "  dependsOn: [{name: app}]")),
            ],
            &["new/app.yaml:6: error", "dependsOn has a cycle: app -> b -> app"],
        ),
        (
            &[("b.yaml", &helm_chart("b", "  releaseName: app"))],
            &["the release default/app belongs to HelmChart default/app"],
        ),
        (
            &[("web/templates/_helpers.tpl", &HELPERS.replace("image: web", "imgae: web"))],
            &["new/web/templates/_helpers.tpl:3: error", "containers[0].imgae: unknown field; did you mean \"image\"?"],
        ),
        (
            &[(
                "web/templates/deployment.yaml",
                &format!("{{{{/*\n\n*/ -}}}}\n{}", DEPLOYMENT.replace("  selector:", "  selector: a:")),
            )],
            &["new/web/templates/deployment.yaml:10: error", "the output is not valid YAML"],
        ),
        (
            &[("app.yaml", &helm_chart("app", "  valuesContent: |\n    app: b\n    replicaCount: two\n"))],
            &["new/app.yaml:8: error", "web/templates/deployment.yaml:6: ", "(from the value replicaCount)"],
        ),
        (
            &[("app.yaml", &helm_chart("app", "  values:\n    resources:\n      limitz: {cpu: 1}\n"))],
            &["new/app.yaml:8: error", "web/templates/_helpers.tpl:5: ", "(from the value resources.limitz)"],
        ),
        (
            &[("web/values.schema.json", schema), ("config.yaml", config)],
            &["new/config.yaml:6: error", ".Values.app: "],
        ),
        (
            &[("app.yaml", &helm_chart("app", "  values: {image: null}"))],
            &["new/web/templates/_helpers.tpl:3: error", ".Values.image is not set"],
        ),
    ];
    for (files, expected) in cases {
        let site = Site::with("");
        files.iter().for_each(|(path, content)| _ = site.write(&format!("new/{path}"), content));
        assert_has(&site.run("check", 1).stdout, expected);
    }
}

#[test]
fn a_release_that_no_secret_can_hold_is_an_error() {
    let (site, mut random) = (Site::with(""), fastrand::Rng::with_seed(1));
    site.write("new/web/noise", std::iter::repeat_with(|| random.u8(..)).take(900_000).collect::<Vec<_>>());
    assert_has(&site.run("check", 1).stdout, &["KiB in Helm's format"]);
}

#[test]
fn an_api_is_judged_by_the_version_that_is_asked_for() {
    let site = Site::with("");
    site.write(
        "new/a.yaml",
        "{apiVersion: flowcontrol.apiserver.k8s.io/v1beta3, kind: FlowSchema, metadata: {name: a}}",
    );
    site.run("check --kube-version v1.31.2+k3s1", 0);
    assert_has(&site.run("check --kube-version 1.32", 1).stdout, &["use flowcontrol.apiserver.k8s.io/v1"]);
    assert_has(&site.run("check --kube-version 1.50", 1).stdout, &["not checked: what differs in Kubernetes v1.50.0"]);
    assert_has(&site.run("check --kube-version new", 2).stderr, &["--kube-version"]);
    assert_has(&site.run("check --snapshot new/a.yaml", 2).stderr, &["new/a.yaml: line 1: this is not what"]);
}

#[test]
fn a_slip_in_the_values_is_a_warning_that_only_strict_fails() {
    let values = "  valuesContent: |\n    replicas: 3\n    tag: two\n    image: {tga: two}\n    app: first\n  set: {app: second}\n";
    let site = Site::with(values);
    site.write(
        "new/site.yaml",
        "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: app, namespace: other}}",
    );
    site.run("check --strict", 1);
    let expected = [
        "new/app.yaml:7: warning: HelmChart default/app: no template uses the value replicas; did you mean replicaCount?",
        "new/app.yaml:8: warning: HelmChart default/app: no template uses the value tag; did you mean image.tag?",
        "new/app.yaml:9: warning: HelmChart default/app: no template uses the value image.tga; did you mean image.tag?",
        "new/app.yaml:10: warning: HelmChart default/app: the value app has no effect, as set[\"app\"] (new/app.yaml:11)",
        "new/site.yaml:1: warning: HelmChartConfig other/app has no HelmChart here; the HelmChart of that name is in default",
        "Warnings: 5.",
    ];
    assert_has(&site.run("check", 0).stdout, &expected);
    assert_has(
        &site.run("check -o github", 0).stdout,
        &["::warning file=new/app.yaml,line=7::HelmChart default/app: no"],
    );
    let report: Value = serde_json::from_str(&site.run("check -o json", 0).stdout).unwrap();
    let first = &report["findings"][0];
    assert_eq!(
        (&report["warnings"], &first["severity"], &first["file"], &first["line"]),
        (&5.into(), &"warning".into(), &"new/app.yaml".into(), &7.into())
    );
}

#[test]
fn a_value_that_a_template_reads_in_any_way_is_not_unused() {
    let template = "{{ $key := print \"ex\" \"tra\" }}{{ if eq (get .Values $key) \"on\" }}{apiVersion: v1, kind: Pod, metadata: {name: a} }{{ end }}
        {{- if .Values.disabled }}{{ .Values.unlisted }}{{ toYaml .Values.labels }}{{ end }}";
    let site = Site::with("  values: {extra: 'on', unlisted: 1, labels: {team: a}}");
    site.write("new/web/templates/more.yaml", template).run("check --strict", 0);
}

#[test]
fn what_only_a_cluster_or_a_server_knows_is_named() {
    let site = Site::with("  valuesSecrets: [{name: values, keys: [v]}]");
    assert_has(
        &site.run("check", 2).stdout,
        &["cannot tell: HelmChart default/app: its values are in Secret default/values"],
    );
    site.write(
        "stand-ins/a.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {v: 'app: a'}}",
    );
    site.write("new/web/templates/more.yaml", "# {{ lookup \"v1\" \"Secret\" \"a\" \"b\" }}");
    assert_has(
        &site.run("check --manifests stand-ins", 0).stdout,
        &["`lookup` found nothing, as only a cluster knows Secret a/b"],
    );

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    site.write(
        "new/app.yaml",
        helm_chart("app", &format!("  repo: http://{closed}\n  version: 1.x")).replace("./web", "web"),
    );
    assert_has(&site.run("check", 2).stdout, &["new/app.yaml:5: cannot tell", "new/app.yaml:7: warning", "not pinned"]);
    assert_has(&site.run("check --manifests nowhere", 2).stdout, &["nowhere: cannot tell"]);
}
