//! Makes `e2e/samples`, which `e2e/tests/e2e/upgrade.rs` loads. The README there describes the files.

use std::fs;
use std::io::Read;

use becket_e2e::*;
use flate2::read::GzDecoder;

use crate::OldBuild;

const KINDS: [&str; 7] =
    ["HelmChart", "Addon", "ConfigMap", "Secret", "PersistentVolumeClaim", "Service", "Deployment"];

const SETTINGS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: default}
data: {key: value}
";

#[test]
#[ignore = "rewrites e2e/samples"]
fn rewrite() {
    let t = Test::bare();
    // A record's name is derived from its owner's namespace, so the samples need one that every cluster has.
    let client = t.at("default");
    let old = OldBuild::start(&t, &[]);
    let spec = |release, greeting| match release {
        // No claim is ever bound here, so a release that waits must have none.
        "pending" => json!({"wait": true, "values": {"greeting": greeting, "replicas": 0, "storage": ""}}),
        _ => json!({"values": {"greeting": greeting, "replicas": 0}}),
    };
    for release in ["at-rest", "cut-off", "pending"] {
        client.install(release, &Chart::named("web"), spec(release, "hello"));
    }
    client.install("at-rest", &Chart::named("web"), spec("at-rest", "goodbye"));
    fs::rename(t.write("settings.new", SETTINGS), t.manifests().join("settings.yaml")).unwrap();
    t.wait_ready("addon/settings");
    old.kill_at_deployments("PATCH", 2, || {
        for release in ["cut-off", "pending"] {
            client.apply_chart(release, &Chart::named("web"), spec(release, "goodbye"));
        }
    });
    assert_eq!(client.history("at-rest"), ["1 superseded", "2 deployed"]);
    assert_eq!(client.history("cut-off"), ["1 deployed"]);
    assert_eq!(client.history("pending"), ["1 deployed", "2 pending-upgrade"]);

    let folder = repository_root().join("e2e/samples");
    let write = |name: &str, content: &str| {
        fs::write(folder.join(name), content.replace(t.manifests().to_str().unwrap(), "$MANIFESTS")).unwrap();
    };
    let _ = fs::remove_dir_all(folder.join("records"));
    fs::create_dir_all(folder.join("records")).unwrap();
    let mut lines = String::new();
    for mut object in KINDS.iter().flat_map(|kind| objects_of_becket(&t, kind)) {
        if object["type"] == "becket.dev/record" {
            let (packed, mut record) = (decode_base64(text(&object["data"]["record"].take())), String::new());
            GzDecoder::new(&*packed).read_to_string(&mut record).unwrap();
            write(&format!("records/{}.json", text(&object["metadata"]["name"])), &record);
        }
        lines += &format!("{object}\n");
    }
    write("objects.jsonl", &lines);
    write("settings.yaml", SETTINGS);
}

/// The owners, and what becket has applied or stored for them, without what another cluster must assign afresh.
fn objects_of_becket(t: &Test, kind: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    for client in [t.at("default"), t.at("kube-system")] {
        for listed in client.list(kind) {
            let labels = &listed["metadata"]["labels"];
            let is_stored = labels["owner"] == "helm" || listed["type"] == "becket.dev/record";
            if is_stored || labels.get("becket.dev/owner").is_some() || ["HelmChart", "Addon"].contains(&kind) {
                // The items of a list have no `kind`.
                let mut object = client.get(kind, text(&listed["metadata"]["name"]));
                for (parent, field) in [("metadata", "resourceVersion"), ("spec", "clusterIP"), ("spec", "clusterIPs")]
                {
                    object.get_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
                }
                objects.push(object);
            }
        }
    }
    objects
}
