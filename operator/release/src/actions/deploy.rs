//! Rendering new input, and starting the operation that deploys it.

use std::sync::Arc;

use becket_api::names::OWNER;
use becket_api::{CrdPolicy, Reason};
use becket_apply::{GraceTimer, Observation, Step, done};
use becket_plan::Object;
use becket_plan::json::{label, text};
use becket_store::clock::timestamp;
use becket_store::status::{PENDING_INSTALL, PENDING_ROLLBACK, PENDING_UPGRADE};
use becket_store::{EncodedRelease, HelmRelease, Operation, OperationKind, Record, Rendering, Revision};
use serde_json::Value;

use super::{generated, preflight};
use crate::context::ReleaseContext;
use crate::desired::NewInput;
use crate::error::{Error, Result};
use crate::lookup::render_for_cluster;
use crate::render::RenderInput;
use crate::storage::HelmStorage;
use crate::{crds, earlier, hold, objects, roles};

/// A revision that is rendered, but not yet in the record.
pub(crate) struct NewRevision {
    pub revision: Revision,
    pub objects: Vec<Object>,
    observation: Observation,
    warnings: Vec<String>,
}

/// What starting an operation has worked out, so that the same reconcile need not do it again to continue.
pub(crate) struct Prepared {
    pub objects: Vec<Object>,
    pub observation: Observation,
    pub pending: EncodedRelease,
}

/// Helm's status and description for an operation that is under way.
pub(crate) fn pending_status(kind: OperationKind) -> (&'static str, &'static str) {
    match kind {
        OperationKind::Install => (PENDING_INSTALL, "Initial install underway"),
        OperationKind::Upgrade | OperationKind::Reinstall => (PENDING_UPGRADE, "Preparing upgrade"),
        OperationKind::Rollback | OperationKind::Restore => (PENDING_ROLLBACK, "Preparing rollback"),
    }
}

/// Creates what is missing of `crds/`, so that the chart finds those kinds, and then renders and checks it.
pub(crate) async fn render(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    grace: &mut GraceTimer,
    input: &NewInput,
    kind: OperationKind,
) -> Result<Step<NewRevision>> {
    if !cx.spec.has_own_crds && record.release.latest().is_some() {
        // k3s's CRD has no observed generation, so only this tells `kubectl wait` that Ready is out of date.
        cx.events.progress("applying the new input".into());
    }
    let (location, is_upgrade) = (&cx.spec.location, kind == OperationKind::Upgrade);
    let deployed = record.release.deployed_at(location);
    // With no record, the status still knows the last number. A lower one would make the new record seem outdated.
    let reported = Some(cx.spec.reported_revision).filter(|_| record.release.latest().is_none());
    let last = deployed.map(|deployed| deployed.number).or(reported).unwrap_or_default();
    let number = storage.whole_history(cx, location).await?.next().max(last.saturating_add(1));

    let mut shipped = input.chart.shipped_crds(cx, &input.values.all).await?;
    match cx.spec.options.crds {
        Some(CrdPolicy::Skip) => shipped.files.clear(),
        _ => drop(done!(crds::create_missing(cx, &record.inventory, shipped.objects).await?)),
    }
    let render =
        || render_for_cluster(cx, &input.chart, RenderInput::new(cx.spec, &input.values.all, number, is_upgrade));
    let output = render().await.map_err(|error| match error {
        Error::Render(error) => Error::InvalidOutput(input.values.add_origins(&error.to_string())),
        other => other,
    })?;
    let chart = input.chart.stored(cx, &input.values.all).await?;

    let found_since = input.found.as_ref().map(|found| text(&found.get::<Value>("info"), "/first_deployed").to_owned());
    let since = deployed.map(|deployed| deployed.first_deployed.clone()).or(found_since);
    let revision = Revision {
        location: location.clone(),
        number,
        input: input.digests.clone(),
        capabilities_used: output.capabilities_used,
        rendering: Arc::new(Rendering {
            metadata: chart.metadata.clone(),
            secret_values: [&*input.values.secret, &output.rendering.secret_values].concat(),
            crds: shipped.files,
            crd_names: shipped.names,
            ..output.rendering
        }),
        first_deployed: since.filter(|time| time.parse::<jiff::Timestamp>().is_ok()).unwrap_or_else(timestamp),
        last_deployed: timestamp(),
        description: if is_upgrade { "Upgrade complete" } else { "Install complete" }.into(),
        hook_runs: Vec::new(),
        cause: deployed.map(|deployed| hold::cause(deployed, input)).unwrap_or_default(),
        source_revision: cx.directory.source_revision(&cx.owner.key()).await,
    };
    storage.set_chart(&input.digests.content, chart);
    let mut new = done!(check(cx, record, grace, revision, input.found.as_ref(), kind).await?);
    let cx = &cx.for_revision(&new.revision);
    let existing = generated::existing(cx, record, storage, input, &new.revision.rendering, &new.observation).await?;
    if !existing.is_empty() {
        let (first, second) = (Arc::unwrap_or_clone(new.revision.rendering), render().await?.rendering);
        new.revision.rendering =
            Arc::new(generated::keep(first, second, existing, location.id.namespace.clone()).await?);
        new.objects = objects::of_revision(cx, &record.inventory, &new.revision).await?;
    }
    Ok(Step::Done(NewRevision { warnings: output.warnings, ..new }))
}

