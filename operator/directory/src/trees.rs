//! Where the trees that were fetched from git or OCI lie on disk.
//!
//! A fetched file is known by its URL, such as `git+https://host/repo//apps/web.yaml`. That stays the same from commit
//! to commit, while the folder that holds the file does not.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    /// How the paths of its files begin, such as `git+https://host/repo//`.
    pub top: PathBuf,
    /// The folder that holds it, or why there is none.
    pub folder: Result<PathBuf, String>,
    /// The commit or digest.
    pub revision: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trees(pub Vec<Tree>);

impl Trees {
    /// `None` for a local path.
    pub fn of(&self, path: &Path) -> Option<&Tree> {
        self.0.iter().filter(|tree| path.starts_with(&tree.top)).max_by_key(|tree| tree.top.as_os_str().len())
    }

    /// Where to read the path. The error says why its tree is not there.
    pub fn locate(&self, path: &Path) -> Result<PathBuf, String> {
        let Some(Tree { top, folder, .. }) = self.of(path) else { return Ok(path.to_owned()) };
        Ok(folder.clone()?.join(path.strip_prefix(top).unwrap_or(path)))
    }

    /// Why the first tree that has no files has none.
    pub fn first_missing(&self) -> Option<String> {
        self.0.iter().find_map(|tree| tree.folder.clone().err())
    }

    /// The message, with each tree's URL in place of its folder, whose name means nothing to a user.
    pub fn with_urls(&self, message: &str) -> String {
        let folders = self.0.iter().filter_map(|tree| Some((tree.folder.as_ref().ok()?, &tree.top)));
        folders.fold(message.to_owned(), |message, (folder, top)| {
            message.replace(&format!("{}/", folder.display()), &top.to_string_lossy())
        })
    }

    /// The folder that no relative path from this manifests directory may leave. That is the top of its tree, or of
    /// the git checkout that it is in, so that a checkout is read as its URL would be.
    pub fn top_of<'a>(&'a self, root: &'a Path) -> &'a Path {
        let of_checkout = || root.ancestors().find(|folder| folder.join(".git").exists());
        self.of(root).map(|tree| tree.top.as_path()).or_else(of_checkout).unwrap_or(root)
    }
}

/// Changes when anything in the folder does.
pub(crate) fn stamp(folder: &Path) -> u64 {
    let of_entry = |entry: walkdir::Result<walkdir::DirEntry>| {
        let mut hasher = DefaultHasher::new();
        let metadata = entry.and_then(|entry| entry.metadata()).ok();
        metadata.map(|one| (one.ino(), one.len(), one.ctime(), one.ctime_nsec())).hash(&mut hasher);
        hasher.finish()
    };
    WalkDir::new(folder).into_iter().map(of_entry).fold(0, u64::wrapping_add)
}
