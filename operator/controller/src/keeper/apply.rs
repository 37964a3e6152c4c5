//! Carrying out the planner's writes.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::OWNER;
use becket_cluster::{Error, Kind};
use becket_plan::json::{label, uid};
use becket_plan::{
    Action, Claim, Desired, Health, Live, Object, ObjectKey, Observed, OwnerKind, Spare, Step, Stored, Write,
    differences, health, plan,
};
use serde_json::Value;

use super::fights::edit;
use super::{Failure, Keeper, defines};
use crate::context::in_parallel;
use crate::registry::{Role, Stamp};
use crate::setback::{Result, Retry, Setback};

/// How often an object that changes between the read and the write is read again.
const ROUNDS: usize = 4;
const ESTABLISHMENT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    /// In the order of installation.
    pub objects: &'a [Object],
    pub previous: &'a [Object],
    pub rollout: bool,
    /// The objects to look at. `None` is all.
    pub only: Option<&'a HashSet<ObjectKey>>,
}

#[derive(Default)]
pub(crate) struct Applied {
    pub failures: Vec<Failure>,
    /// The objects whose patch is invalid.
    pub rejected: Vec<Rejected>,
    pub unhealthy: Vec<(ObjectKey, Health)>,
    pub written: Vec<ObjectKey>,
}

pub(crate) struct Rejected {
    pub key: ObjectKey,
    pub message: String,
    pub(super) body: Value,
    pub(super) live: Value,
}

impl Applied {
    pub fn into_failures(self) -> Vec<Failure> {
        let invalid =
            |one: Rejected| Failure { setback: Setback::new(Reason::InvalidPatch, one.message), key: one.key };
        self.rejected.into_iter().map(invalid).chain(self.failures).collect()
    }

    pub fn fail(&mut self, key: &ObjectKey, setback: Setback) {
        self.failures.push(Failure { key: key.clone(), setback });
    }
}

/// One create or update, with all that is needed to send it.
struct Order<'a> {
    object: &'a Object,
    previous: Option<&'a Value>,
    observed: Observed,
    action: Action,
}

impl Keeper<'_, '_> {
    /// Brings the objects to their manifest as far as that needs no delete. One failure holds up no other object.
    /// `known` is a reading of all of them that was just made.
    pub async fn apply(&mut self, job: Job<'_>, mut known: Option<Live>) -> Result<Applied> {
        let mut applied = Applied::default();
        let is_doomed = |key: &ObjectKey| self.record.doomed.iter().any(|doomed| doomed.key == *key);
        let is_chosen =
            |object: &&Object| job.only.is_none_or(|only| only.contains(&object.key) || is_doomed(&object.key));
        let mut chosen: Vec<_> = job.objects.iter().filter(is_chosen).collect();
        if self.record.doomed.iter().any(|doomed| !doomed.settled) {
            applied.failures = self.finish_teardown().await?;
            known = None;
        }
        for round in 1..=ROUNDS {
            let live = match known.take() {
                Some(live) => live,
                None => {
                    let seen = self.observe_wanted(&chosen).await?;
                    applied.failures.extend(seen.failures);
                    seen.live
                }
            };
            let moved = self.apply_round(job, live, round == ROUNDS, &mut applied).await;
            chosen.retain(|object| moved.contains(&object.key));
            if chosen.is_empty() {
                break;
            }
        }
        let inventory = &self.record.inventory;
        let is_not_back = |key: &ObjectKey, uid: &str| {
            inventory
                .get(key)
                .is_some_and(|entry| entry.wanted && entry.applied.is_none() && entry.uid.as_deref() == Some(uid))
        };
        self.record.doomed.retain(|doomed| !doomed.settled || is_not_back(&doomed.key, &doomed.uid));
        Ok(applied)
    }

    pub fn plan_writes(&self, job: Job<'_>, live: &Live) -> Vec<Step> {
        let desired =
            Desired { objects: job.objects, drift: &self.rules.drift, rollout: job.rollout, spare: Spare::AllData };
        plan(&desired, &Stored { inventory: &self.record.inventory, previous: job.previous }, live)
    }

