//! Reaching files and folders, within kustomize's load restrictions.

use std::path::{Component, Path, PathBuf};

use crate::budget::{Budget, MAX_NESTING};

/// The file system, as far as a build needs one. An `Err` is a cause, to which the build adds the place.
pub trait Files {
    fn is_folder(&mut self, path: &Path) -> bool;
    fn exists(&mut self, path: &Path) -> bool;
    /// The absolute path, with links resolved. A build asks for it before it reads a file or enters a folder.
    fn real_path(&mut self, path: &Path) -> Result<PathBuf, String>;
    fn read(&mut self, path: &Path) -> Result<Vec<u8>, String>;
}

/// A kustomization's folder.
pub struct Root<'a> {
    /// As the caller would spell it.
    pub path: PathBuf,
    real: PathBuf,
    included_by: Option<&'a Root<'a>>,
}

pub struct File {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

pub struct Loader<'a> {
    pub files: &'a mut dyn Files,
    pub budget: &'a Budget,
}

impl Loader<'_> {
    pub fn top(&mut self, folder: &Path) -> Result<Root<'static>, String> {
        Ok(Root { path: folder.to_owned(), real: self.files.real_path(folder)?, included_by: None })
    }

    /// Where an entry of a kustomization leads.
    pub fn locate(&mut self, root: &Root, entry: &str) -> Result<PathBuf, String> {
        if is_remote(entry) {
            // A URL may hold a password, so it is not repeated.
            return Err("remote files and bases are not supported: keep a copy beside the kustomization".to_owned());
        }
        if entry.is_empty() {
            return Err("the path is empty".to_owned());
        }
        let path = clean(&root.path.join(entry));
        if root.path == root.real || !entry.contains("..") {
            return Ok(path);
        }
        // kustomize climbs from where the folder really is, which differs if it was reached through a link.
        let climbed = clean(&root.real.join(entry));
        Ok(if self.files.real_path(&path).ok() == self.files.real_path(&climbed).ok() { path } else { climbed })
    }

    pub fn read(&mut self, root: &Root, entry: &str) -> Result<File, String> {
        let path = self.locate(root, entry)?;
        if !self.files.exists(&path) {
            // An entry with a space in it is most likely a patch, which may hold a secret value.
            return Err(format!("{} does not exist", if entry.contains(' ') { "the file" } else { entry }));
        }
        let real = self.files.real_path(&path).map_err(|cause| format!("{entry}: {cause}"))?;
        if self.files.is_folder(&path) {
            return Err(format!("{entry} is a folder, not a file"));
        }
        if !real.starts_with(&root.real) {
            return Err(format!("{entry} is not in or below the kustomization's folder"));
        }
        self.budget.files.spend(1)?;
        let bytes = self.files.read(&path).map_err(|cause| format!("{entry}: {cause}"))?;
        self.budget.bytes_read.spend(bytes.len())?;
        Ok(File { path, bytes })
    }

    pub fn enter<'a>(&mut self, root: &'a Root, entry: &str) -> Result<Root<'a>, String> {
        let path = self.locate(root, entry)?;
        if Path::new(entry).is_absolute() {
            return Err(format!("{entry}: a folder's path must be relative"));
        }
        if !self.files.is_folder(&path) {
            return Err(format!("{entry} is not a folder"));
        }
        let real = self.files.real_path(&path).map_err(|cause| format!("{entry}: {cause}"))?;
        let chain = || std::iter::successors(Some(root), |root| root.included_by);
        if let Some(visited) = chain().find(|visited| visited.real.starts_with(&real)) {
            return Err(format!("{entry} makes a cycle, as it is or holds {}", visited.path.display()));
        }
        if chain().count() >= MAX_NESTING {
            return Err(format!("kustomizations include one another more than {MAX_NESTING} deep"));
        }
        Ok(Root { path, real, included_by: Some(root) })
    }
}

/// Whether kustomize would take the entry for a URL or a Git repository.
fn is_remote(entry: &str) -> bool {
    let entry = entry.to_ascii_lowercase();
    let is_user = |user: &str| {
        user.starts_with(|c: char| c.is_ascii_alphabetic())
            && user.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    entry.contains("://")
        || ["git::", "github.com/", "github.com:", "http:", "https:"].iter().any(|start| entry.starts_with(start))
        || entry.split_once('@').is_some_and(|(user, rest)| is_user(user) && rest.contains([':', '/']))
}

/// Drops `.` and resolves `..` by the text alone, as Go's `filepath.Clean` does.
fn clean(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { PathBuf::from(".") } else { parts.into_iter().collect() }
}
