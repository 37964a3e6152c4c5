//! Which kustomizations get an Addon, and which files are only their input. Applied raw, those would be the wrong objects.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::error::{Error, shown};
use crate::file::State;
use crate::kustomize::{Disk, Inputs};
use crate::links::{self, Interests};
use crate::open_files::OpenFiles;
use crate::reader::Reader;
use crate::walk::Place;

/// How many kustomizations are followed in one scan, to see what they include.
const MAX_FOLLOWED: usize = 20_000;

/// What a kustomization gave when it was last built.
pub(crate) struct LastBuild {
    inputs: Inputs,
    keys_checksum: Option<[u8; 32]>,
    state: State,
}

/// The kustomizations of one scan.
#[derive(Default)]
pub(crate) struct Kustomizations {
    /// Each kustomization file, by its folder as the user reaches it.
    by_folder: BTreeMap<PathBuf, PathBuf>,
    /// Each real path that a kustomization names, with that kustomization's real folder.
    included: HashMap<PathBuf, PathBuf>,
    components: HashSet<PathBuf>,
    /// Those that name nothing, or something that does not exist, and those that include such a one.
    pub incomplete: Vec<PathBuf>,
    /// The real files and folders that the successful builds have used.
    used: HashSet<PathBuf>,
}

impl Kustomizations {
    /// The `hidden` ones are not applied, but what they include is still only their input.
    pub fn among<'a>(files: impl Iterator<Item = &'a PathBuf>, hidden: &[PathBuf], reader: &Reader) -> Self {
        let by_folder = files.filter_map(|file| Some((file.parent()?.to_owned(), file.clone()))).collect();
        let (mut all, trees, mut followed) = (Self { by_folder, ..Self::default() }, reader.trees(), HashSet::new());
        let (mut incomplete, mut tops) = (Vec::new(), Vec::new());
        for file in all.by_folder.values().chain(hidden).cloned().collect::<Vec<_>>() {
            let Ok(mut disk) = Disk::new(&file, &trees, reader.keys()) else { continue };
            let folder = disk.folder().to_owned();
            all.components.extend(disk.references(&folder).is_component.then(|| file.clone()));
            tops.push((disk.folder().to_owned(), file.clone()));
            let mut pending = vec![disk.folder().to_owned()];
            while let Some(folder) = pending.pop().filter(|_| followed.len() < MAX_FOLLOWED) {
                if followed.insert(folder.clone()) {
                    let paths = disk.references(&folder).paths;
                    if paths.is_empty() || !paths.iter().all(|path| path.exists()) {
                        incomplete.push(folder.clone());
                    }
                    // One that names a folder above itself cannot be built, and takes nothing from that folder.
                    let paths = paths.into_iter().flat_map(|path| path.canonicalize());
                    for real in paths.filter(|real| !folder.starts_with(real)) {
                        pending.extend(real.is_dir().then(|| real.clone()));
                        all.included.entry(real).or_insert_with(|| folder.clone());
                    }
                }
            }
        }
        let mut reached = HashSet::new();
        while let Some(folder) = incomplete.pop() {
            let includer = all.included.get(&folder).cloned();
            incomplete.extend(includer.filter(|_| !reached.contains(&folder)));
            reached.insert(folder);
        }
        all.incomplete =
            tops.into_iter().filter(|(folder, _)| reached.contains(folder)).map(|(_, file)| file).collect();
        all
    }

    /// The outermost one in a folder above `file`. That may be `file` itself.
    pub fn above(&self, file: &Path) -> Option<&Path> {
        let folders = file.ancestors().take_while(|_| !self.by_folder.is_empty());
        folders.filter_map(|folder| self.by_folder.get(folder)).last().map(PathBuf::as_path)
    }

    /// Why this file is not applied by itself, if it is not.
    pub fn why_only_input(&self, Place { path, real, .. }: &Place, reader: &Reader) -> Option<String> {
        let outermost = self.above(path);
        if let Some(kustomization) = outermost.filter(|kustomization| kustomization != path) {
            return Some(format!("it belongs to the kustomization {}", shown(kustomization)));
        } else if self.components.contains(path) {
            return Some("it is a Component, which only another kustomization can use".into());
        }
        let subject = if outermost.is_some() { real_folder(path, reader)? } else { real.clone() };
        // If each of a circle were left out, nothing would report the circle.
        let mut includers = std::iter::successors(self.included.get(&subject), |folder| self.included.get(*folder));
        let folder = self
            .included
            .get(&subject)
            .filter(|_| !includers.by_ref().take(MAX_FOLLOWED).any(|one| *one == subject))?;
        Some(format!("the kustomization in {} includes it", reader.trees().with_urls(&format!("{}/", shown(folder)))))
    }

    /// Whether a kustomization that has been built has read this file or, if the file is gone, has its folder.
    pub fn has_taken_over(&self, path: &Path, real: Option<&Path>, reader: &Reader) -> bool {
        let folder = self.above(path).and_then(|kustomization| real_folder(kustomization, reader));
        real.or(folder.as_deref()).is_some_and(|real| self.used.contains(real))
    }

    /// Builds it only if one of its inputs has changed since `last`.
    pub fn build(
        &mut self,
        file: &Path,
        last: &mut Option<LastBuild>,
        reader: &Reader,
        open_files: &OpenFiles,
        interests: &mut Interests,
    ) -> State {
        let (trees, keys_checksum) = (reader.trees(), reader.keys().checksum());
        let (builder, disk) = match [(); 2].map(|()| Disk::new(file, &trees, reader.keys())) {
            [Ok(builder), Ok(disk)] => (builder, disk),
            [Err(error), _] | [_, Err(error)] => return State::Broken(error.to_string()),
        };
        last.take_if(|last| last.keys_checksum != keys_checksum || !disk.has_same(&last.inputs));
        let LastBuild { inputs, state, .. } = last.get_or_insert_with(|| {
            let build = builder.build();
            let present = State::Present { checksum: build.checksum };
            let state = build.objects.map_or_else(|error: Error| State::Broken(error.to_string()), |_| present);
            LastBuild { inputs: build.inputs, keys_checksum, state }
        });
        let places = disk.places(inputs);
        let reals: Vec<_> = places.iter().flat_map(|place| links::resolve(Path::new("/"), place, interests)).collect();
        if reals.iter().any(|real| open_files.is_open(real)) {
            return State::Unfinished;
        } else if matches!(state, State::Present { .. }) {
            self.used.extend(reals);
        }
        state.clone()
    }
}

fn real_folder(kustomization: &Path, reader: &Reader) -> Option<PathBuf> {
    reader.trees().locate(kustomization.parent()?).ok()?.canonicalize().ok()
}
