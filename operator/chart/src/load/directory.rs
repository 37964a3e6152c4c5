//! Reads a chart's directory, following links and heeding `.helmignore`.

use std::path::Path;
use std::{fs, io};

use super::allowance::Allowance;
use crate::error::{Error, Result};
use crate::file::{File, base_name};
use crate::glob::Glob;

const IGNORE_FILE: &str = ".helmignore";

pub(super) fn read(root: &Path, allowance: &mut Allowance) -> Result<Vec<File>> {
    if !root.join("Chart.yaml").exists() {
        return Err(Error::new("Chart.yaml is missing"));
    }
    let rules = rules(root).map_err(|error| error.within(IGNORE_FILE))?;
    let mut files = Vec::new();
    // In reverse, so that a directory's content comes in order, where its own name stands.
    let mut pending = entries(root, "").map_err(Error::new)?;
    while let Some(path) = pending.pop() {
        let failed = |error: io::Error| Error::new(error).within(&path);
        let location = root.join(&path);
        let metadata = fs::metadata(&location).map_err(failed)?;
        if rules.iter().any(|rule| rule.ignores(&path, metadata.is_dir())) {
            continue;
        }
        allowance.admit(&path)?;
        if metadata.is_dir() {
            pending.extend(entries(&location, &format!("{path}/")).map_err(failed)?);
        } else if metadata.is_file() {
            let content = fs::File::open(&location).map_err(failed)?;
            files.push(allowance.read(path, metadata.len(), content)?);
        } else {
            return Err(Error::new("not a regular file").within(&path));
        }
    }
    Ok(files)
}

fn entries(directory: &Path, prefix: &str) -> io::Result<Vec<String>> {
    let paths = fs::read_dir(directory)?.map(|entry| Ok(format!("{prefix}{}", entry?.file_name().to_string_lossy())));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort_unstable_by(|a, b| b.cmp(a));
    Ok(paths)
}

fn rules(root: &Path) -> Result<Vec<Rule>> {
    let location = root.join(IGNORE_FILE);
    let data = match fs::metadata(&location) {
        Ok(metadata) if metadata.is_file() => {
            let content = fs::File::open(location).map_err(Error::new)?;
            Allowance::default().read("the file".into(), metadata.len(), content)?.data
        }
        _ => Default::default(),
    };
    let text = becket_yaml::decode_text(&data).unwrap_or_else(|_| String::from_utf8_lossy(&data));
    let lines = text.lines().chain(["templates/.?*"]).map(str::trim).zip(1..);
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| Rule::parse(line).map_err(|error| error.within(format_args!("line {number}"))))
        .collect()
}

struct Rule {
    glob: Glob,
    negated: bool,
    directories_only: bool,
    whole_path: bool,
}

impl Rule {
    fn parse(line: &str) -> Result<Self> {
        if line.contains("**") {
            return Err(Error::new("Helm does not support ** here"));
        }
        let affirmed = line.strip_prefix('!').unwrap_or(line);
        let pattern = affirmed.strip_suffix('/').unwrap_or(affirmed);
        Ok(Self {
            glob: Glob::for_paths(pattern.strip_prefix('/').unwrap_or(pattern))?,
            negated: affirmed != line,
            directories_only: pattern != affirmed,
            whole_path: pattern.contains('/'),
        })
    }

    /// In Helm a negated rule makes no exception to the others: it ignores all that it does not match.
    fn ignores(&self, path: &str, is_directory: bool) -> bool {
        let name = if self.whole_path { path } else { base_name(path) };
        ((is_directory || !self.directories_only) && self.glob.matches(name)) != self.negated
    }
}
