//! `becket vendor`, `--vendor` and `--mirrors`.

use super::*;

/// It makes a ConfigMap of the release's name and its own, which holds its version.
fn chart(name: &str, version: &str) -> Chart {
    let map = config_map("{{ .Release.Name }}-{{ .Chart.Name }}", "v{{ .Chart.Version }}").replace("$NS", "''");
    Chart::new(name).version(version).template("map.yaml", map)
}

fn write_chart(t: &Test, name: &str, spec: Value) {
    let metadata = json!({"name": name, "namespace": "$NS"});
    let resource = json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": metadata, "spec": spec});
    t.write(&format!("site/{name}.yaml"), t.fill(resource));
}

fn vendor(t: &Test, flags: &[&str]) -> Output {
    t.becket(&[&["vendor", "--manifests=site", "--vendor=site/store"], flags].concat())
}

fn stored(t: &Test) -> Vec<String> {
    let entries = t.dir().join("site/store/charts").read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_vendored_directory_installs_with_no_request_but_to_the_api_server() {
    let (t, server, front) = (Test::exclusive(), Server::http(), Server::http());
    let (registry, repo) = (Registry::start(&t), server.publish(&[&chart("a", "1.0.0"), &chart("b", "2.0.0")]));
    cosign_keys(&t);
    let digest = registry.push(&t, &chart("c", "3.0.0"));
    sign(&t, "cosign3", "right", &format!("{}/charts/c@{digest}", registry.host()));
    let forward = registry.forwarder();
    front.guard(move |request| Some(forward(request)));
    let trust = |key: &str| {
        let (metadata, key) =
            (json!({"name": "keys", "namespace": "$NS"}), fs::read_to_string(t.dir().join(key)).unwrap());
        t.write(
            "site/keys.yaml",
            t.fill(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"k": key}})),
        )
    };
    trust("right.pub");
    write_chart(&t, "range", json!({"repo": repo, "chart": "a", "version": "1.x"}));
    write_chart(&t, "latest", json!({"repo": repo, "chart": "b", "valuesSecrets": [{"name": "later", "keys": ["v"]}]}));
    let in_registry = format!("oci://{}/charts/c", front.host());
    write_chart(
        &t,
        "oci",
        json!({"chart": in_registry, "version": "3.0.0", "plainHTTP": true, "verify": {"secretName": "keys"}}),
    );
    let dependencies = json!([{"name": "b", "version": "^2", "repository": repo}]);
    Chart::new("wrapper").with_metadata("dependencies", dependencies).write_to(&t.dir().join("site/wrapper"));
    write_chart(&t, "wrapper", json!({"chart": "./wrapper"}));
    assert_eq!(vendor(&t, &[]).ok().lines().filter(|line| line.starts_with("added")).count(), 4);

    // The servers stay up only to show that nobody asks them, and the proxy would get any other request.
    let (asked, proxy) = (server.requests().len() + front.requests().len(), Server::http());
    drop(registry);
    server.guard(|_| Some(Response::new(503, "")));
    t.apply_secret("later", json!({"v": "{}"}));
    let (flags, url) = (["--manifests=site", "--vendor=site/store", "--refresh=1s"], proxy.url(""));
    let _becket = t.start_with_env(&flags, &[("HTTP_PROXY", &url), ("HTTPS_PROXY", &url)]);
    for (map, version) in [("range-a", "v1.0.0"), ("latest-b", "v2.0.0"), ("oci-c", "v3.0.0"), ("wrapper-b", "v2.0.0")]
    {
        wait_value(&t, map, version);
    }
    t.wait_passes(1);
    assert_eq!((server.requests().len() + front.requests().len(), proxy.requests().len()), (asked, 0));

    trust("wrong.pub");
    t.wait_not_ready("oci", "no valid signature");
    write_chart(&t, "new", json!({"repo": repo, "chart": "a", "version": "1.0.0"}));
    t.wait_not_ready("new", "is not in the vendor store");
}

