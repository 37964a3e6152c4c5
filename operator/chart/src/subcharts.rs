//! Which subcharts take part for given values, under which names, and with which defaults.

mod coalesce;
mod instance;

use std::collections::{HashMap, HashSet};

use becket_gotemplate::{Budget, Map, Value};

pub(crate) use self::coalesce::Coalescer;
use self::coalesce::Nulls;
pub(crate) use self::instance::{Instance, child_path};
use crate::error::{Error, MAX_WARNINGS, Result};
use crate::load::Package;
use crate::metadata::{Dependency, Import, satisfies};
use crate::values::{self, Values};

/// Aliases multiply subcharts at each level.
pub(crate) const MAX_INSTANCES: usize = 10_000;
const BYTES_PER_MAP: usize = 1024;

/// The tree of enabled charts, with what they import in their defaults.
pub(crate) fn resolve<'a>(
    package: &'a Package,
    values: &Values,
    budget: &Budget,
    warnings: &mut Vec<String>,
) -> Result<Instance<'a>> {
    let metadata = &package.metadata;
    if metadata.is_library() {
        return Err(Error::new(format_args!("{} is a library chart, which cannot be installed", metadata.name)));
    }
    let present: HashSet<_> = package.subcharts.iter().map(|subchart| &subchart.metadata.name).collect();
    if let Some(Dependency { name, .. }) = metadata.dependencies.iter().flatten().find(|d| !present.contains(&d.name)) {
        let advice = "run `helm dependency build`";
        return Err(Error::new(format_args!("the dependency {name:?} is missing from charts/: {advice}")));
    }
    let mut root = instantiate(package, &metadata.name, budget, warnings)?;
    if root.dependencies.is_some() {
        enable(&mut root, &values.to_map(), "", &mut Selection { budget, warnings, instances: 0, bytes: 0 })?;
    }
    import(&mut root, budget, warnings)?;
    Ok(root)
}

/// The tree of all packaged charts, enabled or not.
fn instantiate<'a>(
    package: &'a Package,
    path: &str,
    budget: &Budget,
    warnings: &mut Vec<String>,
) -> Result<Instance<'a>> {
    let lost = |line| {
        let warning = || format!("{path}/values.yaml: line {line} lies past the end of the document, and is ignored");
        warnings.extend((warnings.len() < MAX_WARNINGS).then(warning));
        Ok(())
    };
    let defaults = package.values.as_ref().map(|file| values::file::read(&file.data, lost)).transpose();
    let defaults = defaults.map_err(|error| error.within(format_args!("{path}/values.yaml")))?;
    budget.reserve(0)?;
    let child =
        |subchart: &'a Package| instantiate(subchart, &child_path(path, &subchart.metadata.name), budget, warnings);
    Ok(Instance {
        package,
        name: &package.metadata.name,
        defaults: defaults.unwrap_or_default(),
        dependencies: package.metadata.dependencies.clone(),
        children: package.subcharts.iter().map(child).collect::<Result<_>>()?,
    })
}

/// Applies aliases, tags and conditions. As in Helm, nothing below a chart that lists no dependencies is examined.
fn enable(chart: &mut Instance, values: &Map, prefix: &str, selection: &mut Selection) -> Result<()> {
    let Some(listed) = &chart.package.metadata.dependencies else { return Ok(()) };
    let packaged = std::mem::take(&mut chart.children);
    for (child, name) in name_subcharts(&packaged, listed, selection.budget)? {
        selection.instances += child.count();
        if selection.instances > MAX_INSTANCES {
            return Err(Error::new(format_args!("the chart has more than the limit of {MAX_INSTANCES} subcharts")));
        }
        selection.bytes += child.metadata_bytes();
        selection.budget.reserve(selection.bytes)?;
        chart.children.push(Instance { name, ..child.clone() });
    }

    // Many charts tag a library that they use, and few values set any tag.
    let has_tags = [values, &chart.defaults].iter().any(|map| map.get("tags").is_some())
        || chart.children.iter().any(|child| child.name == "tags");
    let needs_values =
        listed.iter().any(|dependency| !dependency.condition.is_empty() || (has_tags && !dependency.tags.is_empty()))
            || chart.children.iter().any(|child| child.dependencies.is_some());
    let values = if needs_values { Coalescer::new(selection.budget).apply_to_copy(chart, values)? } else { Map::new() };
    let (kept, dropped): (Vec<_>, Vec<_>) =
        listed.iter().partition(|entry| selection.is_enabled(entry, &values, prefix));
    let dropped: HashSet<_> = dropped.into_iter().map(Dependency::effective_name).collect();
    chart.children.retain(|child| !dropped.contains(child.name));
    let renamed =
        |entry: &Dependency| Dependency { name: entry.effective_name().into(), enabled: true, ..entry.clone() };
    chart.dependencies = (!kept.is_empty()).then(|| kept.into_iter().map(renamed).collect());
    for child in &mut chart.children {
        enable(child, &values, &format!("{prefix}{}.", child.name), selection)?;
    }
    Ok(())
}

