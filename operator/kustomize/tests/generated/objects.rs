//! Objects as YAML text, since quotes and block styles matter to kustomize. They draw on few names, so that they meet.

use crate::dice::{Dice, indent, item, under};

pub const NAMES: [&str; 4] = ["web", "db", "p-web", "default"];
pub const NAMESPACES: [&str; 3] = ["default", "one", "two"];
pub const LABELS: [&str; 3] = ["app", "tier", "example.org/part"];

const IMAGES: [&str; 6] = [
    "nginx",
    "nginx:1.2",
    "\"redis:7\"",
    "registry.example:5000/team/app:v1",
    "nginx@sha256:abc",
    "redis:7@sha256:abc",
];
const SCALARS: [&str; 22] = [
    "word",
    "\"word\"",
    "'7'",
    "7",
    "1.10",
    "true",
    "yes",
    "\"on\"",
    "0755",
    "0x1F",
    "1e3",
    "12000000",
    "2001-02-03",
    "2001-02-03T04:05:06Z",
    "a/b:c",
    "\"\"",
    "\"<a> & é\"",
    "null",
    "word # a remark",
    "|\n  two\n  lines",
    ">\n  folded\n  text\n    indented\n  end",
    ">-\n  one\n\n  two",
];

/// Those to which most can be done come twice.
pub const KINDS: [(&str, &str); 30] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("v1", "Service"),
    ("v1", "Service"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "ServiceAccount"),
    ("v1", "ServiceAccount"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("extensions/v1beta1", "Deployment"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
    ("v1", "Pod"),
    ("v1", "Namespace"),
    ("v1", "PersistentVolumeClaim"),
    ("storage.k8s.io/v1", "StorageClass"),
    (RBAC, "Role"),
    (RBAC, "ClusterRole"),
    (RBAC, "RoleBinding"),
    (RBAC, "ClusterRoleBinding"),
    ("networking.k8s.io/v1", "Ingress"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io/v1", "APIService"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("example.org/v1", "Widget"),
    ("example.org/v1", "Widget"),
];
const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[derive(Clone, PartialEq)]
pub struct Object {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub name: String,
    pub namespace: &'static str,
}

/// Writes objects, or strategic merge patches, which are objects with fewer fields and with directives.
pub struct Writer<'a> {
    pub dice: &'a Dice,
    pub is_patch: bool,
}

impl Writer<'_> {
    pub fn object(&self, object: &Object) -> String {
        let Object { api_version, kind, name, namespace } = object;
        let dice = self.dice;
        let metadata = [
            format!("name: {name}\n"),
            dice.maybe(if namespace.is_empty() { 0 } else { 100 }, format!("namespace: {namespace}\n")),
            dice.maybe(40, self.field("labels", &self.labels())),
            dice.maybe(30, self.field("annotations", &self.values())),
            dice.maybe(10, under("finalizers", &self.list(&["a", "b", "c"], |name| name.to_owned()))),
        ];
        let whole = if self.is_patch {
            dice.maybe(6, dice.pick(&["$patch: delete\n", "$patch: replace\n"]))
        } else {
            String::new()
        };
        format!(
            "apiVersion: {api_version}\nkind: {kind}\n{}{whole}{}",
            under("metadata", &metadata.concat()),
            self.body(kind)
        )
    }

    pub fn scalar(&self) -> &'static str {
        self.dice.pick(&SCALARS)
    }

    pub fn labels(&self) -> String {
        let pair = |key| format!("{key}: {}\n", self.dice.pick(&["web", "db", "\"1\"", "\"yes\""]));
        self.dice.some(2, &LABELS).into_iter().map(pair).collect()
    }

    fn values(&self) -> String {
        self.dice.some(3, &["a", "b", "c", "on"]).into_iter().map(|key| format!("{key}: {}\n", self.scalar())).collect()
    }

    fn name(&self) -> &'static str {
        self.dice.pick(&NAMES)
    }

    /// A map, which a patch may delete or replace and an object may leave empty.
    fn field(&self, key: &str, block: &str) -> String {
        match (self.is_patch, self.dice.below(40)) {
            (_, 0) => format!("{key}: null\n"),
            (false, 1) => format!("{key}:\n"),
            (false, 2) => format!("{key}: {{}}\n"),
            (true, 1) => under(key, "$patch: delete\n"),
            (true, 2) => under(key, &format!("$patch: replace\n{block}")),
            _ => under(key, block),
        }
    }

    fn list(&self, keys: &[&str], write: impl Fn(&str) -> String) -> String {
        let mut keys = self.dice.some(3, keys);
        if !self.is_patch && self.dice.chance(5) {
            keys.push(keys[0]);
        }
        let directive = |block: &str| match self.dice.below(14) {
            _ if !self.is_patch || !block.contains(": ") => "",
            0 | 1 => "$patch: delete\n",
            2 => "$patch: replace\n",
            _ => "",
        };
        let items = keys.into_iter().map(write).map(|block| item(&format!("{block}{}", directive(&block))));
        items.collect::<String>() + &self.dice.maybe(usize::from(self.is_patch), "- $patch: replace\n")
    }

    fn ports(&self, key: &str) -> String {
        self.list(&["80", "443", "53", "8080"], |port| {
            let protocol = match port {
                "53" => self.dice.pick(&["protocol: UDP\n", "protocol: TCP\n"]),
                "443" => "protocol: TCP\n",
                _ => "",
            };
            format!("{key}: {port}\n{protocol}{}", self.dice.maybe(50, format!("name: {}\n", self.name())))
        })
    }

    fn container(&self, name: &str) -> String {
        let dice = self.dice;
        let variable = |name: &str| match dice.below(4) {
            0 => format!("name: {name}\nvalueFrom:\n  secretKeyRef: {{name: {}, key: a}}\n", self.name()),
            1 => format!("name: {name}\nvalueFrom:\n  configMapKeyRef: {{name: {}, key: a}}\n", self.name()),
            _ => format!("name: {name}\nvalue: {}\n", self.scalar()),
        };
        let source = format!("envFrom:\n- {}:\n    name: {}\n", dice.pick(&["secretRef", "configMapRef"]), self.name());
        [
            format!("name: {name}\nimage: {}\n", dice.pick(&IMAGES)),
            dice.maybe(50, under("env", &self.list(&["A", "B", "C"], variable))),
            dice.maybe(30, source),
            dice.maybe(30, under("ports", &self.ports("containerPort"))),
            dice.maybe(20, under("args", &item(self.scalar()))),
            dice.maybe(20, self.field("resources", &under("limits", &self.values()))),
        ]
        .concat()
    }

    fn pod(&self) -> String {
        let dice = self.dice;
        let volume = |name: &str| {
            let field =
                dice.pick(&["configMap:\n  name", "secret:\n  secretName", "persistentVolumeClaim:\n  claimName"]);
            format!("name: {name}\n{field}: {}\n", self.name())
        };
        let spread = |key: &str| {
            let selector = under("labelSelector", &under("matchLabels", &self.labels()));
            format!(
                "topologyKey: {key}\nwhenUnsatisfiable: {}\n{selector}",
                dice.pick(&["DoNotSchedule", "ScheduleAnyway"])
            )
        };
        let spec = [
            under("containers", &self.list(&["main", "side", "main2"], |name| self.container(name))),
            dice.maybe(20, under("initContainers", &item(&self.container("init")))),
            match dice.below(20) {
                0 => "volumes: null\n".to_owned(),
                1..9 => under("volumes", &self.list(&["v", "w"], volume)),
                _ => String::new(),
            },
            dice.maybe(40, format!("serviceAccountName: {}\n", self.name())),
            dice.maybe(15, format!("priorityClassName: {}\nimagePullSecrets:\n- name: {}\n", self.name(), self.name())),
            dice.maybe(10, under("topologySpreadConstraints", &self.list(&["zone", "host"], spread))),
        ];
        under("spec", &spec.concat())
    }

    fn template(&self) -> String {
        under(
            "template",
            &(self.dice.maybe(60, self.field("metadata", &under("labels", &self.labels()))) + &self.pod()),
        )
    }

    fn body(&self, kind: &str) -> String {
        let (dice, name) = (self.dice, self.name());
        let selector = dice.maybe(60, under("selector", &under("matchLabels", &self.labels())));
        let spec = match kind {
            "Pod" => return self.pod(),
            "ConfigMap" => return self.field("data", &self.values()),
            "Secret" => return self.field("stringData", &self.values()),
            "ServiceAccount" => return under("secrets", &self.list(&NAMES, |name| format!("name: {name}\n"))),
            "Role" | "ClusterRole" => return format!("rules:\n- resourceNames: [{name}, {}]\n", self.name()),
            "RoleBinding" | "ClusterRoleBinding" => {
                let subject = |name: &str| {
                    let namespace = dice.maybe(70, format!("namespace: {}\n", dice.pick(&NAMESPACES)));
                    format!(
                        "kind: {}\nname: {name}\n{namespace}",
                        dice.pick(&["ServiceAccount", "ServiceAccount", "User"])
                    )
                };
                let role = dice.pick(&["Role", "ClusterRole"]);
                let role = format!("roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: {role}, name: {name}}}\n");
                return role + &under("subjects", &self.list(&NAMES, subject));
            }
            "ValidatingWebhookConfiguration" => {
                let service =
                    format!("clientConfig:\n  service: {{name: {name}, namespace: {}}}\n", dice.pick(&NAMESPACES));
                return under("webhooks", &self.list(&["a", "b"], |name| format!("name: {name}\n{service}")));
            }
            "Deployment" | "ReplicaSet" | "DaemonSet" | "Job" => {
                dice.maybe(50, dice.pick(&["replicas: 2\n", "replicas: \"2\"\n"])) + &selector + &self.template()
            }
            "StatefulSet" => {
                let claims = dice.maybe(50, format!("volumeClaimTemplates:\n- spec:\n    storageClassName: {name}\n"));
                format!("serviceName: {name}\n{claims}{selector}{}", self.template())
            }
            "CronJob" => under("jobTemplate", &under("spec", &self.template())),
            "Service" => dice.maybe(60, self.field("selector", &self.labels())) + &under("ports", &self.ports("port")),
            "PersistentVolumeClaim" => format!("storageClassName: {name}\n"),
            "Ingress" => {
                format!("tls:\n- secretName: {name}\ndefaultBackend:\n  service:\n    name: {}\n", self.name())
            }
            "NetworkPolicy" => self.field("podSelector", &under("matchLabels", &self.labels())),
            "HorizontalPodAutoscaler" => format!("scaleTargetRef: {{kind: Deployment, name: {name}}}\n"),
            "APIService" => format!("service:\n  name: {name}\n"),
            "Widget" => {
                let inner = format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\n{}", self.pod());
                let merged = format!("base: &base\n{}merged:\n  a: own\n  <<: *base\n", indent(&self.values(), 2));
                format!(
                    "secret: {name}\n{}{}{}",
                    self.values(),
                    dice.maybe(40, under("inner", &inner)),
                    dice.maybe(30, merged)
                )
            }
            _ => return String::new(),
        };
        under("spec", &spec)
    }
}
