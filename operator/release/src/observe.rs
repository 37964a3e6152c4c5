//! Reading the end of Helm's history, to learn what others have done to the release.

use std::slice;

use becket_apply::{ApplySet, NotReady, Role, observe_wanted, plan_writes};
use becket_plan::json::{is_terminating, text};
use becket_plan::{Action, Claim, Difference, Inventory, Observed, kinds, managers};
use becket_store::status::DEPLOYED;
use becket_store::{HistoryEntry, Record, ReleaseRecord, Revision};
use jiff::Timestamp;
use serde_json::Value;

use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::helm_lock::{LockTimer, other_owner};
use crate::objects;
use crate::state::HistoryFacts;
use crate::storage::{HelmStorage, same_values};

/// The facts, and if another HelmChart or a helm has the release, what to report.
pub(crate) async fn read_history(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    lock_timer: &mut LockTimer,
) -> Result<(HistoryFacts, Option<NotReady>)> {
    // The release that a deleted HelmChart of this name had is no concern of one that names another.
    let is_relevant = |latest: &&Revision| !record.is_disowned || latest.location == cx.spec.location;
    let Some(latest) = record.release.latest().filter(is_relevant).cloned() else { return Ok(Default::default()) };
    let (key, history) = (latest.location.key(latest.number), storage.history(cx, &latest.location));
    cx.tracker.track(Role::Object, &key);
    history.read_end(latest.number).await?;
    cx.tracker.observed(Role::Object, &key, history.get(latest.number).map(|entry| &entry.metadata));
    let mut facts = HistoryFacts { newest: history.newest().cloned(), ..HistoryFacts::default() };
    if let Some(owner) = other_owner(cx, history).await? {
        let release = latest.location.id;
        record.await_release(Some(release.clone()));
        return Ok((
            HistoryFacts { has_other_owner: true, ..facts },
            Some(Error::ReleaseConflict { release, owner }.not_ready()),
        ));
    }
    if let Some(locked) = lock_timer.wait_for_helm(cx.spec, history).waiting() {
        return Ok((HistoryFacts { is_locked: true, ..facts }, Some(locked)));
    }
    let is_later = |entry: &HistoryEntry| entry.number > latest.number && entry.is_written_by(&cx.identity.id);
    let last_known = record.release.deployed.as_ref().map_or(0, |deployed| deployed.number).max(latest.number);
    // New input would have ended the rollback, so a later revision is forged, and must not cost the record.
    let is_rolled_back =
        record.release.is_rolled_back_by_request() && cx.spec.rollback == record.release.rollback_request;
    // After an uninstall that kept the record, helm has installed the release anew.
    let is_other_install =
        record.is_disowned && history.newest().is_some_and(|one| !one.is_written_by(&cx.identity.id));
    if (history.entries().any(is_later) && !is_rolled_back)
        || is_other_install
        || cx.spec.reported_revision > last_known
    {
        return Ok((HistoryFacts { is_record_outdated: true, ..facts }, None));
    }
    if record.release.operation.is_none() {
        facts.is_damaged = !is_intact(cx, storage, &latest).await?;
        facts.is_uninstalled =
            facts.newest.is_none() && !record.is_disowned && are_gone(cx, &record.inventory, &latest).await?;
    }
    let is_deployed = record.release.operation.is_none();
    if (facts.is_damaged || !is_deployed) && !is_rolled_back {
        facts.is_record_outdated = has_deployed_since(cx, storage, &record.release, &latest).await?;
    }
    // k3s's CRD never has a revision in its status, so there only a damaged history is a cause for doubt.
    let is_in_doubt = cx.spec.reported_revision == 0 && (cx.spec.has_own_crds || facts.is_damaged);
    if is_deployed && is_in_doubt && facts.newest.as_ref().is_none_or(|newest| newest.number <= latest.number) {
        facts.is_record_outdated |= has_newer_secret(cx, &record.inventory, &latest).await?;
    }
    Ok((facts, None))
}

