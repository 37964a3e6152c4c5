//! Each template with the `.` that it runs on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use becket_gotemplate::{Args, Budget, Element, Engine, Function, List, Map, Param, Result, Str, Type, Value, types};

use super::files;
use super::release::Release;
use crate::file::base_name;
use crate::metadata::{Dependency, Import, Maintainer};
use crate::subcharts::{Instance, child_path, find};

static VALUES: Type = Type {
    name: "common.Values",
    element: Element::Any,
    methods: &[
        Function::new("AsMap", &[], as_map),
        Function::new("YAML", &[], yaml),
        Function::new("Table", &[Param::Str], table),
        Function::new("PathValue", &[Param::Str], path_value),
    ],
};

fn receiver(args: Args<'_>) -> Map {
    args.receiver().as_map().cloned().unwrap_or_default()
}

fn as_map(_: &Engine, args: Args<'_>) -> Result<Value> {
    let values = receiver(args);
    Ok(if values.is_empty() { Map::new() } else { values.with_type(&types::MAP) }.into())
}

fn yaml(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok((becket_yaml::write_value(args.receiver(), engine.budget())? + "\n").into())
}

fn table(_: &Engine, args: Args<'_>) -> Result<Value> {
    match find(&receiver(args), &args.str(0).lossy()) {
        Some(Value::Map(map)) => Ok(map.with_type(&VALUES).into()),
        _ => Err(becket_gotemplate::Error::new("there is no map at that path")),
    }
}

fn path_value(_: &Engine, args: Args<'_>) -> Result<Value> {
    let found = find(&receiver(args), &args.str(0).lossy()).filter(|value| value.as_map().is_none());
    found.ok_or_else(|| becket_gotemplate::Error::new("there is no value at that path, or it is a map"))
}

pub(super) struct Template {
    pub source: Str,
    /// Shared by all templates of one chart, so one sees what another has `set` on it.
    scope: Map,
    base_path: Value,
}

impl Template {
    pub fn context(&self, path: &str) -> Value {
        let template = Map::from_iter([("Name", path.into()), ("BasePath", self.base_path.clone())]);
        self.scope.insert("Template", template.with_type(&VALUES));
        self.scope.with_type(&VALUES).into()
    }
}

pub(super) struct Templates {
    by_path: BTreeMap<String, Template>,
    bytes: usize,
    release: Value,
    capabilities: Value,
}

impl Templates {
    pub fn gather(
        root: &Instance,
        values: Map,
        release: &Release,
        capabilities: Value,
        budget: &Budget,
    ) -> Result<Self> {
        let release = map([
            ("Name", release.name.as_str().into()),
            ("Namespace", release.namespace.as_str().into()),
            ("Revision", Value::Int(release.revision.into())),
            ("IsUpgrade", release.is_upgrade.into()),
            ("IsInstall", (!release.is_upgrade).into()),
            ("Service", "Helm".into()),
        ]);
        let mut templates = Self { by_path: BTreeMap::new(), bytes: 0, release, capabilities };
        templates.add(root, root.name, values, budget)?;
        Ok(templates)
    }

    /// Adds a chart and its subcharts, and returns its scope.
    fn add(&mut self, chart: &Instance, path: &str, values: Map, budget: &Budget) -> Result<Map> {
        let subcharts = Map::new();
        for child in &chart.children {
            let values = find(&values, child.name).and_then(|found| found.as_map().cloned()).unwrap_or_default();
            subcharts.insert(child.name, self.add(child, &child_path(path, child.name), values, budget)?);
        }
        let scope = Map::from_iter([
            ("Chart", metadata(chart, path == chart.name)),
            ("Files", files::value(&chart.package.files)),
            ("Release", self.release.clone()),
            ("Capabilities", self.capabilities.clone()),
            ("Values", values.with_type(&VALUES).into()),
            ("Subcharts", subcharts.into()),
        ]);
        let base_path = Value::from(format!("{path}/templates"));
        for file in &chart.package.templates {
            if !chart.package.metadata.is_library() || base_name(&file.path).starts_with('_') {
                let template =
                    Template { source: Str::shared(&file.data), scope: scope.clone(), base_path: base_path.clone() };
                // Aliases repeat a chart's files.
                self.bytes += 512 + path.len() + file.path.len();
                budget.reserve(self.bytes)?;
                self.by_path.insert(format!("{path}/{}", file.path), template);
            }
        }
        Ok(scope)
    }

    /// Helm's order for parsing and for running: the deepest path first, and in reverse within a depth.
    pub fn in_order(self) -> Vec<(String, Template)> {
        let mut templates: Vec<_> = self.by_path.into_iter().rev().collect();
        templates.sort_by_cached_key(|(path, _)| Reverse(path.matches('/').count()));
        templates
    }
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Map::from_iter(entries).into()
}

fn list<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect::<List>().into()
}

fn text(text: &impl AsRef<str>) -> Value {
    text.as_ref().into()
}

fn string_map<'a>(entries: impl IntoIterator<Item = (&'a str, &'a String)>) -> Value {
    Map::from_iter(entries.into_iter().map(|(key, value)| (key, text(value)))).with_type(&types::STRING_MAP).into()
}

fn metadata(chart: &Instance, is_root: bool) -> Value {
    let metadata = &chart.package.metadata;
    let annotations = match &metadata.annotations {
        Some(annotations) => string_map(annotations.iter().map(|(key, value)| (key.as_str(), value))),
        None => Map::nil(&types::STRING_MAP).into(),
    };
    let maintainer =
        |Maintainer { name, email, url }: &_| map([("Name", text(name)), ("Email", text(email)), ("URL", text(url))]);
    map([
        ("Name", chart.name.into()),
        ("Home", text(&metadata.home)),
        ("Sources", list(&metadata.sources, text)),
        ("Version", text(&metadata.version)),
        ("Description", text(&metadata.description)),
        ("Keywords", list(&metadata.keywords, text)),
        ("Maintainers", list(&metadata.maintainers, maintainer)),
        ("Icon", text(&metadata.icon)),
        ("APIVersion", text(&metadata.api_version)),
        ("Condition", text(&metadata.condition)),
        ("Tags", text(&metadata.tags)),
        ("AppVersion", text(&metadata.app_version)),
        ("Deprecated", metadata.deprecated.into()),
        ("Annotations", annotations),
        ("KubeVersion", text(&metadata.kube_version)),
        ("Dependencies", list(chart.dependencies.as_deref().unwrap_or_default(), dependency)),
        ("Type", text(&metadata.r#type)),
        ("IsRoot", is_root.into()),
    ])
}

fn dependency(dependency: &Dependency) -> Value {
    let import = |Import { child, parent }: &_| string_map([("child", child), ("parent", parent)]);
    map([
        ("Name", text(&dependency.name)),
        ("Version", text(&dependency.version)),
        ("Repository", text(&dependency.repository)),
        ("Condition", text(&dependency.condition)),
        ("Tags", list(&dependency.tags, text)),
        ("Enabled", dependency.enabled.into()),
        ("ImportValues", list(&dependency.import_values, import)),
        ("Alias", text(&dependency.alias)),
    ])
}
