//! Prints one value under one verb.

use super::number;
use super::spec::Spec;
use crate::{Buffer, Object, Result, Value, utf8};

/// Go prints the address of a map or slice for `%p`. A fixed one keeps rendering repeatable.
const ADDRESS: i128 = 0xc0_0000_0000;

pub(super) struct Printer<'a, 'b> {
    out: &'a mut Buffer<'b>,
    spec: Spec,
}

/// Escapes piece by piece, so that the limits stop a huge string before it has grown fourfold.
pub(super) fn push_quoted(out: &mut Buffer<'_>, mut text: &[u8], ascii_only: bool) -> Result<()> {
    out.push("\"")?;
    let mut escaped = String::new();
    while !text.is_empty() {
        let continuation = text.iter().skip(4096).take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count();
        let (piece, rest) = text.split_at(text.len().min(4096 + continuation));
        escaped.clear();
        utf8::escape(&mut escaped, piece, '"', ascii_only);
        out.budget().step(escaped.len() / 4)?;
        out.push(&escaped)?;
        text = rest;
    }
    out.push("\"")
}

impl<'a, 'b> Printer<'a, 'b> {
    pub(super) fn new(out: &'a mut Buffer<'b>) -> Self {
        Self::with_spec(out, Spec::default())
    }

    pub(super) fn with_spec(out: &'a mut Buffer<'b>, spec: Spec) -> Self {
        Printer { out, spec }
    }

    pub(super) fn argument(&mut self, value: &Value, verb: char) -> Result<()> {
        match (value, verb) {
            (Value::Nil, 'v' | 'T') => self.pad(b"<nil>", self.spec.zero),
            (_, 'T') => self.text(value.type_name().as_bytes(), 's'),
            (_, 'p') if matches!(value.kind_name(), "map" | "slice" | "ptr") => {
                self.pad(number::integer(ADDRESS, 'x', Spec { sharp: !self.spec.sharp, ..self.spec }).as_bytes(), false)
            }
            (Value::Bytes(_), _) => self.value(value, verb, 0),
            (Value::Nil, _) | (_, 'p' | 'w') => self.complain(value, verb, 0),
            _ => self.value(value, verb, 0),
        }
    }

    /// Writes `type=value`, as complaints do.
    pub(super) fn typed(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.out.push(value.type_name())?;
        if value.is_nil() {
            return Ok(());
        }
        self.out.push("=")?;
        self.value(value, 'v', depth)
    }

    fn complain(&mut self, value: &Value, verb: char, depth: usize) -> Result<()> {
        self.out.push(format!("%!{verb}("))?;
        self.typed(value, depth)?;
        self.out.push(")")
    }

    fn value(&mut self, value: &Value, verb: char, depth: usize) -> Result<()> {
        let spec = self.spec;
        let as_text = matches!(verb, 's' | 'q' | 'x' | 'X');
        let as_float = matches!(verb, 'v' | 'b' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'x' | 'X');
        match value {
            Value::Nil => self.out.push(if spec.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            Value::Bool(truth) if matches!(verb, 'v' | 't') => self.pad(truth.to_string().as_bytes(), spec.zero),
            Value::Int(_) | Value::Int64(_) | Value::Uint8(_) | Value::Uint64(_) => self.integer(value, verb, depth),
            Value::Float(number) if as_float => self.float(*number, verb, spec),
            Value::Complex(real, imaginary) if as_float => {
                self.out.push("(")?;
                self.float(*real, verb, spec)?;
                self.float(*imaginary, verb, Spec { plus: true, ..spec })?;
                self.out.push("i)")
            }
            Value::Str(text) if verb == 'v' => self.text(text, if spec.go_syntax { 'q' } else { 's' }),
            Value::Str(text) | Value::Bytes(text) if as_text => self.text(text, verb),
            Value::Bytes(bytes) if verb == 'v' && spec == Spec::default() => self.decimal_bytes(bytes),
            Value::Bytes(bytes) => {
                let name = if depth == 0 { "[]byte" } else { "[]uint8" };
                self.sequence(name, "[", bytes.iter(), depth, |this, &byte| {
                    this.value(&Value::Uint8(byte), verb, depth)
                })
            }
            Value::List(list) if spec.go_syntax && list.is_nil() => self.out.push(format!("{}(nil)", list.ty().name)),
            Value::Map(map) if spec.go_syntax && map.is_nil() => self.out.push(format!("{}(nil)", map.ty().name)),
            Value::List(list) => {
                self.sequence(list.ty().name, "[", list.iter(), depth, |this, item| this.value(item, verb, depth + 1))
            }
            Value::Map(map) => self.sequence(map.ty().name, "map[", map.borrow().iter(), depth, |this, (key, item)| {
                this.value(&key.into(), verb, depth + 1)?;
                this.out.push(":")?;
                this.value(item, verb, depth + 1)
            }),
            Value::Object(object) if let Some(text) = object.go_syntax().filter(|_| spec.go_syntax) => {
                self.text(text.as_bytes(), 's')
            }
            Value::Object(object) => match (object.display(), object.underlying()) {
                (Some(text), _) if as_text => self.text(&text, verb),
                (Some(text), _) if verb == 'v' && !spec.go_syntax => self.text(&text, 's'),
                (_, Some(number)) => self.value(&number, verb, depth),
                _ => {
                    self.out.push(if object.type_name().starts_with('*') { "&" } else { "" })?;
                    self.structure(&**object, verb, depth)
                }
            },
            _ => self.complain(value, verb, depth),
        }
    }

    pub(super) fn structure(&mut self, object: &dyn Object, verb: char, depth: usize) -> Result<()> {
        let name = object.type_name().trim_start_matches('*');
        self.sequence(name, "{", object.fields().into_iter(), depth, |this, (field, value)| {
            if this.spec.field_names || this.spec.go_syntax {
                this.out.push(format!("{field}:"))?;
            }
            this.value(&value, verb, depth + 1)
        })
    }

    fn sequence<T>(
        &mut self,
        type_name: &str,
        open: &str,
        items: impl Iterator<Item = T>,
        depth: usize,
        mut print: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let (type_name, open, separator) = if self.spec.go_syntax { (type_name, "{", ", ") } else { ("", open, " ") };
        self.out.budget().descend(depth, || {
            self.out.push(type_name)?;
            self.out.push(open)?;
            for (index, item) in items.enumerate() {
                self.out.push(if index > 0 { separator } else { "" })?;
                print(self, item)?;
            }
            self.out.push(if open == "{" { "}" } else { "]" })
        })
    }

    /// A chart that prints `$`, if only by a slip in a `dict`, prints every byte of its files this way.
    fn decimal_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.push("[")?;
        let mut text = Vec::new();
        for (index, piece) in bytes.chunks(4096).enumerate() {
            self.out.budget().step(piece.len() / 4)?;
            text.clear();
            for &byte in piece {
                text.push(b' ');
                text.extend((byte >= 100).then_some(b'0' + byte / 100));
                text.extend((byte >= 10).then_some(b'0' + byte / 10 % 10));
                text.push(b'0' + byte % 10);
            }
            self.out.push(&text[usize::from(index == 0)..])?;
        }
        self.out.push("]")
    }

