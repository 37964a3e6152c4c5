//! Which folders are empty. One that holds only empty folders is, as mount points and a copy just begun look like that.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// What the folders of a walk hold, by their real paths.
#[derive(Default)]
pub(crate) struct Contents {
    /// `None` for a folder that holds anything but folders.
    subfolders: HashMap<PathBuf, Option<Vec<PathBuf>>>,
}

impl Contents {
    pub fn note(&mut self, folder: PathBuf, only_subfolders: Option<Vec<PathBuf>>) {
        self.subfolders.insert(folder, only_subfolders);
    }

    /// Those that hold something, at any depth. A subfolder that was not looked into, such as a chart, is something.
    pub fn filled(&self) -> HashSet<&PathBuf> {
        let (mut parents, mut pending) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (folder, subfolders) in &self.subfolders {
            match subfolders.as_ref().filter(|all| all.iter().all(|one| self.subfolders.contains_key(one))) {
                Some(subfolders) => subfolders.iter().for_each(|one| parents.entry(one).or_default().push(folder)),
                None => pending.push(folder),
            }
        }
        let mut filled = HashSet::new();
        while let Some(folder) = pending.pop() {
            filled.insert(folder);
            pending.extend(parents.remove(folder).unwrap_or_default());
        }
        filled
    }
}
