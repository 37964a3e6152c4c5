//! The tutorial and the guides, as they are written.

use super::*;

const REPO: &str = "https://charts.example.com";
const DATA: [(&str, &str); 2] = [("PersistentVolumeClaim", "web"), ("Secret", "web")];

/// The guides start in a checkout.
fn copy_checkout(t: &Test, folders: &[&str]) {
    folders.iter().for_each(|folder| drop(t.tool(&format!("cp -r {} .", repository_root().join(folder).display()))));
}

#[test]
fn the_tutorial_installs_repairs_upgrades_and_keeps_the_claim() {
    let t = Test::fresh();
    // As on k3s.
    t.create(
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.test/local,
          volumeBindingMode: WaitForFirstConsumer,
          metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}",
    );
    copy_checkout(&t, &["testcharts"]);
    Page::read("tutorial.md").run(&t);
    let default = t.at("default");
    default.wait_gone("PersistentVolumeClaim", "web");
    assert!(!default.exists("Deployment", "web") && !default.exists("Secret", "web"));
}

#[test]
fn the_guide_to_pull_requests_finds_the_mistake_and_foretells_the_change() {
    let t = Test::shared();
    copy_checkout(&t, &["testcharts"]);
    assert_has(&Page::read("pull-requests.md").run(&t), &["did you mean greeting?", "Retained: 1"]);
}

#[test]
fn the_guide_to_secrets_deploys_a_password_and_rotates_the_key() {
    let t = Test::exclusive();
    copy_checkout(&t, &["testcharts"]);
    let look = "kubectl get deployment web --output yaml >\"$HOME/deployed\"; echo '# Removed.'";
    assert!(!Page::read("secrets.md").replace("echo '# Removed.'", look).run(&t).contains("correct-horse"));
    assert_has(&t.tool("cat deployed"), &["correct-horse"]);
    assert!(!t.at("default").exists("HelmChart", "web"));
}

#[test]
fn the_guide_from_helm_takes_the_release_over_and_gives_it_back() {
    let (t, server, chart) = (Test::exclusive(), Server::http(), Chart::named("web"));
    Output::of(t.command("helm3").args(["install", "web", &t.save(&chart), "--set=replicas=2"])).ok();
    let (default, guide) = (t.at("default"), Page::read("migration-helm.md").replace(REPO, &server.publish(&[&chart])));
    let before = (default.uids(&DATA), default.secret_value("web", "password"));
    guide.run(&t);
    assert_eq!((default.uids(&DATA), default.secret_value("web", "password")), before);
    assert_eq!(default.history("web"), ["1 deployed"]);
    assert!(!default.exists("HelmChart", "web"));
}

/// Flux does not run. Its resources exist, and helm has made the releases as Flux's library would.
#[test]
fn the_guide_from_flux_takes_over_also_a_release_that_is_stored_elsewhere() {
    let (t, server, chart) = (Test::fresh(), Server::http(), Chart::named("web"));
    for namespace in ["flux-system", "apps"] {
        t.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
    }
    for (group, kind, namespace, name) in
        [("helm", "HelmRelease", "apps", "web"), ("kustomize", "Kustomization", "flux-system", "flux-system")]
    {
        let (group, plural) = (format!("{group}.toolkit.fluxcd.io"), format!("{}s", kind.to_lowercase()));
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
        t.create(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions},
        }));
        let (api_version, metadata) = (format!("{group}/v1"), json!({"name": name, "namespace": namespace}));
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        eventually(kind, || t.try_create(&object).map_err(|error| error.to_string()));
    }
    let (apps, stored) = (t.at("apps"), "sh.helm.release.v1.web.v1");
    Output::of(t.command("helm3").args(["install", "web", &t.save(&chart), "--namespace=apps"])).ok();
    let mut secret = apps.get("Secret", stored);
    secret["metadata"] = json!({"name": stored, "namespace": "flux-system", "labels": secret["metadata"]["labels"]});
    t.create(secret);
    apps.delete("Secret", stored);

    let before = (apps.uids(&DATA), apps.secret_value("web", "password"));
    Page::read("migration-flux.md").replace(REPO, &server.publish(&[&chart])).run(&t);
    assert_eq!((apps.uids(&DATA), apps.secret_value("web", "password")), before);
    assert!(apps.exists("Deployment", "web") && !apps.exists("HelmChart", "web") && !apps.exists("HelmRelease", "web"));
}

/// The pod itself is tested in `install`.
#[test]
fn the_guides_install_upgrade_and_remove_becket_and_every_release_stays() {
    let t = Test::fresh();
    copy_checkout(&t, &["charts", "deploy"]);
    let default = t.at("default");
    t.write("manifests/web.yaml", helm_chart("web", &Chart::named("web"), "").to_yaml().replace("$NS", "default"));
    t.becket(&["run", "--once", "--manifests=manifests"]).ok();
    let before = default.uids(&DATA);
    Page::read("install.md").section("In a cluster, with helm").run(&t);
    Page::read("upgrade.md").run(&t);
    assert_eq!((default.uids(&DATA), default.history("web")), (before, vec!["1 deployed".into()]));
    assert!(t.at("kube-system").list("Secret").is_empty());

    Page::read("install.md").section("In a cluster, with one manifest").run(&t);
    assert!(t.at("kube-system").exists("Deployment", "becket"));
}

#[test]
fn the_guide_to_notifications_reports_a_failure_to_its_receiver() {
    let (t, server) = (Test::exclusive(), Server::http());
    server.respond("/becket", Response::ok(""));
    Page::read("notifications.md").replace("https://hooks.example.com", &server.url("")).run(&t);
    let sent: Value = serde_json::from_slice(&server.requests()[0].body).unwrap();
    let documented: Value = serde_json::from_str(&Page::read("notifications.md").blocks("json").concat()).unwrap();
    for field in ["type", "source", "subject", "data"] {
        assert_eq!(sent[field], documented[field]);
    }
}

#[test]
fn the_first_commands_of_troubleshooting_lead_to_the_cause() {
    let t = Test::exclusive();
    let _operator = t.start(&[]);
    let spec = "valuesSecrets: [{name: login, keys: [values.yaml]}]";
    t.at("default").apply_chart("web", &Chart::named("web"), spec);
    t.at("default").wait_reason("web", "ValuesUnavailable");
    assert_has(&Page::read("troubleshooting.md").run(&t), &["Secret default/login does not exist"]);
}

#[test]
#[should_panic = "The page expects"]
fn a_page_whose_output_is_wrong_fails() {
    let t = Test::shared();
    copy_checkout(&t, &["testcharts"]);
    Page::read("pull-requests.md").replace("Errors: 1.", "Errors: 0.").run(&t);
}
