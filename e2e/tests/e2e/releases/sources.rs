//! Each field that describes a chart's source reaches the download. `operator/source` has the finer points.

use becket_e2e::*;

use super::samples::*;

fn at_version(version: &str) -> Chart {
    Chart::named("values").version(version)
}

fn basic(login: &str) -> String {
    format!("Basic {}", encode_base64(login))
}

fn require_login(server: &Server, login: &str) {
    let expected = basic(login);
    server.guard(move |request| {
        let challenge = Response::new(401, "").header("WWW-Authenticate", r#"Basic realm="charts""#);
        (request.header("authorization") != expected).then_some(challenge)
    });
}

#[track_caller]
fn installs(t: &Test, name: &str, spec: Value) -> String {
    t.apply_spec(name, spec);
    t.wait_ready(name);
    shown(t, name, "version")
}

#[test]
fn a_chart_comes_from_a_repository_a_url_or_its_content() {
    let (t, server) = (Test::shared(), Server::http());
    let charts = ["1.0.0", "1.1.0", "2.0.0", "3.0.0-rc.1"].map(at_version);
    let repo = server.publish(&charts.each_ref());
    for (name, version, chosen) in
        [("exact", "1.0.0", "1.0.0"), ("range", "^1", "1.1.0"), ("none", "", "2.0.0"), ("early", ">=2-0", "3.0.0-rc.1")]
    {
        assert_eq!(installs(&t, name, json!({"repo": repo, "chart": "values", "version": version})), chosen);
    }
    server.respond("/moved.tgz", Response::redirect(&server.serve_chart(&charts[1])));
    let url = server.url("/moved.tgz");
    assert_eq!(installs(&t, "url", json!({"chart": url, "version": "9.9.9"})), "1.1.0");
    assert_eq!(installs(&t, "content", json!({"chart": url, "chartContent": charts[0].base64()})), "1.0.0");

    t.apply_spec("absent", json!({"repo": repo, "chart": "values", "version": "4.0.0"}));
    assert!(t.wait_reason("absent", "SourceUnavailable").contains("4.0.0"));
}

#[test]
fn a_helm_chart_that_names_no_chart_installs_nothing() {
    let t = Test::shared();
    t.apply_spec("empty", "version: 1.0.0");
    t.wait_not_ready("empty", "chart");
    t.uninstall("empty");
}

#[test]
fn a_private_repository_takes_a_login_a_client_certificate_and_a_ca() {
    let t = Test::shared();
    let (chart, authority) = (at_version("1.0.0"), Authority::private().pem());
    let by_password = Server::https();
    require_login(&by_password, "user:secret");
    let mut spec = json!({"repo": by_password.publish(&[&chart]), "chart": "values", "authSecret": {"name": "login"}});
    t.apply_secret("login", json!({"username": "user\n", "password": "secret\r\n"}));
    t.apply_spec("untrusted", &spec);
    assert!(t.wait_reason("untrusted", "SourceUnavailable").contains("certificate"));
    assert!(by_password.requests().is_empty());

    spec["insecureSkipTLSVerify"] = json!(true);
    installs(&t, "unchecked", spec.clone());
    (spec["insecureSkipTLSVerify"], spec["repoCA"]) = (json!(false), json!(authority));
    installs(&t, "by-password", spec);

    let clients = Authority::new("clients");
    let (by_certificate, identity) = (Server::tls(Authority::private(), Some(&clients)), clients.issue());
    t.apply_secret("identity", json!({"tls.crt": identity.certificate, "tls.key": identity.key}));
    let mut authorities = config_map("authorities");
    authorities["data"] = json!({"a.pem": clients.pem(), "b.pem": authority});
    t.apply(authorities);
    let spec = json!({
        "repo": by_certificate.publish(&[&chart]),
        "chart": "values",
        "authSecret": {"name": "identity"},
        "repoCAConfigMap": {"name": "authorities"},
    });
    installs(&t, "by-certificate", spec);
}

#[test]
fn a_login_goes_to_another_host_only_when_passed() {
    let (t, repository, mirror) = (Test::shared(), Server::http(), Server::http());
    require_login(&mirror, "user:secret");
    let entry = json!({"name": "values", "version": "1.0.0", "urls": [mirror.serve_chart(&at_version("1.0.0"))]});
    repository.respond("/index.yaml", Response::json(&json!({"apiVersion": "v1", "entries": {"values": [entry]}})));
    t.apply_secret("login", json!({"username": "user", "password": "secret"}));
    let mut spec = json!({"repo": repository.url(""), "chart": "values", "authSecret": {"name": "login"}});
    t.apply_spec("app", &spec);
    t.wait_not_ready("app", "401");
    spec["authPassCredentials"] = json!(true);
    installs(&t, "app", spec);
}

#[test]
fn a_chart_that_one_login_has_fetched_is_not_installed_for_another() {
    let (t, server) = (Test::shared(), Server::http());
    let repo = server.publish(&[&at_version("1.0.0")]);
    server.guard(|request| {
        let is_allowed = request.path == "/index.yaml" || request.header("authorization") == basic("user:secret");
        (!is_allowed).then(|| Response::new(401, ""))
    });
    t.apply_secret("login", json!({"username": "user", "password": "secret"}));
    installs(&t, "paid", json!({"repo": repo, "chart": "values", "authSecret": {"name": "login"}}));
    t.apply_spec("unpaid", json!({"repo": repo, "chart": "values"}));
    t.wait_not_ready("unpaid", "401");
}

#[test]
fn an_archive_that_is_not_the_one_in_the_index_is_refused() {
    let (t, server) = (Test::shared(), Server::http());
    let chart = at_version("1.0.0").values(json!({"message": t.name("listed")}));
    let repo = server.publish(&[&chart]);
    server.respond("/values-1.0.0.tgz", Response::ok(at_version("1.0.0").archive()));
    t.apply_spec("app", json!({"repo": repo, "chart": "values"}));
    assert!(t.wait_reason("app", "SourceUnavailable").contains("digest"));
    assert!(t.history("app").is_empty());
    server.serve_chart(&chart);
    wait_shown(&t, "app", "message", &t.name("listed"));
}

#[test]
fn releases_share_a_download_and_a_server_that_asks_for_a_pause_gets_it() {
    let (t, server) = (Test::shared(), Server::http());
    let repo = server.publish(&[&at_version("1.0.0").values(json!({"message": t.name("shared")}))]);
    for name in ["first", "second"] {
        installs(&t, name, json!({"repo": repo, "chart": "values", "version": "1.0.0"}));
    }
    assert_eq!(server.requests_to("/values-1.0.0.tgz").len(), 1);

    let busy = Server::http();
    busy.guard(|_| Some(Response::new(429, "").header("Retry-After", "3600")));
    t.apply_spec("paused", json!({"repo": busy.url(""), "chart": "values"}));
    t.wait_reason("paused", "SourceUnavailable");
    t.wait_passes(2);
    assert_eq!(busy.requests().len(), 1);
}

#[test]
fn a_registry_serves_by_tag_range_and_digest_behind_a_token() {
    let t = Test::shared();
    let (registry, front) = (Registry::start(&t), Server::http());
    let digest = registry.push(&t, &at_version("1.0.0"));
    registry.push(&t, &at_version("1.2.0+build"));
    let (forward, realm) = (registry.forwarder(), front.url("/token"));
    front.guard(move |request| {
        let challenge = format!(r#"Bearer realm="{realm}",service="charts""#);
        Some(match (&*request.path, request.header("authorization")) {
            ("/token", login) if login == basic("user:secret") => Response::json(&json!({"token": "granted"})),
            (_, "Bearer granted") => forward(request),
            _ => Response::new(401, "").header("WWW-Authenticate", &challenge),
        })
    });
    let config = json!({"auths": {front.host(): {"auth": encode_base64("user:secret")}}});
    t.apply_secret("docker", json!({".dockerconfigjson": config.to_string()}));

    let pinned = format!("@{digest}");
    for (name, suffix, version, chosen) in
        [("tag", "", "1.0.0", "1.0.0"), ("range", "", "^1", "1.2.0+build"), ("digest", &pinned, "", "1.0.0")]
    {
        let chart = format!("oci://{}/charts/values{suffix}", front.host());
        let spec =
            json!({"chart": chart, "version": version, "plainHTTP": true, "dockerRegistrySecret": {"name": "docker"}});
        assert!(installs(&t, name, spec).starts_with(chosen));
    }
}

#[test]
fn the_kubernetes_api_is_asked_with_the_clusters_ca_and_no_token() {
    let t = Test::shared();
    // A plain API server has no such path. With becket's token it would say 404.
    t.apply_spec("static", json!({"chart": "https://%{KUBERNETES_API}%/static/charts/values-1.0.0+up1.tgz"}));
    let message = t.wait_reason("static", "SourceUnavailable");
    assert!(message.contains("403") && message.contains("127.0.0.1"), "{message}");
}

#[test]
fn a_local_chart_is_read_beside_its_file_and_followed() {
    let t = Test::shared();
    let folder = t.name("charts");
    std::fs::create_dir(t.manifests().join(&folder)).unwrap();
    let publish = |chart: Chart| {
        std::fs::rename(t.save(&chart), t.manifests().join(&folder).join("values.tgz")).unwrap();
    };
    publish(at_version("1.0.0"));
    let mut resource = object("helm.cattle.io/v1", "HelmChart", "app");
    (resource["metadata"]["namespace"], resource["spec"]) =
        (json!("$NS"), json!({"chart": format!("./{folder}/values.tgz")}));
    t.write_manifest("local", resource);
    wait_shown(&t, "app", "message", "default");
    publish(at_version("1.0.0").values("message: changed"));
    wait_shown(&t, "app", "message", "changed");
}

#[test]
fn no_version_given() {
    let (t, server) = (Test::exclusive(), Server::http());
    let charts = ["1.0.0", "2.0.0"].map(at_version);
    let spec = |version: &str| json!({"repo": server.url(""), "chart": "values", "version": version});
    server.publish(&[&charts[0]]);
    let mut becket = t.start(&["--refresh", "1s"]);
    t.helm4().run(&format!("install adopted values --repo {}", server.url("")));
    for (name, version) in [("edited", ""), ("synced", ""), ("following", "*")] {
        assert_eq!(installs(&t, name, spec(version)), "1.0.0");
    }

    server.publish(&charts.each_ref());
    wait_shown(&t, "following", "version", "2.0.0");
    assert_eq!(installs(&t, "adopted", spec("")), "1.0.0");
    becket.restart();
    t.wait_passes(2);
    for name in ["edited", "synced", "adopted"] {
        assert_eq!(t.history(name), ["1 deployed"], "{name}");
    }

    t.patch("HelmChart", "edited", "spec: {values: {message: edited}}");
    t.annotate("HelmChart", "synced", "becket.dev/sync", Some("now"));
    wait_shown(&t, "edited", "version", "2.0.0");
    wait_shown(&t, "synced", "version", "2.0.0");
}

#[test]
fn a_change_with_no_version_bump_is_applied_from_a_pushed_tag_and_from_content() {
    let t = Test::exclusive();
    let _becket = t.start(&["--refresh", "1s"]);
    let registry = Registry::start(&t);
    let spec =
        json!({"chart": format!("oci://{}/charts/values", registry.host()), "version": "1.0.0", "plainHTTP": true});
    for message in ["first", "second"] {
        let chart = at_version("1.0.0").values(json!({"message": message}));
        registry.push(&t, &chart);
        t.apply_spec("pushed", &spec);
        t.apply_chart("content", &chart, "");
        wait_shown(&t, "pushed", "message", message);
        wait_shown(&t, "content", "message", message);
    }
    assert_eq!(t.history("pushed"), ["1 superseded", "2 deployed"]);
}

#[test]
fn secrets_in_the_repository_url() {
    let (t, by_token, by_password) = (Test::shared(), Server::http(), Server::http());
    by_token.guard(|request| (request.query != "token=hunter2-url").then(|| Response::new(403, "")));
    require_login(&by_password, "user:hunter2-url");
    let repositories = [
        ("token", &by_token, by_token.url("/?token=hunter2-url")),
        ("password", &by_password, format!("http://user:hunter2-url@{}", by_password.host())),
    ];
    for (name, server, repo) in repositories {
        let chart = at_version("1.0.0").values(json!({"message": t.name(name)}));
        server.publish(&[&chart, &at_version("2.0.0").values(json!({"message": t.name(name)}))]);
        installs(&t, name, json!({"repo": repo, "chart": "values", "version": "1.0.0"}));
        assert_eq!(server.requests_to("/values-1.0.0.tgz").len(), 1);

        server.respond("/values-2.0.0.tgz", Response::new(500, ""));
        t.patch("HelmChart", name, "spec: {version: 2.0.0}");
        t.wait_reason(name, "SourceUnavailable");
        t.wait_event(name, "SourceUnavailable");
        assert!(!format!("{}{:?}{}", t.owner(name)["status"], t.events(name), t.log()).contains("hunter2-url"));
    }
}

#[test]
fn a_bad_index() {
    let (t, server) = (Test::exclusive(), Server::http());
    let _becket = t.start(&["--refresh", "1s"]);
    let entry = |version: &str| {
        format!("  - name: values\n    version: {version}\n    urls: [{}]\n", server.serve_chart(&at_version("1.0.0")))
    };
    let bad = entry("not-semver").repeat(2000);
    let index = format!("apiVersion: v1\nentries:\n  values:\n{bad}{}{bad}", entry("1.0.0"));
    server.respond("/index.yaml", Response::ok(index.clone()));
    assert_eq!(installs(&t, "app", json!({"repo": server.url(""), "chart": "values", "version": "*"})), "1.0.0");
    assert!(t.log().matches("not-semver").count() < 10);

    server.respond("/index.yaml", Response::ok(index.clone()).cut_at(index.len() / 3));
    let asked = server.requests_to("/index.yaml").len();
    wait_until("two more lookups", || server.requests_to("/index.yaml").len() >= asked + 2);
    let uid = t.uid("ConfigMap", "app");
    t.delete("ConfigMap", "app");
    t.wait_recreated("ConfigMap", "app", &uid);
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_refresh_that_fails_leaves_the_release_ready_and_a_new_version_that_fails_does_not() {
    let (t, server) = (Test::exclusive(), Server::http());
    let _becket = t.start(&["--refresh", "1s"]);
    installs(&t, "app", json!({"repo": server.publish(&[&at_version("1.0.0")]), "chart": "values", "version": "*"}));
    server.respond("/index.yaml", Response::new(503, ""));
    t.wait_event("app", "RefreshFailed");
    assert!(t.is_ready("app"));

    server.publish(&[&at_version("2.0.0")]);
    wait_shown(&t, "app", "version", "2.0.0");
    assert!(!format!("{:?}", t.events("app")).contains("SourceUnavailable"));
    t.patch("HelmChart", "app", "spec: {version: 3.0.0}");
    t.wait_reason("app", "SourceUnavailable");
}

#[test]
fn a_proxy_serves_the_repository_and_the_api_server_is_exempt() {
    let (t, proxy) = (Test::exclusive(), Server::http());
    let url = "http://charts.example.test/values-1.0.0.tgz";
    proxy.respond(url, Response::ok(at_version("1.0.0").archive()));
    let address = proxy.url("");
    let _becket =
        t.start_with_env(&[], &[("HTTP_PROXY", &address), ("HTTPS_PROXY", &address), ("NO_PROXY", "127.0.0.0/8")]);
    assert_eq!(installs(&t, "app", json!({"chart": url})), "1.0.0");
}
