//! The state of one render, and the ways into it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use crate::exec::{BUILTINS, settle};
use crate::syntax::tree::{Tree, is_blank};
use crate::syntax::{self, Origin};
use crate::templates::{ParseCache, Template, Templates};
use crate::value::CycleBreaker;
use crate::{Budget, Buffer, Error, Function, Limits, Map, Result, Str, Value, format};

/// Helm lets one name be included this many times within itself.
const NESTED_INCLUDES: usize = 1001;

pub(crate) type Functions = HashMap<&'static [u8], &'static Function>;

/// Parses and runs the templates of one render under one [`Budget`].
///
/// Dropping the engine empties every dict in which a template stored a list or dict, as it may contain itself.
pub struct Engine {
    functions: Functions,
    templates: RefCell<Templates>,
    parsed: RefCell<ParseCache>,
    budget: Budget,
    depth: Cell<usize>,
    output: Cell<usize>,
    host: Option<Box<dyn Any>>,
    cycles: RefCell<CycleBreaker>,
}

/// One level of nesting, left when this is dropped.
pub(crate) struct Level<'a>(&'a Cell<usize>);

impl<'a> Level<'a> {
    #[inline]
    fn enter(depth: &'a Cell<usize>, limit: usize) -> Option<Self> {
        (depth.get() < limit).then(|| {
            depth.set(depth.get() + 1);
            Level(depth)
        })
    }
}

impl Drop for Level<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

impl Engine {
    /// An engine with Go's functions and those of `libraries`. Of two with one name, the later wins.
    pub fn new(libraries: &[&'static [Function]], limits: Limits) -> Self {
        let mut functions = Functions::with_capacity_and_hasher(256, Default::default());
        let all = BUILTINS.iter().chain(libraries.iter().copied().flatten());
        functions.extend(all.map(|function| (function.name.as_bytes(), function)));
        Engine {
            functions,
            templates: RefCell::default(),
            parsed: RefCell::default(),
            budget: Budget::new(limits),
            depth: Cell::new(0),
            output: Cell::new(0),
            host: None,
            cycles: RefCell::default(),
        }
    }

    /// Attaches state for the host's functions.
    pub fn with_host(mut self, host: impl Any) -> Self {
        self.host = Some(Box::new(host));
        self
    }

    /// The state given to [`Engine::with_host`].
    pub fn host<T: Any>(&self) -> Option<&T> {
        self.host.as_ref()?.downcast_ref()
    }

    /// What is left of the limits.
    #[inline]
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Adds a file as the template `name`, and each template that it defines. Later definitions replace earlier ones.
    pub fn parse(&self, name: &str, source: impl Into<Str>) -> Result<()> {
        let source = &source.into();
        let tree = self.tree(Origin::File(name), source)?;
        let file = Rc::from(name);
        let body = Template::new(Some(Rc::clone(&file)), tree.clone(), None);
        let defines_itself = |(define, body): &(Str, Box<_>)| **define == *name.as_bytes() && !is_blank(body, source);
        if tree.defines.iter().any(defines_itself) && !body.is_blank() {
            return Err(Error::syntax("multiple definition of this file's own name").at(name, source, 0));
        }
        let mut templates = self.templates.borrow_mut();
        templates.define_all(Some(&file), &tree);
        templates.define(&name.into(), body);
        Ok(())
    }

    /// Runs a template whose result is part of the output.
    pub fn render(&self, name: &str, data: &Value) -> Result<Vec<u8>> {
        let text = self.run(&*self.template(name.as_bytes())?, data)?;
        self.output.set(self.output.get() + text.len());
        self.budget.check_text(self.output.get()).map_err(|error| error.at(name, b"", 0))?;
        Ok(text)
    }

    /// Runs a template on behalf of another.
    pub fn include(&self, name: &[u8], data: &Value) -> Result<Vec<u8>> {
        let template = self.template(name)?;
        let _level = Level::enter(&template.includes, NESTED_INCLUDES).ok_or_else(|| {
            let name = format::excerpt(name);
            Error::limit(format!(
                "template {name} includes itself more than the limit of {NESTED_INCLUDES} levels deep"
            ))
        })?;
        self.run(&template, data)
    }

    /// Runs a string as a template. What it defines lasts until it ends.
    pub fn evaluate(&self, text: &Str, data: &Value) -> Result<Vec<u8>> {
        if memchr::memchr(b'{', text).is_none() {
            return Ok(text.to_vec());
        }
        let tree = self.tree(Origin::Value, text)?;
        self.budget.step(tree.defines.len() * 4)?;
        self.budget.reserve(tree.defines.len().saturating_mul(128).saturating_mul(self.depth()))?;
        let shadowed = self.templates.borrow_mut().define_all(None, &tree);
        let result = self.run(&Template::new(None, tree, None), data);
        self.templates.borrow_mut().restore(shadowed);
        result
    }

    /// Sets a key on a template's behalf, noting that the dict may now contain itself.
    pub fn store(&self, map: &Map, key: Str, value: Value) {
        if value.is_container() {
            self.cycles.borrow_mut().watch(map);
        }
        map.insert(key, value);
    }

    fn tree(&self, origin: Origin<'_>, source: &Str) -> Result<Rc<Tree>> {
        if let Some(tree) = self.parsed.borrow().get(source) {
            return Ok(tree);
        }
        let tree = Rc::new(syntax::parse(origin, source, &self.functions, &self.budget)?);
        self.parsed.borrow_mut().insert(tree.clone());
        Ok(tree)
    }

    fn run(&self, template: &Template, data: &Value) -> Result<Vec<u8>> {
        let mut out = Buffer::new(&self.budget);
        template.run(self, settle(Some(data.clone())), &mut out)?;
        Ok(out.into_bytes())
    }

    pub(crate) fn template(&self, name: &[u8]) -> Result<Rc<Template>> {
        self.budget.scan(name.len())?;
        let template = self.templates.borrow().get(name);
        template.ok_or_else(|| Error::new(format!("no template {} is defined", format::excerpt(name))))
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth.get()
    }

    #[inline]
    pub(crate) fn enter(&self) -> Result<Level<'_>> {
        let limit = self.budget.limits().depth;
        Level::enter(&self.depth, limit)
            .ok_or_else(|| Error::limit(format!("templates call each other deeper than the limit of {limit} levels")))
    }
}
