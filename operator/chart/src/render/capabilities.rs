//! `.Capabilities`, which notes each use that a template makes of it.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use becket_gotemplate::{Args, Element, Encoded, Engine, Function, List, Object, Param, Type, Value};

use super::host::{Host, Questions};
use crate::error::{Error, Result};

/// The groups that Helm 4.2.0 claims with no cluster, in its order, after `v1`.
const OFFLINE_GROUPS: [(&str, &str); 22] = [
    ("admissionregistration.k8s.io", "v1 v1alpha1 v1beta1"),
    ("internal.apiserver.k8s.io", "v1alpha1"),
    ("apps", "v1 v1beta1 v1beta2"),
    ("authentication.k8s.io", "v1 v1alpha1 v1beta1"),
    ("authorization.k8s.io", "v1 v1beta1"),
    ("autoscaling", "v1 v2"),
    ("batch", "v1 v1beta1"),
    ("certificates.k8s.io", "v1 v1beta1 v1alpha1"),
    ("coordination.k8s.io", "v1alpha2 v1beta1 v1"),
    ("discovery.k8s.io", "v1 v1beta1"),
    ("events.k8s.io", "v1 v1beta1"),
    ("extensions", "v1beta1"),
    ("flowcontrol.apiserver.k8s.io", "v1 v1beta1 v1beta2 v1beta3"),
    ("networking.k8s.io", "v1 v1beta1"),
    ("node.k8s.io", "v1 v1alpha1 v1beta1"),
    ("policy", "v1 v1beta1"),
    ("rbac.authorization.k8s.io", "v1 v1beta1 v1alpha1"),
    ("resource.k8s.io", "v1 v1beta2 v1beta1 v1alpha3"),
    ("scheduling.k8s.io", "v1alpha2 v1beta1 v1"),
    ("storage.k8s.io", "v1beta1 v1 v1alpha1"),
    ("storagemigration.k8s.io", "v1beta1"),
    ("apiextensions.k8s.io", "v1beta1 v1"),
];

/// What a cluster offers. The default is what `helm template` assumes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Capabilities {
    /// Such as `v1.34.3+k3s1`.
    pub kube_version: String,
    /// Each `GROUP/VERSION`, and for a real cluster each `GROUP/VERSION/KIND` too.
    pub api_versions: Vec<String>,
}

impl Default for Capabilities {
    fn default() -> Self {
        let groups = OFFLINE_GROUPS.iter();
        let versions = groups.flat_map(|(group, versions)| versions.split(' ').map(move |v| format!("{group}/{v}")));
        Self { kube_version: "v1.36.0".into(), api_versions: ["v1".into()].into_iter().chain(versions).collect() }
    }
}

impl Capabilities {
    pub(super) fn to_value(&self, kube_version: KubeVersion, questions: Rc<RefCell<Questions>>) -> Value {
        let api_versions = List::typed(&VERSION_SET, self.api_versions.iter().map(|v| v.as_str().into()).collect());
        Value::object(Watched { kube_version: Value::object(kube_version), api_versions, questions })
    }
}

static VERSION_SET: Type =
    Type { name: "common.VersionSet", element: Element::Str, methods: &[Function::new("Has", &[Param::Str], has)] };

fn has(engine: &Engine, args: Args<'_>) -> becket_gotemplate::Result<Value> {
    const MAX_REMEMBERED: usize = 1000;
    let (wanted, versions) = (args.str(0), args.receiver().as_list().map_or(&[][..], |list| list));
    engine.budget().step(versions.len() / 8)?;
    let found = versions.iter().any(|version| version.as_str() == Some(wanted));
    if let Some(host) = engine.host::<Host>() {
        let Questions { asked, list_is_out } = &mut *host.questions.borrow_mut();
        if !mem::take(list_is_out) || asked.api_versions.len() == MAX_REMEMBERED || wanted.len() > MAX_REMEMBERED {
            asked.all_api_versions = true;
        } else {
            asked.api_versions.insert(wanted.lossy().into(), found);
        }
    }
    Ok(found.into())
}

struct Watched {
    kube_version: Value,
    api_versions: List,
    questions: Rc<RefCell<Questions>>,
}

