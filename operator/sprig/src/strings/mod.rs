//! Functions on strings. Positions and widths count bytes.

mod case;
mod fit;
mod identifiers;
mod split;

use std::collections::BTreeSet;

use becket_gotemplate::Param::{Any, Int, Str};
use becket_gotemplate::{Args, Buffer, Engine, Error, Function, Result, Value, format, utf8};
use memchr::memmem;

use crate::convert::{to_string, to_strings};
use crate::cost::{allocate, charge_rewrite};

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("hello", &[], |_, _| Ok("Hello!".into())),
    Function::new("toString", &[Any], |e, a| to_string(a.get(0), e.budget()).map(Value::from)),
    Function::new("toStrings", &[Any], |e, a| to_strings(a.get(0), e.budget()).map(Value::from)),
    Function::variadic("quote", &[], Any, quote),
    Function::variadic("squote", &[], Any, single_quote),
    Function::variadic("cat", &[], Any, |e, a| spaced(e, a, format::print)),
    Function::new("contains", &[Str, Str], |_, a| Ok(memmem::find(a.str(1), a.str(0)).is_some().into())),
    Function::new("hasPrefix", &[Str, Str], |_, a| Ok(a.str(1).starts_with(a.str(0)).into())),
    Function::new("hasSuffix", &[Str, Str], |_, a| Ok(a.str(1).ends_with(a.str(0)).into())),
    Function::new("trim", &[Str], |e, a| trim(e, a.str(0), char::is_whitespace)),
    Function::new("trimAll", &[Str, Str], trim_all),
    Function::new("trimall", &[Str, Str], trim_all),
    Function::new("trimPrefix", &[Str, Str], |_, a| Ok(or_whole(a.str(1).strip_prefix(&**a.str(0)), a.get(1)))),
    Function::new("trimSuffix", &[Str, Str], |_, a| Ok(or_whole(a.str(1).strip_suffix(&**a.str(0)), a.get(1)))),
    Function::new("nospace", &[Str], no_space),
    Function::new("initials", &[Str], initials),
    Function::new("repeat", &[Int, Str], repeat),
    Function::new("indent", &[Int, Str], |e, a| indent(e, a, b"")),
    Function::new("nindent", &[Int, Str], |e, a| indent(e, a, b"\n")),
    Function::new("plural", &[Str, Str, Int], |_, a| Ok(a.get(usize::from(a.int(2) != 1)).clone())),
    Function::new("upper", &[Str], case::upper),
    Function::new("lower", &[Str], case::lower),
    Function::new("title", &[Str], case::title),
    Function::new("untitle", &[Str], case::untitle),
    Function::new("swapcase", &[Str], case::swap),
    Function::new("camelcase", &[Str], identifiers::camel),
    Function::new("snakecase", &[Str], |e, a| identifiers::separated(e, a.str(0), '_')),
    Function::new("kebabcase", &[Str], |e, a| identifiers::separated(e, a.str(0), '-')),
    Function::new("trunc", &[Int, Str], fit::truncate),
    Function::new("substr", &[Int, Int, Str], fit::substring),
    Function::new("abbrev", &[Int, Str], |_, a| Ok(fit::abbreviate(a.str(1), 0, a.int(0)).into())),
    Function::new("abbrevboth", &[Int, Int, Str], |_, a| Ok(fit::abbreviate(a.str(2), a.int(0), a.int(1)).into())),
    Function::new("wrap", &[Int, Str], |e, a| fit::wrap(e, a.str(1), a.int(0), None)),
    Function::new("wrapWith", &[Int, Str, Str], |e, a| fit::wrap(e, a.str(2), a.int(0), Some(a.str(1)))),
    Function::new("replace", &[Str, Str, Str], split::replace),
    Function::new("join", &[Str, Any], split::join),
    Function::new("splitList", &[Str, Str], |e, a| split::list(e, a.str(1), a.str(0), -1).map(Value::from)),
    Function::new("split", &[Str, Str], |e, a| split::numbered(e, a.str(1), a.str(0), -1)),
    Function::new("splitn", &[Str, Int, Str], |e, a| split::numbered(e, a.str(2), a.str(0), a.int(1))),
];

