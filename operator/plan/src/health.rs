//! Whether an object has become what its spec asks for, by the conventions that kstatus reads.

use serde_json::Value;

use crate::json::{holding, is_terminating, items, text};
use crate::{ObjectKey, kinds};

/// The text says what is missing or wrong, without naming the object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Current,
    InProgress(String),
    /// Something is wrong, such as a pod that crashes, but that may pass.
    Failing(String),
    /// Waiting longer is not expected to help.
    Failed(String),
}

impl Health {
    pub fn finding(&self) -> Option<&str> {
        match self {
            Self::Current => None,
            Self::InProgress(finding) | Self::Failing(finding) | Self::Failed(finding) => Some(finding),
        }
    }

    #[must_use]
    pub fn map(&self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Current => Self::Current,
            Self::InProgress(finding) => Self::InProgress(change(finding)),
            Self::Failing(finding) => Self::Failing(change(finding)),
            Self::Failed(finding) => Self::Failed(change(finding)),
        }
    }

    /// Higher is worse.
    pub fn severity(&self) -> u8 {
        match self {
            Self::Current => 0,
            Self::InProgress(_) => 1,
            Self::Failing(_) => 2,
            Self::Failed(_) => 3,
        }
    }

    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Failing(_) | Self::Failed(_))
    }
}

/// `Err` is the first finding, so that checks chain with `?`.
type Check = Result<(), Health>;

pub fn health(key: &ObjectKey, live: &Value) -> Health {
    let by_kind = |()| match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") => deployment(live),
        ("apps", "StatefulSet") => stateful_set(live),
        ("apps", "DaemonSet") => daemon_set(live),
        ("apps", "ReplicaSet") => replica_set(live),
        ("batch", "Job") => job(live),
        ("", "Pod") => pod(live),
        ("", "PersistentVolumeClaim") => until(text(live, "/status/phase") == "Bound", "it is not bound"),
        ("", "Service") => service(live),
        (kinds::CRD_GROUP, kinds::CRD) => definition(live),
        _ => match condition(live, "Ready") {
            Some(ready) if ready["status"] != "True" => Err(Health::InProgress(explain("it is not Ready", ready))),
            _ => Ok(()),
        },
    };
    any_kind(live).and_then(by_kind).err().unwrap_or(Health::Current)
}

fn any_kind(live: &Value) -> Check {
    until(!is_terminating(live), "it is being deleted")?;
    if let (Some(generation), Some(seen)) =
        (live["metadata"]["generation"].as_i64(), status(live, "observedGeneration"))
    {
        until(generation == seen, "its controller has not seen the latest change")?;
    }
    if let Some(reconciling) = holding(&live["status"], "Reconciling") {
        return Err(Health::InProgress(explain("it is being reconciled", reconciling)));
    }
    holding(&live["status"], "Stalled").map_or(Ok(()), |stalled| Err(Health::Failed(explain("it is stalled", stalled))))
}

