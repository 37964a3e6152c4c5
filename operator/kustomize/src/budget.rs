//! The limits on one build. What is included twice counts twice, so includes that multiply run into them.

use std::cell::Cell;

/// How many kustomizations may include one another in a chain.
pub const MAX_NESTING: usize = 32;

pub struct Budget {
    pub files: Limit,
    pub bytes_read: Limit,
    pub objects: Limit,
    /// About the memory of all that is parsed, copied or added. Nothing is given back.
    pub memory: Limit,
    /// A step is one look at an object or a field.
    pub steps: Limit,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            files: Limit::new(10_000, "reads more than 10,000 files"),
            bytes_read: Limit::new(64 << 20, "reads more than 64 MiB"),
            objects: Limit::new(20_000, "has more than 20,000 objects"),
            memory: Limit::new(256 << 20, "makes more than 256 MiB of keys and values"),
            steps: Limit::new(50_000_000, "takes more than 50 million steps"),
        }
    }
}

pub struct Limit {
    left: Cell<usize>,
    excess: &'static str,
}

impl Limit {
    fn new(most: usize, excess: &'static str) -> Self {
        Self { left: Cell::new(most), excess }
    }

    pub fn spend(&self, amount: usize) -> Result<(), String> {
        let left = self.left.get().checked_sub(amount).ok_or_else(|| format!("the build {}", self.excess))?;
        self.left.set(left);
        Ok(())
    }
}
