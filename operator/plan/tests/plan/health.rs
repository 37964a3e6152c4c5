use becket_plan::{Health, ObjectKey, health};

use crate::{merged, yaml};

/// Each case is a merge patch on `base`, and the start of the verdict.
#[track_caller]
fn check(group: &str, kind: &str, base: &str, cases: &[(&str, &str)]) {
    for (change, expected) in cases {
        let live = merged(yaml(base), change);
        let verdict = match health(&ObjectKey::new(group, kind, "n", "x"), &live) {
            Health::Current => "current".to_owned(),
            Health::InProgress(why) => format!("waiting: {why}"),
            Health::Failing(why) => format!("failing: {why}"),
            Health::Failed(why) => format!("failed: {why}"),
        };
        assert!(verdict.starts_with(expected), "{kind} with {change}: {verdict}");
    }
}

#[test]
fn any_kind_follows_the_conventions() {
    check(
        "x.io",
        "Deployment",
        "{metadata: {generation: 2}}",
        &[
            ("{}", "current"),
            ("{status: odd}", "current"),
            ("{status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]}}", "current"),
            (
                "{status: {observedGeneration: 1, conditions: [{type: Stalled, status: 'True'}]}}",
                "waiting: its controller",
            ),
            ("{metadata: {deletionTimestamp: now}}", "waiting: it is being deleted"),
            (
                "{status: {conditions: [{type: Ready, status: Unknown, reason: Issuing}]}}",
                "waiting: it is not Ready: Issuing",
            ),
            ("{status: {conditions: [{type: Reconciling, status: 'True'}]}}", "waiting"),
            (
                "{status: {conditions: [{type: Stalled, status: 'True', message: no disk}]}}",
                "failed: it is stalled: no disk",
            ),
            ("{status: {conditions: [{type: Stalled, status: 'False'}]}}", "current"),
        ],
    );
}

#[test]
fn a_deployment_is_current_once_rolled_out() {
    let base = "{spec: {replicas: 2, progressDeadlineSeconds: 600},
        status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2, conditions: [
        {type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}}";
    check(
        "apps",
        "Deployment",
        base,
        &[
            ("{}", "current"),
            ("{status: null}", "waiting: 0 of 2 pods exist"),
            ("{status: {updatedReplicas: 1}}", "waiting: 1 of 2 pods are updated"),
            ("{status: {replicas: 3}}", "waiting: old pods"),
            ("{status: {availableReplicas: null}}", "waiting: 0 of 2 pods are available"),
            ("{status: {conditions: [{type: Available, status: 'True'}]}}", "waiting: its rollout"),
            (
                "{spec: {progressDeadlineSeconds: 2147483647},
                    status: {conditions: [{type: Available, status: 'True'}]}}",
                "current",
            ),
            ("{spec: {progressDeadlineSeconds: null}, status: {conditions: []}}", "waiting: it is not available"),
            ("{status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}}", "failed"),
        ],
    );
}

#[test]
fn sets_count_their_pods() {
    let base = "{spec: {replicas: 3}, status: {replicas: 3, readyReplicas: 3, currentReplicas: 3, updatedReplicas: 1}}";
    check(
        "apps",
        "StatefulSet",
        base,
        &[
            ("{}", "current"),
            ("{status: {readyReplicas: 2}}", "waiting: 2 of 3 pods are ready"),
            ("{status: {updateRevision: b}}", "waiting: its rollout"),
            ("{spec: {updateStrategy: {type: OnDelete}}, status: null}", "current"),
            ("{spec: {updateStrategy: {rollingUpdate: {partition: 2}}}, status: {updateRevision: b}}", "current"),
            ("{spec: {updateStrategy: {rollingUpdate: {partition: 0}}}}", "waiting: 1 of 3 pods are updated"),
        ],
    );
    check(
        "apps",
        "DaemonSet",
        "{status: {desiredNumberScheduled: 0}}",
        &[
            ("{}", "waiting: its controller"),
            ("{status: {observedGeneration: 1}}", "current"),
            (
                "{status: {observedGeneration: 1, desiredNumberScheduled: 1, currentNumberScheduled: 1}}",
                "waiting: 0 of 1 pods are updated",
            ),
        ],
    );
    check(
        "apps",
        "ReplicaSet",
        "{status: {replicas: 1, fullyLabeledReplicas: 1, availableReplicas: 1, readyReplicas: 1}}",
        &[
            ("{}", "current"),
            ("{spec: {replicas: 0}}", "waiting: old pods"),
            ("{status: {conditions: [{type: ReplicaFailure, status: 'True'}]}}", "failing: it cannot create"),
        ],
    );
}

#[test]
fn other_built_in_kinds_have_rules_of_their_own() {
    check(
        "batch",
        "Job",
        "{}",
        &[
            ("{}", "waiting"),
            ("{spec: {suspend: true}}", "current"),
            ("{status: {startTime: now}}", "current"),
            (
                "{status: {startTime: now, conditions: [{type: Failed, status: 'True', reason: Limit}]}}",
                "failed: it failed: Limit",
            ),
        ],
    );
    check(
        "",
        "Pod",
        "{status: {phase: Running}}",
        &[
            ("{}", "waiting"),
            ("{status: {conditions: [{type: Ready, status: 'True'}]}}", "current"),
            ("{status: {phase: Succeeded, conditions: [{type: Ready, status: 'False'}]}}", "current"),
            ("{status: {phase: Failed}}", "failed"),
            (
                "{status: {containerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}}]}}",
                "failed: container a",
            ),
            (
                "{status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False'}]}}",
                "waiting: it is not scheduled",
            ),
        ],
    );
    check("", "PersistentVolumeClaim", "{}", &[("{}", "waiting"), ("{status: {phase: Bound}}", "current")]);
    check(
        "",
        "Service",
        "{spec: {type: LoadBalancer}}",
        &[("{}", "waiting"), ("{spec: {clusterIP: 10.0.0.1}}", "current")],
    );
    check(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        "{}",
        &[
            ("{status: {conditions: [{type: Established, status: 'False', reason: Installing}]}}", "waiting"),
            ("{status: {conditions: [{type: NamesAccepted, status: 'False'}]}}", "failed"),
            ("{status: {conditions: [{type: Established, status: 'True'}]}}", "current"),
        ],
    );
}
