//! Reserves the memory that a reconcile needs for what the record holds.

use becket_apply::{Context, Result};
use becket_store::{ReleaseRecord, Rendering};
use serde_json::Value;

/// How much more than its text a rendering is taken to need, where there is no better estimate.
const TEXT_FACTOR: usize = 10;
/// Even a small B-tree takes this much.
const MAP_BYTES: usize = 640;

/// Call this as soon as the record is read, and drop the record if it fails.
pub(crate) fn reserve_for_record(cx: &Context<'_>, release: &ReleaseRecord) -> Result<()> {
    let revisions = release.deployed.iter().chain(release.operation.iter().map(|operation| &operation.revision));
    let bytes = revisions.map(|revision| of_rendering(&revision.rendering)).fold(0, usize::saturating_add);
    // What is deployed can be repaired, upgraded and uninstalled even if the budget has been lowered since.
    cx.limits.reserve(bytes.min(cx.limits.memory().account().most_for_revision()))
}

fn of_rendering(Rendering { footprint, manifest, hooks, crds, .. }: &Rendering) -> usize {
    let texts = hooks.iter().map(|hook| &hook.manifest).chain([manifest]).filter(|_| footprint.is_none());
    footprint.unwrap_or_default().saturating_add(texts.chain(crds).map(String::len).sum::<usize>() * TEXT_FACTOR)
}

/// As `reserve_for_record`, for a chart's `crds/`, which are parsed and will be in the record.
pub(crate) fn reserve_for_crds(cx: &Context<'_>, files: &[String], parsed: usize) -> Result<()> {
    cx.limits.reserve(parsed.max(files.iter().map(String::len).sum::<usize>() * TEXT_FACTOR))
}

/// About the memory that a value takes.
pub(crate) fn parsed_bytes(value: &Value) -> usize {
    let inner = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(parsed_bytes).sum(),
        Value::Object(map) => MAP_BYTES + map.iter().map(|(key, value)| key.len() + parsed_bytes(value)).sum::<usize>(),
        _ => 0,
    };
    size_of::<Value>() + inner
}
