//! Helm's hooks: their order, their deletion, and waiting for them.

use becket_e2e::*;

use super::samples::*;

const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

fn with_hooks(hooks: impl Document) -> Chart {
    Chart::named("values").template("hooks.yaml", hooks)
}

#[test]
fn hooks_run_at_their_event_by_weight_and_then_name() {
    let t = Test::shared();
    let weighted = |name, weight| annotated(hook(config_map(name), "pre-install"), "helm.sh/hook-weight", weight);
    let mut hooks = vec![weighted("a-last", "10"), weighted("c", "2"), weighted("b", "2"), weighted("z-first", "-1")];
    let events = ["post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", "pre-rollback", "test"];
    hooks.extend(events.map(|event| hook(config_map(event), event)));
    let (chart, mark) = (with_hooks(&*hooks), t.mark());

    t.install("app", &chart, "");
    assert_eq!(t.resources("app"), ["ConfigMap/app"]);
    t.install("app", &chart, "values: {message: upgraded}");
    assert!(t.helm3().run("get hooks app").contains("z-first"));
    t.uninstall("app");

    let expected = "z-first b c a-last app post-install pre-upgrade app post-upgrade pre-delete -app post-delete";
    assert_eq!(touched(&t, mark, &["configmaps"]).join(" "), expected);
    assert_eq!(t.get("ConfigMap", "b")["metadata"]["annotations"].get("meta.helm.sh/release-name"), None);
}

#[test]
fn hooks_are_deleted_as_their_policy_says() {
    let t = Test::shared();
    let each_time = |object| hook(object, "pre-install,pre-upgrade");
    let chart = with_hooks([
        each_time(config_map("a-replaced")),
        annotated(each_time(config_map("b-succeeded")), DELETE_POLICY, "hook-succeeded"),
        annotated(
            each_time(job("c-failed", "{{ .Values.outcome }}")),
            DELETE_POLICY,
            "before-hook-creation,hook-failed",
        ),
    ]);
    t.install("app", &chart, "values: {outcome: succeed}");
    let replaced = t.uid("ConfigMap", "a-replaced");
    assert!(!t.exists("ConfigMap", "b-succeeded") && t.exists("Job", "c-failed"));

    t.apply_chart("app", &chart, "{values: {outcome: fail}, failurePolicy: abort}");
    t.wait_reason("app", "HookFailed");
    assert_ne!(t.uid("ConfigMap", "a-replaced"), replaced);
    assert!(!t.exists("ConfigMap", "b-succeeded") && !t.exists("Job", "c-failed"));
}

#[test]
fn a_hook_marked_keep_by_hand_stays_however_that_is_spelt() {
    let t = Test::shared();
    let chart = with_hooks(hook(config_map("state"), "pre-install,pre-upgrade"));
    t.install("app", &chart, "");
    t.annotate("ConfigMap", "state", "helm.sh/resource-policy", Some(" Keep"));
    let uid = t.uid("ConfigMap", "state");
    t.install("app", &chart, "values: {message: upgraded}");
    assert_eq!(t.uid("ConfigMap", "state"), uid);
}

