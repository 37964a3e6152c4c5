//! Which of an owner's dropped objects the gate would delete, and which it would retain.

use std::rc::Rc;

use becket_api::{DeletionPolicy, Reason};
use becket_apply::Note;
use becket_controller::OwnerDiff;
use becket_plan::{Candidate, Cause, Deletion, Owner, OwnerKind, Verdict, judge, kinds};

use super::sides::Sides;
use crate::object::{Manifest, Source};

/// Returns those that would be deleted.
pub(super) fn forecast(
    sides: &Sides<'_>,
    owner: &Owner,
    diff: &mut OwnerDiff,
    unknown: &mut Vec<String>,
) -> Vec<Rc<Manifest>> {
    let (dropped, Some(identity)) = (sides.dropped(owner), sides.base_identity(owner)) else { return Vec::new() };
    let Some(cause) = cause(sides, owner) else {
        diff.notes
            .push(Note::Event(Reason::Orphaned, "deletionPolicy is orphan, so the release stays as it is".into()));
        return Vec::new();
    };
    // As in Helm, what came from `crds/` is never deleted.
    let is_shipped =
        |manifest: &Manifest| matches!(&manifest.source, Source::Chart(path) if !path.contains("/templates/"));
    let found = dropped.into_iter().filter(|manifest| !is_shipped(manifest)).filter_map(|manifest| {
        let key = sides.key_of(&manifest);
        Some((sides.live(&key)?, key, manifest))
    });
    let found: Vec<_> = found.collect();
    let candidates: Vec<_> =
        found.iter().map(|(live, key, manifest)| Candidate { key, live, is_kept: manifest.is_kept }).collect();
    if candidates.is_empty() {
        return Vec::new();
    }
    let verdicts = judge(Deletion { cause, identity, retains_claim: false }, &candidates, &sides.surroundings);
    let mut deleted = Vec::new();
    for ((live, key, manifest), verdict) in found.iter().zip(verdicts.unwrap_or_default()) {
        if let Verdict::Retain(why) = verdict {
            diff.notes.push(Note::Event(
                Reason::Kept,
                format!("{key} is no longer wanted, but stays because {why}; it is retained"),
            ));
            continue;
        }
        if live["spec"]["volumeClaimTemplates"].as_array().is_some_and(|all| !all.is_empty()) && !cause.is_order() {
            diff.notes.push(Note::Event(Reason::Kept, format!("the claims of {key} hold data; they are retained")));
        }
        let may_hold_data = kinds::is_namespace(key)
            || kinds::is_crd(key)
            || !(kinds::is_built_in(&key.group) || kinds::is_helm_resource(key));
        unknown.extend(
            may_hold_data.then(|| format!("whether {key} holds data that no file shows, and so would be retained")),
        );
        deleted.push(manifest.clone());
    }
    deleted
}

/// `None` if the release would be left as it is.
fn cause(sides: &Sides<'_>, owner: &Owner) -> Option<Cause> {
    let [old, new] =
        [sides.base, sides.head].map(|site| site.releases.get(owner).and_then(|release| release.offline()));
    Some(match (old, new) {
        _ if owner.kind == OwnerKind::Addon => Cause::FilePrune,
        (Some(old), None) if old.options().deletion_policy == Some(DeletionPolicy::Orphan) => return None,
        (Some(old), Some(new)) if old.id() != new.id() => Cause::Rename,
        (_, Some(new)) if new.options().prune_data == Some(true) => Cause::UpgradePruningData,
        (_, Some(_)) => Cause::Upgrade,
        // A HelmChart that leaves a file is deleted by becket, and that is no order to delete data.
        (_, None) => Cause::UninstallKeepingData,
    })
}
