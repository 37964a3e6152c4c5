//! `--notify`, on loopback receivers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;

/// Reads a CloudEvent with the reference package, and checks its signature.
const ORACLE: &str = "
import hashlib, hmac, json, sys
from cloudevents.v1.http import from_http
headers, body = json.loads(sys.argv[1]), sys.argv[2].encode()
assert headers['x-signature'] == 'sha256=' + hmac.new(b'signing-key', body, hashlib.sha256).hexdigest()
event = from_http(headers, body)
print(json.dumps({**event.get_attributes(), 'data': event.data}))
";

fn receiver() -> Server {
    let server = Server::http();
    server.guard(|_| Some(Response::ok("")));
    server
}

fn bodies(server: &Server, path: &str) -> Vec<Value> {
    server.requests_to(path).iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
}

#[track_caller]
fn wait_bodies(server: &Server, path: &str, field: &str, expected: &[&str]) -> Vec<Value> {
    eventually(&format!("{expected:?} at {path}"), || {
        let bodies = bodies(server, path);
        let found: Vec<_> =
            bodies.iter().map(|body| text(&body[field]).trim_start_matches("dev.becket.").to_owned()).collect();
        if found == expected { Ok(bodies) } else { Err(format!("{found:?}")) }
    })
}

#[test]
fn a_webhook_hears_once_of_each_failure_recovery_reinstall_and_retention() {
    let (t, server) = (Test::exclusive(), receiver());
    let mut operator = t.start(&["--site=edge 1", "--notify", &server.url("/hook#key=signing-key")]);
    let hook = |expected: &[&str]| wait_bodies(&server, "/hook", "type", expected);
    t.deploy(CHART, &[running("web"), frozen("a"), claim("data", "1Gi")]);
    t.deploy(CHART, &[running("web"), frozen("a")]);
    t.deploy(CHART, &[running("web"), frozen("b")]);
    wait_health(&t, "app", "Healthy", "");
    set_pod_status(&t, crashing());
    hook(&["retained", "reinstalled", "failed"]);
    t.wait_event("app", "OOMKilled");
    operator.restart();
    t.wait_passes(2);
    set_pod_status(&t, healthy());
    hook(&["retained", "reinstalled", "failed", "recovered"]);

    let Request { headers, body, .. } = server.requests_to("/hook").swap_remove(2);
    let mut python = t.command(repository_root().join(".tools/python/bin/python").to_str().unwrap());
    let event =
        Output::of(python.args(["-c", ORACLE, &json!(headers).to_string(), str::from_utf8(&body).unwrap()])).json();
    assert_eq!(
        [&event["source"], &event["data"]["site"], &event["data"]["reason"]],
        ["/clusters/edge%201", "edge 1", "Unhealthy"]
    );
    assert_eq!(event["subject"], format!("HelmChart/{}/app", t.ns()));
    assert_has(text(&event["data"]["message"]), &["code 137"]);
}

#[test]
fn chats_get_masked_text_that_stays_text_also_from_a_single_run() {
    let (t, server) = (Test::exclusive(), receiver());
    let urls = format!(
        "\u{feff}# chats\r\nslack+{}\r\n\r\nntfy+{}\r\n",
        server.url("/slack"),
        server.url("/sub/alerts#token=tk")
    );
    t.apply_secret("values", json!({"v": "password: hunter2-hunter2"}));
    let chart = Chart::new("app").template("a.yaml", "{{ fail (print `<!channel> & ` .Values.password) }}");
    t.apply_chart("app", &chart, "{valuesSecrets: [{name: values, keys: [v]}]}");
    assert_eq!(t.becket(&["run", "--once", "--site=edge", "--notify-file", &t.write("urls", urls)]).code, 1);

    let ([slack], [ntfy]) = (&bodies(&server, "/slack")[..], &bodies(&server, "/sub/")[..]) else {
        panic!("not one each")
    };
    assert_has(text(&slack["text"]), &["edge: HelmChart", "RenderFailed", "&lt;!channel&gt; &amp; ***"]);
    assert_has(text(&ntfy["message"]), &["<!channel> & ***"]);
    assert_eq!([text(&ntfy["topic"]), server.requests_to("/sub/")[0].header("authorization")], ["alerts", "Bearer tk"]);
}

