//! Tokens to the nodes of one document at a time, with scalars not yet typed and aliases not yet expanded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use becket_memory::Meter;

use crate::error::{Fault, Stage, UNKNOWN_ANCHOR};
use crate::scalar::Tag;
use crate::scanner::{Kind, Scanner, Token};
use crate::{MAX_DEPTH, MAX_NODES, NO_MEMORY, TOO_DEEP, TOO_MANY_NODES};

/// A document is a list of nodes, each collection followed by its content.
pub(crate) struct Node<'a> {
    pub shape: Shape<'a>,
    pub offset: usize,
}

pub(crate) enum Shape<'a> {
    Scalar(Cow<'a, str>, Tag),
    /// With the index of the first node after its content.
    List(usize),
    Map(usize),
    /// With the index of the anchored node.
    Alias(usize),
}

pub(crate) struct Parser<'a> {
    scanner: Scanner<'a>,
    /// Documents may follow one another with no `---`.
    json: bool,
    token: Token<'a>,
    started: bool,
    nodes: Vec<Node<'a>>,
    meter: Meter,
    anchors: HashMap<&'a str, usize>,
    tag_handles: HashMap<&'a str, &'a str>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, json: bool) -> Result<Self, Fault> {
        let mut scanner = Scanner::new(text, json)?;
        let token = scanner.next()?;
        let nodes = Vec::with_capacity((text.len() / 32).min(1024));
        let (meter, anchors, tag_handles) = Default::default();
        Ok(Self { scanner, json, token, started: false, nodes, meter, anchors, tag_handles })
    }

    pub fn next_document(&mut self) -> Result<Option<&[Node<'a>]>, Fault> {
        self.nodes.clear();
        self.anchors = HashMap::new();
        self.tag_handles = HashMap::new();
        let is_first = !mem::replace(&mut self.started, true);
        while !is_first && self.eat(Kind::DocumentEnd)? {}
        match self.token.kind {
            Kind::End => return Ok(None),
            Kind::Version(_) | Kind::TagHandle(_) | Kind::DocumentStart => {
                self.directives()?;
                if matches!(
                    self.token.kind,
                    Kind::Version(_) | Kind::TagHandle(_) | Kind::DocumentStart | Kind::DocumentEnd | Kind::End
                ) {
                    self.empty()?;
                } else {
                    self.node(0, false)?;
                }
            }
            _ if is_first || self.json => self.node(0, false)?,
            _ => return self.fail("did not find expected <document start>"),
        }
        Ok(Some(&self.nodes))
    }

    fn directives(&mut self) -> Result<(), Fault> {
        let mut has_version = false;
        loop {
            match &self.token.kind {
                Kind::Version(_) if has_version => return self.fail("found duplicate %YAML directive"),
                Kind::Version("1.1") => has_version = true,
                Kind::Version(_) => return self.fail("found incompatible YAML document"),
                Kind::TagHandle(pair) if self.tag_handles.insert(pair.0, pair.1).is_some() => {
                    return self.fail("found duplicate %TAG directive");
                }
                Kind::TagHandle(_) => {}
                Kind::DocumentStart => return self.advance().map(drop),
                _ => return self.fail("did not find expected <document start>"),
            }
            self.advance()?;
        }
    }

    fn fail<T>(&self, cause: &'static str) -> Result<T, Fault> {
        Stage::Parsing.fail(self.token.offset, cause)
    }

    fn advance(&mut self) -> Result<Kind<'a>, Fault> {
        Ok(mem::replace(&mut self.token, self.scanner.next()?).kind)
    }

    fn is(&self, kind: &Kind<'a>) -> bool {
        mem::discriminant(&self.token.kind) == mem::discriminant(kind)
    }

    fn eat(&mut self, kind: Kind<'a>) -> Result<bool, Fault> {
        let found = self.is(&kind);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn push(&mut self, shape: Shape<'a>, offset: usize) -> Result<usize, Fault> {
        if self.nodes.len() >= MAX_NODES {
            return Stage::Limit.fail(offset, TOO_MANY_NODES);
        }
        if self.meter.cover(2 * size_of_val(self.nodes.as_slice())).is_err() {
            return Stage::Limit.fail(offset, NO_MEMORY);
        }
        self.nodes.push(Node { shape, offset });
        Ok(self.nodes.len() - 1)
    }

    fn close(&mut self, index: usize) {
        let length = self.nodes.len();
        if let Some(Node { shape: Shape::List(end) | Shape::Map(end), .. }) = self.nodes.get_mut(index) {
            *end = length;
        }
    }

    fn empty(&mut self) -> Result<(), Fault> {
        self.push(Shape::Scalar(Cow::Borrowed(""), Tag::Inferred), self.token.offset).map(drop)
    }

    /// `in_block_map`: a list may stand here at its key's own indentation.
    fn node(&mut self, depth: usize, in_block_map: bool) -> Result<(), Fault> {
        let offset = self.token.offset;
        if depth > MAX_DEPTH {
            return Stage::Limit.fail(offset, TOO_DEEP);
        }
        let (anchored, tag) = self.properties()?;
        let has_properties = anchored || tag.is_some();
        let shape = match &mut self.token.kind {
            Kind::Plain(text) => Shape::Scalar(mem::take(text), tag.unwrap_or(Tag::Inferred)),
            Kind::Text(text) => Shape::Scalar(mem::take(text), tag.unwrap_or(Tag::String)),
            Kind::Alias(name) if !has_properties => match self.anchors.get(name) {
                Some(index) => Shape::Alias(*index),
                None => return Stage::Typing.fail(offset, UNKNOWN_ANCHOR),
            },
            Kind::BlockList | Kind::FlowList => Shape::List(0),
            Kind::BlockMap | Kind::FlowMap => Shape::Map(0),
            Kind::Dash if in_block_map => {
                let index = self.push(Shape::List(0), offset)?;
                self.block_items(depth + 1, true)?;
                self.close(index);
                return Ok(());
            }
            _ if has_properties => {
                return self.push(Shape::Scalar(Cow::Borrowed(""), tag.unwrap_or(Tag::Inferred)), offset).map(drop);
            }
            _ => return self.fail("did not find expected node content"),
        };
        let index = self.push(shape, offset)?;
        let (end, unexpected) = match self.advance()? {
            Kind::BlockList => {
                self.block_items(depth + 1, false)?;
                (Kind::BlockEnd, "did not find expected '-' indicator")
            }
            Kind::BlockMap => {
                self.block_entries(depth + 1)?;
                (Kind::BlockEnd, "did not find expected key")
            }
            Kind::FlowList => {
                self.flow_content(depth + 1, Kind::FlowListEnd)?;
                (Kind::FlowListEnd, "did not find expected ',' or ']'")
            }
            Kind::FlowMap => {
                self.flow_content(depth + 1, Kind::FlowMapEnd)?;
                (Kind::FlowMapEnd, "did not find expected ',' or '}'")
            }
            _ => return Ok(()),
        };
        self.close(index);
        if self.eat(end)? { Ok(()) } else { self.fail(unexpected) }
    }

    /// Whether the next node has an anchor, and its tag.
    fn properties(&mut self) -> Result<(bool, Option<Tag>), Fault> {
        let (mut anchored, mut tag) = (false, None);
        loop {
            match self.token.kind {
                Kind::Anchor(name) if !anchored => {
                    self.anchors.insert(name, self.nodes.len());
                    anchored = true;
                }
                Kind::Tag(written) if tag.is_none() => tag = Some(self.resolve_tag(written)?),
                _ => return Ok((anchored, tag)),
            }
            self.advance()?;
        }
    }

    fn resolve_tag(&self, written: &str) -> Result<Tag, Fault> {
        if let Some(verbatim) = written.strip_prefix("!<") {
            return Ok(Tag::named(verbatim.trim_end_matches('>')));
        }
        let name = written.get(1..).unwrap_or_default();
        let after_name = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let suffix = after_name.strip_prefix('!').unwrap_or(name);
        let handle = written.strip_suffix(suffix).unwrap_or_default();
        let prefix = match (self.tag_handles.get(handle), handle) {
            (Some(prefix), _) if prefix.len() <= Tag::LONGEST_NAME => prefix,
            (Some(_), _) | (None, "!") => "!",
            (None, "!!") => Tag::PREFIX,
            (None, _) => return self.fail("found undefined tag handle"),
        };
        Ok(Tag::named(&[prefix, suffix].concat()))
    }

    fn block_items(&mut self, depth: usize, at_key_indent: bool) -> Result<(), Fault> {
        while self.eat(Kind::Dash)? {
            match self.token.kind {
                Kind::Dash | Kind::BlockEnd => self.empty()?,
                Kind::Key | Kind::Colon if at_key_indent => self.empty()?,
                _ => self.node(depth, false)?,
            }
        }
        Ok(())
    }

    fn block_entries(&mut self, depth: usize) -> Result<(), Fault> {
        while self.eat(Kind::Key)? {
            self.block_entry_part(depth)?;
            if self.eat(Kind::Colon)? { self.block_entry_part(depth)? } else { self.empty()? }
        }
        Ok(())
    }

    fn block_entry_part(&mut self, depth: usize) -> Result<(), Fault> {
        match self.token.kind {
            Kind::Key | Kind::Colon | Kind::BlockEnd => self.empty(),
            _ => self.node(depth, true),
        }
    }

    fn flow_content(&mut self, depth: usize, end: Kind<'a>) -> Result<(), Fault> {
        let is_list = end == Kind::FlowListEnd;
        while !self.is(&end) {
            let offset = self.token.offset;
            if !self.eat(Kind::Key)? {
                self.node(depth, false)?;
                if !is_list {
                    self.empty()?;
                }
            } else if is_list {
                let index = self.push(Shape::Map(0), offset)?;
                self.flow_pair(depth + 1, &end)?;
                self.close(index);
            } else {
                self.flow_pair(depth, &end)?;
            }
            if !self.eat(Kind::Comma)? {
                break;
            }
        }
        Ok(())
    }

    fn flow_pair(&mut self, depth: usize, end: &Kind<'a>) -> Result<(), Fault> {
        let at_end = |parser: &Self| parser.is(&Kind::Comma) || parser.is(end);
        if at_end(self) || self.is(&Kind::Colon) {
            self.empty()?
        } else {
            self.node(depth, false)?
        }
        if self.eat(Kind::Colon)? && !at_end(self) { self.node(depth, false) } else { self.empty() }
    }
}
