//! Characters that look like a space or like nothing. They come with text that is pasted from a web page or a chat.

/// Such as `a no-break space, U+00A0`. `None` for a character that can be seen, and for plain white space.
pub fn name_of_invisible(character: char) -> Option<String> {
    let name = match character {
        '\t' | '\n' | '\r' => return None,
        '\u{A0}' | '\u{2007}' | '\u{202F}' => "a no-break space",
        '\u{AD}' => "a soft hyphen",
        '\u{200B}' | '\u{2060}' => "a zero-width space",
        '\u{2000}'..='\u{200A}' | '\u{205F}' | '\u{3000}' => "a typographic space",
        '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => "a mark of text direction",
        '\u{FEFF}' => "a byte order mark",
        _ if character.is_control() => "a control character",
        _ => return None,
    };
    Some(format!("{name}, U+{:04X}", u32::from(character)))
}
