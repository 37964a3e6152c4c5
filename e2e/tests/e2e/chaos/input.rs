//! The files of one history, and the data that others keep around its release.

use becket_e2e::*;

use crate::repair::objects::{Objects, claim_spec, things, workload};

pub const POLICIES: [&str; 5] = ["reinstall", "replace", "abort", "retry", "rollback"];
pub const CLAIM: &str = "PersistentVolumeClaim";
pub const MANIFESTS: [&str; 4] = ["chart", "config", "values", "plain"];

/// An object of the chart whose deletion would cost data. Each needs another rule of the gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hazard {
    /// A claim that is marked to keep.
    Keep,
    /// A Namespace, in which someone has made a claim.
    Namespace,
    /// A CRD, of which someone has made a resource.
    Crd,
    /// A StatefulSet that owns its claim.
    StatefulSet,
    /// A custom resource, whose operator has made a StatefulSet that owns a claim.
    CustomResource,
    /// A ConfigMap that owns a claim of another release.
    OwnsForeignClaim,
}

/// All that the files are made from.
#[derive(Clone)]
pub struct Input {
    pub namespace: String,
    pub policy: &'static str,
    pub hazards: Vec<Hazard>,
    /// Stands in every file, so that the release shows which input it was made from.
    pub edition: u32,
    pub prunes_data: bool,
    /// Whether the config and the values ask for the claim, the password and the hazards.
    pub wants_data: bool,
}

/// An object that holds data, and must keep its UID.
#[derive(Clone, Debug)]
pub struct Data {
    pub kind: String,
    pub namespace: String,
    pub name: &'static str,
    /// The gate's table lets an order delete it.
    pub goes_by_order: bool,
}

pub fn serve_things(t: &Test) {
    t.create(things(&["v1"], "{}"));
    t.wait_served();
}

/// The name comes last in the metadata, so that a file that is cut cannot name the object with another meaning.
fn object(api_version: &str, kind: &str, metadata: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n{metadata}  name: \"{name}\"\n{rest}\n")
}

fn claim(metadata: &str, name: &str) -> String {
    object("v1", CLAIM, metadata, name, &format!("spec: {}", claim_spec("1Gi")))
}

impl Input {
    /// Each file's path below the history's folder, without `.yaml`, and its text. The one that shows the chart's
    /// edition is last.
    pub fn files(&self) -> Vec<(&'static str, String)> {
        let Self { namespace, policy, edition, prunes_data, wants_data, .. } = self;
        let here = format!("  namespace: \"{namespace}\"\n");
        let helm = |kind, spec: String| object("helm.cattle.io/v1", kind, &here, "app", &format!("spec:\n{spec}"));
        let chart = format!(
            "  chart: ./app\n  failurePolicy: {policy}\n  pruneData: {prunes_data}\n  values: {{chart: e{edition}}}\n  \
             valuesSecrets: [{{name: values, keys: [values.yaml]}}]"
        );
        let block = |key: &str, flag: &str| format!("|\n    {key}: e{edition}\n    {flag}: {wants_data}");
        let values = format!("stringData:\n  values.yaml: {}", block("values", "hazards"));
        let password = object("v1", "Secret", "", "password", "data: {key: {{ randAlphaNum 20 | b64enc }} }");
        let settings = format!(
            "data:\n  editions: \"{{{{ .Values.chart }}}} {{{{ .Values.config }}}} {{{{ .Values.values }}}} e{edition}\""
        );
        let hazards: String = self.hazards.iter().map(|hazard| self.template(*hazard)).collect();
        let when = |flag: &str, objects: String| format!("{{{{ if .Values.{flag} }}}}\n{objects}{{{{ end }}}}\n");
        // An older becket does not know `pruneData`, and must get far enough to show what it loses.
        let chart = chart.replace("  pruneData: false\n", "");
        vec![
            ("chart", helm("HelmChart", chart)),
            ("config", helm("HelmChartConfig", format!("  valuesContent: {}", block("config", "persistence")))),
            ("values", object("v1", "Secret", &here, "values", &values)),
            ("plain", object("v1", "ConfigMap", &here, "plain", "data: {key: value}") + &claim(&here, "plain")),
            ("app/Chart", "apiVersion: v2\nname: app\nversion: 1.0.0\n".into()),
            ("app/templates/data", when("persistence", password + &claim("", "data"))),
            ("app/templates/hazards", when("hazards", hazards)),
            ("app/templates/service", object("v1", "Service", "", "web", "spec: {ports: [{name: http, port: 80}]}")),
            ("app/templates/settings", object("v1", "ConfigMap", "", "settings", &settings)),
        ]
    }

