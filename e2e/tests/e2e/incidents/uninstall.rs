//! `becket uninstall`.

use super::*;

#[test]
fn it_asks_first_refuses_while_becket_runs_and_can_be_run_again_after_a_kill() {
    let t = Test::bare();
    let mut operator = t.start(&[]);
    t.wait_ready(&t.write_manifest("a", config("plain", "a")));
    deploy_each(&t, &["one", "two"]);
    let (system, objects) = (t.at("kube-system"), [("ConfigMap", "plain"), ("ConfigMap", "settings")]);
    system.apply_secret("not-beckets", json!({"a": "b"}));
    let (uids, secrets) = (t.uids(&objects), system.list("Secret").len());

    let plan = t.becket(&["uninstall", "--dry-run"]).ok();
    assert_has(&plan, &["remove the finalizer of HelmChart", "becket-rendering.", "addons.becket.dev"]);
    assert_has(&refusal(t.becket(&["uninstall"])), &["--yes"]);
    assert_has(&refusal(t.becket(&["uninstall", "--yes"])), &["becket still runs"]);
    assert_eq!(system.list("Secret").len(), secrets);

    operator.kill();
    let (proxy, mut command) = (Proxy::start(&t), t.becket_command());
    let mut deletes = 0..1;
    proxy.rule(
        move |request| if request.method == "DELETE" && deletes.next().is_none() { Fate::Swallow } else { Fate::Pass },
    );
    command.args(["uninstall", "--yes", "--kubeconfig", &proxy.kubeconfig]);
    let mut first = t.spawn(command, "uninstall.log");
    wait_until("a delete", || system.list("Secret").len() < secrets);
    first.kill();
    t.becket(&["uninstall", "--yes"]).ok();

    t.wait_gone("CustomResourceDefinition", "addons.becket.dev");
    assert_eq!(system.list("Secret").len(), 1);
    system.delete("Secret", "not-beckets");
    t.uninstall("app");
    assert_eq!(t.uids(&objects), uids);
    assert_has(&t.becket(&["uninstall"]).ok(), &["Nothing of becket is left"]);
    t.helm3().run("rollback app 1");
    wait_setting(&t, "one");
}

#[test]
fn it_warns_of_a_release_that_helm_would_find_pending() {
    let t = Test::shared();
    t.give(CHART, &[hook("pre-install", ending("hang", job("migrate", "{}")))]);
    t.wait_hanging("migrate");
    let warning = format!("not finished its work on HelmChart {}/app", t.ns());
    assert_has(&t.becket(&["uninstall", "--dry-run"]).stderr, &[&warning]);
}
