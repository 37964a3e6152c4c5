//! Failures, with the place in each template that led to them.

use std::fmt;

/// A long include chain is cut to this many frames at its inner end, and this many levels of nesting at its outer end.
const INNER_FRAMES: usize = 12;
const OUTER_LEVELS: usize = 12;
/// How much of a long line is kept on each side of the column.
const CONTEXT_BYTES: usize = 120;

/// The result of parsing, evaluating or calling a function.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. Its `Display` holds names of fields and templates, but neither values nor source lines, unless the
/// template [raised](ErrorKind::Raised) it.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    frames: Vec<Frame>,
    /// How many frames are left out after the inner ones.
    omitted: usize,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The template's syntax is wrong.
    Parse,
    /// An action or function failed.
    Execute,
    /// The template asked to fail, in its own words.
    Raised,
    /// One of the [`Limits`](crate::Limits) was reached. No function may swallow this.
    Limit,
}

/// A place in a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The name of the file.
    pub template: String,
    /// The line, from 1.
    pub line: usize,
    /// The byte in the line, from 1.
    pub column: usize,
    /// The line's text, cut if long. In text that was evaluated at run time it may come from a secret value.
    pub source_line: String,
    /// The characters of `source_line` that come before the column.
    caret: usize,
}

impl Error {
    fn of_kind(kind: ErrorKind, message: String) -> Self {
        Error(Box::new(Details { kind, message, frames: Vec::new(), omitted: 0 }))
    }

    /// A failure of an action or function. The message must not quote a value.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Execute, message.into())
    }

    /// A failure that the template asked for.
    #[cold]
    pub fn raised(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Raised, message.into())
    }

    /// A limit that was reached.
    #[cold]
    pub fn limit(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Limit, message.into())
    }

    #[cold]
    pub(crate) fn syntax(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Parse, message.into())
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether a limit was reached.
    pub fn is_limit(&self) -> bool {
        self.0.kind == ErrorKind::Limit
    }

    /// What went wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it went wrong, then each call that led there. A long chain lacks its middle.
    pub fn frames(&self) -> &[Frame] {
        &self.0.frames
    }

    /// The line that failed, with a caret under the column.
    pub fn excerpt(&self) -> Option<String> {
        let Frame { line, source_line, caret, .. } = self.0.frames.first()?;
        let margin = " ".repeat(line.to_string().len());
        Some(format!("{line} | {source_line}\n{margin} | {}^", " ".repeat(*caret)))
    }

    /// Says which function failed, unless the failure lies in a template that the function ran.
    pub(crate) fn in_function(mut self, name: &str) -> Self {
        if self.0.frames.is_empty() && self.0.kind != ErrorKind::Raised {
            self.0.message = format!("error calling {name}: {}", self.0.message);
        }
        self
    }

    /// Like [`Error::at`], but leaves out the middle of a long chain.
    pub(crate) fn at_depth(mut self, depth: usize, template: &str, source: &[u8], offset: usize) -> Self {
        if self.0.frames.len() < INNER_FRAMES || depth <= OUTER_LEVELS {
            return self.at(template, source, offset);
        }
        self.0.omitted += 1;
        self
    }

    /// Adds the next place outwards.
    #[cold]
    pub(crate) fn at(mut self, template: &str, source: &[u8], offset: usize) -> Self {
        self.0.frames.push(Frame::locate(template, source, offset));
        self
    }
}

impl Frame {
    fn locate(template: &str, source: &[u8], offset: usize) -> Frame {
        let (before, after) = source.split_at(offset.min(source.len()));
        let head = &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..];
        let tail = &after[..memchr::memchr(b'\n', after).unwrap_or(after.len()).min(CONTEXT_BYTES)];
        let printable = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let shown_head = printable(&head[head.len().saturating_sub(CONTEXT_BYTES)..]);
        Frame {
            template: template.replace(char::is_control, " "),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: head.len() + 1,
            caret: shown_head.chars().count(),
            source_line: shown_head + printable(tail).trim_end(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.template, self.line, self.column)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((place, callers)) = self.0.frames.split_first() else { return f.write_str(&self.0.message) };
        write!(f, "{place}: {}", self.0.message)?;
        for (index, caller) in callers.iter().enumerate() {
            write!(f, "\n  included from {caller}")?;
            if index + 2 == INNER_FRAMES && self.0.omitted > 0 {
                write!(f, "\n  ... {} more", self.0.omitted)?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
