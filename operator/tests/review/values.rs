use serde_json::{Value, json};

use crate::site::*;

fn layered() -> Site {
    let site = Site::with(
        "  valuesContent: |\n    replicaCount: 2\n    storage: null\n  valuesSecrets: [{name: values, keys: [v]}]",
    );
    let config = "apiVersion: helm.cattle.io/v1\nkind: HelmChartConfig\nmetadata: {name: app}\nspec:\n  values:\n    replicaCount: 3";
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: values}\nstringData:\n  v: |\n    # Mine.\n    password: hunter2";
    site.write("new/site.yaml", format!("{config}\n---\n{secret}"));
    site
}

#[test]
fn the_values_are_those_that_the_templates_get() {
    let values = |flags: &str| {
        serde_json::from_str::<Value>(&layered().run(&format!("values app -o json{flags}"), 0).stdout).unwrap()
    };
    assert_eq!(
        values(""),
        json!({"app": "web", "image": {"tag": "one"}, "password": "***", "replicaCount": 3, "resources": {}})
    );
    assert_eq!(values(" --user-supplied --show-secrets"), json!({"password": "hunter2", "replicaCount": 3}));
    assert_has(&layered().run("values other", 1).stderr, &["no file has a HelmChart called \"other\""]);
}

#[test]
fn each_value_has_its_layer_its_line_and_what_it_overrode() {
    let expected = [
        "replicaCount: 3\n  from the HelmChartConfig's values, new/site.yaml:6\n  overrides 2 from valuesContent, new/app.yaml:7\n  \
         overrides 1 from the chart's default, new/web/values.yaml:1\n",
        "password: \"***\"\n  from Secret default/values, key v, new/site.yaml:14\n",
        "image.tag: \"one\"\n  from the chart's default, new/web/values.yaml:5\n",
    ];
    assert_has(&layered().run("values app --explain", 0).stdout, &expected);
}

#[test]
fn an_indexed_set_keeps_the_other_items_of_its_list() {
    let site = Site::with("  values: {hosts: [a, b]}\n  set: {'hosts[1]': c, 'hosts[2]': d}");
    let values: Value = serde_json::from_str(&site.run("values app -o json", 0).stdout).unwrap();
    assert_eq!(values["hosts"], json!(["a", "c", "d"]));
    assert!(!site.run("check", 0).stdout.contains("has no effect"));
}