    fn integer(&mut self, value: &Value, verb: char, depth: usize) -> Result<()> {
        let (spec, number) = (self.spec, value.as_integer().unwrap_or_default());
        let c = || u32::try_from(number).ok().and_then(char::from_u32);
        let (text, zeros) = match verb {
            'v' if spec.go_syntax && matches!(value, Value::Uint8(_) | Value::Uint64(_)) => {
                (number::integer(number, 'x', Spec { sharp: true, ..spec }), false)
            }
            'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X' => (number::integer(number, verb, spec), false),
            'c' => (c().unwrap_or(char::REPLACEMENT_CHARACTER).into(), spec.zero),
            'q' => (utf8::quote_char(c().unwrap_or(char::REPLACEMENT_CHARACTER), spec.plus), spec.zero),
            'U' => {
                let digits = number::zero_fill(format!("{:X}", number as u64), spec.precision.unwrap_or(0).max(4));
                let shown = c().filter(|&c| spec.sharp && utf8::is_print(c));
                (format!("U+{digits}{}", shown.map(|c| format!(" '{c}'")).unwrap_or_default()), false)
            }
            _ => return self.complain(value, verb, depth),
        };
        self.out.budget().step(2)?;
        self.pad(text.as_bytes(), zeros)
    }

    fn float(&mut self, value: f64, verb: char, spec: Spec) -> Result<()> {
        self.out.budget().step(8 + spec.precision.unwrap_or(0).min(1100))?;
        self.pad(number::signed_float(value, verb, spec).as_bytes(), false)
    }

    fn text(&mut self, text: &[u8], verb: char) -> Result<()> {
        let spec = self.spec;
        if matches!(verb, 'x' | 'X') {
            return self.hex(&text[..text.len().min(spec.precision.unwrap_or(usize::MAX))], verb);
        }
        let kept = spec.precision.map_or(text.len(), |count| utf8::chars(text).take(count).map(|(_, len)| len).sum());
        let text = &text[..kept];
        if verb == 's' {
            return self.pad(text, spec.zero);
        }
        let mut quoted = Buffer::new(self.out.budget());
        let fits_backquotes = |c: char| c == '\t' || !c.is_ascii_control() && c != '`' && c != '\u{feff}';
        if spec.sharp && str::from_utf8(text).is_ok_and(|text| text.chars().all(fits_backquotes)) {
            [b"`", text, b"`"].into_iter().try_for_each(|part| quoted.push(part))?;
        } else {
            push_quoted(&mut quoted, text, spec.plus)?;
        }
        self.pad(&quoted, spec.zero)
    }

    fn hex(&mut self, bytes: &[u8], verb: char) -> Result<()> {
        let Spec { sharp, space, zero, .. } = self.spec;
        let digits = if verb == 'x' { b"0123456789abcdef" } else { b"0123456789ABCDEF" };
        let mut text = Buffer::new(self.out.budget());
        for (index, &byte) in bytes.iter().enumerate() {
            if space && index > 0 {
                text.push(" ")?;
            }
            if sharp && (space || index == 0) {
                text.push([b'0', verb as u8])?;
            }
            text.push([digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]])?;
        }
        self.pad(&text, zero)
    }

    /// Widths count characters, not bytes.
    fn pad(&mut self, text: &[u8], zeros: bool) -> Result<()> {
        let missing = self.spec.width.map_or(0, |width| width - utf8::chars(text).take(width).count());
        if missing == 0 {
            return self.out.push(text);
        }
        let (before, after) = if self.spec.minus { (0, missing) } else { (missing, 0) };
        self.out.fill(if zeros { b'0' } else { b' ' }, before)?;
        self.out.push(text)?;
        self.out.fill(b' ', after)
    }
}
