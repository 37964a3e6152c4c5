//! The template functions of Sprig 3.3, as Helm exposes them.
//!
//! Results and failures are Go's, oddities included, as charts hash their own output. Every function charges the
//! engine's budget before it allocates or loops, and no message quotes an argument. The crate reads the clock, the
//! local time zone and the system's randomness, or else a [`Fixed`], and nothing else. It knows nothing of YAML, charts or Kubernetes.

mod convert;
mod cost;
mod crypto;
mod dicts;
mod encoding;
mod fixed;
mod lists;
mod logic;
mod numbers;
mod paths;
mod random;
mod regex;
mod scan;
mod strings;
mod time;
mod url;
mod versions;

use becket_gotemplate::Function;

pub use self::url::url_scheme;
pub use fixed::Fixed;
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
