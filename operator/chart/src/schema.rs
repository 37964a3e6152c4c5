//! Applies each chart's `values.schema.json` to that chart's part of the values.

use becket_gotemplate::{Budget, Map, Value};

use crate::error::{Error, Result};
use crate::subcharts::{Instance, child_path};

/// Checks the values of a chart and of its subcharts, each against its own schema.
pub(crate) fn check_values(root: &Instance, values: &Map, budget: &Budget, warnings: &mut Vec<String>) -> Result<()> {
    let mut pending = vec![(root, values.clone(), root.name.to_owned(), Vec::new())];
    while let Some((chart, values, path, keys)) = pending.pop() {
        for child in chart.children.iter().rev() {
            if let Some(Value::Map(values)) = values.get(child.name) {
                pending.push((child, values, child_path(&path, child.name), [&keys[..], &[child.name]].concat()));
            }
        }
        if let Some(schema) = &chart.package.schema {
            let path = format!("{path}/values.schema.json");
            let mut warn = |warning: String| warnings.push(format!("{path}: {warning}"));
            becket_schema::check(&schema.data, &values.into(), &keys, budget, &mut warn)
                .map_err(|error| Error::from(error).within(&path))?;
        }
    }
    Ok(())
}
