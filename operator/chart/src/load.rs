//! Finds a chart's files and sorts them into its parts.

mod allowance;
mod archive;
mod directory;

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::Path;

pub(crate) use self::allowance::Allowance;
pub(crate) use self::archive::archive;
use crate::error::{Error, Result};
use crate::fields::{self, Fields};
use crate::file::File;
use crate::metadata::{Dependency, Lock, Metadata};

const MAX_SUBCHART_DEPTH: usize = 32;

/// The files of a directory or an archive.
pub(crate) fn path(path: &Path, allowance: &mut Allowance) -> Result<Vec<File>> {
    if path.is_dir() {
        return directory::read(path, allowance);
    }
    archive(BufReader::with_capacity(1 << 16, std::fs::File::open(path).map_err(Error::new)?), allowance)
}

/// One chart as it was packaged, before any values choose among its subcharts.
pub(crate) struct Package {
    pub metadata: Metadata,
    pub lock: Option<Lock>,
    /// Of those two, which YAML aliases can make far larger than their files.
    pub metadata_bytes: usize,
    pub values: Option<File>,
    pub schema: Option<File>,
    pub templates: Vec<File>,
    /// All the rest, which templates see as `.Files`.
    pub files: Vec<File>,
    pub subcharts: Vec<Package>,
}

impl Package {
    pub fn root(files: Vec<File>, allowance: &mut Allowance) -> Result<Self> {
        let root = Self::new(files, allowance, 0)?;
        match root.metadata.api_version.as_str() {
            "v1" | "v2" => Ok(root),
            other => Err(Error::new(format_args!("Chart.yaml: apiVersion: {other:?} is neither v1 nor v2"))),
        }
    }

    /// The size of what Helm stores of it, which leaves out its subcharts.
    pub fn own_bytes(&self) -> usize {
        let files = self.templates.iter().chain(&self.files).chain(&self.values).chain(&self.schema);
        self.metadata_bytes + files.map(|file| file.path.len() + file.data.len()).sum::<usize>()
    }

    /// Whether the test holds for it or for any subchart below it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.subcharts.iter().any(|subchart| subchart.any(test))
    }

    fn new(files: Vec<File>, allowance: &mut Allowance, depth: usize) -> Result<Self> {
        if depth > MAX_SUBCHART_DEPTH {
            return Err(Error::new(format_args!("subcharts nest deeper than the limit of {MAX_SUBCHART_DEPTH}")));
        }
        let manifest = files.iter().rfind(|file| file.path == "Chart.yaml");
        let manifest = manifest.ok_or_else(|| Error::new("Chart.yaml is missing"))?;
        let mut package = Self {
            metadata: Metadata::read(&manifest.data).map_err(|error| error.within("Chart.yaml"))?,
            lock: None,
            metadata_bytes: 0,
            values: None,
            schema: None,
            templates: Vec::new(),
            files: Vec::new(),
            subcharts: Vec::new(),
        };
        let mut subcharts: BTreeMap<String, Vec<File>> = BTreeMap::new();
        for file in files {
            match file.path.strip_prefix("charts/").filter(|path| !path.ends_with(".prov")) {
                Some(path) if path.starts_with(['_', '.']) => {}
                Some(path) => {
                    let (name, inner) = path.split_once('/').unwrap_or((path, ""));
                    subcharts.entry(name.into()).or_default().push(file.at(inner));
                }
                None => package.add(&file).map_err(|error| error.within(&file.path))?,
            }
        }
        let described = (&package.metadata, &package.metadata.dependencies, &package.lock);
        package.metadata_bytes = serde_json::to_vec(&described).map_or(0, |json| json.len());
        allowance.hold(package.metadata_bytes as u64)?;
        for (name, files) in subcharts {
            let files = match files.first() {
                Some(file) if name.ends_with(".tgz") => archive(file.data.as_slice(), allowance),
                _ => Ok(files),
            };
            let subchart = files.and_then(|files| Self::new(files, allowance, depth + 1));
            package.subcharts.push(subchart.map_err(|error| error.within(format_args!("charts/{name}")))?);
        }
        Ok(package)
    }

    fn add(&mut self, file: &File) -> Result<()> {
        match file.path.as_str() {
            "Chart.yaml" => {}
            "values.yaml" => self.values = Some(file.clone()),
            "values.schema.json" => self.schema = Some(file.clone()),
            "Chart.lock" | "requirements.lock" => self.lock = Some(Lock::read(&file.data)?),
            "requirements.yaml" => {
                let listed = Dependency::read_all(Fields::of(&fields::parse(&file.data)?)?)?;
                self.metadata.dependencies = listed.or(self.metadata.dependencies.take());
            }
            path if path.starts_with("templates/") => self.templates.push(file.clone()),
            _ => self.files.push(file.clone()),
        }
        if matches!(file.path.as_str(), "requirements.yaml" | "requirements.lock") && self.metadata.api_version == "v1"
        {
            self.files.push(file.clone());
        }
        Ok(())
    }
}
