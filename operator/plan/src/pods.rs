//! What a workload's pods show of why it is not healthy. The workload's own status has only counts.

use serde_json::Value;

use crate::health::{condition, explain};
use crate::json::{is_terminating, items, label, text, uid};
use crate::{ObjectKey, kinds};

/// How long a pod may take to become ready before that counts as a failure.
const SLOW_START_SECONDS: i64 = 120;
const PULL_FAILURES: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const STARTING: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];
const CRASH_LOOP: &str = "CrashLoopBackOff";

/// Whether its health follows from pods that it makes itself.
pub fn is_workload(key: &ObjectKey) -> bool {
    kinds::pod_template(key) == Some("/spec/template")
}

/// A label selector that covers the workload's pods. `None` if it has none, or its controller has yet to look at it.
pub fn selector(workload: &Value) -> Option<String> {
    let status = &workload["status"];
    let is_behind = workload["kind"] != "Job" && status["observedGeneration"] != workload["metadata"]["generation"];
    let counters = ["replicas", "currentNumberScheduled", "desiredNumberScheduled", "active", "failed"];
    let has_pods = counters.iter().any(|counter| status[counter].as_i64() > Some(0));
    let labels = workload.pointer("/spec/selector/matchLabels").and_then(Value::as_object).into_iter().flatten();
    let terms: Vec<_> = labels.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))).collect();
    (has_pods && !is_behind).then(|| terms.join(","))
}

/// A selector may cover the pods of others too.
pub fn belongs_to(pod: &Value, workload: &Value) -> bool {
    let replica_set =
        format!("{}-{}", text(workload, "/metadata/name"), label(pod, "pod-template-hash").unwrap_or_default());
    // An evicted pod stays long after it was replaced. Only a Job fails with its pods.
    (text(pod, "/status/phase") != "Failed" || workload["kind"] == "Job")
        && items(pod, "/metadata/ownerReferences").iter().any(|owner| {
            owner["uid"] == uid(workload) || (workload["kind"] == "Deployment" && owner["name"] == replica_set)
        })
}

/// Why the pod fails, if it does. The text has no count or time, as each change of it costs a write. `now` is in seconds.
pub fn failure(pod: &Value, now: i64) -> Option<String> {
    let ready = condition(pod, "Ready");
    if is_terminating(pod)
        || ready.is_some_and(|ready| ready["status"] == "True")
        || pod["status"]["phase"] == "Succeeded"
    {
        return None;
    }
    if let Some(scheduled) = condition(pod, "PodScheduled").filter(|one| one["reason"] == "Unschedulable") {
        return Some(explain("it cannot be scheduled", scheduled));
    }
    let lists = ["/status/initContainerStatuses", "/status/containerStatuses"];
    let mut unready = lists.into_iter().flat_map(|list| items(pod, list)).filter(|one| one["ready"] != true);
    if let Some(cause) = unready.clone().find_map(container_failure) {
        return Some(cause);
    } else if pod["status"]["phase"] == "Failed" {
        return Some(explain("it failed", &pod["status"]));
    }
    let since = text(ready?, "/lastTransitionTime").parse::<jiff::Timestamp>().ok()?.as_second();
    let container =
        unready.find(|one| one["state"]["terminated"].is_null()).filter(|_| now - since > SLOW_START_SECONDS)?;
    let state = match text(container, "/state/waiting/reason") {
        "" => "runs, but is not ready".to_owned(),
        reason => format!("is stuck in {reason}"),
    };
    Some(format!("container {} {state}", text(container, "/name")))
}

fn container_failure(container: &Value) -> Option<String> {
    let (name, waiting) = (text(container, "/name"), &container["state"]["waiting"]);
    let exit = |terminated: &Value| {
        let reason = Some(text(terminated, "/reason")).filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        Some(format!("exited with code {}{reason}", terminated["exitCode"].as_i64()?))
    };
    let terminated = &container["state"]["terminated"];
    let cause = match text(waiting, "/reason") {
        CRASH_LOOP => match exit(&container["lastState"]["terminated"]) {
            Some(exit) => format!("{exit}, and is in {CRASH_LOOP}"),
            None => format!("is in {CRASH_LOOP}"),
        },
        reason if PULL_FAILURES.contains(&reason) => {
            format!("cannot pull the image {} ({reason}){}", text(container, "/image"), detail(waiting))
        }
        reason if !STARTING.contains(&reason) => format!("cannot start ({reason}){}", detail(waiting)),
        _ => exit(terminated).filter(|_| terminated["exitCode"] != 0)?,
    };
    Some(format!("container {name} {cause}"))
}

fn detail(waiting: &Value) -> String {
    waiting["message"].as_str().filter(|message| !message.is_empty()).map(|one| format!(": {one}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_failure_is_named_by_its_cause() {
        let with = |state: Value| json!({"containerStatuses": [{"name": "app", "image": "a:1", "state": state}]});
        let waiting = |reason: &str| with(json!({"waiting": {"reason": reason, "message": "why"}}));
        let unready_since = |time: &str, mut status: Value| {
            status["conditions"] = json!([{"type": "Ready", "status": "False", "lastTransitionTime": time}]);
            status
        };
        let (long_ago, lately) = ("1970-01-01T00:00:00Z", "1970-01-01T00:16:00Z");
        let mut crashing = waiting(CRASH_LOOP);
        crashing["containerStatuses"][0]["lastState"] = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        let unscheduled =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no cpu"});
        let init = json!({"initContainerStatuses": [{"name": "init", "state": {"terminated": {"exitCode": 2}}}]});
        for (status, expected) in [
            (crashing, "container app exited with code 137 (OOMKilled), and is in CrashLoopBackOff"),
            (init, "container init exited with code 2"),
            (waiting("ImagePullBackOff"), "container app cannot pull the image a:1 (ImagePullBackOff): why"),
            (waiting("CreateContainerConfigError"), "container app cannot start (CreateContainerConfigError): why"),
            (json!({"conditions": [unscheduled]}), "it cannot be scheduled: no cpu"),
            (json!({"phase": "Failed", "reason": "DeadlineExceeded"}), "it failed: DeadlineExceeded"),
            (unready_since(long_ago, waiting("ContainerCreating")), "container app is stuck in ContainerCreating"),
            (unready_since(long_ago, with(json!({"running": {}}))), "container app runs, but is not ready"),
            (unready_since(lately, with(json!({"running": {}}))), ""),
            (unready_since(lately, waiting("ContainerCreating")), ""),
            (with(json!({"terminated": {"exitCode": 0}})), ""),
            (json!({"phase": "Pending"}), ""),
        ] {
            assert_eq!(failure(&json!({"status": status}), 1000).unwrap_or_default(), expected, "{status}");
        }
    }

    #[test]
    fn only_a_workloads_own_live_pods_count() {
        let deployment = json!({"kind": "Deployment", "metadata": {"name": "web", "uid": "1"}});
        for (owner, phase, expected) in
            [("web-5d", "Running", true), ("web-api-5d", "Running", false), ("web-5d", "Failed", false)]
        {
            let metadata =
                json!({"labels": {"pod-template-hash": "5d"}, "ownerReferences": [{"name": owner, "uid": "2"}]});
            assert_eq!(belongs_to(&json!({"metadata": metadata, "status": {"phase": phase}}), &deployment), expected);
        }
    }
}
