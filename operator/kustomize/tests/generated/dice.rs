//! Seeded choices.

use std::cell::RefCell;

pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn below(&self, end: usize) -> usize {
        self.0.borrow_mut().usize(..end)
    }

    pub fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// The text, or nothing.
    pub fn maybe(&self, percent: usize, text: impl Into<String>) -> String {
        if self.chance(percent) { text.into() } else { String::new() }
    }

    /// At least one and at most `most` of the choices, none twice, in any order.
    pub fn some<T: Clone>(&self, most: usize, choices: &[T]) -> Vec<T> {
        let mut chosen = choices.to_vec();
        self.0.borrow_mut().shuffle(&mut chosen);
        chosen.truncate(1 + self.below(most));
        chosen
    }
}

pub fn indent(text: &str, spaces: usize) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("{:spaces$}{line}\n", "") }).collect()
}

/// A key with a block below it, or nothing if the block is empty.
pub fn under(key: &str, block: &str) -> String {
    if block.is_empty() { String::new() } else { format!("{key}:\n{}", indent(block, 2)) }
}

pub fn item(block: &str) -> String {
    format!("- {}", indent(block, 2).trim_start())
}
