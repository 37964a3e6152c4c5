//! Finding the user's values that no template uses.
//!
//! That `values.yaml` lacks a key proves nothing, as charts read many keys that they do not list. So a key is called
//! unused only if the output stays the same both when its value is changed and when it is removed. Cheaper signs that a
//! key is real are tried first, and they can only keep a key from being reported.

mod vocabulary;

use std::collections::HashSet;

use serde_json::Value;

use self::vocabulary::Vocabulary;
use crate::chart::Chart;
use crate::error::Result;
use crate::render::{Capabilities, Environment, Randomness, Release, Rendered};
use crate::values::Values;

/// For one release. Each is a render.
const MOST_TRIALS: usize = 200;

/// A key of the user's values that has no effect. Nor has any key below it.
#[derive(Debug, PartialEq)]
pub struct UnusedValue {
    pub path: Vec<String>,
    /// The path of a key that the chart has, and that may have been meant.
    pub nearest: Option<Vec<String>>,
}

#[derive(Debug, Default)]
pub struct UnusedValues {
    pub found: Vec<UnusedValue>,
    /// There were too many keys to try them all.
    pub is_cut_short: bool,
}

impl Chart {
    /// `output` is what these values render to.
    pub fn unused_values(
        &self,
        values: &Values,
        release: &Release,
        capabilities: &Capabilities,
        max_steps: Option<u64>,
        output: &str,
    ) -> Result<UnusedValues> {
        let environment = Environment::new(None, Randomness::Fixed, max_steps);
        let render = |values: &Values| self.render_unchecked(values, release, capabilities, &environment).ok();
        let mut search = Search {
            values,
            render: &render,
            baseline: None,
            trials: 0,
            vocabulary: Vocabulary::of(self)?,
            output_lines: output
                .lines()
                .map(|line| line.trim_start_matches([' ', '-']).replace(['"', '\''], ""))
                .collect(),
            found: Vec::new(),
        };
        search.below(&[], &values.to_json());
        Ok(UnusedValues { found: search.found, is_cut_short: search.trials > MOST_TRIALS })
    }
}

struct Search<'a> {
    values: &'a Values,
    render: &'a dyn Fn(&Values) -> Option<Rendered>,
    baseline: Option<Option<Rendered>>,
    trials: usize,
    vocabulary: Vocabulary<'a>,
    /// With no indentation or quotes.
    output_lines: HashSet<String>,
    found: Vec<UnusedValue>,
}

impl Search<'_> {
    fn below(&mut self, parent: &[String], value: &Value) {
        for (key, child) in children(value) {
            let path = [parent, &[key]].concat();
            let may_be_unused = value.is_object() && !self.vocabulary.has(&path) && !self.is_in_output(&path, child);
            if !may_be_unused || self.has_effect(&path) {
                self.below(&path, child);
                continue;
            }
            let nearest = self.vocabulary.nearest(&path);
            // Where a chart lists no keys, any key is right. It has no effect while that part of the chart is off.
            let is_misspelt = nearest.is_some() && !self.vocabulary.is_word(&path);
            if self.vocabulary.lists_keys_of(parent) || is_misspelt || self.has_effect(parent) {
                self.found.push(UnusedValue { path, nearest });
            }
        }
    }

    /// Whether the output has a line for this key and value, or for any below it.
    fn is_in_output(&self, path: &[String], value: &Value) -> bool {
        let has_line = |key: &str, value: &Value| match value {
            Value::String(text) => self.output_lines.contains(&format!("{key}: {text}")),
            scalar => self.output_lines.contains(&format!("{key}: {scalar}")),
        };
        let mut unseen = vec![(path.last().cloned().unwrap_or_default(), value)];
        while let Some((key, value)) = unseen.pop() {
            // A misspelt map may hold what the defaults hold, so its key must be in the output too.
            let is_listed =
                value.is_array() || self.output_lines.contains(&format!("{key}:")) || key.parse::<usize>().is_ok();
            if !value.is_object() && !value.is_array() && has_line(&key, value) {
                return true;
            }
            unseen.extend(children(value).filter(|_| is_listed));
        }
        false
    }

    fn has_effect(&mut self, path: &[String]) -> bool {
        [Values::with_changed, Values::without].iter().any(|edit| {
            self.trials += 1;
            self.trials > MOST_TRIALS || {
                let baseline = self.baseline.get_or_insert_with(|| (self.render)(self.values));
                let trial = (self.render)(&edit(self.values, path));
                !baseline.as_ref().zip(trial).is_some_and(|(baseline, trial)| baseline.has_same_output(&trial))
            }
        })
    }
}

fn children(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let fields = value.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
    fields.chain(value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item)))
}
