//! Writes the files of a tree that nobody vouches for. No path or link leads out of it, and its size has limits.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use crate::error::Error;
use crate::limits::{MAX_DEPTH, MAX_ENTRIES, MAX_FILE_BYTES, MAX_TREE_BYTES, too_large, too_many_entries};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1";
/// How many names one link may lead through, those of other links included.
const MAX_LINK_STEPS: usize = 256;
const MAX_LINK_BYTES: usize = 1024;

pub(crate) struct Checkout {
    top: PathBuf,
    /// The paths that becket is to read.
    wanted: Vec<PathBuf>,
    entries: usize,
    bytes: u64,
    /// They are made last, so that nothing is written through one.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Checkout {
    pub fn new(top: PathBuf, wanted: Vec<PathBuf>) -> Self {
        Self { top, wanted, entries: 0, bytes: 0, links: BTreeMap::new() }
    }

    /// One that is there already counts again, or a tree that repeats its subtrees could go on without end.
    pub fn folder(&mut self, path: &Path) -> Result<(), Error> {
        let path = within(path)?;
        if self.top.join(&path).is_dir() { self.count() } else { self.create_folders(&path) }
    }

    fn create_folders(&mut self, path: &Path) -> Result<(), Error> {
        let mut place = self.top.clone();
        for name in path {
            place.push(name);
            if !place.is_dir() {
                self.count()?;
                fs::create_dir(&place).map_err(|error| fault(path, error))?;
            }
        }
        Ok(())
    }

