//! Runs a parsed template.
//!
//! Go has two nils. A missing key yields a nil `interface {}`, here `Some(Value::Nil)`, which has no fields and is no
//! map. Passing through a pipeline turns it into no value at all, here `None`, which is lenient about both.

mod builtins;
mod compare;
mod control;
mod escape;
mod pipeline;
mod signature;

pub(crate) use builtins::BUILTINS;
pub(crate) use control::run;

use std::cell::RefCell;

use smallvec::SmallVec;

use crate::syntax::tree::Variable;
use crate::templates::{Template, Templates};
use crate::{Engine, Error, Result, Value};

/// A value, or none at all.
pub(crate) type Slot = Option<Value>;

/// One call of one template.
struct Activation<'a> {
    engine: &'a Engine,
    templates: &'a RefCell<Templates>,
    template: &'a Template,
    source: &'a [u8],
    /// Innermost last. Looked up by name, as `and` and `if` can skip a declaration that the parser saw.
    variables: SmallVec<[(Variable, Slot); 4]>,
}

impl Activation<'_> {
    /// Adds a place in this template to an error that does not have one yet.
    #[cold]
    fn place(&self, error: Error, at: u32) -> Error {
        error.at_depth(self.engine.depth(), self.template.origin().name(), self.source, at as usize)
    }

    #[cold]
    fn error(&self, message: impl Into<String>, at: u32) -> Error {
        self.place(Error::new(message), at)
    }

    #[inline]
    fn step(&self, steps: usize, at: u32) -> Result<()> {
        self.engine.budget().step(steps).map_err(|error| self.place(error, at))
    }

    /// Evaluates something that can contain itself.
    #[inline]
    fn nested<T>(&mut self, at: u32, evaluate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let _level = self.engine.enter().map_err(|error| self.place(error, at))?;
        self.engine.budget().with_stack(|| evaluate(self))
    }

    fn variable(&mut self, name: Variable, at: u32) -> Result<&mut Slot> {
        let Some(index) = self.variables.iter().rposition(|(declared, _)| *declared == name) else {
            return Err(self.error("undefined variable", at));
        };
        self.step((self.variables.len() - index) / 16, at)?;
        Ok(&mut self.variables[index].1)
    }
}

/// What a value becomes on leaving a pipeline, or on being passed to a template.
pub(crate) fn settle(slot: Slot) -> Slot {
    slot.filter(|value| !value.is_nil())
}

fn is_true(slot: &Slot) -> bool {
    slot.as_ref().is_some_and(Value::is_true)
}