/// Folds the subcharts' defaults into this chart's, and under those what `import-values` names.
fn import(chart: &mut Instance, budget: &Budget, warnings: &mut Vec<String>) -> Result<()> {
    for child in &mut chart.children {
        import(child, budget, warnings)?;
    }
    let Some(dependencies) = &chart.dependencies else { return Ok(()) };
    let mut coalescer = Coalescer::new(budget);
    let (mut defaults, imported) = (Map::new(), Map::new());
    coalescer.apply(chart, &defaults, Nulls::Keep)?;
    for Dependency { name, import_values, .. } in dependencies {
        for Import { child, parent } in import_values {
            let Some(Value::Map(table)) = find(&defaults, &format!("{name}.{child}")) else {
                warnings.push(format!("{}: import-values: {name} has no map at {child}", chart.name));
                continue;
            };
            // A later import to the same place writes through to the subchart's map, unless that is empty.
            let table = if table.is_empty() { Map::new() } else { table };
            budget.reserve(parent.matches('.').count() * BYTES_PER_MAP)?;
            let keys = parent.rsplit('.').filter(|_| parent != ".");
            let placed = keys.fold(table, |inner, key| Map::from_iter([(key, inner.into())]));
            coalescer.fill(&imported, &placed, Nulls::Keep, 0)?;
        }
    }
    if !imported.is_empty() {
        defaults = coalescer.copy(&defaults)?;
        coalescer.fill(&defaults, &coalescer.copy(&imported)?, Nulls::Keep, 0)?;
    }
    chart.defaults = defaults;
    Ok(())
}

/// The subcharts that no dependency fits under their own names, then the first that fits each dependency under its.
fn name_subcharts<'a, 'p>(
    packaged: &'p [Instance<'a>],
    listed: &'a [Dependency],
    budget: &Budget,
) -> Result<Vec<(&'p Instance<'a>, &'a str)>> {
    const RANGE_STEPS: usize = 50;
    let mut by_name: HashMap<&str, Vec<_>> = HashMap::new();
    packaged.iter().enumerate().for_each(|(index, child)| by_name.entry(child.name).or_default().push((index, child)));
    let (mut fitted, mut named) = (HashSet::new(), Vec::new());
    for dependency in listed {
        let mut first = None;
        for (index, child) in by_name.get(dependency.name.as_str()).into_iter().flatten() {
            budget.step(RANGE_STEPS)?;
            if satisfies(&child.package.metadata.version, &dependency.version) {
                fitted.insert(*index);
                first.get_or_insert((*child, dependency.effective_name()));
            }
        }
        named.extend(first);
    }
    let unlisted = packaged.iter().enumerate().filter(|(index, _)| !fitted.contains(index));
    Ok(unlisted.map(|(_, child)| (child, child.name)).chain(named).collect())
}

struct Selection<'a> {
    budget: &'a Budget,
    warnings: &'a mut Vec<String>,
    instances: usize,
    bytes: usize,
}

impl Selection<'_> {
    /// The first condition that holds a bool decides. Failing that, one true tag enables and else one false disables.
    fn is_enabled(&mut self, dependency: &Dependency, values: &Map, prefix: &str) -> bool {
        let mut switch = |path: &str, value: Option<Value>| match value? {
            Value::Bool(on) => Some(on),
            Value::Map(_) => None,
            _ => {
                self.warnings.push(format!("{path} is not true or false, so it does not switch {}", dependency.name));
                None
            }
        };
        let mut conditions = dependency.condition.trim().split(',').filter(|path| !path.is_empty());
        let condition = conditions.find_map(|path| switch(path, find(values, &format!("{prefix}{path}"))));
        condition.unwrap_or_else(|| {
            let Some(Value::Map(tags)) = values.get("tags") else { return true };
            dependency.tags.iter().filter_map(|tag| switch(&format!("tags.{tag}"), tags.get(tag))).max().unwrap_or(true)
        })
    }
}

/// The value at a dotted path.
pub(crate) fn find(values: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(Value::Map(values.clone()), |value, key| value.as_map()?.get(key))
}
