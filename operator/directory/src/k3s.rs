use std::path::Path;

use crate::rules;

/// Whether a k3s or RKE2 server on this host applies the file too: it is in the server's own manifests directory, and
/// has a name that k3s takes.
pub fn applied_by_k3s(path: &Path) -> bool {
    let taken = path
        .file_name()
        .map(|name| name.to_string_lossy())
        .is_some_and(|name| !name.starts_with('.') && rules::without_data_extension(&name).is_some());
    let below_server = |path: &Path| path.ancestors().any(is_server_manifests);
    // The path of a fetched file is a URL.
    taken
        && path.is_absolute()
        && (below_server(path) || path.ancestors().skip(1).flat_map(Path::canonicalize).any(|real| below_server(&real)))
}

/// Whether a link to a folder lies between a server's manifests directory and this file.
pub fn is_behind_link(path: &Path) -> bool {
    let is_inside = |folder: &&Path| folder.ancestors().skip(1).any(is_server_manifests);
    path.ancestors().skip(1).filter(is_inside).any(Path::is_symlink)
}

fn is_server_manifests(directory: &Path) -> bool {
    ["k3s/server/manifests", "rke2/server/manifests"].iter().any(|usual| directory.ends_with(usual))
        // With --data-dir the path is the user's, but a server always keeps its certificates next door.
        || (directory.ends_with("server/manifests") && directory.with_file_name("tls").is_dir())
}
