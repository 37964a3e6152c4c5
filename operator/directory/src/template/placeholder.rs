//! Keeps an inserted value one YAML value, wherever in the text it lands.
//!
//! How to escape a value depends on whether it is inside quotes, a block or a longer word, which only a parser knows.
//! So a value that YAML could misread goes into the text as a placeholder, and takes its place after parsing. The
//! placeholder spells the value in hex: the text, and so its checksum, changes whenever the value does.

use becket_yaml::{Duplicates, read_documents};
use data_encoding::HEXLOWER;
use serde_json::Value;

/// Private-use characters, which are ordinary letters to YAML.
const OPEN: char = '\u{F8F0}';
const CLOSE: char = '\u{F8F1}';

/// What to write into the YAML text for `value`.
pub(super) fn stand_in(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => text(value),
        Value::String(word) if is_harmless(word) => word.clone(),
        _ => format!("{OPEN}{}{CLOSE}", HEXLOWER.encode(value.to_string().as_bytes())),
    }
}

/// Whether it reads back as the same string in any position, which `no`, `1.20` and `a: b` do not.
fn is_harmless(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '/')
        && !word.ends_with(':')
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_./:@+=-".contains(&byte))
        && parse(word).is_some_and(|value| value == word)
}

/// The value as part of a string.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => one_line(value),
    }
}

/// JSON, which is YAML that needs no indentation once the characters that YAML folds or forbids are escaped.
pub(super) fn one_line(value: &Value) -> String {
    let mut line = String::new();
    for character in value.to_string().chars() {
        match character {
            '\u{7F}'..='\u{9F}' | '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}' => {
                line.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => line.push(character),
        }
    }
    line
}

pub(super) fn is_in(scalar: &str) -> bool {
    scalar.contains(OPEN)
}

/// The value, if the scalar is one placeholder and nothing else.
pub(super) fn whole(scalar: &str) -> Option<Value> {
    decode(scalar.strip_prefix(OPEN)?.strip_suffix(CLOSE)?)
}

/// The scalar with the text of each value in place of its placeholder.
pub(super) fn spliced(scalar: &str) -> String {
    spliced_with(scalar, |written, value, rest| written.extend([text(value).as_str(), rest]))
}

/// `write` gets the result so far, and adds a value and the text from there to the next placeholder.
pub(super) fn spliced_with(scalar: &str, write: impl Fn(&mut String, &Value, &str)) -> String {
    let mut pieces = scalar.split(OPEN);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(CLOSE).and_then(|(digits, rest)| Some((decode(digits)?, rest))) {
            Some((value, rest)) => write(&mut result, &value, rest),
            None => result.push_str(&format!("{OPEN}{piece}")),
        }
    }
    result
}

fn decode(digits: &str) -> Option<Value> {
    serde_json::from_slice(&HEXLOWER.decode(digits.as_bytes()).ok()?).ok()
}

fn parse(yaml: &str) -> Option<Value> {
    let [document] = <[_; 1]>::try_from(read_documents(yaml, Duplicates::Refuse).ok()?).ok()?;
    Some(document.value)
}
