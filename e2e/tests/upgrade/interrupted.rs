//! Operations that the old build was killed in. The current one finishes each, and asks the repository nothing.

use becket_e2e::*;

use crate::takeover::assert_deployed;
use crate::{CACHE, OldBuild, from_repository, web_with_hook};

const FINISHED: [&str; 2] = ["1 superseded", "2 deployed"];

/// The old build, once it has installed `chart` as `app` from a repository.
fn installed(chart: &Chart) -> (Test, Server, OldBuild) {
    let (t, repository) = (Test::bare(), Server::http());
    repository.publish(&[chart]);
    let old = OldBuild::start(&t, &[]);
    t.apply_spec("app", from_repository(&repository, json!({})));
    t.wait_ready("app");
    (t, repository, old)
}

fn greeting(t: &Test) -> Value {
    t.get("Deployment", "app")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"].clone()
}

fn finishes_an_upgrade_cut_off_while_applying(chart: &Chart, history_when_killed: &[&str]) {
    let (t, repository, old) = installed(chart);
    let (first_password, uid) = (t.secret_value("app", "password"), t.uid("Deployment", "app"));
    old.kill_at_deployments("PATCH", 1, || {
        t.apply_spec("app", from_repository(&repository, json!({"greeting": "goodbye"})));
    });
    let (password, downloads) = (t.secret_value("app", "password"), repository.requests().len());
    assert_ne!(password, first_password, "the upgrade had not applied the Secret");
    assert_eq!(t.history("app"), history_when_killed);
    assert_eq!(greeting(&t), "hello");

    let _new = t.start(&[CACHE]);
    assert_deployed(&t, &t, "app", &FINISHED, &password);
    assert_eq!((greeting(&t), t.uid("Deployment", "app")), (json!("goodbye"), uid));
    assert_eq!(repository.requests().len(), downloads);
}

/// For a small chart with no hooks, the old build wrote the revision to Helm's history only at the end.
#[test]
fn an_upgrade_with_no_pending_revision_is_finished() {
    finishes_an_upgrade_cut_off_while_applying(&Chart::named("web"), &["1 deployed"]);
}

#[test]
fn an_upgrade_with_a_pending_revision_is_finished() {
    finishes_an_upgrade_cut_off_while_applying(&web_with_hook("post-upgrade"), &["1 deployed", "2 pending-upgrade"]);
}

#[test]
fn a_running_hook_is_awaited_and_does_not_run_twice() {
    let (t, repository, old) = installed(&web_with_hook("pre-upgrade"));
    t.apply_spec("app", from_repository(&repository, json!({"greeting": "goodbye", "outcome": "hang"})));
    let pod = t.wait_hanging("app-migrate");
    t.wait_not_ready("app", "app-migrate");
    drop(old);
    let (job, downloads) = (t.uid("Job", "app-migrate"), repository.requests().len());
    let pending = t.revision("app", 2);

    let _new = t.start(&[CACHE]);
    t.wait_passes(2);
    assert_eq!(t.history("app"), ["1 deployed", "2 pending-upgrade"]);
    assert_eq!(greeting(&t), "hello");
    t.annotate("Pod", &pod, "fake-node/outcome", None);

    t.wait_history("app", &FINISHED);
    assert_eq!(t.revision("app", 2)["manifest"], pending["manifest"], "the chart was rendered again");
    assert_deployed(&t, &t, "app", &FINISHED, &t.secret_value("app", "password"));
    assert_eq!((greeting(&t), t.uid("Job", "app-migrate")), (json!("goodbye"), job));
    assert_eq!(repository.requests().len(), downloads);
}

#[test]
fn a_reinstall_is_finished_with_the_same_claim_password_and_address() {
    let (t, repository, old) = installed(&Chart::named("web"));
    let kept = || (t.uid("PersistentVolumeClaim", "app"), t.get("Service", "app")["spec"]["clusterIP"].clone());
    let (before, password) = (kept(), t.secret_value("app", "password"));
    // No patch can undo this edit: the server would merge both ports, which have one name.
    old.kill_at_deployments("PATCH", 1, || {
        t.edit("Service", "app", |service| service["spec"]["ports"][0]["port"] = json!(81));
    });
    assert!(!t.exists("Deployment", "app"));
    let downloads = repository.requests().len();

    let _new = t.start(&[CACHE]);
    assert_deployed(&t, &t, "app", &FINISHED, &password);
    assert_eq!((kept(), greeting(&t)), (before, json!("hello")));
    assert_eq!(t.get("Service", "app")["spec"]["ports"][0]["port"], 80);
    assert_eq!(repository.requests().len(), downloads);
}

#[test]
fn an_uninstall_is_finished() {
    let (t, repository, old) = installed(&Chart::named("web"));
    old.kill_at_deployments("DELETE", 1, || t.delete("HelmChart", "app"));
    t.wait_gone("Service", "app");
    let records = || t.at("kube-system").list("Secret").iter().filter(|one| one["type"] == "becket.dev/record").count();
    assert!(t.exists("Deployment", "app") && records() == 1);
    let downloads = repository.requests().len();

    let _new = t.start(&[CACHE]);
    for kind in ["HelmChart", "Deployment", "Service", "Secret", "PersistentVolumeClaim"] {
        t.wait_gone(kind, "app");
    }
    wait_until("the record to go", || records() == 0);
    assert_eq!(t.history("app"), [""; 0]);
    assert_eq!(repository.requests().len(), downloads);
}