#[test]
fn a_pin_moves_only_with_update_and_a_damaged_file_is_named_and_put_back() {
    let (t, server) = (Test::shared(), Server::http());
    let repo = server.publish(&[&chart("a", "1.0.0"), &chart("b", "1.0.0")]);
    write_chart(&t, "a", json!({"repo": repo, "chart": "a", "version": "1.x"}));
    write_chart(&t, "b", json!({"repo": repo, "chart": "b", "version": "1.0.0"}));
    let check = || t.becket(&["check", "--strict", "--manifests=site", "--vendor=site/store"]);
    assert_has(&check().stdout, &["becket.lock", "run `becket vendor`"]);
    vendor(&t, &[]).ok();
    let lock = || fs::read_to_string(t.dir().join("site/store/becket.lock")).unwrap();
    let (first, files) = (lock(), stored(&t));

    server.publish(&[&chart("a", "1.0.0"), &chart("a", "1.1.0"), &chart("b", "1.0.0")]);
    t.write(&format!("site/store/charts/{}", files[0]), "damaged");
    fs::remove_file(t.dir().join("site/store/charts").join(&files[1])).unwrap();
    assert_has(&check().stdout, &[&files[0], "does not have the digest", &files[1], "cannot be read"]);
    assert_eq!((vendor(&t, &[]).ok(), lock(), stored(&t)), (String::new(), first.clone(), files));
    check().ok();

    assert_has(&vendor(&t, &["--update"]).ok(), &["updated a 1.x", "1.0.0 to 1.1.0"]);
    assert_eq!(lock().lines().zip(first.lines()).filter(|(new, old)| new != old).count(), 2);
    fs::remove_file(t.dir().join("site/b.yaml")).unwrap();
    vendor(&t, &[]).ok();
    assert_eq!(stored(&t).len(), 2);
    vendor(&t, &["--remove-unused"]).ok();
    assert!(matches!(&stored(&t)[..], [only] if only.starts_with("a-1.1.0-")));

    server.publish(&[&chart("a", "1.1.0").values("changed: true")]);
    t.write(&format!("site/store/charts/{}", stored(&t)[0]), "damaged");
    assert_has(&vendor(&t, &[]).stderr, &["--update takes the new one"]);
}

#[test]
fn mirrors_serve_charts_and_sources_and_their_logins_are_not_lent_to_tenants() {
    let (t, origin, mirror) = (Test::exclusive(), Server::http(), Server::http());
    let (registry, _repository) = (Registry::start(&t), repository(&t));
    registry.push(&t, &chart("c", "1.0.0"));
    push(&t, &format!("{}/charts/site:live", registry.host()));
    let (empty, forward) = (Server::http(), registry.forwarder());
    let archive = format!("{}/a-1.0.0.tgz", origin.url("/public"));
    mirror.respond(
        "/charts/index.yaml",
        Response::json(&json!({"entries": {"a": [{"version": "1.0.0", "urls": [archive]}]}})),
    );
    mirror.respond("/charts/a-1.0.0.tgz", Response::ok(chart("a", "1.0.0").archive()));
    mirror.guard(move |request| {
        match request.header("authorization") == format!("Basic {}", encode_base64("node:hunter2")) {
            true => request.path.starts_with("/v2/").then(|| forward(request)),
            false => Some(Response::new(401, "").header("WWW-Authenticate", "Basic")),
        }
    });
    let entry = json!({"endpoint": [empty.url(""), mirror.url("")], "rewrite": {"^public/(.*)": "charts/$1"}});
    let config = json!({"auth": {"username": "node", "password": "hunter2"}});
    t.write(
        "registries.yaml",
        json!({"mirrors": {origin.host(): entry}, "configs": {mirror.host(): config}}).to_yaml(),
    );

    let url = format!("oci://{}/public/site:live", origin.host());
    let _becket = follow(&t, &url, &["--mirrors=registries.yaml", "--plain-http"]);
    wait_applied(&t);
    let mut in_registry =
        json!({"chart": format!("oci://{}/public/c", origin.host()), "version": "1.0.0", "plainHTTP": true});
    t.apply_spec("oci", in_registry.clone());
    t.apply_spec("repo", json!({"repo": origin.url("/public"), "chart": "a"}));
    ["oci-c", "repo-a"].iter().for_each(|map| wait_value(&t, map, "v1.0.0"));
    assert!(origin.requests().is_empty() && mirror.requests()[0].query.starts_with("ns=127.0.0.1"));

    add_tenant(&t);
    in_registry["serviceAccountName"] = "tenant".into();
    t.apply_spec("tenant", in_registry);
    assert_has(&t.wait_reason("tenant", "SourceUnavailable"), &["401", &origin.host()]);
    assert!(
        origin.requests().iter().all(|request| request.header("authorization").is_empty())
            && !t.log().contains("hunter")
    );
}

