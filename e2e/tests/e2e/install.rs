//! becket's own chart, manifest, image and OLM permissions.

use std::fs;
use std::os::unix::fs::symlink;

use becket_e2e::*;

fn path(relative: &str) -> String {
    repository_root().join(relative).display().to_string()
}

fn read(relative: &str) -> String {
    fs::read_to_string(path(relative)).unwrap()
}

fn on_loopback() -> Value {
    json!({"listen": {"address": "127.0.0.1", "port": Pod::free_port()}})
}

/// Installs the HelmChart `web`, and undoes a delete and an edit that no patch can repair.
#[track_caller]
fn assert_does_the_main_job(t: &Test) {
    t.wait_ready("web");
    let kept = t.uids(&[("PersistentVolumeClaim", "web"), ("Secret", "web")]);
    let uid = t.uid("Service", "web");
    t.delete("Service", "web");
    t.wait_recreated("Service", "web", &uid);
    t.patch("Service", "web", "[{op: replace, path: /spec/ports/0/port, value: 81}]");
    t.wait_field("Service", "web", "/spec/ports/0/port", 80);
    t.wait_ready("web");
    assert_eq!(t.uids(&[("PersistentVolumeClaim", "web"), ("Secret", "web")]), kept);
    assert_eq!(t.helm3().json("status web")["info"]["status"], "deployed");
}

#[track_caller]
fn validate(t: &Test, objects: impl Document) -> Output {
    let create = ["create", "--dry-run=server", "--validate=strict", "--filename"];
    Output::of(t.command("kubectl").args(create).arg(t.write("objects.yaml", objects.to_yaml())))
}

#[test]
fn installed_by_helm_becket_works_upgrades_itself_and_leaves_every_release_when_it_goes() {
    let t = Test::bare();
    let config_map = |name, key: &str, content| {
        t.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {key: content}}));
    };
    config_map("apps", "web.yaml.hbs", t.fill(helm_chart("web", &Chart::named("web"), "set: {greeting: '{{hi}}'}")));
    config_map("site", "site.yaml", "hi: ahoy".to_owned());
    let mut values = on_loopback();
    values["manifests"] = json!({"configMaps": ["apps"]});
    values["clusterValues"] = json!([{"configMap": "site", "key": "site.yaml"}]);
    t.helm4().run(&format!("package {}", path("charts/becket")));
    let archive = format!("becket-{}.tgz", env!("CARGO_PKG_VERSION"));
    t.helm4().run(&format!("install becket {archive} --values {}", t.write("values.json", values.to_string())));

    let pod = Pod::run(&t, "becket");
    wait_until("the probes to pass", || pod.passes("livenessProbe") && pod.passes("readinessProbe"));
    assert_does_the_main_job(&t);
    assert_eq!(t.helm4().json("get values web"), json!({"greeting": "ahoy"}));

    let content = encode_base64(fs::read(t.dir().join(archive)).unwrap());
    t.apply_spec("becket", json!({"chartContent": content, "values": values}));
    t.wait_ready("becket");
    assert_eq!(t.history("becket"), ["1 deployed"]);
    t.patch("HelmChart", "becket", "spec: {values: {logFormat: json}}");
    t.wait_history("becket", &["1 superseded", "2 deployed"]);
    pod.stop();
    let pod = Pod::run(&t, "becket");
    pod.becket.wait_log("\"level\":");
    t.delete("Service", "web");
    t.wait_exists("Service", "web");

    let running = [("Deployment", "web"), ("Service", "web"), ("PersistentVolumeClaim", "web"), ("Secret", "web")];
    let (uids, history) = (t.uids(&running), t.history("web"));
    t.uninstall("becket");
    t.helm4().run("uninstall becket");
    pod.stop();
    assert!(!t.exists("Deployment", "becket") && t.is_ready("web"));

    t.becket(&["uninstall", "--yes"]).ok();
    t.uninstall("web");
    Page::read("upgrade.md").section("Delete the Helm CRDs").run(&t);
    assert!(t.at("kube-system").list("Secret").is_empty());
    assert_eq!((t.uids(&running), t.history("web")), (uids, history));
    t.helm3().run("uninstall web");
}

