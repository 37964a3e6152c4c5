//! Finds the manifests below the directories, without reading any.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs::{self, FileType, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::bytes::{is_blank, read_bytes};
use crate::emptiness::Contents;
use crate::error::{Error, shown};
use crate::ignores::{IGNORE_FILE, Ignores};
use crate::links::{self, Interests};
use crate::rules;
use crate::trees::Trees;

/// A device and an inode. It changes when a directory is unmounted or replaced.
pub(crate) type Identity = (u64, u64);

pub(crate) fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

#[derive(Clone)]
pub(crate) struct Place {
    /// The index of its manifests directory.
    pub root: usize,
    /// As the user reaches it.
    pub path: PathBuf,
    /// With all links resolved.
    pub real: PathBuf,
}

pub(crate) struct Found {
    pub place: Place,
    pub metadata: Result<Metadata, Error>,
}

#[derive(Default)]
pub(crate) struct Walk {
    /// Those behind the fewest links come first.
    pub found: Vec<Found>,
    /// The file names that `.skip` files mention, by manifests directory.
    pub skips: HashSet<(usize, String)>,
    /// The nested directories that are charts, each with its manifests directory.
    pub charts: HashMap<PathBuf, usize>,
    pub unreliable: Vec<PathBuf>,
    pub empty: Vec<PathBuf>,
    /// The files and folders that a `.becketignore` names.
    pub ignored: HashSet<PathBuf>,
    ignores: Ignores,
    /// Nested directories that hold something.
    pub filled: HashMap<PathBuf, Identity>,
    /// Nested directories that hold nothing, or only empty folders.
    pub hollow: Vec<(PathBuf, Identity)>,
    pub left_out: BTreeMap<PathBuf, String>,
    pub interests: Interests,
    real_roots: Vec<PathBuf>,
    /// Each real directory is entered once, which bounds the work whatever the links.
    entered: HashMap<PathBuf, PathBuf>,
    /// The directories that were listed, but no chart.
    listed: Vec<(Place, Identity)>,
    contents: Contents,
    folders: VecDeque<Place>,
    links: VecDeque<Place>,
}

/// Whether a scan of this directory would find a file that is not blank, apart from the cluster values.
pub fn has_manifests(directory: &Path, values_files: &[PathBuf]) -> bool {
    let (trees, values): (_, Vec<_>) =
        (Trees::default(), values_files.iter().flat_map(|one| one.canonicalize()).collect());
    let mut files = Walk::over(&[directory.to_owned()], &trees).found.into_iter().map(|found| found.place.real);
    files.any(|file| !values.contains(&file) && read_bytes(&file, &trees).is_ok_and(|bytes| !is_blank(&bytes)))
}

impl Walk {
    pub fn over(roots: &[PathBuf], trees: &Trees) -> Self {
        let mut walk = Self::default();
        for (root, path) in roots.iter().enumerate() {
            let place = trees.locate(path).map_err(io::Error::other);
            match place.and_then(|place| links::resolve(Path::new("/"), &place, &mut walk.interests)) {
                Ok(real) => {
                    walk.real_roots.push(real.clone());
                    walk.queue(Place { root, path: path.clone(), real });
                }
                Err(error) => walk.give_up_on(path, &error),
            }
        }
        // Links wait until no plain folder is left, so that a file is known by its most direct path.
        loop {
            if let Some(folder) = walk.folders.pop_front() {
                let is_top = roots.get(folder.root) == Some(&folder.path);
                if let Err(error) = walk.enter(&folder, is_top) {
                    walk.give_up_on(&folder.path, &error);
                }
            } else if let Some(link) = walk.links.pop_front() {
                walk.follow(link);
            } else {
                walk.find_empty_directories(roots);
                return walk;
            }
        }
    }

    pub fn leave_out(&mut self, path: &Path, reason: impl Into<String>) {
        self.left_out.insert(path.to_owned(), reason.into());
    }

    pub fn distrust_empty(&mut self, directory: &Path) {
        self.distrust(directory, "the directory is empty");
        self.empty.push(directory.to_owned());
    }

    fn distrust(&mut self, directory: &Path, reason: &str) {
        self.leave_out(directory, format!("{reason}, so nothing that came from it is pruned"));
        self.unreliable.push(directory.to_owned());
    }

    fn give_up_on(&mut self, directory: &Path, error: &io::Error) {
        self.distrust(directory, &format!("the directory cannot be read ({error})"));
    }

    fn queue(&mut self, folder: Place) {
        match self.entered.get(&folder.real) {
            Some(first) if *first == folder.path => {}
            Some(first) => self.leave_out(&folder.path, format!("it is the same directory as {}", shown(first))),
            None => {
                self.entered.insert(folder.real.clone(), folder.path.clone());
                self.folders.push_back(folder);
            }
        }
    }

