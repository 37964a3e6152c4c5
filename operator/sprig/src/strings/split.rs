//! Splitting, joining and replacing. An empty separator stands between any two characters.

use becket_gotemplate::{Args, Buffer, Engine, List, Map, Result, Value, types, utf8};
use memchr::memmem;

/// Where `needle` occurs; an empty one at every character's start and at the end.
fn occurrences<'a>(text: &'a [u8], needle: &'a [u8]) -> Box<dyn Iterator<Item = usize> + 'a> {
    match needle {
        [] => {
            let ends = utf8::chars(text).scan(0, |end, (_, length)| {
                *end += length;
                Some(*end)
            });
            Box::new(std::iter::once(0).chain(ends))
        }
        [byte] => Box::new(memchr::memchr_iter(*byte, text)),
        _ => Box::new(memmem::find_iter(text, needle)),
    }
}

pub(super) fn replace(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let (old, new, text) = (args.str(0), args.str(1), args.str(2));
    let (mut out, mut start) = (Buffer::new(engine.budget()), 0);
    for at in occurrences(text, old) {
        out.push(&text[start..at])?;
        out.push(new)?;
        start = at + old.len();
    }
    if start == 0 && out.is_empty() {
        return Ok(text.into());
    }
    out.push(&text[start..])?;
    Ok(out.finish())
}

pub(super) fn join(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let mut out = Buffer::new(engine.budget());
    for (index, text) in
        crate::convert::to_strings(args.get(1), engine.budget())?.iter().filter_map(Value::as_str).enumerate()
    {
        if index > 0 {
            out.push(args.str(0))?;
        }
        out.push(text)?;
    }
    Ok(out.finish())
}

/// Go's `strings.SplitN`: at most `limit` parts, or all of them if that is negative.
pub(super) fn list(engine: &Engine, text: &[u8], separator: &[u8], limit: i64) -> Result<List> {
    if limit == 0 || text.is_empty() && separator.is_empty() {
        return Ok(List::typed(&types::STRINGS, Vec::new()));
    }
    let cuts = occurrences(text, separator).filter(|&at| !separator.is_empty() || at > 0 && at < text.len());
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in cuts.take(usize::try_from(limit).map_or(usize::MAX, |limit| limit - 1)).chain([text.len()]) {
        crate::cost::push(&mut parts, text[start..end].into(), engine.budget())?;
        start = end + separator.len();
    }
    Ok(List::typed(&types::STRINGS, parts))
}

/// The parts under the keys `_0`, `_1` and so on.
pub(super) fn numbered(engine: &Engine, text: &[u8], separator: &[u8], limit: i64) -> Result<Value> {
    let parts = list(engine, text, separator, limit)?;
    crate::cost::charge_entries(engine.budget(), parts.len())?;
    let entries = parts.iter().enumerate().map(|(index, part)| (format!("_{index}"), part.clone()));
    Ok(entries.collect::<Map>().with_type(&types::STRING_MAP).into())
}
