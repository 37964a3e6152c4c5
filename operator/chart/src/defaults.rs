//! The values files of a chart and its subcharts.

use becket_gotemplate::Value;

use crate::chart::Chart;
use crate::error::Result;
use crate::file::File;
use crate::load::Package;
use crate::subcharts::{MAX_INSTANCES, child_path};
use crate::values::{self, Data};

/// The `values.yaml` of the chart or of one subchart.
pub struct Defaults {
    /// The keys under which the user's values reach this chart.
    pub prefix: Vec<String>,
    /// Its path starts with the chart's name, as a template's does.
    pub file: File,
    pub values: serde_json::Value,
}

impl Chart {
    /// Each chart's defaults come after those of its subcharts, which they override. Subcharts that are turned off
    /// count too.
    pub fn defaults(&self) -> Result<Vec<Defaults>> {
        let (mut all, mut unread) = (Vec::new(), vec![(&self.root, self.name().to_owned(), Vec::new())]);
        while let Some((package, path, prefix)) = unread.pop().filter(|_| all.len() < MAX_INSTANCES) {
            for (subchart, name) in names_of_subcharts(package) {
                unread.push((subchart, child_path(&path, name), [&prefix[..], &[name.to_owned()]].concat()));
            }
            let data = package.values.as_ref().map(|file| file.data.clone()).unwrap_or_default();
            let file = File { path: format!("{path}/values.yaml"), data };
            let values = values::file::read(&file.data, |_| Ok(())).map_err(|error| error.within(&file.path))?;
            all.push(Defaults { prefix, file, values: Data::from(&Value::Map(values)).to_json() });
        }
        all.reverse();
        Ok(all)
    }
}

/// Each subchart under each of its aliases, or else under its own name.
fn names_of_subcharts(package: &Package) -> Vec<(&Package, &str)> {
    let mut named = Vec::new();
    for subchart in &package.subcharts {
        let listed = package.metadata.dependencies.iter().flatten().filter(|one| one.name == subchart.metadata.name);
        let names: Vec<_> = listed.map(|dependency| dependency.effective_name()).collect();
        named.extend(names.is_empty().then_some((subchart, subchart.metadata.name.as_str())));
        named.extend(names.into_iter().map(|name| (subchart, name)));
    }
    named
}
