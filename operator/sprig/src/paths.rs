//! Paths with slashes, as text alone. The `os` functions are those of Unix on every system.

use becket_gotemplate::Param::Str;
use becket_gotemplate::{Args, Engine, Function, Result, Value};

use crate::cost::charge_rewrite;

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("base", &[Str], base),
    Function::new("osBase", &[Str], base),
    Function::new("dir", &[Str], directory),
    Function::new("osDir", &[Str], directory),
    Function::new("clean", &[Str], |e, a| clean(e, a.str(0))),
    Function::new("osClean", &[Str], |e, a| clean(e, a.str(0))),
    Function::new("ext", &[Str], extension),
    Function::new("osExt", &[Str], extension),
    Function::new("isAbs", &[Str], is_absolute),
    Function::new("osIsAbs", &[Str], is_absolute),
];

/// The directory with its final slash, and the name.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1))
}

fn base(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let path = args.str(0);
    charge_rewrite(engine, path)?;
    let name = path.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty());
    Ok(name.unwrap_or(if path.is_empty() { b"." } else { b"/" }).into())
}

fn directory(engine: &Engine, args: Args<'_>) -> Result<Value> {
    clean(engine, split(args.str(0)).0)
}

fn extension(_: &Engine, args: Args<'_>) -> Result<Value> {
    let (_, name) = split(args.str(0));
    Ok(name[memchr::memrchr(b'.', name).unwrap_or(name.len())..].into())
}

fn is_absolute(_: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(args.str(0).starts_with(b"/").into())
}

fn clean(engine: &Engine, path: &[u8]) -> Result<Value> {
    charge_rewrite(engine, path)?;
    let is_rooted = path.starts_with(b"/");
    // Every name is written after a slash, and a relative path loses the first at the end.
    let (mut out, mut removable) = (Vec::with_capacity(path.len() + 1), 0);
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if removable > 0 => {
                out.truncate(split(&out).0.len() - 1);
                removable -= 1;
            }
            b".." if is_rooted => {}
            _ => {
                out.push(b'/');
                out.extend_from_slice(name);
                removable += usize::from(name != b"..");
            }
        }
    }
    Ok(match (out.is_empty(), is_rooted) {
        (true, true) => "/".into(),
        (true, false) => ".".into(),
        (false, _) => out[usize::from(!is_rooted)..].into(),
    })
}
