//! Parses and runs templates on behalf of an [`Engine`].

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::exec::{self, BUILTINS, settle};
use crate::level::Level;
use crate::runtime::Interpret;
use crate::syntax::tree::{Tree, is_blank};
use crate::syntax::{self, Functions, Origin};
use crate::templates::{ParseCache, Template, Templates};
use crate::{Buffer, Engine, Error, Function, Limits, Result, Str, Value, format};

/// Helm lets one name be included this many times within itself.
const NESTED_INCLUDES: usize = 1001;
/// What parsing costs even for the shortest text.
const PARSE_STEPS: usize = 40;

impl Engine {
    /// An engine with Go's functions and those of `libraries`. Of two with one name, the later wins.
    pub fn new(libraries: &[&'static [Function]], limits: Limits) -> Self {
        let mut functions = Functions::with_capacity_and_hasher(256, Default::default());
        let all = BUILTINS.iter().chain(libraries.iter().copied().flatten());
        functions.extend(all.map(|function| (function.name.as_bytes(), function)));
        Engine::with_interpreter(Interpreter { functions, ..Interpreter::default() }, limits)
    }
}

#[derive(Default)]
struct Interpreter {
    functions: Functions,
    templates: RefCell<Templates>,
    parsed: RefCell<ParseCache>,
    /// The bytes that all rendered files have so far.
    output: Cell<usize>,
}

impl Interpret for Interpreter {
    fn parse(&self, engine: &Engine, name: &str, source: &Str) -> Result<()> {
        let tree = self.tree(engine, Origin::File(name), source)?;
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

    fn render(&self, engine: &Engine, name: &str, data: &Value) -> Result<Vec<u8>> {
        let template = self.templates.borrow().get(name.as_bytes(), engine.budget())?;
        let text = self.run(engine, &template, data)?;
        self.output.set(self.output.get() + text.len());
        engine.budget().check_text(self.output.get()).map_err(|error| error.at(name, b"", 0))?;
        Ok(text)
    }

    fn include(&self, engine: &Engine, name: &[u8], data: &Value) -> Result<Vec<u8>> {
        let template = self.templates.borrow().get(name, engine.budget())?;
        let _level = Level::enter(&template.includes, NESTED_INCLUDES).ok_or_else(|| {
            let name = format::excerpt(name);
            Error::limit(format!(
                "template {name} includes itself more than the limit of {NESTED_INCLUDES} levels deep"
            ))
        })?;
        self.run(engine, &template, data)
    }

    fn evaluate(&self, engine: &Engine, text: &Str, data: &Value) -> Result<Vec<u8>> {
        if memchr::memchr(b'{', text).is_none() {
            return Ok(text.to_vec());
        }
        let tree = self.tree(engine, Origin::Value, text)?;
        engine.budget().step(tree.defines.len() * 4)?;
        engine.budget().reserve(tree.defines.len().saturating_mul(128).saturating_mul(engine.depth()))?;
        let shadowed = self.templates.borrow_mut().define_all(None, &tree);
        let result = self.run(engine, &Template::new(None, tree, None), data);
        self.templates.borrow_mut().restore(shadowed);
        result
    }
}

impl Interpreter {
    fn tree(&self, engine: &Engine, origin: Origin<'_>, source: &Str) -> Result<Rc<Tree>> {
        if let Some(tree) = self.parsed.borrow().get(source) {
            return Ok(tree);
        }
        engine.budget().step(PARSE_STEPS)?;
        let tree = Rc::new(syntax::parse(origin, source, &self.functions, engine.budget())?);
        self.parsed.borrow_mut().insert(tree.clone());
        Ok(tree)
    }

    fn run(&self, engine: &Engine, template: &Template, data: &Value) -> Result<Vec<u8>> {
        let mut out = Buffer::new(engine.budget());
        engine.trace.iter().for_each(|trace| trace.borrow_mut().begin_output());
        let ran = exec::run(engine, &self.templates, template, settle(Some(data.clone())), &mut out);
        engine.trace.iter().for_each(|trace| trace.borrow_mut().end_output(&out));
        ran?;
        Ok(out.into_bytes())
    }
}
