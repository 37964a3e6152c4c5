//! Files as people save them, and as they get them wrong.

use super::*;

#[test]
fn saving_a_file_another_way_changes_no_object() {
    let t = Test::shared();
    let clean = t.fill(config_map("app", "|\n    é\n    two"));
    let (addon, path) = (t.write_manifest("app", &clean), t.manifest_path("app"));
    t.wait_ready(&addon);
    let before = wait_value(&t, "app", "é\ntwo\n");

    let windows = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    for bytes in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        format!("---\n# nothing\n--- # text\n{clean}...\n---").into_bytes(),
        clean.replace("  name: app", "  <<: &id {name: app}\n  labels: null\n  annotations:").into_bytes(),
    ] {
        fs::rename(t.write("new", &bytes), &path).unwrap();
        t.at("kube-system").wait_field("Addon", &t.name("app"), "/spec/checksum", sha256(bytes));
        t.wait_ready(&addon);
        assert_eq!(t.get("ConfigMap", "app")["data"], before["data"]);
    }
    assert_eq!(t.get("ConfigMap", "app")["metadata"]["uid"], before["metadata"]["uid"]);
}

#[test]
fn what_kubectl_get_printed_is_a_manifest() {
    let t = Test::shared();
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}";
    t.create([&deployment("web", "web:1"), service]);
    let kubectl = ["get", "deployment,service", "--output=yaml", "--show-managed-fields", "--namespace", t.ns()];
    let addon = t.write_manifest("exported", Output::of(t.command("kubectl").args(kubectl)).ok());
    t.wait_ready(&addon);
    assert_eq!(t.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"], "web:1");

    for kind in ["Deployment", "Service"] {
        let uid = t.uid(kind, "web");
        t.delete(kind, "web");
        t.wait_recreated(kind, "web", &uid);
    }
    t.wait_ready(&addon);
    t.assert_quiet(1);
}

#[test]
fn a_mistake_is_reported_with_its_file_and_line_in_the_status_an_event_and_the_log() {
    let t = Test::shared();
    let chart = "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata:\n  name: x\n  namespace: $NS\nspec:\n";
    let mistakes = [
        ("tab", config_map("x", "a").replace("  key", "\tkey"), 7, "tab"),
        ("kindless", config_map("x", "a").replace("kind: ConfigMap\n", ""), 1, "no kind"),
        ("misspelt-kind", config_map("x", "a").replace("ConfigMap", "Configmap"), 1, "Configmap"),
        ("misspelt", deployment("x", "x").replace("image:", "imagePullPolcy: Never\n          image:"), 18, "Polcy"),
        ("misspelt-metadata", config_map("z", "a").replace("data:\n  key", "  lables:\n    key"), 6, "lables"),
        ("misspelt-custom", format!("{chart}  valueContent: 'a: 1'\n"), 7, "valueContent"),
    ];
    let addons = mistakes.each_ref().map(|(stem, content, ..)| t.write_manifest(stem, content));
    for (addon, (stem, _, line, cause)) in addons.iter().zip(mistakes) {
        let place = format!("{}:{line}: ", t.manifest_path(stem).display());
        let message = t.wait_not_ready(addon, &place);
        assert!(message.split_once(&place).unwrap().1.contains(cause), "{message}");
        assert_eq!(t.wait_event(addon, &place).severity, "Warning");
        wait_until(&format!("{place} in the log"), || t.log().contains(&place));
    }
    assert!(["ConfigMap", "Deployment", "HelmChart"].iter().all(|kind| t.list(kind).is_empty()));
}

#[test]
fn a_misspelt_field_in_an_applied_file_is_not_dropped_silently() {
    let t = Test::shared();
    let addon = t.write_manifest("app", config_map("app", "one"));
    t.wait_ready(&addon);
    t.write_manifest("app", config_map("app", "one") + "imutable: true\n");
    t.wait_not_ready(&addon, "imutable");
}

#[test]
fn a_misspelt_kind_does_not_prune_the_object_that_was_meant() {
    let t = Test::shared();
    let addon = t.write_manifest("app", deployment("web", "a"));
    t.wait_ready(&addon);
    t.write_manifest("app", deployment("web", "a").replace("Deployment", "Deploymnet"));
    t.wait_not_ready(&addon, &format!("not pruned meanwhile: Deployment {}/web", t.ns()));
    outlast_grace(&t);
    assert!(t.exists("Deployment", "web"));
}

#[test]
fn null_fields_mean_what_they_do_to_the_server_and_cause_no_writes() {
    let t = Test::shared();
    let nulls = deployment("web", "a")
        .replace("  replicas: 0", "  replicas: 0\n  strategy: null\n  paused:")
        .replace("      labels:", "      creationTimestamp: null\n      annotations:\n      labels:")
        + "\n          env:\n          resources: ~\n          ports: [{containerPort: 80, protocol: null}]\n";
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS, labels: {a: null}}, \
        spec: {clusterIP: null, selector: null, ports: [{port: 80, nodePort: null, protocol: null}]}, status: null}";
    t.wait_ready(&t.write_manifest("app", [&nulls, &config_map("map", "a\n  other: null"), service]));
    assert_eq!(t.get("ConfigMap", "map")["data"], json!({"key": "a", "other": ""}));
    t.assert_quiet(1);
}

#[test]
fn a_bad_object_holds_up_no_other_and_is_not_pruned() {
    let t = Test::shared();
    let addon = t.write_manifest("app", [config_map("before", "one"), config_map("slip", "one")]);
    t.wait_ready(&addon);
    let slip = config_map("slip", "two").replace("kind:", "knd:");
    t.write_manifest(
        "app",
        [config_map("before", "two"), slip, config_map("Bad_Name", "two"), config_map("after", "two")],
    );
    wait_value(&t, "before", "two");
    wait_value(&t, "after", "two");
    t.wait_not_ready(&addon, "Bad_Name");
    t.wait_not_ready(&addon, "no kind");
    outlast_grace(&t);
    assert_eq!(t.get("ConfigMap", "slip")["data"]["key"], "one");
}
