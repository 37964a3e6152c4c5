//! Writes YAML to the byte as go-yaml does: charts hash this output into pod annotations.

use std::borrow::Cow;
use std::fmt::Write;
use std::iter;

use becket_gotemplate::format;

use crate::dialect::Dialect;
use crate::order;
use crate::scalar::float_text;
use crate::style::{self, Style, is_break, is_printable};

/// A line is folded at the first space past this column.
const WIDTH: usize = 80;
/// A longer key is written after `? `.
const MAX_SIMPLE_KEY: usize = 128;

pub(crate) enum Tree<'a> {
    /// A number, bool or null, already spelt.
    Bare(Cow<'a, str>),
    String(Cow<'a, str>),
    /// Base64, to be tagged `!!binary`.
    Binary(String),
    List(Vec<Tree<'a>>),
    Map(Vec<(Cow<'a, str>, Tree<'a>)>),
    /// A map whose keys stay in the order that they have.
    Struct(Vec<(Cow<'a, str>, Tree<'a>)>),
}

impl Tree<'_> {
    pub const NULL: Self = Self::Bare(Cow::Borrowed("null"));

    pub fn bool(value: bool) -> Self {
        Self::Bare(Cow::Borrowed(if value { "true" } else { "false" }))
    }

    /// A float that has been through JSON, where a whole one becomes an integer if 64 bits hold it.
    pub fn json_float(number: f64) -> Self {
        let digits = if number == 0.0 { "0".to_owned() } else { format::float(number, b'f', None) };
        let is_integer = digits.parse::<i64>().is_ok() || digits.parse::<u64>().is_ok();
        Self::Bare(if is_integer { digits } else { float_text(number) }.into())
    }
}

/// Once the text is longer than `limit` it is no longer indented, and good only for telling that it is too long.
pub(crate) fn document(tree: Tree, dialect: Dialect, limit: usize) -> String {
    let mut writer = Writer { out: String::new(), column: 0, dialect, limit };
    writer.value(tree, Place::Root, 0);
    writer.start_line(0);
    writer.out
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// After `key:`.
    Value,
    /// After `-`, `?` or a `:` of its own, where a collection starts on the same line.
    Item,
}

struct Writer {
    out: String,
    /// In characters.
    column: usize,
    dialect: Dialect,
    limit: usize,
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += if text.is_ascii() { text.len() } else { text.chars().count() };
    }

    fn put_char(&mut self, character: char) {
        self.out.push(character);
        self.column = if is_break(character) { 0 } else { self.column + 1 };
    }

    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.out.push('\n');
        }
        if self.out.len() <= self.limit {
            self.out.extend(iter::repeat_n(' ', indent));
        }
        self.column = indent;
    }

    /// `indent` is that of the value's own lines.
    fn value(&mut self, tree: Tree, place: Place, indent: usize) {
        let is_block = matches!(&tree, Tree::List(items) if !items.is_empty())
            || matches!(&tree, Tree::Map(entries) | Tree::Struct(entries) if !entries.is_empty());
        if place == Place::Item || (place == Place::Value && !is_block) {
            self.put(" ");
        }
        let start_entry = |writer: &mut Self, index: usize, indent: usize| {
            if index > 0 || place == Place::Value {
                writer.start_line(indent);
            }
        };
        let is_sorted = matches!(tree, Tree::Map(_));
        match tree {
            Tree::Bare(text) => self.put(&text),
            Tree::String(text) => self.string(&text, Some(indent.max(2))),
            Tree::Binary(text) => {
                self.put("!!binary ");
                if text.contains('\n') { self.literal(&text, indent.max(2)) } else { self.put(&text) }
            }
            Tree::List(_) if !is_block => self.put("[]"),
            Tree::Map(_) | Tree::Struct(_) if !is_block => self.put("{}"),
            Tree::List(items) => {
                let indent = if place == Place::Value && self.dialect == Dialect::V2 { indent - 2 } else { indent };
                for (index, item) in items.into_iter().enumerate() {
                    start_entry(self, index, indent);
                    self.put("-");
                    self.value(item, Place::Item, indent + 2);
                }
            }
            Tree::Map(entries) | Tree::Struct(entries) => {
                let entries = if is_sorted { order::sort(entries, self.dialect) } else { entries };
                for (index, (key, value)) in entries.into_iter().enumerate() {
                    start_entry(self, index, indent);
                    let is_simple = key.len() <= MAX_SIMPLE_KEY && !key.contains(is_break);
                    if is_simple {
                        self.string(&key, None);
                    } else {
                        self.put("?");
                        self.value(Tree::String(key), Place::Item, indent + 2);
                        self.start_line(indent);
                    }
                    self.put(":");
                    self.value(value, if is_simple { Place::Value } else { Place::Item }, indent + 2);
                }
            }
        }
    }

    /// With no `indent` the string is a key, and stays on one line.
    fn string(&mut self, text: &str, indent: Option<usize>) {
        let folds = indent.is_some() && self.dialect == Dialect::V2;
        let (indent, width) = (indent.unwrap_or(0), if folds { WIDTH } else { usize::MAX });
        match style::choose(text, self.dialect) {
            Style::Plain if self.column + text.len() <= width || !text.contains(' ') => self.put(text),
            Style::Literal => self.literal(text, indent),
            style => self.flow(text, style, indent, width),
        }
    }

    fn flow(&mut self, text: &str, style: Style, indent: usize, width: usize) {
        let quote = match style {
            Style::Single => "'",
            Style::Double => "\"",
            _ => "",
        };
        // go-yaml's test for a byte order mark looks at the string's start, whichever character it is asked about.
        let escape_all = text.starts_with('\u{FEFF}');
        self.put(quote);
        let (mut previous, mut characters) = (None, text.chars().peekable());
        while let Some(character) = characters.next() {
            let needs_escape = !is_printable(character) || is_break(character) || matches!(character, '"' | '\\');
            let next = characters.peek().copied();
            if style == Style::Double && (needs_escape || escape_all) {
                self.escape(character);
            } else if character == ' '
                && self.column > width
                && previous.is_some_and(|previous| previous != ' ')
                && next.is_some_and(|next| next != ' ' || style == Style::Double)
            {
                self.start_line(indent);
                if next == Some(' ') {
                    self.put("\\");
                }
            } else {
                if self.column == 0 && previous.is_some() && !is_break(character) {
                    self.start_line(indent);
                }
                if character == '\'' && style == Style::Single {
                    self.put("'");
                }
                self.put_char(character);
            }
            previous = Some(character);
        }
        self.put(quote);
    }

    fn escape(&mut self, character: char) {
        let start = self.out.len();
        let code = u32::from(character);
        let named =
            "\0\x07\x08\t\n\x0B\x0C\r\x1B\"\\\u{85}\u{A0}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\N_LP".chars());
        // Writing to a string cannot fail.
        let _ = match named.into_iter().find(|(escaped, _)| *escaped == character) {
            Some((_, letter)) => write!(self.out, "\\{letter}"),
            None if code <= 0xFF => write!(self.out, "\\x{code:02X}"),
            None if code <= 0xFFFF => write!(self.out, "\\u{code:04X}"),
            None => write!(self.out, "\\U{code:08X}"),
        };
        self.column += self.out.len() - start;
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.put("|");
        if text.starts_with(|first| first == ' ' || is_break(first)) {
            self.put("2");
        }
        match text.strip_suffix(is_break) {
            None => self.put("-"),
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.put("+"),
            Some(_) => {}
        }
        self.put_char('\n');
        for line in text.split_inclusive(is_break) {
            if !line.starts_with(is_break) {
                self.start_line(indent);
            }
            self.put(line);
            if line.ends_with(is_break) {
                self.column = 0;
            }
        }
    }
}
