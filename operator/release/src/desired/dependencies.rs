//! `dependsOn`.

use std::collections::HashSet;
use std::time::Duration;

use becket_api::{Condition, HelmChart, HelmChartConfig, Reason};
use becket_apply::{GraceTimer, NotReady, Pending, Retry, Step, done};
use becket_cluster::{AdminClient, MetadataExt};
use becket_plan::Owner;
use tokio::time::Instant;

use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::spec::Spec;

/// One `kubectl apply` may change a HelmChart this long before it changes the dependency.
const ONE_APPLY: Duration = Duration::from_secs(1);

/// Done once every dependency is Ready for its current input. `changed_at` is when this HelmChart's own input changed,
/// if it has a release to upgrade.
pub(super) async fn wait_for_dependencies(
    cx: &ReleaseContext<'_>,
    grace: &mut GraceTimer,
    changed_at: Option<Instant>,
) -> Result<Step> {
    let dependencies = cx.spec.dependencies();
    if dependencies.is_empty() {
        return Ok(Step::DONE);
    }
    if let Some(left) = changed_at.and_then(|at| ONE_APPLY.checked_sub(at.elapsed())) {
        let message = "waiting a moment, as the HelmCharts in dependsOn may be changing too";
        return Ok(NotReady::new(Reason::Progressing, message, Retry::After(left)).into());
    }
    // A file that has just changed may be about to change a dependency.
    done!(grace.wait_for_pending_owners(cx, Pending::Addons).await);
    for dependency in dependencies {
        let is_behind =
            |chart: &HelmChart| cx.others.is_behind(&dependency, chart.metadata.generation.unwrap_or_default());
        let reason_of = |chart: &HelmChart| chart.status.condition("Ready").and_then(Condition::known_reason);
        let (reason, lack) = match read_chart(cx.admin, &dependency).await? {
            None => (Reason::DependencyNotReady, "does not exist"),
            Some(chart) if is_ready(&chart) && !is_behind(&chart) => continue,
            Some(chart) if reason_of(&chart) == Some(Reason::Held) => (Reason::Held, "has a change that is held"),
            Some(_) => (Reason::DependencyNotReady, "is not Ready"),
        };
        let message = format!("waiting for {dependency}, which {lack}");
        return Ok(NotReady::new(reason, message, Retry::Backoff).into());
    }
    Ok(Step::DONE)
}

pub(crate) async fn refuse_cycle(cx: &ReleaseContext<'_>) -> Result<()> {
    let mut seen = HashSet::new();
    let mut paths: Vec<_> = cx.spec.dependencies().into_iter().map(|next| (next, cx.owner.name.clone())).collect();
    while let Some((owner, path)) = paths.pop() {
        let path = format!("{path} -> {}", owner.name);
        if owner == *cx.owner {
            return Err(Error::DependencyCycle(path));
        }
        if !seen.insert(owner.clone()) {
            continue;
        }
        let Some(chart) = read_chart(cx.admin, &owner).await? else { continue };
        let config = cx.admin.read::<HelmChartConfig>(&owner.namespace, &owner.name).await?;
        let spec = Spec::read(&chart, config.as_ref(), cx.spec.has_own_crds);
        paths.extend(spec.iter().flat_map(Spec::dependencies).map(|next| (next, path.clone())));
    }
    Ok(())
}

async fn read_chart(client: &AdminClient, owner: &Owner) -> Result<Option<HelmChart>> {
    client.read(&owner.namespace, &owner.name).await.map_err(|error| match error {
        becket_cluster::Error::Name(_) => Error::InvalidSpec(format!("dependsOn: {error}")),
        error => error.into(),
    })
}

/// k3s's CRD keeps no observed generation, so a missing one counts as current.
fn is_ready(HelmChart { metadata, status, .. }: &HelmChart) -> bool {
    !metadata.is_terminating()
        && status.observed_generation.is_none_or(|observed| Some(observed) == metadata.generation)
        && status.condition("Ready").is_some_and(|ready| ready.status == "True")
}
