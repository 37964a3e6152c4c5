//! Copying and comparing whole trees of values.

use crate::{Budget, List, Map, Result, Value};

impl Value {
    /// A copy that shares no map with the original.
    pub fn deep_copy(&self, budget: &Budget) -> Result<Value> {
        copy(self, budget, 0)
    }

    /// Go's `reflect.DeepEqual`: the types must be the same too.
    pub fn deep_equal(&self, other: &Value, budget: &Budget) -> Result<bool> {
        equal(self, other, budget, 0)
    }
}

fn copy(value: &Value, budget: &Budget, depth: usize) -> Result<Value> {
    match value {
        Value::List(list) if !list.is_nil() => budget.descend(depth, || {
            budget.reserve_items(list.len())?;
            let mut items = Vec::with_capacity(list.len());
            for item in list.iter() {
                items.push(copy(item, budget, depth + 1)?);
            }
            Ok(List::typed(list.ty(), items).into())
        }),
        Value::Map(map) if !map.is_nil() => budget.descend(depth, || {
            budget.reserve_items(map.len() * 4)?;
            let entries = map.borrow();
            let copies = entries.iter().map(|(key, value)| Ok((key, copy(value, budget, depth + 1)?)));
            Ok(copies.collect::<Result<Map>>()?.with_type(map.ty()).into())
        }),
        other => Ok(other.clone()),
    }
}

fn equal(left: &Value, right: &Value, budget: &Budget, depth: usize) -> Result<bool> {
    budget.step(1)?;
    Ok(match (left, right) {
        (Value::Nil, Value::Nil) => true,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a), Value::Int(b)) | (Value::Int64(a), Value::Int64(b)) => a == b,
        (Value::Uint8(a), Value::Uint8(b)) => a == b,
        (Value::Uint64(a), Value::Uint64(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        (Value::Complex(a, ai), Value::Complex(b, bi)) => a == b && ai == bi,
        (Value::Str(a), Value::Str(b)) | (Value::Bytes(a), Value::Bytes(b)) => {
            budget.scan(a.len().min(b.len()))?;
            a == b
        }
        (Value::List(a), Value::List(b)) => {
            let alike = a.ty().is(b.ty()) && a.is_nil() == b.is_nil() && a.len() == b.len();
            alike && (a.same(b) || all_equal(a.iter().zip(b.iter()), budget, depth)?)
        }
        (Value::Map(a), Value::Map(b)) => {
            let alike = a.ty().is(b.ty()) && a.is_nil() == b.is_nil() && a.len() == b.len();
            alike && (a.same(b) || entries_equal(a, b, budget, depth)?)
        }
        (Value::Object(a), Value::Object(b)) if a.type_name() == b.type_name() => {
            let (left, right) = (a.fields(), b.fields());
            a.display() == b.display() && all_equal(left.iter().zip(&right).map(|(a, b)| (&a.1, &b.1)), budget, depth)?
        }
        _ => false,
    })
}

fn entries_equal(left: &Map, right: &Map, budget: &Budget, depth: usize) -> Result<bool> {
    let (left, right) = (left.borrow(), right.borrow());
    budget.scan(left.keys().map(|key| key.len() + 16).sum())?;
    Ok(left.keys().eq(right.keys()) && all_equal(left.values().zip(right.values()), budget, depth)?)
}

fn all_equal<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>, budget: &Budget, depth: usize) -> Result<bool> {
    budget.descend(depth, || {
        for (left, right) in pairs {
            if !equal(left, right, budget, depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    })
}
