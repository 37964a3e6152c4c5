//! What makes a file apply again.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::*;

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn set_time(path: &Path, time: SystemTime) {
    File::open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn new_content_under_the_same_time_and_size_is_applied_and_a_touch_is_not() {
    let t = Test::shared();
    let (path, addon) = (t.manifest_path("dns"), format!("addon/{}", t.name("dns")));
    for image in ["dns:1", "dns:2"] {
        save(&t, &path, deployment("dns", image));
        set_time(&path, UNIX_EPOCH);
        t.wait_field("Deployment", "dns", IMAGE, image);
        let spec = json!({"source": path, "checksum": sha256(fs::read(&path).unwrap())});
        t.at("kube-system").wait_field("Addon", &t.name("dns"), "/spec", spec);
    }
    t.wait_ready(&addon);
    assert_eq!(t.resources(&addon), ["Deployment/dns"]);

    t.wait_passes(1);
    let mark = t.mark();
    set_time(&path, SystemTime::now());
    t.wait_passes(1);
    assert!(t.writes_since(mark).is_empty(), "{:#?}", t.writes_since(mark));
}

/// Of two writes to a mapped page, the second moves no time and sends no notification.
#[test]
fn a_change_that_leaves_no_trace_is_found_by_the_period() {
    let t = Test::shared();
    let path = t.manifest_path("quiet");
    save(&t, &path, config_map("quiet", "aaa"));
    wait_value(&t, "quiet", "aaa");
    let script = "import mmap, os, sys\n\
                  page = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)\n\
                  for line in sys.stdin.buffer: page[-4:] = line";
    let mut writer = t.command("python3").args(["-c", script]).arg(&path).stdin(Stdio::piped()).spawn().unwrap();
    let mut write = |value| {
        writeln!(writer.stdin.as_mut().unwrap(), "{value}").unwrap();
        wait_value(&t, "quiet", value);
    };
    write("bbb");
    // A file is read at every scan until its times are two seconds old.
    std::thread::sleep(Duration::from_secs(3));
    t.wait_passes(2);
    write("ccc");
    assert!(writer.wait().unwrap().success());
}

#[test]
fn a_local_chart_that_changes_under_the_same_version_is_upgraded() {
    let t = Test::shared();
    let chart = |value| Chart::new("app").template("map.yaml", t.fill(config_map("app", value)));
    chart("first").write_to(&folder(&t).join("charts/app"));
    let helm_chart = "
        apiVersion: helm.cattle.io/v1
        kind: HelmChart
        metadata: {name: app, namespace: $NS}
        spec: {chart: ./charts/app}
    ";
    save(&t, folder(&t).join("app.yaml"), helm_chart);
    wait_value(&t, "app", "first");
    t.wait_ready("app");

    fs::rename(
        t.write("map.yaml", t.fill(config_map("app", "second"))),
        folder(&t).join("charts/app/templates/map.yaml"),
    )
    .unwrap();
    wait_value(&t, "app", "second");
    t.wait_history("app", &["1 superseded", "2 deployed"]);
}

/// With a period of an hour, only a notification or a poll can explain each step.
#[test]
fn a_changed_cluster_value_applies_what_uses_it_and_nothing_else() {
    let t = Test::exclusive();
    let hostile = "a \"b\" 'c'\nkind: Secret # {{d}}\n";
    let site = t.write("site.yaml", json!({"network": {"image": "cni:1"}, "motto": hostile}).to_string());
    let node = t.write("node.yaml", "{}");
    save(&t, t.manifests().join("cni.yaml.hbs"), deployment("cni", "{{network.image}}"));
    let facts = config_map("facts", "{{cluster.nodeName}} {{cluster.kubeVersion}}");
    save(&t, t.manifests().join("rest.yaml.hbs"), [config_map("motto", "{{motto}}"), facts]);
    let _becket =
        t.start(&["--resync=1h", "--node-name=server-1", "--cluster-values", &site, "--cluster-values", &node]);
    t.wait_ready("addon/cni");
    t.wait_ready("addon/rest");
    wait_value(&t, "motto", hostile);
    wait_value(&t, "facts", &format!("server-1 {}", text(&t.raw_get("/version").unwrap()["gitVersion"])));

    let mark = t.mark();
    t.write("node.yaml", "network: {image: 'cni:2'}");
    t.wait_field("Deployment", "cni", IMAGE, "cni:2");

    save(&t, t.manifests().join("new/folder/late.yaml.hbs"), config_map("late", "{{network.mtu}}"));
    t.wait_not_ready("addon/new.folder.late", "late.yaml.hbs:7: the cluster values have no network.mtu");
    assert_eq!(writes_to_objects(&t, mark), ["patch deployments/cni"]);

    t.write("node.yaml", "network: {image: 'cni:2', mtu: jumbo}");
    wait_value(&t, "late", "jumbo");
}

/// A write through another hard link tells the file's directory nothing, as on NFS.
#[test]
fn a_change_that_sends_no_notification_is_found_by_polling() {
    let t = Test::exclusive();
    let outside = t.write("outside.yaml", t.fill(config_map("app", "first")));
    fs::hard_link(&outside, t.manifest_path("app")).unwrap();
    let _becket = t.start(&["--resync=1h"]);
    wait_value(&t, "app", "first");
    save(&t, outside, config_map("app", "other"));
    wait_value(&t, "app", "other");
}
