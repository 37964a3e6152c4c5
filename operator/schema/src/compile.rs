//! Checks that a schema is well formed, and resolves its references and patterns.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use becket_gotemplate::Budget;
use becket_sprig::Regex;
use serde_json::Value;
use url::Url;

use crate::error::{Error, Result};
use crate::keywords::Draft;

/// Where Helm pretends that the schema lies.
const LOCATION: &str = "file:///values.schema.json";
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The steps that compiling all patterns may take. It bounds their memory, which the budget does not see.
const MAX_PATTERN_STEPS: u64 = 2_000_000;

pub(crate) struct Schema<'a> {
    pub root: &'a Value,
    draft: Draft,
    /// By address, the schemas of another draft: a bundled document keeps its own.
    other_drafts: HashMap<*const Value, Draft>,
    /// By the address of a reference's string. One that leads outside the document has no entry.
    targets: HashMap<*const Value, &'a Value>,
    patterns: HashMap<&'a str, Regex>,
    /// Whether any `unevaluatedProperties` or `unevaluatedItems` needs to know what other keywords looked at.
    pub tracks_evaluation: bool,
}

impl<'a> Schema<'a> {
    pub fn compile(root: &'a Value, budget: &Budget, warn: &mut dyn FnMut(String)) -> Result<Self> {
        let draft = match root["$schema"].as_str() {
            Some(url) if Draft::named(url).is_none() => {
                Url::parse(url).map_err(|_| Error::new("$schema: expected the URL of a draft"))?;
                warn(format!("the metaschema {url} is not fetched; draft 2020-12 is assumed"));
                Draft::V2020
            }
            url => url.and_then(Draft::named).unwrap_or(Draft::V2020),
        };
        if !(root.is_object() || root.is_boolean()) {
            return Err(Error::new("a schema must be an object"));
        }
        let base = Rc::new(Url::parse(LOCATION).map_err(Error::new)?);
        let (other_drafts, targets, patterns) = Default::default();
        let mut compiler = Compiler {
            schema: Self { root, draft, other_drafts, targets, patterns, tracks_evaluation: false },
            budget,
            named: HashMap::from([(Url::clone(&base), root)]),
            bases: HashMap::new(),
            examined: HashSet::new(),
            pattern_steps: 0,
        };
        compiler.examine(root, &base, draft).map_err(|error| error.within("the schema is invalid"))?;
        if !compiler.bases.is_empty() {
            compiler.link(warn)?;
        }
        Ok(compiler.schema)
    }

    pub fn target(&self, reference: &Value) -> Option<&'a Value> {
        self.targets.get(&ptr::from_ref(reference)).copied()
    }

    pub fn is_match(&self, pattern: &str, text: &[u8], budget: &Budget) -> becket_gotemplate::Result<bool> {
        self.patterns.get(pattern).map_or(Ok(false), |regex| regex.is_match(text, budget))
    }

    pub fn draft_of(&self, schema: &Value) -> Draft {
        self.other_drafts.get(&ptr::from_ref(schema)).copied().unwrap_or(self.draft)
    }
}

struct Compiler<'a, 'b> {
    schema: Schema<'a>,
    budget: &'b Budget,
    /// The schemas that have an identifier or an anchor.
    named: HashMap<Url, &'a Value>,
    /// What each reference is relative to, by the address of its string.
    bases: HashMap<*const Value, Rc<Url>>,
    examined: HashSet<*const Value>,
    pattern_steps: u64,
}

