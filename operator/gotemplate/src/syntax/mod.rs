//! From source text to a tree.

mod lexer;
mod literal;
mod parser;
mod pipeline;
pub(crate) mod tree;

pub(crate) use parser::{Functions, Origin, parse};
