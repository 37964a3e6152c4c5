//! The remedies for an invalid patch: an update in place, and deleting in order to create again.

use std::time::Duration;

use becket_api::Reason;
use becket_cluster::{Error, Preconditions, Propagation, Writer};
use becket_plan::json::{is_terminating, uid};
use becket_plan::{ObjectKey, Scope, is_marked_keep};
use serde_json::Value;
use tokio::time::sleep;

use super::apply::Rejected;
use super::proof::Proof;
use super::{Applied, Failure, Job, Keeper};
use crate::context::now;
use crate::record::{Doomed, Teardowns};
use crate::setback::{Result, Retry, Setback};

const FIRST_PAUSE_SECONDS: i64 = 5;
const LONGEST_PAUSE_SECONDS: i64 = 600;
/// After this long with no teardown, the pause starts small again.
const CALM_SECONDS: i64 = 3600;
const DISAPPEARANCE: Duration = Duration::from_secs(30);
const ATTEMPTS: usize = 5;

impl Keeper<'_, '_> {
    /// `failurePolicy: replace`: touches only the rejected objects. One that cannot be helped holds up no other.
    pub async fn replace_rejected(&mut self, job: Job<'_>, applied: &mut Applied) -> Result<()> {
        self.replace_in_place(job, applied).await;
        let (mut doomed, mut messages) = (Vec::new(), Vec::new());
        for Rejected { key, message, .. } in std::mem::take(&mut applied.rejected) {
            let proof = match self.check_pause() {
                Ok(()) => self.prove(job, std::slice::from_ref(&key), Scope::Rejected).await,
                Err(setback) => Err(setback),
            };
            match proof {
                Ok(proof) => {
                    doomed.extend(proof.doomed);
                    messages.push(format!("{key} is deleted and created again, because {message}"));
                }
                Err(refusal) => applied.fail(&key, refused(&message, refusal)),
            }
        }
        if doomed.is_empty() {
            return Ok(());
        }
        let only = doomed.iter().map(|doomed| doomed.key.clone()).collect();
        self.condemn(Proof { doomed, kept: Vec::new() }).await?;
        for message in messages {
            self.pass.masked_event(Reason::Replaced, &message).await;
        }
        let again = self.apply(Job { only: Some(&only), ..job }, None).await?;
        applied.written.extend(again.written);
        applied.unhealthy.extend(again.unhealthy);
        applied.rejected.extend(again.rejected);
        applied.failures.extend(again.failures);
        Ok(())
    }

    /// Puts the manifest in the place of each rejected object for which the server accepts that.
    pub async fn replace_in_place(&mut self, job: Job<'_>, applied: &mut Applied) {
        for rejected in std::mem::take(&mut applied.rejected) {
            let Rejected { key, message, body, live } = &rejected;
            let Some(object) = job.objects.iter().find(|object| object.key == *key) else { continue };
            let replaced = async { self.writer(&self.kind_of(object).await?, key).replace(body, live).await }.await;
            match replaced {
                Ok(written) => {
                    self.note_written(object, body, &written, applied);
                    self.pass
                        .masked_event(Reason::Replaced, &format!("{key} is replaced in place, because {message}"))
                        .await;
                }
                Err(Error::Rejected(answer)) if answer.is_validation(key) => applied.rejected.push(rejected),
                Err(error) => applied.failures.push(Failure::new(key, &error)),
            }
        }
    }

    /// Refuses a teardown that would follow too soon on the last.
    pub fn check_pause(&self) -> Result<()> {
        let Teardowns { count, last_at } = self.record.teardowns;
        let pause =
            count.checked_sub(1).map_or(0, |count| LONGEST_PAUSE_SECONDS.min(FIRST_PAUSE_SECONDS << count.min(16)));
        match u64::try_from((last_at + pause - now()).min(pause)) {
            Ok(left @ 1..) if !self.pass.is_preview() => {
                Err(Setback::new(Reason::InvalidPatch, "the last time was a moment ago, so becket waits")
                    .retry(Retry::After(Duration::from_secs(left))))
            }
            _ => Ok(()),
        }
    }

