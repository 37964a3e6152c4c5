//! Base 64, base 32 and Sprig's share of the JSON functions.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use becket_gotemplate::Param::{Any, Str};
use becket_gotemplate::json::{self, Style};
use becket_gotemplate::{Args, Engine, Function, Result, Value};

use crate::cost::charge_rewrite;
use crate::scan::take_while;

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("b64enc", &[Str], |e, a| encode_base64(e, a.str(0))),
    Function::new("b64dec", &[Str], |e, a| decode(e, a, "base64", decode_base64)),
    Function::new("b32enc", &[Str], encode_base32),
    Function::new("b32dec", &[Str], |e, a| decode(e, a, "base32", decode_base32)),
    Function::new("mustFromJson", &[Str], |e, a| json::read(a.str(0), e.budget())),
    Function::new("toPrettyJson", &[Any], |e, a| to_json(e, a, Style::Pretty)),
    Function::new("mustToPrettyJson", &[Any], |e, a| to_json(e, a, Style::Pretty)),
    Function::new("toRawJson", &[Any], |e, a| to_json(e, a, Style::Raw)),
    Function::new("mustToRawJson", &[Any], |e, a| to_json(e, a, Style::Raw)),
];

/// The bytes, or the offset that Go blames.
type Decoded = std::result::Result<Vec<u8>, usize>;

fn to_json(engine: &Engine, args: Args<'_>, style: Style) -> Result<Value> {
    json::write(args.get(0), style, engine.budget()).map(Value::from)
}

pub(crate) fn encode_base64(engine: &Engine, bytes: &[u8]) -> Result<Value> {
    engine.budget().reserve(bytes.len() / 3 * 4)?;
    Ok(STANDARD.encode(bytes).into())
}

fn encode_base32(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge_rewrite(engine, args.str(0))?;
    Ok(data_encoding::BASE32.encode(args.str(0)).into())
}

/// Bad input is no failure: the complaint is the result.
fn decode(engine: &Engine, args: Args<'_>, name: &str, decoder: fn(&[u8]) -> Decoded) -> Result<Value> {
    charge_rewrite(engine, args.str(0))?;
    Ok(decoder(args.str(0)).map_or_else(|at| format!("illegal {name} data at input byte {at}").into(), Value::from))
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Packs digits of `width` bits into bytes, and drops the bits that are left over.
fn pack(digits: impl Iterator<Item = u8>, width: u32) -> Vec<u8> {
    let (mut out, mut held, mut count) = (Vec::new(), 0u32, 0);
    for digit in digits {
        (held, count) = (held << width | u32::from(digit), count + width);
        if count >= 8 {
            count -= 8;
            out.push((held >> count) as u8);
        }
    }
    out
}

fn base64_digit(byte: &u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' => Some(62),
        b'/' => Some(63),
        _ => None,
    }
}

/// Padding is required, and line breaks may stand anywhere.
pub(crate) fn decode_base64(text: &[u8]) -> Decoded {
    let mut rest = text;
    let digits = take_while(&mut rest, |byte| base64_digit(byte).is_some() || is_line_break(byte));
    let digits = digits.iter().filter_map(base64_digit);
    let unfinished = digits.clone().count() % 4;
    let mut others = (text.len() - rest.len()..).zip(rest).filter(|(_, byte)| !is_line_break(byte));
    match (others.next(), unfinished) {
        (None, 0) | (Some((_, b'=')), 3) => {}
        (None, _) => return Err(text.len() - unfinished),
        (Some((_, b'=')), 2) => match others.next() {
            Some((_, b'=')) => {}
            Some((at, _)) => return Err(at - 1),
            None => return Err(text.len()),
        },
        (Some((at, _)), _) => return Err(at),
    }
    others.next().map_or_else(|| Ok(pack(digits, 6)), |(at, _)| Err(at))
}

fn base32_digit(byte: &u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'2'..=b'7' => Some(byte - b'2' + 26),
        _ => None,
    }
}

/// Offsets do not count line breaks here, and Go overlooks a few bytes after the padding.
fn decode_base32(text: &[u8]) -> Decoded {
    let text: Vec<u8> = text.iter().copied().filter(|byte| !is_line_break(byte)).collect();
    let mut rest = text.as_slice();
    let digits = take_while(&mut rest, |byte| base32_digit(byte).is_some());
    let (end, unfinished) = (digits.len(), digits.len() % 8);
    match rest {
        [] if unfinished == 0 => {}
        [] => return Err(end - unfinished),
        [b'=', ..] if unfinished >= 2 && rest.len() <= 8 => {
            let padding = rest.get(..8 - unfinished).ok_or(text.len())?;
            if let Some(at) = padding.iter().position(|&byte| byte != b'=') {
                return Err(end + at - 1);
            }
            if unfinished % 3 == 0 {
                return Err(end);
            }
        }
        _ => return Err(end),
    }
    Ok(pack(digits.iter().filter_map(base32_digit), 5))
}

/// The method `MarshalJSON`.
pub(crate) fn marshal_json(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(Value::Bytes(json::write(args.receiver(), json::Style::Raw, engine.budget())?.into()))
}

/// The method `MarshalText`, of a type whose JSON is a string with nothing to escape.
pub(crate) fn marshal_text(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let mut text = json::write(args.receiver(), json::Style::Raw, engine.budget())?;
    text.retain(|&byte| byte != b'"');
    Ok(Value::Bytes(text.into()))
}
