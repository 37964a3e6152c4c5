//! Functions on lists. In a template a function that panics fails like its `must` twin, so the two share their code.

use std::collections::BTreeMap;

use becket_gotemplate::Param::{Any, Int};
use becket_gotemplate::{
    Args, Budget, Element, Engine, Error, Function, List, Result, Str, Type, Value, format, types,
};

use crate::convert::{items, to_integer, to_string, to_strings};
use crate::cost::{charge, push};

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::variadic("list", &[], Any, list),
    Function::variadic("tuple", &[], Any, list),
    Function::variadic("concat", &[], Any, concat),
    Function::new("sortAlpha", &[Any], sort),
    Function::new("append", &[Any, Any], append),
    Function::new("mustAppend", &[Any, Any], append),
    Function::new("push", &[Any, Any], append),
    Function::new("mustPush", &[Any, Any], append),
    Function::new("prepend", &[Any, Any], prepend),
    Function::new("mustPrepend", &[Any, Any], prepend),
    Function::new("first", &[Any], first),
    Function::new("mustFirst", &[Any], first),
    Function::new("last", &[Any], last),
    Function::new("mustLast", &[Any], last),
    Function::new("rest", &[Any], rest),
    Function::new("mustRest", &[Any], rest),
    Function::new("initial", &[Any], initial),
    Function::new("mustInitial", &[Any], initial),
    Function::new("reverse", &[Any], reverse),
    Function::new("mustReverse", &[Any], reverse),
    Function::new("compact", &[Any], compact),
    Function::new("mustCompact", &[Any], compact),
    Function::new("uniq", &[Any], unique),
    Function::new("mustUniq", &[Any], unique),
    Function::variadic("without", &[Any], Any, without),
    Function::variadic("mustWithout", &[Any], Any, without),
    Function::new("has", &[Any, Any], has),
    Function::new("mustHas", &[Any, Any], has),
    Function::variadic("slice", &[Any], Any, slice),
    Function::variadic("mustSlice", &[Any], Any, slice),
    Function::new("chunk", &[Int, Any], chunk),
    Function::new("mustChunk", &[Int, Any], chunk),
];

static CHUNKS: Type = Type { name: "[][]interface {}", element: Element::Other, methods: &[] };
/// Up to this length, comparing every pair of items is cheaper than sorting them into groups.
const SHORT_LIST: usize = 32;

fn joined(engine: &Engine, parts: &[&[Value]]) -> Result<Value> {
    engine.budget().reserve_items(parts.iter().map(|part| part.len()).sum())?;
    Ok(List::new(parts.concat()).into())
}

fn filtered(engine: &Engine, list: &[Value], mut keep: impl FnMut(&Value) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    engine.budget().step(list.len() / 8)?;
    for item in list {
        if keep(item)? {
            push(&mut kept, item.clone(), engine.budget())?;
        }
    }
    Ok(List::new(kept).into())
}