    /// Stores the intent. The next `apply`, in this process or another, deletes the objects and creates them again.
    pub async fn condemn(&mut self, proof: Proof) -> Result<()> {
        for doomed in proof.doomed {
            let entry = self.record.inventory.note(&doomed.key, &doomed.api_version);
            (entry.applied, entry.uid) = (None, Some(doomed.uid.clone()));
            self.record.doomed.retain(|earlier| earlier.key != doomed.key);
            self.record.doomed.push(doomed);
        }
        let Teardowns { count, last_at } = self.record.teardowns;
        let count = if now() - last_at > CALM_SECONDS { 1 } else { count.saturating_add(1) };
        self.record.teardowns = Teardowns { count, last_at: now() };
        self.save().await
    }

    /// For a new manifest, of which nothing has been proved: deletes that have not been made are called off.
    pub fn reprieve(&mut self) {
        self.record.doomed.iter_mut().for_each(|doomed| doomed.is_reprieved = true);
        self.record.teardowns = Teardowns::default();
    }

    pub(super) async fn finish_teardown(&mut self) -> Result<Vec<Failure>> {
        let mut failures = Vec::new();
        let mut going = Vec::new();
        let unsettled: Vec<_> = self.record.doomed.iter().filter(|doomed| !doomed.settled).cloned().collect();
        for doomed in &unsettled {
            // After one refusal, no more is deleted, and what has gone is created again.
            match self.delete_doomed(doomed, failures.is_empty()).await {
                Ok(true) => going.push((self.path_of(&doomed.key, &doomed.api_version)?, doomed.uid.clone())),
                Ok(false) => self.settle(&doomed.key),
                Err(error) => {
                    failures.push(Failure::new(&doomed.key, &error));
                    self.settle(&doomed.key);
                }
            }
        }
        let lingering = self.await_gone(going, DISAPPEARANCE).await?;
        for doomed in unsettled.iter().filter(|doomed| !lingering.contains(&doomed.uid)) {
            if self.record.doomed.iter().any(|still| still.key == doomed.key && !still.settled) {
                self.delete_dependents(&doomed.key, doomed.dependents.as_deref().unwrap_or_default()).await?;
                self.settle(&doomed.key);
            }
        }
        Ok(failures)
    }

    fn settle(&mut self, key: &ObjectKey) {
        self.record.doomed.iter_mut().filter(|doomed| doomed.key == *key).for_each(|doomed| doomed.settled = true);
    }

    /// Returns whether the object is gone or going.
    async fn delete_doomed(&self, doomed: &Doomed, may_delete: bool) -> std::result::Result<bool, Error> {
        let path = self.path_of(&doomed.key, &doomed.api_version)?;
        let propagation = if doomed.dependents.is_some() { Propagation::Orphan } else { Propagation::Background };
        let mut attempt = 1;
        loop {
            let live = self.client.get_metadata(&path).await?;
            let Some(live) = live.filter(|live| uid(live) == doomed.uid && !is_terminating(live)) else {
                return Ok(true);
            };
            if !may_delete || doomed.is_reprieved || is_marked_keep(&live) {
                return Ok(false);
            }
            match self.client.delete(&path, Preconditions::of(&live), propagation, false).await {
                Err(error) if error.is_transient() && attempt < ATTEMPTS => attempt += 1,
                result => return result.map(|()| true),
            }
        }
    }

    /// Creates an object, with the addresses and scale of the one that was deleted to make way for it.
    pub(super) async fn create(&self, writer: &Writer<'_>, body: &Value) -> std::result::Result<Value, Error> {
        let mut restored = body.clone();
        if let Some(doomed) = self.record.doomed.iter().find(|doomed| doomed.key == *writer.key) {
            doomed.carried.restore(&mut restored);
        }
        // The server may not have freed the old addresses yet. If someone else has taken them, new ones must do.
        for _ in (0..ATTEMPTS).filter(|_| restored != *body) {
            match writer.create(&restored).await {
                Err(error) if error.has_code(422) => sleep(Duration::from_millis(200)).await,
                result => return result,
            }
        }
        writer.create(body).await
    }
}

/// The server's message, and why becket does nothing about it.
pub(crate) fn refused(rejection: &str, refusal: Setback) -> Setback {
    Setback { message: format!("{rejection}; nothing is deleted: {}", refusal.message), ..refusal }
}
