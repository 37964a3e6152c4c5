//! What a render takes from outside, besides the values and the capabilities.

use std::rc::Rc;

use becket_gotemplate::Limits;

use super::host::{AnswerLookup, Lookup};

/// Where passwords, keys and the time come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Randomness {
    #[default]
    System,
    /// The same for each render, so that two can be compared. Such output must never be deployed.
    Fixed,
}

#[derive(Clone, Default)]
pub struct Environment {
    pub(super) lookup: Option<Rc<AnswerLookup>>,
    pub randomness: Randomness,
    /// In place of the usual limit.
    pub max_steps: Option<u64>,
}

impl Environment {
    /// With no `lookup`, that function finds nothing, as in `helm template`.
    pub fn new(lookup: Option<Lookup>, randomness: Randomness, max_steps: Option<u64>) -> Self {
        Self { lookup: lookup.map(Rc::from), randomness, max_steps }
    }

    pub(super) fn limits(&self) -> Limits {
        let usual = Limits::default();
        Limits { steps: self.max_steps.unwrap_or(usual.steps), ..usual }
    }
}
