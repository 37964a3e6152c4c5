//! What becomes of a file's objects when the file is skipped, disabled or gone.

use std::path::{Path, PathBuf};

use becket_api::Reason;
use becket_directory::Absence;
use becket_plan::Claim;
use becket_plan::json::{text, uid};

use super::{Addon, may_be_anothers};
use crate::context::kind_of;
use crate::pass::Verdict;
use crate::setback::{Result, Retry, Setback};

impl Addon<'_, '_> {
    pub(super) async fn skip(&mut self) -> Result<Verdict> {
        self.keeper.pass.memory.recreated.clear();
        self.release().await?;
        if self.keeper.pass.resource.is_none() {
            return Ok(Verdict::Gone);
        }
        Err(Setback::new(Reason::FileSkipped, "a .skip file names it, so its objects are left alone")
            .retry(Retry::OnChange))
    }

    pub(super) async fn depart(&mut self) -> Result<Verdict> {
        let (context, is_disabled) = (self.keeper.context.clone(), self.file.is_some());
        let named = self.keeper.pass.resource.as_ref().map(|addon| text(addon, "/spec/source"));
        let source = self.keeper.record.file.as_ref().map(|state| state.source.as_str()).or(named);
        let Some(source) = source.map(PathBuf::from).filter(|source| is_disabled || !may_be_anothers(&context, source))
        else {
            return Ok(Verdict::Gone);
        };
        // Deleting the Addon of a file that is gone is how a user says that the objects are no longer becket's.
        if named.is_none() && !is_disabled {
            self.keeper.delete_record().await?;
            return Ok(Verdict::Gone);
        }
        let absence = if is_disabled { Some(Absence::Removed) } else { context.files.absence(&source) };
        if absence == Some(Absence::Unknown) {
            let message = "its directory is missing or unreadable, so nothing is pruned";
            return self.keep(Err(Setback::new(Reason::DirectoryUnavailable, message).retry(Retry::OnChange))).await;
        }
        if !self.keeper.record.released {
            self.sort_out_recreated(&source).await?;
            self.release().await?;
        }
        let gone = left_behind(absence, context.settings.prune);
        let prunes = absence == Some(Absence::Removed) && (is_disabled || context.settings.prune);
        if prunes || !self.keeper.pass.memory.recreated.is_empty() {
            self.prune_departed(&source, prunes).await?;
        } else {
            self.keeper.pass.await_grace(gone.reason, || gone.message.clone())?;
        }
        self.forget_what_others_have().await?;
        if !self.keeper.record.inventory.is_empty() {
            return Err(gone);
        }
        self.keeper.delete_record().await?;
        let pass = &mut self.keeper.pass;
        if let Some(addon) = pass.resource.take() {
            context.client.delete_uid(&kind_of(&pass.owner).at(&pass.owner.key())?, uid(&addon)).await?;
        }
        Ok(Verdict::Gone)
    }

    /// Prunes all objects, or else only those that came back while k3s was removing them.
    async fn prune_departed(&mut self, source: &Path, all: bool) -> Result<()> {
        self.await_certainty("its objects are pruned after the grace period".into()).await?;
        if all && self.file.is_none() && self.keeper.context.files.absence(source) != Some(Absence::Removed) {
            return Err(Setback::interrupted());
        }
        let recreated = self.keeper.pass.memory.recreated.clone();
        self.keeper.record.inventory.want(&[]);
        let pruned = self.remove_unwanted(|key| all || recreated.contains_key(key)).await;
        self.keeper.save().await.and(pruned)?;
        self.keeper.pass.memory.recreated.clear();
        Ok(())
    }

    /// Lets other owners have the objects.
    async fn release(&mut self) -> Result<()> {
        if self.keeper.has_record() && !self.keeper.record.released {
            self.keeper.record.release_objects();
            self.keeper.pass.memory.grace_began = None;
            self.keeper.save().await?;
        }
        Ok(())
    }

    async fn forget_what_others_have(&mut self) -> Result<()> {
        let keys: Vec<_> = self.keeper.record.inventory.iter().map(|(key, _)| key.clone()).collect();
        if keys.is_empty() {
            return Ok(());
        }
        for (key, observed) in self.keeper.survey(&keys).await?.live {
            if observed.object.is_none() || observed.claim != Claim::Mine {
                self.keeper.record.inventory.forget(&key);
            }
        }
        self.keeper.save().await
    }
}

fn left_behind(absence: Option<Absence>, would_prune: bool) -> Setback {
    let (reason, cause) = match absence {
        None => (Reason::FileGone, "the file is in none of the --manifests directories"),
        Some(Absence::DirectoryEmpty) if would_prune => {
            (Reason::DirectoryUnavailable, "the file is gone, but its directory is empty and may not be mounted")
        }
        Some(_) => (Reason::FileGone, "the file is gone"),
    };
    Setback::new(reason, format!("{cause}; its objects stay, and are no longer repaired")).retry(Retry::OnChange)
}
