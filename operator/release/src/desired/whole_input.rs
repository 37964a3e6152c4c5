//! Waiting until the input is whole, so that nothing is deployed from half of a change.

use std::time::Duration;

use becket_api::names::HELM_GROUP;
use becket_api::{HelmChartConfig, Reason};
use becket_apply::{NotReady, Retry, Step};
use becket_cluster::{Kind, MetadataExt};
use becket_store::InputDigests;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use tokio::time::Instant;

use crate::context::ReleaseContext;
use crate::error::Result;

/// How long a local chart must have stayed the same, or `--grace` if that is shorter.
const LOCAL_CHART_QUIET: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct InputTimers {
    config_missing_since: Option<Instant>,
    /// The digest of the content with a local chart that is not deployed yet, and when that was first read.
    local_chart: Option<Box<(String, Instant)>>,
}

/// Done once the HelmChart, its config and its values are as their files say, if they come from files.
pub(super) async fn wait_for_files(cx: &ReleaseContext<'_>, known: Option<&InputDigests>) -> Result<Step> {
    let key = Kind::of::<HelmChartConfig>().key(&cx.owner.namespace, &cx.owner.name);
    let last_owner = known.and_then(|known| known.config_owner.as_deref());
    Ok(cx.directory.wait_for_inputs(last_owner.map(|owner| (&key, owner))).await?)
}

/// For a release that is to be adopted with other values than it has. Done unless its config may be in a file that
/// cannot be read.
pub(super) fn wait_for_unreadable_files(cx: &ReleaseContext<'_>) -> Step {
    let may_hide_config = cx.spec.is_from_file && cx.spec.config.is_none();
    let Some(path) = cx.directory.first_unreadable().filter(|_| may_hide_config) else { return Step::DONE };
    let message =
        format!("the release has other values, and {path}, which is empty or unreadable, may hold its config");
    NotReady::new(Reason::DependencyNotReady, message, Retry::Backoff).into()
}

impl InputTimers {
    /// Done unless a HelmChartConfig is missing that the release seems to have had. A restore or a `kubectl replace`
    /// brings it back within the grace period.
    pub async fn wait_for_config(&mut self, cx: &ReleaseContext<'_>, is_expected: bool) -> Result<Step> {
        if cx.spec.config.is_some() || !is_expected || cx.admin.is_dry_run() {
            return Ok(Step::DONE);
        }
        let since = self.config_missing_since.get_or_insert_with(Instant::now);
        if let Some(left) = cx.rules.grace.checked_sub(since.elapsed()) {
            let message =
                "the release has other values than the HelmChart, so becket waits in case a HelmChartConfig comes";
            return Ok(NotReady::new(Reason::Progressing, message, Retry::After(left)).into());
        }
        // A CRD that is being deleted takes its resources with it.
        let kind = Kind::of::<CustomResourceDefinition>();
        let crd = cx.admin.get_metadata(&kind, &kind.key("", &format!("helmchartconfigs.{HELM_GROUP}"))).await?;
        if crd.is_none_or(|crd| crd.is_terminating()) {
            let message =
                "the CRD of HelmChartConfig is being deleted, so becket cannot tell whether the chart has a config";
            return Ok(NotReady::new(Reason::KindMissing, message, Retry::Backoff).into());
        }
        Ok(Step::DONE)
    }

    /// Starts the grace period anew for a config that goes missing again.
    pub fn note_config(&mut self, cx: &ReleaseContext<'_>) {
        self.config_missing_since.take_if(|_| cx.spec.config.is_some());
    }

    /// Done once a local chart has stayed the same for a moment. One that is still being copied may lack templates.
    pub fn wait_for_local_chart(&mut self, cx: &ReleaseContext<'_>, content: &str) -> Step {
        self.local_chart.take_if(|seen| seen.0 != content);
        let since = self.local_chart.get_or_insert_with(|| Box::new((content.to_owned(), Instant::now()))).1;
        match LOCAL_CHART_QUIET.min(cx.rules.grace).checked_sub(since.elapsed()).filter(|_| !cx.admin.is_dry_run()) {
            Some(left) => NotReady::new(
                Reason::Progressing,
                "waiting a moment, as the local chart may still be changing",
                Retry::After(left),
            )
            .into(),
            None => Step::DONE,
        }
    }
}
