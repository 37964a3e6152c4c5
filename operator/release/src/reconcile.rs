//! One reconcile of one HelmChart.

use becket_api::{HelmChart, HelmChartConfig, Reason};
use becket_apply::{Context, NotReady, Outcome, Report, Retry, Role, done, inputs, record, retained};
use becket_cluster::MetadataExt;
use becket_plan::json::text;
use becket_plan::{DriftPolicy, ObjectKey};
use becket_store::Record;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::time::Instant;

use crate::actions::rollback;
use crate::actions::uninstall::{finalize, remember_config_policy};
use crate::context::{ReleaseContext, Shared};
use crate::converge::converge;
use crate::error::{Error, Result};
use crate::footprint::reserve_for_record;
use crate::management;
use crate::memory::ReleaseMemory;
use crate::next_action::{Action, DesiredState, Policy, next_action};
use crate::spec::Spec;
use crate::state::{ReleaseState, ResourceFacts, classify_resource};

pub async fn reconcile(
    cx: &Context<'_>,
    shared: &Shared,
    memory: &mut ReleaseMemory,
    chart: HelmChart,
    has_own_crds: bool,
) -> Report {
    memory.input.note_trigger(cx.tracker.trigger());
    memory.grace.begin_reconcile(cx.tracker.trigger());
    memory.hook.is_awaited = false;
    let report =
        dispatch(cx, shared, memory, chart, has_own_crds).await.unwrap_or_else(|error| error.not_ready().into());
    Report { awaits_hook: memory.hook.is_awaited, is_fetching: memory.input.is_fetching(), ..report }
}

async fn dispatch(
    cx: &Context<'_>,
    shared: &Shared,
    memory: &mut ReleaseMemory,
    mut chart: HelmChart,
    has_own_crds: bool,
) -> Result<Report> {
    let is_managed = management::is_managed(&chart.metadata, shared.settings.take_over, has_own_crds);
    // This also watches the config, so that creating or editing it triggers a reconcile.
    let config = if is_managed { inputs::read::<HelmChartConfig>(cx, &cx.owner.name).await? } else { None };
    let spec = Spec::read(&chart, config.as_ref(), has_own_crds);
    if let Some(spec) = spec.as_ref().ok().filter(|_| is_managed) {
        cx.tracker.track_dependencies(spec.dependencies());
    }
    let metadata = &mut chart.metadata;
    let is_suspended = inputs::is_suspended(metadata) || spec.as_ref().is_ok_and(Spec::is_suspended);
    let facts = ResourceFacts {
        is_managed,
        is_deleting: metadata.is_terminating(),
        is_suspended,
        has_valid_spec: spec.is_ok(),
    };
    // This comes early, so that no error below can lift the hold on the uninstall of a HelmChart that it replaces.
    if !is_managed || facts.is_deleting {
        cx.tracker.note_unrendered(None);
    } else if let Some(spec) = spec.as_ref().ok().filter(|spec| spec.reported_revision == 0 && !memory.has_rendered) {
        cx.tracker.note_unrendered(Some(spec.source()));
    }
    let Some(state) = classify_resource(facts) else {
        return Box::pin(reconcile_release(cx, shared, memory, metadata, &spec.map_err(Error::InvalidSpec)?)).await;
    };
    let (trigger, spec) = (cx.tracker.trigger(), spec.as_ref().map_err(String::as_str));
    let action = next_action(state, DesiredState::Unchanged, Policy::default(), trigger);
    tracing::debug!(?trigger, ?state, ?action, "reconciling");
    memory.input.stop_fetching();
    let outcome = match action {
        Action::HandBack => management::hand_back(cx, metadata).await?,
        Action::Uninstall => {
            let spec = if is_suspended { Err("the HelmChart was suspended") } else { spec };
            Box::pin(finalize(cx, shared, memory, metadata, spec)).await?
        }
        _ => {
            record::untrack_objects(cx);
            let fault = spec.err().filter(|_| state == ReleaseState::InvalidSpec);
            fault
                .map_or_else(NotReady::suspended, |fault| NotReady::new(Reason::InvalidSpec, fault, Retry::OnChange))
                .into()
        }
    };
    Ok(outcome.into())
}

