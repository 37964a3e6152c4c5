//! The template functions of Sprig 3.3, as Helm exposes them.
//!
//! Results and failures are Go's, oddities included, as charts hash their own output. Every function charges the
//! engine's budget before it allocates or loops, and no message quotes an argument. The crate reads the clock, the
//! local time zone and the system's randomness, and nothing else. It knows nothing of YAML, charts or Kubernetes.

mod crypto;
mod dicts;
mod encoding;
mod lists;
mod logic;
mod numbers;
mod paths;
mod random;
mod regex;
mod strings;
mod time;
mod url;
mod versions;

use becket_gotemplate::{Engine, Function, Result};

pub use self::url::url_scheme;
pub use regex::Regex;
pub use time::Time;

/// The functions, as tables for [`Engine::new`].
pub const LIBRARIES: &[&[Function]] = &[
    crypto::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    logic::FUNCTIONS,
    numbers::FUNCTIONS,
    paths::FUNCTIONS,
    random::FUNCTIONS,
    regex::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    url::FUNCTIONS,
    versions::FUNCTIONS,
];

/// Charges for going through text a character at a time, and for a result of up to three bytes for each of its own.
fn charge_rewrite(engine: &Engine, text: &[u8]) -> Result<()> {
    engine.budget().reserve(text.len() * 3)?;
    engine.budget().step(text.len() / 4)
}

/// An empty string with room for a result whose length is known.
fn allocate(engine: &Engine, length: usize) -> Result<Vec<u8>> {
    engine.budget().check_text(length)?;
    engine.budget().reserve(length)?;
    Ok(Vec::with_capacity(length))
}

/// The text before and after the first `mark`.
fn cut(text: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(mark, text).map(|at| (&text[..at], &text[at + 1..]))
}

/// Takes bytes from the front of `rest` for as long as they are wanted.
fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let length = rest.iter().take_while(|byte| wanted(byte)).count();
    rest.split_off(..length).unwrap_or_default()
}

/// Takes `prefix` from the front of `rest`, and says whether it was there.
fn take_prefix(rest: &mut &[u8], prefix: impl AsRef<[u8]>) -> bool {
    rest.strip_prefix(prefix.as_ref()).map(|after| *rest = after).is_some()
}
