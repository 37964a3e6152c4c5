//! Starting and stopping the operator.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{BECKET, SYSTEM_NAMESPACE};
use becket_cluster::{Client, Error, Lease};
use becket_directory::Scanner;
use becket_plan::json::fingerprint;
use becket_plan::{Owner, Selector};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::context::{Context, internal_error};
use crate::files::Files;
use crate::registry::{Registry, Task};
use crate::{Monitor, Settings, actor, catalogue, definitions, feed, files, once};

const START_PAUSE: Duration = Duration::from_secs(2);

pub enum Ending {
    /// `stop` returned.
    Stopped,
    /// `--once` is done, and these owners are not Ready.
    Finished(BTreeMap<Owner, Reason>),
}

/// Runs the operator until `stop` returns, or with `--once` until all is applied. The error says what to do.
pub async fn run(
    client: Client,
    settings: Settings,
    monitor: Arc<Monitor>,
    stop: impl Future<Output = ()>,
) -> Result<Ending, String> {
    let selector = Selector::parse(&settings.selector).map_err(|cause| format!("--selector: {cause}"))?;
    let name = match settings.selector.as_str() {
        "" => BECKET.to_owned(),
        selector => format!("{BECKET}-{:016x}", fingerprint(selector, &().into())),
    };
    let lease = Lease::new(&client, SYSTEM_NAMESPACE, &name);
    let ending = tokio::select! {
        () = stop => Ok(Ending::Stopped),
        ending = contend(&client, &settings, &selector, &lease, &monitor) => ending,
    };
    // Every task has been dropped by now. One that was cut off is finished from its record by the next leader.
    if let Ok(Err(error)) = timeout(Duration::from_secs(3), lease.release()).await {
        tracing::debug!("cannot release the lease: {error}");
    }
    ending
}

async fn contend(
    client: &Client,
    settings: &Settings,
    selector: &Selector,
    lease: &Lease,
    monitor: &Arc<Monitor>,
) -> Result<Ending, String> {
    let discovery = persevere(settings, || becket_cluster::Discovery::read(client)).await?;
    if settings.take_over && discovery.kube_version.contains("+rke2") {
        return Err("--take-over cannot work on RKE2, whose controller cannot be turned off; annotate each HelmChart \
                    with helmcharts.cattle.io/managed-by=becket instead"
            .into());
    }
    drop(discovery);
    if settings.once {
        // Contending for the lease would wait for ever for missing rights.
        persevere(settings, || lease.read()).await?;
    }
    loop {
        let mut rival = String::new();
        let stay = |leader: &str| {
            if rival != leader {
                tracing::info!("standing by, as {leader} leads");
                leader.clone_into(&mut rival);
            }
            !settings.once
        };
        if !lease.acquire(stay).await {
            return Err(format!("another becket, {rival}, runs on this cluster; stop it, or use `becket sync`"));
        }
        tokio::select! {
            leader = lease.hold() => tracing::warn!("{leader} has taken the lead"),
            ending = lead(client, settings, selector, monitor) => return ending,
        }
    }
}

async fn lead(
    client: &Client,
    settings: &Settings,
    selector: &Selector,
    monitor: &Arc<Monitor>,
) -> Result<Ending, String> {
    let mut scanner = Scanner::new(settings.manifests.clone());
    let files = Files::new(&scanner);
    let (registry, mut requests) = Registry::new();
    let context =
        Arc::new(Context::new(client.clone(), settings.clone(), selector.clone(), registry, files, monitor.clone()));
    monitor.lead(&context);
    persevere(settings, || definitions::install(&context)).await?;

    // These never end, so one that does has panicked, and the process must not go on without it.
    let mut standing = JoinSet::new();
    if !settings.manifests.directories.is_empty() {
        scanner.resume(persevere(settings, || files::known_addons(client)).await?);
        standing.spawn(files::keep_scanning(context.clone(), scanner));
        tokio::select! {
            () = context.files.rescan() => {}
            _ = standing.join_next() => return Err(internal_error().message),
        }
    }
    standing.spawn(catalogue::keep_current(context.clone()));
    standing.spawn(catalogue::spread_changes(context.clone()));
    standing.spawn(definitions::keep_installed(context.clone()));
    feed::standing_topics().into_iter().for_each(|topic| context.registry.start_feed(topic));
    let whose = if context.has_own_crds() { "becket's" } else { "another controller's" };
    tracing::info!("leading on Kubernetes {}, with {whose} Helm CRDs", context.catalogue.last().kube_version);

    let mut tasks = JoinSet::new();
    let mut finished = std::pin::pin!(once::finish(&context));
    loop {
        tokio::select! {
            Some(task) = requests.recv() => match task {
                Task::Actor(owner) => drop(tasks.spawn(actor::act(context.clone(), owner))),
                Task::Feed(topic) => drop(tasks.spawn(feed::follow(context.clone(), topic))),
            },
            Some(ended) = tasks.join_next() => if ended.is_err() { break },
            _ = standing.join_next() => break,
            unready = &mut finished, if settings.once => return match context.files.unreadable_root() {
                Some(root) if unready.is_empty() => Err(format!("cannot read {}; check --manifests", root.display())),
                _ => Ok(Ending::Finished(unready)),
            },
        }
    }
    Err(internal_error().message)
}

/// On a host, becket often starts before the API server does.
async fn persevere<T, F: Future<Output = Result<T, Error>>>(
    settings: &Settings,
    attempt: impl Fn() -> F,
) -> Result<T, String> {
    let mut failures = 0;
    loop {
        match attempt().await {
            Ok(result) => return Ok(result),
            Err(error) if error.has_code(403) => return Err(format!("{error}; becket needs cluster-admin")),
            Err(error) if settings.once && failures > 0 => return Err(error.with_advice()),
            Err(error) if failures % 30 == 0 => tracing::warn!("cannot start yet: {error}"),
            Err(_) => {}
        }
        failures += 1;
        sleep(START_PAUSE).await;
    }
}
