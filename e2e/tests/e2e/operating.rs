//! Two instances, the probes, the metrics and the log.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use becket_e2e::*;

const LONGEST_HANDOVER: Duration = Duration::from_secs(20);

struct Instance {
    becket: Becket,
    address: String,
}

impl Instance {
    fn start(t: &Test, name: &str, flags: &[&str]) -> Self {
        let mut command = t.becket_command();
        command.args(["run", "--resync", "2s", "--listen", "127.0.0.1:0"]).args(flags);
        let becket = t.spawn(command, name);
        let address = wait_for("its address", || {
            Some(becket.log().split_once("listening on ")?.1.split_once(['"', '\n'])?.0.to_owned())
        });
        Self { becket, address }
    }

    fn get(&self, path: &str) -> (u16, String) {
        let client = reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        let answer = client.get(format!("http://{}{path}", self.address)).send().unwrap();
        (answer.status().as_u16(), answer.text().unwrap())
    }

    /// The sum of the samples whose name and labels start so.
    fn metric(&self, start: &str) -> f64 {
        let metrics = self.get("/metrics").1;
        let samples = metrics.lines().filter(|line| line.starts_with(start));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

/// A leader and a standby. The leader has begun on revision 2 of `app`, and waits for the chart until the guard goes.
fn pair_in_mid_upgrade<'a>(t: &Test, server: &Server, gate: &'a Arc<Mutex<()>>) -> ([Instance; 2], impl Sized + 'a) {
    let leader = Instance::start(t, "becket.log", &[]);
    t.install("app", &Chart::named("web"), "");
    let standby = Instance::start(t, "standby.log", &[]);
    standby.becket.wait_log("standing by");
    assert_eq!(
        (standby.get("/readyz").0, standby.metric("becket_leader"), leader.metric("becket_leader")),
        (200, 0., 1.)
    );

    let (guard, gate, archive) = (gate.lock().unwrap(), gate.clone(), Chart::named("web").version("2.0.0").archive());
    let (asked, hear) = std::sync::mpsc::channel();
    server.route("/web.tgz", move |_| {
        let _ = asked.send(());
        drop(gate.lock());
        Response::ok(archive.clone())
    });
    t.apply_spec("app", json!({"chart": server.url("/web.tgz")}));
    wait_for("the download to begin", || hear.try_recv().ok());
    ([leader, standby], guard)
}

fn holder(t: &Test) -> Value {
    t.at("kube-system").get("Lease", "becket")["spec"]["holderIdentity"].clone()
}

/// Only the Lease is held to the limit, since how long an upgrade takes depends on the machine's load.
fn await_handover(t: &Test, former: &Value, how: &str) {
    let began = Instant::now();
    wait_until("another leader", || holder(t) != *former);
    let took = began.elapsed();
    t.wait_history("app", &["1 superseded", "2 deployed"]);
    println!("after {how}, the lead passed in {took:.1?} and the upgrade was done in {:.1?}", began.elapsed());
    assert!(took < LONGEST_HANDOVER);
    t.wait_ready("app");
}

fn revisions_created(t: &Test, mark: Mark) -> Vec<String> {
    let creates = t.writes_since(mark).into_iter().filter(|write| write.verb == "create");
    creates.filter_map(|write| Some(write.name.strip_prefix("sh.helm.release.v1.")?.to_owned())).collect()
}

#[test]
fn a_frozen_leader_loses_its_work_and_writes_nothing_when_it_wakes() {
    let (t, server, gate) = (Test::exclusive(), Server::http(), Arc::default());
    let mark = t.mark();
    let ([leader, standby], guard) = pair_in_mid_upgrade(&t, &server, &gate);
    let writes = || {
        ["POST", "PATCH", "DELETE"].map(|verb| leader.metric(&format!("becket_api_requests_total{{method=\"{verb}")))
    };
    let (former, before) = (holder(&t), writes());
    leader.becket.signal("STOP");
    drop(guard);
    await_handover(&t, &former, "a freeze");
    let password = t.secret_value("app", "password");

    leader.becket.signal("CONT");
    leader.becket.wait_log("standing by");
    assert_eq!((writes(), leader.metric("becket_leader"), standby.metric("becket_leader")), (before, 0., 1.));
    assert_eq!(revisions_created(&t, mark), ["app.v1", "app.v2"]);
    assert_eq!(t.secret_value("app", "password"), password);

    let Instance { mut becket, .. } = standby;
    becket.signal("TERM");
    assert_eq!(becket.wait_exit(), 0);
    t.delete("Service", "app");
    t.wait_exists("Service", "app");
}

#[test]
fn a_killed_leaders_work_passes_on() {
    let (t, server, gate) = (Test::exclusive(), Server::http(), Arc::default());
    let mark = t.mark();
    let ([mut leader, _standby], guard) = pair_in_mid_upgrade(&t, &server, &gate);
    let former = holder(&t);
    leader.becket.kill();
    drop(guard);
    await_handover(&t, &former, "a kill");
    assert_eq!(revisions_created(&t, mark), ["app.v1", "app.v2"]);
}

/// Each metric that a text's queries name, with the labels that they select by.
fn metrics_in(text: &str) -> BTreeSet<(String, Vec<String>)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let starts = text.match_indices("becket_").chain(text.match_indices("process_"));
    let metric = |(start, _)| {
        let rest: &str = &text[start..];
        let (name, rest) = rest.split_at(rest.find(|c| !is_word(c)).unwrap());
        let matchers = rest.strip_prefix('{').map_or("", |rest| rest.split_once('}').unwrap().0).split(',');
        let labels = matchers.filter_map(|matcher| matcher.split(|c| !is_word(c)).next());
        (name.to_owned(), labels.filter(|label| !["", "job"].contains(label)).map(String::from).collect())
    };
    starts.map(metric).collect()
}

