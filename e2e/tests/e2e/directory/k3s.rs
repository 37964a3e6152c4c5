//! becket beside a k3s server that applies the same directory. The test plays k3s, by its documented steps.

use super::*;

const DIRECTORY: &str = "rancher/k3s/server/manifests";
const ADDON: &str = "Addon.k3s.cattle.io";
const ADDON_CRD: &str = "
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: addons.k3s.cattle.io}
    spec:
      group: k3s.cattle.io
      scope: Namespaced
      names: {kind: Addon, plural: addons}
      versions:
        - name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";
const HASH: &str = "objectset.rio.cattle.io/hash";
const APPLIED: &str = "objectset.rio.cattle.io/applied";

struct K3s {
    api: Client,
    directory: PathBuf,
}

impl K3s {
    fn start(t: &Test) -> Self {
        t.apply(ADDON_CRD);
        Self { api: t.as_manager("deploy@server"), directory: t.dir().join(DIRECTORY) }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.yaml"))
    }

    fn apply(&self, file: &str) {
        self.apply_content(file, &fs::read_to_string(self.path(file)).unwrap());
    }

    /// Creates each object or patches it client-side, with k3s's marks, and then notes the checksum.
    fn apply_content(&self, file: &str, content: &str) {
        let name = file.rsplit('/').next().unwrap();
        self.apply_objects(name, content);
        self.api.apply(json!({
            "apiVersion": "k3s.cattle.io/v1",
            "kind": "Addon",
            "metadata": {"name": name, "namespace": "kube-system"},
            "spec": {"source": self.path(file), "checksum": sha256(content)},
        }));
    }

    fn apply_objects(&self, name: &str, content: &str) {
        for mut object in content.objects() {
            object["metadata"]["annotations"] = json!({
                APPLIED: encode_base64(object.to_string()),
                "objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon",
                "objectset.rio.cattle.io/owner-name": name,
                "objectset.rio.cattle.io/owner-namespace": "kube-system",
            });
            object["metadata"]["labels"] = json!({HASH: sha256(name)[..40]});
            if self.api.try_create(&object).is_err() {
                self.api.patch(text(&object["kind"]), text(&object["metadata"]["name"]), &object);
            }
        }
    }
}

#[test]
fn beside_k3s_becket_adds_repair_and_the_two_do_not_fight() {
    let t = Test::exclusive();
    let k3s = K3s::start(&t);
    save(&t, k3s.path("dns"), [deployment("dns", "dns:1"), config_map("dns", "one"), config_map("extra", "one")]);
    k3s.apply("dns");
    let before = t.get("Deployment", "dns");
    let _becket = t.start(&["--manifests", DIRECTORY]);
    t.wait_ready("addon/dns");
    assert_eq!(t.get("Deployment", "dns")["metadata"]["generation"], before["metadata"]["generation"]);

    t.patch("ConfigMap", "dns", "data: {key: edited}");
    let repaired = wait_value(&t, "dns", "one");
    assert!(
        repaired["metadata"]["labels"][HASH].is_string() && repaired["metadata"]["annotations"][APPLIED].is_string()
    );
    t.delete("Deployment", "dns");
    t.wait_recreated("Deployment", "dns", text(&before["metadata"]["uid"]));
    t.wait_object("Deployment", "dns", |live| live["metadata"]["labels"][HASH] == before["metadata"]["labels"][HASH]);

    // k3s applies a new version, and prunes.
    let content = t.fill([deployment("dns", "dns:2"), config_map("dns", "two")]);
    save(&t, k3s.path("dns"), &content);
    k3s.apply("dns");
    t.delete("ConfigMap", "extra");
    wait_until("the prune", || t.resources("addon/dns").len() == 2 && !t.exists("ConfigMap", "extra"));
    t.wait_passes(1);

    // k3s applies everything again when it restarts.
    let mark = t.mark();
    k3s.apply("dns");
    t.wait_passes(1);
    assert!(t.writes_since(mark).is_empty(), "{:#?}", t.writes_since(mark));
    assert!(t.is_ready("addon/dns"));
    assert_eq!(fs::read_dir(t.dir().join(DIRECTORY)).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(k3s.path("dns")).unwrap(), content);
}

/// RKE2 writes the charts of every CNI at each start, and then removes those that are disabled.
#[test]
fn a_file_that_the_server_has_not_applied_is_left_alone_unless_it_cannot_read_it() {
    let t = Test::exclusive();
    let k3s = K3s::start(&t);
    save(&t, k3s.path("cilium"), config_map("cilium", "one"));
    save(&t, k3s.directory.join("site.yaml.hbs"), config_map("site", "one"));
    let _becket = t.start(&["--manifests", DIRECTORY]);
    t.wait_reason("addon/cilium", "LeftToServer");
    t.wait_ready("addon/site");
    fs::remove_file(k3s.path("cilium")).unwrap();
    t.at("kube-system").wait_gone("Addon.becket.dev", "cilium");
    assert!(!t.exists("ConfigMap", "cilium"));
}

#[test]
fn what_another_server_has_upgraded_is_not_undone() {
    let t = Test::exclusive();
    let k3s = K3s::start(&t);
    save(&t, k3s.path("dns"), config_map("dns", "old"));
    k3s.apply("dns");
    let _becket = t.start(&["--manifests", DIRECTORY]);
    t.wait_ready("addon/dns");

    k3s.apply_content("dns", &t.fill(config_map("dns", "new")));
    t.wait_reason("addon/dns", "LeftToServer");
    t.assert_quiet(2);
    assert_eq!(t.get("ConfigMap", "dns")["data"]["key"], "new");

    save(&t, k3s.path("dns"), config_map("dns", "new"));
    t.wait_ready("addon/dns");
    t.patch("ConfigMap", "dns", "data: {key: edited}");
    wait_value(&t, "dns", "new");
}

