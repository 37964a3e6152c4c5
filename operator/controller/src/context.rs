//! What all passes share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use becket_api::Reason;
use becket_api::names::HELM_API_VERSION;
use becket_cluster::{Client, Error, Kind, Mode};
use becket_plan::json::text;
use becket_plan::{ObjectKey, Owner, OwnerKind, Selector, kinds};
use becket_source::Fetcher;
use data_encoding::HEXLOWER;
use futures::StreamExt;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};

use crate::catalogue::Catalogue;
use crate::chart::{Listings, LoadedCharts};
use crate::files::Files;
use crate::lanes::Lanes;
use crate::record::Waiters;
use crate::registry::Registry;
use crate::setback::{Result, Setback};
use crate::{Monitor, Settings};

const CACHE_BYTES: u64 = 256 << 20;
const REQUESTS_PER_PASS: usize = 8;
/// A render can take hundreds of MiB, so this also bounds memory.
const COMPUTATIONS: usize = 2;

pub(crate) struct Context {
    pub settings: Settings,
    pub selector: Selector,
    pub client: Client,
    pub catalogue: Catalogue,
    pub registry: Registry,
    pub files: Files,
    pub fetcher: Fetcher,
    pub waiters: Waiters,
    pub lanes: Lanes,
    pub listings: Listings,
    pub charts: LoadedCharts,
    pub monitor: Arc<Monitor>,
    has_own_crds: AtomicBool,
    computations: Semaphore,
    own_account: OnceCell<Option<ObjectKey>>,
}

impl Context {
    pub fn new(
        client: Client,
        settings: Settings,
        selector: Selector,
        registry: Registry,
        files: Files,
        monitor: Arc<Monitor>,
    ) -> Self {
        Self {
            fetcher: Fetcher::new(settings.cache_dir.clone(), CACHE_BYTES),
            catalogue: Catalogue::new(client.clone()),
            lanes: Lanes::new(),
            listings: Listings::default(),
            charts: LoadedCharts::default(),
            waiters: Waiters::default(),
            has_own_crds: AtomicBool::new(false),
            computations: Semaphore::new(COMPUTATIONS),
            own_account: OnceCell::new(),
            settings,
            selector,
            client,
            registry,
            files,
            monitor,
        }
    }

    /// Whether the HelmChart CRD is becket's rather than k3s's.
    pub fn has_own_crds(&self) -> bool {
        self.has_own_crds.load(Ordering::Relaxed)
    }

    /// Returns whether that is news.
    pub fn set_has_own_crds(&self, own: bool) -> bool {
        self.has_own_crds.swap(own, Ordering::Relaxed) != own
    }

    /// Runs work that would hold up the runtime. A panic in it costs one pass.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let _turn = self.computations.acquire().await;
        tokio::task::spawn_blocking(work).await.map_err(|_| internal_error())?
    }

    /// The ServiceAccount that becket runs as, if it is one.
    pub async fn own_account(&self) -> Result<Option<&ObjectKey>> {
        let ask = || async {
            let kind = Kind::known_global("authentication.k8s.io/v1", "SelfSubjectReview");
            let review = json!({"apiVersion": kind.api_version, "kind": kind.name});
            let answer = self.client.create(&kind.all(), &review, Mode::manager("becket")).await?;
            let account = text(&answer, "/status/userInfo/username").strip_prefix("system:serviceaccount:");
            let account = account.and_then(|account| account.split_once(':'));
            Ok::<_, Error>(account.map(|(namespace, name)| Kind::core("ServiceAccount").key(namespace, name)))
        };
        Ok(self.own_account.get_or_try_init(ask).await?.as_ref())
    }
}

pub(crate) fn internal_error() -> Setback {
    Setback::new(Reason::InternalError, "becket met a fault of its own; please report it with the log")
}

pub(crate) fn kind_of(owner: &Owner) -> Kind {
    owner_kind(owner.kind)
}

pub fn owner_kind(kind: OwnerKind) -> Kind {
    Kind::known(kind.api_version(), kind.name())
}

pub(crate) fn namespace_kind() -> Kind {
    Kind::known_global("v1", "Namespace")
}

pub(crate) fn config_kind() -> Kind {
    Kind::known(HELM_API_VERSION, "HelmChartConfig")
}

pub fn crd_kind() -> Kind {
    Kind::known_global("apiextensions.k8s.io/v1", kinds::CRD)
}

/// Runs a few at a time, and gives the results in order.
pub(crate) async fn in_parallel<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    futures::stream::iter(futures).buffered(REQUESTS_PER_PASS).collect().await
}

/// Seconds since the epoch.
pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub(crate) fn seconds_of(timestamp: &str) -> Option<i64> {
    timestamp.parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_second)
}

/// The SHA-256 of the JSON, whose keys are sorted, so that it may be stored.
pub(crate) fn digest(value: &impl serde::Serialize) -> String {
    HEXLOWER.encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default()))
}
