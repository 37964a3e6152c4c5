//! The tree of a chart and its subcharts in one release.

use becket_gotemplate::{Budget, Map};

use crate::error::Result;
use crate::file::File;
use crate::load::Package;
use crate::metadata::Dependency;

/// A chart in its place in one release. Aliases make several from one package.
#[derive(Clone)]
pub(crate) struct Instance<'a> {
    pub package: &'a Package,
    pub name: &'a str,
    /// Never changed in place, so instances may share it.
    pub defaults: Map,
    pub dependencies: Option<Vec<Dependency>>,
    pub children: Vec<Instance<'a>>,
}

impl Instance<'_> {
    pub(super) fn count(&self) -> usize {
        let listed = self.dependencies.as_ref().map_or(0, Vec::len);
        1 + listed + self.children.iter().map(Self::count).sum::<usize>()
    }

    pub(super) fn metadata_bytes(&self) -> usize {
        self.package.metadata_bytes + self.children.iter().map(Self::metadata_bytes).sum::<usize>()
    }

    /// The manifests under `crds/` here and in every enabled subchart.
    pub fn crds(&self, budget: &Budget) -> Result<Vec<File>> {
        let mut crds = Vec::new();
        self.add_crds(self.name, &mut crds, &mut 0, budget)?;
        Ok(crds)
    }

    /// Aliases repeat a chart's files, and whoever installs them reads each copy.
    fn add_crds(&self, path: &str, crds: &mut Vec<File>, bytes: &mut usize, budget: &Budget) -> Result<()> {
        let is_crd = |file: &&File| {
            let extension = file.path.strip_prefix("crds/").and_then(|name| name.rsplit_once('.'));
            extension.is_some_and(|(_, found)| ["yaml", "yml", "json"].iter().any(|e| e.eq_ignore_ascii_case(found)))
        };
        for file in self.package.files.iter().filter(is_crd) {
            let crd = file.at(format!("{path}/{}", file.path));
            *bytes += size_of::<File>() + crd.path.len() + crd.data.len();
            budget.reserve(*bytes)?;
            crds.push(crd);
        }
        self.children.iter().try_for_each(|child| child.add_crds(&child_path(path, child.name), crds, bytes, budget))
    }
}

pub(crate) fn child_path(parent: &str, name: &str) -> String {
    format!("{parent}/charts/{name}")
}
