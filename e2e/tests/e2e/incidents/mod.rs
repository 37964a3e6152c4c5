//! What an operator on call needs: health, history, rollbacks, holds, windows and notifications.

mod guide;
mod health;
mod history;
mod holds;
mod notifications;
mod rollback;
mod uninstall;

use becket_e2e::*;

use crate::repair::objects::*;

/// Runs becket in the test's namespace, with `arguments` split at white space.
#[track_caller]
fn becket(t: &Test, arguments: &str) -> Output {
    t.becket(&arguments.split_whitespace().chain(["-n", t.ns()]).collect::<Vec<_>>())
}

#[track_caller]
fn refusal(output: Output) -> String {
    assert_eq!(output.code, 1, "{output:#?}");
    output.stderr
}

/// Deploys the HelmChart `app` with the ConfigMap `settings` for each value in turn.
#[track_caller]
fn deploy_each(t: &Test, values: &[&str]) {
    values.iter().for_each(|value| drop(t.deploy(CHART, &[config("settings", value)])));
}

#[track_caller]
fn wait_setting(t: &Test, value: &str) {
    t.wait_field("ConfigMap", "settings", "/data/key", value);
}

#[track_caller]
fn assert_repairs_to(t: &Test, value: &str) {
    t.patch("ConfigMap", "settings", "{data: {key: edited}}");
    wait_setting(t, value);
}

fn running(name: &str) -> Value {
    with(deployment(name, "{}"), "{spec: {replicas: 1}}")
}

/// Returns the condition's message.
#[track_caller]
fn wait_health(t: &Test, owner: &str, reason: &str, needle: &str) -> String {
    eventually(&format!("{owner} to be {reason} with {needle:?}"), || {
        let health = condition(&t.owner(owner), "Healthy").clone();
        let message = text(&health["message"]).to_owned();
        if health["reason"] == reason && message.contains(needle) { Ok(message) } else { Err(health.to_string()) }
    })
}

/// Gives the one pod of the workload `web` this status, as a kubelet would, and returns its name.
#[track_caller]
fn set_pod_status(t: &Test, status: impl Document) -> String {
    let pod =
        wait_for("a pod", || t.select("Pod", "app=web").into_iter().find(|pod| pod["spec"]["nodeName"].is_string()));
    let (name, patch) = (text(&pod["metadata"]["name"]).to_owned(), json!({"status": status.object()}));
    t.raw("PATCH", &format!("{}/status", t.path("Pod", &name)), "application/merge-patch+json", &patch).unwrap();
    name
}

fn pod_status(is_ready: bool, container: &str) -> Value {
    let base =
        json!({"name": "main", "image": "example.test/app", "imageID": "", "ready": is_ready, "restartCount": 1});
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    json!({"phase": "Running", "conditions": [ready], "containerStatuses": [with(base, container)]})
}

fn crashing() -> Value {
    pod_status(
        false,
        "{state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}",
    )
}

fn healthy() -> Value {
    pod_status(true, "{state: {running: {}}}")
}
