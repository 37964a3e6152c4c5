//! Nodes to values: types scalars, expands aliases within a budget and applies merge keys.

use std::borrow::Cow;
use std::collections::HashSet;
use std::iter;

use becket_memory::Meter;

use crate::error::{COLLECTION_AS_KEY, DUPLICATE_KEY, Error, Fault, Stage};
use crate::parser::{Node, Parser, Shape};
use crate::scalar::{Scalar, Tag};
use crate::untyped::{Content, Untyped};
use crate::{MAX_ALIASED_BYTES, MAX_DEPTH, MAX_NODES, NO_MEMORY, TOO_DEEP, TOO_MANY_NODES};

/// About what a key or a value takes once it is read, and what a map takes.
const NODE_BYTES: usize = 48;
const MAP_BYTES: usize = 640;
const MAP_WEIGHT: usize = 12;

/// A kind of value that YAML can be read into.
pub trait FromYaml: Sized {
    type Map: Default;

    /// How many further values a map counts as against the limit on size. Even a small B-tree takes 640 bytes.
    const MAP_WEIGHT: usize = MAP_WEIGHT;

    /// Whether the value of `key`, `depth` maps and lists down, is wanted. One that is not is still checked.
    fn wants(_key: &str, _depth: usize) -> bool {
        true
    }
    fn scalar(scalar: Scalar<'_>) -> Self;
    fn list(items: Vec<Self>) -> Self;
    /// Adds an entry, in place of any earlier one with that key.
    fn insert(map: &mut Self::Map, key: Cow<'_, str>, value: Self);
    fn map(map: Self::Map) -> Self;

    /// Tells a value the offsets in the text of its key, if it has one, and of itself.
    #[must_use]
    fn at(self, _key: Option<usize>, _value: usize) -> Self {
        self
    }
}

/// Checks a value and keeps nothing.
impl FromYaml for () {
    type Map = ();

    const MAP_WEIGHT: usize = 0;

    fn scalar(_: Scalar<'_>) {}
    fn list(_: Vec<()>) {}
    fn insert((): &mut (), _: Cow<'_, str>, (): ()) {}
    fn map((): ()) {}
}

/// What to do when a map has a key twice. A key that overrides a merged one (`<<`) is no duplicate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duplicates {
    LastWins,
    Refuse,
}

/// Reads the documents of a text one at a time, with go-yaml's grammar and types.
pub struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a>,
    duplicates: Duplicates,
    is_for_sops: bool,
    spent: Spent,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Result<Self, Error> {
        Self::with_options(text, Duplicates::LastWins, false)
    }

    /// As with kubectl, JSON documents may follow one another with no `---`.
    pub(crate) fn for_manifests(text: &'a str, duplicates: Duplicates) -> Result<Self, Error> {
        Self::with_options(text, duplicates, text.trim_ascii_start().starts_with(['{', '[']))
    }

    /// SOPS reads `yes` as a string and `<<` as a key like any other, and its MAC depends on both.
    pub(crate) fn for_sops(text: &'a str) -> Result<Self, Error> {
        Ok(Self { is_for_sops: true, ..Self::for_manifests(text, Duplicates::LastWins)? })
    }

    fn with_options(text: &'a str, duplicates: Duplicates, json: bool) -> Result<Self, Error> {
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        let parser = Parser::new(text, json).map_err(|fault| Error::new(text.as_bytes(), fault))?;
        Ok(Self { text, parser, duplicates, is_for_sops: false, spent: Spent::default() })
    }

    /// The next document. Like go-yaml, it looks no further than that document's end.
    pub fn next_document<T: FromYaml>(&mut self) -> Result<Option<T>, Error> {
        Ok(self.next_with_offset()?.map(|(value, _)| value))
    }

    /// The next document as it is written, for a caller that has its own rules for types and merge keys.
    pub fn next_untyped(&mut self) -> Result<Option<Untyped>, Error> {
        self.build_next(|builder, _| builder.untyped(0, 0))
    }

    /// The keys and values read so far, with aliases expanded.
    pub fn nodes_read(&self) -> usize {
        self.spent.nodes
    }

    /// About the memory that the documents read so far would take as whole values, beyond the size of their text.
    pub fn bytes_read(&self) -> usize {
        self.spent.bytes()
    }

    /// The line on which more content follows the documents read so far, if any does. Helm never looks there.
    pub fn line_of_leftovers(mut self) -> Option<usize> {
        let fault = loop {
            match self.parser.next_document() {
                Ok(None) => return None,
                Ok(Some([Node { shape: Shape::Scalar(text, _), .. }])) if text.is_empty() => {}
                Ok(Some(nodes)) => break Fault { offset: nodes.first()?.offset, cause: "", stage: Stage::Parsing },
                Err(fault) => break fault,
            }
        };
        Some(Error::new(self.text.as_bytes(), fault).line)
    }

    /// Each document, with the line on which its content starts.
    pub(crate) fn with_lines<T: FromYaml>(mut self) -> Result<Vec<(usize, T)>, Error> {
        let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
        while let Some((value, offset)) = self.next_with_offset()? {
            line += memchr::memchr_iter(b'\n', self.text.as_bytes().get(counted..offset).unwrap_or_default()).count();
            counted = counted.max(offset);
            documents.push((line, value));
        }
        Ok(documents)
    }

    pub(crate) fn next_with_offset<T: FromYaml>(&mut self) -> Result<Option<(T, usize)>, Error> {
        self.build_next(|builder, offset| Ok((builder.value::<T>(0, 0)?.at(None, offset), offset)))
    }

    /// `build` is also told the offset of the document's root.
    fn build_next<T>(&mut self, build: fn(&mut Builder, usize) -> Result<T, Fault>) -> Result<Option<T>, Error> {
        let mut read = || {
            let Some(nodes @ [root, ..]) = self.parser.next_document()? else { return Ok(None) };
            let mut builder = Builder {
                nodes,
                duplicates: self.duplicates,
                is_for_sops: self.is_for_sops,
                spent: &mut self.spent,
                visited: 0,
                aliased: 0,
                open_aliases: 0,
            };
            build(&mut builder, root.offset).map(Some)
        };
        read().map_err(|fault| Error::new(self.text.as_bytes(), fault))
    }
}

/// What all documents of a text have used, so that many small ones cannot add up to a bomb.
#[derive(Default)]
struct Spent {
    nodes: usize,
    aliased_bytes: usize,
    node_bytes: usize,
    meter: Meter,
}

impl Spent {
    fn bytes(&self) -> usize {
        self.node_bytes + self.aliased_bytes
    }
}

struct Builder<'a> {
    nodes: &'a [Node<'a>],
    duplicates: Duplicates,
    is_for_sops: bool,
    spent: &'a mut Spent,
    visited: usize,
    aliased: usize,
    open_aliases: usize,
}

