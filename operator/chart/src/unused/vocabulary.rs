//! The keys that a chart knows, as far as its files show without rendering them.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use serde_json::Value;

use crate::chart::Chart;
use crate::defaults::Defaults;
use crate::error::Result;
use crate::load::Package;

pub(super) struct Vocabulary<'a> {
    defaults: Vec<Defaults>,
    root: &'a Package,
    /// Each two names that follow each other in a template, such as `Values` and `image` in `.Values.image.tag`.
    fields: OnceCell<BTreeSet<(&'a str, &'a str)>>,
}

impl<'a> Vocabulary<'a> {
    pub fn of(chart: &'a Chart) -> Result<Self> {
        Ok(Self { defaults: chart.defaults()?, root: &chart.root, fields: OnceCell::new() })
    }

    /// Whether the chart lists this key among its defaults, or a template names it.
    pub fn has(&self, path: &[String]) -> bool {
        let Some((key, parent)) = path.split_last() else { return true };
        let is_subchart = self.defaults.iter().any(|defaults| defaults.prefix == path);
        let is_listed = self.listed_at(parent).any(|listed| listed.get(key).is_some());
        let is_at_top = self.name_of(parent) == "Values";
        // A default that outlived its template is no use either.
        is_subchart
            || (is_listed && !is_at_top)
            || self.root.any(&|package| mentions(package, &format!("{}.{key}", self.name_of(parent))))
            || (is_listed && self.root.any(&|package| mentions(package, key)))
    }

    pub fn lists_keys_of(&self, parent: &[String]) -> bool {
        parent.is_empty() || self.listed_at(parent).any(|listed| listed.as_object().is_some_and(|map| !map.is_empty()))
    }

    /// Whether any template has the path's last key, in any place.
    pub fn is_word(&self, path: &[String]) -> bool {
        path.last().is_some_and(|key| self.root.any(&|package| mentions(package, key)))
    }

    /// A key beside this one that is spelt nearly alike, or else the same key one level up or down.
    pub fn nearest(&self, path: &[String]) -> Option<Vec<String>> {
        let (key, parent) = path.split_last()?;
        let listed = |parent| self.listed_at(parent).filter_map(Value::as_object).flatten();
        let is_here = |before: &str| before == self.name_of(parent) || !self.lists_keys_of(parent);
        let named = self.fields().iter().filter(|(before, _)| is_here(before)).map(|(_, name)| *name);
        let beside = listed(parent).map(|(name, _)| name.as_str()).chain(named);
        let respelt = || Some([parent, &[becket_schema::nearest(key, beside)?.to_owned()]].concat());
        let below = || {
            let (name, _) = listed(parent).find(|(_, value)| value.get(key).is_some())?;
            Some([parent, &[name.clone(), key.clone()]].concat())
        };
        let above = || {
            let (_, grandparent) = parent.split_last()?;
            listed(grandparent).any(|(name, _)| name == key).then(|| [grandparent, std::slice::from_ref(key)].concat())
        };
        respelt().or_else(below).or_else(above)
    }

    /// What each chart's defaults have at this path. Globals reach every subchart.
    fn listed_at(&self, path: &'_ [String]) -> impl Iterator<Item = &Value> + use<'_, 'a> {
        let is_global = path.first().is_some_and(|key| key == "global");
        let found = self.defaults.iter().filter_map(|Defaults { prefix, values, .. }| {
            let within = if is_global { path } else { path.strip_prefix(prefix.as_slice())? };
            within.iter().try_fold(values, |value, key| value.get(key))
        });
        found.collect::<Vec<_>>().into_iter()
    }

    /// What a template calls the map at this path.
    fn name_of<'p>(&self, path: &'p [String]) -> &'p str {
        let is_top = self.defaults.iter().any(|defaults| defaults.prefix == path);
        path.last().filter(|_| !is_top).map_or("Values", String::as_str)
    }

    fn fields(&self) -> &BTreeSet<(&'a str, &'a str)> {
        self.fields.get_or_init(|| {
            let (mut fields, mut unread) = (BTreeSet::new(), vec![self.root]);
            while let Some(package) = unread.pop() {
                unread.extend(&package.subcharts);
                let texts = package.templates.iter().filter_map(|file| str::from_utf8(&file.data).ok());
                for chain in texts.flat_map(|text| text.split(|c: char| !is_in_name(c) && c != '.')) {
                    fields.extend(chain.split('.').zip(chain.split('.').skip(1)));
                }
            }
            fields
        })
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether a template of this one chart has the name, and not only as part of a longer one.
fn mentions(package: &Package, name: &str) -> bool {
    package.templates.iter().any(|file| {
        let goes_on =
            |at: Option<usize>| at.and_then(|at| file.data.get(at)).is_some_and(|byte| is_in_name((*byte).into()));
        let mut places = memchr::memmem::find_iter(&file.data, name);
        places.any(|at| !goes_on(at.checked_sub(1)) && !goes_on(Some(at + name.len())))
    })
}
