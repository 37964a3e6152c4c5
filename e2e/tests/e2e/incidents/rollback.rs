//! `becket rollback`. `resilience::writes` kills the operator in the middle of one.

use super::*;

fn renderings(t: &Test) -> Vec<Value> {
    let owner = text(&t.get("ConfigMap", "settings")["metadata"]["labels"]["becket.dev/owner"]).to_owned();
    t.at("kube-system").select("Secret", &format!("becket.dev/rendering-of={owner}"))
}

fn is_annotated(t: &Test) -> bool {
    t.owner("app")["metadata"]["annotations"]["becket.dev/rollback"].is_string()
}

#[test]
fn it_stands_against_the_file_and_a_restart_until_resume() {
    let t = Test::exclusive();
    let mut operator = t.start(&[]);
    for value in ["one", "two"] {
        let mut chart = helm_chart("app", &t.chart_of(&[config("settings", value), config(value, "a")]), "");
        chart["metadata"]["namespace"] = "$NS".into();
        t.write_manifest("app", chart);
        t.wait_exists("ConfigMap", value);
        t.wait_ready("app");
    }
    t.wait_passes(1);
    let mark = t.mark();
    let preview = becket(&t, "rollback app --dry-run").ok();
    assert_has(
        &preview,
        &[
            "-  key: two",
            "+  key: one",
            &format!("+++ ConfigMap {}/two (absent)", t.ns()),
            "would be rolled back to revision 1",
        ],
    );
    assert!(t.writes_since(mark).is_empty());

    assert_has(&becket(&t, "rollback app").ok(), &["+  key: one", "rolled back to revision 1, as revision 3"]);
    assert_eq!([t.exists("ConfigMap", "one"), t.exists("ConfigMap", "two")], [true, false]);
    t.helms().iter().for_each(|helm| assert_has(&helm.run("history app"), &["Rollback to 1"]));
    operator.restart();
    becket(&t, "sync app").ok();
    assert_repairs_to(&t, "one");
    t.assert_quiet(2);
    assert_has(&t.wait_reason("app", "RolledBack"), &["revision 1", "becket resume"]);
    assert_eq!(t.history("app"), ["1 superseded", "2 superseded", "3 deployed"]);

    becket(&t, "resume app").ok();
    wait_setting(&t, "two");
    assert_eq!(t.wait_ready("app")["status"]["revision"], 4);
}

#[test]
fn new_input_ends_it_and_a_second_one_goes_further_back() {
    let t = Test::shared();
    deploy_each(&t, &["one", "two", "three"]);
    for value in ["two", "one"] {
        becket(&t, "rollback app").ok();
        assert_eq!(t.get("ConfigMap", "settings")["data"]["key"], value);
    }
    assert_has(&refusal(becket(&t, "rollback app")), &["no earlier revision"]);
    deploy_each(&t, &["four"]);
    wait_until("the annotation to go", || !is_annotated(&t));
    assert_repairs_to(&t, "four");
}

#[test]
fn it_ends_an_upgrade_that_fails_and_runs_the_rollback_hooks() {
    let t = Test::shared();
    t.deploy(CHART, &[config("settings", "good"), hook("post-rollback", job("undo", "{}"))]);
    t.give(CHART, &[config("settings", "bad"), hook("post-upgrade", ending("fail", job("migrate", "{}")))]);
    t.wait_reason("app", "HookFailed");
    assert_has(&refusal(becket(&t, "rollback app 2")), &["never deployed"]);
    assert_has(&becket(&t, "rollback app").ok(), &["would run the post-rollback hook Job undo"]);
    assert_eq!(t.history("app"), ["1 superseded", "2 failed", "3 deployed"]);
    assert!(t.exists("Job", "undo"));
    assert_repairs_to(&t, "good");
}

#[test]
fn it_deletes_no_data_even_through_a_reinstall_and_with_prune_data() {
    let (t, source) = (Test::shared(), Source::Chart("{pruneData: true}"));
    t.deploy(source, &[frozen("a"), claim("old", "1Gi")]);
    let new = [frozen("b"), claim("old", "1Gi"), claim("new", "1Gi")];
    t.deploy(source, &new);
    let uids = t.uids_of(&new[1..]);
    assert_has(&becket(&t, "rollback app").ok(), &["would reinstall"]);
    t.wait_field("HelmChart", "app", "/status/retained/0/name", "new");
    assert_eq!((t.uids_of(&new[1..]), t.get("ConfigMap", "frozen")["data"]["key"].clone()), (uids, json!("a")));
}

#[test]
fn it_retains_the_secrets_namespaces_and_custom_resources_that_it_drops() {
    let t = Test::shared();
    t.apply(things(&["v1"], "{}"));
    t.wait_served();
    let added = [secret("login", "hunter2"), object("Thing", "a", "{}"), object("Namespace", &t.name("more"), "{}")];
    deploy_each(&t, &["one"]);
    t.deploy(CHART, &added);
    let uids = t.uids_of(&added);
    becket(&t, "rollback app").ok();
    t.wait_object("HelmChart", "app", |chart| items(&chart["status"]["retained"]).len() == 3);
    assert_eq!(t.uids_of(&added), uids);
}

