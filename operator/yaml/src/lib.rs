//! YAML as Helm and kubectl read and write it: text in, JSON or template values out, and back.
//!
//! Both use go-yaml, whose grammar and types are YAML 1.1's and whose output charts hash, so this crate has its own
//! reader and writer. It does no I/O and knows nothing of charts or Kubernetes. No error quotes the text.

mod dialect;
mod error;
mod go_error;
mod invisible;
mod json;
mod order;
mod outline;
mod parser;
mod read;
mod scalar;
mod scanner;
mod style;
mod template;
mod text;
mod untyped;
mod write;

pub use error::Error;
pub use go_error::in_go_words;
pub use invisible::name_of_invisible;
pub use json::{Document, read_as_sops, read_documents, write_json};
pub use outline::Outline;
pub use read::{Duplicates, FromYaml, Reader};
pub use scalar::{Scalar, is_calendar_day, is_timestamp};
pub use style::is_written_plain;
pub use template::{write_pretty, write_value};
pub use text::decode_text;
pub use untyped::{Content, Untyped};

/// How deep maps and lists may nest.
pub const MAX_DEPTH: usize = 200;
const TOO_DEEP: &str = "maps and lists nest more than 200 deep";

/// How many keys and values one text may hold, with its aliases expanded.
const MAX_NODES: usize = 4_000_000;
const TOO_MANY_NODES: &str = "the text holds more than 4 million keys and values, or 300,000 maps";

const NO_MEMORY: &str = "the memory budget has no room for this text";

/// How much text the aliases of one text may repeat.
const MAX_ALIASED_BYTES: usize = 64 << 20;
