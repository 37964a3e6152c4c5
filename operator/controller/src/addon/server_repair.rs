//! Repairing the objects of a file that a k3s or RKE2 server has applied.
//!
//! k3s changes or deletes objects before it updates its Addon or removes the file. Until then its work looks like drift,
//! so each repair waits for `--grace`.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use becket_api::Reason;
use becket_api::names::OWNER;
use becket_apply::redact::some_of;
use becket_apply::{ApplySet, NotReady, Result, Retry, Role, health, observe_wanted, plan_writes};
use becket_cluster::{Mode, metadata_of};
use becket_plan::{Action, ObjectKey, differences, json, managers};
use becket_store::Record;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::context::AddonContext;
use crate::k3s_server::{self, ServerFile};

const MARK_PREFIX: &str = "objectset.rio.cattle.io/";
/// k3s finds the objects of a file by this label, in order to update, prune or disable them.
const HASH: &str = "objectset.rio.cattle.io/hash";
/// What k3s last applied to an object, compressed.
const APPLIED: &str = "/annotations/objectset.rio.cattle.io~1applied";

pub(super) struct DueRepairs {
    /// The objects that may be written now.
    pub keys: HashSet<ObjectKey>,
    /// Those of them that are missing, or have lost k3s's label.
    pub unmarked: Vec<ObjectKey>,
    pub waiting: Option<(ObjectKey, NotReady)>,
}

/// Reads k3s's Addon for the file, and watches it.
pub(super) async fn read_server(cx: &AddonContext<'_>, path: &Path, checksum: Option<&str>) -> Result<ServerFile> {
    let Some((kind, key)) = k3s_server::addon_of(cx.controller, path) else { return Ok(ServerFile::BecketsOwn) };
    cx.tracker.track(Role::Input, &key);
    let addon: Option<Value> = cx.admin.get(&kind, &key).await?;
    cx.tracker.observed(Role::Input, &key, addon.as_ref().map(metadata_of).as_ref());
    k3s_server::judge(cx.controller, cx.owner, path, checksum, addon.as_ref()).await
}

/// Also notes k3s's marks on the live objects in the record, so that a repair can give them back.
pub(super) async fn due_repairs(
    cx: &AddonContext<'_>,
    record: &mut Record,
    timers: &mut HashMap<ObjectKey, Instant>,
    set: ApplySet<'_>,
) -> Result<DueRepairs> {
    let observation =
        observe_wanted(cx, &record.inventory, &set.objects.iter().collect::<Vec<_>>()).await?.complete()?;
    let actions = plan_writes(cx, &record.inventory, set, &observation.live);
    let mut marks: HashMap<_, _> = std::mem::take(&mut record.k3s_marks).into_iter().collect();
    let (earlier, mut due) =
        (std::mem::take(timers), DueRepairs { keys: HashSet::new(), unmarked: Vec::new(), waiting: None });
    let owner_label = json::child_pointer("/metadata/labels", OWNER);
    let mut reapplied = None;
    for key in set.objects.iter().map(|object| &object.key) {
        let live = observation.object(key);
        if let Some(live) = live {
            health::note(cx, key, &health::health(cx.admin, key, live).await);
        }
        let own_marks = live.filter(|live| json::label(live, HASH).is_some()).map(marks_of);
        let is_unmarked = own_marks.is_none() && (marks.contains_key(key) || live.is_none());
        let differs = match (actions.get(key), live) {
            // becket's own label is no change to what k3s has applied.
            (Some(Action::Update(write)), Some(live)) if write.drift.is_empty() => {
                differences(key, &write.body, live).iter().any(|one| one.pointer != owner_label)
            }
            (Some(Action::Update(_) | Action::Create { .. } | Action::AwaitDeletion), _) => true,
            _ => false,
        };
        let known = marks.remove(key);
        let applied = [&known, &own_marks].map(|marks| marks.as_ref().and_then(|marks| marks.pointer(APPLIED)));
        // `kubectl rollout undo` brings an older annotation back too.
        let is_by_hand = match (actions.get(key), live) {
            (Some(Action::Update(write)), Some(live)) => {
                managers::editor(live, &write.drift).is_some_and(|manager| !managers::is_k3s(manager))
            }
            _ => false,
        };
        let is_reapplied = differs && !is_by_hand && matches!(applied, [Some(known), Some(live)] if known != live);
        if is_reapplied {
            reapplied.get_or_insert(key);
        }
        let latest = if is_reapplied { known } else { own_marks.or(known) };
        record.k3s_marks.extend(latest.map(|marks| (key.clone(), marks)));
        let since = earlier.get(key).copied().unwrap_or_else(Instant::now);
        if differs || (is_unmarked && live.is_some()) {
            timers.insert(key.clone(), since);
        }
        if !timers.contains_key(key) || since.elapsed() >= cx.rules.grace || cx.admin.is_dry_run() {
            due.keys.insert(key.clone());
            due.unmarked.extend(is_unmarked.then(|| key.clone()));
        }
    }
    // Another server's upgrade may have failed halfway, before that server could update its Addon.
    if let Some(key) = reapplied {
        let message =
            format!("a k3s or RKE2 server has applied other content to {key}, so becket leaves the file alone");
        let waiting = Some((key.clone(), NotReady::new(Reason::LeftToServer, message, Retry::OnChange)));
        return Ok(DueRepairs { keys: HashSet::new(), unmarked: Vec::new(), waiting });
    }
    let mut held: Vec<_> = timers.iter().filter(|(key, _)| !due.keys.contains(key)).collect();
    held.sort();
    if let Some((key, since)) = held.iter().min_by_key(|(_, since)| since) {
        let names = some_of(held.iter().map(|(key, _)| key));
        let message = format!("these will be repaired after the grace period, unless k3s is changing them: {names}");
        let retry = Retry::After(cx.rules.grace.saturating_sub(since.elapsed()));
        due.waiting = Some((ObjectKey::clone(key), NotReady::new(Reason::Progressing, message, retry)));
    }
    Ok(due)
}

/// For a file with new content: what k3s applied from the old content says nothing about it.
pub(super) fn forget_applied(record: &mut Record) {
    record.k3s_marks.iter_mut().for_each(|(_, marks)| drop(json::remove(marks, APPLIED)));
}

fn marks_of(live: &Value) -> Value {
    let marks = |field: &str| -> Map<_, _> {
        let all = live["metadata"][field].as_object().into_iter().flatten();
        all.filter(|(name, _)| name.starts_with(MARK_PREFIX))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    };
    json!({"labels": marks("labels"), "annotations": marks("annotations")})
}

/// Gives objects k3s's marks back. One that was never seen with them gets those that the file's other objects have.
pub(super) async fn restore_marks(cx: &AddonContext<'_>, record: &Record, keys: &[ObjectKey]) -> Result<()> {
    let discovery = cx.discovery.last();
    for key in keys {
        let own = record.k3s_marks.iter().find(|(other, _)| other == key);
        let Some((of, mut marks)) = own.or(record.k3s_marks.first()).cloned() else { continue };
        if of != *key {
            json::remove(&mut marks, APPLIED);
        }
        let Some(kind) = discovery.preferred(&key.group, &key.kind) else { continue };
        match cx.admin.merge(kind, key, &json!({"metadata": marks}), Mode::OWN).await {
            Err(error) if !error.has_code(404) => return Err(becket_apply::Error::about(key, error)),
            _ => {}
        }
    }
    Ok(())
}
