//! Parses the structure of a template: text, control blocks and definitions.

use foldhash::HashMap;

use super::lexer::{Fault, Kind, Lexer, Token};
use super::literal;
use super::tree::{Block, Choice, Invocation, Node, ROOT, Range, Tree, Variable, Weight, is_blank};
use crate::{Budget, Error, Function, Result, Str, Value};

/// A generous guess at the memory that one token adds to the tree.
const BYTES_PER_TOKEN: usize = 64;

/// The functions that a template may call, by name.
pub(crate) type Functions = HashMap<&'static [u8], &'static Function>;

/// Where a source text comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    File(&'a str),
    /// A string, which may be a password that happens to hold braces. Errors quote no token of it.
    Value,
}

impl<'a> Origin<'a> {
    pub(crate) fn name(self) -> &'a str {
        match self {
            Origin::File(name) => name,
            Origin::Value => "<tpl>",
        }
    }
}

pub(crate) fn parse(origin: Origin<'_>, source: &Str, functions: &Functions, budget: &Budget) -> Result<Tree> {
    let mut parser = Parser {
        origin,
        source,
        functions,
        budget,
        lexer: Lexer::new(source),
        peeked: None,
        scope: Scope::default(),
        depth: 0,
        defines: HashMap::default(),
        weight: Weight::default(),
    };
    let small_enough = budget.check_text(source.len()).and_then(|()| budget.scan(source.len()));
    small_enough.map_err(|error| parser.place(error, 0))?;
    let (body, stop) = parser.block()?;
    match stop {
        Stop::EndOfFile => {}
        Stop::End(at) => return Err(parser.error("unexpected {{end}}", at)),
        Stop::Else(at) => return Err(parser.error("unexpected {{else}}", at)),
    }
    let defines = parser.defines.into_iter().collect();
    Ok(Tree { source: source.clone(), body, defines, weight: parser.weight })
}

pub(super) struct Parser<'a> {
    origin: Origin<'a>,
    source: &'a [u8],
    pub(super) functions: &'a Functions,
    budget: &'a Budget,
    pub(super) lexer: Lexer<'a>,
    peeked: Option<Token>,
    pub(super) scope: Scope<'a>,
    depth: usize,
    defines: HashMap<Str, Block>,
    weight: Weight,
}

/// What is in scope in the template being parsed. A `define` or `block` starts afresh.
#[derive(Default)]
pub(super) struct Scope<'a> {
    /// Each name that was ever declared, with its number and how many of its declarations are in scope.
    names: HashMap<&'a [u8], (Variable, usize)>,
    declared: Vec<&'a [u8]>,
    loops: usize,
}

impl<'a> Scope<'a> {
    pub(super) fn declare(&mut self, name: &'a [u8]) -> Variable {
        if name == b"$" {
            return ROOT;
        }
        let unused = self.names.len() as Variable + 1;
        let (variable, count) = self.names.entry(name).or_insert((unused, 0));
        *count += 1;
        self.declared.push(name);
        *variable
    }

    pub(super) fn find(&self, name: &[u8]) -> Option<Variable> {
        if name == b"$" {
            return Some(ROOT);
        }
        self.names.get(name).filter(|(_, count)| *count > 0).map(|(variable, _)| *variable)
    }

    fn unwind(&mut self, mark: usize) {
        for name in self.declared.drain(mark..) {
            self.names.entry(name).and_modify(|(_, count)| *count -= 1);
        }
    }
}

/// What ended a block.
enum Stop {
    EndOfFile,
    End(u32),
    /// The rest of the action is still to be read.
    Else(u32),
}

impl<'a> Parser<'a> {
    fn place(&self, error: Error, at: u32) -> Error {
        error.at(self.origin.name(), self.source, at as usize)
    }

    pub(super) fn error(&self, message: impl Into<String>, at: u32) -> Error {
        self.place(Error::syntax(message), at)
    }