#[test]
fn every_metric_of_the_dashboard_the_alerts_and_the_manual_exists_and_no_label_holds_a_name() {
    let t = Test::exclusive();
    let (repository, server) = (Repository::new(&t, "repo"), Server::http());
    repository.write("empty.yaml", "# No objects.").commit();
    let instance =
        Instance::start(&t, "becket.log", &["--log-format", "json", "--manifests", &repository.serve(&server)]);
    t.install(&t.name("good"), &Chart::named("web"), "");
    t.apply_chart(&t.name("bad"), &Chart::new("bad").template("a.yaml", "{{ fail \"no\" }}"), "");
    t.delete("Service", &t.name("good"));
    t.becket(&["hold", &t.name("good")]).ok();
    for start in [
        r#"becket_resources{kind="HelmChart",state="ready",reason="InSync"}"#,
        r#"becket_resources{kind="HelmChart",state="failed",reason="RenderFailed"}"#,
        r#"becket_events_total{reason="Repaired"}"#,
        r#"becket_paused_resources{kind="HelmChart",cause="hold"}"#,
        r#"becket_resource_health{kind="HelmChart",health="unknown"}"#,
    ] {
        wait_until(start, || instance.metric(start) == 1.);
    }
    let last_pass = instance.metric("becket_last_pass_timestamp_seconds");
    wait_until("another pass", || instance.metric("becket_last_pass_timestamp_seconds") > last_pass);
    assert!(
        instance.metric("process_resident_memory_bytes") > 1e6 && instance.metric("process_cpu_seconds_total") > 0.
    );

    let exposed = instance.get("/metrics").1;
    assert!(!exposed.contains(t.ns()), "{exposed}");
    for file in ["charts/becket/files/alerts.yaml", "charts/becket/files/dashboard.json", "docs/monitoring.md"] {
        let used = metrics_in(&std::fs::read_to_string(repository_root().join(file)).unwrap());
        assert!(used.len() >= 5, "{file}: {used:?}");
        for (name, labels) in used {
            let has_labels = |line: &str| labels.iter().all(|label| line.contains(&format!("{label}=\"")));
            let is_sample = |line: &str| line.split(['{', ' ']).next() == Some(&name) && has_labels(line);
            assert!(exposed.lines().any(is_sample), "{file} uses {name} {labels:?}, which is not in:\n{exposed}");
        }
    }

    let lines: Vec<Value> = instance.becket.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_failure = |line: &Value| line["level"] == "WARN" && line["reason"] == "RenderFailed";
    assert!(lines.iter().any(|line| is_failure(line) && text(&line["owner"]).ends_with("-bad")), "{lines:#?}");
}

