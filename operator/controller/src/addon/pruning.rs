//! Deleting what has left a file, once nothing suggests that it is still wanted.

use std::collections::HashSet;
use std::path::PathBuf;

use becket_api::Reason;
use becket_plan::{ObjectKey, Spare};

use super::Addon;
use crate::report::some_of;
use crate::setback::{Result, Setback};

impl Addon<'_, '_> {
    pub(super) async fn prune(&mut self) -> Result<()> {
        let Some(leaving) = self.leaving() else { return Ok(()) };
        self.await_certainty(format!("to be pruned after the grace period: {leaving}")).await?;
        self.remove_unwanted(|_| true).await
    }

    /// The objects that have left the file and still exist, for a message.
    pub(super) fn leaving(&self) -> Option<String> {
        Some(some_of(self.keeper.record.inventory.unwanted())).filter(|leaving| !leaving.is_empty())
    }

    /// Returns once the grace period is over, other owners have had their say, and the file is still as it was.
    pub(super) async fn await_certainty(&mut self, message: String) -> Result<()> {
        let pass = &mut self.keeper.pass;
        pass.await_grace(Reason::Progressing, || message)?;
        pass.settle(None).await?;
        if pass.context.files.get(&pass.owner.name) == self.file { Ok(()) } else { Err(Setback::interrupted()) }
    }

    pub(super) async fn remove_unwanted(&mut self, select: impl Fn(&ObjectKey) -> bool) -> Result<()> {
        let keys = self.keeper.record.inventory.unwanted().filter(|key| select(key)).cloned().collect();
        let mentions = self.mentions_in_broken_files(keys).await?;
        let held: HashSet<_> = mentions.iter().map(|(key, _)| key).collect();
        self.keeper.prune_and_report(Spare::Storage, |key| select(key) && !held.contains(key)).await?;
        Setback::join(mentions.iter().map(|(key, file)| {
            let file = file.display();
            Setback::new(Reason::Conflict, format!("{key} may have moved to {file}, and stays until that is corrected"))
        }))
    }

    /// An object that moves to a file with a mistake in it has no new owner yet, and must not be deleted for that.
    async fn mentions_in_broken_files(&self, keys: Vec<ObjectKey>) -> Result<Vec<(ObjectKey, PathBuf)>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let context = &self.keeper.context;
        let broken = context.registry.others_with(&self.keeper.pass.owner, Reason::InvalidFile);
        let files: Vec<_> = broken.iter().filter_map(|owner| context.files.get(&owner.name)).collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let search = move || {
            let mut mentions = Vec::new();
            for file in files {
                let words = file.words();
                let mentioned = keys.iter().filter(|key| words.mention(&key.kind, &key.name));
                mentions.extend(mentioned.map(|key| (key.clone(), file.path.clone())));
            }
            mentions.sort();
            Ok(mentions)
        };
        context.compute(search).await
    }
}
