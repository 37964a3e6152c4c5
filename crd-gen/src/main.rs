//! Writes the CRDs, their reference page and the OLM bundle from the Rust types. `hack/generate` runs this.
//!
//! The results are committed, and a test fails when they are stale.

mod crd;
mod files;
mod olm;
mod reference;

use std::fs;

use crate::crd::crd_file_name;
use crate::files::{Files, Result, root, yaml};

/// Folders that hold nothing but generated files.
const GENERATED_FOLDERS: [&str; 3] = ["crd-gen/crds", olm::BUNDLE, olm::CATALOG];

fn main() -> Result<()> {
    let files = generate()?;
    for folder in GENERATED_FOLDERS.map(|folder| root().join(folder)).iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(folder)?;
    }
    for (path, content) in files {
        let path = root().join(path);
        fs::create_dir_all(path.parent().unwrap_or(root()))?;
        fs::write(path, content)?;
    }
    Ok(())
}

fn generate() -> Result<Files> {
    let crds = becket_api::crds();
    let mut files = olm::files(&crds)?;
    files.extend(crds.iter().map(|crd| (format!("crd-gen/crds/{}", crd_file_name(crd)), yaml([crd]))));
    files.insert("docs/reference.md".to_owned(), reference::page(&crds)?);
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_files_are_current() {
        let files = generate().unwrap();
        let differs = |path: &&String| fs::read_to_string(root().join(path)).ok().as_ref() != files.get(*path);
        let mut stale: Vec<_> = files.keys().filter(differs).cloned().collect();

        let mut pending = GENERATED_FOLDERS.map(str::to_owned).to_vec();
        while let Some(path) = pending.pop() {
            match fs::read_dir(root().join(&path)) {
                Ok(entries) => {
                    pending.extend(entries.map(|entry| format!("{path}/{}", entry.unwrap().file_name().display())));
                }
                Err(_) if files.contains_key(&path) => {}
                Err(_) => stale.push(path),
            }
        }
        assert!(stale.is_empty(), "run hack/generate and commit the result; stale: {stale:#?}");
    }
}