impl<'a> Builder<'a> {
    fn node(&self, index: usize) -> Result<&'a Node<'a>, Fault> {
        self.nodes.get(index).map_or_else(|| Stage::Typing.fail(0, "the document is incomplete"), Ok)
    }

    fn scalar(&self, text: &'a str, tag: Tag) -> Result<Scalar<'a>, &'static str> {
        let is_true_or_false = || text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
        match Scalar::new(text, tag) {
            Ok(Scalar::Bool(_)) if self.is_for_sops && !is_true_or_false() => Ok(Scalar::String(text.into())),
            scalar => scalar,
        }
    }

    /// The indices of the nodes directly inside the collection at `index`.
    fn children(&self, index: usize, end: usize) -> impl Iterator<Item = usize> + use<'a> {
        let nodes = self.nodes;
        let after = move |child: &usize| match nodes.get(*child)?.shape {
            Shape::List(end) | Shape::Map(end) => Some(end),
            _ => Some(child + 1),
        };
        iter::successors(Some(index + 1), after).take_while(move |child| *child < end)
    }

    /// Counts a node against the limits.
    fn visit(&mut self, index: usize, depth: usize) -> Result<&'a Node<'a>, Fault> {
        let node = self.node(index)?;
        self.visited += 1;
        self.spent.nodes += 1;
        self.spent.node_bytes += if matches!(node.shape, Shape::Map(_)) { MAP_BYTES } else { NODE_BYTES };
        if self.open_aliases > 0 {
            self.aliased += 1;
            if let Shape::Scalar(text, _) = &node.shape {
                self.spent.aliased_bytes += text.len();
            }
            // go-yaml's rule: aliases may give 99% of a small document, falling to 10% of a huge one.
            let size = (self.visited as f64 - 400_000.0) / 3_600_000.0;
            let allowed = (0.99 - 0.89 * size.clamp(0.0, 1.0)) * self.visited as f64;
            if (self.visited > 1000 && self.aliased as f64 > allowed) || self.spent.aliased_bytes > MAX_ALIASED_BYTES {
                return Stage::Limit.fail(node.offset, "document contains excessive aliasing");
            }
        }
        if depth > MAX_DEPTH {
            Stage::Limit.fail(node.offset, TOO_DEEP)
        } else if self.spent.nodes > MAX_NODES {
            Stage::Limit.fail(node.offset, TOO_MANY_NODES)
        } else if self.spent.meter.cover(self.spent.bytes()).is_err() {
            Stage::Limit.fail(node.offset, NO_MEMORY)
        } else {
            Ok(node)
        }
    }

    fn follow<R>(
        &mut self,
        alias: usize,
        target: usize,
        read: impl FnOnce(&mut Self) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        if matches!(self.node(target)?.shape, Shape::List(end) | Shape::Map(end) if alias < end) {
            return Stage::Typing.fail(self.node(alias)?.offset, "anchor value contains itself");
        }
        self.open_aliases += 1;
        let result = read(self);
        self.open_aliases -= 1;
        result
    }

    fn value<T: FromYaml>(&mut self, index: usize, depth: usize) -> Result<T, Fault> {
        let node = self.visit(index, depth)?;
        match node.shape {
            Shape::Scalar(ref text, tag) => match self.scalar(text, tag) {
                Ok(Scalar::Float(number)) if !number.is_finite() => {
                    Stage::Typing.fail(node.offset, "JSON has no infinity or NaN: quote it if it is text")
                }
                Ok(scalar) => Ok(T::scalar(scalar)),
                Err(cause) => Stage::Typing.fail(node.offset, cause),
            },
            Shape::Alias(target) => self.follow(index, target, |builder| builder.value(target, depth)),
            Shape::List(end) => {
                let mut items = Vec::with_capacity(self.children(index, end).count());
                for child in self.children(index, end) {
                    items.push(self.value::<T>(child, depth + 1)?.at(None, self.node(child)?.offset));
                }
                Ok(T::list(items))
            }
            Shape::Map(end) => {
                let mut map = T::Map::default();
                self.spent.nodes += T::MAP_WEIGHT;
                self.entries::<T>(&mut map, self.children(index, end), depth, depth + 1)?;
                Ok(T::map(map))
            }
        }
    }

    fn untyped(&mut self, index: usize, depth: usize) -> Result<Untyped, Fault> {
        let node = self.visit(index, depth)?;
        let content = match node.shape {
            Shape::Alias(target) => return self.follow(index, target, |builder| builder.untyped(target, depth)),
            Shape::Scalar(ref text, Tag::Inferred) => Content::Plain(text.to_string()),
            Shape::Scalar(ref text, _) => Content::Text(text.to_string()),
            Shape::List(end) => {
                let items = self.children(index, end).map(|child| self.untyped(child, depth + 1));
                Content::List(items.collect::<Result<_, _>>()?)
            }
            Shape::Map(end) => {
                let (mut entries, mut children) = (Vec::new(), self.children(index, end));
                self.spent.nodes += MAP_WEIGHT;
                while let (Some(key), Some(value)) = (children.next(), children.next()) {
                    entries.push((self.untyped(key, depth + 1)?, self.untyped(value, depth + 1)?));
                }
                Content::Map(entries)
            }
        };
        Ok(Untyped { content, offset: node.offset })
    }

    /// `level` is the map's own depth; `depth` also counts the merges that led here.
    fn entries<T: FromYaml>(
        &mut self,
        map: &mut T::Map,
        mut children: impl Iterator<Item = usize>,
        level: usize,
        depth: usize,
    ) -> Result<(), Fault> {
        let mut seen = (self.duplicates == Duplicates::Refuse).then(HashSet::new);
        while let (Some(key_index), Some(value)) = (children.next(), children.next()) {
            let node = self.node(key_index)?;
            let is_merge = matches!(&node.shape, Shape::Scalar(text, Tag::Inferred | Tag::Merge) if text == "<<");
            if is_merge && !self.is_for_sops {
                // Of a list of maps the first wins.
                let sources = match self.node(value)?.shape {
                    Shape::List(end) => self.children(value, end).collect(),
                    _ => vec![value],
                };
                for source in sources.into_iter().rev() {
                    self.merge::<T>(map, source, level, depth)?;
                }
                continue;
            }
            let key = self.key(key_index, depth)?;
            if seen.as_mut().is_some_and(|seen| !seen.insert(key.clone())) {
                return Stage::Typing.fail(node.offset, DUPLICATE_KEY);
            }
            if T::wants(&key, level) {
                T::insert(map, key, self.value::<T>(value, depth)?.at(Some(node.offset), self.node(value)?.offset));
            } else {
                self.value::<()>(value, depth)?;
            }
        }
        Ok(())
    }

    fn merge<T: FromYaml>(&mut self, map: &mut T::Map, index: usize, level: usize, depth: usize) -> Result<(), Fault> {
        let node = self.visit(index, depth)?;
        match node.shape {
            Shape::Map(end) => self.entries::<T>(map, self.children(index, end), level, depth + 1),
            Shape::Alias(target) => self.follow(index, target, |builder| builder.merge::<T>(map, target, level, depth)),
            _ => Stage::Typing.fail(node.offset, "map merge requires map or sequence of maps as the value"),
        }
    }

    fn key(&mut self, index: usize, depth: usize) -> Result<Cow<'a, str>, Fault> {
        let node = self.visit(index, depth)?;
        let key = match node.shape {
            Shape::Alias(target) => return self.follow(index, target, |builder| builder.key(target, depth)),
            Shape::Scalar(ref text, tag) => match self.scalar(text, tag) {
                Ok(Scalar::Uint(_)) => Err("this key is too large for a number: quote it"),
                scalar => scalar.and_then(|scalar| scalar.into_text().ok_or("a key may not be null or empty")),
            },
            _ => Err(COLLECTION_AS_KEY),
        };
        key.or_else(|cause| Stage::Typing.fail(node.offset, cause))
    }
}