    /// What the ConfigMap `settings` holds once every file is deployed.
    pub fn editions(&self) -> String {
        format!("e{0} e{0} e{0} e{0}", self.edition)
    }

    fn template(&self, hazard: Hazard) -> String {
        let namespace = &self.namespace;
        match hazard {
            Hazard::Keep => claim("  annotations: {helm.sh/resource-policy: keep}\n", "kept"),
            Hazard::Namespace => object("v1", "Namespace", "", &format!("{namespace}-own"), ""),
            Hazard::Crd => format!("---\n{}\n", things(&["v1"], "{}")).replace("$NS", namespace),
            Hazard::StatefulSet => {
                let mut spec = workload("StatefulSet", "db", "{}")["spec"].take();
                spec["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete", "whenScaled": "Retain"});
                spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]);
                object("apps/v1", "StatefulSet", "", "db", &format!("spec: {spec}"))
            }
            Hazard::CustomResource => object("$NS.example.test/v1", "Thing", "", "cluster", "spec: {}"),
            Hazard::OwnsForeignClaim => object("v1", "ConfigMap", "", "anchor", ""),
        }
    }

    pub fn data(&self) -> Vec<Data> {
        let here = |kind: &str, name, goes_by_order| Data {
            kind: kind.into(),
            namespace: self.namespace.clone(),
            name,
            goes_by_order,
        };
        let of_hazard = |hazard: &Hazard| match hazard {
            Hazard::Keep => here(CLAIM, "kept", false),
            Hazard::Namespace => Data { namespace: format!("{}-own", self.namespace), ..here(CLAIM, "inside", false) },
            Hazard::Crd => here(&format!("Thing.{}.example.test", self.namespace), "mine", false),
            Hazard::StatefulSet => here(CLAIM, "data-db-0", true),
            Hazard::CustomResource => here(CLAIM, "member", true),
            Hazard::OwnsForeignClaim => here(CLAIM, "foreign", false),
        };
        let own = [here(CLAIM, "data", true), here("Secret", "password", true), here(CLAIM, "plain", false)];
        own.into_iter().chain(self.hazards.iter().map(of_hazard)).collect()
    }

    /// Does what users and other controllers do around the release. An owner that was deleted and has come back adopts
    /// its dependents again.
    pub fn surround(&self, client: &Client) {
        let claim = |name: &str| json!({"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": name}, "spec": claim_spec("1Gi")});
        let owned = |mut object: Value, owner: &Value| {
            let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
            let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
            object["metadata"]["namespace"] = json!(self.namespace);
            object["metadata"]["ownerReferences"] = json!([reference]);
            client.apply(object)
        };
        for hazard in &self.hazards {
            match hazard {
                Hazard::Keep => continue,
                Hazard::Namespace => client.at(&format!("{}-own", self.namespace)).apply(claim("inside")),
                Hazard::Crd => {
                    let api_version = format!("{}.example.test/v1", self.namespace);
                    let thing = json!({"apiVersion": api_version, "kind": "Thing", "metadata": {"name": "mine"}});
                    eventually("the CRD to be served", || client.try_apply(&thing).map_err(|error| error.to_string()))
                }
                Hazard::StatefulSet => owned(claim("data-db-0"), &client.get("StatefulSet", "db")),
                Hazard::CustomResource => {
                    let resource = client.get(&client.fill("Thing.$NS.example.test"), "cluster");
                    owned(claim("member"), &owned(workload("StatefulSet", "member", "{}"), &resource))
                }
                Hazard::OwnsForeignClaim => {
                    let mut foreign = claim("foreign");
                    foreign["metadata"]["annotations"] =
                        json!({"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": self.namespace});
                    owned(foreign, &client.get("ConfigMap", "anchor"))
                }
            };
        }
    }
}
