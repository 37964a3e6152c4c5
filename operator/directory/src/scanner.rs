//! Looks over the directories and says what state each file is in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use becket_sops::Keys;

use crate::choice::{Candidate, Choice, Stamp};
use crate::error::shown;
use crate::file::{File, State};
use crate::kustomizations::LastBuild;
use crate::links::Interests;
use crate::names::Names;
use crate::open_files::OpenFiles;
use crate::reader::{LastFill, Reader};
use crate::rules;
use crate::trees::{self, Tree, Trees};
use crate::values::{self, Facts};
use crate::walk::{Identity, Walk};

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// `--manifests`
    pub directories: Vec<PathBuf>,
    /// `--disable`
    pub disabled: Vec<String>,
    /// `--cluster-values`, weakest first.
    pub cluster_values: Vec<PathBuf>,
    /// The trees that those paths are in, where they are not local.
    pub trees: Trees,
    pub sops_keys: Keys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Reads only the files whose times, size or inode changed.
    Quick,
    /// Reads every file.
    Full,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scan {
    /// In the order of the directories, then of the paths.
    pub files: Vec<Arc<File>>,
    /// Directories that are missing, unreadable or suspiciously empty, and links that lead nowhere.
    pub unreliable: Vec<PathBuf>,
    /// Those of them that are merely empty.
    empty: Vec<PathBuf>,
    ignored: HashSet<PathBuf>,
    /// Why each fetched tree that is missing is so.
    missing_trees: Vec<String>,
    /// Changes when a SOPS key does, and then a file that could not be decrypted is worth another try.
    pub keys_checksum: Option<[u8; 32]>,
}

/// What it means that a scan lacks a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Removed,
    /// A `.becketignore` names it.
    Ignored,
    /// Its directory is empty: the last file was removed, or a volume is not mounted.
    DirectoryEmpty,
    /// Its directory is missing or unreadable, or a link on the way leads nowhere.
    Unknown,
}

impl Scan {
    pub fn absence(&self, path: &Path) -> Absence {
        match self.unreliable.iter().find(|directory| path.starts_with(directory)) {
            None if path.ancestors().any(|above| self.ignored.contains(above)) => Absence::Ignored,
            None => Absence::Removed,
            Some(directory) if self.empty.contains(directory) => Absence::DirectoryEmpty,
            Some(_) => Absence::Unknown,
        }
    }
}

struct Seen {
    file: Arc<File>,
    stamp: Option<Stamp>,
    fill: Option<LastFill>,
}

pub struct Scanner {
    roots: Vec<PathBuf>,
    disabled: Vec<String>,
    values_files: Vec<PathBuf>,
    reader: Reader,
    names: Names,
    seen: HashMap<PathBuf, Seen>,
    /// The nested directories that were seen to hold something.
    filled: HashMap<PathBuf, Identity>,
    left_out: BTreeMap<PathBuf, String>,
    builds: HashMap<PathBuf, LastBuild>,
    /// The folder of each fetched tree, with its stamp when it was first seen.
    tree_stamps: HashMap<PathBuf, u64>,
    pub(crate) interests: Arc<Interests>,
    pub(crate) open_files: Arc<OpenFiles>,
}

impl Scanner {
    pub fn new(config: Config) -> Self {
        let absolute = |path: PathBuf| match config.trees.of(&path) {
            Some(_) => path,
            None => std::path::absolute(&path).map_or(path, |path| path.components().collect()),
        };
        Self {
            roots: config.directories.into_iter().map(absolute).collect(),
            disabled: config.disabled,
            values_files: config.cluster_values.into_iter().map(absolute).collect(),
            reader: Reader::new(config.trees, config.sops_keys),
            names: Names::default(),
            seen: HashMap::new(),
            filled: HashMap::new(),
            left_out: BTreeMap::new(),
            builds: HashMap::new(),
            tree_stamps: HashMap::new(),
            interests: Arc::default(),
            open_files: Arc::default(),
        }
    }

    /// Takes the name and source of each Addon that exists. Call it before the first scan: where two files want one
    /// name, the one that had it before a restart then keeps it.
    pub fn resume(&mut self, addons: impl IntoIterator<Item = (String, PathBuf)>) {
        for (name, path) in addons {
            self.names.remember(name, path);
        }
    }

    /// The manifests directories, as the paths of their files begin.
    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    pub fn reader(&self) -> Reader {
        self.reader.clone()
    }

    /// What the last scan passed over, and why.
    pub fn left_out(&self) -> &BTreeMap<PathBuf, String> {
        &self.left_out
    }

    /// Puts a tree in place of the one with the same top, for the scans that follow and for every reader.
    pub fn set_tree(&mut self, tree: Tree) {
        let mut trees = Trees::clone(&self.reader.trees());
        trees.0.retain(|other| other.top != tree.top);
        trees.0.push(tree);
        self.reader.set_trees(trees);
    }

