use crate::invisible::name_of_invisible;

pub(crate) const DUPLICATE_KEY: &str = "this key is already in the map";
pub(crate) const COLLECTION_AS_KEY: &str = "a key may not be a map or a list";
pub(crate) const UNKNOWN_ANCHOR: &str = "unknown anchor referenced";

/// Why a text is not acceptable YAML, and where. Its message never quotes the text, which may be secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {}", self.explanation())]
pub struct Error {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    pub cause: &'static str,
    /// The key that stands twice, as it is written, if that is the cause.
    pub duplicate_key: Option<String>,
    advice: Box<str>,
    pub(crate) stage: Stage,
    pub(crate) offset: usize,
}

impl Error {
    pub(crate) fn new(text: &[u8], fault: Fault) -> Self {
        let before = text.get(..fault.offset).unwrap_or(text);
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let key = text.get(fault.offset..).and_then(|rest| rest.split(|byte| b":,}\n".contains(byte)).next());
        Self {
            duplicate_key: key.filter(|_| fault.cause == DUPLICATE_KEY).map(|key| String::from_utf8_lossy(key).into()),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: before.iter().skip(line_start).filter(|byte| **byte & 0xC0 != 0x80).count() + 1,
            cause: fault.cause,
            advice: advice(text, fault).into(),
            stage: fault.stage,
            offset: fault.offset,
        }
    }

    /// The cause, with advice if there is any.
    pub fn explanation(&self) -> String {
        [self.cause, &self.advice].concat()
    }

    /// Whether the text is well formed, as far as it was read, but past one of the reader's limits.
    pub fn is_limit(&self) -> bool {
        self.stage == Stage::Limit
    }
}

/// Names a likely cause that is invisible, or that go-yaml's words hide.
fn advice(text: &[u8], fault: Fault) -> String {
    let (before, after) = text.split_at_checked(fault.offset).unwrap_or((text, b""));
    let chars = |bytes| <[u8]>::utf8_chunks(bytes).flat_map(|chunk| chunk.valid().chars());
    let here = chars(after).next().and_then(name_of_invisible);
    // A line that lacks its `: ` shows as an error only in the next one.
    let mut nearby = before.rsplit(|byte| *byte == b'\n').take(2).flat_map(chars);
    match (fault.stage, here) {
        (Stage::Typing | Stage::Limit, _) => String::new(),
        (_, Some(name)) => format!(" ({name}, is here: remove it, or put a plain space in its place)"),
        (Stage::Decoding, None) => String::new(),
        _ if after.starts_with(b"\t") => " (indent with spaces, not tabs)".into(),
        _ if after.starts_with(b"```") => " (remove the Markdown fence)".into(),
        _ => nearby.find_map(name_of_invisible).map_or_else(String::new, |name| {
            format!(" ({name}, comes shortly before: remove it, or put a plain space in its place)")
        }),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Decoding,
    Scanning,
    Parsing,
    Typing,
    Limit,
}

/// An [`Error`] before its line and column are worked out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fault {
    pub offset: usize,
    pub cause: &'static str,
    pub stage: Stage,
}

impl Stage {
    pub(crate) fn fail<T>(self, offset: usize, cause: &'static str) -> Result<T, Fault> {
        Err(Fault { offset, cause, stage: self })
    }
}