    /// An error about a token, which is quoted unless it may be secret.
    pub(super) fn error_about(&self, before: &str, token: Token, after: &str) -> Error {
        let quoted = match self.origin {
            Origin::File(_) => format!("{} ", crate::format::excerpt(self.text(token).trim_ascii())),
            Origin::Value => String::new(),
        };
        self.error(format!("{before} {quoted}{after}"), token.span.start)
    }

    pub(super) fn unexpected(&self, token: Token, context: &str) -> Error {
        self.error_about("unexpected token", token, &format!("in {context}"))
    }

    fn fault(&self, (problem, at): Fault) -> Error {
        self.error(problem, at as u32)
    }

    pub(super) fn text(&self, token: Token) -> &'a [u8] {
        token.span.of(self.source)
    }

    pub(super) fn peek(&mut self) -> Result<Token> {
        if let Some(token) = self.peeked {
            return Ok(token);
        }
        let token = self.lexer.token().map_err(|fault| self.fault(fault))?;
        self.charge(token.span.start)?;
        Ok(*self.peeked.insert(token))
    }

    pub(super) fn next(&mut self) -> Result<Token> {
        self.peek().inspect(|_| self.peeked = None)
    }

    fn charge(&mut self, at: u32) -> Result<()> {
        self.weight.add(BYTES_PER_TOKEN);
        self.budget.step(2).and_then(|()| self.budget.reserve(0)).map_err(|error| self.place(error, at))
    }

    fn close(&mut self, context: &str) -> Result<()> {
        let token = self.next()?;
        if token.kind == Kind::Close { Ok(()) } else { Err(self.unexpected(token, context)) }
    }

    /// Parses something that can contain itself.
    pub(super) fn nested<T>(&mut self, at: u32, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limit = self.budget.limits().nesting;
        if self.depth >= limit {
            let message = format!("blocks and parentheses nest deeper than the limit of {limit} levels");
            return Err(self.place(Error::limit(message), at));
        }
        self.depth += 1;
        let parsed = self.budget.with_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    fn block(&mut self) -> Result<(Block, Stop)> {
        let mut nodes = Vec::new();
        let stop = loop {
            let (text, more) = self.lexer.text();
            if !text.is_empty() {
                self.charge(text.start)?;
                nodes.push(Node::Text(text));
            }
            if !more {
                break Stop::EndOfFile;
            }
            if self.lexer.skip_comment().map_err(|fault| self.fault(fault))? {
                continue;
            }
            let first = self.peek()?;
            let at = first.span.start;
            let keyword = self.text(first);
            if !is_keyword(keyword) {
                nodes.push(Node::Action(self.pipeline("command", Kind::Close)?));
                continue;
            }
            self.next()?;
            match keyword {
                b"end" => break self.close("end").map(|()| Stop::End(at))?,
                b"else" => break Stop::Else(at),
                b"define" if self.depth == 0 => self.nested(at, Self::define)?,
                _ => nodes.push(self.nested(at, |parser| parser.control(first))?),
            }
        };
        Ok((nodes.into(), stop))
    }

    /// A block that must stop at `end`.
    fn last_block(&mut self, context: &str, opened: u32) -> Result<Block> {
        match self.block()? {
            (block, Stop::End(_)) => Ok(block),
            (_, Stop::Else(at)) => Err(self.error("expected {{end}}, found {{else}}", at)),
            (_, Stop::EndOfFile) => Err(self.unclosed(context, opened)),
        }
    }

    fn unclosed(&self, context: &str, opened: u32) -> Error {
        self.error(format!("unexpected EOF: this {context} has no {{{{end}}}}"), opened)
    }

    fn control(&mut self, keyword: Token) -> Result<Node> {
        let at = keyword.span.start;
        match self.text(keyword) {
            b"if" => self.choice("if", at),
            b"with" => self.choice("with", at),
            b"range" => self.range(at),
            b"break" => self.jump(Node::Break, "{{break}}", at),
            b"continue" => self.jump(Node::Continue, "{{continue}}", at),
            b"template" => {
                let name = self.template_name("template clause")?;
                let data = match self.peek()?.kind {
                    Kind::Close => self.next().map(|_| None)?,
                    _ => Some(self.pipeline("template clause", Kind::Close)?),
                };
                Ok(Node::Template(Box::new(Invocation { at, name, data })))
            }
            b"block" => {
                let name = self.template_name("block clause")?;
                let data = Some(self.pipeline("block clause", Kind::Close)?);
                self.definition(name.clone(), "block", at)?;
                Ok(Node::Template(Box::new(Invocation { at, name, data })))
            }
            _ => Err(self.error("{{define}} is only allowed at the top level", at)),
        }
    }

    fn choice(&mut self, keyword: &str, at: u32) -> Result<Node> {
        let mark = self.scope.declared.len();
        let mut branches = Vec::with_capacity(1);
        let otherwise = loop {
            let condition = self.pipeline(keyword, Kind::Close)?;
            let (body, stop) = self.block()?;
            branches.push((condition, body));
            if matches!(stop, Stop::Else(_)) && self.peek().map(|next| self.text(next))? == keyword.as_bytes() {
                self.next()?;
            } else {
                break self.otherwise(stop, keyword, at)?;
            }
        };
        self.scope.unwind(mark);
        Ok(Node::Choice(Box::new(Choice { sets_dot: keyword == "with", branches: branches.into(), otherwise })))
    }

    fn range(&mut self, at: u32) -> Result<Node> {
        let mark = self.scope.declared.len();
        let over = self.pipeline("range", Kind::Close)?;
        self.scope.loops += 1;
        let (body, stop) = self.block()?;
        self.scope.loops -= 1;
        let otherwise = self.otherwise(stop, "range", at)?;
        self.scope.unwind(mark);
        Ok(Node::Range(Box::new(Range { over, body, otherwise })))
    }

    fn otherwise(&mut self, stop: Stop, context: &str, opened: u32) -> Result<Block> {
        match stop {
            Stop::End(_) => Ok(Block::default()),
            Stop::Else(_) => self.close("else").and_then(|()| self.last_block(context, opened)),
            Stop::EndOfFile => Err(self.unclosed(context, opened)),
        }
    }

    fn jump(&mut self, node: Node, context: &str, at: u32) -> Result<Node> {
        self.close(context)?;
        if self.scope.loops > 0 { Ok(node) } else { Err(self.error(format!("{context} outside {{{{range}}}}"), at)) }
    }

    fn template_name(&mut self, context: &str) -> Result<Str> {
        let token = self.next()?;
        let quoted = matches!(token.kind, Kind::String | Kind::RawString);
        match quoted.then(|| literal::value(token.kind, self.text(token))) {
            Some(Some(Value::Str(name))) => Ok(name),
            _ => Err(self.unexpected(token, context)),
        }
    }

    fn define(&mut self) -> Result<()> {
        let at = self.peek()?.span.start;
        let name = self.template_name("define clause")?;
        self.close("define clause")?;
        self.definition(name, "define", at)
    }

    fn definition(&mut self, name: Str, context: &str, at: u32) -> Result<()> {
        let outer = std::mem::take(&mut self.scope);
        let body = self.last_block(context, at)?;
        self.scope = outer;
        if self.defines.get(&name).is_none_or(|earlier| is_blank(earlier, self.source)) {
            self.defines.insert(name, body);
        } else if !is_blank(&body, self.source) {
            return Err(self.error(format!("multiple definition of template {}", crate::format::excerpt(&name)), at));
        }
        Ok(())
    }
}

pub(super) fn is_keyword(word: &[u8]) -> bool {
    matches!(word, b"if" | b"else" | b"end" | b"range" | b"with" | b"define" | b"template" | b"block")
        || matches!(word, b"break" | b"continue")
}
