//! What helm accepts, becket accepts.

use becket_e2e::*;

use crate::repair::objects::*;

#[test]
fn unknown_fields_are_dropped_with_a_warning_and_are_no_drift() {
    let t = Test::shared();
    t.create(things(&["v1"], "{x-kubernetes-preserve-unknown-fields: null, properties: {size: {type: integer}}}"));
    t.wait_served();
    let objects = |size: u32| {
        [
            with(deployment("web", "{note: stray, other: stray}"), json!({"metadata": {"a.test/misplaced": size}})),
            object("Role", "reader", "{rules: [{apiGroups: [''], resources: [pods], verbs: [get], note: stray}]}"),
            object("Thing", "thing", json!({"spec": {"size": size, "colour": "red"}})),
            hook("post-install", with(config("hook", "a"), "{extra: stray}")),
        ]
    };
    t.deploy(CHART, &objects(1));
    for field in
        ["containers[0].note", "containers[0].other", "a.test/misplaced", "rules[0].note", "spec.colour", "extra"]
    {
        assert_eq!(t.wait_event("app", field).severity, "Warning");
    }
    t.deploy(CHART, &objects(2));
    assert_eq!(t.live(&objects(2)[2]).unwrap()["spec"], json!({"size": 2}));
    t.delete("Role", "reader");
    t.wait_exists("Role", "reader");
    t.assert_quiet(2);
}

#[test]
fn an_object_with_an_unknown_field_is_reinstalled_too() {
    let t = Test::shared();
    for value in ["a", "b"] {
        t.deploy(CHART, &[with(frozen(value), "{stray: field}")]);
        assert_eq!(t.get("ConfigMap", "frozen")["data"]["key"], value);
    }
}

#[test]
fn what_kubectl_get_printed_installs() {
    let t = Test::shared();
    let metadata = "{uid: 11111111-2222-3333-4444-555555555555, resourceVersion: '7', deletionGracePeriodSeconds: 0}";
    for value in ["a", "b"] {
        let item = json!({"metadata": with(metadata.object(), "{name: listed}"), "data": {"key": value}});
        t.deploy(CHART, &[json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [item]})]);
        assert_eq!(t.get("ConfigMap", "listed")["data"]["key"], value);
    }
}

/// Its second version has one more field, with a default.
pub fn things_in_two_versions() -> Value {
    let mut crd =
        things(&["v1", "v2"], "{x-kubernetes-preserve-unknown-fields: null, properties: {size: {type: integer}}}");
    crd["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["mode"] =
        json!({"type": "string", "default": "strict"});
    crd
}

#[test]
fn a_resource_moves_between_api_versions_both_ways() {
    let t = Test::shared();
    t.create(things_in_two_versions());
    t.wait_served();
    let mut uids = Vec::new();
    for (version, size) in [("v1", 1), ("v2", 2), ("v2", 3), ("v1", 4)] {
        let fields = json!({"apiVersion": format!("$NS.example.test/{version}"), "spec": {"size": size}});
        let thing = object("Thing", "thing", fields);
        t.deploy(CHART, std::slice::from_ref(&thing));
        assert_eq!(t.live(&thing).unwrap()["spec"]["size"], size);
        uids.extend(t.uids_of(&[thing]));
    }
    uids.dedup();
    assert_eq!(uids.len(), 1);
    t.assert_quiet(1);
}

#[test]
fn a_releases_labels_carry_forward() {
    let t = Test::shared();
    t.helm3().run(&format!("install app {} --labels team=a", t.save(&t.chart_of(&[config("settings", "a")]))));
    for value in ["b", "c"] {
        t.deploy(CHART, &[config("settings", value)]);
    }
    let listed = t.helm4().json("list --selector team=a --output json");
    assert_eq!(listed[0]["revision"], "3");
}

#[test]
fn a_duplicate_key_is_applied_with_a_warning_and_prunes_nothing() {
    let t = Test::shared();
    let map = |name: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: $NS}}\n");
    let owner = t.write_manifest("maps", map("first") + "---\n" + &map("second"));
    t.wait_ready(&owner);

    t.write_manifest("maps", map("first") + &map("second") + "data: {key: new}\n");

    t.wait_field("ConfigMap", "second", "/data/key", "new");
    let warning = t.wait_event(&owner, "DuplicateKey");
    assert!(warning.severity == "Warning" && warning.message.contains("apiVersion"), "{warning:?}");
    t.wait_passes(2);
    assert!(t.is_ready(&owner) && t.exists("ConfigMap", "first"));
    t.write_manifest("maps", map("second"));
    t.wait_gone("ConfigMap", "first");
}

table! { [is_reported_with_its_place]
    bad_base64: object("Secret", "bad", "{data: {key: 'not base64!'}}"),
    a_bad_quantity: deployment("bad", "{resources: {limits: {cpu: much}}}"),
    a_wrong_type: with(deployment("bad", "{}"), "{spec: {replicas: some}}"),
}

fn is_reported_with_its_place(object: Value) {
    let t = Test::shared();
    t.give(CHART, std::slice::from_ref(&object));
    assert!(t.wait_reason("app", "ApplyFailed").contains("app/templates/all.yaml"));
    let owner = t.give(Source::File, &[with(object, "{metadata: {name: other}}")]);
    assert!(t.wait_reason(&owner, "ApplyFailed").contains(&t.name("app.yaml:")));
}

#[test]
fn a_field_that_was_dropped_is_applied_by_the_next_upgrade_once_its_crd_has_it() {
    let t = Test::shared();
    let crd = |fields: &str| {
        let mut crd = things(&["v1"], "{}");
        let spec = format!("{{type: object, properties: {{spec: {{type: object, properties: {{{fields}}}}}}}}}");
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = spec.object();
        crd
    };
    t.apply(crd("old: {type: string}"));
    let thing = object("Thing", "a", "{spec: {old: a, new: b}}");
    t.deploy(CHART, &[thing.clone(), config("settings", "a")]);
    assert_eq!(t.live(&thing).unwrap()["spec"], json!({"old": "a"}));

    t.apply(crd("old: {type: string}, new: {type: string}"));
    t.deploy(CHART, &[thing.clone(), config("settings", "b")]);
    assert_eq!(t.live(&thing).unwrap()["spec"], thing["spec"]);
}
