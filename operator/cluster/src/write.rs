//! Bringing one object to its manifest, by the gentlest means that the server accepts.

use std::borrow::Cow;

use becket_plan::json::{self, resource_version, uid};
use becket_plan::{Object, ObjectKey, Rejection, UnknownField, Write, kinds, managers, merge, unknown_fields};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::{Client, Error, Kind, Mode};

pub struct Writer<'a> {
    pub client: &'a Client,
    pub kind: &'a Kind,
    pub key: &'a ObjectKey,
    pub mode: Mode,
    /// If set, a field that the schema lacks is dropped, as helm 3 has the server do. Otherwise it is an error.
    pub unknown_fields: Option<&'a dyn UnknownFields>,
}

pub trait UnknownFields: Sync {
    /// Is asked before these fields are dropped. An error ends the write.
    fn allow_drop<'a>(&'a self, writer: &'a Writer<'a>, fields: &'a [UnknownField])
    -> BoxFuture<'a, Result<(), Error>>;
}

#[derive(Clone, Copy)]
enum Verb {
    Apply,
    Create,
    Update,
}

/// The server names at most a hundred unknown fields in one answer.
const MOST_DROPS: usize = 10;

impl Writer<'_> {
    /// Creates the object. Every method returns the object as the server then has it.
    pub async fn create(&self, body: &Value) -> Result<Value, Error> {
        if self.key.name.is_empty() {
            return self.send(Verb::Create, body).await;
        }
        match self.send(Verb::Apply, body).await {
            Err(error) if self.may_pass_without_apply(&error) => {
                let created = self.send(Verb::Create, body).await?;
                self.merge_field_managers(created, false).await
            }
            result => result,
        }
    }

    /// Has the server try a plain create, as a dry run.
    pub async fn try_create(&self, body: &Value) -> Result<Value, Error> {
        Writer { mode: self.mode.dry_run(), ..*self }.send(Verb::Create, body).await
    }

    /// Updates it. `previous` is the manifest's object as it was before, and `inherited` says that it was another
    /// owner's until now. An error that is an invalid patch means that helm 3's three-way patch was rejected too.
    pub async fn update(
        &self,
        object: &Object,
        write: &Write,
        previous: Option<&Value>,
        live: &Value,
        inherited: bool,
    ) -> Result<Value, Error> {
        let mut live = self.merge_field_managers(live.clone(), inherited).await?;
        if !write.additions.is_empty() {
            live = self.remove_additions(write, live).await?;
        }
        let mut body = write.body.clone();
        // The UID keeps the apply from creating the object anew. The version keeps it from restoring values that were
        // copied from the live object and have changed since, and from missing what was just added to a HelmChart.
        json::set(&mut body, &["metadata"], "uid", uid(&live));
        if write.body != object.body || inherited || kinds::is_helm_resource(self.key) {
            json::set(&mut body, &["metadata"], "resourceVersion", resource_version(&live));
        }
        let applied = match self.send(Verb::Apply, &body).await {
            Err(error) if self.may_pass_without_apply(&error) => {
                return self.put(&merge::three_way(self.key, previous, &write.body, &live)).await;
            }
            result => result?,
        };
        // An apply leaves a dropped field that someone else also owns, or that nobody does, as after `stringData`.
        let pruned = previous.map(|previous| merge::without_dropped(self.key, previous, &write.body, &applied));
        match pruned.filter(|pruned| *pruned != applied) {
            Some(pruned) => self.put_if_valid(&pruned, applied).await,
            None => Ok(applied),
        }
    }

    /// Puts the manifest in the live object's place, keeping its UID.
    pub async fn replace(&self, body: &Value, live: &Value) -> Result<Value, Error> {
        self.put(&merge::replacement(self.key, body, live)).await?;
        self.send(Verb::Apply, body).await
    }

    /// Merges the `managedFields` entries of becket and helm into one, so that an apply can remove any of their fields.
    pub async fn merge_field_managers(&self, live: Value, inherited: bool) -> Result<Value, Error> {
        match managers::folded(&live, self.mode.manager, inherited) {
            Some(entries) => {
                let patch = json!({"metadata": {"resourceVersion": resource_version(&live), "managedFields": entries}});
                self.client.merge(self.kind, self.key, &patch, self.mode).await
            }
            None => Ok(live),
        }
    }

    /// Whether a plain create or update may pass where the apply failed: those accept repeated keys, prune nulls, and
    /// do not convert the live object to the API version in which it was last applied.
    fn may_pass_without_apply(&self, error: &Error) -> bool {
        error.rejection().is_some_and(|rejection| {
            let is_of_live = rejection.is_undeclared() && !rejection.message.contains("typed patch object");
            rejection.is_repeated_key() || rejection.is_validation(self.key) || is_of_live
        })
    }

    async fn send(&self, verb: Verb, body: &Value) -> Result<Value, Error> {
        let (Self { client, kind, key, mode, .. }, mut body, mut drops) = (self, Cow::Borrowed(body), 0..MOST_DROPS);
        loop {
            let answer = match verb {
                Verb::Apply => client.apply(kind, key, &body, *mode).await,
                Verb::Create => client.create(kind, &key.namespace, &body, *mode).await,
                Verb::Update => client.update(kind, key, &body, *mode).await,
            };
            let is_unknown = answer.as_ref().err().and_then(Error::rejection).is_some_and(Rejection::has_unknown_field);
            let Some(policy) = self.unknown_fields.filter(|_| is_unknown && drops.next().is_some()) else {
                return answer;
            };
            // An apply names only one such field in each map, and a create names them all.
            let fields = match client.create(kind, &key.namespace, &body, mode.dry_run()).await {
                Err(Error::Rejected(rejection)) if rejection.has_unknown_field() => unknown_fields(&rejection, &body),
                Err(error) if error.is_transient() && !error.has_code(409) => return Err(error),
                _ => Vec::new(),
            };
            if fields.is_empty() {
                return answer;
            }
            policy.allow_drop(self, &fields).await?;
            fields.iter().for_each(|field| drop(json::remove(body.to_mut(), &field.pointer)));
        }
    }

    async fn remove_additions(&self, write: &Write, live: Value) -> Result<Value, Error> {
        let mut stripped = live.clone();
        // Backwards, so that removing an item does not move the ones still to go.
        for addition in write.additions.iter().rev() {
            json::remove(&mut stripped, &addition.live_pointer);
        }
        self.put_if_valid(&merge::three_way(self.key, None, &write.body, &stripped), live).await
    }

    /// Removes fields with an update. If one is immutable it stays, as it would with helm.
    async fn put_if_valid(&self, object: &Value, otherwise: Value) -> Result<Value, Error> {
        match self.put(object).await {
            Err(Error::Rejected(rejection)) if rejection.is_validation(self.key) => Ok(otherwise),
            result => result,
        }
    }

    async fn put(&self, object: &Value) -> Result<Value, Error> {
        let updated = self.send(Verb::Update, object).await?;
        self.merge_field_managers(updated, false).await
    }
}