#[test]
fn a_retained_claim_comes_back_with_a_password_that_the_rollback_dropped_from_its_secret() {
    let t = Test::shared();
    let login = |keys: &str| object("Secret", "login", format!("{{stringData: {{user: app, {keys}}}}}"));
    t.deploy(CHART, &[login("")]);
    t.deploy(CHART, &[login("database: '{{ randAlphaNum 20 }}'"), claim("data", "1Gi")]);
    let password = t.secret_value("login", "database");
    becket(&t, "rollback app").ok();
    assert_eq!(t.get("Secret", "login")["data"].get("database"), None);
    becket(&t, "resume app").ok();
    t.wait_field("HelmChart", "app", "/status/revision", 4);
    assert_eq!(t.secret_value("login", "database"), password);
}

#[test]
fn it_outlasts_a_forged_later_revision_and_the_end_of_a_suspend() {
    let t = Test::shared();
    deploy_each(&t, &["good", "bad"]);
    becket(&t, "rollback app").ok();
    let mut forged = t.get("Secret", "sh.helm.release.v1.app.v3");
    let labels = with(forged["metadata"]["labels"].take(), "{version: '4', becket.dev/revision: '4'}");
    forged["metadata"] = json!({"name": "sh.helm.release.v1.app.v4", "labels": labels});
    t.create(forged);
    becket(&t, "sync app").ok();
    t.wait_field("HelmChart", "app", "/status/revision", 5);

    becket(&t, "suspend app").ok();
    assert_has(&becket(&t, "resume app").ok(), &["still held or rolled back"]);
    assert_repairs_to(&t, "good");
    t.wait_reason("app", "RolledBack");
    becket(&t, "resume app").ok();
    wait_setting(&t, "bad");
}

#[test]
fn it_applies_beckets_own_copy_and_never_helms() {
    let t = Test::shared();
    deploy_each(&t, &["one", "two"]);
    let mut forged = t.revision("app", 1);
    forged["manifest"] = t.fill(config("forged", "a")).into();
    t.put_revision(&forged);
    becket(&t, "rollback app 1").ok();
    wait_setting(&t, "one");
    assert!(!t.exists("ConfigMap", "forged"));
}

#[test]
fn five_renderings_are_kept_and_they_go_with_the_release() {
    let t = Test::shared();
    deploy_each(&t, &["v1", "v2", "v3", "v4", "v5", "v6", "v7"]);
    let (kept, system) = (renderings(&t), t.at("kube-system"));
    let names: Vec<_> = kept.iter().map(|one| text(&one["metadata"]["name"])).collect();
    assert!(kept.len() == 5 && kept.iter().all(|one| one["type"] == "becket.dev/rendering"), "{names:?}");
    assert_has(&refusal(becket(&t, "rollback app 1")), &["revision 1 is not among those", "becket history app"]);
    assert_has(&refusal(becket(&t, "rollback app 7")), &["is the one that is deployed"]);
    names.iter().for_each(|name| drop(system.patch("Secret", name, "{stringData: {rendering: damaged}}")));
    assert_has(&refusal(becket(&t, "rollback app 6")), &["missing or changed"]);
    assert!(!is_annotated(&t));
    t.uninstall("app");
    names.iter().for_each(|name| system.wait_gone("Secret", name));
}

#[test]
fn a_lost_record_does_not_bring_back_what_was_rolled_back() {
    let t = Test::shared();
    deploy_each(&t, &["good", "bad"]);
    becket(&t, "rollback app").ok();
    let owner = text(&t.get("ConfigMap", "settings")["metadata"]["labels"]["becket.dev/owner"]).to_owned();
    t.at("kube-system").delete("Secret", &format!("becket.{owner}"));
    assert_has(&t.wait_reason("app", "RollbackRefused"), &["becket resume"]);
    t.wait_passes(2);
    assert_eq!(t.get("ConfigMap", "settings")["data"]["key"], "good");
    becket(&t, "resume app").ok();
    wait_setting(&t, "bad");
}

#[test]
fn it_is_finished_although_the_command_is_killed_and_is_refused_while_suspended() {
    let t = Test::shared();
    t.deploy(CHART, &[config("settings", "one"), hook("pre-rollback", ending("hang", job("undo", "{}")))]);
    deploy_each(&t, &["two"]);
    becket(&t, "suspend app").ok();
    assert_has(&refusal(becket(&t, "rollback app")), &["it is suspended"]);
    becket(&t, "resume app").ok();

    let mut command = t.becket_command();
    command.args(["rollback", "app", "-n", t.ns()]);
    let mut waiting = t.spawn(command, "rollback.log");
    t.wait_hanging("undo");
    assert!(waiting.is_running());
    waiting.kill();
    t.finish_job("undo");
    t.wait_history("app", &["1 superseded", "2 superseded", "3 deployed"]);
    wait_setting(&t, "one");
}

#[test]
fn a_failed_rollback_is_the_commands_error() {
    let t = Test::shared();
    t.deploy(CHART, &[config("settings", "one"), hook("pre-rollback", ending("fail", job("undo", "{}")))]);
    deploy_each(&t, &["two"]);
    assert_has(&refusal(becket(&t, "rollback app")), &["the rollback has failed", "undo"]);
    assert_repairs_to(&t, "two");
}
