//! A file that a scan has found, and the state that it is in.

use std::path::PathBuf;

use crate::rules;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// The name of its Addon.
    pub name: String,
    /// Absolute, with links not resolved.
    pub path: PathBuf,
    /// The manifests directory that it is in.
    pub root: PathBuf,
    pub state: State,
}

impl File {
    /// Such a file stands for its whole folder.
    pub fn is_kustomization(&self) -> bool {
        rules::is_kustomization(&self.path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// `checksum` is the SHA-256 of the content in hex, for a template after filling in. For a kustomization it covers
    /// every file that the build reads.
    Present { checksum: String },
    /// No bytes, or only white space: it may be half written.
    Empty,
    /// A program has written to it and not yet closed it.
    Unfinished,
    /// A `.skip` file names it.
    Skipped,
    /// `--disable` names it or its folder.
    Disabled,
    /// It cannot be read or filled in. The message names the file.
    Broken(String),
}
