//! Undoes the escapes of JSON, Go, YAML and URLs in a message, so that a value is found however it was quoted.
//!
//! Writers differ in which characters they escape, so the forms of a value cannot be listed. Reading them is exact.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

/// How often a value may have been quoted, as when an error quotes JSON that holds a YAML file.
const MAX_LAYERS: usize = 3;
/// The most bytes that one byte of a value takes in so many layers.
pub(super) const MAX_GROWTH: usize = 32;

/// If the text starts with an escape: the character that it stands for, and its length.
type Escape = fn(&str) -> Option<(char, usize)>;

const ESCAPES: [Escape; 6] = [double_quoted, go_quoted, single_quoted, folded, url_path, url_query];

/// A message with some of its escapes undone.
pub(super) struct Unescaped {
    pub text: String,
    /// Where in the message each byte of `text` comes from, and then the message's length.
    origins: Vec<usize>,
}

impl Unescaped {
    /// The bytes of the message that spell this part of `text`.
    pub fn origin(&self, part: Range<usize>) -> Range<usize> {
        self.origins.get(part.start).zip(self.origins.get(part.end)).map_or(0..0, |(start, end)| *start..*end)
    }

    /// `None` if it has no such escape.
    fn without(&self, escape: Escape) -> Option<Self> {
        let (mut text, mut origins, mut at) = (String::new(), Vec::new(), 0);
        while let Some(rest) = self.text.get(at..)
            && let Some(first) = rest.chars().next()
        {
            let (character, length) = escape(rest).unwrap_or((first, first.len_utf8()));
            text.push(character);
            origins.resize(text.len(), *self.origins.get(at)?);
            at += length;
        }
        origins.extend(self.origins.last());
        (text != self.text).then_some(Self { text, origins })
    }
}

/// Visits the message as it is, and with each sequence of layers taken off.
pub(super) fn for_each_unescaped(message: &str, mut visit: impl FnMut(&Unescaped)) {
    let mut layer = vec![Unescaped { text: message.to_owned(), origins: (0..=message.len()).collect() }];
    // Hashes, as `diff` masks whole files and there may be dozens of copies.
    let (mut seen, hasher) = (HashSet::new(), RandomState::new());
    layer.iter().for_each(&mut visit);
    for depth in 1..=MAX_LAYERS {
        let inner = layer.iter().flat_map(|outer| ESCAPES.iter().filter_map(|escape| outer.without(*escape)));
        let new = inner.filter(|inner| seen.insert(hasher.hash_one(&inner.text))).inspect(&mut visit);
        layer = new.filter(|_| depth < MAX_LAYERS).collect();
    }
}

/// The backslashes of JSON, YAML, Go and Rust, which agree wherever two have the same escape.
fn double_quoted(text: &str) -> Option<(char, usize)> {
    let code_point = |digits: Range<usize>, length| Some((char::from_u32(hex(text, digits)?)?, length));
    let character = match text.strip_prefix('\\')?.chars().next()? {
        'x' => return code_point(2..4, 4),
        'U' => return code_point(2..10, 10),
        'u' if text.starts_with("\\u{") => {
            let end = text.bytes().take(10).position(|byte| byte == b'}')?;
            return code_point(3..end, end + 1);
        }
        'u' => return code_point(2..6, 6).or_else(|| surrogate_pair(text)),
        '0' => '\0',
        'a' => '\x07',
        'b' => '\x08',
        'e' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        'N' => '\u{85}',
        '_' => '\u{a0}',
        'L' => '\u{2028}',
        'P' => '\u{2029}',
        same @ ('"' | '\'' | '\\' | '/' | ' ') => same,
        _ => return None,
    };
    Some((character, 2))
}

fn surrogate_pair(text: &str) -> Option<(char, usize)> {
    let second = text.get(6..)?.strip_prefix("\\u")?;
    let units = [u16::try_from(hex(text, 2..6)?).ok()?, u16::try_from(hex(second, 0..4)?).ok()?];
    Some((char::decode_utf16(units).next()?.ok()?, 12))
}

/// To Go, `\xff` is a byte that is not UTF-8. To YAML it is `ÿ`.
fn go_quoted(text: &str) -> Option<(char, usize)> {
    bytes_in_hex(text, "\\x").or_else(|| double_quoted(text))
}

fn single_quoted(text: &str) -> Option<(char, usize)> {
    text.starts_with("''").then_some(('\'', 2))
}

/// YAML breaks a long line at a space, and indents the rest.
fn folded(text: &str) -> Option<(char, usize)> {
    Some((' ', text.len() - text.strip_prefix("\n ")?.trim_start_matches(' ').len()))
}

fn url_path(text: &str) -> Option<(char, usize)> {
    bytes_in_hex(text, "%")
}

fn url_query(text: &str) -> Option<(char, usize)> {
    if text.starts_with('+') { Some((' ', 1)) } else { url_path(text) }
}

/// One character of UTF-8, each byte as `mark` and two digits. Invalid bytes are replaced as they are in the values.
fn bytes_in_hex(text: &str, mark: &str) -> Option<(char, usize)> {
    text.strip_prefix(mark)?;
    let width = mark.len() + 2;
    let byte = |index| u8::try_from(hex(text.get(index * width..)?.strip_prefix(mark)?, 0..2)?).ok();
    let bytes: Vec<_> = (0..4).map_while(byte).collect();
    let chunk = bytes.utf8_chunks().next()?;
    Some(match chunk.valid().chars().next() {
        Some(character) => (character, character.len_utf8() * width),
        None => (char::REPLACEMENT_CHARACTER, chunk.invalid().len() * width),
    })
}

fn hex(text: &str, digits: Range<usize>) -> Option<u32> {
    u32::from_str_radix(text.get(digits).filter(|digits| !digits.starts_with('+'))?, 16).ok()
}
