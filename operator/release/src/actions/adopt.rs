//! Taking on a release that becket has no record of, as it stands.
//!
//! A new render would change generated passwords, and helm 3 renders some charts differently. So the stored manifest
//! becomes the record's. Anyone who may edit the namespace could have forged it, so it must first be shown to be harmless.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use becket_api::Reason;
use becket_api::names::{DRIFT_ABSENT, DRIFT_IGNORE, DRIFT_MODE, OWNER, REVISION};
use becket_apply::manifest::check_annotations;
use becket_apply::{ApplySet, Context, Role, observe_wanted, plan_writes};
use becket_cluster::{Mode, metadata_of};
use becket_plan::json::{self, is_terminating, text};
use becket_plan::{Action, Claim, Inventory, Object, ObjectKey, differences};
use becket_store::status::DEPLOYED;
use becket_store::{Record, Rendering, Revision};
use serde_json::{Value, json};

use super::deploy::NewRevision;
use crate::context::ReleaseContext;
use crate::desired::NewInput;
use crate::error::{Error, Result};
use crate::objects::{self, is_writable_by_namespace};
use crate::render::parse;
use crate::storage::{HelmStorage, same_values};

/// Adopts the release if it has the chart, the values and the objects of `rendered`. Returns whether it did.
pub(crate) async fn adopt(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    input: &NewInput,
    NewRevision { revision: rendered, objects: rendered_objects, .. }: &NewRevision,
) -> Result<bool> {
    let (cx, location) = (&cx.for_revision(rendered), &rendered.location);
    let newest = storage.history(cx, location).newest().filter(|newest| newest.status() == DEPLOYED);
    let Some((number, found)) = newest.map(|newest| newest.number).zip(input.found.as_ref()) else { return Ok(false) };
    let manifest = found.get::<String>("manifest");
    // helm knows nothing of these options, so with them its manifest must be exactly becket's.
    let has_options = !cx.spec.options.patches.is_empty() || rendered.rendering.upgrades_crds;
    if (has_options && manifest != rendered.rendering.manifest)
        || !same_values(&found.get("config"), &rendered.rendering.config)
        || !input.chart.chart.matches_release_json(&found.get("chart"))
        || parse(&manifest).is_err()
    {
        return Ok(false);
    }
    let rendering =
        Rendering { manifest, as_revision: number, as_upgrade: number > 1, ..Rendering::clone(&rendered.rendering) };
    let description = text(&found.get::<Value>("info"), "/description").to_owned();
    let revision = Revision {
        number,
        description,
        cause: "adopted as it stood".into(),
        rendering: Arc::new(rendering),
        ..rendered.clone()
    };
    let stored = objects::of_revision(cx, &record.inventory, &revision).await?;
    let keys = |objects: &[Object]| objects.iter().map(|object| object.key.clone()).collect::<BTreeSet<_>>();
    if keys(&stored) != keys(rendered_objects) || stored.iter().any(|object| check_annotations(object).is_err()) {
        return Ok(false);
    }
    let Some(live) =
        live_if_unchanged(cx, &record.inventory, &stored, rendered_objects, &location.id.namespace).await?
    else {
        return Ok(false);
    };

    objects::want(&mut record.inventory, &stored, &revision);
    for object in &stored {
        match live.get(&object.key) {
            Some(live) => label(cx, &mut record.inventory, object, live)
                .await
                .map_err(|error| Error::about(&object.key, error))?,
            None => record.inventory.also_want(object).applied = Some(object.fingerprint),
        }
    }
    let (key, labels) = (location.key(number), json!({OWNER: cx.identity.id, REVISION: number.to_string()}));
    cx.tracker.track(Role::Object, &key);
    let written = cx.client.merge(&location.kind(), &key, &json!({"metadata": {"labels": labels}}), Mode::OWN).await?;
    cx.tracker.observed(Role::Object, &key, Some(&metadata_of(&written)));
    cx.event(Reason::Adopted, format!("{revision} is adopted as it stands"));
    record.release.deployed = Some(revision);
    Ok(true)
}

