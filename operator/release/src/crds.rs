//! A chart's `crds/`. As in Helm, they are created if they are missing, and otherwise left alone.

use std::time::Duration;

use becket_api::{DriftMode, Reason};
use becket_apply::manifest::{defines, resolve};
use becket_apply::{Context, NotReady, Retry, Role, Step, done, in_parallel};
use becket_cluster::{Client, Kind, MetadataExt};
use becket_plan::json::{items, text};
use becket_plan::{Inventory, Object, kinds};
use becket_store::Record;
use becket_store::clock::now;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::objects::parse_all;

/// How long one reconcile waits for a new CRD to be served.
const BRIEF_WAIT: Duration = Duration::from_secs(5);
/// How long later reconciles go on waiting. A CRD that is not served by then may never be.
const ESTABLISHMENT_SECONDS: i64 = 60;

/// Creates those that are missing, and waits until their kinds are served. Returns the ones that it created.
pub(crate) async fn create_missing(
    cx: &ReleaseContext<'_>,
    inventory: &Inventory,
    bodies: Vec<Value>,
) -> Result<Step<Vec<Object>>> {
    let (mut created, mut young) = (Vec::new(), Vec::new());
    for object in resolve(cx, inventory, bodies, &cx.spec.location.id.namespace, None).await? {
        let (key, kind) = (&object.key, cx.kind_of(&object).await?);
        let is_unserved =
            || defines(&object.body).is_some_and(|(group, kind)| cx.discovery.last().preferred(group, kind).is_none());
        // Any account may learn that a CRD exists, from discovery. Other objects under `crds/` are read with its rights.
        let client: &Client = if kinds::is_crd(key) { cx.admin } else { &cx.client };
        match client.get_metadata(&kind, key).await.map_err(|error| Error::about(key, error))? {
            Some(live) if live.is_terminating() => {
                return Ok(NotReady::new(Reason::Terminating, format!("{key} is being deleted"), Retry::Backoff).into());
            }
            Some(live) if live.created_at().is_some_and(|at| now() - at < ESTABLISHMENT_SECONDS) && is_unserved() => {
                young.push(object)
            }
            Some(_) => {}
            None => {
                cx.writer(&kind, key).create(&object.body).await.map_err(|error| Error::about(key, error))?;
                created.push(object);
            }
        }
    }
    for object in created.iter().chain(&young) {
        wait_until_served(cx, object).await?;
    }
    Ok(Step::Done(created))
}

/// If the object is a CRD, waits a moment for its kind. The error is `KindMissing`, which is retried once it is served.
pub(crate) async fn wait_until_served(cx: &Context<'_>, Object { key, body, .. }: &Object) -> Result<()> {
    for version in items(body, "/spec/versions") {
        if kinds::is_crd(key) && version["served"] == true {
            let api_version = format!("{}/{}", text(body, "/spec/group"), text(version, "/name"));
            cx.discovery.served(&api_version, text(body, "/spec/names/kind"), BRIEF_WAIT).await?;
        }
    }
    Ok(())
}

/// Watches the latest revision's CRDs, and creates those again that were deleted. Returns whether any was missing.
pub(crate) async fn restore(cx: &ReleaseContext<'_>, record: &Record) -> Result<Step<bool>> {
    let is_repaired = !matches!(
        cx.spec.options.drift.as_ref().and_then(|drift| drift.mode),
        Some(DriftMode::Off | DriftMode::Report)
    );
    let rendering = record.release.latest().map(|revision| &revision.rendering);
    // With `crds: upgrade` they are among the release's objects, and are repaired as those are.
    let Some(rendering) = rendering.filter(|one| is_repaired && !one.crds.is_empty() && !one.upgrades_crds) else {
        return Ok(Step::Done(false));
    };
    let found = in_parallel(rendering.crd_names.iter().map(|name| watch_crd(cx, name)).collect()).await;
    if !found.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
        return Ok(Step::Done(false));
    }
    for object in done!(create_missing(cx, &record.inventory, parse_all(&rendering.crds)?).await?) {
        cx.event(Reason::Repaired, format!("{} was deleted, and is created again", object.key));
    }
    Ok(Step::Done(true))
}

/// Returns whether it exists. It is watched as an input, as it carries no owner label.
async fn watch_crd(cx: &Context<'_>, name: &str) -> Result<bool> {
    let kind = Kind::of::<CustomResourceDefinition>();
    let key = kind.key("", name);
    cx.tracker.track(Role::Input, &key);
    let live = cx.admin.get_metadata(&kind, &key).await?;
    cx.tracker.observed(Role::Input, &key, live.as_ref());
    Ok(live.is_some())
}

/// Refuses a change that would put a CRD's stored resources out of reach, before any other object is touched.
pub(crate) fn refuse_stranding(crd: &Object, live: &Value) -> Result<()> {
    let has = |stored: &&Value| items(&crd.body, "/spec/versions").iter().any(|version| version["name"] == **stored);
    let is_served = |crd| items(crd, "/spec/versions").iter().any(|version| version["served"] == true);
    let changes = |field: &&&str| crd.body.pointer(field) != live.pointer(field);
    let cause = if let Some(stored) = items(live, "/status/storedVersions").iter().find(|stored| !has(stored)) {
        format!(
            "that are stored in its version {stored}; migrate them, and then take that version out of status.storedVersions"
        )
    } else if let Some(field) = ["/spec/scope", "/spec/names/kind"].iter().find(changes) {
        format!("of its kind, as {field} changes")
    } else if is_served(live) && !is_served(&crd.body) {
        "of its kind, as it serves no version".into()
    } else {
        return Ok(());
    };
    Err(Error::StrandedResources { crd: Box::new(crd.key.clone()), cause })
}
