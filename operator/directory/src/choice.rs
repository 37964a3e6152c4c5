//! Which of the files that a walk has found get an Addon, and which keep theirs although they are not applied.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, shown};
use crate::file::State;
use crate::kustomizations::{Kustomizations, LastBuild};
use crate::names::Names;
use crate::open_files::OpenFiles;
use crate::reader::Reader;
use crate::walk::{self, Found, Identity, Place, Walk};
use crate::{links, rules};

/// File times are as coarse as two seconds on some file systems, so a write soon after another may leave them alone.
const TIME_GRAIN_SECONDS: u64 = 2;

/// All that `stat` can tell about a change. Tools can pin the modification time, but not the change time.
#[derive(PartialEq)]
pub(crate) struct Stamp {
    identity: Identity,
    size: u64,
    times: [i64; 4],
}

impl Stamp {
    /// `None` while another write could still go unnoticed.
    fn settled(metadata: &Metadata, now: i64) -> Option<Self> {
        (now.abs_diff(metadata.ctime()) > TIME_GRAIN_SECONDS).then(|| Self {
            identity: walk::identity(metadata),
            size: metadata.len(),
            times: [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()],
        })
    }
}

/// A file that gets an Addon, with its state if that is known without reading it.
pub(crate) struct Candidate {
    pub root: usize,
    pub path: PathBuf,
    pub real: PathBuf,
    pub stamp: Option<Stamp>,
    pub state: Option<State>,
}

impl Candidate {
    /// For a file that is not to be read, and may not exist.
    fn unread(root: usize, path: &Path, state: State) -> Self {
        Self { root, path: path.to_owned(), real: path.to_owned(), stamp: None, state: Some(state) }
    }
}

/// What the choice depends on, beside the walk.
pub(crate) struct Choice<'a> {
    pub roots: &'a [PathBuf],
    pub disabled: &'a [String],
    pub values_files: &'a [PathBuf],
    pub reader: &'a Reader,
    pub names: &'a Names,
    pub open_files: &'a OpenFiles,
}