fn deployment(live: &Value) -> Check {
    let progress = condition(live, "Progressing").map_or("", |progress| text(progress, "/reason"));
    if progress == "ProgressDeadlineExceeded" {
        return Err(Health::Failed("its progress deadline has passed".to_owned()));
    }
    can_create_pods(live)?;
    let wanted = replicas(live);
    count(live, wanted, &[("replicas", "exist"), ("updatedReplicas", "are updated")])?;
    no_surplus(live, wanted)?;
    count(live, wanted, &[("availableReplicas", "are available"), ("readyReplicas", "are ready")])?;
    // With no deadline, the controller does not report progress.
    let has_deadline =
        live["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|limit| limit != i64::from(i32::MAX));
    until(!has_deadline || progress == "NewReplicaSetAvailable", "its rollout has not finished")?;
    until(holding(&live["status"], "Available").is_some(), "it is not available")
}

fn stateful_set(live: &Value) -> Check {
    let strategy = &live["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Ok(());
    }
    let wanted = replicas(live);
    count(live, wanted, &[("replicas", "exist"), ("readyReplicas", "are ready")])?;
    no_surplus(live, wanted)?;
    if let Some(partition) = strategy["rollingUpdate"]["partition"].as_i64() {
        return count(live, wanted.saturating_sub(partition), &[("updatedReplicas", "are updated")]);
    }
    count(live, wanted, &[("currentReplicas", "are current")])?;
    until(live["status"]["currentRevision"] == live["status"]["updateRevision"], "its rollout has not finished")
}

fn daemon_set(live: &Value) -> Check {
    // The server fills in zeroes before the controller has counted the nodes.
    until(status(live, "observedGeneration").is_some(), "its controller has not seen it")?;
    let stages = [
        ("currentNumberScheduled", "are scheduled"),
        ("updatedNumberScheduled", "are updated"),
        ("numberAvailable", "are available"),
        ("numberReady", "are ready"),
    ];
    count(live, status(live, "desiredNumberScheduled").unwrap_or(0), &stages)
}

fn replica_set(live: &Value) -> Check {
    can_create_pods(live)?;
    let wanted = replicas(live);
    let stages =
        [("fullyLabeledReplicas", "exist"), ("availableReplicas", "are available"), ("readyReplicas", "are ready")];
    count(live, wanted, &stages)?;
    no_surplus(live, wanted)
}

fn can_create_pods(live: &Value) -> Check {
    let failure = holding(&live["status"], "ReplicaFailure");
    failure.map_or(Ok(()), |failure| Err(Health::Failing(explain("it cannot create its pods", failure))))
}

/// A running Job is as it should be, and so is one that its spec suspends.
fn job(live: &Value) -> Check {
    if let Some(failure) = holding(&live["status"], "Failed") {
        return Err(Health::Failed(explain("it failed", failure)));
    }
    let has_started = live["status"]["startTime"].is_string() || holding(&live["status"], "Complete").is_some();
    until(has_started || live["spec"]["suspend"] == true, "it has not started")
}

fn pod(live: &Value) -> Check {
    match text(live, "/status/phase") {
        "Succeeded" => return Ok(()),
        // kstatus calls this current, which would make a release Ready on a pod that failed.
        "Failed" => return Err(Health::Failed("it failed".to_owned())),
        "Running" if holding(&live["status"], "Ready").is_some() => return Ok(()),
        _ => {}
    }
    let is_crashing = |container: &&Value| text(container, "/state/waiting/reason") == "CrashLoopBackOff";
    if let Some(container) = items(live, "/status/containerStatuses").iter().find(is_crashing) {
        return Err(Health::Failed(format!("container {} keeps crashing", text(container, "/name"))));
    }
    Err(Health::InProgress(match condition(live, "PodScheduled") {
        Some(scheduled) if scheduled["status"] == "False" => explain("it is not scheduled", scheduled),
        _ => "it is not ready".to_owned(),
    }))
}

fn service(live: &Value) -> Check {
    until(live["spec"]["type"] != "LoadBalancer" || !text(live, "/spec/clusterIP").is_empty(), "it has no cluster IP")
}

fn definition(live: &Value) -> Check {
    let refusal = ["NamesAccepted", "Established"]
        .into_iter()
        .filter_map(|kind| condition(live, kind))
        .find(|found| found["status"] == "False" && found["reason"] != "Installing");
    match refusal {
        Some(refusal) => Err(Health::Failed(explain("it was not accepted", refusal))),
        None => until(holding(&live["status"], "Established").is_some(), "it is not established"),
    }
}

fn until(done: bool, otherwise: &str) -> Check {
    if done { Ok(()) } else { Err(Health::InProgress(otherwise.to_owned())) }
}

/// Each stage is a counter in the status, and what it says of the pods that it counts.
fn count(live: &Value, wanted: i64, stages: &[(&str, &str)]) -> Check {
    stages.iter().try_for_each(|(counter, state)| {
        let reached = status(live, counter).unwrap_or(0);
        until(reached >= wanted, &format!("{reached} of {wanted} pods {state}"))
    })
}

fn no_surplus(live: &Value, wanted: i64) -> Check {
    until(status(live, "replicas").unwrap_or(0) <= wanted, "old pods are still running")
}

fn replicas(live: &Value) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn status(live: &Value, counter: &str) -> Option<i64> {
    live["status"][counter].as_i64()
}

pub(crate) fn condition<'a>(live: &'a Value, kind: &str) -> Option<&'a Value> {
    items(live, "/status/conditions").iter().find(|condition| condition["type"] == kind)
}

pub(crate) fn explain(finding: &str, condition: &Value) -> String {
    match [text(condition, "/message"), text(condition, "/reason")].into_iter().find(|cause| !cause.is_empty()) {
        Some(cause) => format!("{finding}: {}", cause.trim_end_matches('.')),
        None => finding.to_owned(),
    }
}
