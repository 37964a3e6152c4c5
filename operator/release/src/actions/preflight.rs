//! The checks that a new revision passes before anything is stored or applied.

use std::collections::BTreeMap;

use becket_apply::manifest::{check_annotations, defines};
use becket_apply::record::wait_for;
use becket_apply::{Context, GraceTimer, Observation, Pending, Role, Step, in_parallel, observe_wanted};
use becket_plan::json::is_terminating;
use becket_plan::{Claim, Inventory, Object, ObjectKey, Observed, kinds};
use becket_store::{OperationKind, Record, Revision};

use crate::crds::refuse_stranding;
use crate::error::{Error, Result};
use crate::render::parse;

/// Each object must have a name, and a kind that is served or that the release itself defines.
pub(super) async fn check_objects(
    cx: &Context<'_>,
    objects: &[Object],
    revision: &Revision,
    kind: OperationKind,
) -> Result<()> {
    for object in objects {
        check_annotations(object).map_err(Error::InvalidOutput)?;
        if object.key.name.is_empty() {
            return Err(Error::InvalidOutput(format!("a {} in the chart's output has no name", object.key.kind)));
        }
    }
    let is_before = |event: &String| kind.hook_events().is_some_and(|(before, _)| event == before);
    let hooks =
        revision.rendering.hooks.iter().filter(|hook| hook.kind == kinds::CRD && hook.events.iter().any(is_before));
    let hook_crds = hooks.map(|hook| parse(&hook.manifest)).collect::<Result<Vec<_>>>()?.concat();
    let defined: Vec<_> = objects.iter().map(|object| &object.body).chain(&hook_crds).filter_map(defines).collect();
    let by_kind: BTreeMap<_, _> =
        objects.iter().map(|object| ((object.api_version(), &object.key.kind), object)).collect();
    for object in by_kind.into_values() {
        if !defined.contains(&(&object.key.group, &object.key.kind)) {
            cx.kind_of(object).await.map_err(|error| Error::about(&object.key, error))?;
        }
    }
    Ok(())
}

/// The HelmChart's ServiceAccount must be allowed to write each object that is new to the release. Otherwise a tenant
/// could hold another's object in place, just by naming it.
pub(super) async fn check_rights(cx: &Context<'_>, inventory: &Inventory, objects: &[Object]) -> Result<()> {
    let Some(account) = cx.client.account() else { return Ok(()) };
    let discovery = cx.discovery.last();
    let new = objects.iter().filter(|object| inventory.get(&object.key).is_none_or(|entry| entry.uid.is_none()));
    // A kind that is not served yet comes from a CRD of the release, which is checked in its turn.
    let served: Vec<_> =
        new.filter_map(|Object { key, .. }| Some((key, discovery.preferred(&key.group, &key.kind)?))).collect();
    let answers = in_parallel(served.iter().map(|(key, kind)| cx.client.may("patch", kind, key)).collect()).await;
    for ((key, _), is_allowed) in served.into_iter().zip(answers) {
        if !is_allowed? {
            return Err(Error::Forbidden { key: Box::new(key.clone()), account: Box::new(account.clone()) });
        }
    }
    Ok(())
}

/// Reads the live objects. A release that has none yet first lets the owners that precede it say what they want, so that
/// the winner of a conflict does not depend on timing.
pub(super) async fn observe(
    cx: &Context<'_>,
    record: &mut Record,
    grace: &mut GraceTimer,
    objects: &[Object],
) -> Result<Step<Observation>> {
    if record.inventory.iter().all(|(_, entry)| entry.uid.is_none()) {
        objects.iter().for_each(|object| cx.tracker.track(Role::Object, &object.key));
        if let Step::Waiting(waiting) = grace.wait_for_pending_owners(cx, Pending::Preceding).await {
            wait_for(record, objects);
            return Ok(waiting.into());
        }
    }
    let mut observation = observe_wanted(cx, &record.inventory, &objects.iter().collect::<Vec<_>>()).await?;
    // A resource may be unreadable until this revision has corrected its CRD or its conversion webhook. It is read
    // again after that.
    let defined: Vec<_> = objects.iter().filter_map(|object| defines(&object.body)).collect();
    let is_own_resource = |key: &ObjectKey| !kinds::is_built_in(&key.group) && record.inventory.get(key).is_some();
    let is_fatal = |(key, _): &mut (ObjectKey, _)| !defined.contains(&(&key.group, &key.kind)) && !is_own_resource(key);
    becket_apply::Error::all(observation.errors.extract_if(.., is_fatal).map(|(_, error)| error))?;
    Ok(Step::Done(observation))
}

/// No object may be another owner's. If one is, the record notes that this owner waits for it.
pub(super) fn check_live(record: &mut Record, objects: &[Object], observation: &Observation) -> Result<()> {
    let mut conflicts = Vec::new();
    for object in objects {
        let Some(Observed { object: live, claim, .. }) = observation.live.get(&object.key) else { continue };
        match (claim, live) {
            (Claim::Other(owner), _) if !live.as_ref().is_some_and(is_terminating) => {
                conflicts.push(becket_apply::Error::conflict(&object.key, owner))
            }
            (_, Some(live)) if kinds::is_crd(&object.key) => refuse_stranding(object, live)?,
            _ => {}
        }
    }
    if !conflicts.is_empty() {
        wait_for(record, objects);
    }
    Ok(becket_apply::Error::all(conflicts)?)
}
