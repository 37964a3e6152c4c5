//! Go's text/template language: template text and [`Value`]s go in, bytes come out.
//!
//! The crate knows Go's types, printing and JSON, but nothing of Helm, Sprig, YAML or Kubernetes, and does no I/O.
//! Hosts add [`Function`]s and [`Object`]s. Templates are untrusted, so all work is charged to a [`Budget`].

mod budget;
mod buffer;
mod deep;
mod error;
mod exec;
pub mod format;
mod interpreter;
pub mod json;
mod level;
mod param;
mod runtime;
pub mod strconv;
mod syntax;
mod templates;
mod text;
mod trace;
pub mod types;
pub mod utf8;

pub use budget::{Budget, Limits};
pub use buffer::Buffer;
pub use error::{Error, ErrorKind, Frame, Result};
pub use param::Param;
pub use runtime::{Args, Call, Element, Encoded, Engine, Function, Handle, List, Map, Object, Type, Value};
pub use text::Str;
pub use trace::{SourceLine, Trace};
