//! Whether a patch would be invalid, and what becket would then delete and create again.

use std::collections::HashSet;
use std::rc::Rc;

use becket_api::Reason;
use becket_apply::Note;
use becket_controller::OwnerDiff;
use becket_plan::{Forecast, Live, ObjectKey, Observed, Owner, Scope, Situation, forecast_patch, teardown};

use super::sides::Sides;
use crate::object::{Manifest, Role};

/// Returns the objects that would be deleted and created again.
pub(super) fn forecast(
    sides: &Sides<'_>,
    owner: &Owner,
    changed: &[Rc<Manifest>],
    diff: &mut OwnerDiff,
    unknown: &mut Vec<String>,
) -> Vec<ObjectKey> {
    let (mut rejected, mut causes) = (Vec::new(), Vec::new());
    for manifest in changed {
        let key = sides.key_of(manifest);
        let Some(before) = sides.base_object(&key) else { continue };
        let has_rule_on_change =
            sides.schemas.crd_of(&key.group, &key.kind).is_some_and(|crd| crd.json.contains("oldSelf"));
        match forecast_patch(&key, &before.body, &sides.head_object(owner, manifest).body) {
            Forecast::Rejected(field) => {
                causes.push(format!("{key} cannot be patched: {field} is immutable"));
                rejected.push(key);
            }
            Forecast::Unknown(rule) => unknown.push(format!("whether {key} can be patched: {rule}")),
            Forecast::Accepted if has_rule_on_change => {
                unknown.push(format!("whether {key} can be patched: its CRD has CEL rules on what may change"));
            }
            Forecast::Accepted => {}
        }
    }
    if rejected.is_empty() {
        return rejected;
    }
    let (cause, release) = (causes.join("; "), sides.head.releases.get(owner).and_then(|release| release.offline()));
    let Some(scope) = release.map_or(Some(Scope::Rejected), |release| release.scope_of_invalid_patch()) else {
        diff.not_ready = Some((Reason::InvalidPatch, format!("{cause}, and its failurePolicy deletes nothing")));
        return Vec::new();
    };
    let owned = sides.head_objects(owner).iter().filter(|manifest| manifest.role == Role::Owned);
    let objects: Vec<_> = owned.map(|manifest| sides.head_object(owner, manifest)).collect();
    let previous: Vec<_> = objects.iter().filter_map(|object| sides.base_object(&object.key)).collect();
    let live: Live = previous
        .iter()
        .map(|one| (one.key.clone(), Observed { object: sides.live(&one.key), ..Observed::default() }))
        .collect();
    let situation = Situation {
        objects: &objects,
        previous: &previous,
        live: &live,
        rejected: &rejected,
        scope,
        accounts: &[],
        own_account: None,
        backends: &[],
        owners_of_data: &HashSet::new(),
    };
    let planned = match teardown(&situation) {
        Ok(planned) => planned,
        Err(refusal) => {
            diff.not_ready = Some((Reason::ReinstallRefused, format!("{cause}; {refusal}")));
            return Vec::new();
        }
    };
    unknown.push(format!(
        "whether the API server would accept every object of {owner}; if not, nothing is deleted. What a webhook or becket itself depends on is kept too"
    ));
    diff.notes.push(match scope {
        Scope::Release => {
            let kept = planned.keep.into_iter().map(|(key, why)| (key, why.into())).collect();
            Note::Reinstall { cause, deleted: planned.delete.clone(), kept }
        }
        Scope::Rejected => Note::Event(Reason::Replaced, format!("deleted and created again, because {cause}")),
    });
    planned.delete
}