    /// Returns the objects that changed between the read and the write.
    async fn apply_round(
        &mut self,
        job: Job<'_>,
        mut live: Live,
        is_last: bool,
        applied: &mut Applied,
    ) -> HashSet<ObjectKey> {
        let mut actions: HashMap<_, _> =
            self.plan_writes(job, &live).into_iter().map(|step| (step.key, step.action)).collect();
        let previous: HashMap<_, _> = job.previous.iter().map(|object| (&object.key, &object.body)).collect();
        let mut orders = Vec::new();
        for object in job.objects {
            let Some(observed) = live.remove(&object.key) else { continue };
            let action = actions.remove(&object.key);
            if let Some(setback) = self.obstacle(&object.key, action.as_ref(), &observed) {
                applied.fail(&object.key, setback);
            }
            match action {
                Some(Action::Update(write)) if !write.drift.is_empty() && self.holds_back(&object.key) => {}
                Some(Action::Create { again: true }) if self.holds_back(&object.key) => {}
                Some(action @ (Action::Create { .. } | Action::Update(_))) => {
                    orders.push(Order { object, previous: previous.get(&object.key).copied(), observed, action });
                }
                _ => observed.object.iter().for_each(|live| self.judge_health(&object.key, live, applied)),
            }
        }
        let mut moved = HashSet::new();
        // As in Helm, the objects of one kind go together, and the kinds in order.
        for batch in orders.chunk_by(|a, b| a.object.key.kind == b.object.key.kind) {
            let Some(first) = batch.first().map(|order| order.object) else { continue };
            let is_defined = |crd: &Object| {
                defines(&crd.body) == Some((&first.key.group, &first.key.kind))
                    && self.record.inventory.get(&crd.key).is_some_and(|entry| entry.applied.is_some())
                    && orders.iter().any(|order| order.object.key == crd.key)
            };
            if job.objects.iter().any(is_defined) {
                let served = self.context.catalogue.served(first.api_version(), &first.key.kind, ESTABLISHMENT);
                let _ = self.pass.idle(served).await;
            }
            let answers = in_parallel(batch.iter().map(|order| self.send(order)).collect()).await;
            for (order, answer) in batch.iter().zip(answers) {
                match answer {
                    Ok(written) => self.accept(order, &written, applied).await,
                    Err(error) if error.has_code(409) && !is_last => drop(moved.insert(order.object.key.clone())),
                    Err(error) => self.take_refusal(order, &error, applied).await,
                }
            }
        }
        applied.failures.retain(|failure| !moved.contains(&failure.key));
        moved
    }

    /// What keeps an object from counting as in sync, apart from a failed write.
    fn obstacle(&mut self, key: &ObjectKey, action: Option<&Action>, observed: &Observed) -> Option<Setback> {
        let live = observed.object.as_ref().unwrap_or(&Value::Null);
        match action {
            Some(Action::Conflict(other)) => Some(conflict(key, other)),
            Some(Action::AwaitDeletion) => Some(Setback::new(
                Reason::Terminating,
                format!("{key} is being deleted, and will be created again once it is gone"),
            )),
            Some(Action::Report(drift)) => {
                let what =
                    if drift.is_empty() { "is missing".into() } else { format!("differs at {}", edit(live, drift)) };
                Some(Setback::new(Reason::Drifted, format!("{key} {what}")).retry(Retry::OnChange))
            }
            Some(Action::Update(Write { drift, .. })) if !drift.is_empty() => self.contest(key, Some((live, drift))),
            Some(Action::Create { again: true }) => self.contest(key, Some((live, &[]))),
            _ => self.contest(key, None),
        }
    }

    async fn send(&self, order: &Order<'_>) -> std::result::Result<Value, Error> {
        let Order { object, previous, observed, action } = order;
        let kind = self.kind_of(object).await?;
        let writer = self.writer(&kind, &object.key);
        match (action, &observed.object) {
            (Action::Update(write), Some(live)) => {
                let is_inherited = observed.claim == Claim::Free && label(live, OWNER).is_some();
                writer.update(object, write, *previous, live, is_inherited).await
            }
            _ => self.create(&writer, &object.body).await,
        }
    }

