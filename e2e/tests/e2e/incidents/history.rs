//! `becket history`.

use super::*;

#[test]
fn it_gives_each_revisions_cause_and_commit() {
    let (t, server) = (Test::exclusive(), Server::http());
    let repository = Repository::new(&t, "repo");
    let chart = |version| t.chart_of(&[config("settings", "{{ .Values.key }}")]).version(version);
    let commit = |version, key: &str| {
        let mut resource = helm_chart("app", &chart(version), json!({"values": {"key": key}}));
        resource["metadata"]["namespace"] = "$NS".into();
        repository.write("app.yaml", t.fill(resource)).commit()
    };
    let mut commits = vec![commit("1.0.0", "a")];
    let _becket = t.start(&["--manifests", &repository.serve(&server), "--poll=1s"]);
    for (revision, version, key) in [(1, "1.1.0", "a"), (2, "1.1.0", "b")] {
        t.wait_field("HelmChart", "app", "/status/revision", revision);
        commits.push(commit(version, key));
    }
    t.wait_field("HelmChart", "app", "/status/revision", 3);

    let history = becket(&t, "history app -o json").json();
    let column = |field: &str| items(&history).iter().map(|one| text(&one[field]).to_owned()).collect::<Vec<_>>();
    assert_eq!(column("sourceRevision"), commits);
    assert_eq!(column("cause"), ["Install complete", "the chart goes from 1.0.0 to 1.1.0", "the values change"]);
    assert_eq!(column("status"), ["superseded", "superseded", "deployed"]);
    assert_has(&becket(&t, "history app").ok(), &["app-1.1.0", &commits[1][..12], &column("time")[0]]);
}

#[test]
fn a_diff_masks_secrets_and_covers_what_helm_made() {
    let t = Test::shared();
    let objects = |value: &str| [config("settings", value), secret("login", &format!("hunter-{value}"))];
    t.helm4().run(&format!("install app {}", t.save(&t.chart_of(&objects("one")))));
    t.deploy(CHART, &objects("two"));
    t.deploy(CHART, &objects("three"));

    let of_helm = becket(&t, "history app --diff 1 2");
    assert_has(&of_helm.stdout, &["(revision 1)", "-  key: one", "+  key: two", "*** (after)"]);
    assert_has(&of_helm.stderr, &["Revision 1 is as Helm's Secret has it"]);
    let latest = becket(&t, "history app --diff 2 -o json").ok();
    assert!(latest.contains("three") && !latest.contains(&encode_base64("hunter-three")), "{latest}");
    assert_eq!(
        items(&becket(&t, "history app -o json").json())
            .iter()
            .map(|one| one["canRollBack"] == true)
            .collect::<Vec<_>>(),
        [false, true, true]
    );
    assert_has(&refusal(becket(&t, "history app --diff 9")), &["revision 9"]);
    assert_has(&refusal(becket(&t, "history nothing")), &["no HelmChart"]);
}

#[test]
fn a_failed_revision_says_why() {
    let t = Test::shared();
    deploy_each(&t, &["one"]);
    t.give(CHART, &[service("bad", "{ports: [{port: 0}]}")]);
    t.wait_reason("app", "ApplyFailed");
    assert_has(&becket(&t, "history app").ok(), &["failed", "spec.ports[0].port"]);
}

#[test]
fn a_failed_revisions_secret_values_stay_masked_after_a_rollback() {
    let t = Test::shared();
    deploy_each(&t, &["one"]);
    t.apply_secret("values", json!({"v": "password: hunter2"}));
    let objects = [config("settings", "{{ .Values.password }}"), service("bad", "{ports: [{port: 0}]}")];
    t.give(Source::Chart("{valuesSecrets: [{name: values, keys: [v]}]}"), &objects);
    t.wait_reason("app", "ApplyFailed");
    becket(&t, "rollback app").ok();
    let diff = becket(&t, "history app --diff 1 2").ok();
    assert!(diff.contains("***") && !diff.contains("hunter2"), "{diff}");
}