/// The live objects, if applying the stored ones would change none of them. An object may be missing only if the stored
/// one is what becket would create anyway.
async fn live_if_unchanged(
    cx: &Context<'_>,
    inventory: &Inventory,
    stored: &[Object],
    rendered: &[Object],
    namespace: &str,
) -> Result<Option<HashMap<ObjectKey, Value>>> {
    let observed = observe_wanted(cx, inventory, &stored.iter().collect::<Vec<_>>()).await?.complete()?.live;
    let mut actions = plan_writes(cx, inventory, ApplySet { objects: stored, ..ApplySet::default() }, &observed);
    let rendered: HashMap<_, _> = rendered.iter().map(|object| (&object.key, &object.body)).collect();
    let mut all = HashMap::new();
    for object in stored {
        let (key, rendered) = (&object.key, rendered.get(&object.key).copied().unwrap_or(&Value::Null));
        let Some(observed) = observed.get(key) else { continue };
        let (live, body) = match (&observed.object, actions.remove(key)) {
            (None, _) if object.body == *rendered => continue,
            (Some(live), Some(Action::Update(write)))
                if !is_terminating(live) && !matches!(observed.claim, Claim::Other(_)) =>
            {
                (live, write.body)
            }
            _ => return Ok(None),
        };
        if may_hide_forgery(object, rendered, &body, live) {
            return Ok(None);
        }
        let kind = cx.kind_of(object).await?;
        let is_unchanged = match cx.client.apply(&kind, key, &body, Mode::manager("helm").dry_run()).await {
            Ok(applied) => comparable(&applied) == comparable(live),
            Err(error) if error.is_transient() => return Err(Error::about(key, error)),
            // Server-side apply refuses some of what helm 3 installs.
            Err(_) => is_writable_by_namespace(key, namespace) && differences(key, &comparable(&body), live).is_empty(),
        };
        if !is_unchanged {
            return Ok(None);
        }
        all.insert(key.clone(), live.clone());
    }
    Ok(Some(all))
}

/// Whether the stored object differs from the rendered one in a way that a dry run of `body` would not show.
fn may_hide_forgery(Object { key, body: stored, .. }: &Object, rendered: &Value, body: &Value, live: &Value) -> bool {
    // `body` has the live values of ignored fields, so the dry run says nothing of the stored ones.
    let is_untested = |pointer: &str| stored.pointer(pointer) != rendered.pointer(pointer);
    // A field that only the stored object lacks, such as `resourceNames`, would be lost when it is next created.
    let is_omitted = |pointer: &str| {
        stored.pointer(pointer).is_none()
            && live.pointer(pointer).is_some_and(|value| Some(value) == rendered.pointer(pointer))
    };
    differences(key, stored, body).iter().any(|difference| is_untested(&difference.pointer))
        || drift_annotations(stored) != drift_annotations(rendered)
        || differences(key, rendered, stored).iter().any(|difference| is_omitted(&difference.pointer))
}

/// Adds the owner label and nothing else, so that no generation moves and no pod restarts.
async fn label(
    cx: &Context<'_>,
    inventory: &mut Inventory,
    object: &Object,
    live: &Value,
) -> std::result::Result<(), becket_cluster::Error> {
    let (key, kind) = (&object.key, cx.kind_of(object).await?);
    let writer = cx.writer(&kind, key);
    let patch = json!({"metadata": {"uid": json::uid(live), "labels": {OWNER: cx.identity.id}}});
    let patched = cx.client.merge(&kind, key, &patch, writer.mode).await?;
    // This fails if the object's status has just changed. The first update then does it.
    let written = writer.merge_field_managers(patched.clone(), false).await.unwrap_or(patched);
    let mut defaults = differences(key, &object.body, live);
    defaults.retain(|difference| !difference.pointer.starts_with("/metadata"));
    inventory.record(object, &written, &defaults);
    Ok(())
}

fn drift_annotations(object: &Value) -> [Option<&str>; 3] {
    [DRIFT_MODE, DRIFT_IGNORE, DRIFT_ABSENT].map(|name| json::annotation(object, name))
}

/// The object without its status, the server's own metadata and the owner label.
fn comparable(object: &Value) -> Value {
    let mut object = object.clone();
    for pointer in ["/status", "/metadata/managedFields", "/metadata/resourceVersion", "/metadata/generation"] {
        json::remove(&mut object, pointer);
    }
    json::remove(&mut object, &json::child_pointer("/metadata/labels", OWNER));
    if object["metadata"]["labels"] == json!({}) {
        json::remove(&mut object, "/metadata/labels");
    }
    object
}
