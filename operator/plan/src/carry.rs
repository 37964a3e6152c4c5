//! What a recreated object takes over from the one that was deleted.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{self, items, text};
use crate::{ObjectKey, Observed, Write, differences, managers};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Carried {
    cluster_ips: Vec<Value>,
    /// The live Service's ports that have a node port.
    ports: Vec<Value>,
    health_check_node_port: Option<u64>,
    replicas: Option<u64>,
    autoscaled: bool,
    /// The live values of the manifest's fields that `drift.ignore` leaves to others, by their pointers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored: Vec<(String, Value)>,
    /// The fields that others added, by their pointers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    added: Vec<(String, Value)>,
}

impl Carried {
    pub fn of(key: &ObjectKey, observed: &Observed) -> Self {
        let Some(live) = &observed.object else { return Self::default() };
        if !key.is("", "Service") {
            return Self {
                replicas: live["spec"]["replicas"].as_u64(),
                autoscaled: observed.autoscaled,
                ..Self::default()
            };
        }
        Self {
            cluster_ips: items(live, "/spec/clusterIPs").iter().filter(|ip| *ip != "None").cloned().collect(),
            ports: items(live, "/spec/ports").iter().filter(|port| is_set(&port["nodePort"])).cloned().collect(),
            health_check_node_port: live["spec"]["healthCheckNodePort"].as_u64(),
            ..Self::default()
        }
    }

    /// Also carries the fields that are not becket's. `write` is what an update would have sent. An item that was added
    /// to a list is left out, and so is `immutable`, as those are the usual causes of an invalid patch.
    #[must_use]
    pub fn with_fields_of_others(self, key: &ObjectKey, manifest: &Value, write: &Write, live: &Value) -> Self {
        let value_in = |object: &Value, pointer: String| Some((pointer.clone(), object.pointer(&pointer)?.clone()));
        let ignored = differences(key, &write.body, manifest).into_iter().filter(|one| one.pointer != "/spec/replicas");
        let is_in_list = |pointer: &str| {
            pointer
                .match_indices('/')
                .any(|(at, _)| pointer.get(..at).and_then(|up| live.pointer(up)).is_some_and(Value::is_array))
        };
        let added = managers::additions_by_others(key, manifest, live).into_iter();
        let added = added.filter(|one| {
            !is_in_list(&one.pointer)
                && !write.additions.contains(one)
                && !["/spec/replicas", "/immutable"].contains(&&*one.pointer)
        });
        Self {
            ignored: ignored.filter_map(|one| value_in(&write.body, one.pointer)).collect(),
            added: added.filter_map(|one| value_in(live, one.pointer)).collect(),
            ..self
        }
    }

    /// Gives the object the fields that are not becket's.
    pub fn restore_fields_of_others(&self, body: &mut Value) {
        for (pointer, value) in &self.ignored {
            body.pointer_mut(pointer).into_iter().for_each(|field| field.clone_from(value));
        }
        self.restore_additions(body);
    }

    /// Sets the fields that others added, unless the object has them. Returns whether there are any.
    pub fn restore_additions(&self, body: &mut Value) -> bool {
        for (pointer, value) in &self.added {
            let tokens = json::tokens(pointer);
            if let Some((name, path)) = tokens.split_last().filter(|_| body.pointer(pointer).is_none()) {
                json::set(body, &path.iter().map(String::as_str).collect::<Vec<_>>(), name, value.clone());
            }
        }
        !self.added.is_empty()
    }

    /// The cluster IPs and node ports that a Service was to get back, and that the one created from `body` lacks.
    pub fn lost_addresses(&self, body: &Value, created: &Value) -> Vec<String> {
        let mut restored = body.clone();
        self.restore(&mut restored);
        let addresses = |service: &Value| -> Vec<String> {
            let ports = items(service, "/spec/ports").iter().map(|port| &port["nodePort"]).filter(|port| is_set(port));
            let address = Some(text(service, "/spec/clusterIP")).filter(|address| !address.is_empty());
            let address = address.map(|address| format!("the cluster IP {address}"));
            address.into_iter().chain(ports.map(|port| format!("the node port {port}"))).collect()
        };
        let has = addresses(created);
        addresses(&restored).into_iter().filter(|address| !has.contains(address)).collect()
    }