/// For a HelmChart that is becket's, is valid, and is neither suspended nor being deleted.
async fn reconcile_release(
    cx: &Context<'_>,
    shared: &Shared,
    memory: &mut ReleaseMemory,
    metadata: &mut ObjectMeta,
    spec: &Spec,
) -> Result<Report> {
    if !done!(management::claim(cx, metadata, spec.timeout).await?) {
        return Ok(Outcome::Superseded.into());
    }
    let mut record = record::open(cx).await?;
    // An owner must not queue for memory while its download has some.
    reserve_for_record(cx, &record.release).inspect_err(|_| memory.input.stop_fetching())?;
    let mut cx = ReleaseContext::new(cx, spec, shared, &record.release);
    cx.apply.rules.drift =
        DriftPolicy::new(spec.options.drift.clone().unwrap_or_default()).map_err(Error::InvalidSpec)?;
    let cx = &cx.with_service_account().await?;
    remember_config_policy(spec, &mut record);
    retained::recover(&mut record, &spec.reported_retained);

    // Reading the config or the account may have shown a change that the watch has not.
    let trigger = memory.input.note_trigger(cx.tracker.trigger());
    let deployed_key = |record: &Record| record.release.deployed.as_ref().map(|one| one.location.key(one.number));
    let deployed_before = deployed_key(&record);
    let converged = converge(cx, &mut record, memory, trigger).await;
    // A record that could not be checked may be outdated, and a new status must not vouch for it.
    let is_vouched_for = converged.is_ok() || spec.reported_revision > 0;
    // Nor may it lower the status's revision, which may be the last sign that the record is outdated.
    let stops_check = |one: &NotReady| matches!(one.reason, Reason::Locked | Reason::Conflict);
    let may_lower =
        converged.as_ref().is_ok_and(|all| !all.iter().any(stops_check)) || deployed_key(&record) != deployed_before;
    let mut not_ready = converged.unwrap_or_else(|error| vec![error.not_ready()]);
    not_ready.extend(retained::refresh(cx, &mut record).await.err().map(|error| error.not_ready()));
    memory.has_rendered = record.release.latest().is_some() || (record.is_waiting && !record.inventory.is_empty());
    cx.tracker.note_unrendered((!memory.has_rendered).then(|| spec.source()));
    // A HelmChart that could not be started on has nothing to remember, and must hold no object.
    if record.exists() || record.is_waiting || record.release.latest().is_some() {
        not_ready.extend(record::save(cx, &mut record).await.err().map(|error| error.not_ready()));
    } else {
        record::untrack_objects(cx);
    }
    not_ready.extend(rollback::forget_if_ended(cx, &record, metadata).await.err().map(|error| error.not_ready()));
    track_inputs(cx, &record);

    let (deployed, requeue_at) = (record.release.deployed.as_ref(), memory.input.next_refresh(cx));
    let outcome = match NotReady::join(not_ready) {
        Some(not_ready) => no_later_than(not_ready, requeue_at).into(),
        None => Outcome::Ready {
            message: format!("{} is deployed and in sync", deployed.ok_or_else(Error::internal)?),
            requeue_at,
        },
    };
    Ok(Report {
        revision: deployed
            .map(|one| one.number)
            .filter(|number| is_vouched_for && (may_lower || *number >= spec.reported_revision)),
        chart_version: deployed.map(|one| text(&one.rendering.metadata, "/version").to_owned()),
        ..record::report(&record, outcome)
    })
}

/// Watches what the spec and the latest revision depend on, and nothing that they no longer do.
fn track_inputs(cx: &ReleaseContext<'_>, record: &Record) {
    let (latest, inputs) = (record.release.latest(), cx.spec.inputs());
    cx.tracker.track_capabilities(latest.map(|revision| &revision.capabilities_used).filter(|used| !used.is_empty()));
    cx.tracker.track_status(cx.spec.waits() && record.release.operation.is_some());
    cx.tracker.retain(Role::Input, &|key: &ObjectKey| {
        inputs.contains(key) || latest.is_some_and(|one| one.rendering.ships(key))
    });
}

/// A newer chart may be the change that is waited for, so the wait ends at the next refresh.
fn no_later_than(not_ready: NotReady, refresh_at: Option<Instant>) -> NotReady {
    let retry = match (not_ready.retry, refresh_at.map(|at| at.saturating_duration_since(Instant::now()))) {
        (Retry::OnChange, Some(left)) => Retry::After(left),
        (Retry::After(delay), Some(left)) => Retry::After(delay.min(left)),
        (retry, _) => retry,
    };
    NotReady { retry, ..not_ready }
}
