//! `becket status` for several contexts, and who may see `becket ui`. The page itself is tested in a browser.

use reqwest::blocking::Client;

use super::*;

fn broken() -> Chart {
    Chart::new("bad").template("a.yaml", "{{ fail \"no \\x1b[2Jluck\" }}")
}

fn states(sites: &Value) -> Vec<String> {
    items(sites).iter().map(|site| format!("{} {}", text(&site["context"]), text(&site["state"]))).collect()
}

#[test]
fn a_site_that_is_down_silent_or_forbidden_is_a_row_and_the_rest_answer() {
    let t = Test::exclusive();
    let mut operator = t.start(&[]);
    t.install("good", &Chart::new("empty"), "");
    let mut contexts = Contexts::default();
    contexts.add("eu-1", &t).add("eu-2", &t).add_down("ship").add_silent("mine").add_forbidden("locked", &t);
    let kubeconfig = contexts.save(&t);
    let status = |flags: &str| becket(&t, &format!("status --kubeconfig {kubeconfig} {flags}"));

    let expected = ["eu-1 Ready", "eu-2 Ready", "locked Forbidden", "mine Unreachable", "ship Unreachable"];
    assert_eq!(states(&status("--all-contexts -o json --request-timeout 5s").json()), expected);
    let version = becket(&t, "--version").ok();
    let row = format!("eu-1 Ready - {} 1/1 1/1 0", version.trim().trim_start_matches("becket "));
    let rows = [&row, "Not well:", "mine - Unreachable it has not answered in time", "ask for that right"];
    assert_has(&squeezed(&status("--all-contexts --request-timeout 5s").ok()), &rows);
    for chosen in ["--context eu-*", "--context eu-2,eu-1", "--context eu-1 --context eu-?"] {
        assert_eq!(states(&status(&format!("{chosen} -o json --exit-code")).json()), expected[..2], "{chosen}");
    }
    assert_eq!(status("--context eu-1,ship --exit-code").code, 1);
    assert_has(&refusal(status("--context eu-1,us-*"), 1), &["no context is called \"us-*\""]);
    assert_has(&refusal(status("good --context eu-*"), 1), &["one context"]);

    t.apply_chart("bad", &broken(), "");
    t.wait_reason("bad", "RenderFailed");
    let failing = status("--context eu-* --exit-code");
    assert_has(&squeezed(&failing.stdout), &["eu-2 Failing", &t.fill("eu-2 HelmChart $NS/bad RenderFailed")]);
    assert!(failing.code == 1 && !failing.stdout.contains('\u{1b}'), "{failing:#?}");

    operator.signal("TERM");
    operator.wait_exit();
    assert_eq!(states(&status("--context eu-* -o json").json()), ["eu-1 Stopped", "eu-2 Stopped"]);
}

#[test]
fn a_watch_prints_a_site_again_when_it_changes() {
    let t = Test::shared();
    t.install("good", &Chart::new("empty"), "");
    let kubeconfig = Contexts::default().add("shop", &t).add_down("ship").save(&t);
    let watch = |format: &str| {
        let mut command = t.command(binary().to_str().unwrap());
        command.args(["status", "--all-contexts", "--watch", "-n", t.ns(), "-o", format, "--kubeconfig", &kubeconfig]);
        t.spawn(command, format)
    };
    let (table, json) = (watch("table"), watch("json"));
    [&table, &json].iter().for_each(|watch| watch.wait_log("Ready"));
    json.wait_log("Connection refused");
    let lines_of_ship = || json.log().matches(r#""context":"ship""#).count();
    let before = lines_of_ship();
    t.apply_chart("bad", &broken(), "");
    [&table, &json].iter().for_each(|watch| watch.wait_log("RenderFailed"));
    assert_eq!(table.log().matches("CONTEXT").count(), 1);
    assert_eq!(lines_of_ship(), before);
}

#[test]
fn wait_for_ends_when_the_canary_is_ready_and_healthy_at_the_commit() {
    let t = Test::exclusive();
    let repository = Repository::new(&t, "repo");
    let commit = |outcome: &str| {
        let values = json!({"values": {"storage": "", "podAnnotations": {"fake-node/outcome": outcome}}});
        repository.write("site/web.yaml", helm_chart("web", &Chart::named("web"), values)).commit()
    };
    let first = commit("succeed");
    let url = format!("git+file://{}//site?ref=main", repository.path().display());
    let _operator = t.start(&["--manifests", &url, "--poll=1s", "--cache-dir=cache"]);
    let wait = |commit: &str, timeout: &str| t.becket(&["status", "--wait-for", commit, "--timeout", timeout]);
    assert_has(&wait(&first, "10m").ok(), &["Ready", &first[..12]]);
    assert_has(&refusal(wait("0000000", "1s"), 1), &[&format!("it is at {}", &first[..12])]);
    assert_has(&refusal(wait("main", "1s"), 2), &["7 digits"]);

    let crashing = commit("fail");
    eventually("the wait to name the pod", || {
        let cause = refusal(wait(&crashing, "3s"), 1);
        if cause.contains("exited with code 1") { Ok(()) } else { Err(cause) }
    });

    let mended = commit("succeed");
    let kubeconfig =
        Contexts::default().add("canary", &t).add("shop-1", &t).add("shop-2", &t).add_down("ship").save(&t);
    let printed = Page::read("fleet.md").run_after(&format!("export KUBECONFIG={kubeconfig}; cd repo"), &t);
    assert_has(&printed, &["shop-2", &mended[..12]]);
}

#[test]
fn the_page_needs_its_token_and_its_own_host_and_only_reads() {
    let t = Test::shared();
    let ui = Contexts::default().add("shop", &t).serve(&t, &["-n", t.ns()]);
    assert!(ui.origin.starts_with("http://127.0.0.1:"), "{}", ui.origin);
    let client = Client::builder().no_proxy().build().unwrap();
    let get = |path: &str, (name, value): (&str, &str)| {
        client.get(format!("{}{path}", ui.origin)).header(name, value).send().unwrap()
    };
    let (with_token, none) = (format!("/?token={}", ui.token), ("accept", "*/*"));
    let allowed = get(&with_token, none);
    let header = |name: &str| allowed.headers()[name].to_str().unwrap();
    assert_has(header("content-security-policy"), &["default-src 'none'", "script-src 'self';"]);
    assert_has(header("set-cookie"), &["HttpOnly", "SameSite=Strict"]);
    let cookie = ("cookie", header("set-cookie").split(';').next().unwrap());

    for (path, header, expected) in [
        ("/", none, 401),
        ("/?token=", none, 401),
        ("/sites/shop?token=0123", none, 401),
        (&with_token, ("host", "shop.example.test"), 403),
        (&with_token, ("host", "localhost:8080"), 200),
        ("/sites/shop", cookie, 200),
        ("/sites/other", cookie, 404),
    ] {
        assert_eq!(get(path, header).status(), expected, "{path} {header:?}");
    }
    let elsewhere = Contexts::default().add_down("default").save(&t);
    let other = Contexts::default().add_down("default").serve(&t, &["--kubeconfig", &elsewhere]);
    eventually("a command that names the kubeconfig", || {
        let page = client.get(format!("{}/?token={}", other.origin, other.token)).send().unwrap().text().unwrap();
        if page.contains(&format!("--context default --kubeconfig {elsewhere}")) { Ok(()) } else { Err(page) }
    });
    assert_eq!(client.post(format!("{}{with_token}", ui.origin)).send().unwrap().status(), 405);
}