/// Checks that the revision's objects can be applied, and reads the live ones. `found` is a release that the record lacks.
pub(super) async fn check(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    grace: &mut GraceTimer,
    revision: Revision,
    found: Option<&HelmRelease>,
    kind: OperationKind,
) -> Result<Step<NewRevision>> {
    let cx = &cx.for_revision(&revision);
    let objects = objects::of_revision(cx, &record.inventory, &revision).await?;
    preflight::check_objects(cx, &objects, &revision, kind).await?;
    preflight::check_rights(cx, &record.inventory, &objects).await?;
    let mut observation = done!(preflight::observe(cx, record, grace, &objects).await?);
    roles::claim_former_hooks_and_crds(cx, &record.release, found, &mut observation);
    Ok(Step::Done(NewRevision { revision, objects, observation, warnings: Vec::new() }))
}

/// Checks the revision, and makes it the record's operation in the place of any that is unfinished.
pub(crate) async fn start(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    found: Option<&HelmRelease>,
    kind: OperationKind,
    NewRevision { revision, objects, observation, warnings }: NewRevision,
) -> Result<Prepared> {
    let cx = &cx.for_revision(&revision);
    let (status, description) = pending_status(kind);
    let pending = storage.encode(cx, &record.release, &revision, status, description).await?;
    if !pending.fits() {
        return Err(Error::TooLarge { kibibytes: pending.kibibytes(), kind: revision.location.kind().name });
    }
    preflight::check_live(record, &objects, &observation)?;
    roles::remember_claimed(&mut record.inventory, &observation);
    roles::take_back_former_templates(record);

    let mut last_applied = objects::left_by_operation(cx, record).await?;
    if let Some(found) = found {
        last_applied.extend(objects::inherit(cx, &mut record.inventory, found, &revision.location).await?);
    }
    let release = &mut record.release;
    release.former_locations.extend(release.latest().map(|latest| latest.location.clone()));
    release.former_locations.retain(|location| *location != revision.location);
    let mut owners = observation.live.values().filter_map(|one| label(one.object.as_ref()?, OWNER));
    let inherits = !release.former_locations.is_empty() || owners.any(|id| id != cx.identity.id);
    release.rolled_back = None;
    earlier::keep_abandoned(release);
    let prunes_data = cx.spec.options.prune_data == Some(true) && kind != OperationKind::Rollback;
    release.operation = Some(Operation {
        last_applied: Arc::new(last_applied),
        inherits,
        prunes_data,
        ..Operation::new(kind, revision)
    });
    record.cancel_deletes();
    warnings.iter().for_each(|warning| cx.masked_event(Reason::RenderWarning, warning));
    Ok(Prepared { objects, observation, pending })
}
