//! `plan(desired, stored, live)`: what to do with each object, and why.

use std::collections::{BTreeMap, HashMap, HashSet};

use becket_api::DriftMode;
use becket_api::names::OPTIONS;
use serde_json::Value;

use crate::filled::left_to_cluster;
use crate::json::{self, is_terminating};
use crate::policy::{Rule, leave_as_live};
use crate::{
    Difference, DriftPolicy, Entry, Inventory, Object, ObjectKey, ReleaseId, differences, kinds, lists, managers,
};

const REPLICAS: &str = "/spec/replicas";

pub struct Desired<'a> {
    /// In the order in which they are applied.
    pub objects: &'a [Object],
    pub drift: &'a DriftPolicy,
    /// An install or upgrade, which like helm's creates whatever is missing, a finished Job included.
    pub rollout: bool,
}

pub struct Stored<'a> {
    pub inventory: &'a Inventory,
    /// The manifest that the desired one replaces.
    pub previous: &'a [Object],
}

/// The objects that were looked at. Others get no step.
pub type Live = BTreeMap<ObjectKey, Observed>;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub object: Option<Value>,
    pub claim: Claim,
    /// An autoscaler targets it.
    pub autoscaled: bool,
    /// A Job that was seen to be deleted before it finished.
    pub interrupted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Claim {
    #[default]
    Mine,
    /// Nobody wants it any more, or this owner may take it.
    Free,
    /// Someone else has it or waits for it; the text says who.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub key: ObjectKey,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// `again`: it had been applied as it is, so this is a repair.
    Create {
        again: bool,
    },
    Update(Write),
    /// Drift that the policy says to report. No differences means that the object is missing.
    Report(Vec<Difference>),
    /// It is being deleted, and can be created once it is gone.
    AwaitDeletion,
    Conflict(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// The manifest's object, with the live values of the fields that are left to others.
    pub body: Value,
    /// What is put right. Empty if the reason is a changed manifest or owner.
    pub drift: Vec<Difference>,
    /// What others have added and must go: under `drift.mode: strict`, or in the spec of a file's HelmChart.
    pub additions: Vec<Difference>,
}

/// The steps come in the order of `desired.objects`. An object that is as it should be gets no step.
pub fn plan(desired: &Desired<'_>, stored: &Stored<'_>, live: &Live) -> Vec<Step> {
    let previous: HashMap<_, _> = stored.previous.iter().map(|object| (&object.key, &object.body)).collect();
    let writes = desired.objects.iter().filter_map(|object| {
        let case = Case {
            object,
            rule: desired.drift.rule(object),
            entry: stored.inventory.get(&object.key),
            previous: previous.get(&object.key).copied(),
            observed: live.get(&object.key)?,
        };
        Some(Step { key: object.key.clone(), action: case.decide(desired.rollout)? })
    });
    writes.collect()
}

/// What the server made of an object straight after it was written. That is not drift. An addition counts only if the
/// write tried to remove it, as any other was made by someone in the meantime.
pub fn settled(key: &ObjectKey, sent: &Value, removed: &[Difference], written: &Value) -> Vec<Difference> {
    let mut stayed = spec_additions(key, sent, written);
    stayed.retain(|one| removed.iter().any(|tried| tried.pointer == one.pointer));
    [differences(key, sent, written), stayed].concat()
}

/// What others have added to the spec or the options of a file's HelmChart or HelmChartConfig. It would change what is
/// deployed, so it is drift in every mode.
fn spec_additions(key: &ObjectKey, body: &Value, live: &Value) -> Vec<Difference> {
    if !kinds::is_helm_resource(key) || ReleaseId::of(body).is_some() {
        return Vec::new();
    }
    let mut added = managers::additions_by_others(key, body, live);
    let options = json::child_pointer("/metadata/annotations", OPTIONS);
    added.retain(|one| (one.pointer.starts_with("/spec/") && one.pointer != "/spec/suspend") || one.pointer == options);
    added
}

struct Case<'a> {
    object: &'a Object,
    rule: Rule,
    entry: Option<&'a Entry>,
    previous: Option<&'a Value>,
    observed: &'a Observed,
}

