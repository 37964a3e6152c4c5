//! `becket rollback`: going back to an earlier revision, which then stands against the input.

use std::sync::Arc;

use becket_api::Reason;
use becket_api::names::ROLLBACK;
use becket_apply::inputs::patch_owner;
use becket_apply::{GraceTimer, Step, done};
use becket_store::{Failure, InputDigests, OperationKind, Record, ReleaseRecord, Rendering, Revision, RolledBack};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::deploy::{self, Prepared};
use crate::context::{ReleaseContext, add_secrets};
use crate::earlier;
use crate::error::{Error, Result};
use crate::spec::Spec;
use crate::storage::HelmStorage;

/// Whether the annotation asks for a rollback that has not been started.
pub(crate) fn is_requested(spec: &Spec, record: &Record) -> bool {
    !record.is_disowned && spec.rollback.is_some() && spec.rollback != record.release.rollback_request
}

/// Once the annotation is gone, the input counts again.
pub(crate) fn end_if_withdrawn(spec: &Spec, release: &mut ReleaseRecord) {
    if spec.rollback.is_none()
        && release.rollback_request.take().is_some()
        && release.is_rolled_back_by_request()
        && let Some((RolledBack { input, .. }, latest)) = release.rolled_back.take().zip(release.latest_mut())
    {
        // The input is read again, and a HelmChart with no `version` returns to the one that it had.
        let InputDigests { content, archive, verified_with, .. } = std::mem::take(&mut latest.input);
        let (archive, verified_with) = if latest.rendering.metadata["version"] == input.version {
            (archive, verified_with)
        } else {
            Default::default()
        };
        latest.input = InputDigests { request: String::new(), content, archive, verified_with, ..input };
    }
}

/// Removes the annotation of a rollback that new input has ended.
pub(crate) async fn forget_if_ended(cx: &ReleaseContext<'_>, record: &Record, metadata: &mut ObjectMeta) -> Result<()> {
    let (request, release) = (&cx.spec.rollback, &record.release);
    if request.is_some() && *request == release.rollback_request && !release.is_rolled_back_by_request() {
        // If the HelmChart has changed meanwhile, another reconcile follows.
        patch_owner(cx, metadata, json!({"metadata": {"annotations": {ROLLBACK: null}}})).await?;
    }
    Ok(())
}

/// Makes the rollback the record's operation, in the place of any that is unfinished.
pub(crate) async fn start(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    grace: &mut GraceTimer,
) -> Result<Step<Prepared>> {
    let request = cx.spec.rollback.clone().unwrap_or_default();
    let (target, input) = (find_target(cx, &record.release, &request).await?, record.release.input().cloned());
    let last = record.release.latest().map_or(0, |latest| latest.number);
    let number = storage.whole_history(cx, &target.location).await?.next().max(last.saturating_add(1));
    let revision = target.again(number, format!("Rollback to {}", target.number));
    storage.read_chart(cx, &record.release, &target).await?;

    let checked = done!(deploy::check(cx, record, grace, revision, None, OperationKind::Rollback).await?);
    let prepared = deploy::start(cx, record, storage, None, OperationKind::Rollback, checked).await?;
    let message = format!("rolled back to {target}, until `becket resume` or new input");
    let failure = Failure { reason: Reason::RolledBack, message };
    record.release.rolled_back = Some(RolledBack { input: input.unwrap_or_default(), failure, is_requested: true });
    record.release.rollback_request = Some(request);
    Ok(Step::Done(prepared))
}

async fn find_target(cx: &ReleaseContext<'_>, release: &ReleaseRecord, request: &str) -> Result<Revision> {
    let number = request.split('@').next().and_then(|number| number.trim().parse().ok());
    let number = number.ok_or_else(|| Error::NoRollback(format!("the annotation {ROLLBACK} names no revision")))?;
    let mut target = earlier::restorable(cx.admin, &cx.identity.id, release, number).await?;
    add_secrets(cx.secrets, &target.rendering);
    // As with helm, `crds/` stays as it is. An older schema could strand what was stored under the newer one.
    if let Some(Rendering { crds, crd_names, upgrades_crds, .. }) = release.latest().map(|latest| &*latest.rendering)
        && (crds, upgrades_crds) != (&target.rendering.crds, &target.rendering.upgrades_crds)
    {
        let rendering = Arc::make_mut(&mut target.rendering);
        (rendering.crds, rendering.crd_names, rendering.upgrades_crds) =
            (crds.clone(), crd_names.clone(), *upgrades_crds);
    }
    Ok(target)
}
