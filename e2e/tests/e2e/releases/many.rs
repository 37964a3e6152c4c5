//! Many changes at once.

use std::sync::mpsc;

use becket_e2e::*;

use super::accounts::create_deployer;

const RELEASES: usize = 64;
const WITH_ACCOUNT: &str = "app-10";
const OVERTAKEN: &str = "app-20";

/// Leaves a failed revision that only a list finds, as no number leads to it.
fn put_stray(client: &Client, release: &str, number: u32) {
    let mut stray = client.revision(release, 1);
    (stray["version"], stray["info"]["status"]) = (json!(number), json!("failed"));
    client.put_revision(&stray);
}

#[test]
fn each_of_many_upgrades_sees_its_own_history() {
    let t = Test::exclusive();
    let (proxy, names) = (Proxy::start(&t), (0..RELEASES).map(|number| format!("app-{number:02}")));
    create_deployer(&t);
    let apply_all = |message: &str| {
        for name in names.clone() {
            let account = if name == WITH_ACCOUNT { "deployer" } else { "" };
            let spec = json!({"values": {"message": message}, "serviceAccountName": account});
            t.apply_chart(&name, &Chart::new("empty"), spec);
        }
        assert_eq!(t.start(&["--once", "--resync", "1h", "--kubeconfig", &proxy.kubeconfig]).wait_exit(), 0);
    };
    apply_all("first");
    names.clone().for_each(|name| put_stray(&t, &name, 4));
    // Between the list and its check, all that was listed of one release is pushed out.
    let ((seen, lists), mut client) = (mpsc::channel(), Some(t.at(t.ns())));
    proxy.rule(move |request| {
        if request.query.contains("owner%3Dhelm") {
            seen.send((request.query.clone(), request.header("impersonate-user").to_owned())).unwrap();
        }
        if let Some(client) = client.take_if(|_| request.path.ends_with(&format!("{OVERTAKEN}.v4"))) {
            put_stray(&client, OVERTAKEN, 7);
            for number in [1, 4] {
                client.delete("Secret", &format!("sh.helm.release.v1.{OVERTAKEN}.v{number}"));
            }
        }
        Fate::Pass
    });
    apply_all("second");

    for name in names {
        let history = t.history(&name);
        let deployed: Vec<_> = history.iter().filter(|revision| revision.ends_with("deployed")).collect();
        assert_eq!(deployed, [if name == OVERTAKEN { "8 deployed" } else { "5 deployed" }], "{name}: {history:?}");
    }
    let lists: Vec<_> = lists.try_iter().collect();
    let as_account: Vec<_> = lists.iter().filter(|(_, user)| !user.is_empty()).collect();
    assert!(!as_account.is_empty() && as_account.iter().all(|(query, _)| query.contains("name%3D")), "{lists:?}");
}

#[test]
fn none_of_many_installs_misses_a_config_whether_made_before_or_meanwhile() {
    let t = Test::exclusive();
    let (proxy, name) = (Proxy::start(&t), |number: usize| format!("app-{number:02}"));
    let (early, late) = ((0..RELEASES).step_by(8), (1..RELEASES).step_by(8));
    let configured = json!({"valuesContent": "message: configured"});
    (0..RELEASES).for_each(|number| drop(t.apply_chart(&name(number), &Chart::new("empty"), json!({}))));
    early.clone().for_each(|number| drop(t.apply_config(&name(number), configured.clone())));
    let mut pending = Some((t.at(t.ns()), late.clone()));
    proxy.rule(move |request| {
        if let Some((client, late)) =
            pending.take_if(|_| request.method == "POST" && request.path.ends_with("/secrets"))
        {
            late.for_each(|number| drop(client.apply_config(&name(number), configured.clone())));
        }
        Fate::Pass
    });
    let _becket = t.start(&["--resync", "1h", "--kubeconfig", &proxy.kubeconfig]);

    (0..RELEASES).for_each(|number| drop(t.wait_ready(&name(number))));
    let is_configured = |number, revision| t.revision(&name(number), revision)["config"]["message"] == "configured";
    assert!(early.clone().all(|number| is_configured(number, 1)));
    for number in late.filter(|number| !is_configured(*number, 1)) {
        t.wait_exists("Secret", &format!("sh.helm.release.v1.{}.v2", name(number)));
        assert!(is_configured(number, 2));
    }
}

#[test]
fn releases_that_share_a_chart_each_store_the_dependencies_that_they_enable() {
    let t = Test::exclusive();
    let chart = Chart::new("parent")
        .with_metadata("dependencies", json!([{"name": "child", "version": "1.0.0", "condition": "wanted"}]))
        .file("charts/child/Chart.yaml", "{apiVersion: v2, name: child, version: 1.0.0}");
    let releases = (0..16).map(|number| (format!("app-{number}"), number % 2 == 0));
    for (name, wanted) in releases.clone() {
        t.apply_chart(&name, &chart, json!({"values": {"wanted": wanted}}));
    }
    assert_eq!(t.start(&["--once"]).wait_exit(), 0);
    for (name, wanted) in releases {
        assert_eq!(t.revision(&name, 1)["chart"]["metadata"]["dependencies"][0]["name"] == "child", wanted, "{name}");
    }
}
