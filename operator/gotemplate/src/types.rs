//! The Go types of maps and slices, which decide what `typeOf` says, what a missing key yields and which methods exist.

pub use crate::runtime::{Element, LIST, MAP, Type};

/// `map[string]string`
pub static STRING_MAP: Type = Type { name: "map[string]string", element: Element::Str, methods: &[] };
/// `[]string`
pub static STRINGS: Type = Type { name: "[]string", element: Element::Str, methods: &[] };
/// `[]int`
pub static INTS: Type = Type { name: "[]int", element: Element::Int, methods: &[] };
