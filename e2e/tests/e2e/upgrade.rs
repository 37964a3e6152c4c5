//! The quick form of hack/test-upgrade: becket starts on what an old build left in a cluster, loaded from `e2e/samples`.

#[path = "../common/takeover.rs"]
mod takeover;

use std::fs;
use std::io::Write;

use becket_e2e::*;
use flate2::Compression;
use flate2::write::GzEncoder;

use takeover::{assert_deployed, writes_since};

fn sample(t: &Test, name: &str) -> String {
    let content = fs::read_to_string(repository_root().join("e2e/samples").join(name)).unwrap();
    content.replace("$MANIFESTS", t.manifests().to_str().unwrap())
}

/// Creates the object with the status and the field managers that it had, and returns its new UID.
fn restore(t: &Test, object: &Value) -> String {
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    let (client, name) = (t.at(text(&metadata["namespace"])), text(&metadata["name"]));
    let (is_owner, mut draft) = (["HelmChart", "Addon"].contains(&kind), object.clone());
    // An owner's status names its generation, which starts at 1 and rises with each change of the spec.
    let changes = if is_owner { metadata["generation"].as_u64().unwrap() - 1 } else { 0 };
    let field = if kind == "Addon" { "checksum" } else { "version" };
    if changes > 0 {
        draft["spec"][field] = json!("draft");
    }
    client.create(draft);
    for remaining in (0..changes).rev() {
        let value = if remaining == 0 { object["spec"][field].clone() } else { json!(remaining.to_string()) };
        client.patch(kind, name, json!({"spec": {field: value}}));
    }
    if is_owner {
        let (path, status) = (format!("{}/status", client.path(kind, name)), json!({"status": object["status"]}));
        client.raw("PATCH", &path, "application/merge-patch+json", &status).unwrap();
    }
    // A list of one empty entry is how to tell the server that there are no managers.
    let managers = metadata.get("managedFields").cloned().unwrap_or(json!([{}]));
    client.patch(kind, name, json!({"metadata": {"managedFields": managers}}));
    client.uid(kind, name)
}

fn load_samples(t: &Test) {
    let objects = sample(t, "objects.jsonl");
    let objects = objects.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (records, others): (Vec<_>, Vec<_>) = objects.partition(|object| object["type"] == "becket.dev/record");
    let uids: Vec<_> = others.iter().map(|object| (text(&object["metadata"]["uid"]), restore(t, object))).collect();
    for mut secret in records {
        let record = sample(t, &format!("records/{}.json", text(&secret["metadata"]["name"])));
        // A record names its objects by UID, and the server has assigned new ones.
        let record = uids.iter().fold(record, |record, (old, new)| record.replace(old, new));
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(record.as_bytes()).unwrap();
        secret["data"]["record"] = json!(encode_base64(packed.finish().unwrap()));
        restore(t, &secret);
    }
    fs::write(t.manifests().join("settings.yaml"), sample(t, "settings.yaml")).unwrap();
}

#[test]
fn what_an_old_build_finished_is_left_alone_and_what_it_began_is_finished() {
    let t = Test::exclusive();
    load_samples(&t);
    let (client, releases) = (t.at("default"), ["at-rest", "cut-off", "pending"]);
    let passwords = releases.map(|release| client.secret_value(release, "password"));

    let mark = t.mark();
    assert_eq!(t.start(&["--once"]).wait_exit(), 0);
    let _becket = t.start(&[]);
    t.wait_passes(1);
    let mut writes = writes_since(&t, mark);
    writes.retain(|write| !write.contains("cut-off") && !write.contains("pending"));
    assert_eq!(writes, [""; 0]);

    for (release, password) in releases.iter().zip(&passwords) {
        assert_deployed(&t, &client, release, &["1 superseded", "2 deployed"], password);
        let deployment = client.get("Deployment", release);
        assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"], "goodbye");
    }
    client.delete("ConfigMap", "settings");
    client.wait_field("ConfigMap", "settings", "/data/key", "value");
}
