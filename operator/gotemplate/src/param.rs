//! The Go types that a function's parameters may have.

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
