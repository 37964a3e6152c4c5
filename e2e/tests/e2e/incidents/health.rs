//! The conditions `Healthy`, `Reconciling` and `Stalled`.

use std::time::Duration;

use super::*;

table! { [names_the_pod_and_the_cause]
    a_crash_in_a_release: (CHART, "Deployment", crashing(), "container main exited with code 137 (OOMKilled), and is in CrashLoopBackOff"),
    a_crash_in_a_file: (Source::File, "StatefulSet", crashing(), "container main exited with code 137"),
    a_missing_image: (
        CHART,
        "Deployment",
        pod_status(false, "{state: {waiting: {reason: ImagePullBackOff, message: not found}}}"),
        "cannot pull the image example.test/app (ImagePullBackOff): not found",
    ),
    no_room: (
        CHART,
        "Deployment",
        "{conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: Insufficient cpu}]}".object(),
        "cannot be scheduled: Insufficient cpu",
    ),
}

/// The pod was never ready, so its workload's status does not change when it begins to fail.
fn names_the_pod_and_the_cause((source, kind, status, cause): (Source, &str, Value, &str)) {
    let t = Test::shared();
    let owner = t.deploy(source, &[ending("hang", with(workload(kind, "web", "{}"), "{spec: {replicas: 1}}"))]);
    wait_health(&t, &owner, "Progressing", "its pods are not all ready");
    let pod = set_pod_status(&t, status);
    assert_has(&wait_health(&t, &owner, "Unhealthy", cause), &[&pod]);
    assert!(t.is_ready(&owner));
    assert_eq!(t.wait_event(&owner, cause).severity, "Warning");
    t.assert_quiet(2);

    set_pod_status(&t, healthy());
    wait_health(&t, &owner, "Healthy", "");
    t.assert_quiet(2);
}

#[test]
fn status_and_kubectl_show_a_pod_that_begins_to_crash() {
    let t = Test::shared();
    t.deploy(CHART, &[running("web")]);
    wait_health(&t, "app", "Healthy", "");
    becket(&t, "status --exit-code").ok();
    let pod = set_pod_status(&t, crashing());
    let subject = json!({"kind": "Pod", "namespace": "$NS", "name": pod});
    t.create(object(
        "Event",
        "probe",
        json!({"type": "Warning", "reason": "BackOff", "message": "restarting", "involvedObject": subject}),
    ));
    wait_health(&t, "app", "Unhealthy", "137");

    let table = becket(&t, "status --exit-code");
    assert_eq!((table.code, becket(&t, "status").code, becket(&t, "status app --exit-code").code), (1, 0, 1));
    assert_has(&table.stdout, &["HEALTHY", "True    InSync   False", &pod]);
    assert_has(
        &becket(&t, "status app").ok(),
        &["Failing pods:", "OOMKilled", "Recent Events:", "Installed", "BackOff"],
    );
    let tree = becket(&t, "status app -o json").json()[0].clone();
    assert_eq!([&tree["healthy"], &tree["objects"][0]["failingPods"][0]["name"]], [&json!(false), &json!(pod)]);
    let columns = Output::of(t.command("kubectl").args(["-n", t.ns(), "get", "helmchart", "app"])).ok();
    assert_has(&columns.split_whitespace().collect::<Vec<_>>().join(" "), &["HEALTHY", "True InSync False"]);
}

#[test]
fn a_flapping_pod_costs_only_a_few_writes() {
    let t = Test::shared();
    t.deploy(Source::Chart("{wait: true}"), &[running("web")]);
    wait_health(&t, "app", "Healthy", "");
    t.wait_passes(1);
    let mark = t.mark();
    for status in [healthy(), crashing()].iter().cycle().take(30) {
        set_pod_status(&t, status.clone());
        std::thread::sleep(Duration::from_millis(400));
    }
    wait_health(&t, "app", "Unhealthy", "137");
    let writes = t.writes_since(mark).iter().filter(|write| write.subresource == "status").count();
    assert!((1..=8).contains(&writes), "{writes}");
}

#[test]
fn a_secret_value_in_a_pods_status_is_masked() {
    let t = Test::shared();
    t.deploy(CHART, &[secret("login", "hunter2-hunter2"), running("web")]);
    wait_health(&t, "app", "Healthy", "");
    set_pod_status(
        &t,
        pod_status(false, "{state: {waiting: {reason: RunContainerError, message: no file hunter2-hunter2}}}"),
    );
    wait_health(&t, "app", "Unhealthy", "no file ***");
    assert!(!becket(&t, "status app").ok().contains("hunter2"));
}

#[test]
fn reconciling_and_stalled_are_present_only_while_they_hold() {
    let t = Test::shared();
    let kstatus = || ["Reconciling", "Stalled"].map(|kind| condition(&t.owner("app"), kind)["status"] == "True");
    t.give(CHART, &[hook("pre-install", ending("hang", job("migrate", "{}")))]);
    t.wait_hanging("migrate");
    wait_until("Reconciling", || kstatus() == [true, false]);
    t.finish_job("migrate");
    t.wait_ready("app");
    assert_eq!(kstatus(), [false, false]);
    t.give(CHART, &[config("a", "{{ fail `no` }}")]);
    t.wait_reason("app", "RenderFailed");
    assert_eq!(kstatus(), [false, true]);
}
