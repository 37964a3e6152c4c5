//! Six operations, and what must hold after each whatever happened on the way.

use becket_e2e::*;

const KEPT: [(&str, &str); 3] = [("PersistentVolumeClaim", "web"), ("Secret", "web"), ("ConfigMap", "kept")];
const WORKLOAD: [(&str, &str); 2] = [("Deployment", "web"), ("Service", "web")];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scenario {
    Install,
    Upgrade,
    Reinstall,
    Rollback,
    HandOff,
    Uninstall,
}

/// One scenario in a namespace of its own, which is also the label that its operator selects.
pub struct Run<'t> {
    test: &'t Test,
    pub client: Client,
    scenario: Scenario,
    pub has_hooks: bool,
    kept: Vec<String>,
    workload: Vec<String>,
    password: String,
    address: Value,
}

impl<'t> Run<'t> {
    pub fn new(test: &'t Test, scenario: Scenario, name: &str) -> Self {
        let (kept, workload, password, address) = Default::default();
        Self { test, client: test.namespace(name), scenario, has_hooks: true, kept, workload, password, address }
    }

    pub fn start(&self, flags: &[&str]) -> Becket {
        self.test.start(&[flags, &["--selector", &format!("run={}", self.client.ns()), "--grace", "1s"]].concat())
    }

    /// The names of its objects do not depend on the release's, so that another release can want them.
    pub fn chart(&self) -> Chart {
        let config_map = |name: &str, annotations: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}});
        let mut chart = Chart::named("web")
            .template("kept.yaml", config_map("kept", json!({"helm.sh/resource-policy": "keep"})))
            .template("greeting.yaml", config_map("{{ .Values.greeting }}", json!({})));
        for name in ["claim", "deployment", "secret", "service"] {
            let path = format!("templates/{name}.yaml");
            let text = std::fs::read_to_string(repository_root().join("testcharts/web").join(&path)).unwrap();
            chart = chart.file(&path, text.replace("{{ .Release.Name }}", "web"));
        }
        let annotations = json!({"helm.sh/hook": "pre-upgrade,post-install,pre-delete", "helm.sh/hook-delete-policy": "hook-succeeded"});
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.test/job"}]});
        let metadata = json!({"name": "{{ .Release.Name }}-hook", "annotations": annotations});
        let job =
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}});
        if self.has_hooks { chart.template("hook.yaml", job) } else { chart }
    }

    fn declare(&self, name: &str, greeting: &str) {
        let mut chart = helm_chart(name, &self.chart(), json!({"values": {"greeting": greeting, "replicas": 0}}));
        chart["metadata"]["namespace"] = json!(self.client.ns());
        chart["metadata"]["labels"] = json!({"run": self.client.ns()});
        self.client.apply(chart);
    }

    pub fn prepare(&mut self) {
        if self.scenario != Scenario::Install {
            self.declare("first", "hello");
            self.client.wait_ready("first");
            (self.kept, self.workload) = (self.client.uids(&KEPT), self.client.uids(&WORKLOAD));
            self.password = self.client.secret_value("web", "password");
            self.address = self.client.get("Service", "web")["spec"]["clusterIP"].clone();
        }
        if self.scenario == Scenario::Rollback {
            self.declare("first", "goodbye");
            self.client.wait_ready("first");
        }
    }

    pub fn act(&self) {
        match self.scenario {
            Scenario::Install => self.declare("first", "hello"),
            Scenario::Upgrade => self.declare("first", "goodbye"),
            Scenario::Reinstall => {
                drop(self.client.edit("Service", "web", |service| service["spec"]["ports"][0]["port"] = json!(81)))
            }
            Scenario::Rollback => drop(self.client.annotate("HelmChart", "first", "becket.dev/rollback", Some("1"))),
            Scenario::HandOff => {
                self.declare("second", "hello");
                self.client.delete("HelmChart", "first");
            }
            Scenario::Uninstall => self.client.delete("HelmChart", "first"),
        }
    }

    #[track_caller]
    pub fn assert_repairs(&self) {
        let uid = self.client.uid("Service", "web");
        self.client.delete("Service", "web");
        self.client.wait_recreated("Service", "web", &uid);
    }

    pub fn is_over(&self) -> bool {
        let client = &self.client;
        match self.scenario {
            Scenario::Install | Scenario::Upgrade => client.is_ready("first"),
            Scenario::Reinstall => {
                client.history("first") == ["1 superseded", "2 deployed"]
                    && client.owner("first")["status"]["revision"] == 2
                    && client.is_ready("first")
            }
            Scenario::Rollback => client.owner("first")["status"]["revision"] == 3,
            Scenario::HandOff => !client.exists("HelmChart", "first") && client.is_ready("second"),
            Scenario::Uninstall => !client.exists("HelmChart", "first"),
        }
    }

    #[track_caller]
    pub fn finish(&self) {
        let (client, scenario) = (&self.client, self.scenario);
        eventually(&format!("the end of the {scenario:?}"), || {
            let status =
                || client.list("HelmChart").iter().map(|chart| chart["status"]["conditions"][0].to_string()).collect();
            if self.is_over() { Ok(()) } else { Err(status()) }
        });
        if matches!(scenario, Scenario::HandOff | Scenario::Uninstall) {
            assert_eq!(client.history("first"), [""; 0]);
        }
        if scenario == Scenario::Uninstall {
            assert_eq!(client.uids(&KEPT[2..]), self.kept[2..]);
            for (kind, name) in [WORKLOAD[0], WORKLOAD[1], KEPT[0], KEPT[1], ("ConfigMap", "hello")] {
                client.wait_gone(kind, name);
            }
            return;
        }
        let release = if scenario == Scenario::HandOff { "second" } else { "first" };
        let revisions = match scenario {
            Scenario::Rollback => 3,
            Scenario::Upgrade | Scenario::Reinstall => 2,
            _ => 1,
        };
        let status = |number| format!("{number} {}", if number == revisions { "deployed" } else { "superseded" });
        assert_eq!(client.history(release), (1..=revisions).map(status).collect::<Vec<_>>());
        for helm in self.test.helms() {
            let history = helm.json(&format!("history {release} --namespace {} --output json", client.ns()));
            let deployed = items(&history).iter().filter(|one| one["status"] == "deployed");
            assert_eq!(deployed.map(|one| one["revision"].clone()).collect::<Vec<_>>(), [revisions]);
        }
        let (service, password) = (client.get("Service", "web"), client.secret_value("web", "password"));
        assert_eq!(service["spec"]["ports"][0]["port"], 80);
        assert!(text(&client.revision(release, revisions as u32)["manifest"]).contains(&encode_base64(&password)));
        assert_eq!(client.exists("ConfigMap", "hello"), scenario != Scenario::Upgrade);
        if scenario != Scenario::Install {
            assert_eq!(client.uids(&KEPT), self.kept);
            assert_eq!(client.uids(&WORKLOAD) == self.workload, scenario != Scenario::Reinstall);
            assert_eq!(service["spec"]["clusterIP"], self.address);
        }
        if matches!(scenario, Scenario::Reinstall | Scenario::Rollback) {
            assert_eq!(password, self.password);
        }
    }
}
