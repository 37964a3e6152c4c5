//! `examples/fleet`, the guides that follow it, and `becket outdated`.

use super::*;

const REPO: &str = "https://stefanprodan.github.io/podinfo";

/// It takes the values that the example sets.
fn podinfo(version: &str) -> Chart {
    let container = json!({"name": "podinfo", "image": "{{ .Values.image.repository }}:{{ .Chart.Version }}"});
    let labels = json!({"app": "podinfo"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": "COUNT", "selector": {"matchLabels": labels}, "template": template});
    let deployment =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "podinfo"}, "spec": spec});
    let chart =
        Chart::new("podinfo").version(version).values("{replicaCount: 1, image: {repository: example.test/podinfo}}");
    chart.template("deployment.yaml", deployment.to_string().replace("\"COUNT\"", " {{ .Values.replicaCount }}"))
}

/// A copy of the example in the test's directory, whose chart comes from the server that is returned.
fn example(t: &Test) -> Server {
    let server = Server::http();
    t.tool(&format!("cp -r {} examples", repository_root().join("examples").display()));
    let (base, repo) = ("examples/fleet/base/podinfo.yaml", server.publish(&[&podinfo("6.7.1"), &podinfo("6.9.0")]));
    let text = fs::read_to_string(t.dir().join(base)).unwrap();
    assert!(text.contains(REPO));
    t.write(base, text.replace(REPO, &repo));
    server
}

#[track_caller]
fn assert_site(t: &Test, name: &str, replicas: u8, image: &str) {
    let (site, deployment) = (t.at("default").get("ConfigMap", "site"), t.at("default").get("Deployment", "podinfo"));
    let actual = json!([
        site["data"]["name"],
        deployment["spec"]["replicas"],
        deployment["spec"]["template"]["spec"]["containers"][0]["image"]
    ]);
    assert_eq!(actual, json!([name, replicas, image]));
}

#[test]
fn the_guide_to_many_sites_checks_deploys_and_promotes() {
    let t = Test::exclusive();
    let _server = example(&t);
    let printed = Page::read("many-sites.md").run(&t);
    assert_has(&printed, &["6.7.1     6.7.1    6.9.0", "every value would still work", "6.9.0     6.9.0    6.9.0"]);
    assert_site(&t, "shop", 3, "example.test/podinfo:6.9.0");
}

#[test]
fn the_canary_runs_the_version_of_its_config() {
    let t = Test::exclusive();
    let _server = example(&t);
    t.becket(&["run", "--once", "--manifests=examples/fleet/sites/canary"]).ok();
    assert_site(&t, "canary", 1, "example.test/podinfo:6.9.0");
}

#[test]
fn the_guide_to_air_gaps_asks_the_repository_only_to_vendor() {
    let t = Test::exclusive();
    let server = example(&t);
    let image = "registry.ship.example/stefanprodan/podinfo:6.7.1";
    assert_has(&Page::read("air-gaps.md").run(&t), &["wanted: 6.7.1", &format!("\n{image}\n")]);
    assert_eq!(server.requests().len(), 2);
    assert_site(&t, "ship", 1, image);
}

#[test]
fn outdated_says_what_the_newest_chart_would_break_reinstall_and_retain() {
    let (t, server) = (Test::exclusive(), Server::http());
    let old = Chart::named("web").version("1.0.0");
    let deployment = fs::read_to_string(repository_root().join("testcharts/web/templates/deployment.yaml")).unwrap();
    let deployment = deployment.replace(".Values.greeting", ".Values.message").replace("app:", "application:");
    let new = old.clone().version("2.0.0").template("deployment.yaml", deployment).template("claim.yaml", "");
    let spec = json!({"repo": server.publish(&[&old]), "chart": "web", "version": "1.x", "values": {"greeting": "hi"}});
    let resource = t.apply_spec("app", spec);
    t.becket(&["run", "--once"]).ok();
    assert_has(&t.becket(&["outdated"]).stderr, &["Every chart is up to date"]);

    server.publish(&[&old, &old.clone().version("1.1.0"), &new, &new.clone().version("3.0.0-rc.1")]);
    t.write("site/app.json", resource.to_string());
    for (flags, current) in [(&[][..], "1.0.0"), (&["--manifests=site"], "1.1.0")] {
        let found = t.becket(&[&["outdated", "--explain", "-o", "json"], flags].concat()).json();
        let (versions, upgrade) =
            (["current", "wanted", "newest"].map(|field| text(&found[0][field])), &found[0]["upgrade"]);
        assert_eq!(versions, [current, "1.1.0", "2.0.0"]);
        assert_has(&upgrade["findings"].to_string(), &["no template uses the value greeting"]);
        assert_has(text(&upgrade["reinstall"]), &["selector"]);
        assert_has(&upgrade["retained"].to_string(), &["PersistentVolumeClaim"]);
    }
    server.guard(|_| Some(Response::new(503, "")));
    assert_eq!(t.becket(&["outdated"]).code, 1);
}
