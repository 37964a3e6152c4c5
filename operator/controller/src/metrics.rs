//! What can be seen of a running operator from outside: its metrics, its readiness and its progress.
//!
//! No label holds the name of an object, so the number of series does not grow with the cluster.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use becket_api::Reason;
use becket_cluster::AdminClient;
use becket_plan::{Owner, OwnerKind};
use becket_store::clock::now;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::queue::WorkQueue;

/// Leader and standby both read the Lease every few seconds, so this is many failures in a row.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// The unit of times in /proc, which Linux fixes.
const TICKS_PER_SECOND: f64 = 100.0;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    client: AdminClient,
    /// Alive while this instance leads.
    queue: Mutex<Weak<WorkQueue>>,
    reconciles: Family<Labels<1>, Histogram>,
    events: Family<Labels<1>, Counter>,
    listed_at: Gauge,
    watch_errors: Counter,
    pub(crate) lost_notifications: Counter,
    fetched_at: Family<Labels<1>, Gauge>,
    failing_sources: Family<Labels<1>, Gauge>,
}

/// How far the owners have come.
#[derive(Default)]
pub struct Progress {
    pub ready: usize,
    /// Those that are neither Ready nor being worked on.
    pub unready: usize,
    pub busy: BTreeSet<Arc<Owner>>,
}

