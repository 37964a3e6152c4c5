//! The folder of `--output-dir`. It lists the files that were written, so that no other is ever replaced or removed.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use becket_plan::{ObjectKey, OwnerKind};
use becket_review::Printed;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const LIST: &str = ".becket-render";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
/// File systems allow 255 bytes.
const LONGEST_NAME: usize = 200;

pub(super) struct OutputDir {
    root: PathBuf,
    earlier: BTreeSet<String>,
    written: BTreeSet<String>,
}

impl OutputDir {
    pub fn open(root: PathBuf, manifests: &[PathBuf]) -> Result<Self, String> {
        let own = resolved(&root).map_err(|error| about(&root, &error))?;
        let overlaps = |directory: PathBuf| own.starts_with(&directory) || directory.starts_with(&own);
        if manifests.iter().filter_map(|directory| resolved(directory).ok()).any(overlaps) {
            return Err("--output-dir must lie outside the manifests directories, and must not hold one".into());
        }
        fs::create_dir_all(&root).map_err(|error| about(&root, &error))?;
        let list = match fs::read_to_string(root.join(LIST)) {
            Err(_) if root.read_dir().map_err(|error| about(&root, &error))?.next().is_some() => {
                return Err(format!(
                    "{}: the folder has files that `becket render` did not write; name an empty one",
                    root.display()
                ));
            }
            list => list.unwrap_or_default(),
        };
        // The list may come from a pull request.
        let is_own = |line: &&str| match line.split('/').collect::<Vec<_>>()[..] {
            ["files" | "releases", folder, file] => !["", ".", ".."].contains(&folder) && file.ends_with(".yaml"),
            _ => false,
        };
        let directory =
            Self { root, earlier: list.lines().filter(is_own).map(String::from).collect(), written: BTreeSet::new() };
        directory.write_list(&directory.earlier).map(|()| directory)
    }

    /// Objects with one key, as hooks can be, share a file.
    pub fn write(&mut self, Printed { owner, key, .. }: &Printed, text: &str, is_private: bool) -> Result<(), String> {
        let ObjectKey { group, kind, namespace, name } = key;
        let folder = match owner.kind {
            OwnerKind::Addon => format!("files/{}", file_name(&[&owner.name])),
            OwnerKind::HelmChart => format!("releases/{}", file_name(&[&owner.namespace, &owner.name])),
        };
        let kind = format!("{}.{group}", kind.to_lowercase());
        let relative = format!("{folder}/{}.yaml", file_name(&[kind.trim_end_matches('.'), namespace, name]));
        let (is_new, path) = (self.written.insert(relative.clone()), self.root.join(&relative));
        let write = || {
            self.refuse_links(&relative)?;
            fs::create_dir_all(self.root.join(folder))?;
            if is_new && path.exists() {
                fs::remove_file(&path)?;
            }
            OpenOptions::new()
                .create(true)
                .append(true)
                .mode(if is_private { 0o600 } else { 0o666 })
                .open(&path)?
                .write_all(text.as_bytes())
        };
        write().map_err(|error| about(&path, &error))
    }

    /// After a render that was not whole, a file that is missing from it may still be wanted.
    pub fn finish(self, is_whole: bool) -> Result<(), String> {
        if !is_whole {
            return self.write_list(&(&self.written | &self.earlier));
        }
        for stale in self.earlier.difference(&self.written) {
            let path = self.root.join(stale);
            match self.refuse_links(stale).and_then(|()| fs::remove_file(&path)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(about(&path, &error)),
                // This fails, and should, while the folder has other files.
                _ => drop(path.parent().map(fs::remove_dir)),
            }
        }
        self.write_list(&self.written)
    }

    fn write_list(&self, files: &BTreeSet<String>) -> Result<(), String> {
        let (path, text) = (self.root.join(LIST), files.iter().map(|file| format!("{file}\n")).collect::<String>());
        self.refuse_links(LIST).and_then(|()| fs::write(&path, text)).map_err(|error| about(&path, &error))
    }

    fn refuse_links(&self, relative: &str) -> io::Result<()> {
        let mut on_the_way = Path::new(relative).ancestors().filter(|part| !part.as_os_str().is_empty());
        match on_the_way.any(|part| self.root.join(part).is_symlink()) {
            true => Err(io::Error::other("a link could lead out of --output-dir; remove it")),
            false => Ok(()),
        }
    }
}

/// The path with its links followed, although its last parts may not exist yet.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let existing = path.ancestors().find(|part| part.exists()).unwrap_or(&path);
    Ok(existing.canonicalize()?.join(path.strip_prefix(existing).unwrap_or(&path)))
}

/// The parts that are not empty, with `_` between them. Any other parts give another name.
fn file_name(parts: &[&str]) -> String {
    let escaped =
        parts.iter().filter(|part| !part.is_empty()).map(|part| utf8_percent_encode(part, ESCAPED).to_string());
    let name = escaped.collect::<Vec<_>>().join("_");
    match name.get(..LONGEST_NAME) {
        Some(start) => format!("{start}_{:.12}", becket_store::digest(&name)),
        None => name,
    }
}

fn about(path: &Path, error: &io::Error) -> String {
    format!("{}: {error}", path.display())
}
