//! The files that a k3s or RKE2 server applies itself. For those the server decides what is wanted.

use std::path::Path;

use becket_api::names::SYSTEM_NAMESPACE;
use becket_apply::Result;
use becket_cluster::Kind;
use becket_directory::{File, State, applied_by_k3s, is_behind_link};
use becket_plan::json::text;
use becket_plan::{ObjectKey, Owner};
use becket_store::read_record;
use serde_json::Value;

use crate::controller::Controller;

/// What k3s's own Addon says of one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ServerFile {
    /// No server reads it.
    BecketsOwn,
    /// The server has applied exactly this content.
    Applied,
    /// The server has not got to it yet or has disabled it, or another server has applied another version.
    NotApplied,
}

/// The kind and key of k3s's Addon for this file, if a server reads the file and the cluster is k3s's.
pub(crate) fn addon_of(controller: &Controller, path: &Path) -> Option<(Kind, ObjectKey)> {
    let kind =
        controller.discovery.last().preferred("k3s.cattle.io", "Addon").filter(|_| applied_by_k3s(path))?.clone();
    let name = path.file_name()?.to_string_lossy().split('.').next()?.to_owned();
    Some((kind.clone(), kind.key(SYSTEM_NAMESPACE, &name)))
}

/// `addon` is k3s's, and `checksum` that of the content, if it is known.
pub(crate) async fn judge(
    controller: &Controller,
    owner: &Owner,
    path: &Path,
    checksum: Option<&str>,
    addon: Option<&Value>,
) -> Result<ServerFile> {
    Ok(match addon {
        Some(addon) if Some(text(addon, "/spec/checksum")) == checksum => ServerFile::Applied,
        // Which links k3s follows depends on its version, so only its marks show that it has followed this one.
        None if is_behind_link(path) => match read_record(&controller.client, &owner.id()).await? {
            Some(record) if !record.k3s_marks.is_empty() => ServerFile::NotApplied,
            _ => ServerFile::BecketsOwn,
        },
        _ => ServerFile::NotApplied,
    })
}

pub(crate) fn checksum_of(file: &File) -> Option<&str> {
    if let State::Present { checksum } = &file.state { Some(checksum) } else { None }
}

pub(crate) async fn read(controller: &Controller, file: &File) -> Result<ServerFile> {
    let Some((kind, key)) = addon_of(controller, &file.path) else { return Ok(ServerFile::BecketsOwn) };
    let addon = controller.client.get(&kind, &key).await?;
    judge(controller, &Owner::addon(&file.name), &file.path, checksum_of(file), addon.as_ref()).await
}
