//! From bytes to text that YAML allows.

use std::borrow::Cow;

use crate::error::{Error, Fault, Stage};

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and drops the mark.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).map(Cow::Borrowed).map_err(|error| {
            let cause = "the text is neither UTF-8 nor UTF-16";
            Error::new(rest, Fault { offset: error.valid_up_to(), cause, stage: Stage::Decoding })
        }),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, Error> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    let invalid = |text: &str| {
        Error::new(text.as_bytes(), Fault { offset: text.len(), cause: "invalid UTF-16", stage: Stage::Decoding })
    };
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| invalid(&text))?);
    }
    if odd.is_empty() { Ok(Cow::Owned(text)) } else { Err(invalid(&text)) }
}

/// Refuses control characters. Returns whether the text holds one of YAML 1.1's line breaks outside ASCII.
pub(crate) fn check_characters(text: &str) -> Result<bool, Fault> {
    const BLOCK: usize = size_of::<u64>();
    let mut wide_breaks = false;
    for (index, block) in text.as_bytes().chunks(BLOCK).enumerate() {
        if block.try_into().is_ok_and(is_plain_text) {
            continue;
        }
        for offset in (index * BLOCK..).take(block.len()) {
            match text.get(offset..).and_then(|rest| rest.chars().next()) {
                Some('\u{85}' | '\u{2028}' | '\u{2029}') => wide_breaks = true,
                None | Some('\t' | '\n' | '\r' | ' '..='~' | '\u{A0}'..='\u{FFFD}' | '\u{10000}'..) => {}
                Some(_) => return Stage::Decoding.fail(offset, "control characters are not allowed"),
            }
        }
    }
    Ok(wide_breaks)
}

/// Whether each byte is printable ASCII or a line feed. All eight are judged at once, each in its top bit.
fn is_plain_text(bytes: [u8; 8]) -> bool {
    let (word, each) = (u64::from_ne_bytes(bytes), |byte: u8| u64::from_ne_bytes([byte; 8]));
    let at_least = |word: u64, least: u8| word.wrapping_add(each(0x80 - least));
    let is_control = !at_least(word, b' ') & at_least(word ^ each(b'\n'), 1);
    (word | at_least(word, 0x7f) | is_control) & each(0x80) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_neighbouring_bytes_is_judged_as_each_is_alone() {
        let is_plain = |byte| matches!(byte, b' '..=b'~' | b'\n');
        for (position, pair) in (0..7).flat_map(|position| (0..=u16::MAX).map(move |pair| (position, pair))) {
            let mut bytes = [b'a'; 8];
            bytes[position..position + 2].copy_from_slice(&pair.to_be_bytes());
            assert_eq!(is_plain_text(bytes), bytes.into_iter().all(is_plain), "{bytes:?}");
        }
    }
}
