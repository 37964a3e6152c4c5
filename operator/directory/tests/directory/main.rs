//! The crate's behaviour on real files.
#![allow(clippy::unwrap_used, clippy::panic)]

mod content;
mod kustomize;
mod links;
mod names;
mod notifications;
mod scanning;
mod sops;
mod templates;

use std::fs;
use std::path::{Path, PathBuf};

use becket_directory::{Config, Content, Depth, Error, Facts, File, Scan, Scanner, State, Words};

/// A scratch folder whose subfolder `m` is the manifests directory.
struct Tree {
    top: tempfile::TempDir,
    scanner: Scanner,
}

impl Tree {
    fn new() -> Self {
        Self::with(&["m"], &[], &[])
    }

    fn with(directories: &[&str], disabled: &[&str], cluster_values: &[&str]) -> Self {
        let top = tempfile::tempdir().unwrap();
        let below = |names: &[&str]| names.iter().map(|name| top.path().join(name)).collect();
        let scanner = Scanner::new(Config {
            directories: below(directories),
            disabled: disabled.iter().map(|name| name.to_string()).collect(),
            cluster_values: below(cluster_values),
            ..Config::default()
        });
        Self { top, scanner }
    }

    fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.top.path().join(relative)
    }

    fn place(&self, relative: impl AsRef<Path>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::write(self.place(relative), content).unwrap();
    }

    fn add(&self, files: &[&str]) {
        files.iter().for_each(|file| self.write(file, config_map("a")));
    }

    /// Makes or retargets a link in one step.
    fn link(&self, relative: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path("new-link")).unwrap();
        fs::rename(self.path("new-link"), self.place(relative)).unwrap();
    }

    fn scan(&mut self) -> Scan {
        self.scanner.scan(&Facts { kube_version: "v1.34.3".into(), node_name: "node-1".into() }, Depth::Quick)
    }

    fn names(&mut self) -> Vec<String> {
        self.scan().files.iter().map(|file| file.name.clone()).collect()
    }

    fn file(&mut self, relative: &str) -> File {
        let path = self.path(relative);
        let scan = self.scan();
        File::clone(scan.files.iter().find(|file| file.path == path).unwrap_or_else(|| panic!("{relative}: {scan:?}")))
    }

    fn broken(&mut self, relative: &str) -> String {
        match self.file(relative).state {
            State::Broken(message) => message,
            state => panic!("{relative} is {state:?}"),
        }
    }

    fn read(&mut self, relative: &str) -> Result<Content, Error> {
        let file = self.file(relative);
        self.scanner.reader().read(&file)
    }

    fn words(&mut self, relative: &str) -> Words {
        let file = self.file(relative);
        self.scanner.reader().words(&file)
    }

    fn why_left_out(&self, relative: &str) -> &str {
        let left_out = self.scanner.left_out();
        left_out.get(&self.path(relative)).unwrap_or_else(|| panic!("{relative}: {left_out:?}"))
    }
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
