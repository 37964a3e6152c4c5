//! Chart.yaml and Chart.lock. They serialise as Helm stores them in a release.

use std::collections::{BTreeMap, HashSet};

use becket_semver::{Constraint, Version};
use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::fields::{self, Fields};

/// Every path below a chart repeats its name.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub name: String,
    pub home: String,
    pub sources: Vec<String>,
    pub version: String,
    pub description: String,
    pub keywords: Vec<String>,
    pub maintainers: Vec<Maintainer>,
    pub icon: String,
    pub api_version: String,
    pub condition: String,
    pub tags: String,
    pub app_version: String,
    pub deprecated: bool,
    pub annotations: Option<BTreeMap<String, String>>,
    pub kube_version: String,
    /// Helm treats no list and an empty list differently.
    #[serde(skip)]
    pub dependencies: Option<Vec<Dependency>>,
    pub r#type: String,
}

#[derive(Clone, Serialize)]
pub(crate) struct Maintainer {
    pub name: String,
    pub email: String,
    pub url: String,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Dependency {
    pub name: String,
    pub version: String,
    pub repository: String,
    pub condition: String,
    pub tags: Vec<String>,
    pub enabled: bool,
    pub import_values: Vec<Import>,
    pub alias: String,
}

/// Copies the map at the dotted path `child` of a subchart's defaults to `parent`, where `.` is the top.
#[derive(Clone, Serialize)]
pub(crate) struct Import {
    pub child: String,
    pub parent: String,
}

#[derive(Serialize)]
pub(crate) struct Lock {
    generated: String,
    digest: String,
    pub dependencies: Option<Vec<Dependency>>,
}

impl Metadata {
    pub fn read(data: &[u8]) -> Result<Self> {
        let document = fields::parse(data)?;
        let fields = Fields::of(&document)?;
        let metadata = Self {
            name: fields.get("name", line)?,
            home: fields.get("home", line)?,
            sources: fields.list("sources", line)?.unwrap_or_default(),
            version: fields.text("version")?,
            description: fields.get("description", line)?,
            keywords: fields.list("keywords", line)?.unwrap_or_default(),
            maintainers: fields.list("maintainers", Maintainer::read)?.unwrap_or_default(),
            icon: fields.get("icon", line)?,
            api_version: Some(fields.text("apiVersion")?).filter(|given| !given.is_empty()).unwrap_or("v1".into()),
            condition: fields.get("condition", line)?,
            tags: fields.get("tags", line)?,
            app_version: fields.get("appVersion", line)?,
            deprecated: fields.flag("deprecated")?,
            annotations: fields.texts_by_key("annotations")?,
            kube_version: fields.get("kubeVersion", line)?,
            dependencies: Dependency::read_all(fields)?,
            r#type: fields.text("type")?,
        };
        let Self { name, version, r#type, .. } = &metadata;
        if name.is_empty() || version.is_empty() {
            Err(Error::new(if name.is_empty() { "name is required" } else { "version is required" }))
        } else if name == "." || name == ".." || name.contains('/') {
            Err(Error::new(format_args!("name: {name:?} is not a valid file name")))
        } else if name.len() > MAX_NAME_BYTES {
            Err(Error::new(format_args!("name: longer than the limit of {MAX_NAME_BYTES} bytes")))
        } else if Version::parse(version).is_err() {
            Err(Error::new(format_args!("version: {version:?} is not a semantic version")))
        } else if !["", "application", "library"].contains(&r#type.as_str()) {
            Err(Error::new("type: must be application or library"))
        } else {
            Ok(metadata)
        }
    }

    pub fn is_library(&self) -> bool {
        self.r#type == "library"
    }
}

impl Maintainer {
    fn read(value: &Value) -> Result<Self> {
        let fields = entry(value)?;
        Ok(Self { name: fields.get("name", line)?, email: fields.get("email", line)?, url: fields.get("url", line)? })
    }
}

impl Dependency {
    /// The `dependencies` of Chart.yaml or requirements.yaml.
    pub fn read_all(fields: Fields) -> Result<Option<Vec<Self>>> {
        let dependencies = fields.list("dependencies", Self::read)?;
        let mut seen = HashSet::new();
        for dependency in dependencies.iter().flatten() {
            let name = dependency.effective_name();
            if !dependency.alias.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-') {
                return Err(Error::new(format_args!("the alias {name:?} may hold only letters, digits, - and _")));
            } else if name.len() > MAX_NAME_BYTES {
                return Err(Error::new(format_args!(
                    "a name or alias is longer than the limit of {MAX_NAME_BYTES} bytes"
                )));
            } else if !seen.insert(name) {
                return Err(Error::new(format_args!("more than one dependency has the name or alias {name:?}")));
            }
        }
        Ok(dependencies)
    }

    fn read(value: &Value) -> Result<Self> {
        let fields = entry(value)?;
        Ok(Self {
            name: fields.get("name", line)?,
            version: fields.get("version", line)?,
            repository: fields.get("repository", line)?,
            condition: fields.get("condition", line)?,
            tags: fields.list("tags", line)?.unwrap_or_default(),
            enabled: fields.flag("enabled")?,
            import_values: fields
                .list("import-values", |value| Ok(Import::read(value)))?
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            alias: fields.text("alias")?,
        })
    }

    pub fn effective_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }
}

impl Import {
    fn read(value: &Value) -> Option<Self> {
        let path = |key| value.get(key).filter(|path| !path.is_null()).and_then(|path| fields::text(path).ok());
        let path = |key| path(key).unwrap_or_else(|| "<nil>".into());
        match value {
            Value::String(name) => Some(Self { child: format!("exports.{name}"), parent: ".".into() }),
            Value::Object(_) => Some(Self { child: path("child"), parent: path("parent") }),
            _ => None,
        }
    }
}

impl Lock {
    pub fn read(data: &[u8]) -> Result<Self> {
        let document = fields::parse(data)?;
        let fields = Fields::of(&document)?;
        let generated = fields.get("generated", |value| match value.as_str() {
            Some(time) if becket_schema::is_date_time(time) => Ok(Some(time.to_uppercase())),
            _ => Err(Error::new("expected a time such as 2006-01-02T15:04:05Z")),
        })?;
        Ok(Self {
            generated: generated.unwrap_or_else(|| "0001-01-01T00:00:00Z".into()),
            digest: fields.text("digest")?,
            dependencies: fields.list("dependencies", Dependency::read)?,
        })
    }
}

/// Whether both parse and the version meets the constraint.
pub(crate) fn satisfies(version: &str, constraint: &str) -> bool {
    Version::parse(version)
        .is_ok_and(|version| Constraint::parse(constraint).is_ok_and(|range| range.matches(&version)))
}

fn entry(value: &Value) -> Result<Fields<'_>> {
    if value.is_null() { Err(Error::new("may not be empty")) } else { Fields::of(value) }
}

/// A string on one line, with nothing in it that does not print.
fn line(value: &Value) -> Result<String> {
    let invisible = |c: &char| {
        c.is_control()
            || matches!(c, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{206F}')
            || matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{FEFF}')
    };
    Ok(fields::text(value)?
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .filter(|c| !invisible(c))
        .collect())
}