/// Whether the history has the deployed revision as the record has it.
async fn is_intact(cx: &ReleaseContext<'_>, storage: &mut HelmStorage, deployed: &Revision) -> Result<bool> {
    let Revision { location, number, rendering, .. } = deployed;
    let is_labelled = |entry: &HistoryEntry| {
        entry.is_written_by(&cx.identity.id)
            && [entry.status(), entry.label("owner"), entry.label("name")] == [DEPLOYED, "helm", &location.id.name]
    };
    Ok(storage.history(cx, location).get(*number).is_some_and(is_labelled)
        && storage.read(cx, location, *number).await?.is_some_and(|release| {
            release.get::<String>("manifest") == rendering.manifest
                && release.get::<Value>("info")["status"] == DEPLOYED
                && same_values(&release.get("config"), &rendering.config)
        }))
}

/// Whether becket has deployed the history's newest revision after the record's. The numbers do not always show that,
/// as they begin again once a release has lost both its history and its HelmChart.
async fn has_deployed_since(
    cx: &ReleaseContext<'_>,
    storage: &mut HelmStorage,
    release: &ReleaseRecord,
    latest: &Revision,
) -> Result<bool> {
    let is_current = |entry: &&HistoryEntry| entry.is_written_by(&cx.identity.id) && entry.status() == DEPLOYED;
    let newest = storage.history(cx, &latest.location).newest().filter(is_current);
    let Some(number) = newest.map(|entry| entry.number) else { return Ok(false) };
    let info: Value = storage.read(cx, &latest.location, number).await?.map(|one| one.get("info")).unwrap_or_default();
    let Ok(stored) = text(&info, "/last_deployed").parse::<Timestamp>() else { return Ok(false) };
    let is_earlier = |known: &Revision| known.last_deployed.parse().is_ok_and(|known: Timestamp| known < stored);
    Ok(release.deployed.iter().chain([latest]).all(is_earlier))
}

/// Whether a Secret has another value than the record's, and no one but becket has set it. Nothing else shows a later
/// revision once the HelmChart's status is lost, and the history is lost or restored along with the record.
async fn has_newer_secret(cx: &ReleaseContext<'_>, inventory: &Inventory, known: &Revision) -> Result<bool> {
    let mut secrets = objects::of_revision(cx, inventory, known).await?;
    secrets.retain(|object| kinds::is_secret(&object.key) && inventory.get(&object.key).is_some());
    let live = observe_wanted(cx, inventory, &secrets.iter().collect::<Vec<_>>()).await?.complete()?.live;
    let actions = plan_writes(cx, inventory, ApplySet { objects: &secrets, ..ApplySet::default() }, &live);
    Ok(live.iter().any(|(key, observed)| match (observed, actions.get(key)) {
        (Observed { object: Some(live), claim: Claim::Mine, .. }, Some(Action::Update(write))) => {
            let is_value =
                |one: &&Difference| one.live_pointer.starts_with("/data/") && live.pointer(&one.live_pointer).is_some();
            write.drift.iter().filter(is_value).any(|one| managers::editor(live, slice::from_ref(one)).is_none())
        }
        _ => false,
    }))
}

/// Whether most of what an uninstall would delete is gone. That tells `helm uninstall` from a deleted Secret.
async fn are_gone(cx: &ReleaseContext<'_>, inventory: &Inventory, deployed: &Revision) -> Result<bool> {
    let objects = objects::of_revision(cx, inventory, deployed).await?;
    let deletable: Vec<_> = objects.iter().filter(|object| !object.is_kept() && !kinds::is_crd(&object.key)).collect();
    let live = observe_wanted(cx, inventory, &deletable).await?.live;
    let is_gone = |observed: &&Observed| observed.object.as_ref().is_none_or(is_terminating);
    Ok(live.values().filter(is_gone).count() * 2 > live.len())
}
