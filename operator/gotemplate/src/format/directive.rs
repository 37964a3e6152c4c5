//! Reads a `printf` format and matches its directives with the arguments.

use super::printer::Printer;
use super::spec::Spec;
use crate::{Buffer, Result, Value, utf8};

/// Go takes a larger width, precision or index for a mistake.
const LARGEST_NUMBER: usize = 1_000_000;

struct Cursor<'a> {
    rest: &'a [u8],
    args: &'a [Value],
    next_arg: usize,
    /// Whether any `[n]` was seen, after which unused arguments draw no complaint.
    reordered: bool,
    /// Whether the last thing read was an `[n]`.
    after_index: bool,
    bad_index: bool,
}

pub(super) fn interpret(format: &[u8], args: &[Value], out: &mut Buffer<'_>) -> Result<()> {
    let mut cursor = Cursor { rest: format, args, next_arg: 0, reordered: false, after_index: false, bad_index: false };
    while let Some(percent) = memchr::memchr(b'%', cursor.rest) {
        out.push(&cursor.rest[..percent])?;
        cursor.rest = &cursor.rest[percent + 1..];
        cursor.directive(out)?;
    }
    out.push(cursor.rest)?;
    if cursor.reordered || cursor.next_arg >= args.len() {
        return Ok(());
    }
    for (index, extra) in args[cursor.next_arg..].iter().enumerate() {
        out.push(if index == 0 { "%!(EXTRA " } else { ", " })?;
        Printer::new(out).typed(extra, 0)?;
    }
    out.push(")")
}

/// Takes leading digits. A number that is too long takes all the rest with it.
fn take_number(text: &mut &[u8]) -> Option<usize> {
    let mut number = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        if number > Some(LARGEST_NUMBER) {
            *text = &[];
            return None;
        }
        number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
        *text = rest;
    }
    number
}

impl<'a> Cursor<'a> {
    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn take_arg(&mut self) -> Option<&'a Value> {
        self.args.get(self.next_arg).inspect(|_| self.next_arg += 1)
    }

    /// The argument for a `*`.
    fn take_int(&mut self) -> Option<i128> {
        self.after_index = false;
        self.take_arg()?.as_integer().filter(|number| number.unsigned_abs() <= LARGEST_NUMBER as u128)
    }

    fn directive(&mut self, out: &mut Buffer<'_>) -> Result<()> {
        self.bad_index = false;
        let mut spec = self.flags();
        self.width(&mut spec, out)?;
        if self.rest.len() > 1 && self.eat(b'.') {
            self.precision(&mut spec, out)?;
        }
        if !self.after_index {
            self.index(out)?;
        }
        let Some((verb, len)) = utf8::first(self.rest) else { return out.push("%!(NOVERB)") };
        self.rest = &self.rest[len..];
        if verb == '%' {
            return out.push("%");
        }
        if self.bad_index {
            return out.push(format!("%!{verb}(BADINDEX)"));
        }
        let Some(value) = self.take_arg() else { return out.push(format!("%!{verb}(MISSING)")) };
        if matches!(verb, 'v' | 'w') {
            spec.go_syntax = std::mem::take(&mut spec.sharp);
            spec.field_names = std::mem::take(&mut spec.plus);
        }
        Printer::with_spec(out, spec).argument(value, verb)
    }

    fn flags(&mut self) -> Spec {
        let mut spec = Spec::default();
        loop {
            *match self.rest.first() {
                Some(b'#') => &mut spec.sharp,
                Some(b'0') => &mut spec.zero,
                Some(b'+') => &mut spec.plus,
                Some(b'-') => &mut spec.minus,
                Some(b' ') => &mut spec.space,
                _ => return spec,
            } = true;
            self.rest = &self.rest[1..];
        }
    }

    fn width(&mut self, spec: &mut Spec, out: &mut Buffer<'_>) -> Result<()> {
        self.index(out)?;
        if !self.eat(b'*') {
            spec.width = take_number(&mut self.rest);
            self.bad_index |= self.after_index && spec.width.is_some();
            return Ok(());
        }
        let Some(width) = self.take_int() else { return out.push("%!(BADWIDTH)") };
        spec.width = Some(width.unsigned_abs() as usize);
        spec.minus |= width < 0;
        Ok(())
    }

    fn precision(&mut self, spec: &mut Spec, out: &mut Buffer<'_>) -> Result<()> {
        self.bad_index |= self.after_index;
        self.index(out)?;
        spec.precision = if self.eat(b'*') {
            self.take_int().and_then(|precision| precision.try_into().ok())
        } else {
            take_number(&mut self.rest).or(Some(0))
        };
        if spec.precision.is_none() { out.push("%!(BADPREC)") } else { Ok(()) }
    }

    /// Reads an `[n]`, if one is next.
    fn index(&mut self, out: &Buffer<'_>) -> Result<()> {
        self.after_index = false;
        if !self.eat(b'[') {
            return Ok(());
        }
        self.reordered = true;
        let mut position = None;
        match memchr::memchr(b']', self.rest).filter(|_| self.rest.len() > 1) {
            Some(close) => {
                let mut digits = &self.rest[..close];
                position = take_number(&mut digits).filter(|_| digits.is_empty());
                self.rest = &self.rest[close + 1..];
            }
            None => out.budget().scan(self.rest.len())?,
        }
        self.after_index = position.is_some();
        match position.filter(|position| (1..=self.args.len()).contains(position)) {
            Some(position) => self.next_arg = position - 1,
            None => self.bad_index = true,
        }
        Ok(())
    }
}
