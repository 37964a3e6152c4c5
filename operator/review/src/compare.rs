//! `becket diff --base`: what `run` would do if one site took the place of another.
//!
//! The cluster is taken to hold exactly what the base renders. The operator's own rules then say what is pruned,
//! retained or reinstalled. Only whether a patch is invalid has to be foretold, as there is no server to ask.

mod hooks;
mod prune;
mod reinstall;
mod sides;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use becket_api::Reason;
use becket_apply::Note;
use becket_cluster::Effect;
use becket_controller::{Change, Diff, OwnerDiff};
use becket_directory::State;
use becket_plan::{Owner, kinds};

use self::sides::Sides;
use crate::check::{conflicts, dependencies, faults_of};
use crate::finding::{Finding, NO_KEY, Severity};
use crate::release::{Release, secrets_in};
use crate::site::Site;

const ONLY_THE_CLUSTER: &str = "drift in the cluster, which may cause repairs or a reinstall, and whether the API server, \
    its policies, quotas and rights accept each change";

pub fn compare(base: &Site<'_>, head: &Site<'_>) -> Diff {
    let sides = Sides::new(base, head);
    let owners: BTreeSet<_> = base.owners().chain(head.owners()).map(|(owner, ..)| owner).collect();
    let mut diff = Diff::default();
    let between_owners = |site| {
        let cycles = dependencies(site).into_iter().filter(|finding| finding.severity == Severity::Error);
        conflicts(site).into_iter().chain(cycles)
    };
    let general = base.general_findings.iter().chain(&head.general_findings).cloned().chain(between_owners(head));
    let known: BTreeSet<_> = between_owners(base).map(|finding| finding.message).collect();
    diff.errors.extend(general.filter(|finding| !known.contains(&finding.message)).map(|finding| placed(&finding)));
    let findings: BTreeMap<_, _> = (head.files.iter().map(|file| (&file.owner, &file.findings)))
        .chain(head.releases.iter().map(|(owner, release)| (owner, &release.findings)))
        .collect();
    for owner in owners {
        let mut one = OwnerDiff { owner: Some(owner.clone()), ..OwnerDiff::default() };
        compare_owner(&sides, owner, findings.get(owner).map_or(&[], |all| all), &mut one, &mut diff);
        diff.owners.extend(one.has_news().then_some(one));
    }
    diff.unknown.push(ONLY_THE_CLUSTER.into());
    diff
}

