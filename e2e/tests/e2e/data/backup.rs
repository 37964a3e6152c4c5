//! The commands of the guide to backup and restore, taken from its text.

use std::fs;

use super::*;

fn run_section(t: &Test, heading: &str, namespace: &str) {
    Page::read("backup.md").section(heading).replace("shop", namespace).run(t);
}

#[test]
fn a_restore_into_a_new_cluster_keeps_the_claim_the_password_and_the_history() {
    let (old, new) = (Test::exclusive(), Test::fresh());
    for t in [&old, &new] {
        let files = [helm_chart("app", &Chart::named("web"), "values: {replicas: 0}"), chart_config("port: 81")];
        t.write("manifests/app.yaml", old.fill(&files));
    }
    old.becket(&["run", "--once", "--manifests", "manifests"]).ok();
    old.annotate(CLAIM, "app", "example.test/holds", Some("the data"));

    let csi = json!({"driver": "example.test", "volumeHandle": "data"});
    let claim = json!({"namespace": old.ns(), "name": "app"});
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": csi, "claimRef": claim});
    let metadata = json!({"name": old.name("data")});
    old.create(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}));
    old.wait_field(CLAIM, "app", "/status/phase", "Bound");

    run_section(&old, "Back up", old.ns());
    fs::rename(old.dir().join("backup"), new.dir().join("backup")).unwrap();
    run_section(&new, "Restore into a new cluster", old.ns());

    let restored = new.at(old.ns());
    assert!(restored.is_ready("app"));
    assert_eq!((password(&restored), restored.history("app").len()), (password(&old), 1));
    assert_eq!(restored.get(CLAIM, "app")["metadata"]["annotations"]["example.test/holds"], "the data");
    assert_eq!(restored.get("Service", "app")["spec"]["ports"][0]["port"], 81);
}
