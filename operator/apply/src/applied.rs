//! What is to be applied, and what came of it.

use std::collections::HashSet;

use becket_api::Reason;
use becket_cluster::metadata_of;
use becket_plan::{Difference, Health, Inventory, Object, ObjectKey, settled};
use serde_json::Value;

use crate::health::{self, health};
use crate::redact::some_of;
use crate::{Context, Error, NotReady, Result, Retry, Role, Step};

#[derive(Clone, Copy, Default)]
pub struct ApplySet<'a> {
    /// In the order of installation.
    pub objects: &'a [Object],
    /// The objects as they were applied before, which shows the fields that have been dropped.
    pub previous: &'a [Object],
    /// An install or upgrade, which like helm's creates whatever is missing, a finished Job included.
    pub is_rollout: bool,
    /// The objects to look at. `None` is all.
    pub only: Option<&'a HashSet<ObjectKey>>,
}

#[derive(Default)]
pub struct Applied {
    pub written: Vec<ObjectKey>,
    /// Those of `written` that someone had deleted.
    pub recreated: Vec<ObjectKey>,
    pub errors: Vec<(ObjectKey, Error)>,
    pub invalid_patches: Vec<InvalidPatch>,
    /// Objects that cannot be created until a terminating object of the same name is gone.
    pub terminating: Vec<(ObjectKey, NotReady)>,
    /// Drift that is left standing, because of `drift.mode: report` or a backoff.
    pub drifted: Vec<(ObjectKey, NotReady)>,
    pub unhealthy: Vec<(ObjectKey, Health)>,
    /// Whether k3s has applied one of the objects too.
    pub is_shared_with_k3s: bool,
    /// The objects that do not look healthy by themselves, until `check_health` has looked further.
    pub doubtful: Vec<(ObjectKey, Value)>,
}

/// An update that the server's own validation refused, and that deleting the object could cure.
pub struct InvalidPatch {
    pub key: ObjectKey,
    pub message: String,
    pub(crate) body: Value,
    pub(crate) live: Value,
}

impl Applied {
    pub(crate) fn note_written(
        &mut self,
        cx: &Context<'_>,
        inventory: &mut Inventory,
        object: &Object,
        sent: &Value,
        removed: &[Difference],
        written: &Value,
    ) {
        inventory.record(object, written, &settled(&object.key, sent, removed, written));
        cx.tracker.observed(Role::Object, &object.key, Some(&metadata_of(written)));
        self.note_health(cx, &object.key, written);
        self.written.push(object.key.clone());
    }

    /// For an object that is wanted, and was not written.
    pub(crate) fn note_unwritten(&mut self, cx: &Context<'_>, key: &ObjectKey, live: Option<&Value>) {
        match live {
            Some(live) => self.note_health(cx, key, live),
            None => health::note(cx, key, &Health::Failing("it is missing".into())),
        }
    }

    pub(crate) fn note_health(&mut self, cx: &Context<'_>, key: &ObjectKey, live: &Value) {
        match becket_plan::health(key, live) {
            Health::Current => health::note(cx, key, &Health::Current),
            _ if cx.admin.is_dry_run() => {}
            _ => self.doubtful.push((key.clone(), live.clone())),
        }
    }

    pub(crate) async fn check_health(&mut self, cx: &Context<'_>) {
        for (key, live) in std::mem::take(&mut self.doubtful) {
            let health = health(cx.admin, &key, &live).await;
            health::note(cx, &key, &health);
            self.unhealthy.extend((cx.rules.checks_health && health != Health::Current).then_some((key, health)));
        }
    }

    /// Adds what came of applying some of the objects again.
    pub(crate) fn extend(&mut self, again: Self) {
        self.written.extend(again.written);
        self.recreated.extend(again.recreated);
        self.errors.extend(again.errors);
        self.invalid_patches.extend(again.invalid_patches);
        self.terminating.extend(again.terminating);
        self.unhealthy.extend(again.unhealthy);
    }

    /// Turns invalid patches into one error, which says why their objects are not deleted and created again.
    pub fn note_not_recreated(&mut self, patches: Vec<InvalidPatch>, cause: Error) {
        let rejection = patches.iter().map(|patch| patch.message.as_str()).collect::<Vec<_>>().join("; ");
        let error = Error::NotRecreated { rejection, source: Box::new(cause) };
        self.errors.extend(patches.into_iter().next().map(|first| (first.key, error)));
    }

    /// Takes out the errors, with one for each invalid patch.
    pub fn take_errors(&mut self) -> Vec<(ObjectKey, Error)> {
        let invalid = self.invalid_patches.drain(..).map(|patch| (patch.key, Error::InvalidPatch(patch.message)));
        invalid.chain(self.errors.drain(..)).collect()
    }

    /// Takes out all that keeps an object from being in sync, apart from its health.
    pub fn take_not_ready(&mut self) -> Vec<NotReady> {
        let errors = self.take_errors().into_iter().map(|(_, error)| error.not_ready());
        errors.chain(self.terminating.drain(..).chain(self.drifted.drain(..)).map(|(_, not_ready)| not_ready)).collect()
    }

    /// Done if every object is applied. Drift that is left standing, and health, do not count.
    pub fn result(&mut self) -> Result<Step> {
        Error::all(self.take_errors().into_iter().map(|(_, error)| error))?;
        let waiting = NotReady::join(self.terminating.drain(..).map(|(_, waiting)| waiting));
        Ok(waiting.map_or(Step::DONE, Step::Waiting))
    }

    pub fn drift(&self) -> Option<NotReady> {
        NotReady::join(self.drifted.iter().map(|(_, drift)| drift.clone()))
    }

    /// What is unhealthy. A change of status triggers a reconcile, so this needs no retry.
    pub fn ill_health(&self) -> Option<NotReady> {
        let findings = self.unhealthy.iter().filter_map(|(key, health)| Some(format!("{key}: {}", health.finding()?)));
        (!self.unhealthy.is_empty()).then(|| NotReady::new(Reason::Unhealthy, some_of(findings), Retry::OnChange))
    }
}