fn compare_owner(
    sides: &Sides<'_>,
    owner: &Owner,
    findings: &[Finding],
    diff: &mut OwnerDiff,
    Diff { errors, unknown, .. }: &mut Diff,
) {
    let (old, new) = (sides.base.releases.get(owner), sides.head.releases.get(owner));
    let is_same_input = match old.zip(new) {
        Some((old, new)) => old.input.is_same(&new.input) && old.chart_digest() == new.chart_digest(),
        None => sides.base.file(owner).zip(sides.head.file(owner)).is_some_and(|(old, new)| old.is_same(new)),
    };
    let head_state = sides.head.file(owner).map(|file| &file.file.state);
    let gravest = findings.iter().min().filter(|finding| finding.severity <= Severity::Unknown);
    let is_unrendered = |release: Option<&Release>| release.is_some_and(|release| release.rendered.is_none());
    match (gravest.or(findings.first()), new) {
        // The change under review is not the cause.
        (Some(finding), _)
            if is_unrendered(new) && (finding.severity == Severity::Note || is_same_input && is_unrendered(old)) =>
        {
            return unknown.push(finding.message.clone());
        }
        (Some(finding), None) if gravest.is_some() && is_same_input => return unknown.push(placed(finding)),
        (Some(finding), _) if finding.severity == Severity::Unknown => {
            return errors.push(format!("cannot tell: {}", placed(finding)));
        }
        (Some(finding), Some(_)) if is_unrendered(new) => {
            return diff.not_ready = Some((Reason::RenderFailed, placed(finding)));
        }
        (Some(finding), None) if gravest.is_some() => diff.not_ready = Some((Reason::InvalidFile, placed(finding))),
        (Some(finding), None) if head_state == Some(&State::Empty) => {
            diff.not_ready = Some((Reason::FileEmpty, placed(finding)));
        }
        (Some(finding), None) if finding.place.is_none() => {
            diff.not_ready = Some((Reason::FileGone, finding.message.clone()))
        }
        (None, None) if head_state == Some(&State::Skipped) && !is_same_input => {
            diff.not_ready =
                Some((Reason::FileSkipped, "a .skip file names this file, so its objects are left alone".into()));
        }
        (None, None) if old.is_some() && sides.head_has(&owner.key()) => {
            return unknown.push(format!("what becomes of {owner}, as --selector no longer selects it"));
        }
        _ => {}
    }
    let was_held = sides.base.file(owner).is_some_and(|file| file.file.state == State::Skipped)
        || old.and_then(Release::offline).is_some_and(|offline| offline.is_suspended);
    if is_unrendered(old) {
        unknown.push(format!("what {owner} has in the cluster, as the base cannot be rendered"));
    } else if was_held && !is_same_input {
        unknown.push(format!("what {owner} has in the cluster, as it was skipped or suspended in the base"));
    }

    if sides.head.file(owner).is_some_and(|file| file.has_stand_ins) && !is_same_input {
        unknown.push(format!("what follows from the encrypted values of {owner}; {NO_KEY}"));
    }

    let changed = sides.changed(owner);
    let has_new_revision = hooks::has_new_revision(old, new);
    if let Some(release) = new.filter(|_| has_new_revision || !changed.is_empty()) {
        if release.offline().is_some_and(|offline| offline.is_suspended) {
            return diff.not_ready =
                Some((Reason::Suspended, "suspended, so the change waits for `becket resume`".into()));
        }
        let lookups = release.rendered.as_ref().filter(|rendered| rendered.has_lookups);
        unknown.extend(lookups.map(|_| format!("what `lookup` finds for {owner}")));
    }
    let to_validate = [changed.clone(), sides.changed_hooks(owner)].concat();
    let faults = faults_of(sides.head, &sides.schemas, owner, &to_validate, &mut BTreeSet::new());
    // A chart's unknown field is dropped with a warning, so it holds nothing up.
    let (dropped, refused): (Vec<_>, Vec<_>) =
        faults.iter().partition(|fault| new.is_some() && fault.message.contains(": unknown field"));
    diff.notes.extend(dropped.into_iter().map(|fault| Note::Event(Reason::RenderWarning, placed(fault))));
    let recreated = match refused.first() {
        Some(fault) => {
            diff.not_ready = Some((Reason::ApplyFailed, placed(fault)));
            Vec::new()
        }
        None => reinstall::forecast(sides, owner, &changed, diff, unknown),
    };
    let deleted = if diff.not_ready.is_none() { prune::forecast(sides, owner, diff, unknown) } else { Vec::new() };
    diff.notes.extend(hooks::forecast(sides.head, old, new));
    if has_new_revision && old.is_some() && new.is_some() && changed.is_empty() && !diff.has_news() {
        diff.notes.push(Note::Event(Reason::Upgraded, "a new revision, in which no object changes".into()));
    }

    let of_objects = [sides.base_objects(owner), sides.head_objects(owner)].map(secrets_in);
    for manifest in changed.iter().chain(&deleted) {
        let key = sides.key_of(manifest);
        // If the object is a HelmChart, its values may be what its release puts in a Secret.
        let own = Some(Owner::chart(&key.namespace, &key.name)).filter(|_| kinds::is_helm_resource(&key));
        let of_own: Vec<_> =
            own.iter().flat_map(|own| [sides.base_objects(own), sides.head_objects(own)]).map(secrets_in).collect();
        // The object may have been another release's, and hold that one's secret values.
        let former = sides.base_owner(&key).and_then(|former| sides.base.releases.get(former));
        let releases = [old, new, former].into_iter().flatten();
        let secrets: Vec<_> = releases.map(|release| &release.secrets).chain(&of_objects).chain(&of_own).collect();
        let is_deleted = deleted.iter().any(|one| Rc::ptr_eq(one, manifest));
        let after = (!is_deleted).then(|| sides.head_object(owner, manifest).body);
        let change = Change::of(&Effect { before: sides.base_object(&key).map(|object| object.body), after }, &secrets);
        diff.changes.extend(change.map(|change| Change { is_recreated: recreated.contains(&key), ..change }));
    }
    diff.changes.sort_by(|a, b| a.key.cmp(&b.key));
}

fn placed(finding: &Finding) -> String {
    finding.place.as_ref().map_or_else(|| finding.message.clone(), |place| format!("{place}: {}", finding.message))
}
