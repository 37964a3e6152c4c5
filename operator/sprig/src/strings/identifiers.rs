//! `camelcase`, `snakecase` and `kebabcase`, which find words as huandu/xstrings does.

use becket_gotemplate::{Args, Engine, Result, Value, utf8};

use super::case::{is_upper, to_lower, to_upper};
use crate::cost::charge_rewrite;

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// The last of a run of connectors goes, and the next letter is raised. Capitals that follow a word's own are lowered.
pub(super) fn camel(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge_rewrite(engine, args.str(0))?;
    let text = utf8::decode(args.str(0));
    let words = text.trim_start_matches(is_connector);
    let mut out = String::from(&text[..text.len() - words.len()]);
    if words.is_empty() {
        // xstrings doubles the last character of a text that holds only connectors.
        out.extend(text.chars().next_back());
    }
    let (mut previous, mut in_capitals) = (None, false);
    for c in words.chars() {
        if !is_connector(c) && previous.is_none_or(is_connector) {
            out.truncate(out.len() - previous.map_or(0, char::len_utf8));
            out.push(to_upper(c));
            in_capitals = is_upper(c);
        } else {
            in_capitals &= is_upper(c);
            out.push(if in_capitals { to_lower(c) } else { c });
        }
        previous = Some(c);
    }
    Ok(out.into())
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    /// Any other letter, but for Chinese ones.
    Small,
    Number,
    Other,
}

fn class(c: char) -> Class {
    let is_han = matches!(c, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
    match utf8::category(c).abbreviation().as_bytes() {
        _ if is_connector(c) => Class::Connector,
        [b'P', _] => Class::Punctuation,
        b"Lu" => Class::Capital,
        [b'L', _] if !is_han => Class::Small,
        [b'N', _] => Class::Number,
        _ => Class::Other,
    }
}

/// The characters of a text, each with its end. An invalid byte counts with the next valid character, or like the last.
fn characters(text: &[u8]) -> Vec<(char, usize)> {
    let (mut all, mut end) = (Vec::new(), 0);
    for (c, length) in utf8::chars(text) {
        end += length;
        if c != char::REPLACEMENT_CHARACTER {
            all.push((c, end));
        } else if end == text.len() {
            all.push((all.last().map_or(c, |&(last, _)| last), end));
        }
    }
    all
}

fn words(text: &[u8]) -> Vec<(Class, &[u8])> {
    let characters = characters(text);
    let (mut words, mut rest, mut start) = (Vec::new(), characters.as_slice(), 0);
    while let [(first, _), following @ ..] = rest {
        let run = |belongs: &dyn Fn(char) -> bool| 1 + following.iter().take_while(|&&(c, _)| belongs(c)).count();
        let is_at = |index: usize, wanted: Class| rest.get(index).is_some_and(|&(c, _)| class(c) == wanted);
        let kind = class(*first);
        let length = match kind {
            Class::Capital if is_at(1, Class::Capital) => {
                // In `HTTPServer` the last capital starts the next word.
                let capitals = run(&is_upper);
                capitals - usize::from(is_at(capitals, Class::Small))
            }
            Class::Capital => run(&|c| class(c) == Class::Small),
            Class::Punctuation => run(&|c| utf8::category(c).abbreviation().starts_with('P')),
            _ => run(&|c| class(c) == kind),
        };
        let end = rest[length - 1].1;
        words.push((kind, &text[start..end]));
        (rest, start) = (&rest[length..], end);
    }
    words
}

/// Lower-case words with `connector` between. A number goes with the small letters after it, or else the word before.
pub(super) fn separated(engine: &Engine, text: &[u8], connector: char) -> Result<Value> {
    engine.budget().reserve(text.len().saturating_mul(80))?;
    engine.budget().step(text.len())?;
    let words = words(text);
    let mut out = Vec::with_capacity(text.len());
    let (mut after_mark, mut in_number) = (true, false);
    for (index, &(kind, word)) in words.iter().enumerate() {
        let is_mark = matches!(kind, Class::Connector | Class::Punctuation);
        let continues = in_number && matches!(kind, Class::Number | Class::Small);
        let is_suffix = kind == Class::Number && words.get(index + 1).is_none_or(|(next, _)| *next != Class::Small);
        if !(after_mark || is_mark || continues || is_suffix) {
            utf8::push(&mut out, connector);
        }
        (after_mark, in_number) = (is_mark, continues || kind == Class::Number);
        if !matches!(kind, Class::Capital | Class::Connector) {
            out.extend_from_slice(word);
            continue;
        }
        for (c, _) in utf8::chars(word) {
            let c = if is_connector(c) { connector } else { c };
            utf8::push(&mut out, if is_upper(c) { to_lower(c) } else { c });
        }
    }
    Ok(out.into())
}
