//! What every step may use.

use std::fmt::Display;
use std::time::Duration;

use becket_api::Reason;
use becket_cluster::gate::{Candidate, Cause, Decision, Deletion, Gate};
use becket_cluster::{AdminClient, DiscoveryCache, ImpersonatingClient, Kind, Mode, Writer};
use becket_plan::{DriftPolicy, Identity, Object, ObjectKey, Owner};
use becket_store::Failure;
use tokio::time::timeout;

use crate::redact::{LONGEST_CONDITION, LONGEST_EVENT, Secrets};
use crate::{Directory, EventSink, Limits, NotReady, OtherOwners, Tracker};

/// A custom kind whose conversion webhook hangs makes the gate slow. After this long, other owners run meanwhile.
const SLOW_GATE: Duration = Duration::from_secs(2);

/// One owner's view of the cluster, for one reconcile.
#[derive(Clone)]
pub struct Context<'a> {
    pub owner: &'a Owner,
    /// For becket's own business: records, inputs, and looking around the cluster.
    pub admin: &'a AdminClient,
    /// For the owner's objects, hooks and Helm history.
    pub client: ImpersonatingClient,
    pub discovery: &'a DiscoveryCache,
    pub gate: &'a Gate,
    pub tracker: &'a dyn Tracker,
    pub others: &'a dyn OtherOwners,
    pub directory: &'a dyn Directory,
    pub events: &'a dyn EventSink,
    pub limits: &'a dyn Limits,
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
    /// `--max-prune`, if it is given and the owner comes from the directory.
    pub max_prune: Option<MaxPrune>,
    /// `--grace`.
    pub grace: Duration,
    /// `--resync`, which is also the longest backoff.
    pub resync: Duration,
}

#[derive(Clone)]
pub struct MaxPrune {
    pub limit: usize,
    /// The value of the owner's sync annotation.
    pub sync: String,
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

    /// Asks the gate. `retains_claim` says that an earlier prune has retained one of the owner's claims.
    pub async fn judge(
        &self,
        cause: Cause,
        retains_claim: bool,
        candidates: &[Candidate<'_>],
    ) -> crate::Result<Vec<Decision>> {
        let deletion = Deletion { cause, identity: &self.identity, retains_claim };
        let mut decisions = Box::pin(self.gate.judge(deletion, candidates, self.tracker.triggered_at()));
        match timeout(SLOW_GATE, &mut decisions).await {
            Ok(decisions) => Ok(decisions?),
            Err(_) => Ok(self.limits.wait_for(decisions).await??),
        }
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
