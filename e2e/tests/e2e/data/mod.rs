//! Only an order deletes data.

mod backup;
mod conflicts;
mod gate;
mod max_prune;
mod own_state;
mod reinstall;
mod whole_input;

use becket_e2e::*;

use crate::repair::objects::*;

const CLAIM: &str = "PersistentVolumeClaim";

/// `status.retained` as sorted `Kind/name`.
#[track_caller]
fn retained(t: &Test, owner: &str) -> Vec<String> {
    let name = |one: &Value| format!("{}/{}", text(&one["kind"]), text(&one["name"])).replace(t.ns(), "$NS");
    let mut names: Vec<_> = items(&t.owner(owner)["status"]["retained"]).iter().map(name).collect();
    names.sort();
    names
}

fn kept(object: Value) -> Value {
    annotated(object, "helm.sh/resource-policy", "keep")
}

/// Creates `object` as a dependent of the live `owner`.
fn create_owned(t: &Test, mut object: Value, owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    object["metadata"]["ownerReferences"] =
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}]);
    t.create(object)
}

/// A HelmChartConfig for `app`.
fn chart_config(values: &str) -> Value {
    json!({
        "apiVersion": "helm.cattle.io/v1",
        "kind": "HelmChartConfig",
        "metadata": {"name": "app", "namespace": "$NS"},
        "spec": {"valuesContent": values},
    })
}

fn password(t: &Client) -> String {
    t.secret_value("app", "password")
}

/// The name of the record of the owner of this object.
fn record_of(t: &Client, kind: &str, name: &str) -> String {
    format!("becket.{}", text(&t.get(kind, name)["metadata"]["labels"]["becket.dev/owner"]))
}
