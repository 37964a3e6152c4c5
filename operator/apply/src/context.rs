//! What every step may use.

use std::fmt::Display;
use std::time::Duration;

use becket_api::Reason;
use becket_cluster::gate::{Candidate, Cause, Decision, Deletion, Gate};
use becket_cluster::{AdminClient, DiscoveryCache, ImpersonatingClient, Kind, Mode, UnknownFields, Writer};
use becket_plan::{DriftPolicy, Identity, Object, ObjectKey, Owner, UnknownField, declares, kinds};
use becket_store::Failure;
use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::redact::{LONGEST_CONDITION, LONGEST_EVENT, Secrets, some_of};
use crate::{Directory, EventSink, Limits, NotReady, OtherOwners, Retry, Step, Tracker};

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
    /// How long a prune waits for a custom resource's finalizers, before it deletes what may be their operator.
    pub finalizer_timeout: Duration,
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

    /// Makes a change wait for `becket resume` or a window. `becket diff` says so, and goes on to show the change.
    pub fn hold(&self, message: String, retry: Retry) -> Step {
        if !self.admin.is_dry_run() {
            return NotReady::new(Reason::Held, message, retry).into();
        }
        self.masked_event(Reason::Held, &message);
        Step::DONE
    }

    /// The reason and message as they may be stored or shown.
    pub fn masked(&self, not_ready: &NotReady) -> Failure {
        Failure { reason: not_ready.reason, message: self.secrets.mask(&not_ready.message, LONGEST_CONDITION) }
    }

    pub fn writer<'a>(&'a self, kind: &'a Kind, key: &'a ObjectKey) -> Writer<'a> {
        // In a manifest file such a field is a mistake that its author can correct. A chart is someone else's.
        let unknown_fields = self.identity.release.as_ref().map(|_| self as &dyn UnknownFields);
        Writer { client: &self.client, kind, key, mode: Mode::manager(self.identity.field_manager()), unknown_fields }
    }

    /// Asks the gate. `retains_claim` says that an earlier prune has retained one of the owner's claims. The gate
    /// may reuse what it has listed after `since`.
    pub async fn judge(
        &self,
        cause: Cause,
        retains_claim: bool,
        candidates: &[Candidate<'_>],
        since: Instant,
    ) -> crate::Result<Vec<Decision>> {
        let deletion = Deletion { cause, identity: &self.identity, retains_claim };
        let mut decisions = Box::pin(self.gate.judge(deletion, candidates, since));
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

impl UnknownFields for Context<'_> {
    fn allow_drop<'a>(
        &'a self,
        Writer { kind, key, .. }: &'a Writer<'a>,
        fields: &'a [UnknownField],
    ) -> BoxFuture<'a, Result<(), becket_cluster::Error>> {
        async move {
            let (crds, name) = (Kind::of::<CustomResourceDefinition>(), format!("{}.{}", kind.plural, key.group));
            let is_custom = !kinds::is_built_in(&key.group);
            let crd: Option<Value> = if is_custom { self.admin.get(&crds, &crds.key("", &name)).await? } else { None };
            let version = kind.api_version.rsplit('/').next().unwrap_or_default();
            let is_declared = |field: &&UnknownField| crd.iter().any(|crd| declares(crd, version, &field.pointer));
            let (declared, unknown): (Vec<_>, Vec<_>) = fields.iter().partition(is_declared);
            // The server takes a moment to follow a change to a CRD. In a dry run it never does.
            if !declared.is_empty() && !self.admin.is_dry_run() {
                return Err(becket_cluster::Error::StaleSchema);
            }
            if !unknown.is_empty() {
                let paths = some_of(unknown.iter().map(|field| &field.path));
                self.masked_event(Reason::RenderWarning, &format!("{key}: unknown fields are dropped: {paths}"));
            }
            Ok(())
        }
        .boxed()
    }
}