    /// Fills in the addresses and the scale that the manifest leaves open.
    pub fn restore(&self, body: &mut Value) {
        if let Some(replicas) = self.replicas.filter(|_| self.autoscaled || body["spec"]["replicas"].is_null()) {
            json::set(body, &["spec"], "replicas", replicas);
        }
        let kind = text(body, "/spec/type").to_owned();
        let has_address = is_set(&body["spec"]["clusterIP"]) || !items(body, "/spec/clusterIPs").is_empty();
        if let Some(first) = self.cluster_ips.first().filter(|_| !has_address && kind != "ExternalName") {
            json::set(body, &["spec"], "clusterIP", first.clone());
            if self.cluster_ips.len() > 1 && text(body, "/spec/ipFamilyPolicy").ends_with("DualStack") {
                json::set(body, &["spec"], "clusterIPs", self.cluster_ips.clone());
            }
        }
        if kind == "NodePort" || kind == "LoadBalancer" {
            self.restore_node_ports(body);
        }
        let checks_health = kind == "LoadBalancer" && body["spec"]["externalTrafficPolicy"] == "Local";
        if let Some(port) =
            self.health_check_node_port.filter(|_| checks_health && !is_set(&body["spec"]["healthCheckNodePort"]))
        {
            json::set(body, &["spec"], "healthCheckNodePort", port);
        }
    }

    fn restore_node_ports(&self, body: &mut Value) {
        let Some(Value::Array(ports)) = body.pointer_mut("/spec/ports") else { return };
        let mut free: Vec<_> =
            self.ports.iter().filter(|old| !ports.iter().any(|port| port["nodePort"] == old["nodePort"])).collect();
        // The name comes first, because an edited number is the usual reason to be here.
        for field in ["/name", "/port"] {
            for port in ports.iter_mut().filter(|port| !is_set(&port["nodePort"])) {
                if let Some(at) = free.iter().position(|old| old.pointer(field) == port.pointer(field)) {
                    json::set(port, &[], "nodePort", free.remove(at)["nodePort"].clone());
                }
            }
        }
    }

    /// Takes out the node ports that the live Service holds, which a dry-run create would find taken.
    pub fn release_node_ports(&self, body: &mut Value) {
        for index in 0..items(body, "/spec/ports").len() {
            let pointer = format!("/spec/ports/{index}/nodePort");
            if self.ports.iter().any(|old| Some(&old["nodePort"]) == body.pointer(&pointer)) {
                json::remove(body, &pointer);
            }
        }
        if self.health_check_node_port.is_some()
            && body["spec"]["healthCheckNodePort"].as_u64() == self.health_check_node_port
        {
            json::remove(body, "/spec/healthCheckNodePort");
        }
    }
}

fn is_set(value: &Value) -> bool {
    !(value.is_null() || value == "" || *value == 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn restored(kind: &str, live: Value, spec: Value) -> Value {
        let observed = Observed { object: Some(json!({"spec": live})), ..Observed::default() };
        let mut body = json!({"spec": spec});
        Carried::of(&ObjectKey::new("", kind, "n", "x"), &observed).restore(&mut body);
        body["spec"].take()
    }

    #[test]
    fn a_service_gets_its_addresses_back_unless_the_manifest_says_otherwise() {
        let live = json!({"clusterIPs": ["10.0.0.9"], "ports": [{"name": "http", "port": 81, "nodePort": 30001}]});
        for (spec, expected) in [
            (
                json!({"type": "NodePort", "ports": [{"name": "new", "port": 81}, {"name": "http", "port": 80}]}),
                json!({"type": "NodePort", "clusterIP": "10.0.0.9", "ports": [{"name": "new", "port": 81}, {"name": "http", "port": 80, "nodePort": 30001}]}),
            ),
            (
                json!({"clusterIP": "None", "ports": [{"name": "http"}]}),
                json!({"clusterIP": "None", "ports": [{"name": "http"}]}),
            ),
            (json!({"type": "ExternalName"}), json!({"type": "ExternalName"})),
        ] {
            assert_eq!(restored("Service", live.clone(), spec), expected);
        }
    }

    #[test]
    fn a_workload_keeps_a_scale_that_the_manifest_leaves_open() {
        assert_eq!(restored("StatefulSet", json!({"replicas": 3}), json!({})), json!({"replicas": 3}));
        assert_eq!(restored("StatefulSet", json!({"replicas": 3}), json!({"replicas": 2})), json!({"replicas": 2}));
    }
}