/// Prints the arguments but nil, with spaces between.
fn spaced(engine: &Engine, args: Args<'_>, print: impl Fn(&mut Buffer<'_>, &Value) -> Result<()>) -> Result<Value> {
    let mut out = Buffer::new(engine.budget());
    for (index, value) in args.rest(0).iter().filter(|value| !value.is_nil()).enumerate() {
        out.fill(b' ', index.min(1))?;
        print(&mut out, value)?;
    }
    Ok(out.finish())
}

fn quote(engine: &Engine, args: Args<'_>) -> Result<Value> {
    spaced(engine, args, |out, value| format::print_quoted(out, &to_string(value, engine.budget())?))
}

fn single_quote(engine: &Engine, args: Args<'_>) -> Result<Value> {
    spaced(engine, args, |out, value| {
        out.push("'")?;
        format::print(out, value)?;
        out.push("'")
    })
}

fn or_whole(part: Option<&[u8]>, whole: &Value) -> Value {
    part.map_or_else(|| whole.clone(), Value::from)
}

fn trim(engine: &Engine, text: &[u8], unwanted: impl Fn(char) -> bool) -> Result<Value> {
    let leading: usize = utf8::chars(text).take_while(|&(c, _)| unwanted(c)).map(|(_, length)| length).sum();
    let mut kept = &text[leading..];
    while let Some((_, length)) = utf8::last(kept).filter(|&(c, _)| unwanted(c)) {
        kept = &kept[..kept.len() - length];
    }
    engine.budget().step((text.len() - kept.len()) / 2)?;
    Ok(kept.into())
}

fn trim_all(engine: &Engine, args: Args<'_>) -> Result<Value> {
    engine.budget().step(args.str(0).len())?;
    let mut unwanted = BTreeSet::new();
    unwanted.extend(utf8::chars(args.str(0)).map(|(c, _)| c));
    trim(engine, args.str(1), |c| unwanted.contains(&c))
}

/// Like [`initials`], this reads each byte as a Latin-1 character, which garbles UTF-8 once there is a space to remove.
fn no_space(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge_rewrite(engine, args.str(0))?;
    let characters = args.str(0).iter().copied().map(char::from);
    if !characters.clone().any(char::is_whitespace) {
        return Ok(args.get(0).clone());
    }
    Ok(characters.filter(|c| !c.is_whitespace()).collect::<String>().into())
}

fn initials(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge_rewrite(engine, args.str(0))?;
    let words = args.str(0).split(|&byte| char::from(byte).is_whitespace());
    Ok(words.filter_map(|word| word.first().copied().map(char::from)).collect::<String>().into())
}

fn count(args: Args<'_>) -> Result<usize> {
    usize::try_from(args.int(0)).map_err(|_| Error::new("the count is negative"))
}

fn repeat(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let (count, text) = (count(args)?, args.str(1));
    let length = count.saturating_mul(text.len());
    engine.budget().check_text(length)?;
    engine.budget().reserve(length)?;
    Ok(text.repeat(count).into())
}

fn indent(engine: &Engine, args: Args<'_>, opening: &[u8]) -> Result<Value> {
    let (width, text) = (count(args)?, args.str(1));
    let lines = 1 + memchr::memchr_iter(b'\n', text).count();
    engine.budget().step(lines / 2)?;
    let mut out = allocate(engine, width.saturating_mul(lines).saturating_add(opening.len() + text.len()))?;
    out.extend_from_slice(opening);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text).map(|newline| newline + 1).chain([text.len()]) {
        out.resize(out.len() + width, b' ');
        out.extend_from_slice(&text[start..end]);
        start = end;
    }
    Ok(out.into())
}
