//! A stand-in for the system's randomness and clock, with which the same input always renders the same output.

use std::cell::RefCell;
use std::collections::HashMap;

use sha2::{Digest, Sha256};

/// Given to an engine as a host, it makes all that a template generates predictable, and keys and hashes cheap. So the
/// output can be checked and compared, but it must never be deployed.
#[derive(Default)]
pub struct Fixed(RefCell<State>);

#[derive(Default)]
struct State {
    seed: Vec<u8>,
    /// How many requests there have been for each number of bytes.
    requests: HashMap<usize, u64>,
    is_used: bool,
}

impl Fixed {
    /// What `now` gives: the start of the year 2030.
    pub(crate) const UNIX_TIME: i64 = 1_893_456_000;

    /// Starts a new sequence. With one for each template, an edit to one template changes no value in another.
    pub fn restart(&self, seed: &[&str]) {
        let mut state = self.0.borrow_mut();
        (state.seed, state.requests) = (seed.join("\0").into(), HashMap::new());
    }

    /// Whether a template has asked for something random, or for the time.
    pub fn is_used(&self) -> bool {
        self.0.borrow().is_used
    }

    pub(crate) fn note_use(&self) {
        self.0.borrow_mut().is_used = true;
    }

    pub(crate) fn fill(&self, bytes: &mut [u8]) {
        self.note_use();
        let State { seed, requests, .. } = &mut *self.0.borrow_mut();
        let count = requests.entry(bytes.len()).or_default();
        *count += 1;
        let start = Sha256::new().chain_update(seed).chain_update(count.to_le_bytes());
        for (index, block) in (0u64..).zip(bytes.chunks_mut(32)) {
            let hash = start.clone().chain_update(index.to_le_bytes()).finalize();
            block.iter_mut().zip(hash).for_each(|(byte, from_hash)| *byte = from_hash);
        }
    }
}
