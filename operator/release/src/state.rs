//! The states that a release can be in. Everything here is pure.

use becket_store::status::{UNINSTALLED, UNINSTALLING};
use becket_store::{HistoryEntry, HookPhase, OperationKind, Phase, Record, StorageLocation};

/// Where several fit, the release is in the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReleaseState {
    /// Another controller has the HelmChart.
    Unmanaged,
    Deleting,
    Suspended,
    /// The spec cannot be decoded at all. A spec with one unusable field only blocks new input.
    InvalidSpec,
    /// Another HelmChart has the release.
    Conflict,
    /// A helm is at work on the release.
    Locked,
    /// The record has been restored from before the latest revision.
    RecordOutdated,
    /// A deleted HelmChart of this name left its record, and this one has brought no new input.
    Disowned {
        is_uninstalled: bool,
    },
    /// Helm's history is not as becket left it.
    Diverged(Divergence),
    /// `becket rollback` has asked for an earlier revision.
    RollbackRequested,
    /// New input is ready to be rendered.
    OutOfDate(Existing),
    /// The server has just rejected a patch as invalid.
    InvalidPatch {
        is_reinstalling: bool,
    },
    /// The last attempt at the operation failed.
    Failed {
        has_failed_hook: bool,
        can_roll_back: bool,
    },
    Pending {
        operation: OperationKind,
        phase: Phase,
    },
    Deployed,
    /// Nothing is installed, and no input is ready.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Divergence {
    /// helm has upgraded the release, rolled it back or begun to uninstall it.
    ChangedByHelm,
    Uninstalled,
    /// The deployed revision's Secret was deleted or edited.
    RevisionDamaged,
}

/// What is already in the cluster when new input is to be deployed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Existing {
    Nothing,
    /// A deployed release of which becket has no record.
    UnknownRelease,
    Release,
    /// What an uninstall has left, such as claims.
    Remains,
}

/// What the HelmChart itself shows.
#[derive(Clone, Copy)]
pub(crate) struct ResourceFacts {
    pub is_managed: bool,
    pub is_deleting: bool,
    pub is_suspended: bool,
    pub has_valid_spec: bool,
}

/// What the end of Helm's history shows, for the record's latest revision.
#[derive(Clone, Default)]
pub(crate) struct HistoryFacts {
    pub has_other_owner: bool,
    pub is_locked: bool,
    /// The history or the status shows that becket has deployed a later revision than the record has.
    pub is_record_outdated: bool,
    pub newest: Option<HistoryEntry>,
    /// The deployed revision is missing from the history, or differs from the record.
    pub is_damaged: bool,
    /// The history is empty, and most of the objects are gone too.
    pub is_uninstalled: bool,
}

/// What Helm's history holds where new input is to be deployed.
#[derive(Clone)]
pub(crate) struct TargetFacts {
    pub location: StorageLocation,
    /// A revision that the record does not know is deployed there.
    pub has_unknown_release: bool,
    pub is_empty: bool,
}

pub(crate) struct Facts<'a> {
    pub owner_id: &'a str,
    pub record: &'a Record,
    pub history: &'a HistoryFacts,
    /// Set if new input is ready, and no hook must finish first.
    pub target: Option<&'a TargetFacts>,
    pub has_invalid_patch: bool,
    /// A rollback has been asked for, and no hook must finish first.
    pub has_rollback_request: bool,
}

/// The state, if the HelmChart alone decides it. Then neither its input nor Helm's history need be read.
pub(crate) fn classify_resource(facts: ResourceFacts) -> Option<ReleaseState> {
    match facts {
        ResourceFacts { is_managed: false, .. } => Some(ReleaseState::Unmanaged),
        ResourceFacts { is_deleting: true, .. } => Some(ReleaseState::Deleting),
        ResourceFacts { is_suspended: true, .. } => Some(ReleaseState::Suspended),
        ResourceFacts { has_valid_spec: false, .. } => Some(ReleaseState::InvalidSpec),
        _ => None,
    }
}

/// The state of a release whose HelmChart is becket's, is valid, and is neither suspended nor being deleted.
pub(crate) fn classify(facts: &Facts<'_>) -> ReleaseState {
    let Facts { record, history, target, .. } = facts;
    let (release, operation) = (&record.release, record.release.operation.as_ref());
    if history.has_other_owner {
        ReleaseState::Conflict
    } else if history.is_locked {
        ReleaseState::Locked
    } else if history.is_record_outdated {
        ReleaseState::RecordOutdated
    } else if record.is_disowned && target.is_none() {
        ReleaseState::Disowned { is_uninstalled: history.newest.is_none() && operation.is_none() }
    } else if let Some(divergence) = divergence(facts).filter(|_| !record.is_disowned) {
        ReleaseState::Diverged(divergence)
    } else if facts.has_rollback_request {
        ReleaseState::RollbackRequested
    } else if let Some(target) = target {
        ReleaseState::OutOfDate(existing(record, target))
    } else if facts.has_invalid_patch {
        ReleaseState::InvalidPatch {
            is_reinstalling: operation.is_some_and(|one| one.kind == OperationKind::Reinstall),
        }
    } else if let Some(failed) = operation.filter(|operation| operation.failure.is_some()) {
        ReleaseState::Failed {
            has_failed_hook: failed.has_hook_in(HookPhase::Failed),
            can_roll_back: failed.kind == OperationKind::Upgrade
                && release.deployed_at(&failed.revision.location).is_some(),
        }
    } else if let Some(operation) = operation {
        ReleaseState::Pending { operation: operation.kind, phase: operation.phase }
    } else if release.deployed.is_some() {
        ReleaseState::Deployed
    } else {
        ReleaseState::Absent
    }
}

fn divergence(Facts { owner_id, record, history, .. }: &Facts<'_>) -> Option<Divergence> {
    let (latest, is_deployed) = (record.release.latest()?, record.release.operation.is_none());
    let is_helms = |newest: &&HistoryEntry| {
        // A helm that starts at the same moment as an operation takes the same number.
        let took_the_number = !is_deployed && !newest.is_written_by(owner_id);
        let is_removed = matches!(newest.status(), UNINSTALLING | UNINSTALLED);
        newest.number > latest.number || (newest.number == latest.number && (took_the_number || is_removed))
    };
    match history.newest.as_ref().filter(is_helms) {
        Some(newest) if newest.status() == UNINSTALLED => Some(Divergence::Uninstalled),
        Some(_) => Some(Divergence::ChangedByHelm),
        None if is_deployed && history.is_uninstalled => Some(Divergence::Uninstalled),
        None if is_deployed && history.is_damaged => Some(Divergence::RevisionDamaged),
        None => None,
    }
}

fn existing(record: &Record, target: &TargetFacts) -> Existing {
    let has_run = record.release.deployed_at(&target.location).is_some() || target.has_unknown_release;
    match &record.release.operation {
        Some(one) if one.apparent_kind() == OperationKind::Reinstall && one.phase == Phase::PreHooks => {
            Existing::Remains
        }
        _ if has_run && target.is_empty && record.is_disowned => Existing::Remains,
        _ if target.has_unknown_release && record.release.latest().is_none() => Existing::UnknownRelease,
        _ if has_run => Existing::Release,
        _ => Existing::Nothing,
    }
}

#[cfg(test)]
mod tests;