    fn enter(&mut self, folder: &Place, is_top: bool) -> io::Result<()> {
        let identity = identity(&folder.real.metadata()?);
        let mut entries = fs::read_dir(&folder.real)?
            .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
            .collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.interests.entry(folder.real.clone()).or_default().searched = true;

        if entries.iter().any(|(name, _)| name == "Chart.yaml") {
            match is_top {
                true => self.distrust(&folder.path, "the directory holds a Chart.yaml and is a chart, not manifests"),
                false => {
                    self.leave_out(&folder.path, "it holds a Chart.yaml, so it is a chart for a HelmChart to name");
                    self.charts.insert(folder.path.clone(), folder.root);
                }
            }
            return Ok(());
        }
        if entries.iter().any(|(name, _)| name == IGNORE_FILE) {
            let file = links::resolve(&folder.real, Path::new(IGNORE_FILE), &mut self.interests)?;
            self.ignores.add(&folder.path, &file)?;
        }
        let content = entries.iter().filter(|(name, _)| rules::is_content(&name.to_string_lossy()));
        let only_subfolders = content.map(|(name, kind)| real_folder(folder.real.join(name), *kind)).collect();
        self.contents.note(folder.real.clone(), only_subfolders);
        self.listed.push((folder.clone(), identity));
        for (name, kind) in entries {
            let place = Place { root: folder.root, path: folder.path.join(&name), real: folder.real.join(&name) };
            self.sort_entry(place, &name.to_string_lossy(), kind);
        }
        Ok(())
    }

    fn find_empty_directories(&mut self, roots: &[PathBuf]) {
        let contents = std::mem::take(&mut self.contents);
        let filled = contents.filled();
        for (folder, identity) in std::mem::take(&mut self.listed) {
            match (filled.contains(&folder.real), roots.get(folder.root) == Some(&folder.path)) {
                (true, true) => {}
                (true, false) => self.filled.extend([(folder.path, identity)]),
                (false, true) => self.distrust_empty(&folder.path),
                (false, false) => self.hollow.push((folder.path, identity)),
            }
        }
    }

    fn sort_entry(&mut self, place: Place, name: &str, kind: FileType) {
        if self.ignores.is_ignored(&place.path, kind.is_dir() || (kind.is_symlink() && place.real.is_dir())) {
            self.leave_out(&place.path, format!("a {IGNORE_FILE} names it"));
            self.ignored.insert(place.path);
        } else if let Some(skipped) = rules::skipped_by(name).filter(|_| !kind.is_dir()) {
            self.skips.insert((place.root, skipped.to_owned()));
            self.leave_out(&place.path, format!("it pauses any file named {skipped:?}"));
        } else if let Some(reason) = rules::why_not_entered(&place.real, name).filter(|_| !kind.is_file()) {
            self.leave_out(&place.path, reason);
        } else if kind.is_dir() {
            self.queue(place);
        } else if kind.is_symlink() {
            self.links.push_back(place);
        } else {
            self.add_file(place, name);
        }
    }

    fn add_file(&mut self, place: Place, name: &str) {
        if let Some(reason) = rules::why_not_a_manifest(name).filter(|_| !rules::is_kustomization(&place.path)) {
            return self.leave_out(&place.path, reason);
        }
        match place.real.metadata() {
            // It went after the directory was listed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            metadata => {
                let metadata = metadata.map_err(|error| Error::new(&place.path, error));
                self.found.push(Found { place, metadata });
            }
        }
    }

    fn follow(&mut self, link: Place) {
        let (Some(folder), Some(name)) = (link.real.parent(), link.real.file_name()) else { return };
        let target = links::resolve(folder, Path::new(name), &mut self.interests);
        let name = name.to_string_lossy();
        match target {
            Ok(real) if !real.is_dir() => self.add_file(Place { real, ..link.clone() }, &name),
            Ok(real) if folder.starts_with(&real) || self.is_above_a_root(&real) => {
                self.leave_out(&link.path, format!("the link is a loop: it leads back up to {}", shown(&real)));
            }
            Ok(real) => self.queue(Place { real, ..link }),
            // Emacs locks a file with such a link.
            Err(_) if name.starts_with(".#") => self.leave_out(&link.path, "it is an editor's lock"),
            Err(error) => {
                // It may have led to a directory.
                self.unreliable.push(link.path.clone());
                let target = link.real.read_link().unwrap_or_default();
                let cause = format!("the link to {} leads nowhere: {error}", shown(&target));
                if name.starts_with('.') {
                    self.leave_out(&link.path, cause);
                } else {
                    self.found.push(Found { metadata: Err(Error::new(&link.path, cause)), place: link.clone() });
                }
            }
        }
    }

    fn is_above_a_root(&self, real: &Path) -> bool {
        self.real_roots.iter().any(|root| root != real && root.starts_with(real))
    }
}

/// The real path of an entry that is a folder, or a link to one.
fn real_folder(entry: PathBuf, kind: FileType) -> Option<PathBuf> {
    match kind.is_symlink() {
        true => entry.canonicalize().ok().filter(|real| real.is_dir()),
        false => kind.is_dir().then_some(entry),
    }
}
