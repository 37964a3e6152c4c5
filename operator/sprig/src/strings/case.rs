//! Changes of case. Go maps one character to one, so `ß` has no upper case.

use becket_gotemplate::utf8::{self, Category};
use becket_gotemplate::{Args, Engine, Result, Value};

use crate::cost::charge_rewrite;

pub(super) fn is_upper(c: char) -> bool {
    utf8::category(c) == Category::UppercaseLetter
}

pub(super) fn to_lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

pub(super) fn to_upper(c: char) -> char {
    let shifted = |by: u32| char::from_u32(u32::from(c) + by);
    match c {
        // Greek with an iota below: the full mapping has two letters, but there is a simple one too.
        '\u{1f80}'..='\u{1f87}' | '\u{1f90}'..='\u{1f97}' | '\u{1fa0}'..='\u{1fa7}' => shifted(8),
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => shifted(9),
        _ => Some(c.to_uppercase()).filter(|upper| upper.len() == 1).and_then(|mut upper| upper.next()),
    }
    .unwrap_or(c)
}

fn to_title(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian starts no word with a capital.
        '\u{10d0}'..='\u{10ff}' => c,
        _ => to_upper(c),
    }
}

/// Maps each character, given the one before it. Invalid bytes become U+FFFD.
fn rewrite(engine: &Engine, text: &[u8], map: impl Fn(char, char) -> char) -> Result<Value> {
    charge_rewrite(engine, text)?;
    let mut previous = ' ';
    Ok(utf8::chars(text).map(|(c, _)| map(std::mem::replace(&mut previous, c), c)).collect::<String>().into())
}

pub(super) fn upper(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let text = args.str(0);
    if text.is_ascii() { Ok(text.to_ascii_uppercase().into()) } else { rewrite(engine, text, |_, c| to_upper(c)) }
}

pub(super) fn lower(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let text = args.str(0);
    if text.is_ascii() { Ok(text.to_ascii_lowercase().into()) } else { rewrite(engine, text, |_, c| to_lower(c)) }
}

pub(super) fn title(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let ends_word = |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
    rewrite(engine, args.str(0), |previous, c| if ends_word(previous) { to_title(c) } else { c })
}

pub(super) fn untitle(engine: &Engine, args: Args<'_>) -> Result<Value> {
    rewrite(engine, args.str(0), |previous, c| if previous.is_whitespace() { to_lower(c) } else { c })
}

pub(super) fn swap(engine: &Engine, args: Args<'_>) -> Result<Value> {
    rewrite(engine, args.str(0), |previous, c| match utf8::category(c) {
        Category::UppercaseLetter | Category::TitlecaseLetter => to_lower(c),
        Category::LowercaseLetter if previous.is_whitespace() => to_title(c),
        Category::LowercaseLetter => to_upper(c),
        _ => c,
    })
}