    /// Nothing may change a fetched tree. If something has, such as a cleaner of old files, the tree is dropped, or
    /// its missing files would pass for deleted and its edited files for verified.
    pub fn scan(&mut self, facts: &Facts, depth: Depth) -> Scan {
        let mut trees = Trees::clone(&self.reader.trees());
        let stamp_of = |folder: &PathBuf| self.tree_stamps.get(folder).copied().unwrap_or_else(|| trees::stamp(folder));
        self.tree_stamps =
            trees.0.iter().flat_map(|tree| &tree.folder).map(|one| (one.clone(), stamp_of(one))).collect();
        let scan = self.scan_as_it_is(facts, depth);
        let is_changed = |folder: &PathBuf| self.tree_stamps.get(folder) != Some(&trees::stamp(folder));
        let Some(changed) = trees.0.iter_mut().find(|tree| tree.folder.as_ref().is_ok_and(is_changed)) else {
            return scan;
        };
        changed.folder = Err("its fetched copy was changed on disk, and is to be fetched again".into());
        self.reader.set_trees(trees);
        self.scan(facts, depth)
    }

    fn scan_as_it_is(&mut self, facts: &Facts, depth: Depth) -> Scan {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs().cast_signed());
        self.open_files.forget_stalled();
        let (trees, keys) = (self.reader.trees(), self.reader.keys());
        let keys_checksum = keys.checksum();
        let values = values::load(&self.values_files, facts, &self.open_files, &trees, keys);
        let values_changed = self.reader.set_values(values);
        let mut walk = Walk::over(&self.roots, &trees);
        self.judge_hollow_directories(&mut walk);
        let Self { roots, disabled, values_files, reader, names, open_files, builds, .. } = self;
        let mut candidates =
            Choice { roots, disabled, values_files, reader, names, open_files }.choose(&mut walk, builds, now);
        candidates.sort_by(|a, b| (a.root, a.path.as_os_str()).cmp(&(b.root, b.path.as_os_str())));

        let places: Vec<_> =
            candidates.iter().map(|file| (file.path.as_path(), self.roots[file.root].as_path())).collect();
        // A file that is in none of the directories may have moved to a tree that is not fetched yet.
        let is_elsewhere =
            |path: &&PathBuf| trees.first_missing().is_some() && !self.roots.iter().any(|root| path.starts_with(root));
        // While an overlay is known, its base is not applied.
        let is_ignored_overlay = |path: &&PathBuf| {
            crate::rules::is_kustomization(path) && path.ancestors().any(|above| walk.ignored.contains(above))
        };
        let absent = self.names.paths().filter(|path| is_elsewhere(path) || is_ignored_overlay(path));
        let unreliable: Vec<_> = walk.unreliable.iter().chain(absent).cloned().collect();
        let names = self.names.assign(&places, &unreliable);

        let mut before = std::mem::take(&mut self.seen);
        let mut files = Vec::with_capacity(candidates.len());
        for (Candidate { root, path, real, stamp, state }, name) in candidates.into_iter().zip(names) {
            let mut last = before.remove(&path);
            let mut fill = last.as_mut().and_then(|last| last.fill.take()).filter(|_| !values_changed);
            let unchanged = last.as_ref().filter(|last| {
                depth == Depth::Quick
                    && stamp.is_some()
                    && last.stamp == stamp
                    && matches!(last.file.state, State::Present { .. })
                    && !(values_changed && rules::is_template(&path))
            });
            let state = state
                .or_else(|| unchanged.map(|last| last.file.state.clone()))
                .or_else(|| self.open_files.read_if_closed(&real, || self.reader.state(&path, &mut fill)))
                .unwrap_or(State::Unfinished);
            let file = File { name, path: path.clone(), root: self.roots[root].clone(), state };
            let file = last.map(|last| last.file).filter(|last| **last == file).unwrap_or_else(|| Arc::new(file));
            self.seen.insert(path, Seen { file: Arc::clone(&file), stamp, fill });
            files.push(file);
        }

        let unreliable: HashSet<_> = walk.unreliable.iter().collect();
        for (path, reason) in walk.left_out.iter().filter(|(path, reason)| self.left_out.get(*path) != Some(reason)) {
            match unreliable.contains(path) {
                true => tracing::warn!("left out {}: {reason}", shown(path)),
                false => tracing::info!("left out {}: {reason}", shown(path)),
            }
        }
        self.left_out = walk.left_out;
        // Whoever swaps a fetched tree asks for a scan, so those need no notifications.
        let fetched: Vec<_> = self.tree_stamps.keys().flat_map(|folder| folder.canonicalize()).collect();
        walk.interests
            .retain(|place, _| !fetched.iter().any(|folder| place.starts_with(folder.parent().unwrap_or(folder))));
        self.interests = Arc::new(walk.interests);
        let missing_trees = trees.0.iter().filter_map(|tree| tree.folder.clone().err()).collect();
        Scan {
            files,
            unreliable: walk.unreliable,
            empty: walk.empty,
            ignored: walk.ignored,
            missing_trees,
            keys_checksum,
        }
    }

    /// A folder whose last file was deleted looks like the mount point of a volume that went away. It is believed only
    /// if this very directory was seen with files in it, or is part of a fetched tree.
    fn judge_hollow_directories(&mut self, walk: &mut Walk) {
        for (path, identity) in std::mem::take(&mut walk.hollow) {
            if self.filled.get(&path) == Some(&identity) || self.reader.trees().of(&path).is_some() {
                walk.filled.insert(path, identity);
            } else {
                walk.distrust_empty(&path);
            }
        }
        self.filled = std::mem::take(&mut walk.filled);
    }
}
