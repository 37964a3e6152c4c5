//! The rules of the gate: which deletes may be made, and what is retained instead.
//!
//! Only an order from a person deletes data. What holds data is a claim, a volume, a CRD that has resources, an object
//! marked `helm.sh/resource-policy: keep`, and whatever would take one of these along.

use std::collections::HashSet;

use serde_json::Value;

use crate::json::{items, text, uid};
use crate::surroundings::{Descendant, Neighbour, Surroundings};
use crate::{Identity, ObjectKey, is_marked_keep, kinds};

/// Why an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Someone deleted a HelmChart that no file holds, and its `deletionPolicy` is `delete`.
    Uninstall,
    /// A HelmChart was deleted under `keepData`, or by becket itself, or another has taken its release.
    UninstallKeepingData,
    /// A HelmChart's new input no longer has the object.
    Upgrade,
    /// The same, with `pruneData: true`.
    UpgradePruningData,
    /// The release has a new name or namespace.
    Rename,
    /// The release is brought back to what has been deployed: by a rollback, or after a manual `helm` command or drift.
    Restore,
    /// The object left a manifest file.
    FilePrune,
    /// The object's patch, or another of the release's, is invalid, and it is deleted in order to be created again.
    InvalidPatch,
    /// A hook's delete policy says so, or an earlier run of the hook is in the way.
    Hook,
    /// becket deleted the object in this one's `ownerReferences` without a cascade, and now deletes this one itself.
    OrphanedDependent,
    /// The object is a record, a Helm revision or an Addon that is no longer needed, or a leftover of k3s's Job.
    Housekeeping,
}

impl Cause {
    /// Whether a person has ordered the delete. No other cause deletes a PersistentVolumeClaim or a PersistentVolume.
    pub fn is_order(self) -> bool {
        matches!(self, Self::Uninstall | Self::UpgradePruningData)
    }

    /// Whether this cause leaves the object in place for its kind alone, even if it holds no data.
    pub fn spares(self, key: &ObjectKey) -> bool {
        match self {
            Self::Uninstall | Self::Upgrade | Self::UpgradePruningData => false,
            Self::UninstallKeepingData | Self::Rename => kinds::is_namespace(key) || kinds::is_secret(key),
            Self::Restore => kinds::holds_data(key) && !kinds::is_claim_or_volume(key),
            Self::Hook => kinds::is_namespace(key) || kinds::is_crd(key),
            Self::FilePrune | Self::InvalidPatch | Self::OrphanedDependent | Self::Housekeeping => {
                kinds::is_namespace(key)
            }
        }
    }
}

/// Who deletes, and why.
#[derive(Clone, Copy)]
pub struct Deletion<'a> {
    pub cause: Cause,
    pub identity: &'a Identity,
    /// An earlier prune has retained one of this owner's claims.
    pub retains_claim: bool,
}

/// An object that is to be deleted, as it was just read.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub key: &'a ObjectKey,
    pub live: &'a Value,
    /// Its manifest marked it to keep, although the live object may have lost the mark.
    pub is_kept: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Delete {
        /// It must be deleted without a cascade.
        orphans: bool,
        /// What holds data and stays behind, such as a StatefulSet's claims.
        leaves: Vec<Neighbour>,
    },
    /// With why it stays.
    Retain(String),
}

/// A kind that cannot be listed, and through which a delete might reach data.
#[derive(Debug, PartialEq)]
pub struct Unlisted(pub String);

/// A verdict for each candidate, in their order. They are judged together, as a Namespace or a CRD may go only if what
/// it holds goes too.
pub fn judge(
    Deletion { cause, identity, retains_claim }: Deletion<'_>,
    candidates: &[Candidate<'_>],
    surroundings: &Surroundings,
) -> Result<Vec<Verdict>, Unlisted> {
    let mut judge = Judge { cause, identity, surroundings, going: HashSet::new(), retains_claim };
    // Each of these depends on the verdicts before it.
    let turn = |key| [kinds::is_namespace(key), kinds::is_crd(key), kinds::is_secret(key)];
    let mut ordered: Vec<_> = candidates.iter().enumerate().collect();
    ordered.sort_by_key(|(_, candidate)| turn(candidate.key));
    let hidden_owner = judge.unlisted_owner_of_data();
    let mut verdicts = Vec::new();
    for (position, candidate) in ordered {
        let verdict = judge.verdict(candidate);
        // Custom resources often own each other, so any kind that is not listed could hide one that is marked to keep.
        let is_custom = !kinds::is_built_in(&candidate.key.group) && !kinds::is_helm_resource(candidate.key);
        let unlisted = hidden_owner.or(surroundings.unlisted().first().filter(|_| is_custom));
        if let (Verdict::Delete { .. }, Some(kind)) = (&verdict, unlisted) {
            return Err(Unlisted(kind.clone()));
        }
        verdicts.push((position, verdict));
    }
    verdicts.sort_by_key(|(position, _)| *position);
    Ok(verdicts.into_iter().map(|(_, verdict)| verdict).collect())
}

struct Judge<'a> {
    cause: Cause,
    identity: &'a Identity,
    surroundings: &'a Surroundings,
    /// The UIDs of what the verdicts so far delete, directly or through the garbage collector.
    going: HashSet<&'a str>,
    retains_claim: bool,
}