impl Choice<'_> {
    /// `builds` has the last build of each kustomization, and is brought up to date.
    pub fn choose(&self, walk: &mut Walk, builds: &mut HashMap<PathBuf, LastBuild>, now: i64) -> Vec<Candidate> {
        let trees = self.reader.trees();
        let values_files: HashSet<_> = (self.values_files.iter().flat_map(|path| trees.locate(path)))
            .flat_map(|place| links::resolve(Path::new("/"), &place, &mut walk.interests))
            .collect();
        let (mut first_paths, mut inputs) = (HashMap::<PathBuf, PathBuf>::new(), Vec::new());
        let (mut candidates, mut kustomizations) = (Vec::with_capacity(walk.found.len()), self.kustomizations(walk));
        for Found { place, metadata } in std::mem::take(&mut walk.found) {
            if values_files.contains(&place.real) {
                walk.leave_out(&place.path, "it holds cluster values");
                continue;
            } else if let Some(reason) = kustomizations.why_only_input(&place, self.reader) {
                first_paths.entry(place.real.clone()).or_insert(place.path.clone());
                inputs.push((place, reason));
                continue;
            }
            let mut state = self.turned_off(walk, place.root, &place.path);
            if state.is_none() {
                if let Some(first) = first_paths.get(&place.real) {
                    walk.leave_out(&place.path, format!("it is the same file as {}", shown(first)));
                    continue;
                }
                first_paths.insert(place.real.clone(), place.path.clone());
                state = metadata.as_ref().err().map(|error| State::Broken(error.to_string()));
            }
            let stamp = metadata.ok().and_then(|metadata| Stamp::settled(&metadata, now));
            candidates.push(Candidate { root: place.root, path: place.path, real: place.real, stamp, state });
        }
        self.build(walk, &mut kustomizations, builds, &mut candidates);
        self.add_known_inputs(walk, &kustomizations, inputs, &mut candidates);
        if !walk.skips.is_empty() {
            self.add_renamed_to_skip(walk, &mut candidates);
        }
        if !walk.charts.is_empty() {
            self.add_hidden_by_charts(walk, &mut candidates);
        }
        candidates
    }

    /// One that was renamed to a `.skip` file is paused and not gone, so its files are still its own.
    fn kustomizations(&self, walk: &Walk) -> Kustomizations {
        let skipped = self
            .names
            .paths()
            .filter(|path| !walk.skips.is_empty() && self.roots_of(path).any(|root| is_skipped(walk, root, path)));
        let files = skipped.chain(walk.found.iter().map(|found| &found.place.path));
        let is_hidden = |path: &&PathBuf| {
            path.ancestors().any(|above| walk.ignored.contains(above) || walk.charts.contains_key(above))
                || walk.unreliable.iter().any(|directory| path.starts_with(directory))
        };
        let known = self.names.paths().filter(|path| rules::is_kustomization(path));
        let hidden: Vec<_> = known.filter(is_hidden).cloned().collect();
        Kustomizations::among(files.filter(|path| rules::is_kustomization(path)), &hidden, self.reader)
    }

    fn build(
        &self,
        walk: &mut Walk,
        kustomizations: &mut Kustomizations,
        builds: &mut HashMap<PathBuf, LastBuild>,
        candidates: &mut Vec<Candidate>,
    ) {
        let mut before = std::mem::take(builds);
        for Candidate { path, state, .. } in candidates.iter_mut().filter(|one| rules::is_kustomization(&one.path)) {
            let mut last = before.remove(path);
            state.get_or_insert_with(|| {
                kustomizations.build(path, &mut last, self.reader, self.open_files, &mut walk.interests)
            });
            builds.extend(last.map(|last| (path.clone(), last)));
        }
        // An overlay whose base is misspelt includes nothing, and the base must not be applied for that.
        let is_failing = |one: &&Candidate| !matches!(one.state, Some(State::Present { .. } | State::Disabled));
        let mut incomplete = candidates.iter().filter(|one| kustomizations.incomplete.contains(&one.path));
        let Some(failing) =
            incomplete.find(|one| is_failing(one) && self.names.knows(&one.path)).map(|one| one.path.clone())
        else {
            return;
        };
        for new in candidates.extract_if(.., |one| rules::is_kustomization(&one.path) && !self.names.knows(&one.path)) {
            walk.leave_out(&new.path, format!("{} cannot be built, and may be meant to include it", shown(&failing)));
        }
    }

    /// A file that becomes a kustomization's input keeps its Addon, and its objects, until that kustomization is built from it.
    /// So does one that has moved within the kustomization's folder.
    fn add_known_inputs(
        &self,
        walk: &mut Walk,
        kustomizations: &Kustomizations,
        inputs: Vec<(Place, String)>,
        candidates: &mut Vec<Candidate>,
    ) {
        let mut found: HashSet<_> = candidates.iter().map(|file| file.path.clone()).collect();
        let mut hold = |walk: &mut Walk, root, path: &Path, real, reason: &str| {
            if self.names.knows(path) && !kustomizations.has_taken_over(path, real, self.reader) {
                let cause =
                    format!("{reason}, which has not applied it, so nothing is applied or pruned from this file");
                candidates.push(self.refused(walk, root, path, &cause));
            }
        };
        for (Place { root, path, real }, reason) in &inputs {
            walk.leave_out(path, reason);
            hold(walk, *root, path, Some(real.as_path()), reason);
            found.insert(path.clone());
        }
        for path in self.names.paths().filter(|path| !found.contains(*path)) {
            if let Some(kustomization) = kustomizations.above(path)
                && let Some(root) = self.roots_of(path).next()
            {
                hold(walk, root, path, None, &format!("it belongs to the kustomization {}", shown(kustomization)));
            }
        }
    }

    fn refused(&self, walk: &mut Walk, root: usize, path: &Path, cause: &str) -> Candidate {
        let state = self.turned_off(walk, root, path);
        Candidate::unread(root, path, state.unwrap_or_else(|| State::Broken(Error::new(path, cause).to_string())))
    }

    /// The indexes of the manifests directories that `path` is in.
    fn roots_of(&self, path: &Path) -> impl Iterator<Item = usize> {
        self.roots.iter().enumerate().filter(move |(_, top)| path.starts_with(top)).map(|(root, _)| root)
    }

    /// A Chart.yaml that turns up beside applied files does not remove them.
    fn add_hidden_by_charts(&self, walk: &mut Walk, candidates: &mut Vec<Candidate>) {
        let found: HashSet<_> = candidates.iter().map(|file| file.path.clone()).collect();
        for path in self.names.paths().filter(|path| !found.contains(*path)) {
            let chart = path.ancestors().find_map(|folder| Some((folder, *walk.charts.get(folder)?)));
            if let Some((folder, root)) =
                chart.filter(|_| self.reader.trees().locate(path).is_ok_and(|place| place.is_file()))
            {
                let cause = format!("{} now holds a Chart.yaml; move that or this file", shown(folder));
                candidates.push(self.refused(walk, root, path, &cause));
            }
        }
    }

    /// Renaming `a.yaml` to `a.yaml.skip` is a skip, not a removal.
    fn add_renamed_to_skip(&self, walk: &Walk, candidates: &mut Vec<Candidate>) {
        let found: HashSet<_> = candidates.iter().map(|file| file.path.clone()).collect();
        for path in self.names.paths().filter(|path| !found.contains(*path) && !walk.left_out.contains_key(*path)) {
            if let Some(root) = self.roots_of(path).find(|root| is_skipped(walk, *root, path)) {
                candidates.push(Candidate::unread(root, path, State::Skipped));
            }
        }
    }

    fn turned_off(&self, walk: &mut Walk, root: usize, path: &Path) -> Option<State> {
        if rules::is_disabled(path.strip_prefix(&self.roots[root]).unwrap_or(path), self.disabled) {
            walk.leave_out(path, "--disable names it");
            Some(State::Disabled)
        } else if is_skipped(walk, root, path) {
            walk.leave_out(path, "a .skip file names it");
            Some(State::Skipped)
        } else {
            None
        }
    }
}

fn is_skipped(walk: &Walk, root: usize, path: &Path) -> bool {
    path.file_name().is_some_and(|name| walk.skips.contains(&(root, name.to_string_lossy().into_owned())))
}
