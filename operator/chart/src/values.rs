//! The user's values, gathered from files and `--set` flags.

mod data;
pub(crate) mod file;
mod set;

use becket_gotemplate::{Map, Value};
use sha2::{Digest, Sha256};

pub(crate) use self::data::Data;
use self::data::Entries;
use self::set::Syntax;
use crate::error::{Error, Result};

/// What the user lays over a chart's defaults. Later additions win. After an error it may hold part of the addition.
#[derive(Clone, Default)]
pub struct Values {
    entries: Entries,
    /// The nulls that `--set a[9]=x` has put in lists so far.
    padding: usize,
}

impl Values {
    /// As `-f`. Errors start with `origin`.
    pub fn merge_yaml(&mut self, origin: &str, text: &[u8]) -> Result<()> {
        let lost = |line| {
            let cause = "this lies past the end of the document, where Helm ignores it: check the indentation";
            Err(Error::new(format_args!("line {line}: {cause}")))
        };
        let values = file::read(text, lost).map_err(|error| error.within(origin))?;
        self.merge(Data::from(&Value::Map(values)), origin)
    }

    /// As `-f` of this JSON.
    pub fn merge_json(&mut self, origin: &str, json: &serde_json::Value) -> Result<()> {
        self.merge(Data::from_json(json), origin)
    }

    fn merge(&mut self, data: Data, origin: &str) -> Result<()> {
        match data {
            Data::Map(entries) => data::merge(&mut self.entries, entries),
            Data::Null => {}
            _ => return Err(Error::new("values must be a map").within(origin)),
        }
        Ok(())
    }

    /// As `--set`: `a.b=1,c[0]=x,d={y,z}`, where `true`, `null` and whole numbers are typed.
    pub fn set(&mut self, assignments: &str) -> Result<()> {
        self.assign("--set", assignments, Syntax::Items(&mut |text| Ok(set::typed(text))))
    }

    /// As `--set-string`.
    pub fn set_string(&mut self, assignments: &str) -> Result<()> {
        let mut read = |text: String| Ok(Data::Text(text.into()));
        self.assign("--set-string", assignments, Syntax::Items(&mut read))
    }

    /// As `--set-file`, where `read` gives the content of each file that is named.
    pub fn set_file(
        &mut self,
        assignments: &str,
        mut read: impl FnMut(&str) -> std::result::Result<Vec<u8>, String>,
    ) -> Result<()> {
        let mut read = |name: String| read(&name).map(Data::Text).map_err(Error::new);
        self.assign("--set-file", assignments, Syntax::Items(&mut read))
    }

    /// As `--set-json`: `a.b=[1],c={"d":2}`, or one JSON object.
    pub fn set_json(&mut self, assignments: &str) -> Result<()> {
        if assignments.trim_start().starts_with('{') {
            let json = serde_json::from_str(assignments).map_err(|error| Error::new(error).within("--set-json"))?;
            return self.merge_json("--set-json", &json);
        }
        self.assign("--set-json", assignments, Syntax::Json)
    }

    /// As `--set-literal`: one key, and all that follows its `=`.
    pub fn set_literal(&mut self, assignment: &str) -> Result<()> {
        self.assign("--set-literal", assignment, Syntax::Literal)
    }

    fn assign(&mut self, flag: &str, assignments: &str, syntax: Syntax) -> Result<()> {
        set::apply(&mut self.entries, &mut self.padding, assignments, syntax).map_err(|error| error.within(flag))
    }

    /// The values as Helm stores them in a release's `config`.
    pub fn to_json(&self) -> serde_json::Value {
        data::entries_to_json(&self.entries)
    }

    /// A SHA-256 that differs whenever a template could tell the values apart, as it can `--set a=1` from `a: 1`.
    pub fn digest(&self) -> [u8; 32] {
        let mut hash = Sha256::new();
        data::hash_entries(&self.entries, &mut hash);
        hash.finalize().into()
    }

    /// About the memory that they take. YAML aliases can make that far more than the size of their text.
    pub fn bytes(&self) -> usize {
        data::entries_bytes(&self.entries)
    }

    /// A copy in which everything at and below the path has another value of the same type.
    pub(crate) fn with_changed(&self, path: &[String]) -> Self {
        let mut root = Data::Map(self.entries.clone());
        root.find_mut(path).into_iter().for_each(Data::change);
        self.with_root(root)
    }

    /// A copy without the key at this path. A list keeps its items.
    pub(crate) fn without(&self, path: &[String]) -> Self {
        let mut root = Data::Map(self.entries.clone());
        if let Some((key, parent)) = path.split_last()
            && let Some(Data::Map(entries)) = root.find_mut(parent)
        {
            entries.remove(key);
        }
        self.with_root(root)
    }

    fn with_root(&self, root: Data) -> Self {
        Self { entries: if let Data::Map(entries) = root { entries } else { Entries::new() }, padding: self.padding }
    }

    /// A fresh copy for templates to work on.
    pub(crate) fn to_map(&self) -> Map {
        data::entries_to_map(&self.entries)
    }
}

/// Shows no values, as they may be secret.
impl std::fmt::Debug for Values {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Values").finish_non_exhaustive()
    }
}
