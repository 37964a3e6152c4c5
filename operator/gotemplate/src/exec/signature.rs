//! Go's rules for what may be passed to a parameter.

use super::Slot;
use crate::{Element, Error, Function, List, Map, Param, Value, types};

/// The description of an argument that does not fit.
pub(super) struct Found(&'static str);

impl Found {
    #[cold]
    pub(super) fn complain(self, function: &Function, index: usize, param: Param) -> Error {
        let expected = match param {
            Param::Any => "interface {}",
            Param::Str => "string",
            Param::Bool => "bool",
            Param::Int => "int",
            Param::Uint32 => "uint32",
            Param::Float => "float64",
            Param::Map => types::MAP.name,
            Param::List => types::LIST.name,
            Param::Object(name) | Param::NamedInt(name) => name,
        };
        let (position, name, found) = (index + 1, function.name, self.0);
        Error::new(format!("wrong type for argument {position} of {name}: expected {expected}; got {found}"))
    }
}

pub(super) fn check_count(function: &Function, count: usize) -> Result<(), Error> {
    let wanted = function.params.len();
    if count == wanted || count > wanted && function.rest.is_some() {
        return Ok(());
    }
    let at_least = if function.rest.is_some() { "at least " } else { "" };
    Err(Error::new(format!("wrong number of args for {}: want {at_least}{wanted} got {count}", function.name)))
}

/// A computed value must have the parameter's type already.
#[inline]
pub(super) fn assign(slot: Slot, param: Param) -> Result<Value, Found> {
    match (param, slot) {
        (Param::Any, Some(Value::Object(object))) => Ok(object.as_argument().unwrap_or(Value::Object(object))),
        (Param::Any, slot) => Ok(slot.unwrap_or_default()),
        (Param::Str, Some(value @ Value::Str(_)))
        | (Param::Bool, Some(value @ Value::Bool(_)))
        | (Param::Int, Some(value @ Value::Int(_)))
        | (Param::Float, Some(value @ Value::Float(_))) => Ok(value),
        (Param::Map, None) => Ok(Map::nil(&types::MAP).into()),
        (Param::Map, Some(Value::Map(map))) if map.ty().element == Element::Any => {
            Ok(map.with_type(&types::MAP).into())
        }
        (Param::List, None) => Ok(List::nil(&types::LIST).into()),
        (Param::List, Some(Value::List(list))) if list.ty().element == Element::Any => Ok(list.into()),
        (Param::Object(name) | Param::NamedInt(name), Some(value))
            if [value.type_name(), value.type_name().trim_start_matches('*')].contains(&name) =>
        {
            Ok(value)
        }
        (_, None | Some(Value::Nil)) => Err(Found("nil")),
        (_, Some(value)) => Err(Found(value.type_name())),
    }
}

/// A literal number takes the parameter's type if that loses nothing.
pub(super) fn convert_literal(constant: &Value, param: Param) -> Result<Value, Found> {
    let real = match *constant {
        Value::Int(n) => Some(n as f64),
        Value::Uint64(n) => Some(n as f64),
        Value::Float(n) | Value::Complex(n, 0.0) => Some(n),
        _ => return assign(Some(constant.clone()), param),
    };
    let whole = constant.as_integer().or_else(|| real.filter(|n| n.fract() == 0.0).map(|n| n as i128));
    let converted = match param {
        Param::Any if matches!(constant, Value::Uint64(_)) => return Err(Found("a number that overflows int")),
        Param::Any => Some(constant.clone()),
        Param::Int => whole.and_then(|n| n.try_into().ok()).map(Value::Int),
        Param::NamedInt(_) => whole.and_then(|n| n.try_into().ok()).map(Value::Int64),
        Param::Uint32 => whole.and_then(|n| u64::try_from(n).ok()).map(|n| Value::Uint64(n & u64::from(u32::MAX))),
        Param::Float => real.map(Value::Float),
        _ => None,
    };
    converted.ok_or(Found(constant.type_name()))
}
