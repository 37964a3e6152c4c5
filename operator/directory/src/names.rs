//! Gives each file the name of its Addon.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::bytes::checksum;
use crate::rules;

const MAX_NAME: usize = 253;
/// With its hash, a made-up name still fits in a label.
const MAX_SLUG: usize = 52;
const HASH_DIGITS: usize = 10;

/// A file keeps its name for as long as it exists, so that no Addon ever passes to a file that merely sorts first.
#[derive(Default)]
pub(crate) struct Names {
    by_path: HashMap<PathBuf, String>,
}

impl Names {
    pub fn remember(&mut self, name: String, path: PathBuf) {
        if is_valid(&name) {
            self.by_path.entry(path).or_insert(name);
        }
    }

    pub fn knows(&self, path: &Path) -> bool {
        self.by_path.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.by_path.keys()
    }

    /// Names `files`, each a path and its manifests directory. Of two new files that want one name, the earlier gets it.
    pub fn assign(&mut self, files: &[(&Path, &Path)], unreliable: &[PathBuf]) -> Vec<String> {
        let present: HashSet<&Path> = files.iter().map(|(path, _)| *path).collect();
        let unreliable: HashSet<&Path> = unreliable.iter().map(PathBuf::as_path).collect();
        let may_exist =
            |path: &Path| present.contains(path) || path.ancestors().any(|above| unreliable.contains(above));
        let gone: Vec<_> = self.by_path.extract_if(|path, _| !may_exist(path)).collect();
        let mut taken = HashSet::new();
        self.by_path.retain(|_, name| taken.insert(name.clone()));
        self.follow_moves(files, gone, &mut taken);

        let mut newcomers: Vec<_> = files.iter().filter(|(path, _)| !self.by_path.contains_key(*path)).collect();
        // `name.yaml` at the top has the first claim to `name`.
        newcomers.sort_by_key(|(path, root)| {
            (path.parent() != Some(*root), path.extension().is_none_or(|extension| extension != "yaml"))
        });
        for (path, root) in newcomers {
            let relative = path.strip_prefix(root).unwrap_or(path);
            let plain = plain_name(relative);
            let mut name =
                if is_valid(&plain) { plain.clone() } else { hashed(&plain, relative.as_os_str().as_bytes()) };
            let mut distinction = path.as_os_str().as_bytes().to_vec();
            while !taken.insert(name.clone()) {
                name = hashed(&plain, &distinction);
                distinction.push(0);
            }
            self.by_path.insert(path.to_path_buf(), name);
        }
        files.iter().map(|(path, _)| self.by_path.get(*path).cloned().unwrap_or_default()).collect()
    }

    /// When a directory moves, as from a local path to its URL, each file keeps its name. That matters for files that
    /// want the same name, whose names depend on which came first and on where they were.
    fn follow_moves(
        &mut self,
        files: &[(&Path, &Path)],
        mut gone: Vec<(PathBuf, String)>,
        taken: &mut HashSet<String>,
    ) {
        let new = files.iter().filter(|(path, _)| !gone.is_empty() && !self.by_path.contains_key(*path));
        let mut by_relative: HashMap<&Path, Vec<&Path>> = HashMap::new();
        for (path, root) in new.rev() {
            by_relative.entry(path.strip_prefix(root).unwrap_or(path)).or_default().push(path);
        }
        // The plain name is the shorter, and goes to the first directory as before.
        gone.sort_by(|a, b| (a.1.len(), &a.0).cmp(&(b.1.len(), &b.0)));
        for (old, name) in gone {
            let fits = |relative: &&Path| {
                let plain = plain_name(relative);
                name == plain || name.rsplit_once('-').is_some_and(|(start, _)| start == slug(&plain))
            };
            let mut endings = old.ancestors().filter_map(|above| old.strip_prefix(above).ok()).filter(fits);
            if let Some(path) = endings.find_map(|relative| by_relative.get_mut(relative)?.pop())
                && taken.insert(name.clone())
            {
                self.by_path.insert(path.to_owned(), name);
            }
        }
    }
}

/// `apps.web` for `apps/web.yaml`.
fn plain_name(relative: &Path) -> String {
    let path = relative.to_string_lossy();
    rules::stem(&path).unwrap_or(&path).replace('/', ".")
}

fn hashed(plain: &str, distinction: &[u8]) -> String {
    format!("{}-{:.HASH_DIGITS$}", slug(plain), checksum(distinction))
}

fn slug(plain: &str) -> String {
    let lower = plain.to_ascii_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = if words.is_empty() { "file".to_owned() } else { words.join("-") };
    slug.truncate(MAX_SLUG);
    slug.trim_end_matches('-').to_owned()
}

/// Whether it is a DNS subdomain, as Kubernetes requires.
fn is_valid(name: &str) -> bool {
    name.len() <= MAX_NAME
        && name.split('.').all(|label| {
            !label.is_empty()
                && !label.starts_with('-')
                && !label.ends_with('-')
                && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        })
}
