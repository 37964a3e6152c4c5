//! Finding the schema of an object: in the site's own CRDs, or else in the snapshot.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use becket_api::names::HELM_GROUP;
use becket_apply::manifest::defines;
use becket_cluster::Discovery;
use becket_openapi::{Fault, Schema};
use becket_plan::json::text;
use becket_plan::kinds;
use serde_json::Value;

use crate::object::Manifest;
use crate::snapshot::Snapshot;

/// Groups that Kubernetes once had.
const REMOVED_GROUPS: [&str; 1] = ["extensions"];

pub(crate) struct Schemas<'a> {
    snapshot: &'a Snapshot,
    /// By group and kind.
    crds: HashMap<(String, String), Rc<Manifest>>,
    /// Those that have been taken from CRDs, by API version and kind.
    custom: RefCell<HashMap<(String, String), Option<Schema>>>,
}

pub(crate) enum Verdict {
    Checked(Vec<Fault>),
    /// With the cause, and what to use instead.
    NotServed(String),
    /// It may be a kind of the cluster's.
    NoSchema,
}

impl<'a> Schemas<'a> {
    pub fn new<'m>(snapshot: &'a Snapshot, objects: impl Iterator<Item = &'m Rc<Manifest>>) -> Self {
        let crds = objects.filter_map(|object| Some((object.defines.clone()?, object.clone()))).collect();
        // becket's fields work under k3s's CRDs too, so its own schemas are right on any cluster.
        let own = becket_api::crds().into_iter().filter_map(|crd| {
            let (group, kind) = defines(&crd)?;
            Some(((format!("{group}/v1"), kind.to_owned()), Schema::of_crd(&crd, "v1")))
        });
        Self { snapshot, crds, custom: RefCell::new(own.collect()) }
    }

    pub fn crd_of(&self, group: &str, kind: &str) -> Option<&Manifest> {
        self.crds.get(&(group.into(), kind.into())).map(|crd| &**crd)
    }

    pub fn validate(&self, body: &Value, discovery: &Discovery) -> Verdict {
        let (api_version, kind) = (text(body, "/apiVersion"), text(body, "/kind"));
        let (group, definitions) = (kinds::group_of(api_version), &self.snapshot.definitions);
        let from_crd = || Schema::of_crd(&self.crd_of(group, kind)?.body(), api_version.rsplit('/').next()?);
        let mut custom = self.custom.borrow_mut();
        let schema = custom.entry((api_version.into(), kind.into())).or_insert_with(from_crd).as_ref();
        let is_served = discovery.exact(api_version, kind).is_ok();
        let is_built_in = kinds::is_built_in(group) || REMOVED_GROUPS.contains(&group);
        let is_misspelt = group == HELM_GROUP;
        match schema.or(definitions.of_kind(api_version, kind).filter(|_| is_served)) {
            Some(schema) => Verdict::Checked(definitions.validate(body, schema, !is_built_in)),
            None if is_served => Verdict::NoSchema,
            None if is_built_in
                || self.snapshot.is_of_cluster
                || discovery.preferred(group, kind).is_some()
                || is_misspelt =>
            {
                Verdict::NotServed(not_served(api_version, kind, is_built_in, discovery))
            }
            None => Verdict::NoSchema,
        }
    }
}

fn not_served(api_version: &str, kind: &str, is_built_in: bool, discovery: &Discovery) -> String {
    let group = kinds::group_of(api_version);
    let moved = || discovery.kinds().find(|one| one.name == kind && kinds::is_built_in(one.group()));

    let advice = match (
        discovery.preferred(group, kind).or_else(moved),
        becket_openapi::nearest(kind, kinds_of(group, discovery)),
    ) {
        (Some(successor), _) => format!("; use {}", successor.api_version),
        _ if kind == "PodSecurityPolicy" => "; use Pod Security Admission".into(),
        (None, Some(meant)) => format!("; did you mean {meant}?"),
        (None, None) => String::new(),
    };
    let subject = if is_built_in { format!("Kubernetes {}", discovery.kube_version) } else { "the cluster".into() };
    format!("{subject} does not serve {kind} in {api_version}{advice}")
}

fn kinds_of<'a>(group: &str, discovery: &'a Discovery) -> impl Iterator<Item = &'a str> {
    discovery.kinds().filter(move |kind| kind.group() == group).map(|kind| kind.name.as_str())
}
