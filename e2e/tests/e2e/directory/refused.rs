//! Files that are not what they seem: they are not applied, and cost nothing that was.

use super::*;

const ENC: &str = "ENC[AES256_GCM,data:3A==,iv:vC0EmFYn0d3c/ygE,tag:WNntNHw2ibj6pYIWkJP3LQ==,type:str]";

fn encrypted(name: &str) -> String {
    format!("{}sops:\n  mac: {ENC}\n", config_map(name, ENC))
}

#[test]
fn encrypting_a_file_or_the_cluster_values_changes_and_prunes_nothing() {
    let t = Test::exclusive();
    let values = t.write("site.yaml", "password: plain");
    let path = |name: &str| t.manifests().join(name);
    save(&t, path("a.yaml"), [config_map("first", "plain"), config_map("second", "plain")]);
    save(&t, path("b.yaml"), config_map("renamed", "plain"));
    save(&t, path("c.yaml.hbs"), config_map("filled", "{{password}}"));
    let _becket = t.start(&["--prune", "--cluster-values", &values]);
    let names = ["first", "second", "renamed", "filled"];
    names.iter().for_each(|name| drop(wait_value(&t, name, "plain")));

    let mark = t.mark();
    save(&t, path("a.yaml"), encrypted("first"));
    save(&t, path("b.sops.yaml"), encrypted("renamed"));
    fs::remove_file(path("b.yaml")).unwrap();
    t.write("site.yaml", format!("password: {ENC}"));
    for addon in ["addon/a", "addon/b.sops", "addon/c"] {
        t.wait_not_ready(addon, "is encrypted with SOPS");
    }
    outlast_grace(&t);
    assert_no_deletes(&t, mark);
    names.iter().for_each(|name| assert_eq!(t.get("ConfigMap", name)["data"]["key"], "plain"));
    assert!(!t.log().contains("ENC["));
}

#[test]
fn files_pass_untouched_to_a_kustomization_once_it_builds() {
    let t = Test::exclusive();
    let path = |name: &str| t.manifests().join(name);
    let once = || t.becket(&["run", "--once", "--prune", "--grace=1s", "--manifests=manifests"]);
    for (file, name) in [("app/stays.yaml", "stays"), ("app/moves.yaml", "moves"), ("joins.yaml", "joins")] {
        save(&t, path(file), config_map(name, "one"));
    }
    once().ok();

    let mark = t.mark();
    save(&t, path("app/Kustomization"), "{resources: [base, stays.yaml], helmCharts: [{name: a}]}");
    save(&t, path("app/stays.yaml"), config_map("stays", "two"));
    save(&t, path("app/base/kustomization.yaml"), "resources: [moves.yaml, joins.yaml]");
    fs::rename(path("app/moves.yaml"), path("app/base/moves.yaml")).unwrap();
    fs::rename(path("joins.yaml"), path("app/base/joins.yaml")).unwrap();
    assert_eq!(once().code, 1);
    let _becket = t.start(&["--prune"]);
    t.wait_not_ready(&addon_of(&t, path("app/Kustomization")), "helmCharts");
    for file in ["app/stays.yaml", "app/moves.yaml"] {
        t.wait_not_ready(&addon_of(&t, path(file)), "it belongs to the kustomization");
    }
    t.wait_not_ready("addon/joins", "may have moved");
    outlast_grace(&t);
    assert_eq!(writes_to_objects(&t, mark), [""; 0]);

    save(&t, path("app/Kustomization"), "resources: [base, stays.yaml]");
    wait_value(&t, "stays", "two");
    wait_until("the files' Addons to go", || t.at("kube-system").list("Addon").len() == 1);
    assert_no_deletes(&t, mark);
}

#[test]
fn a_directory_left_with_only_empty_folders_prunes_nothing() {
    let t = Test::exclusive();
    let file = t.manifests().join("apps/web/a.yaml");
    save(&t, &file, config_map("kept", "one"));
    let _becket = t.start(&["--prune"]);
    t.wait_ready("addon/apps.web.a");
    fs::remove_file(file).unwrap();
    t.wait_reason("addon/apps.web.a", "DirectoryUnavailable");
    outlast_grace(&t);
    assert!(t.exists("ConfigMap", "kept"));
}