impl<'a> Compiler<'a, '_> {
    fn examine(&mut self, schema: &'a Value, base: &Rc<Url>, outer: Draft) -> Result<()> {
        let Some(keywords) = schema.as_object().filter(|_| self.examined.insert(schema)) else { return Ok(()) };
        self.budget.step(keywords.len())?;
        let own = schema["$schema"].as_str().and_then(Draft::named);
        let draft = own.filter(|draft| draft.id(schema).is_some_and(names_document)).unwrap_or(outer);
        if draft != self.schema.draft {
            self.schema.other_drafts.insert(schema, draft);
        }
        let own_base = draft.id(schema).map(|id| self.identify(schema, id, base)).transpose()?;
        for (keyword, value) in keywords {
            self.examine_keyword(schema, keyword, value, own_base.as_ref().unwrap_or(base))
                .map_err(|error| error.within(keyword))?;
        }
        Ok(())
    }

    /// Notes what an identifier names, and returns the base for the references inside its schema.
    fn identify(&mut self, schema: &'a Value, id: &str, base: &Url) -> Result<Rc<Url>> {
        let mut url = self.join(base, id)?;
        match url.fragment().unwrap_or_default() {
            "" => {}
            _ if self.schema.draft_of(schema) >= Draft::V2019 => {
                return Err(Error::new(format_args!("$id: {id:?} may not have a fragment in this draft")));
            }
            pointer if pointer.starts_with('/') => {}
            _ => self.name(url.clone(), schema, id)?,
        }
        url.set_fragment(None);
        if names_document(id) {
            self.name(url.clone(), schema, id)?;
        }
        Ok(Rc::new(url))
    }

    fn name(&mut self, url: Url, schema: &'a Value, written: &str) -> Result<()> {
        match self.named.insert(url, schema) {
            Some(other) if !ptr::eq(other, schema) => {
                Err(Error::new(format_args!("two schemas are called {written:?}")))
            }
            _ => Ok(()),
        }
    }

    fn examine_keyword(&mut self, schema: &'a Value, keyword: &str, value: &'a Value, base: &Rc<Url>) -> Result<()> {
        let draft = self.schema.draft_of(schema);
        let Some(shape) = draft.shape(keyword) else { return Ok(()) };
        if let Some(expected) = shape.unmet_by(value, draft) {
            return Err(Error::new(format_args!("expected {expected}")));
        }
        match (keyword, value) {
            ("pattern", Value::String(pattern)) => self.add_pattern(pattern)?,
            ("patternProperties", Value::Object(map)) => map.keys().try_for_each(|key| self.add_pattern(key))?,
            ("$anchor" | "$dynamicAnchor", Value::String(name)) => {
                self.name(self.join(base, &format!("#{name}"))?, schema, name)?;
            }
            ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) => {
                let bound = keyword.replace("exclusiveM", "m");
                schema.get(&bound).ok_or_else(|| Error::new(format_args!("expected {bound} beside it")))?;
            }
            ("unevaluatedProperties" | "unevaluatedItems", _) => self.schema.tracks_evaluation = true,
            _ if REFERENCES.contains(&keyword) => _ = self.bases.insert(value, base.clone()),
            _ => {}
        }
        for (key, inner) in shape.schemas(value) {
            self.examine(inner, base, draft).map_err(|error| key.into_iter().fold(error, Error::within))?;
        }
        Ok(())
    }

    fn join(&self, base: &Url, reference: &str) -> Result<Url> {
        const MAX_URL: usize = 2048;
        self.budget.step(base.as_str().len())?;
        let url = base.join(reference).ok().filter(|url| url.as_str().len() <= MAX_URL);
        url.ok_or_else(|| Error::new(format_args!("{reference:?} is not a valid URL")))
    }

    fn add_pattern(&mut self, pattern: &'a str) -> Result<()> {
        if !self.schema.patterns.contains_key(pattern) {
            let before = self.budget.steps_used();
            self.schema.patterns.insert(pattern, Regex::new(pattern.as_bytes(), self.budget)?);
            self.pattern_steps += self.budget.steps_used() - before;
            if self.pattern_steps > MAX_PATTERN_STEPS {
                return Err(Error::new(format_args!("the patterns take over {MAX_PATTERN_STEPS} steps to compile")));
            }
        }
        Ok(())
    }

    /// Resolves the references that validation can reach. As in Helm, a broken one in an unused definition is harmless.
    fn link(&mut self, warn: &mut dyn FnMut(String)) -> Result<()> {
        let (mut pending, mut seen) = (vec![self.schema.root], HashSet::new());
        while let Some(schema) = pending.pop() {
            let draft = self.schema.draft_of(schema);
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                let is_unused = match keyword.as_str() {
                    "definitions" | "$defs" => true,
                    "then" | "else" => schema.get("if").is_none(),
                    _ => draft.hides(schema, keyword),
                };
                if is_unused {
                    continue;
                }
                self.budget.step(1)?;
                let inner = draft.shape(keyword).map(|shape| shape.schemas(value));
                pending.extend(inner.into_iter().flatten().map(|(_, inner)| inner));
                let (Some(base), Some(reference)) = (self.bases.get(&ptr::from_ref(value)), value.as_str()) else {
                    continue;
                };
                let Some((target, base)) = self.resolve(self.join(base, reference)?, reference)? else {
                    warn(format!("the reference to {reference} is not fetched, and allows any value"));
                    continue;
                };
                self.schema.targets.insert(value, target);
                if seen.insert(ptr::from_ref(target)) {
                    // It may lie under a keyword that is not known to hold schemas.
                    let outer = self.named.get(&base).map_or(draft, |document| self.schema.draft_of(document));
                    self.examine(target, &Rc::new(base), outer).map_err(|error| error.within(reference))?;
                    pending.push(target);
                }
            }
        }
        Ok(())
    }

    /// The schema at a URL, with the URL of its document, or `None` if that is on the network.
    fn resolve(&self, url: Url, reference: &str) -> Result<Option<(&'a Value, Url)>> {
        let mut document = url.clone();
        document.set_fragment(None);
        let fragment = percent_encoding::percent_decode_str(url.fragment().unwrap_or_default()).decode_utf8_lossy();
        let target = match self.named.get(&document) {
            None if matches!(url.scheme(), "http" | "https" | "urn") => return Ok(None),
            None => None,
            Some(resource) => self.named.get(&url).copied().or_else(|| resource.pointer(&fragment)),
        };
        match target {
            Some(target @ (Value::Object(_) | Value::Bool(_))) => Ok(Some((target, document))),
            _ => Err(Error::new(format_args!("the reference {reference:?} leads to no schema in this file"))),
        }
    }
}

/// Whether an identifier is more than a fragment.
fn names_document(id: &str) -> bool {
    !id.is_empty() && !id.starts_with('#')
}
