//! The repositories that the command line names, each with the paths that are read from it.

use std::fmt;
use std::path::{Path, PathBuf};

use becket_directory::{Config, Tree};

use crate::source_url::{Repository, SourceUrl};

/// One repository at one reference. Its paths are always read from the same revision.
#[derive(Clone)]
pub struct Remote {
    pub(crate) repository: Repository,
    pub(crate) reference: String,
    /// The manifests directories, within the tree.
    pub(crate) directories: Vec<PathBuf>,
    pub(crate) values_files: Vec<PathBuf>,
    /// It leaves the reference out, so that a file is the same file after a change of branch.
    top: PathBuf,
}

/// Puts in place of each URL in `config` the path under which its files are known. Their trees are not fetched yet.
pub fn take_urls(config: &mut Config) -> Result<Vec<Remote>, String> {
    let mut urls = Vec::new();
    for (flag, paths) in [("--manifests", &mut config.directories), ("--cluster-values", &mut config.cluster_values)] {
        for path in paths {
            let url =
                path.to_str().and_then(SourceUrl::parse).transpose().map_err(|cause| format!("{flag}: {cause}"))?;
            urls.extend(url.map(|url| (url, path, flag == "--manifests")));
        }
    }
    let (addresses, mut remotes): (Vec<_>, _) =
        (urls.iter().map(|(url, ..)| url.repository.shown()).collect(), Vec::new());
    for (url, path, is_directory) in urls {
        *path = add(&mut remotes, url, is_directory, &addresses);
    }
    config.trees.0 = remotes.iter().map(|remote| remote.tree(Err("it is not fetched yet".into()), "")).collect();
    Ok(remotes)
}

fn add(remotes: &mut Vec<Remote>, url: SourceUrl, is_directory: bool, addresses: &[String]) -> PathBuf {
    let (address, SourceUrl { repository, reference, path }) = (url.repository.shown(), url);
    let is_same_repository = |remote: &Remote| remote.repository.shown() == address;
    // Values with no reference of their own come from the same revision as the manifests.
    let fits = |remote: &Remote| remote.reference == reference || (!is_directory && reference.is_empty());
    let known = remotes.iter().position(|remote| is_same_repository(remote) && fits(remote));
    let index = known.unwrap_or_else(|| {
        // As paths, `a//b/c` and `a/b//c` are equal, so a repository that has another below it is numbered too.
        let has_another_below =
            addresses.iter().any(|other| *other != address && Path::new(other).starts_with(&address));
        let top = match remotes.iter().filter(|remote| is_same_repository(remote)).count() {
            0 if !has_another_below => format!("{address}//"),
            earlier => format!("{address}#{}//", earlier + 1),
        };
        let (directories, values_files) = Default::default();
        remotes.push(Remote { repository, reference: reference.clone(), directories, values_files, top: top.into() });
        remotes.len() - 1
    });
    let remote = &mut remotes[index];
    let whole = remote.top.join(&path);
    if is_directory { &mut remote.directories } else { &mut remote.values_files }.push(path);
    whole
}

impl Remote {
    /// `folder` holds its files, or is why there are none.
    pub fn tree(&self, folder: Result<PathBuf, String>, revision: &str) -> Tree {
        Tree { top: self.top.clone(), folder, revision: revision.into() }
    }

    /// Otherwise only cluster values come from it.
    pub fn has_manifests(&self) -> bool {
        !self.directories.is_empty()
    }

    /// How the paths of its files begin.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The paths that are read, within the tree.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        [&self.directories[..], &self.values_files].concat()
    }
}

/// Its URL, without a login or a path.
impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = match &self.repository {
            _ if self.reference.is_empty() => "",
            Repository::Git(_) => "?ref=",
            Repository::Oci(_) if self.reference.starts_with("sha256:") => "@",
            Repository::Oci(_) => ":",
        };
        write!(formatter, "{}{separator}{}", self.repository.shown(), self.reference)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_below_another_shares_no_path_with_it() {
        let directories = vec!["oci://h.test/a//b".into(), "oci://h.test/a/b".into()];
        let mut config = Config { directories, ..Config::default() };
        take_urls(&mut config).unwrap();
        assert_eq!(config.directories, ["oci://h.test/a#1//b", "oci://h.test/a/b//"].map(PathBuf::from));
    }

    #[test]
    fn paths_of_one_repository_and_reference_share_a_tree() {
        let paths = |all: &[&str]| all.iter().map(|one| one.replace('R', "git+https://h.test/r").into()).collect();
        let directories = paths(&["R//base?ref=main", "local", "R//site?ref=main", "R?ref=v1"]);
        let mut config = Config { directories, cluster_values: paths(&["R//v.yaml"]), ..Config::default() };
        let remotes = take_urls(&mut config).unwrap();
        let short = |text: String| text.replace("git+https://h.test/r", "R");
        assert_eq!(short(format!("{remotes:?}")), "[R?ref=main, R?ref=v1]");
        assert_eq!(short(format!("{:?}", config.directories)), r#"["R//base", "local", "R//site", "R#2//"]"#);
        assert_eq!(remotes[0].paths(), ["base", "site", "v.yaml"].map(PathBuf::from));
    }
}
