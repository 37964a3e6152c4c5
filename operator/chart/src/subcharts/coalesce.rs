//! Lays charts' defaults under the user's values, and hands globals down.
//!
//! Maps are shared here exactly where Helm shares them, because a template's `set` shows through every alias.

use std::collections::HashSet;

use becket_gotemplate::{Budget, Map, Str, Value};

use super::instance::Instance;
use crate::error::{Error, Result};

const GLOBAL: &str = "global";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// A null above deletes the default below, and a null default is no default.
    Delete,
    /// For a later pass to act on.
    Keep,
}

pub(crate) struct Coalescer<'a> {
    budget: &'a Budget,
    path: Vec<Str>,
    pub warnings: Vec<String>,
}

impl<'a> Coalescer<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, path: Vec::new(), warnings: Vec::new() }
    }

    /// Completes `values` to what the chart's templates see.
    pub fn complete(&mut self, chart: &Instance, values: &Map) -> Result<()> {
        self.apply(chart, values, Nulls::Delete)
    }

    pub(super) fn apply_to_copy(&mut self, chart: &Instance, values: &Map) -> Result<Map> {
        let values = self.copy(values)?;
        self.complete(chart, &values).map(|()| values)
    }

    pub(super) fn copy(&self, map: &Map) -> Result<Map> {
        Ok(Value::Map(map.clone()).deep_copy(self.budget)?.as_map().cloned().unwrap_or_default())
    }

    pub(super) fn apply(&mut self, chart: &Instance, values: &Map, nulls: Nulls) -> Result<()> {
        let subcharts: HashSet<&[u8]> = chart.children.iter().map(|child| child.name.as_bytes()).collect();
        for (key, default) in chart.defaults.borrow().iter() {
            match (values.get(key), default) {
                (Some(Value::Nil), _) if nulls == Nulls::Delete => _ = values.remove(key),
                (None, Value::Nil) if nulls == Nulls::Delete => {}
                (None, _) => values.insert(key, self.fresh(default, nulls)?),
                (Some(Value::Map(given)), Value::Map(_)) => {
                    // A null under a subchart's key must last until that subchart's own defaults are laid.
                    let nulls = if subcharts.contains(&**key) { Nulls::Keep } else { nulls };
                    if let Value::Map(default) = self.fresh(default, nulls)? {
                        self.under(key, |this| this.fill(&given, &default, nulls, 0))?;
                    }
                }
                _ => {}
            }
        }
        for child in &chart.children {
            let given = values.get(child.name).unwrap_or_else(|| Map::new().into());
            values.insert(child.name, given.clone());
            self.under(&child.name.into(), |this| {
                let Value::Map(given) = &given else {
                    return Err(Error::new(format_args!(
                        "{} must be a map: it holds a subchart's values",
                        this.place()
                    )));
                };
                this.pass_globals(values, given)?;
                this.apply(child, given, nulls)
            })?;
        }
        Ok(())
    }

    fn under(&mut self, key: &Str, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.path.push(key.clone());
        let outcome = work(self);
        self.path.pop();
        outcome
    }

    fn place(&self) -> String {
        self.path.iter().map(Str::lossy).collect::<Vec<_>>().join(".")
    }

    /// A copy of a default that templates may change.
    fn fresh(&self, default: &Value, nulls: Nulls) -> Result<Value> {
        match default {
            Value::Map(map) if nulls == Nulls::Delete => self.without_nulls(map, 0).map_err(Error::from),
            _ => default.deep_copy(self.budget).map_err(Error::from),
        }
    }

    fn without_nulls(&self, map: &Map, depth: usize) -> becket_gotemplate::Result<Value> {
        self.budget.descend(depth, || {
            self.budget.reserve_items(map.len() * 4)?;
            let entries = map.borrow();
            let copies = entries.iter().filter(|(_, value)| !value.is_nil()).map(|(key, value)| match value {
                Value::Map(inner) => Ok((key, self.without_nulls(inner, depth + 1)?)),
                _ => Ok((key, value.deep_copy(self.budget)?)),
            });
            copies.collect::<becket_gotemplate::Result<Map>>().map(Value::Map)
        })
    }

    /// Gives `upper` what only `lower` has, at every depth.
    pub(super) fn fill(&mut self, upper: &Map, lower: &Map, nulls: Nulls, depth: usize) -> Result<()> {
        if depth > becket_yaml::MAX_DEPTH {
            return Err(Error::new(format_args!("values nest deeper than the limit of {}", becket_yaml::MAX_DEPTH)));
        }
        self.budget.step(1 + lower.len() + upper.len())?;
        let entries = lower.entries();
        // Helm also copies nulls downwards, which shows where the lower map is shared.
        let null_keys: Vec<Str> = upper.borrow().iter().filter(|(_, v)| v.is_nil()).map(|(k, _)| k.clone()).collect();
        null_keys.into_iter().for_each(|key| lower.insert(key, Value::Nil));
        for (key, below) in entries {
            match (upper.get(&key), below) {
                (None, below) => upper.insert(key, below),
                (Some(Value::Nil), below) if nulls == Nulls::Delete && !below.is_nil() => _ = upper.remove(&key),
                (Some(Value::Map(above)), Value::Map(below)) => {
                    self.under(&key, |this| this.fill(&above, &below, nulls, depth + 1))?;
                }
                (Some(Value::Nil), _) => {}
                (Some(_), Value::Map(_)) => {
                    self.warnings.push(format!("{}.{} replaces a map with another type", self.place(), key.lossy()));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The parent's globals win, except where only one side has a map.
    fn pass_globals(&mut self, parent: &Map, child: &Map) -> Result<()> {
        let globals = |values: &Map| values.get(GLOBAL).unwrap_or_else(|| Map::new().into());
        let (Value::Map(inherited), Value::Map(own)) = (globals(parent), globals(child)) else {
            self.warnings.push(format!("global is not a map, so {} inherits none", self.place()));
            return Ok(());
        };
        self.budget.step(inherited.len())?;
        for (key, value) in inherited.entries() {
            match (value, own.get(&key)) {
                (Value::Map(map), existing @ (None | Some(Value::Map(_)))) => {
                    self.budget.reserve_items(map.len() * 4)?;
                    let shallow = Map::from_iter(map.entries());
                    if let Some(Value::Map(existing)) = existing {
                        self.fill(&shallow, &existing, Nulls::Keep, 0)?;
                    }
                    own.insert(key, shallow);
                }
                (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
                (value, _) => own.insert(key, value),
            }
        }
        child.insert(GLOBAL, own);
        Ok(())
    }
}
