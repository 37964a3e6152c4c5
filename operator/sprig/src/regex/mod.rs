//! Regular expressions with Go's syntax and results.
//!
//! The matcher is becket's own. That of the `regex` crate cannot be stopped when the budget runs out, does not read an
//! invalid byte as U+FFFD, and takes longer to compile a pattern than most templates take to render.

mod class;
mod cursor;
mod parse;
mod program;
mod search;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use becket_gotemplate::Param::{Int, Str};
use becket_gotemplate::{Args, Budget, Buffer, Engine, Function, List, Result, Value, types, utf8};
use program::Program;
use search::Search;

use crate::cost::{charge_rewrite, push};
use crate::scan::{cut, take_prefix};

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", &[Str, Str], is_match_if_valid),
    Function::new("mustRegexMatch", &[Str, Str], is_match),
    Function::new("regexFind", &[Str, Str], find),
    Function::new("mustRegexFind", &[Str, Str], find),
    Function::new("regexFindAll", &[Str, Str, Int], find_all),
    Function::new("mustRegexFindAll", &[Str, Str, Int], find_all),
    Function::new("regexSplit", &[Str, Str, Int], split),
    Function::new("mustRegexSplit", &[Str, Str, Int], split),
    Function::new("regexReplaceAll", &[Str, Str, Str], |e, a| replace(e, a, expand)),
    Function::new("mustRegexReplaceAll", &[Str, Str, Str], |e, a| replace(e, a, expand)),
    Function::new("regexReplaceAllLiteral", &[Str, Str, Str], |e, a| replace(e, a, |out, text, _| out.push(text))),
    Function::new("mustRegexReplaceAllLiteral", &[Str, Str, Str], |e, a| replace(e, a, |out, text, _| out.push(text))),
    Function::new("regexQuoteMeta", &[Str], quote),
];

/// How many programs a thread keeps, and the most steps that one of them may have taken to compile.
const CACHED_PROGRAMS: usize = 64;
const CACHED_STEPS: u64 = 5_000;

thread_local!(static CACHE: RefCell<BTreeMap<Vec<u8>, Rc<Program>>> = const { RefCell::new(BTreeMap::new()) });

/// A compiled pattern.
#[derive(Clone)]
pub struct Regex(Rc<Program>);

impl Regex {
    /// Fails where Go refuses the pattern, or at a limit.
    pub fn new(pattern: &[u8], budget: &Budget) -> Result<Regex> {
        compile(pattern, budget).map(Regex)
    }

    /// Whether the pattern matches anywhere in the text. Fails only at a limit.
    pub fn is_match(&self, text: &[u8], budget: &Budget) -> Result<bool> {
        Ok(Search::new(Rc::clone(&self.0), text, budget)?.next_match()?.is_some())
    }
}

fn compile(pattern: &[u8], budget: &Budget) -> Result<Rc<Program>> {
    if let Some(program) = CACHE.with_borrow(|cache| cache.get(pattern).cloned()) {
        return Ok(program);
    }
    let before = budget.steps_used();
    let program = Rc::new(Program::compile(parse::parse(pattern, budget)?, budget)?);
    if budget.steps_used() - before <= CACHED_STEPS {
        CACHE.with_borrow_mut(|cache| {
            if cache.len() == CACHED_PROGRAMS {
                cache.clear();
            }
            cache.insert(pattern.to_vec(), Rc::clone(&program));
        });
    }
    Ok(program)
}

fn search<'a>(engine: &'a Engine, args: Args<'a>) -> Result<Search<'a>> {
    Search::new(compile(args.str(0), engine.budget())?, args.str(1), engine.budget())
}

fn is_match(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(search(engine, args)?.next_match()?.is_some().into())
}

fn is_match_if_valid(engine: &Engine, args: Args<'_>) -> Result<Value> {
    is_match(engine, args).or_else(|error| if error.is_limit() { Err(error) } else { Ok(false.into()) })
}

fn find(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(args.str(1)[search(engine, args)?.next_match()?.unwrap_or_default()].into())
}

/// A negative count sets no limit.
fn limit(args: Args<'_>) -> usize {
    usize::try_from(args.int(2)).unwrap_or(usize::MAX)
}

fn find_all(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let (mut search, mut all) = (search(engine, args)?, Vec::new());
    while all.len() < limit(args)
        && let Some(found) = search.next_match()?
    {
        push(&mut all, args.str(1)[found].into(), engine.budget())?;
    }
    Ok(if all.is_empty() { List::nil(&types::STRINGS) } else { List::typed(&types::STRINGS, all) }.into())
}

fn split(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let (mut search, text) = (search(engine, args)?, args.str(1));
    if limit(args) == 0 {
        return Ok(List::nil(&types::STRINGS).into());
    }
    let (mut parts, mut previous) = (Vec::new(), 0..0);
    while parts.len() + 1 < limit(args)
        && let Some(found) = search.next_match()?
    {
        // An empty match at either end of the text cuts nothing off.
        if found.end > 0 {
            push(&mut parts, text[previous.end..found.start].into(), engine.budget())?;
        }
        previous = found;
    }
    if previous.start < text.len() || text.is_empty() && !args.str(0).is_empty() {
        parts.push(text[previous.end..].into());
    }
    Ok(List::typed(&types::STRINGS, parts).into())
}

type Replacer = fn(&mut Buffer<'_>, &[u8], &Search<'_>) -> Result<()>;

fn replace(engine: &Engine, args: Args<'_>, write: Replacer) -> Result<Value> {
    let (mut search, text) = (search(engine, args)?, args.str(1));
    let (mut out, mut copied) = (Buffer::new(engine.budget()), 0);
    while let Some(found) = search.next_match()? {
        out.push(&text[copied..found.start])?;
        write(&mut out, args.str(2), &search)?;
        copied = found.end;
    }
    out.push(&text[copied..])?;
    Ok(out.finish())
}

/// Fills in `$1`, `${name}` and `$$`. A name runs as far as it can, so `$1x` is the group `1x`.
fn expand(out: &mut Buffer<'_>, mut template: &[u8], search: &Search<'_>) -> Result<()> {
    out.budget().step(template.len() / 4)?;
    while let Some((plain, after)) = cut(template, b'$') {
        out.push(plain)?;
        let mut rest = after;
        let is_braced = take_prefix(&mut rest, "{");
        let letters = utf8::chars(rest).take_while(|&(c, _)| c == '_' || utf8::is_letter(c) || utf8::is_digit(c));
        let name = rest.split_off(..letters.map(|(_, length)| length).sum()).unwrap_or_default();
        if !name.is_empty() && (!is_braced || take_prefix(&mut rest, "}")) {
            out.push(search.group(name)?)?;
            template = rest;
        } else {
            out.push("$")?;
            template = after.strip_prefix(b"$").unwrap_or(after);
        }
    }
    out.push(template)
}

fn quote(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge_rewrite(engine, args.str(0))?;
    let quoted = args.str(0).iter().flat_map(|byte| [br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\'), Some(*byte)]);
    Ok(quoted.flatten().collect::<Vec<u8>>().into())
}
