//! Charges the engine's budget for work and memory that several functions share.

use becket_gotemplate::{Args, Budget, Engine, Result, Value};

/// Charges for reading the arguments that are text.
pub(crate) fn charge(engine: &Engine, args: Args<'_>) -> Result<()> {
    engine.budget().step(args.rest(0).iter().filter_map(Value::as_str).map(|text| text.len() / 4).sum())
}

/// Charges for going through text a character at a time, and for a result of up to three bytes for each of its own.
pub(crate) fn charge_rewrite(engine: &Engine, text: &[u8]) -> Result<()> {
    engine.budget().reserve(text.len() * 3)?;
    engine.budget().step(text.len() / 4)
}

/// An empty string with room for a result whose length is known.
pub(crate) fn allocate(engine: &Engine, length: usize) -> Result<Vec<u8>> {
    engine.budget().check_text(length)?;
    engine.budget().reserve(length)?;
    Ok(Vec::with_capacity(length))
}

/// Reserves and charges for building a dict of this size.
pub(crate) fn charge_entries(budget: &Budget, entries: usize) -> Result<()> {
    budget.reserve_items(entries * 6)?;
    budget.step(entries * 2)
}

/// Adds to a list whose final length is not known.
pub(crate) fn push(items: &mut Vec<Value>, item: Value, budget: &Budget) -> Result<()> {
    if items.len() == items.capacity() {
        budget.reserve_items(items.len() * 2)?;
    }
    items.push(item);
    budget.step(1)
}
