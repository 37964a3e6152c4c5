//! Cutting and wrapping text to a width.

use becket_gotemplate::{Args, Buffer, Engine, Error, Result, Value};

const ELLIPSIS: &[u8] = b"...";

/// A negative length keeps the end.
pub(super) fn truncate(_: &Engine, args: Args<'_>) -> Result<Value> {
    let text = args.str(1);
    let kept = text.len().min(args.int(0).unsigned_abs() as usize);
    Ok(if args.int(0) < 0 { &text[text.len() - kept..] } else { &text[..kept] }.into())
}

/// Either bound may be out of range, but not both.
pub(super) fn substring(_: &Engine, args: Args<'_>) -> Result<Value> {
    let text = args.str(2);
    let part = match (usize::try_from(args.int(0)), usize::try_from(args.int(1))) {
        (Ok(start), end) => text.get(start..end.map_or(text.len(), |end| end.min(text.len()))),
        (Err(_), end) => end.ok().and_then(|end| text.get(..end)),
    };
    part.map(Value::from).ok_or_else(|| Error::new("slice bounds out of range"))
}

/// At most `width` bytes that show the text at `offset`, with dots for what is left out.
pub(super) fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    let narrowest = if offset > 0 { 7 } else { 4 };
    if width < narrowest || text.len() as i64 <= width {
        return text.to_vec();
    }
    let room = width as usize - ELLIPSIS.len();
    let last_start = text.len() - room;
    match last_start.min(offset.max(0) as usize) {
        0..=4 => [&text[..room], ELLIPSIS].concat(),
        start if start == last_start => [ELLIPSIS, &text[start..]].concat(),
        start => [ELLIPSIS, &text[start..start + room - ELLIPSIS.len()], ELLIPSIS].concat(),
    }
}

/// Breaks lines at spaces. With a line ending of the caller's own, words longer than a line are broken too.
pub(super) fn wrap(engine: &Engine, mut rest: &[u8], width: i64, ending: Option<&[u8]>) -> Result<Value> {
    let width = width.max(1) as usize;
    let mut out = Buffer::new(engine.budget());
    engine.budget().step(rest.len() / 8)?;
    while rest.len() > width {
        if crate::scan::take_prefix(&mut rest, " ") {
            continue;
        }
        let (line, next) = match memchr::memrchr(b' ', &rest[..=width]) {
            Some(space) => (&rest[..space], &rest[space + 1..]),
            None if ending.is_some() => rest.split_at(width),
            None => match crate::scan::cut(rest, b' ') {
                Some(halves) => halves,
                None => break,
            },
        };
        out.push(line)?;
        out.push(ending.filter(|ending| !ending.is_empty()).unwrap_or(b"\n"))?;
        rest = next;
    }
    out.push(rest)?;
    Ok(out.finish())
}
