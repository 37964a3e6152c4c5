//! Which line of which template wrote each line of the output.

use std::ops::Range;
use std::rc::Rc;

use crate::Str;

/// A line of a template's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The name of the file.
    pub template: String,
    /// Counted from 1.
    pub line: usize,
    /// The line as the template has it.
    pub text: String,
    /// Whether the output's line stands in the template as it is, so that no value had a part in it.
    pub is_literal: bool,
}

/// What one rendered file wrote, and what each `include` and `tpl` within it wrote.
#[derive(Default)]
pub struct Trace {
    /// In the order in which they ended, so the file's own is the last.
    outputs: Vec<Output>,
    /// The pieces of the outputs that are still being written, innermost last.
    unfinished: Vec<Vec<Piece>>,
    bytes: usize,
}

struct Output {
    text: Vec<u8>,
    pieces: Vec<Piece>,
}

/// What one stretch of a template's text, or one action, wrote.
pub(crate) struct Piece {
    /// Where it starts in its output.
    pub start: usize,
    /// The name and the source of the template's file. A string that `tpl` evaluates has none.
    pub file: Option<(Rc<str>, Str)>,
    /// Where it starts in the source.
    pub at: usize,
    /// For an action, the outputs of the templates that it ran.
    pub calls: Option<Range<usize>>,
}

impl Trace {
    pub(crate) fn begin_output(&mut self) {
        self.unfinished.push(Vec::new());
    }

    pub(crate) fn add(&mut self, piece: Piece) {
        self.bytes += size_of::<Piece>();
        self.unfinished.last_mut().into_iter().zip([piece]).for_each(|(pieces, piece)| pieces.push(piece));
    }

    pub(crate) fn end_output(&mut self, text: &[u8]) {
        self.bytes += size_of::<Output>() + text.len();
        self.outputs.push(Output { text: text.into(), pieces: self.unfinished.pop().unwrap_or_default() });
    }

    pub(crate) fn outputs(&self) -> usize {
        self.outputs.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Where this line of the file's output, counted from 1, comes from. If an action wrote it, that is the included
    /// template which has the same line, or else the action itself.
    pub fn source_of(&self, line: usize) -> Option<SourceLine> {
        let mut output = self.outputs.last()?;
        let (mut span, mut found) = (lines(&output.text).nth(line.checked_sub(1)?)?, None);
        loop {
            let position = output.pieces.partition_point(|piece| piece.start <= span.start);
            let Some(piece) = position.checked_sub(1).and_then(|index| output.pieces.get(index)) else { return found };
            let end = output.pieces.get(position).map_or(output.text.len(), |next| next.start);
            let offset = piece.at + if piece.calls.is_none() { span.start - piece.start } else { 0 };
            let is_literal = piece.calls.is_none() && span.end <= end;
            found = piece.file.as_ref().map(|(name, source)| source_line(name, source, offset, is_literal)).or(found);

            // `indent` and `toYaml` change a line's indentation, and as a rule nothing else.
            let wanted = output.text.get(span.clone());
            let is_same = |within: &Output, other: &Range<usize>| within.text.get(other.clone()) == wanted;
            let is_earlier = |other: &Range<usize>| (piece.start..span.start).contains(&other.start);
            let earlier = lines(&output.text).filter(|other| is_earlier(other) && is_same(output, other)).count();
            let inner = self.outputs.get(piece.calls.clone().unwrap_or_default())?.iter().rev().find_map(|called| {
                let same = lines(&called.text).filter(|other| is_same(called, other));
                Some((called, same.take(earlier + 1).last()?))
            });
            let Some(inner) = inner else { return found };
            (output, span) = inner;
        }
    }
}

/// Each line, without the white space around it.
fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    text.split(|byte| *byte == b'\n').scan(0, |next, line| {
        let start = *next + line.len() - line.trim_ascii_start().len();
        *next += line.len() + 1;
        Some(start..start + line.trim_ascii().len())
    })
}

fn source_line(name: &str, source: &[u8], offset: usize, is_literal: bool) -> SourceLine {
    let before = memchr::memchr_iter(b'\n', source.get(..offset).unwrap_or(source)).count();
    let text = String::from_utf8_lossy(source.split(|byte| *byte == b'\n').nth(before).unwrap_or_default()).into();
    SourceLine { template: name.replace(char::is_control, " "), line: before + 1, text, is_literal }
}
