//! The folders on disk that hold fetched trees.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const PREFIX: &str = "becket-tree.";
/// A repository may hold secrets.
const PRIVATE: u32 = 0o700;

/// Where folders are made.
#[derive(Clone)]
pub struct Store {
    path: PathBuf,
    /// Other users may write to the temporary directory, so what is found there is not used again.
    is_cache: bool,
}

/// One tree, and room for its download. It is locked while it is in use, and removed when it is dropped.
pub struct Folder {
    path: PathBuf,
    _lock: File,
    /// Leaves it on disk for the next start.
    pub is_kept: bool,
}

impl Store {
    pub fn new(cache_dir: Option<&Path>) -> Self {
        let path = cache_dir.map_or_else(std::env::temp_dir, |cache| cache.join("trees"));
        Self { path: std::path::absolute(&path).unwrap_or(path), is_cache: cache_dir.is_some() }
    }

    pub fn is_cache(&self) -> bool {
        self.is_cache
    }

    pub(crate) fn create(&self) -> io::Result<Folder> {
        DirBuilder::new().recursive(true).mode(PRIVATE).create(&self.path)?;
        let mut builder = tempfile::Builder::new();
        let path = builder.prefix(PREFIX).permissions(Permissions::from_mode(PRIVATE)).tempdir_in(&self.path)?.keep();
        let folder = Folder::lock(path)?;
        fs::create_dir(folder.files())?;
        fs::create_dir(folder.downloads())?;
        Ok(folder)
    }

    /// The folders that earlier processes have left in the cache, with their checksums. Others are removed.
    pub fn leftovers(&self) -> Vec<(String, Folder)> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let ours = entries.filter(|entry| {
            entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
        });
        // An empty one may be new, and about to be locked.
        let filled =
            ours.map(|entry| entry.path()).filter(|path| path.read_dir().is_ok_and(|mut all| all.next().is_some()));
        let unused = filled.filter_map(|path| Folder::lock(path).ok()).filter(|_| self.is_cache);
        unused.filter_map(|folder| Some((checksum(&folder.files()).ok()?, folder))).collect()
    }
}

impl Folder {
    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        Ok(Self { path, _lock: lock, is_kept: false })
    }

    /// The top of the tree.
    pub fn files(&self) -> PathBuf {
        self.path.join("files")
    }

    pub(crate) fn downloads(&self) -> PathBuf {
        self.path.join("downloads")
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !self.is_kept {
            // Whoever still reads the tree then fails, and does not take a part of it for the whole.
            let _ = fs::rename(self.files(), self.path.join("removed"));
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

/// Covers the names, content and links of all that is at or below a path.
pub fn checksum(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        let (kind, content) = match entry.file_type() {
            kind if kind.is_file() => ("file", fs::read(entry.path())?),
            kind if kind.is_symlink() => ("link", entry.path().read_link()?.as_os_str().as_bytes().to_vec()),
            _ => ("folder", Vec::new()),
        };
        hash.update(entry.path().strip_prefix(path).unwrap_or(entry.path()).as_os_str().as_bytes());
        hash.update(format!("\0{kind} {}\0", content.len()));
        hash.update(content);
    }
    Ok(HEXLOWER.encode(&hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_nobody_uses_is_left_over() {
        let cache = tempfile::tempdir().unwrap();
        let store = Store::new(Some(cache.path()));
        let (in_use, mut kept) = (store.create().unwrap(), store.create().unwrap());
        fs::write(kept.files().join("a"), "b").unwrap();
        let expected = checksum(&kept.files()).unwrap();
        kept.is_kept = true;
        drop(kept);
        assert_ne!(expected, checksum(&in_use.files()).unwrap());
        assert_eq!(store.leftovers().into_iter().map(|(checksum, _)| checksum).collect::<Vec<_>>(), [expected]);
        assert_eq!(store.path.read_dir().unwrap().count(), 1);
        assert!(in_use.files().exists());
    }
}
