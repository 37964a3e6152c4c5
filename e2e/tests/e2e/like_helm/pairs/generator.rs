//! Seeded pairs of chart versions.

use becket_e2e::*;
use fastrand::Rng;

use crate::repair::objects::*;

pub const KINDS: [&str; 8] = [
    "ConfigMap",
    "Secret",
    "Service",
    "Deployment",
    "HorizontalPodAutoscaler",
    "Role",
    "PersistentVolumeClaim",
    "Thing",
];
pub const CRD: &str = "CustomResourceDefinition";
const ROLES: [Role; 4] = [
    Role::Template,
    Role::Hook("pre-install"),
    Role::Hook("pre-install,pre-upgrade"),
    Role::Hook("post-install,post-upgrade"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Template,
    Hook(&'static str),
    Crds,
}

/// One object of a chart. Each flag picks one of two forms of some field, if the kind has such a field.
#[derive(Clone, Debug)]
pub struct Part {
    pub kind: &'static str,
    pub name: String,
    pub role: Role,
    value: bool,
    api_version: bool,
    immutable_field: bool,
    merge_key: bool,
    empty_fields: bool,
    unknown_field: bool,
}

pub fn pair(seed: u64) -> [Vec<Part>; 2] {
    let random = &mut Rng::with_seed(seed);
    let mut first: Vec<_> = (0..random.usize(2..5)).map(|number| Part::new(random, format!("part{number}"))).collect();
    // A CRD costs the server more than all the rest.
    if seed % 16 == 3 {
        let role = random.choice([Role::Template, Role::Crds]).unwrap();
        first.push(Part { kind: CRD, role, unknown_field: false, ..Part::new(random, "own".into()) });
    }
    let mut second = first.clone();
    for number in 0..random.usize(1..5) {
        let index = if number == 0 { second.len() - 1 } else { random.usize(..second.len()) };
        let part = &mut second[index];
        match random.u8(..11) {
            _ if part.kind == CRD => part.role = random.choice([Role::Template, Role::Crds, ROLES[2]]).unwrap(),
            0 => part.name += "-renamed",
            1 | 2 => part.role = random.choice(ROLES).unwrap(),
            3 => part.value ^= true,
            4 => part.api_version ^= true,
            5 => part.immutable_field ^= true,
            6 => part.merge_key ^= true,
            7 => part.empty_fields ^= true,
            8 => part.unknown_field ^= true,
            9 if second.len() > 1 => drop(second.remove(index)),
            _ => second.push(Part::new(random, format!("added{number}"))),
        }
    }
    [first, second]
}

/// `things` is the group of the kind Thing, and `namespace` makes the name of the chart's own CRD.
pub fn chart(parts: &[Part], version: &str, things: &str, namespace: &str) -> Chart {
    // helm refuses a release with no objects.
    let chart = Chart::new("app")
        .version(version)
        .template("always.yaml", config("always", version).to_string().replace("$NS", namespace));
    parts.iter().fold(chart, |chart, part| {
        let (folder, object) = match part.role {
            Role::Template => ("templates", part.object(things)),
            Role::Hook(events) => ("templates", hook(events, part.object(things))),
            Role::Crds => ("crds", part.object(things)),
        };
        chart.file(&format!("{folder}/{}.yaml", part.name), object.to_string().replace("$NS", namespace))
    })
}

impl Part {
    /// The one key of a Secret.
    pub fn data_key(&self) -> &'static str {
        if self.merge_key { "one" } else { "two" }
    }

    fn new(random: &mut Rng, name: String) -> Self {
        let (kind, role) = (random.choice(KINDS).unwrap(), random.choice(ROLES).unwrap());
        let role = if random.u8(..3) == 0 { role } else { Role::Template };
        let [value, api_version, immutable_field, merge_key, empty_fields] = [(); 5].map(|()| random.bool());
        let unknown_field = random.u8(..8) == 0;
        Self { kind, name, role, value, api_version, immutable_field, merge_key, empty_fields, unknown_field }
    }

    fn object(&self, group: &str) -> Value {
        let Self { name, value, immutable_field, merge_key, .. } = self;
        let (word, number) = (|flag: &bool| if *flag { "one" } else { "two" }, |flag: &bool| u32::from(*flag) + 1);
        let (object, empty) = match self.kind {
            "ConfigMap" => {
                let fields = json!({"immutable": immutable_field, "data": {word(merge_key): word(value)}});
                (object("ConfigMap", name, fields), json!({"data": {"empty": ""}, "binaryData": {}}))
            }
            "Secret" => {
                let (kind, data) =
                    (format!("example.test/{}", word(immutable_field)), json!({self.data_key(): word(value)}));
                (object("Secret", name, json!({"type": kind, "stringData": data})), json!({"data": {"empty": ""}}))
            }
            "Service" => {
                let ports = json!([{"name": "http", "port": 80 + number(merge_key), "targetPort": word(value)}]);
                let address = if *immutable_field { json!("None") } else { Value::Null };
                let spec = json!({"ports": ports, "clusterIP": address}).to_string();
                (service(name, &spec), json!({"spec": {"sessionAffinity": "", "externalIPs": [], "type": ""}}))
            }
            "Deployment" => {
                let env = json!([{"name": word(merge_key), "value": word(value)}, {"name": "always", "value": ""}]);
                let container =
                    json!({"env": env, "ports": [{"name": "http", "containerPort": 80 + number(merge_key)}]});
                let labels = json!({"tier": word(immutable_field)});
                let selected =
                    json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
                let pod = json!({"nodeSelector": {}, "volumes": [], "dnsPolicy": "", "serviceAccountName": ""});
                let empty = json!({"spec": {"strategy": {}, "template": {"spec": pod}}});
                (with(deployment(name, &container.to_string()), json!({"spec": selected})), empty)
            }
            "HorizontalPodAutoscaler" => {
                let version = format!("autoscaling/v{}", number(&self.api_version));
                let fields =
                    json!({"apiVersion": version, "metadata": {"name": name}, "spec": {"maxReplicas": number(value)}});
                (with(autoscaler("absent"), fields), json!({"metadata": {"labels": {}}}))
            }
            "Role" => {
                let rules = json!([{"apiGroups": [""], "resources": [word(value)], "verbs": [word(merge_key)]}]);
                (object("Role", name, json!({"rules": rules})), json!({"rules": []}))
            }
            "PersistentVolumeClaim" => {
                let fields = json!({"metadata": {"labels": {"value": word(value)}}});
                (with(claim(name, "1Gi"), fields), json!({"spec": {"volumeName": ""}}))
            }
            "Thing" => {
                let version = format!("{group}/v{}", number(&self.api_version));
                let fields = json!({"apiVersion": version, "spec": {"size": number(value)}});
                (object("Thing", name, fields), json!({"metadata": {"labels": {}}}))
            }
            _ => (things(&["v1"], "{}"), json!({})),
        };
        let object = if self.empty_fields { with(object, empty) } else { object };
        if self.unknown_field { with(object, "{stray: field}") } else { object }
    }
}
