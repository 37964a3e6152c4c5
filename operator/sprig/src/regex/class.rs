//! The parts of a pattern that stand for one character: literals, escapes and classes.

use becket_gotemplate::{Budget, Result};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::cursor::{Cursor, invalid};

/// Pairs of first and last characters.
const POSIX: [(&str, &str); 14] = [
    ("alnum", "09AZaz"),
    ("alpha", "AZaz"),
    ("ascii", "\0\x7f"),
    ("blank", "\t\t  "),
    ("cntrl", "\0\x1f\x7f\x7f"),
    ("digit", "09"),
    ("graph", "!~"),
    ("lower", "az"),
    ("print", " ~"),
    ("punct", "!/:@[`{~"),
    ("space", "\t\r  "),
    ("upper", "AZ"),
    ("word", "09AZ__az"),
    ("xdigit", "09AFaf"),
];
const PERL: [(char, &str); 3] = [('d', "09"), ('s', "\t\n\x0c\r  "), ('w', "09AZ__az")];
/// Looking up and holding a Unicode class, which can have 700 ranges.
const UNICODE_STEPS: usize = 2_000;

/// Reads from a pattern under the flags in force.
pub(super) struct Reader<'a, 'p> {
    pub(super) cursor: &'a mut Cursor<'p>,
    pub(super) ignores_case: bool,
    pub(super) budget: &'a Budget,
}

fn from_pairs(pairs: &str) -> ClassUnicode {
    let ranges = pairs.as_bytes().as_chunks().0.iter();
    ClassUnicode::new(ranges.map(|&[first, last]| ClassUnicodeRange::new(first.into(), last.into())))
}

/// An escape can name a surrogate, which no text holds.
fn from_codes(first: u32, last: u32) -> ClassUnicode {
    let (first, last) = (char::from_u32(first).unwrap_or('\u{e000}'), char::from_u32(last).unwrap_or('\u{d7ff}'));
    ClassUnicode::new((first <= last).then(|| ClassUnicodeRange::new(first, last)))
}

impl Reader<'_, '_> {
    /// One character as it stands.
    pub(super) fn literal(&mut self) -> Result<ClassUnicode> {
        let code = self.cursor.next()?.into();
        self.adjust(from_codes(code, code), false)
    }

    /// A character, an escape or a class in brackets.
    pub(super) fn any(&mut self) -> Result<ClassUnicode> {
        if self.cursor.take("[") {
            return self.bracketed();
        }
        if let Some(class) = self.escaped_class()? {
            return Ok(class);
        }
        let code = self.code()?;
        self.adjust(from_codes(code, code), false)
    }

    /// Case is folded first, so that `(?i)[^a]` refuses `A`.
    fn adjust(&self, mut class: ClassUnicode, negated: bool) -> Result<ClassUnicode> {
        if self.ignores_case {
            self.budget.step(8 + class.iter().map(ClassUnicodeRange::len).sum::<usize>() / 8)?;
            class.case_fold_simple();
        }
        if negated {
            class.negate();
        }
        Ok(class)
    }

    fn bracketed(&mut self) -> Result<ClassUnicode> {
        let negated = self.cursor.take("^");
        let (mut ranges, mut is_first) = (Vec::new(), true);
        while std::mem::take(&mut is_first) || !self.cursor.take("]") {
            let item = match self.posix_class()? {
                Some(class) => class,
                None => self.escaped_class()?.map_or_else(|| self.range(), Ok)?,
            };
            ranges.extend_from_slice(item.ranges());
        }
        let mut class = ClassUnicode::new(ranges);
        if negated {
            class.negate();
        }
        Ok(class)
    }

    fn range(&mut self) -> Result<ClassUnicode> {
        let first = self.code()?;
        let last = if !self.cursor.rest.starts_with("-]") && self.cursor.take("-") { self.code()? } else { first };
        if last < first { Err(invalid("a range runs backwards")) } else { self.adjust(from_codes(first, last), false) }
    }

    fn posix_class(&mut self) -> Result<Option<ClassUnicode>> {
        let Some(inside) = self.cursor.rest.strip_prefix("[:") else { return Ok(None) };
        self.budget.step(inside.len() / 8)?;
        let Some((name, rest)) = inside.split_once(":]") else { return Ok(None) };
        self.cursor.rest = rest;
        let known = POSIX.iter().find(|(known, _)| *known == name.strip_prefix('^').unwrap_or(name));
        let (_, pairs) = known.ok_or_else(|| invalid("unknown character class"))?;
        self.adjust(from_pairs(pairs), name.starts_with('^')).map(Some)
    }

    /// `\d`, `\pL` and the like.
    fn escaped_class(&mut self) -> Result<Option<ClassUnicode>> {
        let Some(letter) = self.cursor.rest.strip_prefix('\\').and_then(|rest| rest.chars().next()) else {
            return Ok(None);
        };
        let perl = PERL.iter().find(|(known, _)| known.eq_ignore_ascii_case(&letter));
        if perl.is_none() && !matches!(letter, 'p' | 'P') {
            return Ok(None);
        }
        self.cursor.rest = &self.cursor.rest[2..];
        let (class, negated) =
            perl.map_or_else(|| self.unicode_class(), |(_, pairs)| Ok((from_pairs(pairs), false)))?;
        self.adjust(class, negated != letter.is_ascii_uppercase()).map(Some)
    }

    /// A general category or a script, and whether its name is negated.
    fn unicode_class(&mut self) -> Result<(ClassUnicode, bool)> {
        self.budget.step(UNICODE_STEPS)?;
        let written =
            if self.cursor.take("{") { self.cursor.until('}')?.into() } else { self.cursor.next()?.to_string() };
        let name = written.strip_prefix('^').unwrap_or(&written);
        let look_up = |property| match regex_syntax::parse(&format!(r"\p{{{property}={name}}}")).ok()?.into_kind() {
            HirKind::Class(Class::Unicode(class)) => Some(class),
            HirKind::Literal(only) => {
                str::from_utf8(&only.0).ok()?.chars().next().map(|c| from_codes(c.into(), c.into()))
            }
            _ => None,
        };
        let class = if name == "Cs" { Some(ClassUnicode::empty()) } else { look_up("gc").or_else(|| look_up("sc")) };
        Ok((class.ok_or_else(|| invalid("unknown Unicode class"))?, written.starts_with('^')))
    }

    /// A character or the escape of one.
    fn code(&mut self) -> Result<u32> {
        if !self.cursor.take("\\") {
            return self.cursor.next().map(u32::from);
        }
        let number = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
        let rest = self.cursor.rest;
        let octal = rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        // A lone digit other than 0 would be a back-reference.
        let code = if octal > 1 || rest.starts_with('0') {
            self.cursor.rest = &rest[octal..];
            number(&rest[..octal], 8)
        } else {
            match self.cursor.next()? {
                'x' if self.cursor.take("{") => number(self.cursor.until('}')?, 16),
                'x' => number(&String::from_iter([self.cursor.next()?, self.cursor.next()?]), 16),
                c if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c.into()),
                'b' => None,
                c => "abtnvfr".find(c).map(|place| 7 + place as u32),
            }
        };
        code.filter(|&code| code <= char::MAX.into()).ok_or_else(|| invalid("unknown escape"))
    }
}
