//! The objects that a release has put in a cluster, in a form that two runs can compare.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use becket_e2e::*;

/// Each object's leaves by JSON pointer, under `KIND NAMESPACE/NAME`.
pub type Snapshot = BTreeMap<String, BTreeMap<String, Value>>;

/// Bookkeeping of the cluster's, and becket's own resources.
const IGNORED_KINDS: [&str; 6] = ["Event", "IPAddress", "Lease", "Node", "HelmChart", "Addon"];

/// The last segment of each field that the cluster allocates, or that a controller writes in its own time.
const ALLOCATED: [&str; 7] = [
    "/nodePort",
    "/healthCheckNodePort",
    "controller-uid",
    "/deployment.kubernetes.io~1revision",
    "/kubernetes.io~1service-account.uid",
    "/volume.kubernetes.io~1storage-provisioner",
    "/volume.beta.kubernetes.io~1storage-provisioner",
];

/// Tells what has been added to a cluster since it was made.
pub struct Baseline<'a> {
    client: &'a Client,
    uids: HashSet<String>,
}

impl<'a> Baseline<'a> {
    pub fn of(client: &'a Client) -> Self {
        client.wait_exists("ServiceAccount", "default");
        Self { client, uids: client.everything().iter().map(|object| uid(object).to_owned()).collect() }
    }

    pub fn include(&mut self, object: &Value) {
        self.uids.insert(uid(object).to_owned());
    }

    pub fn is_added(&self, object: &Value) -> bool {
        !self.uids.contains(uid(object))
    }

    fn added(&self) -> Vec<Value> {
        let is_new = |object: &Value| {
            // The APIService that follows each CRD.
            let automatic = object["metadata"]["labels"].get("kube-aggregator.kubernetes.io/automanaged").is_some();
            self.is_added(object) && !IGNORED_KINDS.contains(&text(&object["kind"])) && !automatic
        };
        self.client.everything().into_iter().filter(is_new).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.added().into_iter().filter(is_from_the_chart).map(|object| (name(&object), leaves(object))).collect()
    }

    /// Each workload's UID and generation, which a restart of its pods would change.
    pub fn workloads(&self) -> BTreeSet<String> {
        let state = |object: &Value| format!("{} {} {}", name(object), uid(object), object["metadata"]["generation"]);
        let is_workload = |object: &&Value| ["DaemonSet", "Deployment", "StatefulSet"].contains(&text(&object["kind"]));
        self.added().iter().filter(is_workload).map(state).collect()
    }

    /// Removes all that was added, finalizers or not.
    pub fn restore(&self) {
        eventually("the cluster to be as it was", || {
            let added = self.added();
            for object in &added {
                let group = text(&object["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
                let (kind, metadata) = (format!("{}.{group}", text(&object["kind"])), &object["metadata"]);
                let client = self.client.at(text(&metadata["namespace"]));
                let _ = client.try_delete(&kind, text(&metadata["name"]));
                if metadata.get("finalizers").is_some() {
                    let _ = client.try_patch(&kind, text(&metadata["name"]), "metadata: {finalizers: null}");
                }
            }
            if added.is_empty() { Ok(()) } else { Err(format!("{:?}", added.iter().map(name).collect::<Vec<_>>())) }
        });
    }
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

fn name(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!("{} {}/{}", text(&object["kind"]), text(&metadata["namespace"]), text(&metadata["name"]))
}

fn is_from_the_chart(object: &Value) -> bool {
    let metadata = &object["metadata"];
    let managers: Vec<_> =
        items(&metadata["managedFields"]).iter().filter(|one| one["subresource"].is_null()).collect();
    let by_the_cluster =
        !managers.is_empty() && managers.iter().all(|entry| text(&entry["manager"]).starts_with("kube-"));
    let is_default_account = object["kind"] == "ServiceAccount" && metadata["name"] == "default";
    let is_record =
        ["helm.sh/release.v1", "becket.dev/record", "becket.dev/rendering"].contains(&text(&object["type"]));
    let is_going = metadata.get("deletionTimestamp").is_some() || object["spec"]["ttlSecondsAfterFinished"].is_number();
    !(by_the_cluster || is_default_account || is_record || is_going)
}

fn leaves(mut object: Value) -> BTreeMap<String, Value> {
    let mut unstable = vec![("", "status"), ("/spec", "clusterIPs")];
    let bookkeeping = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
    unstable.extend(bookkeeping.map(|field| ("/metadata", field)));
    if object["spec"]["clusterIP"] != "None" {
        unstable.push(("/spec", "clusterIP"));
    }
    if object.get("aggregationRule").is_some() {
        unstable.push(("", "rules"));
    }
    if object["type"] == "kubernetes.io/service-account-token" {
        unstable.push(("", "data"));
    }
    for (parent, field) in unstable {
        object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
    }
    let mut found = BTreeMap::new();
    flatten(String::new(), object, &mut found);
    found.retain(|pointer, _| {
        !pointer.starts_with("/metadata/labels/becket.dev~1") && !ALLOCATED.iter().any(|end| pointer.ends_with(end))
    });
    found
}

fn flatten(pointer: String, value: Value, found: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, value) in fields {
                flatten(format!("{pointer}/{}", key.replace('/', "~1")), value, found);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, value) in items.into_iter().enumerate() {
                flatten(format!("{pointer}/{index}"), value, found);
            }
        }
        leaf => drop(found.insert(pointer, leaf)),
    }
}

