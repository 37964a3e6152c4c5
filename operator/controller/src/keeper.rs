//! Looks after one owner's objects: reads them, asks the planner, and carries out its steps.
//!
//! Addons and HelmCharts both work through this, and it knows neither files nor charts.

mod apply;
mod cascade;
mod claims;
mod fights;
mod manifest;
mod observe;
mod proof;
mod prune;
mod replace;
mod webhooks;

use std::collections::HashMap;
use std::sync::Arc;

use becket_api::Resource;
use becket_cluster::{Client, Kind, Mode, Writer};
use becket_plan::{DriftPolicy, Identity, ObjectKey};

pub(crate) use self::apply::{Applied, Job, conflict};
use self::claims::Holder;
pub(crate) use self::fights::{Fight, QUICK_UNDO};
pub(crate) use self::manifest::{defines, parse_manifest};
pub(crate) use self::replace::refused;
use crate::context::Context;
use crate::pass::Pass;
use crate::record::{Record, Store};
use crate::registry::Role;
use crate::setback::{Result, Setback};

pub(crate) struct Keeper<'p, 'm> {
    pub pass: &'p mut Pass<'m>,
    pub context: Arc<Context>,
    /// With the rights that this owner's objects are handled with.
    pub client: Client,
    pub identity: Identity,
    pub rules: Rules,
    pub record: Record,
    store: Store,
    /// What other owners' records say, by the value of their owner label.
    holders: HashMap<String, Arc<Holder>>,
}

#[derive(Default)]
pub(crate) struct Rules {
    pub drift: DriftPolicy,
    /// Whether an existing object that no owner wants may be taken.
    pub takes_over: bool,
    pub checks_health: bool,
    /// The ServiceAccount that `client` acts as.
    pub account: Option<ObjectKey>,
    /// The names of the CRDs under the chart's `crds/`.
    pub shipped_crds: Vec<String>,
}

/// What went wrong with one object.
pub(crate) struct Failure {
    pub key: ObjectKey,
    pub setback: Setback,
}

impl Failure {
    fn new(key: &ObjectKey, error: &becket_cluster::Error) -> Self {
        Self { key: key.clone(), setback: Setback::about(key, error) }
    }

    pub fn join(failures: impl IntoIterator<Item = Self>) -> Result<()> {
        Setback::join(failures.into_iter().map(|failure| failure.setback))
    }
}

impl<'p, 'm> Keeper<'p, 'm> {
    pub async fn open(pass: &'p mut Pass<'m>) -> Result<Self> {
        let context = pass.context.clone();
        let (store, record) = Store::open(&context.client, &pass.owner).await?;
        let (client, identity) = (context.client.clone(), Identity::new(&pass.owner, None));
        Ok(Self { pass, context, client, identity, rules: Rules::default(), record, store, holders: HashMap::new() })
    }

    pub fn has_record(&self) -> bool {
        self.store.exists()
    }

    /// Stores the record, and only then lets go of what it no longer wants: others read it as soon as they hear.
    pub async fn save(&mut self) -> Result<()> {
        self.store.save(&self.record).await?;
        let stored_release = self.record.release.storage_key();
        let keep =
            |key: &ObjectKey| self.record.wants(key) || (!self.record.released && Some(key) == stored_release.as_ref());
        self.context.registry.retain(&self.pass.owner, Role::Object, keep);
        self.list_resources();
        Ok(())
    }

    pub async fn delete_record(&mut self) -> Result<()> {
        self.store.delete().await?;
        self.pass.let_go();
        Ok(())
    }

    /// Puts in the status every object that is known to have existed and has not been pruned.
    pub fn list_resources(&mut self) {
        let created = self.record.inventory.iter().filter(|(_, entry)| entry.uid.is_some());
        let resources = created.map(|(key, entry)| Resource {
            api_version: entry.api_version.clone(),
            kind: key.kind.clone(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
        });
        self.pass.resources = Some(resources.collect());
    }

    pub fn writer<'a>(&'a self, kind: &'a Kind, key: &'a ObjectKey) -> Writer<'a> {
        Writer { client: &self.client, kind, key, mode: Mode::manager(self.identity.field_manager()) }
    }
}
