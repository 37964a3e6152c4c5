//! Takes byte strings apart, for the parsers of URLs, times and the like.

/// The text before and after the first `mark`.
pub(crate) fn cut(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(mark, text).map(|at| (&text[..at], &text[at + 1..]))
}

/// Takes bytes from the front of `rest` for as long as they are wanted.
pub(crate) fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let length = rest.iter().take_while(|byte| wanted(byte)).count();
    rest.split_off(..length).unwrap_or_default()
}

/// Takes `prefix` from the front of `rest`, and says whether it was there.
pub(crate) fn take_prefix(rest: &mut &[u8], prefix: impl AsRef<[u8]>) -> bool {
    rest.strip_prefix(prefix.as_ref()).map(|after| *rest = after).is_some()
}