impl Object for Watched {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.questions.borrow_mut().asked.all_api_versions = true;
        let names = ["KubeVersion", "APIVersions", "HelmVersion"];
        names.into_iter().filter_map(|name| Some((name, self.field(name)?))).collect()
    }

    fn field(&self, name: &str) -> Option<Value> {
        let Questions { asked, list_is_out } = &mut *self.questions.borrow_mut();
        match name {
            "KubeVersion" => {
                asked.kube_version = true;
                Some(self.kube_version.clone())
            }
            "APIVersions" => {
                asked.all_api_versions |= mem::replace(list_is_out, true);
                Some(self.api_versions.clone().into())
            }
            "HelmVersion" => Some(Value::object(HelmVersion)),
            _ => None,
        }
    }

    fn methods(&self) -> &'static [Function] {
        const { &[Function::new("Copy", &[], |_, args| Ok(args.receiver().clone()))] }
    }
}

#[derive(Clone)]
pub(super) struct KubeVersion {
    full: String,
    without_suffix: String,
    major: u64,
    minor: u64,
    /// The methods have pointer receivers, so a copy that has been through a function has none.
    is_addressable: bool,
}

impl KubeVersion {
    pub fn parse(text: &str) -> Result<Self> {
        let digits = text.strip_prefix('v').unwrap_or(text);
        let numeric = digits.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
        let numbers: Vec<u64> = numeric.split('.').map_while(|part| part.parse().ok()).collect();
        match numbers[..] {
            [major, minor, ..] if major == 0 || !digits.starts_with('0') => {
                let without_suffix = format!("v{}", Vec::from_iter(numbers.iter().map(u64::to_string)).join("."));
                Ok(Self { full: format!("v{digits}"), without_suffix, major, minor, is_addressable: true })
            }
            _ => Err(Error::new(format_args!("{text:?} is not a Kubernetes version such as 1.34 or v1.34.3"))),
        }
    }

    pub fn without_suffix(&self) -> &str {
        &self.without_suffix
    }

    fn method(args: Args<'_>, part: fn(&Self) -> &str) -> becket_gotemplate::Result<Value> {
        Ok(args.receiver().as_object().map(part).unwrap_or_default().into())
    }
}

/// Go's field that templates cannot name, but which printing the struct shows.
const UNEXPORTED: &str = "normalizedVersion";

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Version", self.full.as_str().into()),
            (UNEXPORTED, self.without_suffix().into()),
            ("Major", self.major.to_string().into()),
            ("Minor", self.minor.to_string().into()),
        ]
    }

    fn methods(&self) -> &'static [Function] {
        if !self.is_addressable {
            return &[];
        }
        const {
            &[
                Function::new("GitVersion", &[], |_, args| Self::method(args, |version| &version.full)),
                Function::new("String", &[], |_, args| Self::method(args, Self::without_suffix)),
            ]
        }
    }

    fn display_in_action(&self) -> Option<Vec<u8>> {
        self.is_addressable.then(|| self.without_suffix().into())
    }

    fn as_argument(&self) -> Option<Value> {
        Some(Value::object(Self { is_addressable: false, ..self.clone() }))
    }

    fn encoded(&self) -> Encoded {
        Encoded::Fields(self.fields().into_iter().filter(|(name, _)| *name != UNEXPORTED).collect())
    }
}

/// The Helm that becket renders like. Charts test the version, and some recognise Helm by the struct's printed form.
struct HelmVersion;

impl HelmVersion {
    /// Each field's name in Go and in JSON, and its value.
    const FIELDS: [(&str, &str, &str); 5] = [
        ("Version", "version", "v4.2.0"),
        ("GitCommit", "git_commit", "06468084e85c244c712834933d25ea232a4c2093"),
        ("GitTreeState", "git_tree_state", "clean"),
        ("GoVersion", "go_version", "go1.26.3"),
        ("KubeClientVersion", "kube_client_version", "v1.36"),
    ];
}

impl Object for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        Self::FIELDS.map(|(name, _, value)| (name, value.into())).into()
    }

    fn encoded(&self) -> Encoded {
        Encoded::Fields(Self::FIELDS.map(|(_, name, value)| (name, value.into())).into())
    }
}