impl Metrics {
    pub fn new(client: &AdminClient) -> Self {
        let metrics = Self {
            client: client.clone(),
            queue: Mutex::default(),
            reconciles: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 3.0, 11))),
            events: Family::default(),
            listed_at: Gauge::default(),
            watch_errors: Counter::default(),
            lost_notifications: Counter::default(),
            fetched_at: Family::default(),
            failing_sources: Family::default(),
        };
        // `increase` overlooks the first step of a series that does not start at zero.
        for reason in [Reason::Installed, Reason::Upgraded, Reason::Repaired, Reason::Reinstalled, Reason::Replaced] {
            metrics.events.get_or_create(&[("reason", reason.to_string())]).inc_by(0);
        }
        metrics
    }

    pub(crate) fn lead(&self, queue: &Arc<WorkQueue>) {
        *self.queue.lock() = Arc::downgrade(queue);
    }

    pub(crate) fn note_reconcile(&self, kind: OwnerKind, took: Duration) {
        self.reconciles.get_or_create(&[("kind", kind.name().into())]).observe(took.as_secs_f64());
    }

    pub(crate) fn note_event(&self, reason: Reason) {
        self.events.get_or_create(&[("reason", reason.to_string())]).inc();
    }

    pub(crate) fn note_resync(&self) {
        self.listed_at.set(now());
    }

    pub(crate) fn note_poll(&self, url: &str, has_succeeded: bool) {
        // The encoder writes a label's value as it is.
        let label = [("url", url.replace('\\', "%5C").replace('"', "%22"))];
        self.failing_sources.get_or_create(&label).set((!has_succeeded).into());
        if has_succeeded {
            self.fetched_at.get_or_create(&label).set(now());
        }
    }

    pub(crate) fn note_watch_error(&self) {
        self.watch_errors.inc();
    }

    fn queue(&self) -> Option<Arc<WorkQueue>> {
        self.queue.lock().upgrade()
    }

    /// Whether this instance leads or could take the lead.
    pub fn is_ready(&self) -> bool {
        self.client.traffic().last_success.is_some_and(|time| time.elapsed() < LONGEST_SILENCE)
    }

    /// `None` unless this instance leads.
    pub fn progress(&self) -> Option<Progress> {
        let queue = self.queue()?;
        let mut progress = Progress { busy: queue.busy(), ..Progress::default() };
        for (owner, reason) in queue.reasons() {
            match reason {
                _ if progress.busy.contains(&owner) => {}
                Reason::InSync => progress.ready += 1,
                Reason::Progressing | Reason::Uninstalling | Reason::Locked => drop(progress.busy.insert(owner.into())),
                _ => progress.unready += 1,
            }
        }
        Some(progress)
    }

    /// Every metric, as OpenMetrics text.
    pub fn encode(&self) -> String {
        let queue = self.queue();
        let resources = Family::<Labels<3>, Gauge>::default();
        for (owner, reason) in queue.iter().flat_map(|queue| queue.reasons()) {
            let state = match reason {
                Reason::InSync => "ready",
                _ if reason.is_fault() => "failed",
                _ => "pending",
            };
            let labels = [("kind", owner.kind.name().into()), ("state", state.into()), ("reason", reason.to_string())];
            resources.get_or_create(&labels).inc();
        }
        let (health, paused) = (Family::<Labels<2>, Gauge>::default(), Family::<Labels<2>, Gauge>::default());
        for (kind, last) in queue.iter().flat_map(|queue| queue.completions()) {
            let labels = |name, value: String| [("kind", kind.name().into()), (name, value.to_lowercase())];
            health.get_or_create(&labels("health", last.health.map_or("unknown".into(), |one| one.to_string()))).inc();
            last.pause.iter().for_each(|pause| _ = paused.get_or_create(&labels("cause", format!("{pause:?}"))).inc());
        }
        let requests = Family::<Labels<2>, Counter>::default();
        for ((method, code), count) in self.client.traffic().requests {
            requests.get_or_create(&[("method", method.to_string()), ("code", code.to_string())]).inc_by(count);
        }
        let build = Family::<Labels<1>, Gauge>::default();
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION").into())]).set(1);
        let leader = ConstGauge::new(i64::from(queue.is_some() && !self.client.is_fenced()));
        let retained = Family::<Labels<1>, Gauge>::default();
        for kind in [OwnerKind::Addon, OwnerKind::HelmChart] {
            let count = queue.as_ref().map_or(0, |queue| queue.retained(kind));
            retained.get_or_create(&[("kind", kind.name().into())]).set(count.try_into().unwrap_or(i64::MAX));
        }
        let leads = queue.is_some();
        let depth = queue.map_or(0, |queue| queue.depth());

        let mut registry = Registry::default();
        let own = registry.sub_registry_with_prefix("becket");
        own.register("build_info", "Always 1", build);
        own.register("leader", "1 while this instance leads and may write", leader);
        own.register("resources", "HelmCharts and Addons that this instance manages", resources);
        own.register("resource_health", "HelmCharts and Addons by their condition Healthy", health);
        own.register("paused_resources", "HelmCharts and Addons under a hold, a rollback or a suspend", paused);
        own.register("lost_notifications", "Notifications that no receiver took", self.lost_notifications.clone());
        own.register(
            "last_pass_timestamp_seconds",
            "When the HelmCharts were last listed for a resync",
            self.listed_at.clone(),
        );
        own.register("reconcile_duration_seconds", "The time that one reconcile takes", self.reconciles.clone());
        own.register(
            "retained_objects",
            "Objects that are no longer wanted, and stay because they hold data",
            retained,
        );
        own.register("queue_depth", "Reconciles that are due and have not begun", ConstGauge::new(depth as u64));
        own.register("watch_errors", "Watches and resyncs that ended with an error", self.watch_errors.clone());
        if leads {
            own.register(
                "source_last_success_timestamp_seconds",
                "When a git or OCI source was last fetched, or found unchanged",
                self.fetched_at.clone(),
            );
            own.register(
                "source_failing",
                "1 if the last poll of a git or OCI source failed",
                self.failing_sources.clone(),
            );
        }
        own.register("events", "Events", self.events.clone());
        own.register("api_requests", "Requests to the API server; the code 0 stands for no answer", requests);
        if let Some(bytes) = resident_bytes() {
            registry.register("process_resident_memory_bytes", "Resident memory", ConstGauge::new(bytes));
        }
        if let Some(seconds) = cpu_seconds() {
            registry.register("process_cpu_seconds", "User and system CPU time", ConstCounter::new(seconds));
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}

fn cpu_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    // The program's name comes first, in parentheses, and may hold anything.
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).map(|ticks| ticks.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / TICKS_PER_SECOND)
}