#[test]
fn each_commit_gets_a_status_and_the_heartbeat_stops_while_something_fails() {
    let (t, server, git) = (Test::exclusive(), receiver(), Server::http());
    let repository = Repository::new(&t, "repo");
    let commit =
        |value: Value| repository.write("a.yaml", t.fill(with(config("a", "a"), json!({"data": value})))).commit();
    let good = commit(json!({"key": "a"}));
    let urls = [
        ("github", "/repos/me/fleet#token=t"),
        ("gitlab", "/api/v4/projects/me%2Ffleet#token=t"),
        ("heartbeat", "/beat"),
    ];
    let mut flags = urls.map(|(prefix, path)| format!("--notify={prefix}+{}", server.url(path))).to_vec();
    flags.extend([format!("--notify={}", server.url("/hook")), "--site=edge".into(), "--poll=1s".into()]);
    let url = repository.serve(&git);
    let _operator = t.start(&flags.iter().map(String::as_str).chain(["--manifests", &url]).collect::<Vec<_>>());
    let verdict = |path: String| {
        let is_final = |body: &Value| body["state"] != "pending";
        let body = wait_for(&path, || bodies(&server, &path).into_iter().find(is_final));
        assert_eq!(body["context"], "becket/edge");
        text(&body["state"]).to_owned()
    };
    let verdicts = |commit: &str| {
        ["/repos/me/fleet", "/api/v4/projects/me%2Ffleet"].map(|at| verdict(format!("{at}/statuses/{commit}")))
    };
    let beats = || server.requests_to("/beat").len();
    assert_eq!(verdicts(&good), ["success"; 2]);
    wait_until("two heartbeats", || beats() >= 2);

    let bad = commit(json!({"key": ["a"]}));
    assert_eq!(verdicts(&bad), ["failure", "failed"]);
    assert_eq!(wait_bodies(&server, "/hook", "type", &["failed"])[0]["data"]["commit"], bad);
    let before = beats();
    t.wait_passes(2);
    assert_eq!(beats(), before);
    assert_eq!(verdicts(&commit(json!({"key": "b"}))), ["success"; 2]);
    wait_until("another heartbeat", || beats() > before);
}

#[test]
fn a_receiver_that_hangs_holds_up_nothing_and_a_retry_has_the_same_id() {
    let (t, server, has_failed) = (Test::exclusive(), Server::http(), AtomicBool::new(false));
    server.route("/hangs", |_| {
        std::thread::sleep(Duration::from_secs(60));
        Response::ok("")
    });
    server
        .route("/flaky", move |_| Response::new(if has_failed.swap(true, Ordering::Relaxed) { 200 } else { 503 }, ""));
    server.respond("/hunter2", Response::new(404, "hunter2"));
    let flags = ["/hangs", "/flaky", "/hunter2"].map(|path| format!("--notify={}", server.url(path)));
    let operator = t.start(&flags.each_ref().map(String::as_str));
    t.give(CHART, &[config("settings", "{{ fail `no` }}")]);
    let tries = wait_bodies(&server, "/flaky", "type", &["failed", "failed"]);
    assert_eq!(tries[0]["id"], tries[1]["id"]);
    deploy_each(&t, &["one"]);
    assert_repairs_to(&t, "one");
    operator.wait_log("cannot notify Webhook at 127.0.0.1: it answered 404");
    assert!(!operator.log().contains("hunter2"));
}

#[test]
fn a_faulty_url_is_refused_at_the_start_and_not_quoted() {
    let t = Test::shared();
    let file = t.write("urls", "\nteams+https://a.test/hunter2\n");
    for (flag, value, place) in [("--notify", "a.test/hunter2", "--notify: "), ("--notify-file", &file, "urls:2: ")] {
        let Output { code, stderr, .. } = t.becket(&["run", flag, value]);
        assert!(code == 2 && stderr.contains(place) && !stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn a_pod_that_fails_during_a_rollback_is_told_even_if_becket_stops_before_the_retry() {
    let (t, server) = (Test::exclusive(), receiver());
    let mut operator = t.start(&["--notify", &server.url("/hook")]);
    ["one", "two"].iter().for_each(|value| drop(t.deploy(CHART, &[running("web"), config("settings", value)])));
    wait_health(&t, "app", "Healthy", "");
    becket(&t, "rollback app").ok();
    wait_bodies(&server, "/hook", "type", &["failed"]);

    server.guard(|_| Some(Response::new(503, "").header("Retry-After", "2")));
    set_pod_status(&t, crashing());
    wait_bodies(&server, "/hook", "type", &["failed"; 2]);
    server.guard(|_| Some(Response::ok("")));
    operator.signal("TERM");
    operator.wait_exit();
    assert_eq!(bodies(&server, "/hook")[2]["data"]["reason"], "Unhealthy");
}
