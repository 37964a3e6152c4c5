//! Which of YAML's forms go-yaml picks for a string.

use crate::dialect::Dialect;
use crate::scalar::{self, Scalar};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Plain,
    Single,
    Double,
    Literal,
}

pub(crate) fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// go-yaml escapes everything past the Basic Multilingual Plane, emoji included.
pub(crate) fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{A0}'..='\u{FFFD}') && character != '\u{FEFF}'
}

/// Whether version 3 of go-yaml writes the string with no quotes, and not as a block.
pub fn is_written_plain(text: &str) -> bool {
    choose(text, Dialect::V3) == Style::Plain
}

pub(crate) fn choose(text: &str, dialect: Dialect) -> Style {
    let (mut breaks, mut newline, mut tab, mut space_after_break, mut syntax) = (false, false, false, false, false);
    let mut previous = '\0';
    for character in text.chars() {
        match character {
            ' ' => {
                syntax |= previous == ':';
                space_after_break |= is_break(previous);
            }
            '#' => syntax |= previous == ' ',
            '!'..='~' => {}
            '\t' if dialect == Dialect::V3 => tab = true,
            _ if !is_printable(character) => return Style::Double,
            _ if is_break(character) && previous == ' ' => return Style::Double,
            _ => {
                breaks |= is_break(character);
                newline |= character == '\n';
            }
        }
        previous = character;
    }
    if newline {
        return if previous == ' ' { Style::Double } else { Style::Literal };
    }
    if tab || space_after_break || reads_as_another_type(text) {
        return Style::Double;
    }
    let starts_with_syntax = match text.as_bytes() {
        [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
        [first, ..] => b" #,[]{}&*!|>'\"%@`".contains(first),
        [] => false,
    };
    if breaks || syntax || starts_with_syntax || matches!(previous, ' ' | ':') { Style::Single } else { Style::Plain }
}

fn reads_as_another_type(text: &str) -> bool {
    !matches!(Scalar::infer(text), Scalar::String(_)) || scalar::is_timestamp(text) || scalar::is_sexagesimal(text)
}