#[test]
fn a_template_that_loops_too_long_fails_alone() {
    let t = Test::shared();
    t.wait_ready(&t.write_manifest("other", config_map("other", "one")));
    let (path, each) = (folder(&t).join("loop.hbs"), format!("{{{{#each {:?}}}}}", [0; 100]));
    save(&t, &path, each.repeat(8) + &"{{/each}}".repeat(8));
    t.wait_not_ready(&addon_of(&t, &path), "steps");
    t.write_manifest("other", config_map("other", "two"));
    wait_value(&t, "other", "two");
}

#[test]
fn ciphertext_in_any_of_a_helm_charts_values_is_refused() {
    let t = Test::shared();
    let (chart, file) = (Chart::named("values"), format!("message: {ENC}"));
    t.apply_secret("secret", json!({"v": file}));
    t.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, "data": {"v": file}}));
    t.apply_config("config", json!({"valuesContent": file}));
    for (name, spec, origin) in [
        ("content", json!({"valuesContent": file, "values": {"message": "plain"}}), "valuesContent: message"),
        ("whole", json!({"valuesContent": ENC}), "valuesContent: it"),
        ("values", json!({"values": {"a": [ENC]}}), "values: a[0]"),
        ("set", json!({"set": {"message": ENC}}), r#"set["message"]: message"#),
        ("secret", json!({"valuesSecrets": [{"name": "secret", "keys": ["v"]}]}), "secret, key v: message"),
        ("map", json!({"valuesConfigMaps": [{"name": "map", "keys": ["v"]}]}), "map, key v: message"),
        ("config", json!({}), "HelmChartConfig's valuesContent: message"),
    ] {
        t.apply_chart(name, &chart, spec);
        assert!(!t.wait_not_ready(name, &format!("{origin} is encrypted with SOPS")).contains("ENC["));
        assert!(t.history(name).is_empty());
    }
}

#[test]
fn a_local_chart_whose_values_are_encrypted_stays_as_it_was_deployed() {
    let t = Test::shared();
    let staged = t.dir().join("staged");
    Chart::named("values").write_to(&staged.join("chart"));
    let spec = json!({"chart": "./chart"});
    let metadata = json!({"name": "app", "namespace": "$NS"});
    let resource = json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": metadata, "spec": spec});
    save(&t, staged.join("app.yaml"), resource);
    fs::rename(staged, folder(&t)).unwrap();
    t.wait_ready("app");
    fs::rename(t.write("new", format!("message: {ENC}")), folder(&t).join("chart/values.yaml")).unwrap();
    t.wait_not_ready("app", "values.yaml: message is encrypted with SOPS");
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_kustomization_that_is_moved_with_a_slip_loses_nothing() {
    let t = Test::exclusive();
    let path = |name: &str| t.manifests().join(name);
    let once = || t.becket(&["run", "--once", "--prune", "--grace=0s", "--manifests=manifests"]);
    save(&t, t.dir().join("base/a.yaml"), config_map("a", "one"));
    save(&t, t.dir().join("base/kustomization.yaml"), "resources: [a.yaml]");
    save(&t, path("old/kustomization.yaml"), "{resources: [../../base], namePrefix: x-}");
    once().ok();
    let uid = t.uid("ConfigMap", "x-a");

    fs::create_dir(path("apps")).unwrap();
    fs::rename(path("old"), path("apps/new")).unwrap();
    assert_eq!(once().code, 1);
    t.wait_not_ready("addon/old.kustomization", "may have moved");
    save(&t, path("apps/new/kustomization.yaml"), "{resources: [../../../base], namePrefix: x-}");
    once().ok();
    assert_eq!(t.uid("ConfigMap", "x-a"), uid);
}
