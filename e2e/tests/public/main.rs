//! Tests on public charts, manifests and CRDs, which are not part of this repository.

mod corpus;
mod images;
mod k3s_crds;
mod k3s_manifests;
mod kustomize;
mod olm;
#[path = "../common/walk_in.rs"]
mod walk_in;

use std::fs;
use std::path::{Path, PathBuf};

/// A path in the folder of public material beside the repository.
fn shared(relative: &str) -> PathBuf {
    becket_e2e::repository_root().join("../shared").join(relative)
}

#[track_caller]
fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[track_caller]
fn read_text(path: &Path) -> String {
    String::from_utf8(read(path)).unwrap()
}

/// The entries of a folder in order, or none if it is missing.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn file_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}
