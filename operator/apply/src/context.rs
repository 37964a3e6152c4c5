//! What every step may use.

use std::fmt::Display;
use std::time::Duration;

use becket_api::Reason;
use becket_cluster::{AdminClient, DiscoveryCache, ImpersonatingClient, Kind, Mode, Writer};
use becket_plan::{DriftPolicy, Identity, Object, ObjectKey, Owner};
use becket_store::Failure;

use crate::redact::{LONGEST_CONDITION, LONGEST_EVENT, Secrets};
use crate::{EventSink, NotReady, OtherOwners, Tracker};

/// One owner's view of the cluster, for one reconcile.
#[derive(Clone)]
pub struct Context<'a> {
    pub owner: &'a Owner,
    /// For becket's own business: records, inputs, and looking around the cluster.
    pub admin: &'a AdminClient,
    /// For the owner's objects, hooks and Helm history.
    pub client: ImpersonatingClient,
    pub discovery: &'a DiscoveryCache,
    pub tracker: &'a dyn Tracker,
    pub others: &'a dyn OtherOwners,
    pub events: &'a dyn EventSink,
    pub secrets: &'a Secrets,
    pub identity: Identity,
    pub rules: Rules,
}

#[derive(Clone, Default)]
pub struct Rules {
    pub drift: DriftPolicy,
    /// Whether an existing object that no owner wants may be taken.
    pub takes_ownership: bool,
    pub checks_health: bool,
    /// The names of the CRDs under the chart's `crds/`.
    pub shipped_crds: Vec<String>,
    /// `--grace`.
    pub grace: Duration,
    /// `--resync`, which is also the longest backoff.
    pub resync: Duration,
}

impl Context<'_> {
    /// The message must hold no secret value.
    pub fn event(&self, reason: Reason, message: impl Display) {
        self.events.event(reason, message.to_string());
    }

    /// As `event`, for a message that may quote a server or a chart.
    pub fn masked_event(&self, reason: Reason, message: &str) {
        self.event(reason, self.secrets.mask(message, LONGEST_EVENT));
    }

    /// The reason and message as they may be stored or shown.
    pub fn masked(&self, not_ready: &NotReady) -> Failure {
        Failure { reason: not_ready.reason, message: self.secrets.mask(&not_ready.message, LONGEST_CONDITION) }
    }

    pub fn writer<'a>(&'a self, kind: &'a Kind, key: &'a ObjectKey) -> Writer<'a> {
        Writer { client: &self.client, kind, key, mode: Mode::manager(self.identity.field_manager()) }
    }

    /// The kind in exactly the object's version.
    pub async fn kind_of(&self, object: &Object) -> Result<Kind, becket_cluster::Error> {
        let kind = self.discovery.served(object.api_version(), &object.key.kind, Duration::ZERO).await?;
        if kind.namespaced == object.key.namespace.is_empty() {
            return Err(becket_cluster::Error::UnknownKind { api_version: kind.api_version, kind: kind.name });
        }
        Ok(kind)
    }
}
