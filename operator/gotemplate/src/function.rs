//! How a host declares functions and methods.

use crate::{Engine, Map, Result, Str, Value, types};

/// The code of a function or method.
pub type Call = fn(&Engine, Args<'_>) -> Result<Value>;

/// A function or method with its Go signature. The evaluator checks the arguments before it calls.
pub struct Function {
    pub(crate) name: &'static str,
    pub(crate) params: &'static [Param],
    pub(crate) rest: Option<Param>,
    pub(crate) call: Call,
}

/// The Go type of a parameter. Only literals are converted to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// `interface {}`
    Any,
    /// `string`
    Str,
    /// `bool`
    Bool,
    /// `int`
    Int,
    /// `uint32`, which only a literal can supply.
    Uint32,
    /// `float64`
    Float,
    /// `map[string]interface {}`, or a named type of that shape.
    Map,
    /// `[]interface {}`
    List,
    /// The [`Object`](crate::Object) with this type name.
    Object(&'static str),
    /// The integer [`Object`](crate::Object) with this type name, which a literal converts to.
    NamedInt(&'static str),
}

impl Function {
    /// A function with a fixed number of parameters.
    pub const fn new(name: &'static str, params: &'static [Param], call: Call) -> Self {
        Function { name, params, rest: None, call }
    }

    /// A function that takes any number of `rest` after `params`.
    pub const fn variadic(name: &'static str, params: &'static [Param], rest: Param, call: Call) -> Self {
        Function { name, params, rest: Some(rest), call }
    }

    /// The name that templates call it by.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// The arguments of a call. They match the declared [`Param`]s, so the accessors do not fail.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub(crate) receiver: &'a Value,
    pub(crate) values: &'a [Value],
}

impl<'a> Args<'a> {
    /// The value whose method this is; nil in a function.
    pub fn receiver(self) -> &'a Value {
        self.receiver
    }

    /// The number of arguments.
    pub fn len(self) -> usize {
        self.values.len()
    }

    /// Whether there are no arguments.
    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    /// The arguments from `start` on.
    pub fn rest(self, start: usize) -> &'a [Value] {
        self.values.get(start..).unwrap_or_default()
    }

    /// An argument of any type; nil past the last.
    #[inline]
    pub fn get(self, index: usize) -> &'a Value {
        self.values.get(index).unwrap_or(const { &Value::Nil })
    }

    /// A [`Param::Str`].
    #[inline]
    pub fn str(self, index: usize) -> &'a Str {
        self.get(index).as_str().unwrap_or(const { &Str::EMPTY })
    }

    /// A [`Param::Bool`].
    pub fn bool(self, index: usize) -> bool {
        matches!(self.get(index), Value::Bool(true))
    }

    /// A [`Param::Int`], [`Param::Uint32`] or [`Param::NamedInt`].
    pub fn int(self, index: usize) -> i64 {
        self.get(index).as_integer().map_or(0, |n| n as i64)
    }

    /// A [`Param::Float`].
    pub fn float(self, index: usize) -> f64 {
        if let Value::Float(n) = self.get(index) { *n } else { 0.0 }
    }

    /// A [`Param::Map`].
    pub fn map(self, index: usize) -> Map {
        self.get(index).as_map().cloned().unwrap_or_else(|| Map::nil(&types::MAP))
    }

    /// A [`Param::List`].
    pub fn list(self, index: usize) -> &'a [Value] {
        self.get(index).as_list().map_or(&[], |list| list)
    }
}
