//! Bringing one object to its manifest, by the gentlest means that the server accepts.

use becket_plan::json::{self, resource_version, uid};
use becket_plan::{Object, ObjectKey, Write, managers, merge};
use serde_json::{Value, json};

use crate::{Client, Error, Kind, Mode};

pub struct Writer<'a> {
    pub client: &'a Client,
    pub kind: &'a Kind,
    pub key: &'a ObjectKey,
    pub mode: Mode,
}

impl Writer<'_> {
    /// Creates the object. Every method returns the object as the server then has it.
    pub async fn create(&self, body: &Value) -> Result<Value, Error> {
        if self.key.name.is_empty() {
            return self.client.create(self.kind, &self.key.namespace, body, self.mode).await;
        }
        match self.client.apply(self.kind, self.key, body, self.mode).await {
            Err(error) if self.may_pass_without_apply(&error) => {
                let created = self.client.create(self.kind, &self.key.namespace, body, self.mode).await?;
                self.merge_field_managers(created, false).await
            }
            result => result,
        }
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
        // copied from the live object and have changed since.
        if uid(&body).is_empty() {
            json::set(&mut body, &["metadata"], "uid", uid(&live));
        }
        if write.body != object.body || inherited {
            json::set(&mut body, &["metadata"], "resourceVersion", resource_version(&live));
        }
        let applied = match self.client.apply(self.kind, self.key, &body, self.mode).await {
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
        self.client.apply(self.kind, self.key, body, self.mode).await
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

    /// Whether a plain create or update may pass where the apply failed: those accept repeated keys and prune nulls.
    fn may_pass_without_apply(&self, error: &Error) -> bool {
        error.rejection().is_some_and(|rejection| rejection.is_repeated_key() || rejection.is_validation(self.key))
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
        let updated = self.client.update(self.kind, self.key, object, self.mode).await?;
        self.merge_field_managers(updated, false).await
    }
}
