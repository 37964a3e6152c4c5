//! The manifests directory as the source of truth.

mod conventions;
mod faults;
mod k3s;
mod links;
mod pruning;
mod random;
mod refused;
mod servers;
mod triggers;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use becket_e2e::*;

fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  namespace: $NS\ndata:\n  key: {value}\n")
}

fn deployment(name: &str, image: &str) -> String {
    dedent(&format!(
        "
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: {name}
          namespace: $NS
        spec:
          replicas: 0
          selector:
            matchLabels:
              app: {name}
          template:
            metadata:
              labels:
                app: {name}
            spec:
              containers:
                - name: main
                  image: {image}
        "
    ))
}

/// A folder of the manifests directory that is this test's alone.
fn folder(t: &Test) -> PathBuf {
    t.manifests().join(t.ns())
}

/// Writes in place, as most programs do.
fn save(t: &Test, path: impl AsRef<Path>, content: impl Document) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, t.fill(content)).unwrap();
}

/// Creates or retargets a link in one step.
fn link(t: &Test, path: impl AsRef<Path>, target: impl AsRef<Path>) {
    let new = t.dir().join("link.new");
    symlink(target, &new).unwrap();
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::rename(new, path).unwrap();
}

/// The Addon whose source is `path`, as an owner.
#[track_caller]
fn addon_of(t: &Test, path: impl AsRef<Path>) -> String {
    let path = path.as_ref().to_str().unwrap();
    wait_for(&format!("the Addon of {path}"), || {
        let addon = t.at("kube-system").list("Addon").into_iter().find(|addon| addon["spec"]["source"] == path)?;
        Some(format!("addon/{}", text(&addon["metadata"]["name"])))
    })
}

#[track_caller]
fn wait_value(t: &Test, config_map: &str, value: &str) -> Value {
    t.wait_field("ConfigMap", config_map, "/data/key", value)
}

/// Long enough for a prune that was going to happen: the grace period is one pass.
#[track_caller]
fn outlast_grace(t: &Test) {
    t.wait_passes(2);
}

/// becket's writes to the test's namespace, as `VERB RESOURCE/NAME`.
fn writes_to_objects(t: &Test, since: Mark) -> Vec<String> {
    let writes = t.writes_since(since).into_iter().filter(|w| w.namespace == t.ns() && w.resource != "events");
    writes.map(|write| format!("{} {}/{}", write.verb, write.resource, write.name)).collect()
}

#[track_caller]
fn assert_no_deletes(t: &Test, since: Mark) {
    let writes = writes_to_objects(t, since);
    assert!(!writes.iter().any(|write| write.starts_with("delete")), "{writes:#?}");
}
