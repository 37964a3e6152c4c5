//! What every step of a release may use, and none may change.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use becket_apply::redact::Secrets;
use becket_apply::{Context, MaxPrune, inputs, manifest};
use becket_plan::ReleaseId;
use becket_sops::Keys;
use becket_source::{Fetcher, Request};
use becket_store::{ReleaseRecord, Rendering, Revision};
use k8s_openapi::api::core::v1::ServiceAccount;

use crate::error::{Error, Result};
use crate::loaded::LoadedCharts;
use crate::local_charts::LocalCharts;
use crate::next_action::Policy;
use crate::spec::Spec;
use crate::window::Schedule;

const CACHE_BYTES: u64 = 256 << 20;

/// The flags of `becket run` that concern releases. That command documents them.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub refresh: Duration,
    pub take_over: bool,
    pub no_reinstall: bool,
    pub max_history: usize,
    pub max_prune: Option<usize>,
    pub cache_dir: Option<PathBuf>,
    pub require_service_account: bool,
    pub trusted_namespaces: Vec<String>,
    pub own_release: Option<ReleaseId>,
    pub max_steps: Option<u64>,
    pub sops_keys: Keys,
    pub vendor: Option<PathBuf>,
    pub mirrors: Option<PathBuf>,
    pub window: Schedule,
}

impl Settings {
    pub fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.cache_dir.clone(), CACHE_BYTES)
            .with_vendor(self.vendor.clone())
            .with_mirrors(self.mirrors.clone())
    }

    /// The request, with what this HelmChart may use of the node's logins and of the charts that were fetched with one.
    pub(crate) fn with_rights(&self, spec: &Spec, request: Request) -> Request {
        let namespace = &spec.owner.namespace;
        let is_limited =
            self.is_tenants(spec) || (spec.account().is_some() && !self.trusted_namespaces.contains(namespace));
        let uses_mirror_logins = self.mirrors.is_some() && !is_limited;
        Request { tenant: is_limited.then(|| namespace.clone()), uses_mirror_logins, ..request }
    }

    /// Refuses a HelmChart that must name a ServiceAccount, and does not.
    pub(crate) fn check_account(&self, spec: &Spec) -> Result<()> {
        match spec.account().is_none() && self.is_tenants(spec) {
            true => Err(Error::ServiceAccountRequired(spec.owner.namespace.clone())),
            false => Ok(()),
        }
    }

    /// `None` for a tenant, who could otherwise paste anyone's ciphertext into a HelmChart and read the result.
    pub(crate) fn sops_keys_for(&self, spec: &Spec) -> Option<&Keys> {
        (!self.is_tenants(spec)).then_some(&self.sops_keys)
    }

    fn is_tenants(&self, spec: &Spec) -> bool {
        self.require_service_account && !self.trusted_namespaces.contains(&spec.owner.namespace)
    }

    pub(crate) fn policy(&self, spec: &Spec, release: Option<&ReleaseId>) -> Policy {
        Policy {
            failure_policy: spec.options.failure_policy.unwrap_or_default(),
            must_stay_up: spec.chart.bootstrap || self.no_reinstall,
            is_own_release: release.is_some() && self.own_release.as_ref() == release,
            must_await_window: false,
            must_await_resume: false,
        }
    }
}

/// What the reconciles of all releases share.
pub struct Shared {
    pub(crate) settings: Settings,
    /// `--once`, or `becket diff`.
    pub(crate) runs_once: bool,
    pub local_charts: LocalCharts,
    pub(crate) fetcher: Arc<Fetcher>,
    pub(crate) charts: LoadedCharts,
}

impl Shared {
    pub fn new(settings: Settings, runs_once: bool, local_charts: LocalCharts) -> Self {
        let fetcher = Arc::new(settings.fetcher());
        Self { settings, runs_once, local_charts, fetcher, charts: LoadedCharts::default() }
    }
}

/// The `apply` crate's context, which it dereferences to, with the HelmChart's spec.
#[derive(Clone)]
pub(crate) struct ReleaseContext<'a> {
    pub apply: Context<'a>,
    pub spec: &'a Spec,
    pub shared: &'a Shared,
}

impl<'a> ReleaseContext<'a> {
    /// It still has becket's own rights. `with_service_account` gives it the HelmChart's.
    pub fn new(cx: &Context<'a>, spec: &'a Spec, shared: &'a Shared, release: &ReleaseRecord) -> Self {
        let mut apply = cx.clone();
        apply.identity.release = Some(release.id().unwrap_or_else(|| spec.location.id.clone()));
        apply.rules.finalizer_timeout = spec.timeout;
        apply.rules.takes_ownership = spec.chart.take_ownership;
        // In a dry run no pod starts, so objects are taken to become healthy.
        apply.rules.checks_health = spec.waits() && !cx.admin.is_dry_run();
        apply.rules.max_prune = shared
            .settings
            .max_prune
            .filter(|_| spec.is_from_file)
            .map(|limit| MaxPrune { limit, sync: spec.sync.clone() });
        cx.secrets.add_decrypted(&spec.decrypted);
        release.deployed.iter().chain(release.latest()).for_each(|one| add_secrets(cx.secrets, &one.rendering));
        Self { apply, spec, shared }
    }

    /// Acts as the HelmChart's ServiceAccount, if it names one.
    pub async fn with_service_account(mut self) -> Result<Self> {
        self.shared.settings.check_account(self.spec)?;
        match self.spec.account() {
            Some(account) if inputs::read::<ServiceAccount>(&self, &account.name).await?.is_none() => {
                return Err(Error::InvalidSpec(format!("serviceAccountName: {account} does not exist")));
            }
            account => self.apply.client = self.admin.impersonating(account),
        }
        Ok(self)
    }

    /// For handling this revision's objects, which may be under another release name than the latest.
    pub fn for_revision(&self, revision: &Revision) -> Self {
        let mut cx = self.clone();
        cx.apply.identity.release = Some(revision.location.id.clone());
        cx.apply.rules.shipped_crds.clone_from(&revision.rendering.crd_names);
        cx
    }

    pub fn policy(&self) -> Policy {
        self.shared.settings.policy(self.spec, self.identity.release.as_ref())
    }
}

pub(crate) fn add_secrets(secrets: &Secrets, rendering: &Rendering) {
    rendering.secret_values.iter().for_each(|file| secrets.add_input(file));
    // A hook's log may quote the Secret of a hook that an earlier reconcile created.
    let secret_hooks = rendering.hooks.iter().filter(|hook| hook.kind.ends_with("List") || hook.kind == "Secret");
    let objects = secret_hooks.flat_map(|hook| manifest::parse(&hook.manifest)).flatten();
    objects.filter(|object| object["kind"] == "Secret").for_each(|secret| secrets.add_secret(&secret));
}

impl<'a> Deref for ReleaseContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.apply
    }
}
