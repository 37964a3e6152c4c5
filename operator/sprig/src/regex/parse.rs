//! Reads a pattern as Go's `regexp/syntax` does.

use becket_gotemplate::{Budget, Error, Result};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::class::Reader;
use super::cursor::{Cursor, invalid};

/// Go's limit on a count in braces, and on the product of such counts within each other.
const MAX_REPEAT: usize = 1000;
const MAX_HEIGHT: usize = 1000;
/// A pattern's tree takes far more memory than its text, most of all for Unicode classes.
const MAX_LENGTH: usize = 64 * 1024;

pub(super) struct Pattern {
    pub(super) root: Node,
    /// The names of the groups, empty for those with none. Group 0 is the whole match.
    pub(super) names: Vec<String>,
}

pub(super) enum Node {
    Character(ClassUnicode),
    Boundary(Boundary),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Group(usize, Box<Node>),
    Repeat(Count, Box<Node>),
}

#[derive(Clone, Copy)]
pub(super) enum Boundary {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    Word,
    NoWord,
}

#[derive(Clone, Copy)]
pub(super) struct Count {
    pub(super) least: usize,
    pub(super) most: Option<usize>,
    pub(super) is_lazy: bool,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    multi_line: bool,
    dot_takes_newline: bool,
    lazy: bool,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    names: Vec<String>,
    budget: &'a Budget,
}

/// A node with the two measures that Go limits.
struct Measured {
    node: Node,
    /// The largest product of counts within each other.
    weight: usize,
    height: usize,
}

impl Measured {
    fn leaf(node: Node) -> Self {
        Measured { node, weight: 1, height: 1 }
    }

    fn new(node: Node, weight: usize, height: usize) -> Result<Self> {
        if height > MAX_HEIGHT { Err(invalid("it nests too deeply")) } else { Ok(Measured { node, weight, height }) }
    }

    fn combine(parts: Vec<Measured>, into: fn(Vec<Node>) -> Node) -> Result<Self> {
        let parts = match <[Measured; 1]>::try_from(parts) {
            Ok([only]) => return Ok(only),
            Err(parts) => parts,
        };
        let most = |measure: fn(&Measured) -> usize| parts.iter().map(measure).max().unwrap_or(1);
        let (weight, height) = (most(|part| part.weight), most(|part| part.height));
        Self::new(into(parts.into_iter().map(|part| part.node).collect()), weight, height + 1)
    }
}

pub(super) fn parse(pattern: &[u8], budget: &Budget) -> Result<Pattern> {
    if pattern.len() > MAX_LENGTH {
        return Err(Error::limit(format!("a regular expression is longer than the limit of {MAX_LENGTH} bytes")));
    }
    budget.step(pattern.len() * 4)?;
    let rest = str::from_utf8(pattern).map_err(|_| invalid("it is not UTF-8"))?;
    let mut parser = Parser { cursor: Cursor { rest }, names: vec![String::new()], budget };
    let root = parser.choice(Flags::default(), 0)?.node;
    if !parser.cursor.rest.is_empty() {
        return Err(invalid("unexpected )"));
    }
    Ok(Pattern { root: Node::Group(0, root.into()), names: parser.names })
}

