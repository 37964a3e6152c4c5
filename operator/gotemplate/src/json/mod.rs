//! JSON as Go's `encoding/json` reads and writes it.

mod read;
mod write;

pub use read::{read, read_partly};
pub use write::{Style, write};
