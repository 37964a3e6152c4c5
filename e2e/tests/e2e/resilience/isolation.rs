//! A chart, a repository or a connection that is bad harms nobody else.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use becket_e2e::*;

/// More than becket has permits for.
const MANY: usize = 20;

/// One ConfigMap named for the release. `before` runs first, and `data` is its data.
fn config_map(before: &str, data: &str) -> Chart {
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}";
    Chart::new("c").template("c.yaml", format!("{before}\n{head}\ndata: {data}\n"))
}

fn small() -> Chart {
    config_map("", "{a: b}")
}

/// A chart whose archive is about this large. The bulk is in a subchart, which Helm does not store.
fn heavy(mebibytes: usize) -> Chart {
    let mut state = 1_u64;
    let noise = std::iter::repeat_with(|| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    });
    let noise: Vec<_> = noise.take(1 << 20).collect();
    let chart = small().file("charts/bulk/Chart.yaml", "{apiVersion: v2, name: bulk, version: 1.0.0}");
    (0..mebibytes).fold(chart, |chart, number| chart.file(&format!("charts/bulk/{number}"), noise.clone()))
}

fn assert_repairs(t: &Test, name: &str) {
    let uid = t.uid("ConfigMap", name);
    t.delete("ConfigMap", name);
    t.wait_recreated("ConfigMap", name, &uid);
}

#[test]
fn what_cannot_fit_in_the_memory_budget_fails_alone() {
    let (t, server) = (Test::exclusive(), Server::http());
    let _becket = t.start(&["--memory-budget", "16Mi"]);
    let bulk = t.namespace("bulk");
    for name in ["a", "b", "c"] {
        bulk.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "x".repeat(700_000)}}));
    }
    let repeated = format!("[{}]", ["*a"; 100].join(","));
    let charts = [
        ("string", config_map(r#"{{ $_ := repeat 9000000 "x" }}"#, "{}")),
        // This would fit in Helm's Secret, and in the budget, but its upgrade would not.
        ("output", config_map("", r#"{a: {{ repeat 1200000 "x" }} }"#)),
        ("aliases", config_map("", &format!(r#"{{a: &a {{{{ repeat 100000 "x" }}}}, b: {repeated} }}"#))),
        ("swallowed", config_map(r#"{{ $_ := printf "a: [%s]" (repeat 300000 "1,") | fromYaml }}"#, "{}")),
        ("lookup", config_map(&format!(r#"{{{{ $_ := lookup "v1" "ConfigMap" "{}" "" }}}}"#, bulk.ns()), "{}")),
        ("files", small().file("zeros", vec![0; 3 << 20])),
        ("unpacked", (0..4).fold(small(), |chart, number| chart.file(&format!("charts/_{number}"), vec![0; 4 << 20]))),
    ];
    charts.iter().for_each(|(name, chart)| _ = t.apply_chart(name, chart, json!({})));
    t.apply_spec("archive", json!({"chart": server.serve_chart(&heavy(7))}));
    t.install("small", &small(), json!({}));
    for name in charts.iter().map(|(name, _)| *name).chain(["archive"]) {
        let message = t.wait_reason(name, "TooLarge");
        assert!(message.contains("--memory-budget"), "{name}: {message}");
        assert!(!t.exists("ConfigMap", name));
    }
    assert_repairs(&t, "small");
    t.install("output", &small(), json!({}));
}

const SLOW_LOOKUP: &str = r#"{{ $_ := lookup "v1" "ConfigMap" .Release.Namespace "slow" }}"#;

/// Keeps the answer to `SLOW_LOOKUP` back until the proxy gets another rule. The flag says that one is waiting.
fn hold_lookups(proxy: &Proxy) -> Arc<AtomicBool> {
    let is_asked = Arc::new(AtomicBool::new(false));
    let shared = is_asked.clone();
    proxy.rule(move |request| {
        let is_held = request.path.ends_with("/configmaps/slow");
        shared.fetch_or(is_held, Ordering::Relaxed);
        if is_held { Fate::Hold } else { Fate::Pass }
    });
    is_asked
}

#[test]
fn work_queues_for_memory_while_small_releases_go_ahead() {
    let (t, server) = (Test::exclusive(), Server::http());
    let proxy = Proxy::start(&t);
    // With no resync, only the budget can wake those that wait.
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig, "--memory-budget", "32Mi", "--resync", "1h"]);
    let is_asked = hold_lookups(&proxy);
    t.apply_chart("first", &config_map(&[r#"{{ $a := repeat 10000000 "x" }}"#, SLOW_LOOKUP].concat(), "{}"), json!({}));
    wait_until("the lookup", || is_asked.load(Ordering::Relaxed));
    t.apply_chart("render", &config_map(r#"{{ $_ := repeat 6000000 "x" }}"#, "{}"), json!({}));
    t.apply_spec("archive", json!({"chart": server.serve_chart(&heavy(7))}));
    ["render", "archive"].iter().for_each(|name| _ = t.wait_not_ready(name, "waiting for memory"));
    t.install("small", &small(), json!({}));
    assert_repairs(&t, "small");
    proxy.rule(|_| Fate::Pass);
    ["first", "render", "archive"].iter().for_each(|name| _ = t.wait_ready(name));
}

#[test]
fn slow_lookups_and_dead_repositories_hold_up_no_install_or_uninstall() {
    let t = Test::exclusive();
    let (proxy, dead) = (Proxy::start(&t), TcpListener::bind("127.0.0.1:0").unwrap());
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig]);
    hold_lookups(&proxy);
    for number in 0..MANY {
        t.apply_chart(&format!("lookup-{number}"), &config_map(SLOW_LOOKUP, "{}"), json!({}));
        let url = format!("http://{}/{number}.tgz", dead.local_addr().unwrap());
        t.apply_spec(&format!("dead-{number}"), json!({"chart": url}));
    }
    t.install("small", &small(), json!({}));
    t.uninstall("small");
    assert!(!t.exists("ConfigMap", "small") && !t.exists("ConfigMap", "lookup-0"));
    proxy.rule(|_| Fate::Pass);
    (0..MANY).for_each(|number| _ = t.wait_ready(&format!("lookup-{number}")));
}

#[test]
fn an_uninstall_waits_for_a_new_owner_whose_download_takes_a_while() {
    let (t, server) = (Test::exclusive(), Server::http());
    let _becket = t.start(&["--grace", "0s"]);
    let chart = Chart::new("c").template("c.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}");
    t.install("old", &chart, json!({}));
    let (uid, url) = (t.uid("ConfigMap", "shared"), server.serve_chart(&chart));
    server.guard(|_| {
        sleep(Duration::from_secs(2));
        None
    });
    t.apply_spec("new", json!({"chart": url}));
    t.uninstall("old");
    t.wait_ready("new");
    assert_eq!(t.uid("ConfigMap", "shared"), uid);
}

#[test]
fn repair_goes_on_after_every_connection_has_gone_silent() {
    let t = Test::exclusive();
    let tunnel = Tunnel::start(&t);
    let _becket = t.start(&["--server", &tunnel.url, "--resync", "1h"]);
    t.install("small", &small(), json!({}));
    assert_repairs(&t, "small");
    let mark = t.mark();
    tunnel.go_silent();
    assert_repairs(&t, "small");
    let is_sweep = |request: &&ApiRequest| request.verb == "list" && request.namespace.is_empty();
    assert_eq!(t.requests_since(mark).iter().filter(is_sweep).count(), 0);
}
