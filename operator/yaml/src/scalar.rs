//! What a scalar's text means, by go-yaml's reading of YAML 1.1.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use becket_gotemplate::{format, utf8};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Tag {
    /// Plain and untagged: the text decides.
    Inferred,
    String,
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    Merge,
}

impl Tag {
    pub const PREFIX: &str = "tag:yaml.org,2002:";
    pub const LONGEST_NAME: usize = Self::PREFIX.len() + "timestamp".len();

    pub fn named(name: &str) -> Self {
        match name.strip_prefix(Self::PREFIX) {
            Some("null") => Self::Null,
            Some("bool") => Self::Bool,
            Some("int") => Self::Int,
            Some("float") => Self::Float,
            Some("timestamp") => Self::Timestamp,
            Some("binary") => Self::Binary,
            Some("merge") => Self::Merge,
            _ => Self::String,
        }
    }
}

/// A typed scalar. A timestamp stays a string, and a float is finite unless it is a key.
#[derive(Debug, Clone, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// Above `i64::MAX`.
    Uint(u64),
    Float(f64),
    String(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    pub(crate) fn new(text: &'a str, tag: Tag) -> Result<Self, &'static str> {
        const BASE64: GeneralPurpose = GeneralPurpose::new(
            &base64::alphabet::STANDARD,
            GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
        );
        match tag {
            Tag::Inferred => Ok(Self::infer(text)),
            Tag::String | Tag::Merge => Ok(Self::String(text.into())),
            Tag::Timestamp if is_timestamp(text) => Ok(Self::String(text.into())),
            Tag::Binary => match BASE64.decode(text.replace(['\n', '\r'], "")) {
                Ok(bytes) => Ok(Self::String(utf8::decode(&bytes).into_owned().into())),
                Err(_) => Err("!!binary value contains invalid base64 data"),
            },
            _ => match (tag, Self::infer(text)) {
                (Tag::Float, Self::Int(number)) => Ok(Self::Float(number as f64)),
                (Tag::Null, scalar @ Self::Null)
                | (Tag::Bool, scalar @ Self::Bool(_))
                | (Tag::Int, scalar @ (Self::Int(_) | Self::Uint(_)))
                | (Tag::Float, scalar @ Self::Float(_)) => Ok(scalar),
                _ => Err("the value is not of the type that its tag names"),
            },
        }
    }

    /// What the text means where it has neither quotes nor a tag.
    pub fn infer(text: &'a str) -> Self {
        let typed = match text.as_bytes().first() {
            None | Some(b'~' | b'y' | b'Y' | b'n' | b'N' | b't' | b'T' | b'f' | b'F' | b'o' | b'O') => word(text),
            Some(b'.' | b'+' | b'-' | b'0'..=b'9') => word(text).or_else(|| number(text)),
            Some(_) => None,
        };
        typed.unwrap_or(Self::String(Cow::Borrowed(text)))
    }

    /// The string that Helm makes of a key, or of a value where it wants a string: `1.10` gives `1.1`.
    pub fn into_text(self) -> Option<Cow<'a, str>> {
        Some(match self {
            Self::Null => return None,
            Self::Bool(value) => Cow::Borrowed(if value { "true" } else { "false" }),
            Self::Int(number) => number.to_string().into(),
            Self::Uint(number) => number.to_string().into(),
            Self::Float(number) => short_float_text(number as f32).into(),
            Self::String(text) => text,
        })
    }
}

fn word(text: &str) -> Option<Scalar<'static>> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Scalar::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ => return None,
    })
}

fn number(text: &str) -> Option<Scalar<'static>> {
    let mut digits = Cow::Borrowed(text);
    if text.contains('_') {
        // After a leading dot Go's own rule holds: an underscore only between digits.
        let between_digits = |(at, _)| {
            let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
            is_digit(at - 1) && is_digit(at + 1)
        };
        if text.starts_with('.') && !text.match_indices('_').all(between_digits) {
            return None;
        }
        digits = text.replace('_', "").into();
    }
    integer(&digits).or_else(|| {
        let is_decimal = digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'+' | b'-' | b'e' | b'E'));
        digits.parse().ok().filter(|number: &f64| is_decimal && number.is_finite()).map(Scalar::Float)
    })
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, unsigned.get(2..)?),
        [b'0', b'o' | b'O', ..] => (8, unsigned.get(2..)?),
        [b'0', b'b' | b'B', ..] => (2, unsigned.get(2..)?),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        // go-yaml reads a sign after `0b`, and nowhere else.
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(Scalar::Int);
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
    i64::try_from(signed).ok().map(Scalar::Int).or((text == unsigned).then_some(Scalar::Uint(magnitude)))
}

/// Whether the Gregorian calendar has this day.
pub fn is_calendar_day(year: u32, month: u32, day: u32) -> bool {
    let days = match month {
        2 => 28 + u32::from(year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    (1..=days).contains(&day)
}

/// Whether go-yaml would take the text for a date, or a date and a time.
pub fn is_timestamp(text: &str) -> bool {
    fn field<'a>(text: &'a str, before: &str, widths: [usize; 2], most: u32) -> Option<(u32, &'a str)> {
        let text = text.strip_prefix(before)?;
        let width = text.bytes().take(widths[1]).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = text.split_at_checked(width).filter(|_| width >= widths[0])?;
        digits.parse().ok().filter(|value| *value <= most).map(|value| (value, rest))
    }
    let check = || {
        let (year, rest) = field(text, "", [4, 4], 9999)?;
        let (month, rest) = field(rest, "-", [1, 2], 12)?;
        let (_, rest) = field(rest, "-", [1, 2], 31).filter(|(day, _)| is_calendar_day(year, month, *day))?;
        if rest.is_empty() {
            return Some(true);
        }
        let zoned = rest.strip_prefix(['T', 't']);
        let time = zoned.or_else(|| Some(rest.strip_prefix(' ')?.trim_start_matches(' ')))?;
        let (_, rest) = field(time, "", [1, 2], 23)?;
        let (_, rest) = field(rest, ":", [1, 2], 59)?;
        let (_, mut rest) = field(rest, ":", [1, 2], 59)?;
        if let Some(fraction) = rest.strip_prefix(['.', ',']) {
            rest =
                fraction.strip_prefix(|c: char| c.is_ascii_digit())?.trim_start_matches(|c: char| c.is_ascii_digit());
        }
        if zoned.is_none() || rest == "Z" {
            return Some(rest.is_empty() == zoned.is_none());
        }
        let (_, rest) = field(rest.strip_prefix(['+', '-'])?, "", [2, 2], 24)?;
        Some(field(rest, ":", [2, 2], 60)?.1.is_empty())
    };
    check().unwrap_or(false)
}

/// Whether the text is a base 60 number such as `1:30`, which go-yaml does not read but quotes for readers that do.
pub(crate) fn is_sexagesimal(text: &str) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.split_once(':').is_some_and(|(first, later)| {
        is_digits(first)
            && is_digits(fraction)
            && later.split(':').all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
    })
}

/// A float as go-yaml writes it: the shortest digits, with an exponent below 0.0001 and from a million up.
pub(crate) fn float_text(number: f64) -> String {
    if number.is_finite() { format::float(number, b'g', None) } else { short_float_text(number as f32) }
}

/// As `float_text`, with the digits of 32 bits, which is what a key gets.
fn short_float_text(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent @ (..-4 | 6..)))) => format!("{digits}e{exponent:+03}"),
        Some(_) => number.to_string(),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