impl Case<'_> {
    fn is_applied(&self) -> bool {
        self.entry.is_some_and(|entry| entry.applied == Some(self.object.fingerprint))
    }

    fn decide(&self, rollout: bool) -> Option<Action> {
        let Some(live) = &self.observed.object else {
            return match &self.observed.claim {
                Claim::Other(who) => Some(Action::Conflict(who.clone())),
                _ => self.when_missing(rollout),
            };
        };
        if is_terminating(live) {
            return self.when_missing(rollout).map(|action| match action {
                Action::Create { .. } => Action::AwaitDeletion,
                other => other,
            });
        }
        if let Claim::Other(who) = &self.observed.claim {
            return Some(Action::Conflict(who.clone()));
        }
        let body = self.body_over(live);
        let additions = self.additions(&body, live);
        // A CRD may by now have the fields that the last apply had to drop.
        let may_lack_fields =
            !kinds::is_built_in(&self.object.key.group) && self.entry.is_some_and(|entry| !entry.settled.is_empty());
        if !self.is_applied() || (rollout && may_lack_fields) {
            return Some(Action::Update(Write { body, drift: Vec::new(), additions }));
        }
        if self.rule.mode == DriftMode::Off || self.rule.edits_ignored {
            return None;
        }
        let settled: HashSet<_> = self.entry.iter().flat_map(|entry| &entry.settled).collect();
        let mut drift = differences(&self.object.key, &body, live);
        drift.extend(additions.iter().cloned());
        drift.retain(|difference| !settled.contains(&difference.fingerprint));
        match self.rule.mode {
            _ if drift.is_empty() => None,
            DriftMode::Report => Some(Action::Report(drift)),
            _ => Some(Action::Update(Write { body, drift, additions })),
        }
    }

    fn additions(&self, body: &Value, live: &Value) -> Vec<Difference> {
        if self.rule.mode == DriftMode::Off || self.rule.edits_ignored {
            return Vec::new();
        }
        let overlaps =
            |a: &str, b: &str| a.strip_prefix(b).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let mut added = spec_additions(&self.object.key, body, live);
        if self.rule.mode == DriftMode::Strict {
            let by_kubectl = managers::kubectl_additions(&self.object.key, body, live);
            added.retain(|one| !by_kubectl.contains(one));
            added.extend(by_kubectl);
        }
        added.retain(|one| {
            !self.rule.paths.iter().any(|path| overlaps(path, &one.pointer) || overlaps(&one.pointer, path))
        });
        added
    }

    fn when_missing(&self, rollout: bool) -> Option<Action> {
        if !self.is_applied() {
            return Some(Action::Create { again: false });
        }
        let has_expired = self.object.key.is("batch", "Job")
            && self.object.body.pointer("/spec/ttlSecondsAfterFinished").is_some()
            && !self.observed.interrupted;
        match self.rule.mode {
            _ if self.rule.may_be_absent => None,
            _ if rollout => Some(Action::Create { again: false }),
            _ if has_expired => None,
            DriftMode::Off => None,
            DriftMode::Report => Some(Action::Report(Vec::new())),
            DriftMode::Repair | DriftMode::Strict => Some(Action::Create { again: true }),
        }
    }

    fn body_over(&self, live: &Value) -> Value {
        let (key, manifest) = (&self.object.key, &self.object.body);
        let mut body = self.entry.map_or_else(|| manifest.clone(), |entry| entry.edited(self.object));
        let last_applied = if self.is_applied() { Some(&body) } else { self.previous };
        for pointer in left_to_cluster(key, &body, last_applied, live) {
            leave_as_live(key, &mut body, live, &pointer);
        }
        for pointer in &self.rule.paths {
            let before = |previous| lists::follow(key, manifest, previous, &json::tokens(pointer));
            let is_new_value =
                !self.is_applied() && self.previous.is_some_and(|old| before(old) != manifest.pointer(pointer));
            if !is_new_value {
                leave_as_live(key, &mut body, live, pointer);
            }
        }
        if let Some(replicas) = live.pointer(REPLICAS).filter(|_| self.leaves_scale_alone(live)) {
            json::set(&mut body, &["spec"], "replicas", replicas.clone());
        }
        body
    }

    /// An apply that omits a replica count which it owns resets it to 1. That is right only where the manifest has
    /// just dropped the count and nothing else looks after it.
    fn leaves_scale_alone(&self, live: &Value) -> bool {
        if self.object.body.pointer(REPLICAS).is_some() {
            return self.observed.autoscaled;
        }
        let just_dropped = !self.is_applied() && self.previous.is_some_and(|old| old.pointer(REPLICAS).is_some());
        if just_dropped { self.observed.autoscaled } else { managers::becket_owns(live, REPLICAS) }
    }
}
