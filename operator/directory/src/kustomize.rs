//! Which files belong to a kustomization. They are its input, and applied raw they would be the wrong objects.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::error::shown;
use crate::rules;

/// Each kustomization file, by its folder.
pub(crate) struct Kustomizations(HashMap<PathBuf, PathBuf>);

impl Kustomizations {
    pub fn among<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Self {
        let files = files.filter(|file| rules::is_kustomization(file));
        Self(files.filter_map(|file| Some((file.parent()?.to_owned(), file.clone()))).collect())
    }

    /// The outermost one in a folder above `file`. That may be `file` itself.
    pub fn above(&self, file: &Path) -> Option<&Path> {
        if self.0.is_empty() {
            return None;
        }
        file.ancestors().filter_map(|folder| self.0.get(folder)).last().map(PathBuf::as_path)
    }
}

/// Why no file in the folder of `kustomization` is applied.
pub(crate) fn refusal(kustomization: &Path) -> String {
    format!(
        "becket does not build the kustomization {}, so nothing in its folder is applied or pruned; put the output \
         of `kustomize build` in place of the folder",
        shown(kustomization)
    )
}
