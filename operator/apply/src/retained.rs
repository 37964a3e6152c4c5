//! The objects that an owner no longer wants, and that stay because they hold data.

use becket_api::names::OWNER;
use becket_api::{Reason, Resource};
use becket_cluster::{Kind, MetadataExt};
use becket_plan::json::{text, uid};
use becket_plan::{Neighbour, ObjectKey, kinds};
use becket_store::{Record, Retained, StoredRecord};
use serde_json::Value;

use crate::{Context, Result, Role, in_parallel};

pub(crate) fn note(cx: &Context<'_>, record: &mut Record, key: &ObjectKey, live: &Value, why: &str) {
    let retained = Retained {
        key: key.clone(),
        api_version: text(live, "/apiVersion").into(),
        uid: uid(live).into(),
        left_by: None,
    };
    add(cx, record, retained, why);
}

/// For a hook that its delete policy would have removed.
pub fn note_hook(cx: &Context<'_>, record: &mut Record, kind: &Kind, key: &ObjectKey, uid: &str, why: &str) {
    add(
        cx,
        record,
        Retained { key: key.clone(), api_version: kind.api_version.clone(), uid: uid.into(), left_by: None },
        why,
    );
}

/// For an object that is in no manifest, but belonged to one that is deleted.
pub(crate) fn note_left_by(cx: &Context<'_>, record: &mut Record, left: &Neighbour, deleted: &ObjectKey) {
    let (key, api_version, uid) = (left.key.clone(), left.api_version.clone(), left.uid.clone());
    if !record.inventory.wants(&key) {
        add(
            cx,
            record,
            Retained { key, api_version, uid, left_by: Some(deleted.clone()) },
            &format!("it holds the data of {deleted}"),
        );
    }
}

fn add(cx: &Context<'_>, record: &mut Record, retained: Retained, why: &str) {
    if let Some(known) = record.retained.iter_mut().find(|known| known.key == retained.key) {
        *known = retained;
    } else {
        cx.event(
            Reason::Kept,
            format!("{} is no longer wanted, but stays because {why}; it is retained", retained.key),
        );
        record.retained.push(retained);
    }
}

/// For a record that has been lost: takes what is retained from the status, which has no UIDs.
pub fn recover(record: &mut StoredRecord, reported: &[Resource]) {
    let retained = |Resource { api_version, kind, namespace, name }: &Resource| Retained {
        key: ObjectKey::new(kinds::group_of(api_version), kind, namespace, name),
        api_version: api_version.clone(),
        uid: String::new(),
        left_by: None,
    };
    if !record.exists() {
        record.retained = reported.iter().map(retained).collect();
    }
}

/// Watches what is retained, and forgets what has been deleted, taken back or taken by another owner.
pub async fn refresh(cx: &Context<'_>, record: &mut Record) -> Result<()> {
    let Record { retained, inventory, is_disowned, .. } = record;
    let is_applied = |key: &ObjectKey| inventory.get(key).is_some_and(|entry| entry.wanted && entry.uid.is_some());
    retained.retain(|one| *is_disowned || !(is_applied(&one.key) || one.left_by.as_ref().is_some_and(is_applied)));
    let stays = in_parallel(retained.iter().map(|one| stays(cx, one)).collect()).await;
    let mut stays = stays.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
    retained.retain(|_| stays.next().unwrap_or(true));
    Ok(())
}

async fn stays(cx: &Context<'_>, Retained { key, api_version, uid, .. }: &Retained) -> Result<bool> {
    let discovery = cx.discovery.last();
    let kind = match discovery.locate(key, api_version) {
        Ok(Some(kind)) => kind,
        // While its API is down, there is no telling.
        located => return Ok(located.is_err()),
    };
    cx.tracker.track(Role::Object, key);
    let live = cx.admin.get_metadata(kind, key).await?;
    cx.tracker.observed(Role::Object, key, live.as_ref());
    Ok(live.is_some_and(|live| {
        (uid.is_empty() || live.uid() == uid) && live.label(OWNER).is_none_or(|id| id == cx.identity.id)
    }))
}