#[test]
fn the_install_waits_for_a_hook_job_and_a_hook_pod() {
    let t = Test::shared();
    let mut pod = job("", "hang")["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!("after"));
    t.apply_chart("app", &with_hooks([hook(job("before", "hang"), "pre-install"), hook(pod, "post-install")]), "");
    t.wait_hanging("before");
    t.wait_reason("app", "Progressing");
    assert!(!t.exists("ConfigMap", "app"));
    assert_eq!(t.history("app"), ["1 pending-install"]);

    t.finish_job("before");
    t.wait_exists("Pod", "after");
    assert!(t.exists("ConfigMap", "app") && !t.is_ready("app"));
    t.annotate("Pod", "after", "fake-node/outcome", None);
    t.wait_ready("app");
    let phases: Vec<_> = items(&t.revision("app", 1)["hooks"]).iter().map(|h| h["last_run"]["phase"].clone()).collect();
    assert_eq!(phases, ["Succeeded", "Succeeded"]);
}

#[test]
fn a_failed_hook_shows_its_last_log_lines_and_deletes_nothing() {
    let t = Test::shared();
    let chart = with_hooks(hook(job("migrate", "{{ .Values.outcome }}"), "pre-upgrade"));
    t.install("app", &chart, "");
    let uid = t.uid("ConfigMap", "app");
    t.apply_chart("app", &chart, "values: {outcome: fail, message: upgraded}");
    let message = t.wait_reason("app", "HookFailed");
    assert!(message.contains("migrate") && message.contains("the last line"), "{message}");
    assert_eq!(shown(&t, "app", "message"), "default");

    t.install("app", &chart, "values: {outcome: succeed, message: upgraded}");
    assert_eq!(t.uid("ConfigMap", "app"), uid);
    assert_eq!(t.history("app"), ["1 superseded", "2 failed", "3 deployed"]);
}

#[test]
fn a_failed_hook_runs_again_under_retry_and_not_under_abort() {
    let t = Test::shared();
    let chart = with_hooks(hook(job("{{ .Release.Name }}", "fail"), "pre-install"));
    t.apply_chart("abort", &chart, "failurePolicy: abort");
    t.wait_reason("abort", "HookFailed");
    let first = t.uid("Job", "abort");
    t.apply_chart("retry", &chart, "failurePolicy: retry");
    t.wait_recreated("Job", "retry", text(&t.wait_exists("Job", "retry")["metadata"]["uid"]));
    t.wait_passes(1);
    assert_eq!(t.uid("Job", "abort"), first);
    assert_eq!(t.history("retry").len(), 1);
}

#[test]
fn a_hook_that_never_ends_fails_at_the_timeout() {
    let t = Test::shared();
    let chart = with_hooks(hook(job("slow", "hang"), "pre-install"));
    t.apply_chart("app", &chart, "{timeout: 1s, failurePolicy: abort}");
    assert!(t.wait_reason("app", "HookFailed").contains("slow"));
    assert_eq!(t.history("app"), ["1 failed"]);
}

#[test]
fn a_hook_that_vanishes() {
    let t = Test::shared();
    for outcome in ["succeed", "fail"] {
        let mut vanishing = hook(job(outcome, outcome), "pre-install");
        vanishing["spec"]["ttlSecondsAfterFinished"] = json!(0);
        t.apply_chart(outcome, &with_hooks(vanishing), "{timeout: 30m, failurePolicy: abort}");
    }
    t.wait_ready("succeed");
    t.wait_reason("fail", "HookFailed");
    t.wait_gone("Job", "fail");
    assert!(!t.exists("ConfigMap", "fail"));
}

#[test]
fn a_failed_hooks_log_shows_no_value_of_an_earlier_hooks_secret_or_of_a_lookup() {
    let t = Test::shared();
    t.apply_secret("outside", json!({"token": "looked-up-token"}));
    let mut secret = hook(object("v1", "Secret", "a-login"), "pre-install");
    secret["stringData"] = json!({"password": "hook-password"});
    let mut job = hook(job("migrate", "fail"), "pre-install");
    job["spec"]["template"]["metadata"]["annotations"]["fake-node/log"] = json!(
        "cannot use hook-password or {{ (lookup `v1` `Secret` .Release.Namespace `outside`).data.token | b64dec }}"
    );
    t.apply_chart("app", &with_hooks([secret, job]), "failurePolicy: abort");
    let message = t.wait_reason("app", "HookFailed");
    assert!(message.contains("cannot use *** or ***"), "{message}");
}

#[test]
fn the_invalid_patch_of_an_abandoned_revision_is_not_held_against_its_correction() {
    let t = Test::shared();
    let mut frozen = config_map("frozen");
    (frozen["immutable"], frozen["data"]) = (json!(true), json!({"a": "{{ .Values.frozen }}"}));
    let chart = with_hooks([frozen, hook(job("migrate", "{{ .Values.outcome }}"), "pre-upgrade")]);
    let spec = |frozen, outcome, message| {
        let values = json!({"frozen": frozen, "outcome": outcome, "message": message});
        json!({"failurePolicy": "rollback", "values": values})
    };
    t.install("app", &chart, spec("one", "succeed", "first"));
    t.apply_chart("app", &chart, spec("two", "hang", "faulty"));
    let status = format!("{}/status", t.path("Pod", &t.wait_hanging("migrate")));
    t.raw("PATCH", &status, "application/merge-patch+json", &json!({"status": {"phase": "Running"}})).unwrap();
    t.apply_chart("app", &chart, spec("one", "succeed", "corrected"));
    t.wait_not_ready("app", "the new input waits");
    t.finish_job("migrate");
    wait_shown(&t, "app", "message", "corrected");
    assert_eq!(t.history("app"), ["1 superseded", "2 failed", "3 deployed"]);
}