    /// `read` is called only if a file of this size is within the limits.
    pub fn file(&mut self, path: &Path, size: u64, read: impl FnOnce() -> Result<Vec<u8>, Error>) -> Result<(), Error> {
        self.bytes = self.bytes.saturating_add(size);
        if size > MAX_FILE_BYTES {
            return Err(refusal(path, &format!("is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        } else if self.bytes > MAX_TREE_BYTES {
            return Err(too_large());
        }
        let content = read()?;
        if content.starts_with(LFS_POINTER) {
            return self.unusable(path, "is a Git LFS pointer, which becket does not follow");
        }
        let path = self.enter(path)?;
        let written = File::create_new(self.top.join(&path)).and_then(|mut file| file.write_all(&content));
        written.map_err(|error| fault(&path, error))
    }

    pub fn link(&mut self, path: &Path, target: &Path) -> Result<(), Error> {
        if !(1..=MAX_LINK_BYTES).contains(&target.as_os_str().len()) {
            return Err(refusal(path, "is a link whose target is empty or too long"));
        }
        let path = self.enter(path)?;
        match self.links.insert(path.clone(), target.to_owned()) {
            Some(_) => Err(fault(&path, ErrorKind::AlreadyExists.into())),
            None => Ok(()),
        }
    }

    /// For what becket cannot fetch. Among the wanted paths it refuses the tree. Elsewhere it becomes a link that leads
    /// nowhere, so that a chart which has it fails, and does not merely lack it.
    pub fn unusable(&mut self, path: &Path, cause: &str) -> Result<(), Error> {
        self.refuse_if_wanted(&within(path)?, cause)?;
        self.link(path, Path::new(cause))
    }

    pub fn finish(self) -> Result<(), Error> {
        for (path, target) in &self.links {
            let cause = "is a link that loops, or leads out of the tree";
            let target = match self.stays_inside(path) {
                true => target,
                false => self.refuse_if_wanted(path, cause).map(|()| Path::new(cause))?,
            };
            symlink(target, self.top.join(path)).map_err(|error| fault(path, error))?;
        }
        Ok(())
    }

    /// Counts a file or link, and makes its folder.
    fn enter(&mut self, path: &Path) -> Result<PathBuf, Error> {
        let inside = within(path)?;
        self.create_folders(inside.parent().ok_or_else(|| refusal(path, "is not the name of a file"))?)?;
        self.count().map(|()| inside)
    }

    fn count(&mut self) -> Result<(), Error> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES { Err(too_many_entries()) } else { Ok(()) }
    }

    fn refuse_if_wanted(&self, path: &Path, cause: &str) -> Result<(), Error> {
        let is_wanted = self.wanted.iter().any(|wanted| path.starts_with(wanted) || wanted.starts_with(path));
        if is_wanted { Err(refusal(path, cause)) } else { Ok(()) }
    }

    /// Follows the path as the kernel would, as `..` after a link goes up from where that link leads.
    fn stays_inside(&self, path: &Path) -> bool {
        let (mut reached, mut pending): (_, Vec<_>) = (PathBuf::new(), path.components().rev().collect());
        for _ in 0..MAX_LINK_STEPS {
            match pending.pop() {
                None => return true,
                Some(Component::CurDir) => {}
                Some(Component::ParentDir) if reached.pop() => {}
                Some(Component::Normal(name)) => match self.links.get(&reached.join(name)) {
                    Some(target) => pending.extend(target.components().rev()),
                    None => reached.push(name),
                },
                Some(Component::ParentDir | Component::RootDir | Component::Prefix(_)) => return false,
            }
        }
        false
    }
}

/// The path with nothing but names in it.
pub(crate) fn within(path: &Path) -> Result<PathBuf, Error> {
    let names: Vec<_> = path.components().filter(|part| *part != Component::CurDir).collect();
    if !names.iter().all(|part| matches!(part, Component::Normal(_))) {
        Err(refusal(path, "leads out of the tree"))
    } else if names.len() > MAX_DEPTH {
        Err(refusal(path, &format!("is more than {MAX_DEPTH} folders deep")))
    } else {
        Ok(names.into_iter().collect())
    }
}

pub(crate) fn refusal(path: &Path, cause: &str) -> Error {
    Error::refused(format!("{:.200} {cause}", path.to_string_lossy().escape_debug().to_string()))
}

fn fault(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => refusal(path, "is in the tree twice"),
        ErrorKind::InvalidFilename | ErrorKind::InvalidInput => refusal(path, "cannot be a file's name"),
        _ => Error::disk(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is `PATH` or `PATH>TARGET`. Only `m` is wanted.
    fn check_out(top: &Path, entries: &str) -> Result<(), Error> {
        fs::create_dir(top).unwrap();
        let mut checkout = Checkout::new(top.to_owned(), vec!["m".into()]);
        for entry in entries.split(' ') {
            match entry.split_once('>') {
                Some((path, target)) => checkout.link(path.as_ref(), target.as_ref())?,
                None if entry.ends_with(".lfs") => checkout.file(entry.as_ref(), 1, || Ok(LFS_POINTER.into()))?,
                None => checkout.file(entry.as_ref(), 1, || Ok("x".into()))?,
            }
        }
        checkout.finish()
    }

    #[test]
    fn what_leaves_the_tree_is_refused_by_name() {
        for (entries, expected) in [
            ("./m/a b/c m/d>../b/c m/e>missing", ""),
            ("other/a>/etc other/b.lfs", ""),
            ("../a", "../a leads out of the tree"),
            ("/a", "/a leads out of the tree"),
            ("m/a m/a", "m/a is in the tree twice"),
            ("m/a>b m/a/c", "m/a is in the tree twice"),
            ("m/a>/etc", "m/a is a link that loops, or leads out"),
            ("m/a>../..", "m/a is a link that loops, or leads out"),
            ("m/up>.. m/a>up/..", "m/a is a link that loops, or leads out"),
            ("out>.. m/a>../out/b", "m/a is a link that loops, or leads out"),
            ("m>..", "m is a link that loops, or leads out"),
            ("m/a>a", "m/a is a link that loops"),
            ("m/a.lfs", "m/a.lfs is a Git LFS pointer"),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let message = check_out(&dir.path().join("top"), entries).err().map(|error| error.to_string());
            assert_eq!(message.is_some(), !expected.is_empty(), "{entries}: {message:?}");
            assert!(message.as_deref().unwrap_or_default().starts_with(expected), "{entries}: {message:?}");
        }
    }

    #[test]
    fn no_tree_reaches_outside_whatever_its_links() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut path = |names: &[&str]| {
            (0..random.usize(1..4)).map(|_| names[random.usize(..names.len())]).collect::<Vec<_>>().join("/")
        };
        for _ in 0..500 {
            let links = (0..4).map(|_| format!("{}>{}", path(&["a", "b", "c"]), path(&["a", "b", "..", "..", "."])));
            let entries = links.collect::<Vec<_>>().join(" ");
            let dir = tempfile::tempdir().unwrap();
            let top = dir.path().canonicalize().unwrap().join("top");
            if check_out(&top, &entries).is_ok() {
                let mut reached =
                    walkdir::WalkDir::new(&top).into_iter().flat_map(|one| one.unwrap().path().canonicalize());
                assert!(reached.all(|real| real.starts_with(&top)), "{entries}");
            }
            assert_eq!(dir.path().read_dir().unwrap().count(), 1, "{entries}");
        }
    }

    #[test]
    fn a_file_past_a_limit_is_not_read() {
        let dir = tempfile::tempdir().unwrap();
        let mut checkout = Checkout::new(dir.path().to_owned(), Vec::new());
        let mut add =
            |name: &str, size| checkout.file(name.as_ref(), size, || Ok(Vec::new())).map_err(|e| e.to_string());
        (0..8).for_each(|index| add(&index.to_string(), MAX_FILE_BYTES).unwrap());
        assert_eq!(add("a", 1).unwrap_err(), "its files are larger than 256 MiB together");
        assert_eq!(add("b", u64::MAX).unwrap_err(), "b is larger than 32 MiB");
        assert!(within("a/".repeat(MAX_DEPTH + 1).as_ref()).is_err());
    }
}