    /// The kind in exactly the object's version.
    pub async fn kind_of(&self, object: &Object) -> std::result::Result<Kind, Error> {
        let kind = self.context.catalogue.served(object.api_version(), &object.key.kind, Duration::ZERO).await?;
        if kind.namespaced == object.key.namespace.is_empty() {
            return Err(Error::UnknownKind { api_version: kind.api_version, kind: kind.name });
        }
        Ok(kind)
    }

    async fn accept(&mut self, order: &Order<'_>, written: &Value, applied: &mut Applied) {
        let (key, before) = (&order.object.key, order.observed.object.as_ref());
        let sent = if let Action::Update(write) = &order.action { &write.body } else { &order.object.body };
        self.note_written(order.object, sent, written, applied);
        match (&order.action, before) {
            (Action::Create { again: true }, _) => {
                if self.pass.owner.kind == OwnerKind::Addon {
                    self.pass.memory.note_recreated(key);
                }
                self.pass.event(Reason::Repaired, format!("{key} was deleted, and is created again")).await;
            }
            (Action::Update(write), Some(live)) if order.observed.claim == Claim::Mine && !write.drift.is_empty() => {
                let message = format!("{key} was edited at {}, and is put right", edit(live, &write.drift));
                self.pass.event(Reason::Repaired, message).await;
            }
            (_, Some(live)) if order.observed.claim == Claim::Free => {
                // It may be waiting to learn that it has nothing left.
                let former = label(live, OWNER).and_then(|id| self.holders.get(id)?.owner());
                former.into_iter().for_each(|owner| self.context.registry.nudge(owner));
            }
            _ => {}
        }
    }

    pub(super) fn note_written(&mut self, object: &Object, sent: &Value, written: &Value, applied: &mut Applied) {
        self.record.inventory.record(object, written, &differences(&object.key, sent, written));
        self.context.registry.verify(&self.pass.owner, Role::Object, &object.key, Stamp::of(Some(written)));
        self.judge_health(&object.key, written, applied);
        applied.written.push(object.key.clone());
    }

    async fn take_refusal(&mut self, order: &Order<'_>, error: &Error, applied: &mut Applied) {
        let key = &order.object.key;
        let is_invalid_patch = error.rejection().is_some_and(|rejection| rejection.is_invalid_patch(key));
        if let (Action::Update(write), Some(live), true) = (&order.action, &order.observed.object, is_invalid_patch) {
            let (message, body) = (error.describe(key), write.body.clone());
            return applied.rejected.push(Rejected { key: key.clone(), message, body, live: live.clone() });
        }
        applied.failures.push(Failure::new(key, error));
        // A repair that was never made cannot have been undone.
        self.pass.memory.fights.remove(key);
        // A new manifest that the server refuses must not keep a deleted object from coming back.
        let has_existed = self.record.inventory.get(key).is_some_and(|entry| entry.uid.is_some());
        if let Some(previous) =
            order.previous.filter(|body| **body != order.object.body && label(body, OWNER).is_some())
            && order.observed.object.is_none()
            && has_existed
            && !error.is_transient()
            && let Ok(kind) = self.kind_of(order.object).await
            && let Ok(written) = self.writer(&kind, key).create(previous).await
        {
            self.record.inventory.note(key, order.object.api_version()).uid = Some(uid(&written).into());
            self.pass.event(Reason::Repaired, format!("{key} was deleted, and is created as it was before")).await;
        }
    }

    fn judge_health(&self, key: &ObjectKey, live: &Value, applied: &mut Applied) {
        if self.rules.checks_health {
            applied
                .unhealthy
                .extend(Some((key.clone(), health(key, live))).filter(|(_, health)| *health != Health::Current));
        }
    }

    /// Stakes a claim on the objects, so that their present owners leave them in place.
    pub fn wait_for(&mut self, objects: &[Object]) {
        for object in objects {
            self.record.inventory.also_want(object);
        }
        self.record.waiting = true;
    }
}

pub(crate) fn conflict(key: &ObjectKey, other: &str) -> Setback {
    Setback::new(Reason::Conflict, format!("{key} exists and belongs to {other}"))
}