impl Parser<'_> {
    /// Reads up to a `)` or the end. A flag that is set on the way holds until then.
    fn choice(&mut self, mut flags: Flags, depth: usize) -> Result<Measured> {
        self.budget.descend(depth, || {
            let mut choices = vec![self.sequence(&mut flags, depth)?];
            while self.cursor.take("|") {
                choices.push(self.sequence(&mut flags, depth)?);
            }
            Measured::combine(choices, Node::Choice)
        })
    }

    fn sequence(&mut self, flags: &mut Flags, depth: usize) -> Result<Measured> {
        let mut items = Vec::new();
        let mut after_repeat = false;
        while !self.cursor.rest.is_empty() && !self.cursor.rest.starts_with(['|', ')']) {
            let Some((least, most)) = self.cursor.bounds() else {
                self.item(&mut items, flags, depth)?;
                after_repeat = false;
                continue;
            };
            let count = Count { least, most, is_lazy: self.cursor.take("?") != flags.lazy };
            let Measured { node, weight, height } =
                items.pop().filter(|_| !after_repeat).ok_or_else(|| invalid("nothing to repeat"))?;
            let weight = if most == Some(0) { 1 } else { most.unwrap_or(least).max(1).saturating_mul(weight) };
            if weight > MAX_REPEAT || most.is_some_and(|most| most < least) {
                return Err(invalid("a count runs backwards or exceeds 1000"));
            }
            items.push(Measured::new(Node::Repeat(count, node.into()), weight, height + 1)?);
            after_repeat = true;
        }
        Measured::combine(items, Node::Sequence)
    }

    /// Adds one item, or none for a change of flags, or several for quoted text.
    fn item(&mut self, items: &mut Vec<Measured>, flags: &mut Flags, depth: usize) -> Result<()> {
        let (ignores_case, budget) = (flags.ignores_case, self.budget);
        let boundaries = [
            ("^", if flags.multi_line { Boundary::LineStart } else { Boundary::TextStart }),
            ("$", if flags.multi_line { Boundary::LineEnd } else { Boundary::TextEnd }),
            (r"\A", Boundary::TextStart),
            (r"\z", Boundary::TextEnd),
            (r"\b", Boundary::Word),
            (r"\B", Boundary::NoWord),
        ];
        if let Some((_, boundary)) = boundaries.into_iter().find(|(spelling, _)| self.cursor.take(spelling)) {
            items.push(Measured::leaf(Node::Boundary(boundary)));
        } else if self.cursor.take("(") {
            items.extend(self.group(flags, depth)?);
        } else if self.cursor.take(".") {
            let mut class = ClassUnicode::new((!flags.dot_takes_newline).then(|| ClassUnicodeRange::new('\n', '\n')));
            class.negate();
            items.push(Measured::leaf(Node::Character(class)));
        } else if self.cursor.take(r"\Q") {
            while !self.cursor.rest.is_empty() && !self.cursor.take(r"\E") {
                items.push(Measured::leaf(Node::Character(
                    Reader { cursor: &mut self.cursor, ignores_case, budget }.literal()?,
                )));
            }
        } else {
            items.push(Measured::leaf(Node::Character(
                Reader { cursor: &mut self.cursor, ignores_case, budget }.any()?,
            )));
        }
        Ok(())
    }

    fn group(&mut self, outer: &mut Flags, depth: usize) -> Result<Option<Measured>> {
        let (mut flags, number) = (*outer, self.names.len());
        if self.cursor.take("?P<") || self.cursor.take("?<") {
            let name = self.cursor.until('>')?;
            if name.is_empty() || !name.bytes().all(|byte| byte == b'_' || byte.is_ascii_alphanumeric()) {
                return Err(invalid("a group's name may only have letters, digits and _"));
            }
            self.names.push(name.into());
        } else if !self.cursor.take("?") {
            self.names.push(String::new());
        } else if self.flags(&mut flags)? == ')' {
            *outer = flags;
            return Ok(None);
        }
        let captures = self.names.len() > number;
        let Measured { node, weight, height } = self.choice(flags, depth + 1)?;
        if !self.cursor.take(")") {
            return Err(invalid("missing )"));
        }
        let node = if captures { Node::Group(number, node.into()) } else { node };
        Measured::new(node, weight, height + usize::from(captures)).map(Some)
    }

    /// Reads such as `i-s`, and returns the `:` or `)` that ends it.
    fn flags(&mut self, flags: &mut Flags) -> Result<char> {
        let (mut on, mut previous) = (true, '?');
        loop {
            let c = self.cursor.next()?;
            match c {
                'i' => flags.ignores_case = on,
                'm' => flags.multi_line = on,
                's' => flags.dot_takes_newline = on,
                'U' => flags.lazy = on,
                '-' if on => on = false,
                ':' | ')' if previous != '-' => return Ok(c),
                _ => return Err(invalid("unknown flag, or look-around, which Go lacks")),
            }
            previous = c;
        }
    }
}