#[test]
fn the_presets_read_k3ss_directory_through_links_into_the_nix_store_before_any_network() {
    let t = Test::exclusive();
    let server = Output::of(t.command("kubectl").args(["config", "view", "--output=json"])).json();
    let port = text(&server["clusters"][0]["cluster"]["server"]).rsplit(':').next().unwrap();
    let presets = ["k3s", "nixos", "bootstrap"].map(|name| path(&format!("charts/becket/presets/{name}.yaml")));
    let (chart, values) = (path("charts/becket"), t.write("values.json", on_loopback().to_string()));
    let files = presets.join(",");
    t.helm3().run(&format!("install becket {chart} --values {files},{values} --set bootstrap.apiPort={port}"));
    assert_eq!(t.get("Deployment", "becket")["spec"]["template"]["spec"]["hostNetwork"], true);

    let pod = Pod::run(&t, "becket");
    let map = t.fill("{apiVersion: v1, kind: ConfigMap, metadata: {name: from-nix, namespace: $NS}}");
    fs::write(pod.root.join("nix/store/hash-app.yaml"), map).unwrap();
    symlink("/nix/store/hash-app.yaml", pod.root.join("var/lib/rancher/k3s/server/manifests/app.yaml")).unwrap();
    t.wait_ready("addon/app");
    assert!(t.exists("ConfigMap", "from-nix"));
}

/// The Pod of the chart's Deployment under these presets.
fn pod_spec(t: &Test, presets: &[&str]) -> Value {
    let chart = path("charts/becket");
    let values: String = presets.iter().map(|name| format!(" --values {chart}/presets/{name}.yaml")).collect();
    let objects = t.helm4().run(&format!("template becket {chart}{values}")).objects();
    objects.into_iter().find(|object| object["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"].take()
}

#[test]
fn each_preset_that_needs_a_server_tolerates_a_servers_taints() {
    let t = Test::shared();
    for presets in [&["k3s"][..], &["k3s", "rke2"], &["bootstrap"]] {
        let pod = pod_spec(&t, presets);
        for taint in ["node-role.kubernetes.io/etcd", "node-role.kubernetes.io/control-plane", "CriticalAddonsOnly"] {
            let toleration = json!({"key": taint, "operator": "Exists"});
            assert!(items(&pod["tolerations"]).contains(&toleration), "{presets:?} does not tolerate {taint}");
        }
    }
}

/// The kubelet probes a Pod's first address, which may be of either family.
#[test]
fn the_charts_address_for_probes_answers_over_ipv4_and_ipv6() {
    let (t, port) = (Test::bare(), Pod::free_port());
    let pod = pod_spec(&t, &[]);
    let listen = items(&pod["containers"][0]["args"]).iter().map(text).find(|flag| flag.starts_with("--listen"));
    let _becket = t.start(&[&listen.unwrap().replace("9753", &port.to_string())]);
    let client = reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
    for host in ["127.0.0.1", "[::1]"] {
        let probe = || client.get(format!("http://{host}:{port}/healthz")).send();
        wait_until(&format!("an answer at {host}"), || probe().is_ok_and(|answer| answer.status().is_success()));
    }
}

/// The test plays OLM, which makes an account, a role and a Deployment from the ClusterServiceVersion.
#[test]
fn the_olm_bundles_deployment_and_permissions_do_the_main_job() {
    let t = Test::bare();
    let mut install = Value::Null;
    for entry in fs::read_dir(path("deploy/olm/bundle/manifests")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        let mut object = text.replace("[::]:9753", &format!("127.0.0.1:{}", Pod::free_port())).object();
        if object["kind"] == "ClusterServiceVersion" {
            install = object["spec"]["install"]["spec"].take();
        } else {
            // OLM v1 installs a bundle through Helm, which overwrites this label.
            object["metadata"]["labels"]["app.kubernetes.io/managed-by"] = json!("Helm");
            t.create(object);
        }
    }
    let (permissions, deployment) = (&install["clusterPermissions"][0], &install["deployments"][0]);
    let (account, rbac) = (json!({"name": permissions["serviceAccountName"]}), "rbac.authorization.k8s.io/v1");
    t.create([
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}),
        json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": account, "rules": permissions["rules"]}),
        json!({
            "apiVersion": rbac,
            "kind": "ClusterRoleBinding",
            "metadata": account,
            "roleRef": {"kind": "ClusterRole", "name": account["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": account["name"], "namespace": "$NS"}],
        }),
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": deployment["name"]},
            "spec": deployment["spec"],
        }),
    ]);
    let _pod = Pod::run(&t, text(&deployment["name"]));
    t.apply_chart("web", &Chart::named("web"), "");
    assert_does_the_main_job(&t);

    validate(&t, read("deploy/olm/examples.yaml").replace("name: web", "name: example")).ok();
}

