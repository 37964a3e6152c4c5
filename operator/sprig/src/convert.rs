//! Sprig's lenient conversions of any value to a number, a string or a list.

use becket_gotemplate::{Budget, Error, List, Result, Str, Value, format, strconv, types};

/// spf13/cast's `ToInt64`. Text may have a base prefix, so `010` is 8, and a fraction only of zeros.
pub(crate) fn to_integer(value: &Value) -> i64 {
    match value {
        Value::Bool(truth) => (*truth).into(),
        // Out of range, Go gives what an amd64 processor does.
        Value::Float(number) if number.abs() < i64::MAX as f64 => *number as i64,
        Value::Float(_) => i64::MIN,
        Value::Str(text) => {
            let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
            let whole = text[..text.len() - zeros].strip_suffix(b".").filter(|_| zeros > 0);
            strconv::parse_int(whole.unwrap_or(text), 0).unwrap_or(0)
        }
        other if other.type_name() == crate::time::DURATION => 0,
        other => other.as_integer().unwrap_or(0) as i64,
    }
}

pub(crate) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Uint64(number) => *number as f64,
        Value::Str(text) => strconv::parse_float(text).unwrap_or(0.0),
        other => to_integer(other) as f64,
    }
}

/// A value as `%v` prints it, except that bytes are text.
pub(crate) fn to_string(value: &Value, budget: &Budget) -> Result<Str> {
    if let Value::Bytes(text) = value { Ok(text.clone()) } else { format::sprint(value, budget) }
}

/// A `[]string` as it is; of any other list the items but nil; of anything else a list of one.
pub(crate) fn to_strings(value: &Value, budget: &Budget) -> Result<List> {
    let list = match value {
        Value::List(list) if list.ty().is(&types::STRINGS) => return Ok(list.clone()),
        Value::List(_) | Value::Bytes(_) => items(value, budget)?,
        other => List::new(vec![other.clone()]),
    };
    budget.reserve_items(list.len())?;
    let texts = list.iter().filter(|item| !item.is_nil()).map(|item| {
        budget.reserve(0)?;
        to_string(item, budget).map(Value::from)
    });
    Ok(List::typed(&types::STRINGS, texts.collect::<Result<_>>()?))
}

/// The items of any Go slice.
pub(crate) fn items(value: &Value, budget: &Budget) -> Result<List> {
    match value {
        Value::List(list) => Ok(list.clone()),
        Value::Bytes(bytes) => {
            budget.reserve_items(bytes.len())?;
            Ok(bytes.iter().copied().map(Value::Uint8).collect())
        }
        other => Err(Error::new(format!("expected a list; got {}", other.type_name()))),
    }
}