fn contains(list: &[Value], wanted: &Value, budget: &Budget) -> Result<bool> {
    for item in list {
        if item.deep_equal(wanted, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn list(engine: &Engine, args: Args<'_>) -> Result<Value> {
    joined(engine, &[args.rest(0)])
}

fn concat(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let lists = args.rest(0).iter().map(|list| items(list, engine.budget())).collect::<Result<Vec<_>>>()?;
    if lists.iter().all(|list| list.is_empty()) {
        return Ok(List::nil(&types::LIST).into());
    }
    joined(engine, &lists.iter().map(|list| &**list).collect::<Vec<_>>())
}

/// A `[]string` is sorted in place.
fn sort(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let budget = engine.budget();
    let list = match args.get(0) {
        Value::Nil => List::typed(&types::STRINGS, vec![to_string(&Value::Nil, budget)?.into()]),
        other => to_strings(other, budget)?,
    };
    let bytes: usize = list.iter().filter_map(Value::as_str).map(|text| text.len() + 32).sum();
    budget.reserve_items(list.len())?;
    budget.scan(bytes.saturating_mul(list.len().max(1).ilog2() as usize))?;
    list.sort_strings();
    Ok(list.into())
}

fn append(engine: &Engine, args: Args<'_>) -> Result<Value> {
    joined(engine, &[&items(args.get(0), engine.budget())?, args.rest(1)])
}

fn prepend(engine: &Engine, args: Args<'_>) -> Result<Value> {
    joined(engine, &[args.rest(1), &items(args.get(0), engine.budget())?])
}

fn first(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(items(args.get(0), engine.budget())?.first().cloned().unwrap_or_default())
}

fn last(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(items(args.get(0), engine.budget())?.last().cloned().unwrap_or_default())
}

fn remainder(engine: &Engine, split: Option<(&Value, &[Value])>) -> Result<Value> {
    split.map_or_else(|| Ok(List::nil(&types::LIST).into()), |(_, others)| joined(engine, &[others]))
}

fn rest(engine: &Engine, args: Args<'_>) -> Result<Value> {
    remainder(engine, items(args.get(0), engine.budget())?.split_first())
}

fn initial(engine: &Engine, args: Args<'_>) -> Result<Value> {
    remainder(engine, items(args.get(0), engine.budget())?.split_last())
}

fn reverse(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let list = items(args.get(0), engine.budget())?;
    engine.budget().reserve_items(list.len())?;
    Ok(list.iter().rev().cloned().collect::<List>().into())
}

fn compact(engine: &Engine, args: Args<'_>) -> Result<Value> {
    filtered(engine, &items(args.get(0), engine.budget())?, |item| Ok(item.is_true()))
}

/// Items are only compared with those that print alike, so a long list does not cost its square.
fn unique(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let budget = engine.budget();
    let list = items(args.get(0), budget)?;
    budget.reserve_items(list.len() * 8)?;
    let mut seen = BTreeMap::<Str, Vec<Value>>::new();
    filtered(engine, &list, |item| {
        let is_grouped = list.len() > SHORT_LIST && item.is_true();
        let printed = if is_grouped { format::sprint(item, budget)? } else { Str::EMPTY };
        budget.step(4 + printed.len() / 16)?;
        let alike = seen.entry(printed).or_default();
        let is_new = !contains(alike, item, budget)?;
        alike.extend(is_new.then(|| item.clone()));
        Ok(is_new)
    })
}

fn without(engine: &Engine, args: Args<'_>) -> Result<Value> {
    filtered(engine, &items(args.get(0), engine.budget())?, |item| Ok(!contains(args.rest(1), item, engine.budget())?))
}

fn has(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let budget = engine.budget();
    Ok((!args.get(1).is_nil() && contains(&items(args.get(1), budget)?, args.get(0), budget)?).into())
}

/// Keeps the list's type. Go would also read past the end, up to the slice's hidden capacity.
fn slice(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let list = items(args.get(0), engine.budget())?;
    if list.is_empty() {
        return Ok(Value::Nil);
    }
    charge(engine, args)?;
    let bound = |index: usize| usize::try_from(to_integer(args.get(index))).unwrap_or(usize::MAX);
    let range = bound(1)..if args.len() > 2 { bound(2) } else { list.len() };
    let part = list.get(range.clone()).ok_or_else(|| match range.start <= range.end && range.end < usize::MAX {
        true => Error::new("the end is past the list's last item"),
        false => Error::new("a bound is negative, or the start is past the end"),
    })?;
    engine.budget().reserve_items(part.len())?;
    Ok(match args.get(0) {
        Value::Bytes(bytes) => Value::Bytes(bytes[range].into()),
        _ => List::typed(list.ty(), part.to_vec()).into(),
    })
}

fn chunk(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let list = items(args.get(1), engine.budget())?;
    let size = args.int(0).unsigned_abs() as usize;
    // Sprig's arithmetic happens to let a negative size through if the list is short enough.
    let taken = match (args.int(0), list.len()) {
        (1.., _) | (..=-2, 1) => &*list,
        (..=-1, length @ 2..) if length - 1 <= size => &[],
        _ => return Err(Error::new("the size must be positive")),
    };
    engine.budget().reserve_items(taken.len() + taken.len() / size * 8)?;
    Ok(List::typed(&CHUNKS, taken.chunks(size).map(|chunk| List::new(chunk.to_vec()).into()).collect()).into())
}
