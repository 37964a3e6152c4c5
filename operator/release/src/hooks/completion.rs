//! Whether a hook's Job or Pod has finished, and why it failed.

use std::time::Duration;

use becket_api::Reason;
use becket_apply::{Context, NotReady, Retry, Step};
use becket_cluster::{AdminClient, Kind, MetadataExt, Query};
use becket_plan::ObjectKey;
use becket_store::clock::now;
use becket_store::{HookRun, is_dns_label};
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};
use kube::core::DynamicObject;
use tokio::time::timeout;

use super::watch::{HookWatch, REPORT_PAUSE};
use crate::context::ReleaseContext;
use crate::error::{Error, Result};

const LOG_LINES: i64 = 10;
const LOG_TIMEOUT: Duration = Duration::from_secs(5);

/// Takes up the hook that an earlier reconcile created. Returns false if it must be created again, because it is gone
/// and no watch has seen how it ended, as after a restart.
pub(super) async fn resume(cx: &Context<'_>, watch: &mut HookWatch, kind: &Kind, key: &ObjectKey) -> Result<bool> {
    let Some(live) = cx.client.get::<DynamicObject>(kind, key).await? else { return Ok(watch.uid().is_some()) };
    if watch.uid().as_deref() != Some(live.metadata.uid()) {
        watch.start(cx, kind, key, Some(live.metadata.uid())).await;
    }
    watch.note(&live);
    Ok(true)
}

/// Done once the hook has succeeded. It fails if the hook has failed, or has run for longer than `timeout`.
pub(super) async fn check(cx: &ReleaseContext<'_>, watch: &mut HookWatch, run: &HookRun) -> Result<Step> {
    let key = run.awaited.as_ref().ok_or_else(Error::internal)?;
    let seconds_left = u64::try_from(run.started_at.saturating_add(cx.spec.timeout_seconds()).saturating_sub(now()));
    let ending = match (watch.ending(), seconds_left) {
        (Some(ending), _) => ending,
        (None, Err(_)) => Err(format!("did not finish within the timeout of {:?}", cx.spec.timeout)),
        (None, Ok(left)) => {
            watch.is_awaited = true;
            if let Some(error) = watch.take_error() {
                let message = format!("waiting for the hook {key}, which cannot be watched: {error}");
                return Ok(NotReady::new(Reason::ApiError, message, Retry::After(REPORT_PAUSE * 2)).into());
            }
            let retry = Retry::After(Duration::from_secs(left + 1));
            return Ok(NotReady::new(Reason::Progressing, format!("waiting for the hook {key}"), retry).into());
        }
    };
    watch.stop();
    let Err(cause) = ending else { return Ok(Step::DONE) };
    let log = match timeout(LOG_TIMEOUT, end_of_log(cx, key)).await.ok().flatten() {
        Some(lines) => format!("its log ends: {lines}"),
        None => format!("becket got no log; try `kubectl -n {} describe {} {}`", key.namespace, key.kind, key.name),
    };
    Err(Error::HookFailed(format!("{key} {cause}; {log}")))
}

/// Whether the hook has got as far as running. New input waits for such a hook, so that it does not cut a migration
/// off half way. It does not wait for one whose pod cannot start, as the new input may be the cure for that.
pub(crate) async fn has_started(client: &AdminClient, watch: &HookWatch, hook: &ObjectKey) -> Result<bool> {
    let has_run = |pod: &Pod| {
        matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Running" | "Succeeded"))
    };
    Ok(watch.ending() == Some(Ok(())) || pods_of(client, hook).await?.iter().any(has_run))
}

async fn pods_of(client: &AdminClient, hook: &ObjectKey) -> Result<Vec<Pod>> {
    let query = match hook.kind.as_str() {
        // A name that is no valid label value must not reach the selector.
        "Job" if hook.name.split('.').all(is_dns_label) => {
            Query::within(&hook.namespace).labelled(format!("job-name={}", hook.name))
        }
        _ => Query::within(&hook.namespace).named(&hook.name),
    };
    Ok(client.list(&query).await?)
}

/// The end of the log of the newest pod's failed container, or else that container's termination message.
async fn end_of_log(cx: &Context<'_>, hook: &ObjectKey) -> Option<String> {
    let pod = pods_of(cx.admin, hook).await.ok()?.into_iter().max_by_key(|pod| pod.metadata.created_at())?;
    let status = pod.status.unwrap_or_default();
    let statuses = status.init_container_statuses.into_iter().chain(status.container_statuses).flatten();
    let terminated = |one: ContainerStatus| Some((one.name, one.state?.terminated?));
    let (container, ContainerStateTerminated { message, .. }) =
        match statuses.filter_map(terminated).find(|(_, end)| end.exit_code != 0) {
            Some(failed) => failed,
            None => (pod.spec?.containers.into_iter().next()?.name, Default::default()),
        };
    let log = cx.client.log(&pod.metadata, &container, LOG_LINES).await.ok();
    [log, message].into_iter().flatten().map(|text| text.trim().replace('\n', " | ")).find(|text| !text.is_empty())
}
