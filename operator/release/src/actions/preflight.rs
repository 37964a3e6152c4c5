//! The checks that a new revision passes before anything is stored or applied.

use std::collections::BTreeMap;

use becket_apply::manifest::{check_annotations, defines};
use becket_apply::record::wait_for;
use becket_apply::{Context, Observation, observe_wanted};
use becket_plan::json::is_terminating;
use becket_plan::{Claim, Object, Observed, kinds};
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

/// No object may be another owner's. If one is, the record notes that this owner waits for it.
pub(super) async fn check_live(cx: &Context<'_>, record: &mut Record, objects: &[Object]) -> Result<Observation> {
    let observation = observe_wanted(cx, &record.inventory, &objects.iter().collect::<Vec<_>>()).await?.complete()?;
    let mut conflicts = Vec::new();
    for object in objects {
        let Some(Observed { object: Some(live), claim, .. }) = observation.live.get(&object.key) else { continue };
        match claim {
            Claim::Other(owner) if !is_terminating(live) => {
                conflicts.push(becket_apply::Error::conflict(&object.key, owner))
            }
            _ if kinds::is_crd(&object.key) => refuse_stranding(object, live)?,
            _ => {}
        }
    }
    if !conflicts.is_empty() {
        wait_for(record, objects);
    }
    becket_apply::Error::all(conflicts)?;
    Ok(observation)
}
