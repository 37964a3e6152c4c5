//! Measures how deep a template nests, before it is parsed.

/// Handlebars parses and renders by recursion.
pub(super) const MAX_NESTING: usize = 32;

pub(super) fn line_nested_too_deep(source: &str) -> Option<usize> {
    // Each open block counts once, and once more for each `else if` in it.
    let (mut blocks, mut rest) = (Vec::<usize>::new(), source);
    loop {
        let (before, after) = rest.split_once("{{")?;
        if before.ends_with('\\') && !before.ends_with("\\\\") {
            rest = after;
            continue;
        }
        let after = after.trim_start_matches(|c: char| c.is_whitespace() || "{~".contains(c));
        let tag;
        (tag, rest) = after.split_at_checked(length_of_tag(after))?;
        let chains =
            tag.strip_prefix('^').or(tag.strip_prefix("else").filter(|rest| !rest.starts_with(char::is_alphanumeric)));
        if tag.starts_with('#') {
            blocks.push(1);
        } else if tag.starts_with('/') {
            blocks.pop();
        } else if let Some(innermost) = blocks.last_mut().filter(|_| chains.is_some_and(|rest| !rest.trim().is_empty()))
        {
            *innermost += 1;
        }
        let brackets = if tag.starts_with('!') { 0 } else { tag.matches(['(', '[', '{']).count() };
        if blocks.iter().sum::<usize>() + brackets > MAX_NESTING {
            return Some(source.bytes().take(source.len() - after.len()).filter(|byte| *byte == b'\n').count() + 1);
        }
    }
}

/// Up to its closing braces, which a long comment or a string does not end at.
fn length_of_tag(text: &str) -> usize {
    if text.starts_with('!') {
        return text.find(if text.starts_with("!--") { "--}}" } else { "}}" }).unwrap_or(text.len());
    }
    let (mut quote, mut bytes) = (None, text.bytes().enumerate().peekable());
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (None, b'}') if bytes.peek().is_some_and(|(_, next)| *next == b'}') => return at,
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(_), b'\\') => drop(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
    }
    text.len()
}
