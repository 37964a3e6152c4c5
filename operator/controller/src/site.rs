//! How this instance fares as a whole: which commits its owners have caught up with, and whether all is well.

use std::time::Duration;

use becket_api::Reason;
use becket_notify::{SiteState, SiteStatus};
use tokio::time::{Instant, sleep};

use crate::controller::Controller;
use crate::sources::{SourceStatus, Sources};

const PERIOD: Duration = Duration::from_secs(1);
/// How long a watch may take to show a change that an Addon has made to a HelmChart's input.
const WATCH_DELAY: Duration = Duration::from_millis(300);

/// Never returns.
pub(crate) async fn keep_reporting(controller: &Controller, sources: &Sources<'_>) {
    while controller.notifier.is_on() || !controller.settings.sources.remotes.is_empty() {
        sleep(PERIOD).await;
        report(controller, sources).await;
    }
    std::future::pending().await
}

pub(crate) async fn report(controller: &Controller, sources: &Sources<'_>) {
    let statuses = sources.statuses().await;
    if !statuses.iter().all(SourceStatus::is_reconciled) && has_caught_up(controller, sources).await {
        sources.note_reconciled(&statuses).await;
    }
    if controller.notifier.is_on() {
        controller.notifier.set_site(judge(controller, &sources.statuses().await));
    }
}

async fn has_caught_up(Controller { files, queue, .. }: &Controller, sources: &Sources<'_>) -> bool {
    let is_quiet = || !sources.is_swapping() && queue.has_reported_all();
    if !is_quiet() || (!files.roots().is_empty() && !files.rescan_after(Instant::now()).await) {
        return false;
    }
    sleep(WATCH_DELAY).await;
    is_quiet()
}

fn judge(Controller { queue, metrics, .. }: &Controller, sources: &[SourceStatus]) -> SiteStatus {
    let all: Vec<_> =
        queue.completions().into_iter().filter_map(|(_, last)| Some((last.reason?, last.health))).collect();
    let count =
        |is_counted: fn(Reason, Option<Reason>) -> bool| all.iter().filter(|one| is_counted(one.0, one.1)).count();
    let failing = count(|reason, health| reason.is_failure() || health == Some(Reason::Unhealthy));
    let under_way = count(|reason, health| reason.is_under_way() || health == Some(Reason::Progressing));
    let (paused, total) = (count(|reason, _| !reason.is_done()), all.len());
    let is_current = queue.has_reported_all() && metrics.is_ready() && sources.iter().all(SourceStatus::is_reconciled);
    let (state, summary) = match () {
        () if !is_current => (SiteState::Progressing, "the input is being applied".to_owned()),
        () if failing > 0 => (SiteState::Failed, format!("failing: {failing} of {total} HelmCharts and Addons")),
        () if under_way > 0 => {
            (SiteState::Progressing, format!("under way: {under_way} of {total} HelmCharts and Addons"))
        }
        () if paused > 0 => {
            (SiteState::Paused, format!("held or suspended: {paused} of {total} HelmCharts and Addons"))
        }
        () => (SiteState::Ready, format!("ready and healthy: all {total} HelmCharts and Addons")),
    };
    let from_git = sources.iter().filter(|one| one.url.starts_with("git+") && !one.revision.id.is_empty());
    let commits = from_git.map(|one| one.revision.id.clone()).collect();
    SiteStatus { state, summary, commits, has_failing_source: sources.iter().any(|one| one.error.is_some()) }
}