#[test]
fn install_yaml_is_current_holds_no_crd_and_meets_the_restricted_pod_standard() {
    let t = Test::shared();
    let manifest = read("deploy/install.yaml");
    let generated = Output::of(t.command(&path("hack/generate")).arg("--print")).ok();
    assert!(generated == manifest, "deploy/install.yaml is stale: run hack/generate");
    let objects = manifest.objects();
    let kinds: Vec<_> = objects.iter().map(|object| text(&object["kind"])).collect();
    assert_eq!(kinds, ["ServiceAccount", "ClusterRoleBinding", "Deployment"]);

    t.patch("Namespace", t.ns(), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}");
    t.wait_ready(&t.write_manifest("install", manifest.replace("kube-system", "$NS")));
    t.wait_field("Deployment", "becket", "/status/availableReplicas", 1);
}

#[test]
fn the_chart_refuses_mistyped_values_and_every_option_renders_alike_in_becket_and_helm() {
    let t = Test::shared();
    let chart = path("charts/becket");
    for mistake in ["replicaz=2", "resync=soon", "manifests.hostPaths={relative}", "clusterValues[0].key=a"] {
        let refusal = t.helm4().try_run(&format!("template becket {chart} --set {mistake}")).stderr;
        assert!(refusal.contains("schema"), "{mistake}: {refusal}");
    }

    let labelled = json!({"enabled": true, "labels": {"release": "prometheus"}});
    let everything = json!({
        "image": {"digest": format!("sha256:{}", sha256(""))},
        "imagePullSecrets": [{"name": "registry"}],
        "clusterValues": [{"secret": "site", "key": "a.yaml"}],
        "prune": true, "takeOver": true, "disable": ["traefik"], "extraArgs": ["--no-reinstall"],
        "env": [{"name": "NO_PROXY", "value": "*"}],
        "podLabels": {"team": "a"}, "podAnnotations": {"note": "a: b"},
        "serviceMonitor": labelled, "prometheusRule": labelled, "dashboard": labelled,
    });
    let values = t.write("values.json", everything.to_string());
    let command = format!("template edge {chart} -n {} -f {chart}/presets/rke2.yaml -f {values}", t.ns());
    let rendered = t.helm4().run(&command);
    assert_eq!(t.becket(&command.split(' ').collect::<Vec<_>>()).ok(), rendered);

    let (monitoring, built_in): (Vec<_>, Vec<_>) =
        rendered.objects().into_iter().partition(|object| object["apiVersion"] == "monitoring.coreos.com/v1");
    validate(&t, &built_in[..]).ok();
    let of_kind = |kind: &str| monitoring.iter().chain(&built_in).find(|object| object["kind"] == kind).unwrap();
    assert_eq!(of_kind("PrometheusRule")["spec"], read("charts/becket/files/alerts.yaml").object());
    assert_eq!(of_kind("ConfigMap")["data"]["becket.json"], read("charts/becket/files/dashboard.json"));
    let (monitor, service) = (&of_kind("ServiceMonitor")["spec"], of_kind("Service"));
    assert_eq!(monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    let mut wanted = monitor["selector"]["matchLabels"].as_object().unwrap().iter();
    assert!(wanted.all(|(label, value)| service["metadata"]["labels"][label] == *value));
}