#[test]
fn an_upgrade_that_another_server_has_not_finished_is_not_undone() {
    let t = Test::exclusive();
    let k3s = K3s::start(&t);
    save(&t, k3s.path("dns"), config_map("dns", "old"));
    k3s.apply("dns");
    let _becket = t.start(&["--manifests", DIRECTORY]);
    t.wait_ready("addon/dns");

    k3s.apply_objects("dns", &t.fill(config_map("dns", "new")));
    t.wait_reason("addon/dns", "LeftToServer");
    t.assert_quiet(2);
    assert_eq!(t.get("ConfigMap", "dns")["data"]["key"], "new");

    save(&t, k3s.path("dns"), config_map("dns", "new"));
    k3s.apply("dns");
    t.wait_ready("addon/dns");
    // As `kubectl rollout undo` does.
    t.patch("ConfigMap", "dns", json!({"metadata": {"annotations": {APPLIED: "older"}}, "data": {"key": "old"}}));
    wait_value(&t, "dns", "new");
}

#[test]
fn the_objects_of_a_servers_file_that_is_removed_stay_even_under_prune() {
    let t = Test::exclusive();
    let k3s = K3s::start(&t);
    for name in ["dns", "other"] {
        save(&t, k3s.path(name), config_map(name, "here"));
        k3s.apply(name);
    }
    let _becket = t.start(&["--manifests", DIRECTORY, "--prune"]);
    t.wait_ready("addon/dns");
    fs::remove_file(k3s.path("dns")).unwrap();
    t.wait_reason("addon/dns", "FileGone");
    t.wait_passes(2);
    assert!(t.exists("ConfigMap", "dns"));
}

#[test]
fn a_file_in_a_linked_folder_that_k3s_disables_is_not_applied_again() {
    let t = Test::exclusive();
    let k3s = K3s::start(&t);
    save(&t, k3s.path("other"), config_map("other", "here"));
    save(&t, t.dir().join("elsewhere/dns.yaml"), config_map("dns", "here"));
    std::os::unix::fs::symlink(t.dir().join("elsewhere"), k3s.directory.join("linked")).unwrap();
    k3s.apply("linked/dns");
    let _becket = t.start(&["--manifests", DIRECTORY]);
    t.wait_ready("addon/linked.dns");

    k3s.api.delete("ConfigMap", "dns");
    k3s.api.at("kube-system").delete(ADDON, "dns");
    t.wait_reason("addon/linked.dns", "LeftToServer");
    t.wait_passes(2);
    assert!(!t.exists("ConfigMap", "dns"));
}

#[test]
fn a_chart_that_k3s_disables_is_uninstalled_though_this_server_still_has_its_file() {
    let t = Test::exclusive();
    let k3s = K3s::start(&t);
    save(&t, k3s.path("traefik"), helm_chart("traefik", &Chart::named("values"), ""));
    k3s.apply("traefik");
    let _becket = t.start(&["--manifests", DIRECTORY]);
    t.wait_ready("addon/traefik");
    t.wait_ready("traefik");

    k3s.api.delete("HelmChart", "traefik");
    k3s.api.at("kube-system").delete(ADDON, "traefik");
    t.wait_gone("HelmChart", "traefik");
    t.wait_reason("addon/traefik", "LeftToServer");
    assert!(!t.exists("ConfigMap", "traefik") && t.history("traefik").is_empty());
}

/// The directory is reached by another path, as in a pod, so only the objects' marks tell that k3s applies it.
#[test]
fn what_k3s_disables_stays_removed() {
    let t = Test::exclusive();
    let k3s = K3s { directory: t.manifests(), ..K3s::start(&t) };
    for name in ["traefik", "dns", "by-hand", "metrics/server"] {
        save(&t, k3s.path(name), config_map(&name.replace('/', "-"), "here"));
        k3s.apply(name);
    }
    let mut becket = t.start(&[]);
    for addon in ["addon/traefik", "addon/by-hand", "addon/metrics.server"] {
        t.wait_ready(addon);
    }

    // k3s deletes the objects first, which for a moment looks like drift. A user's removal leaves k3s's Addon.
    for name in ["by-hand", "traefik"] {
        k3s.api.delete("ConfigMap", name);
        t.wait_exists("ConfigMap", name);
        fs::remove_file(k3s.path(name)).unwrap();
    }
    k3s.api.at("kube-system").delete(ADDON, "traefik");
    t.wait_gone("ConfigMap", "traefik");
    t.wait_reason("addon/by-hand", "FileGone");

    // becket restarts with k3s, which leaves the folder of a disabled add-on empty.
    becket.kill();
    k3s.api.delete("ConfigMap", "metrics-server");
    fs::remove_file(k3s.path("metrics/server")).unwrap();
    becket.restart();
    t.at("kube-system").wait_gone("Addon", "metrics.server");
    let names: Vec<_> = t.list("ConfigMap").iter().map(|map| text(&map["metadata"]["name"]).to_owned()).collect();
    assert_eq!(names, ["by-hand", "dns"]);
}