#[test]
fn the_debug_log_gives_each_decision_and_each_write_with_its_owner_and_no_secret_value() {
    let t = Test::exclusive();
    let becket = t.start(&["--log-level", "debug", "--log-format", "json"]);
    t.install("app", &Chart::named("web"), "");
    t.delete("Service", "app");
    t.wait_event("app", "was deleted");

    let log = becket.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let lines: Vec<_> = lines.filter(|line| line["span"]["owner"] == format!("HelmChart {}/app", t.ns())).collect();
    let decisions = lines.iter().filter(|line| line["message"] == "reconciling");
    let decisions: Vec<_> =
        decisions.map(|line| ["trigger", "state", "action"].map(|field| text(&line[field]))).collect();
    assert_eq!(decisions[0], ["InputChanged", "OutOfDate(Nothing)", "Deploy(Install)"]);
    assert!(decisions.contains(&["ObjectChanged", "Deployed", "CorrectDrift"]), "{decisions:?}");
    let is_write_of_service =
        |line: &&Value| line["message"] == "write" && text(&line["path"]).ends_with("/services/app");
    assert_eq!(lines.iter().filter(is_write_of_service).count(), 2, "{log}");
    let password = t.secret_value("app", "password");
    assert!(!log.contains(&password) && !log.contains(&encode_base64(&password)));
}

#[test]
fn the_queues_depth_and_failing_watches_show_in_the_metrics() {
    let (t, gate) = (Test::exclusive(), Arc::new(Mutex::new(())));
    let (proxy, names) = (Proxy::start(&t), (0..12).map(|number| format!("app-{number}")));
    let instance = Instance::start(&t, "becket.log", &["--kubeconfig", &proxy.kubeconfig]);
    t.install("first", &Chart::named("web"), "");
    assert_eq!(instance.metric("becket_watch_errors_total"), 0.);

    // Eight reconciles hang on their first read, and the other four wait for a permit.
    let (guard, held) = (gate.lock().unwrap(), gate.clone());
    proxy.rule(move |request| {
        if request.path.contains("/helmcharts/app-") {
            drop(held.lock());
        }
        Fate::Pass
    });
    names.clone().for_each(|name| drop(t.apply_chart(&name, &Chart::new("empty"), "")));
    wait_until("four in the queue", || instance.metric("becket_queue_depth") == 4.);
    drop(guard);
    names.for_each(|name| drop(t.wait_ready(&name)));
    wait_until("an empty queue", || instance.metric("becket_queue_depth") == 0.);

    proxy.rule(|request| if request.path == "/api/v1/services" { Fate::Refuse(500) } else { Fate::Pass });
    wait_until("a watch error", || instance.metric("becket_watch_errors_total") > 0.);
}

#[test]
fn without_an_api_server_it_is_alive_but_not_ready() {
    let (t, server) = (Test::shared(), Server::http());
    server.guard(|_| Some(Response::new(503, "starting")));
    let instance = Instance::start(&t, "lone.log", &["--server", &server.url("")]);
    instance.becket.wait_log("cannot start yet");
    let _idle: Vec<_> = (0..100).map(|_| std::net::TcpStream::connect(&instance.address).unwrap()).collect();
    assert_eq!(["/healthz", "/readyz", "/other"].map(|path| instance.get(path).0), [200, 503, 404]);
    let second = t.becket(&["run", "--server", &server.url(""), "--listen", &instance.address]);
    assert!(second.code == 1 && second.stderr.contains("give --listen another address"), "{second:?}");
}
