//! Where manifests and charts come from: git, OCI, vendor stores and mirrors, with signatures and SOPS.

mod air_gaps;
mod fleet;
mod git;
mod git_access;
mod guides;
mod oci;
mod signatures;
mod sops;

use std::fs;

use becket_e2e::*;

fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  namespace: $NS\ndata:\n  key: {value}\n")
}

#[track_caller]
fn wait_value(t: &Test, config_map: &str, value: &str) {
    t.wait_field("ConfigMap", config_map, "/data/key", value);
}

/// A repository whose folder `site` has the ConfigMaps `a` and `b`, with the value `one`.
fn repository(t: &Test) -> Repository {
    let repository = Repository::new(t, "repo");
    repository.write("site/a.yaml", config_map("a", "one")).write("site/b.yaml", config_map("b", "one"));
    repository
}

/// Would change `a` and prune `b`.
fn stage_change(repository: &Repository) -> &Repository {
    fs::remove_file(repository.path().join("site/b.yaml")).unwrap();
    repository.write("site/a.yaml", config_map("a", "two"))
}

/// Starts an operator that prunes and polls each second.
fn follow(t: &Test, url: &str, flags: &[&str]) -> Becket {
    t.start(&[&["--manifests", url, "--prune", "--poll=1s", "--cache-dir=cache"], flags].concat())
}

#[track_caller]
fn wait_applied(t: &Test) {
    ["addon/a", "addon/b"].iter().for_each(|addon| drop(t.wait_ready(addon)));
}

/// Waits until the source's row in `becket status` has this in its message, and returns the row.
#[track_caller]
fn wait_source(t: &Test, needle: &str) -> Value {
    eventually(&format!("{needle:?} in the source's status"), || {
        let rows = t.becket(&["status", "-o", "json"]).json();
        let row = items(&rows).iter().find(|row| row["kind"] == "Source").cloned().unwrap_or_default();
        if text(&row["message"]).contains(needle) { Ok(row) } else { Err(row.to_string()) }
    })
}

/// For a `stage_change` that must not get through: the status says why, nothing changes, and repair goes on.
#[track_caller]
fn assert_held(t: &Test, cause: &str) {
    // A cause such as 503 may also stand in the commit of a source that has not failed yet.
    wait_until("the source to fail", || wait_source(t, cause)["ready"] == false);
    t.patch("ConfigMap", "a", json!({"data": {"key": "edited"}}));
    wait_value(t, "a", "one");
    t.wait_passes(1);
    assert!(t.exists("ConfigMap", "b"));
    assert_eq!(t.get("ConfigMap", "a")["data"]["key"], "one");
}

#[track_caller]
fn wait_changed(t: &Test) {
    wait_value(t, "a", "two");
    t.wait_gone("ConfigMap", "b");
}

/// `becket render` of a URL: what it prints, or why it fails.
fn render(t: &Test, url: &str, flags: &[&str]) -> Result<String, String> {
    let output = t.becket(&[&["render", "--manifests", url], flags].concat());
    if output.code == 0 { Ok(output.stdout) } else { Err(output.stderr) }
}

/// Makes the files `NAME` and `NAME.pub`, and returns the public key.
fn ssh_key(t: &Test, name: &str, kind: &str, passphrase: &str) -> String {
    Output::of(t.command("ssh-keygen").args(["-q", "-t", kind, "-a", "1", "-N", passphrase, "-f", name])).ok();
    fs::read_to_string(t.dir().join(format!("{name}.pub"))).unwrap()
}

/// Signs with the key `NAME.key`, and asks no public service.
fn sign(t: &Test, cosign: &str, key: &str, reference: &str) {
    let offline = if cosign == "cosign3" { "--use-signing-config=false" } else { "" };
    t.tool(&format!("{cosign} sign --yes --key {key}.key --tlog-upload=false {offline} {reference}"));
}

/// The ServiceAccount `tenant`, which may do anything in the test's namespace.
fn add_tenant(t: &Test) {
    t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tenant"}}));
    Output::of(
        t.command("kubectl")
            .args(["-n", t.ns(), "create", "rolebinding", "tenant", "--clusterrole=cluster-admin"])
            .arg(format!("--serviceaccount={}:tenant", t.ns())),
    )
    .ok();
}

/// Makes the key pairs `right` and `wrong`.
fn cosign_keys(t: &Test) {
    ["right", "wrong"]
        .iter()
        .for_each(|key| drop(t.tool(&format!("cosign2 generate-key-pair --output-key-prefix {key}"))));
}

/// Pushes the repository's folder `site` as oras does, and returns the digest.
fn push(t: &Test, reference: &str) -> String {
    let mut oras = t.command("oras");
    oras.current_dir(t.dir().join("repo")).args(["push", "--plain-http", "--format=json", reference, "site"]);
    text(&Output::of(&mut oras).json()["digest"]).to_owned()
}
