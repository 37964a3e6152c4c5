//! Objects that change their role between template, hook and `crds/`. They stay the release's own.

use becket_api::names::OWNER;
use becket_apply::Observation;
use becket_apply::manifest::resolve;
use becket_chart::Hook;
use becket_plan::json::{annotation, label, text, uid};
use becket_plan::{Claim, Inventory, ObjectKey, ReleaseId};
use becket_store::{HelmRelease, Record, ReleaseRecord};
use serde_json::Value;

use crate::context::ReleaseContext;
use crate::error::Result;
use crate::objects::is_writable_by_namespace;
use crate::render::parse;

/// Hooks and `crds/` carry no marks of their release, so they would otherwise be a conflict once they are templates.
pub(crate) fn claim_former_hooks_and_crds(
    cx: &ReleaseContext<'_>,
    release: &ReleaseRecord,
    found: Option<&HelmRelease>,
    observation: &mut Observation,
) {
    let renderings = || release.deployed.iter().chain(release.latest()).map(|revision| &revision.rendering);
    let found_hooks: Vec<Value> = found.map(|found| found.get("hooks")).unwrap_or_default();
    let was_hook = |key: &ObjectKey| {
        let is_same = |hook: &Hook| hook.kind == key.kind && hook.name == key.name;
        // Helm's history could be forged, in order to take an object that its forger may not write.
        let is_found = |hook: &Value| hook["kind"] == key.kind && hook["name"] == key.name;
        renderings().any(|rendering| rendering.hooks.iter().any(is_same))
            || (found_hooks.iter().any(is_found) && is_writable_by_namespace(key, &cx.spec.location.id.namespace))
    };
    for (key, observed) in &mut observation.live {
        if let Some(live) = observed.object.as_ref().filter(|live| is_unmarked(live))
            && ((annotation(live, "helm.sh/hook").is_some() && was_hook(key)) || renderings().any(|one| one.ships(key)))
        {
            observed.claim = Claim::Mine;
        }
    }
}

/// Until those objects are applied, later reconciles know them only by their UIDs.
pub(crate) fn remember_claimed(inventory: &mut Inventory, observation: &Observation) {
    for (key, observed) in observation.live.iter().filter(|(_, observed)| observed.claim == Claim::Mine) {
        if let Some(live) = observed.object.as_ref().filter(|live| is_unmarked(live)) {
            inventory.note(key, text(live, "/apiVersion")).uid = Some(uid(live).into());
        }
    }
}

fn is_unmarked(live: &Value) -> bool {
    label(live, OWNER).is_none() && ReleaseId::of(live).is_none()
}

/// Keeps the templates that have become hooks from being pruned. helm would prune them, so they go with the release, or
/// when they are no hooks any more. Only a post-upgrade hook outlasts both, as helm would have created it anew.
pub(crate) async fn set_hooks_aside(cx: &ReleaseContext<'_>, record: &mut Record) -> Result<()> {
    let Some(latest) = record.release.latest().cloned() else { return Ok(()) };
    for hook in &latest.rendering.hooks {
        let bodies = parse(&hook.manifest).unwrap_or_default();
        for object in resolve(cx, &record.inventory, bodies, &latest.location.id.namespace, None).await? {
            let Some(mut entry) = record.inventory.get(&object.key).filter(|entry| !entry.wanted).cloned() else {
                continue;
            };
            record.inventory.forget(&object.key);
            // The hook may never run, so the live object may never get its mark.
            entry.keep |= object.is_kept();
            if hook.events.iter().all(|event| event != "post-upgrade") {
                record.release.former_templates.push((object.key, entry));
            }
        }
    }
    Ok(())
}

/// Puts what `set_hooks_aside` took out back among the objects to prune.
pub(crate) fn take_back_former_templates(record: &mut Record) {
    for (key, entry) in std::mem::take(&mut record.release.former_templates) {
        if record.inventory.get(&key).is_none() {
            *record.inventory.note(&key, "") = entry;
        }
    }
}