#[test]
fn a_private_chart_in_the_store_is_not_given_to_another_tenant() {
    let (t, server) = (Test::exclusive(), Server::http());
    let repo = server.publish(&[&chart("a", "1.0.0")]);
    write_chart(&t, "own", json!({"repo": repo.replace("://", "://me:hunter2@"), "chart": "a"}));
    vendor(&t, &[]).ok();
    assert!(!fs::read_to_string(t.dir().join("site/store/becket.lock")).unwrap().contains("hunter"));
    server.guard(|_| Some(Response::new(401, "")));
    let _becket = t.start(&["--manifests=site", "--vendor=site/store"]);
    t.wait_ready("own");
    add_tenant(&t);
    t.apply_spec("tenant", json!({"repo": repo, "chart": "a", "serviceAccountName": "tenant"}));
    t.wait_not_ready("tenant", "401");
}

#[test]
fn a_tenant_is_pinned_to_a_private_chart_only_if_its_own_login_works() {
    let (t, server) = (Test::shared(), Server::http());
    let repo = server.publish(&[&chart("a", "1.0.0")]);
    let right = format!("Basic {}", encode_base64("me:right"));
    server.guard(move |request| (request.header("authorization") != right).then(|| Response::new(401, "")));
    let with = |password: &str| repo.replace("://", &format!("://me:{password}@"));
    write_chart(&t, "admin", json!({"repo": with("right"), "chart": "a"}));
    vendor(&t, &[]).ok();
    for (password, is_admitted) in [("wrong", false), ("right", true)] {
        write_chart(&t, "tenant", json!({"repo": with(password), "chart": "a", "serviceAccountName": "tenant"}));
        assert_eq!(vendor(&t, &[]).code == 0, is_admitted);
        let lock = fs::read_to_string(t.dir().join("site/store/becket.lock")).unwrap();
        assert_eq!((lock.contains("private: true"), lock.contains(t.ns())), (true, is_admitted), "{lock}");
    }
}

#[test]
fn the_chart_of_a_blank_or_skipped_file_is_not_unused() {
    let (t, server) = (Test::shared(), Server::http());
    write_chart(&t, "a", json!({"repo": server.publish(&[&chart("a", "1.0.0")]), "chart": "a"}));
    vendor(&t, &[]).ok();
    for (file, text) in [("site/a.yaml.skip", ""), ("site/a.yaml", "")] {
        let path = t.write(file, text);
        assert_has(&vendor(&t, &["--remove-unused"]).stderr, &["nothing is removed"]);
        assert_eq!(stored(&t).len(), 1);
        fs::remove_file(path).unwrap();
    }
}

#[test]
fn a_secret_value_with_the_form_of_an_image_is_not_listed() {
    let t = Test::shared();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"},
        "data": {"IMAGE_AUTH": "{{ .Values.auth }}", "IMAGE": "team/a:v1"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "v", "namespace": "$NS"},
        "stringData": {"v": "auth: robot:hunter2"}});
    t.write("site/v.yaml", t.fill(secret));
    let content = Chart::new("a").template("map.yaml", map).base64();
    write_chart(&t, "a", json!({"chartContent": content, "valuesSecrets": [{"name": "v", "keys": ["v"]}]}));
    assert_eq!(t.becket(&["images", "--manifests=site"]).ok(), "docker.io/team/a:v1\n");
}