/// Where becket's stages differ from helm's. A value in which helm's own runs differ, such as a password, need only be
/// there, and last through the upgrade if helm's does.
pub fn differences(beckets: &[Snapshot; 3], helms: &[[Snapshot; 3]]) -> Vec<String> {
    let mut found = Vec::new();
    for (stage, stage_name) in ["install", "upgrade", "uninstall"].into_iter().enumerate() {
        let (ours, theirs) = (&beckets[stage], &helms[0][stage]);
        for name in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let (Some(our_object), Some(their_object)) = (ours.get(name), theirs.get(name)) else {
                let who = if ours.contains_key(name) { "becket" } else { "helm" };
                found.push(format!("after the {stage_name}, only {who} has {name}"));
                continue;
            };
            for pointer in our_object.keys().chain(their_object.keys()).collect::<BTreeSet<_>>() {
                let (our_value, their_value) = (our_object.get(pointer), their_object.get(pointer));
                let at = |run: &[Snapshot; 3], stage: usize| run[stage].get(name)?.get(pointer).cloned();
                let lasts = |run: &[Snapshot; 3]| at(run, 0) == at(run, stage);
                let is_excused = || {
                    let is_random = helms.iter().any(|run| at(run, stage).as_ref() != their_value);
                    is_random && our_value.is_some() && (lasts(beckets) || !helms.iter().all(lasts))
                };
                // A stated difference: helm lets the count fall to 1 when an upgrade turns autoscaling on.
                let is_target = |one: &BTreeMap<String, Value>| {
                    one.get("/spec/scaleTargetRef/name")
                        .is_some_and(|target| name.ends_with(&format!("/{}", text(target))))
                };
                let keeps_scale = pointer == "/spec/replicas" && lasts(beckets) && ours.values().any(is_target);
                if our_value != their_value && !is_excused() && !keeps_scale {
                    let [ours, theirs] = [our_value, their_value].map(|v| v.map_or("nothing".into(), Value::to_string));
                    found.push(format!("after the {stage_name}, {name} {pointer}: {ours:.200}, not {theirs:.200}"));
                }
            }
        }
    }
    found
}

#[test]
fn only_what_varies_under_helm_is_excused() {
    let run = |passwords: [&str; 2], port: u16| {
        let stage = |password| Snapshot::from([("Secret".into(), leaves(json!({"password": password, "port": port})))]);
        [stage(passwords[0]), stage(passwords[1]), Snapshot::new()]
    };
    let helms = [run(["a", "a"], 80), run(["b", "b"], 80)];
    assert_eq!(differences(&run(["c", "c"], 80), &helms).len(), 0);
    assert_eq!(differences(&run(["c", "d"], 80), &helms).len(), 1);
    assert_eq!(differences(&run(["c", "c"], 81), &helms).len(), 2);
    assert_eq!(differences(&Default::default(), &helms).len(), 2);
}
