//! What becomes of a file's objects when the file is skipped, disabled or gone.

use std::path::{Path, PathBuf};

use becket_api::{Addon, Reason};
use becket_apply::{NotReady, Outcome, Result, Retry, Step, done, max_prune, observe_unwanted, record};
use becket_cluster::gate::{self, Approval};
use becket_cluster::{Kind, MetadataExt};
use becket_directory::Absence;
use becket_plan::Claim;
use becket_store::StoredRecord;

use super::context::{AddonContext, AddonMemory};
use super::prune::{delete_unwanted, directory_changed, wait_for_permit};
use super::server_repair::read_server;
use super::sync::repair_last_known;
use crate::k3s_server::ServerFile;

pub(super) async fn skip(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    has_addon: bool,
) -> Result<Outcome> {
    memory.k3s.clear();
    disown(cx, record, memory).await?;
    let message = "a .skip file names this file, so its objects are left alone";
    Ok(if has_addon { NotReady::new(Reason::FileSkipped, message, Retry::OnChange).into() } else { Outcome::Gone })
}

/// For a file that is disabled or gone.
pub(super) async fn finalize(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    addon: Option<&Addon>,
) -> Result<Outcome> {
    let is_disabled = cx.file.is_some();
    let source = record.file.as_ref().map(|file| file.source.clone());
    let source = source.or_else(|| Some(addon?.spec().unwrap_or_default().source)).map(PathBuf::from);
    let Some(source) = source.filter(|source| is_disabled || !cx.may_be_anothers(source)) else {
        return Ok(Outcome::Gone);
    };
    // Deleting the Addon of a file that is gone is how a user says that the objects are no longer becket's.
    if addon.is_none() && !is_disabled {
        record::delete(cx, record).await?;
        return Ok(Outcome::Gone);
    }
    let absence = if is_disabled { Some(Absence::Removed) } else { cx.controller.files.absence(&source) };
    let server = read_server(cx, &source, record.file.as_ref().map(|file| file.checksum.as_str())).await?;
    // k3s has disabled the file, or another server has other content for it. Either way the objects are not becket's.
    if server == ServerFile::NotApplied && !is_disabled {
        return remove_addon(cx, record, addon).await;
    }
    if absence == Some(Absence::Unknown) {
        let (files, trees) = (&cx.controller.files, cx.controller.files.reader.trees());
        let message = match if files.covers(&source) { trees.locate(&source).err() } else { trees.first_missing() } {
            None => "the file's directory is missing or unreadable, so nothing is pruned".to_owned(),
            Some(cause) => format!("the file's source is not fetched, so nothing is pruned: {cause}"),
        };
        let why = NotReady::new(Reason::DirectoryUnavailable, message, Retry::OnChange);
        if server == ServerFile::Applied {
            return Ok(why.into());
        }
        return Ok(repair_last_known(cx, record, memory, addon, why).await);
    }
    if !record.is_disowned {
        memory.k3s.forget_expired();
        disown(cx, record, memory).await?;
    }
    // k3s leaves the objects of a file that is removed, and other servers may still have the file.
    let may_prune = cx.controller.settings.prune && server == ServerFile::BecketsOwn;
    let left_behind = left_behind(absence, may_prune);
    let prunes_all = absence == Some(Absence::Removed) && (is_disabled || may_prune);
    if !prunes_all {
        done!(memory.grace.wait_for_grace(cx.rules.grace, left_behind.reason, &left_behind.message));
        memory.k3s.confirm(cx, &source).await?;
    }
    if prunes_all || !memory.k3s.keys().is_empty() {
        done!(prune(cx, record, memory, &source, prunes_all).await?);
    }
    forget_what_others_have(cx, record).await?;
    if !record.inventory.is_empty() {
        return Ok(left_behind.into());
    }
    remove_addon(cx, record, addon).await
}

async fn remove_addon(cx: &AddonContext<'_>, record: &mut StoredRecord, addon: Option<&Addon>) -> Result<Outcome> {
    record::delete(cx, record).await?;
    if let Some(addon) = addon {
        let (kind, key) = (Kind::of::<Addon>(), cx.owner.key());
        gate::delete(cx.admin, Approval::housekeeping(&kind, &key, addon.metadata.uid())?).await?;
    }
    Ok(Outcome::Gone)
}

/// Prunes all objects, or else only those that becket put back while k3s was removing them.
async fn prune(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    source: &Path,
    all: bool,
) -> Result<Step> {
    let put_back = memory.k3s.keys();
    let keys: Vec<_> =
        record.inventory.iter().map(|(key, _)| key).filter(|key| all || put_back.contains(key)).collect();
    max_prune::announce(cx, &keys).await?;
    let permit = done!(
        wait_for_permit(cx, &mut memory.grace, "the file's objects will be pruned after the grace period").await?
    );
    if all && cx.file.is_none() && cx.controller.files.absence(source) != Some(Absence::Removed) {
        return Ok(directory_changed().into());
    }
    record.inventory.want(&[]);
    let pruned = delete_unwanted(cx, record, permit, |key| all || put_back.contains(key)).await;
    record::save(cx, record).await?;
    done!(pruned?);
    memory.k3s.clear();
    Ok(Step::DONE)
}

/// Lets other owners take the objects.
async fn disown(cx: &AddonContext<'_>, record: &mut StoredRecord, memory: &mut AddonMemory) -> Result<()> {
    if record.exists() && !record.is_disowned {
        record.disown();
        memory.grace.restart();
        record::save(cx, record).await?;
    }
    Ok(())
}

/// Takes out of the inventory the objects that are gone or have passed to another owner.
async fn forget_what_others_have(cx: &AddonContext<'_>, record: &mut StoredRecord) -> Result<()> {
    let keys: Vec<_> = record.inventory.iter().map(|(key, _)| key.clone()).collect();
    if keys.is_empty() {
        return Ok(());
    }
    for (key, observed) in observe_unwanted(cx, &record.inventory, &keys).await?.live {
        if observed.object.is_none() || observed.claim != Claim::Mine {
            record.inventory.forget(&key);
        }
    }
    record::save(cx, record).await
}

fn left_behind(absence: Option<Absence>, may_prune: bool) -> NotReady {
    let (reason, cause) = match absence {
        None => (Reason::FileGone, "the file is in none of the --manifests directories"),
        Some(Absence::DirectoryEmpty) if may_prune => {
            (Reason::DirectoryUnavailable, "the file is gone, but its directory is empty and may not be mounted")
        }
        Some(Absence::Ignored) => (Reason::FileGone, "a .becketignore names the file"),
        Some(_) => (Reason::FileGone, "the file is gone"),
    };
    NotReady::new(reason, format!("{cause}; its objects stay, and are no longer repaired"), Retry::OnChange)
}
