//! The part of a pattern that is still to be read.

use becket_gotemplate::{Error, Result};

pub(super) fn invalid(why: &str) -> Error {
    Error::new(format!("invalid regular expression: {why}"))
}

pub(super) struct Cursor<'p> {
    pub(super) rest: &'p str,
}

impl<'p> Cursor<'p> {
    pub(super) fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn next(&mut self) -> Result<char> {
        let c = self.rest.chars().next().ok_or_else(|| invalid("it ends inside a class, group or escape"))?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    pub(super) fn until(&mut self, close: char) -> Result<&'p str> {
        let (inside, rest) = self.rest.split_once(close).ok_or_else(|| invalid(&format!("missing {close}")))?;
        self.rest = rest;
        Ok(inside)
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        (digits == "0" || digits.starts_with(|first| first != '0')).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    /// `*`, `+`, `?` or a count in braces. Braces around anything else are literal.
    pub(super) fn bounds(&mut self) -> Option<(usize, Option<usize>)> {
        let mut ahead = Cursor { rest: self.rest };
        let bounds = match ahead.next().ok()? {
            '*' => (0, None),
            '+' => (1, None),
            '?' => (0, Some(1)),
            '{' => {
                let least = ahead.number()?;
                let most = match ahead.take(",") {
                    true if ahead.rest.starts_with('}') => None,
                    true => Some(ahead.number()?),
                    false => Some(least),
                };
                ahead.take("}").then_some((least, most))?
            }
            _ => return None,
        };
        *self = ahead;
        Some(bounds)
    }
}