impl<'a> Judge<'a> {
    fn verdict(&mut self, candidate: &Candidate<'a>) -> Verdict {
        let Candidate { key, live, .. } = *candidate;
        if let Some(why) = self.objection(candidate) {
            self.retains_claim |= kinds::is_claim_or_volume(key);
            return Verdict::Retain(why);
        }
        let descendants = self.surroundings.descendants(uid(live));
        let endangered: Vec<_> = descendants.iter().filter(|one| self.holds_data(one.object)).collect();
        // Without a cascade, becket itself deletes what Kubernetes' controllers made for the object, such as its pods.
        let still_goes = |one: &Descendant<'_>| kinds::dependent_kinds(key).contains(&one.through.key.kind.as_str());
        let is_custom = !kinds::is_built_in(&key.group);
        if let Some(lost) = endangered.iter().find(|one| is_custom || still_goes(one)) {
            self.retains_claim |= endangered.iter().any(|one| kinds::is_claim_or_volume(&one.object.key));
            return Verdict::Retain(format!("{} would go with it", lost.object.key));
        }
        let deletes_claims = text(live, "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete";
        let orphans = !endangered.is_empty() || (deletes_claims && !self.cause.is_order());
        let taken_along = descendants.iter().filter(|one| !orphans || still_goes(one));
        self.going.extend(taken_along.map(|one| one.object.uid.as_str()).chain([uid(live)]));

        let claims =
            self.surroundings.all().iter().filter(|one| !self.cause.is_order() && is_claim_of(candidate, &one.key));
        let mut leaves: Vec<_> = endangered.iter().map(|one| one.object).chain(claims).cloned().collect();
        leaves.sort_by(|a, b| a.key.cmp(&b.key));
        leaves.dedup();
        self.retains_claim |= leaves.iter().any(|one| kinds::is_claim_or_volume(&one.key));
        Verdict::Delete { orphans, leaves }
    }

    /// Why the object must stay, whatever it owns.
    fn objection(&self, Candidate { key, live, is_kept }: &Candidate<'_>) -> Option<String> {
        let is_upgrade = matches!(self.cause, Cause::Upgrade | Cause::UpgradePruningData);
        if *is_kept || is_marked_keep(live) {
            Some("it is marked helm.sh/resource-policy: keep".into())
        } else if kinds::is_claim_or_volume(key) && !self.cause.is_order() {
            Some("it holds data".into())
        } else if self.cause.spares(key) {
            Some("it may hold data".into())
        } else if kinds::is_secret(key) && is_upgrade && self.retains_claim {
            Some("it may hold the password of a claim that is retained".into())
        } else {
            self.contents(key)
        }
    }

    /// For a Namespace or a CRD: what in it must not be lost.
    fn contents(&self, key: &ObjectKey) -> Option<String> {
        let stays = |object: &&Neighbour| !self.going.contains(object.uid.as_str());
        if kinds::is_crd(key) {
            return match self.surroundings.resources_of(&key.name) {
                Some(mut resources) => resources.find(stays).map(|one| format!("it is still in use, by {}", one.key)),
                None => Some("its resources cannot be listed".into()),
            };
        }
        if !kinds::is_namespace(key) {
            return None;
        }
        // An uninstall removes its own history last, after the Namespace.
        let is_in_use = |one: &Neighbour| {
            self.is_anothers(one)
                || (self.cause != Cause::Uninstall && (one.owner_id.is_some() || one.release.is_some()))
        };
        let must_stay = |one: &&Neighbour| {
            one.is_marked_keep || kinds::is_claim_or_volume(&one.key) || one.is_helm_chart() || is_in_use(one)
        };
        let inside = self.surroundings.all().iter().filter(|object| object.key.namespace == key.name);
        let found = inside.filter(stays).find(must_stay).map(|one| format!("it is still in use, by {}", one.key));
        let unlisted = self.surroundings.unlisted().first().or(self.surroundings.unavailable_group.as_ref());
        found.or(unlisted.map(|what| format!("its objects of {what} cannot be listed")))
    }

    /// Whether a cascade must not take this object along.
    fn holds_data(&self, object: &Neighbour) -> bool {
        let is_ephemeral = object.owner_references.iter().any(|(_, kind)| kind == "Pod");
        let may_go =
            (self.cause.is_order() && !self.is_anothers(object)) || (self.cause == Cause::Hook && is_ephemeral);
        // A HelmChart that the garbage collector deletes would be uninstalled as if by order.
        object.is_marked_keep
            || object.is_helm_chart()
            || (kinds::is_claim_or_volume(&object.key) && !may_go)
            || self.contents(&object.key).is_some()
    }

    fn is_anothers(&self, object: &Neighbour) -> bool {
        match &object.owner_id {
            Some(id) => *id != self.identity.id,
            None => object.release.is_some() && object.release != self.identity.release,
        }
    }

    /// A kind that owns data and cannot be listed. Any object might own one of that kind in turn.
    fn unlisted_owner_of_data(&self) -> Option<&'a String> {
        self.surroundings.unlisted().iter().find(|unlisted| {
            let is_owned = |object: &&Neighbour| object.owner_references.iter().any(|(_, kind)| kind == *unlisted);
            self.surroundings.all().iter().filter(is_owned).any(|object| {
                let descendants = self.surroundings.descendants(&object.uid);
                self.holds_data(object) || descendants.iter().any(|one| self.holds_data(one.object))
            })
        })
    }
}

/// Whether the claim was made from one of this StatefulSet's `volumeClaimTemplates`. Only its name shows that.
fn is_claim_of(Candidate { key: workload, live, .. }: &Candidate<'_>, claim: &ObjectKey) -> bool {
    let is_from = |template: &Value| {
        let ordinal = claim.name.strip_prefix(&format!("{}-{}-", text(template, "/metadata/name"), workload.name));
        ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
    };
    workload.is("apps", "StatefulSet")
        && claim.is("", "PersistentVolumeClaim")
        && claim.namespace == workload.namespace
        && items(live, "/spec/volumeClaimTemplates").iter().any(is_from)
}
