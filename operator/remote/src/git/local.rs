//! The branches and tags of a repository on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gix_ref::file::Store;

use crate::error::Error;

pub(super) fn git_directory(repository: &Path) -> Result<PathBuf, Error> {
    let is_git = |directory: &PathBuf| directory.join("HEAD").is_file() && directory.join("objects").is_dir();
    let found = [repository.join(".git"), repository.to_owned()].into_iter().find(is_git);
    match found {
        None if repository.join(".git").is_file() => {
            Err(Error::unavailable("it is a worktree or a submodule; name the repository that it belongs to"))
        }
        None => Err(Error::unavailable("it is missing or unreadable, or is not the top of a git repository")),
        Some(directory) if directory.join("reftable").exists() => {
            Err(Error::unavailable("it keeps its references in a reftable, which becket reads only through a server"))
        }
        Some(directory) => Ok(directory),
    }
}

/// The id of each, by its full name.
pub(super) fn references(directory: PathBuf) -> Result<BTreeMap<String, String>, Error> {
    let unreadable =
        |cause: &dyn std::fmt::Display| Error::unavailable(format!("its references cannot be read: {cause}"));
    let (store, mut ids) = (Store::at(directory, gix_hash::Kind::Sha1), BTreeMap::new());
    let platform = store.iter().map_err(|error| unreadable(&error))?;
    for reference in platform.all().map_err(|error| unreadable(&error))? {
        let reference = reference.map_err(|error| unreadable(&error))?;
        ids.extend(reference.target.try_id().map(|id| (reference.name.to_string(), id.to_string())));
    }
    let head = store.find("HEAD").map_err(|error| unreadable(&error))?.target;
    let of_branch = head.try_name().and_then(|branch| ids.get(&branch.as_bstr().to_string())).cloned();
    ids.extend(of_branch.or(head.try_id().map(|id| id.to_hex().to_string())).map(|id| ("HEAD".to_owned(), id)));
    Ok(ids)
}
