//! What a name alone says about a file or folder.

use std::path::Path;

/// k3s enters dot folders, and so does becket, except these: they hold tools' own YAML, or old copies of the manifests.
const TOOL_FOLDERS: &[&str] = &[
    ".circleci",
    ".devcontainer",
    ".direnv",
    ".forgejo",
    ".git",
    ".gitea",
    ".github",
    ".gitlab",
    ".hg",
    ".history",
    ".idea",
    ".jj",
    ".snapshot",
    ".snapshots",
    ".stversions",
    ".svn",
    ".terraform",
    ".vscode",
    ".worktrees",
    ".zfs",
    "lost+found",
];

/// Copies that keep the extension of their original. Other temporary files are hidden or have another extension.
const COPY_MARKS: &[&str] = &["_BACKUP_", "_BASE_", "_LOCAL_", "_REMOTE_", ".sync-conflict-"];

fn without_extension<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    name.rsplit_once('.').filter(|(_, last)| last.eq_ignore_ascii_case(extension)).map(|(stem, _)| stem)
}

pub(crate) fn without_data_extension(name: &str) -> Option<&str> {
    ["yaml", "yml", "json"].iter().find_map(|extension| without_extension(name, extension))
}

/// `a` for `a.yaml`, `a.yaml.hbs` or `a.hbs`, and `None` for a name that is not a manifest's.
pub(crate) fn stem(name: &str) -> Option<&str> {
    match without_extension(name, "hbs") {
        Some(inner) => Some(without_data_extension(inner).unwrap_or(inner)),
        None => without_data_extension(name),
    }
}

pub(crate) fn is_template(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("hbs"))
}

/// The names under which kustomize looks for one.
/// `Kustomization.yaml` counts too. It cannot be built, and its patches must not be applied as manifests for that.
pub fn is_kustomization(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    becket_kustomize::FILE_NAMES
        .iter()
        .any(|known| name == *known || (known.contains('.') && name.eq_ignore_ascii_case(known)))
}

/// The name of the file that this one tells becket to skip.
pub(crate) fn skipped_by(name: &str) -> Option<&str> {
    without_extension(name, "skip")
}

/// Whether an entry shows that its directory is in use. An empty volume still has dotfiles or `lost+found`.
pub(crate) fn is_content(name: &str) -> bool {
    !name.starts_with('.') && name != "lost+found"
}

pub(crate) fn why_not_a_manifest(name: &str) -> Option<&'static str> {
    let is_copy = |mark: &&str| {
        name.split_once(mark).is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    if name.starts_with('.') {
        Some("its name starts with a dot")
    } else if stem(name).is_none() {
        Some("its name does not end in .yaml, .yml, .json or .hbs")
    } else if name.starts_with("~$") || COPY_MARKS.iter().any(is_copy) {
        Some("it is a temporary copy made by an editor, a merge tool or a sync tool")
    } else {
        None
    }
}

pub(crate) fn why_not_entered(folder: &Path, name: &str) -> Option<&'static str> {
    let commit = name.strip_prefix("rev-").unwrap_or(name);
    let is_commit = commit.len() == 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if name.starts_with("..") {
        Some("it is a volume's own folder, whose files are read through the links beside it")
    } else if is_commit && folder.with_file_name(".git").exists() {
        Some("it is a checkout of git-sync's, whose files are read through the link beside it")
    } else if TOOL_FOLDERS.contains(&name) || name.starts_with(".Trash") {
        Some("the folder belongs to another tool")
    } else {
        None
    }
}

/// k3s's rule for `--disable`: a file's name without its extension, or the path of a folder from the top.
pub(crate) fn is_disabled(relative: &Path, disabled: &[String]) -> bool {
    let name = relative.file_name().unwrap_or_default().to_string_lossy();
    let folder = relative.parent().unwrap_or(relative);
    disabled
        .iter()
        .map(|item| item.trim())
        .any(|item| !item.is_empty() && (stem(&name) == Some(item) || folder.starts_with(item)))
}
