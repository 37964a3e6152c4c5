use std::path::{Component, Path, PathBuf};

use crate::error::{Error, shown};

/// Resolves a HelmChart's `chart: ./x` against the folder of `file`.
///
/// `..` may not leave `top`, which [`crate::Trees::top_of`] gives. Links are not looked at: whoever keeps a local
/// directory made them, and those of a fetched tree were checked when it was unpacked.
pub fn local_chart(file: &Path, top: &Path, chart: &str) -> Result<PathBuf, Error> {
    let outside = || {
        let cause = format!("the chart {chart:?} is outside the manifests directory or repository {}", shown(top));
        Error::new(file, cause)
    };
    let folder = file.parent().and_then(|folder| folder.strip_prefix(top).ok()).ok_or_else(outside)?;
    let mut inside = PathBuf::new();
    for component in folder.components().chain(Path::new(chart).components()) {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::CurDir => {}
            Component::ParentDir if inside.pop() => {}
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return Err(outside()),
        }
    }
    Ok(top.join(inside))
}
