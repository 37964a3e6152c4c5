//! Starting and stopping the operator.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::SYSTEM_NAMESPACE;
use becket_cluster::{AdminClient, Discovery, Lease};
use becket_plan::{Owner, Selector};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::controller::Controller;
use crate::error::Error;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::sources::Sources;
use crate::{files, health, old_records, once, site, watchers, worker};

const START_PAUSE: Duration = Duration::from_secs(2);

pub enum Ending {
    /// `stop` returned.
    Stopped,
    /// `--once` is done, and these owners are not Ready.
    Finished(BTreeMap<Owner, Reason>),
}

/// Runs the operator until `stop` returns, or with `--once` until all is applied.
pub async fn run(
    client: AdminClient,
    settings: Settings,
    metrics: Arc<Metrics>,
    stop: impl Future<Output = ()>,
) -> Result<Ending, Error> {
    // A standby must refuse a bad selector too, and not only once it leads.
    Selector::parse(&settings.selector).map_err(Error::Selector)?;
    let lease = Lease::new(&client, SYSTEM_NAMESPACE, &settings.lease_name());
    let mut deliveries = None;
    let ending = tokio::select! {
        () = stop => Ok(Ending::Stopped),
        ending = contend(&client, &settings, &lease, &metrics, &mut deliveries) => ending,
    };
    // Every task has been dropped by now. The next leader finishes, from the record, a reconcile that was cut off.
    if let Ok(Err(error)) = timeout(Duration::from_secs(3), lease.release()).await {
        tracing::debug!("cannot release the lease: {error}");
    }
    // The next leader takes each standing failure as told.
    if let Some((controller, tasks)) = deliveries {
        controller.notifier.finish(tasks).await;
    }
    ending
}

/// Leads whenever this instance holds the Lease, and stands by in between.
async fn contend(
    client: &AdminClient,
    settings: &Settings,
    lease: &Lease,
    metrics: &Arc<Metrics>,
    deliveries: &mut Option<(Arc<Controller>, JoinSet<()>)>,
) -> Result<Ending, Error> {
    let is_rke2 = retry_at_start(settings, || Discovery::read(client)).await?.kube_version.contains("+rke2");
    if settings.release.take_over && is_rke2 {
        return Err(Error::TakeOverOnRke2);
    }
    if settings.once {
        // With too few rights, contending for the Lease would go on for ever.
        retry_at_start(settings, || lease.read()).await?;
    }
    loop {
        let mut other = String::new();
        let keep_waiting = |leader: &str| {
            if other != leader {
                tracing::info!("standing by, as {leader} leads");
                leader.clone_into(&mut other);
            }
            !settings.once
        };
        if !lease.acquire(keep_waiting).await {
            return Err(Error::OtherLeader(other));
        }
        let controller = Arc::new(Controller::new(client.clone(), settings.clone(), metrics.clone())?);
        let lost = metrics.lost_notifications.clone();
        *deliveries = Some((controller.clone(), controller.notifier.start(move || _ = lost.inc())));
        tokio::select! {
            leader = lease.hold() => tracing::warn!("{leader} has taken the lead"),
            ending = lead(controller) => return ending,
        }
        *deliveries = None;
    }
}

async fn lead(controller: Arc<Controller>) -> Result<Ending, Error> {
    let Controller { settings, crds, queue, .. } = &*controller;
    controller.metrics.lead(queue);
    retry_at_start(settings, || crds.install()).await?;
    let sources = retry_at_start(settings, || Sources::open(&controller)).await?;
    let ending = tokio::select! {
        () = sources.keep_polling() => Err(Error::Internal),
        ending = operate(&controller, &sources) => ending,
    };
    if matches!(ending, Ok(Ending::Finished(_))) {
        site::report(&controller, &sources).await;
    }
    ending
}

async fn operate(controller: &Arc<Controller>, sources: &Sources<'_>) -> Result<Ending, Error> {
    let Controller { settings, client, discovery, crds, files, queue, .. } = &**controller;
    sources.wait_for_first_polls().await;
    if let Some(failure) = sources.first_failure().await.filter(|_| settings.once) {
        return Err(Error::Source(failure));
    }
    // These tasks end only by a panic, and the process must not go on without one of them.
    let mut tasks = JoinSet::new();
    if !files.roots().is_empty() {
        tasks.spawn(files::keep_scanning(
            files.clone(),
            retry_at_start(settings, || files::known_addons(client)).await?,
        ));
        tokio::select! {
            () = files.rescan() => {}
            _ = tasks.join_next() => return Err(Error::Internal),
        }
    }
    let whose = if crds.has_helm_chart() { "becket's" } else { "another controller's" };
    tracing::info!("leading on Kubernetes {}, with {whose} Helm CRDs", discovery.last().kube_version);
    tasks.spawn(watchers::run(controller.clone()));
    tasks.spawn(worker::run(controller.clone()));
    tokio::select! {
        _ = tasks.join_next() => Err(Error::Internal),
        () = discovery.keep_current(settings.resync) => Err(Error::Internal),
        () = crds.keep_installed(settings.resync) => Err(Error::Internal),
        () = old_records::keep_collecting(controller) => Err(Error::Internal),
        () = health::keep_checking(controller) => Err(Error::Internal),
        () = site::keep_reporting(controller, sources) => Err(Error::Internal),
        unready = once::finish(queue), if settings.once => match files.unreadable_root() {
            Some(root) if unready.is_empty() => Err(Error::UnreadableDirectory(root.into())),
            _ => Ok(Ending::Finished(unready)),
        },
    }
}

/// On a host, becket often starts before the API server does.
async fn retry_at_start<T, F: Future<Output = Result<T, becket_cluster::Error>>>(
    settings: &Settings,
    attempt: impl Fn() -> F,
) -> Result<T, Error> {
    let mut failures = 0;
    loop {
        match attempt().await {
            Ok(result) => return Ok(result),
            Err(error) if error.has_code(403) => return Err(Error::Forbidden(error)),
            Err(error) if settings.once && failures > 0 => return Err(error.into()),
            Err(error) if failures % 30 == 0 => tracing::warn!("cannot start yet: {error}"),
            Err(_) => {}
        }
        failures += 1;
        sleep(START_PAUSE).await;
    }
}
