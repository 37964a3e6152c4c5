//! Stands in for the scheduler and kubelet of one node. No container runs.
//!
//! Every Pod is bound and reported ready, or as succeeded if it does not restart, so the real controllers roll out
//! workloads and complete Jobs. The Pod annotation `fake-node/outcome` changes that to `fail`, or to `hang` for as long
//! as it stays. The annotation `fake-node/log` is what each of the Pod's containers has logged.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::thread;

use reqwest::Method;
use serde_json::{Value, json};

use crate::client::{Client, JSON, MERGE_PATCH};
use crate::connection::Connection;
use crate::document::{items, text};
use crate::pki::Authority;
use crate::server::{Response, Server};
use crate::wait::wait_for;

const NAME: &str = "fake-node";

/// Runs until the API server goes away.
pub fn start(api: Arc<Connection>) {
    let logs = log_server(api.clone());
    let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": NAME});
    let status = json!({
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": logs.port()}},
    });
    let node = json!({"metadata": {"name": NAME, "labels": labels}, "status": status});
    api.write(Method::POST, "/api/v1/nodes", JSON, &node).unwrap();
    thread::spawn(move || {
        let _logs = logs;
        while let Ok(watch) = api.request(Method::GET, "/api/v1/pods?watch=true").send() {
            for line in BufReader::new(watch).lines().map_while(Result::ok) {
                let event: Value = serde_json::from_str(&line).unwrap_or_default();
                if event["type"] == "ADDED" || event["type"] == "MODIFIED" {
                    advance(&api, &event["object"]);
                }
            }
        }
    });
}

impl Client {
    /// Waits for the hanging pod of a Job, and returns its name.
    #[track_caller]
    pub fn wait_hanging(&self, job: &str) -> String {
        wait_for(&format!("the pod of the Job {job}"), || {
            let hangs = |pod: &Value| pod["metadata"]["annotations"]["fake-node/outcome"] == "hang";
            let pod = self.select("Pod", &format!("job-name={job}")).into_iter().find(hangs)?;
            Some(text(&pod["metadata"]["name"]).to_owned())
        })
    }

    /// Lets the hanging pod of a Job succeed.
    #[track_caller]
    pub fn finish_job(&self, job: &str) {
        self.annotate("Pod", &self.wait_hanging(job), "fake-node/outcome", None);
    }
}

fn log_server(api: Arc<Connection>) -> Server {
    let server = Server::tls(Authority::of_clusters(), None);
    server.guard(move |request| {
        let mut segments = request.path.strip_prefix("/containerLogs/")?.split('/');
        let pod = api.get(&format!("/api/v1/namespaces/{}/pods/{}", segments.next()?, segments.next()?)).ok()?;
        let lines: Vec<_> = text(&pod["metadata"]["annotations"]["fake-node/log"]).split_inclusive('\n').collect();
        let tail = request.query.split('&').find_map(|pair| pair.strip_prefix("tailLines=")?.parse().ok());
        Some(Response::ok(lines[lines.len().saturating_sub(tail.unwrap_or(usize::MAX))..].concat()))
    });
    server
}

fn advance(api: &Connection, pod: &Value) {
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    let path = format!("/api/v1/namespaces/{}/pods/{}", text(&metadata["namespace"]), text(&metadata["name"]));
    let outcome = text(&metadata["annotations"]["fake-node/outcome"]);
    let phase = &pod["status"]["phase"];
    let has_further_to_go = phase == "Pending" || (phase == "Running" && spec["restartPolicy"] != "Always");
    // A refusal means that the Pod has changed or gone, and its next event follows.
    let _ = if metadata.get("deletionTimestamp").is_some() {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
        api.write(Method::DELETE, &path, JSON, &options)
    } else if spec.get("nodeName").is_none() {
        let binding = json!({"metadata": {"name": metadata["name"], "uid": metadata["uid"]}, "target": {"name": NAME}});
        api.write(Method::POST, &format!("{path}/binding"), JSON, &binding)
    } else if has_further_to_go && outcome != "hang" {
        let patch = json!({"metadata": {"uid": metadata["uid"]}, "status": status(pod, outcome == "fail")});
        api.write(Method::PATCH, &format!("{path}/status"), MERGE_PATCH, &patch)
    } else {
        return;
    };
}

fn status(pod: &Value, fails: bool) -> Value {
    let time = &pod["metadata"]["creationTimestamp"];
    let (phase, up) = match (pod["spec"]["restartPolicy"] == "Always", fails) {
        (true, _) => ("Running", !fails),
        (false, true) => ("Failed", false),
        (false, false) => ("Succeeded", false),
    };
    let state = if up {
        json!({"running": {"startedAt": time}})
    } else {
        json!({"terminated": {"exitCode": i32::from(fails), "finishedAt": time}})
    };
    let container = |container: &Value| {
        let (name, image) = (&container["name"], &container["image"]);
        json!({"name": name, "image": image, "imageID": "", "ready": up, "restartCount": 0, "state": state})
    };
    json!({
        "phase": phase,
        "startTime": time,
        "conditions": [{"type": "Ready", "status": if up { "True" } else { "False" }, "lastTransitionTime": time}],
        "containerStatuses": items(&pod["spec"]["containers"]).iter().map(container).collect::<Vec<_>>(),
    })
}
