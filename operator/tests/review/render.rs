use std::fs;

use crate::site::*;

fn headings(output: &str) -> Vec<&str> {
    output.lines().filter_map(|line| line.strip_prefix("# ")).collect()
}

#[test]
fn each_helm_chart_is_followed_by_its_objects_with_all_of_its_input() {
    let site = Site::with("  valuesSecrets: [{name: values, keys: [v]}]");
    let config = "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: app}, spec: {values: {replicaCount: '{{size}}'},
        patches: [{target: {kind: Deployment}, patch: '[{op: add, path: /spec/paused, value: true}]'}] } }";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {v: 'image: {tag: canary}'}}";
    site.write("new/config.yaml.hbs", config).write("new/values.yaml", secret).write("site.yaml", "size: 7");

    let masked = site.run("render --cluster-values site.yaml", 0);
    let of_release = |template| format!("HelmChart default/app: web/templates/{template}.yaml");
    assert_eq!(headings(&masked.stdout)[1..4], ["data", "data", "deployment"].map(of_release));
    assert_has(
        &masked.stdout,
        &["replicas: 7", "paused: true", "image: web:***", "password: '***'", "meta.helm.sh/release-name: app"],
    );
    assert!(!masked.stdout.contains("canary"));
    assert_has(&masked.stderr, &["generated values are fixed stand-ins in HelmChart default/app"]);
    assert_eq!(site.run("render --cluster-values site.yaml", 0).stdout, masked.stdout);

    let shown = || site.run("render --cluster-values site.yaml --show-secrets", 0).stdout;
    assert_has(&shown(), &["image: web:canary"]);
    assert_ne!(shown(), shown(), "a password that is shown must be a real one");
}

#[test]
fn a_release_sees_the_kinds_and_the_helm_charts_that_others_make() {
    let site = Site::with("");
    let needs_kind =
        "{{ if not (.Capabilities.APIVersions.Has \"x.test/v1\") }}{{ fail \"install the CRDs\" }}{{ end }}";
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.x.test},
        spec: {group: x.test, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true}]} }";
    site.write("new/web/templates/needs.yaml", needs_kind).run("render", 1);
    site.write("new/z.yaml", helm_chart("z", "").replace("./web", "./crds"))
        .write("new/crds/Chart.yaml", "{apiVersion: v2, name: crds, version: 1.0.0}")
        .write("new/crds/templates/crd.yaml", crd);
    assert_has(&site.run("render", 0).stdout, &["kind: Deployment"]);

    site.write("new/crds/templates/child.yaml", helm_chart("child", ""));
    assert_has(
        &site.run("render", 1).stderr,
        &["HelmChart default/child: chart: a path works only for a HelmChart in a file"],
    );
}

#[test]
fn a_local_chart_gets_a_dependency_from_inside_the_directory_only() {
    let site = Site::with("");
    let listing = |path: &str| {
        format!(
            "{{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{{name: db, version: 1.x, repository: 'file://{path}'}}]}}"
        )
    };
    for folder in ["new/db", "db"] {
        site.write(&format!("{folder}/Chart.yaml"), "{apiVersion: v2, name: db, version: 1.2.0}")
            .write(&format!("{folder}/templates/a.yaml"), "{apiVersion: v1, kind: Service, metadata: {name: db}}");
    }
    assert_has(
        &site.write("new/web/Chart.yaml", listing("../db")).run("render", 0).stdout,
        &["web/charts/db/templates/a.yaml"],
    );
    assert_has(
        &site.write("new/web/Chart.yaml", listing("../../db")).run("render", 1).stderr,
        &["outside the manifests directory"],
    );
}

#[test]
fn the_output_folder_follows_the_directory_and_loses_no_other_file() {
    let site = Site::with("");
    let (claim, deployment) = ["persistentvolumeclaim", "deployment.apps"]
        .map(|kind| site.path(&format!("out/releases/default_app/{kind}_default_app.yaml")))
        .into();
    site.run("render --output-dir out", 0);
    let first = fs::read(&deployment).unwrap();
    site.write("out/notes.txt", "mine").write("new/app.yaml", "kind: [").run("render --output-dir out", 1);
    assert!(claim.exists(), "a file that cannot be read removes nothing");
    site.write("new/app.yaml", helm_chart("app", "  values: {storage: false}")).run("render --output-dir out", 0);
    assert_eq!(
        (claim.exists(), site.path("out/notes.txt").exists(), fs::read(&deployment).unwrap()),
        (false, true, first)
    );

    site.write("precious.yaml", "")
        .write("out/.becket-render", "../precious.yaml\nnotes.txt\nfiles/link/precious.yaml\n");
    std::os::unix::fs::symlink("../..", site.path("out/files/link")).unwrap();
    assert_has(&site.run("render --output-dir out", 2).stderr, &["a link could lead out"]);
    assert!(site.path("precious.yaml").exists() && site.path("out/notes.txt").exists());
    assert_has(&site.write("other/a", "").run("render --output-dir other", 2).stderr, &["name an empty one"]);
    std::os::unix::fs::symlink("new", site.path("alias")).unwrap();
    for folder in ["new/out", "alias/out", "."] {
        assert_has(
            &site.run(&format!("render --output-dir {folder}"), 2).stderr,
            &["outside the manifests directories"],
        );
    }
}

#[test]
fn a_password_is_masked_wherever_it_lands() {
    let site = Site::with("  values: {password: correct-horse}");
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {url: 'db://{{ .Values.password }}@db'} }";
    let shown = site.write("new/web/templates/more.yaml", template).run("render", 0).stdout;
    assert!(shown.contains("db://***@db") && !shown.contains("correct-horse"), "{shown}");
}

#[test]
fn a_directory_with_no_manifests_does_not_pass() {
    let site = Site::with("");
    fs::remove_dir_all(site.path("new/web")).unwrap();
    fs::remove_file(site.path("new/app.yaml")).unwrap();
    assert_has(&site.run("check", 2).stdout, &["the directory has no manifests"]);
}
