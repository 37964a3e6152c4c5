//! `json.Marshal` and its variants.

use std::fmt;
use std::io::Write as _;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::{Budget, Encoded, Error, Result, Value, format};

/// The ways in which Go writes JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `json.Marshal`: no spaces, and `<`, `>` and `&` escaped.
    Compact,
    /// Like `Compact`, but with those three left alone.
    Raw,
    /// `json.MarshalIndent` with two spaces.
    Pretty,
}

/// Writes a value as JSON. Fails on NaN, infinities and complex numbers.
pub fn write(value: &Value, style: Style, budget: &Budget) -> Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::new(), style, budget };
    writer.value(value, 0)?;
    budget.scan(writer.out.len())?;
    Ok(writer.out)
}

/// Writes a finite number as `json.Marshal` does.
fn write_float(out: &mut Vec<u8>, number: f64) {
    let size = number.abs();
    let scientific = size >= 1e21 || size != 0.0 && size < 1e-6;
    let text = match number as i32 {
        whole if whole != 0 && f64::from(whole) == number => whole.to_string(),
        _ if scientific => format::float(number, b'e', None).replace("e-0", "e-"),
        _ => format::float(number, b'f', None),
    };
    out.extend_from_slice(text.as_bytes());
}

struct Writer<'a> {
    out: Vec<u8>,
    style: Style,
    budget: &'a Budget,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.budget.step(2)?;
        self.budget.reserve(self.out.len())?;
        match value {
            Value::Nil => self.raw("null"),
            Value::List(list) if list.is_nil() => self.raw("null"),
            Value::Map(map) if map.is_nil() => self.raw("null"),
            Value::Bool(truth) => self.raw(if *truth { "true" } else { "false" }),
            Value::Int(_) | Value::Int64(_) | Value::Uint8(_) | Value::Uint64(_) => {
                let _ = write!(self.out, "{}", value.as_integer().unwrap_or_default());
            }
            Value::Float(number) if number.is_finite() => write_float(&mut self.out, *number),
            Value::Float(_) => return Err(Error::new("JSON has no form for NaN or infinity")),
            Value::Complex(..) => return Err(Error::new("json: unsupported type: complex128")),
            Value::Str(text) => self.string(text)?,
            Value::Bytes(bytes) => self.string(STANDARD.encode(bytes).as_bytes())?,
            Value::List(list) => self.members(*b"[]", list.iter().map(|item| (None, item)), depth)?,
            Value::Map(map) => {
                self.members(*b"{}", map.borrow().iter().map(|(key, value)| (Some(&**key), value)), depth)?;
            }
            Value::Object(object) => match object.encoded() {
                Encoded::Value(value) => self.value(&value, depth)?,
                Encoded::Fields(fields) => {
                    self.members(*b"{}", fields.iter().map(|(name, value)| (Some(name.as_bytes()), value)), depth)?;
                }
            },
        }
        Ok(())
    }

    fn members<'v>(
        &mut self,
        [open, close]: [u8; 2],
        members: impl Iterator<Item = (Option<&'v [u8]>, &'v Value)>,
        depth: usize,
    ) -> Result<()> {
        self.budget.descend(depth, || {
            self.out.push(open);
            let mut any = false;
            for (key, value) in members {
                if std::mem::replace(&mut any, true) {
                    self.out.push(b',');
                }
                self.new_line(depth + 1);
                if let Some(key) = key {
                    self.string(key)?;
                    self.raw(if self.style == Style::Pretty { ": " } else { ":" });
                }
                self.value(value, depth + 1)?;
            }
            if any {
                self.new_line(depth);
            }
            self.out.push(close);
            Ok(())
        })
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Pretty {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }

    fn raw(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.budget.step(text.len() / 16)?;
        let html = self.style != Style::Raw;
        let special = |c: char| match c {
            '<' | '>' | '&' => html,
            _ => c < ' ' || matches!(c, '"' | '\\' | '\u{2028}' | '\u{2029}'),
        };
        self.out.push(b'"');
        for chunk in text.utf8_chunks() {
            let mut rest = chunk.valid();
            while let Some((at, c)) = rest.char_indices().find(|&(_, c)| special(c)) {
                self.raw(&rest[..at]);
                self.escape(c)?;
                rest = &rest[at + c.len_utf8()..];
            }
            self.raw(rest);
            for _ in chunk.invalid() {
                self.escape(char::REPLACEMENT_CHARACTER)?;
            }
        }
        self.out.push(b'"');
        Ok(())
    }

    fn escape(&mut self, c: char) -> Result<()> {
        match c {
            '"' => self.raw("\\\""),
            '\\' => self.raw("\\\\"),
            '\n' => self.raw("\\n"),
            '\r' => self.raw("\\r"),
            '\t' => self.raw("\\t"),
            '\u{8}' => self.raw("\\b"),
            '\u{c}' => self.raw("\\f"),
            _ => drop(write!(self.out, "\\u{:04x}", u32::from(c))),
        }
        self.budget.step(1)?;
        self.budget.reserve(self.out.len())
    }
}

/// Shows JSON where there is one, which ends even for a dict that contains itself.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = write(self, Style::Raw, &Budget::default()).unwrap_or_default();
        write!(f, "{}({})", self.type_name(), String::from_utf8_lossy(&json))
    }
}
