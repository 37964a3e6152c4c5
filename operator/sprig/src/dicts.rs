//! Functions on dicts. A dict is a reference: `set`, `unset` and `merge` show through every alias.

use becket_gotemplate::Param::{self, Any, Str};
use becket_gotemplate::{Args, Element, Engine, Error, Function, List, Map, Result, Value, types};

use crate::convert::to_string;
use crate::cost::charge_entries;

const DICT: Param = Param::Map;

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::variadic("dict", &[], Any, dict),
    Function::new("get", &[DICT, Str], |_, a| Ok(a.map(0).get(a.str(1)).unwrap_or_else(|| "".into()))),
    Function::new("hasKey", &[DICT, Str], |_, a| Ok(a.map(0).contains_key(a.str(1)).into())),
    Function::new("set", &[DICT, Str, Any], set),
    Function::new("unset", &[DICT, Str], unset),
    Function::variadic("pluck", &[Str], DICT, pluck),
    Function::variadic("keys", &[], DICT, keys),
    Function::new("values", &[DICT], values),
    Function::variadic("pick", &[DICT], Str, pick),
    Function::variadic("omit", &[DICT], Str, omit),
    Function::variadic("dig", &[Any, Any, Any], Any, dig),
    Function::variadic("merge", &[DICT], DICT, |e, a| merge_all(e, a, Winner::Destination)),
    Function::variadic("mustMerge", &[DICT], DICT, |e, a| merge_all(e, a, Winner::Destination)),
    Function::variadic("mergeOverwrite", &[DICT], DICT, |e, a| merge_all(e, a, Winner::Source)),
    Function::variadic("mustMergeOverwrite", &[DICT], DICT, |e, a| merge_all(e, a, Winner::Source)),
    Function::new("deepCopy", &[Any], deep_copy),
    Function::new("mustDeepCopy", &[Any], deep_copy),
];

fn dict(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let map = Map::new();
    for pair in args.rest(0).chunks(2) {
        let key = to_string(&pair[0], engine.budget())?;
        engine.budget().scan(key.len())?;
        map.insert(key, pair.get(1).cloned().unwrap_or_else(|| "".into()));
    }
    Ok(map.into())
}

fn set(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let map = args.map(0);
    if map.is_nil() {
        return Err(Error::new("assignment to entry in nil map"));
    }
    engine.store(&map, args.str(1).clone(), args.get(2).clone());
    Ok(map.into())
}

fn unset(_: &Engine, args: Args<'_>) -> Result<Value> {
    args.map(0).remove(args.str(1));
    Ok(args.get(0).clone())
}

fn pluck(_: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(args.rest(1).iter().filter_map(|map| map.as_map()?.get(args.str(0))).collect::<List>().into())
}

/// In byte order, where Go's is random.
fn keys(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let maps = args.rest(0).iter().filter_map(Value::as_map);
    let count = maps.clone().map(Map::len).sum();
    engine.budget().reserve_items(count)?;
    let mut keys = Vec::with_capacity(count);
    maps.for_each(|map| keys.extend(map.borrow().keys().map(Value::from)));
    Ok(List::typed(&types::STRINGS, keys).into())
}

fn values(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let map = args.map(0);
    engine.budget().reserve_items(map.len())?;
    Ok(map.borrow().values().cloned().collect::<List>().into())
}

fn pick(_: &Engine, args: Args<'_>) -> Result<Value> {
    let (map, keys) = (args.map(0), args.rest(1).iter().filter_map(Value::as_str));
    Ok(keys.filter_map(|key| Some((key, map.get(key)?))).collect::<Map>().into())
}

fn omit(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let map = args.map(0);
    charge_entries(engine.budget(), map.len())?;
    engine.budget().scan(map.borrow().keys().map(|key| key.len()).sum())?;
    let copy: Map = map.entries().into_iter().collect();
    for key in args.rest(1).iter().filter_map(Value::as_str) {
        copy.remove(key);
    }
    Ok(copy.into())
}

/// Each level must be a plain dict, so a named type such as that of `.Values` is refused.
fn dig(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let wrong_type = |wanted: &str, found: &Value| Error::new(format!("expected {wanted}; got {}", found.type_name()));
    let count = args.len() - 2;
    let keys = args.rest(0)[..count].iter().map(|key| key.as_str().ok_or_else(|| wrong_type("a string as key", key)));
    let mut level = args.get(count + 1).clone();
    for key in keys.collect::<Result<Vec<_>>>()? {
        engine.budget().scan(key.len())?;
        let map = level.as_map().filter(|map| map.ty().is(&types::MAP));
        match map.ok_or_else(|| wrong_type(types::MAP.name, &level))?.get(key) {
            Some(next) => level = next,
            None => return Ok(args.get(count).clone()),
        }
    }
    Ok(level)
}

fn deep_copy(engine: &Engine, args: Args<'_>) -> Result<Value> {
    if args.get(0).is_nil() { Err(Error::new("cannot copy nil")) } else { args.get(0).deep_copy(engine.budget()) }
}

/// Whose value stays where both have one.
#[derive(Clone, Copy, PartialEq)]
enum Winner {
    Destination,
    Source,
}

fn merge_all(engine: &Engine, args: Args<'_>, winner: Winner) -> Result<Value> {
    let mut destination = args.map(0);
    for source in args.rest(1).iter().filter_map(Value::as_map).filter(|source| !source.is_nil()) {
        if destination.is_nil() {
            destination = Map::new();
        }
        merge(engine, &destination, source, winner, 0)?;
    }
    Ok(destination.into())
}

/// As mergo does it: an empty value counts as none in the destination, and what is taken over is shared, not copied.
fn merge(engine: &Engine, destination: &Map, source: &Map, winner: Winner, depth: usize) -> Result<()> {
    let budget = engine.budget();
    budget.descend(depth, || {
        // The source may be reachable from the destination. The snapshot is a list so that its memory counts.
        charge_entries(budget, source.len())?;
        let snapshot: List = source.borrow().iter().flat_map(|(key, value)| [key.into(), value.clone()]).collect();
        for [key, value] in snapshot.as_chunks().0 {
            let Value::Str(key) = key else { continue };
            budget.scan(key.len())?;
            let existing = destination.get(key).unwrap_or_default();
            let replaces = match (&existing, value) {
                (Value::Map(inner), Value::Map(addition)) if !inner.is_nil() => {
                    merge(engine, inner, addition, winner, depth + 1)?;
                    inner.is_empty()
                }
                _ => winner == Winner::Source || !value.is_nil() && !existing.is_true(),
            };
            if !replaces {
                continue;
            }
            if ![Element::Any, source.ty().element].contains(&destination.ty().element) {
                return Err(Error::new(format!(
                    "cannot merge a {} into a {}",
                    source.ty().name,
                    destination.ty().name
                )));
            }
            engine.store(destination, key.clone(), value.clone());
        }
        Ok(())
    })
}
