//! Counts how deeply calls are nested.

use std::cell::Cell;

/// One level of nesting, left when this is dropped.
pub(crate) struct Level<'a>(&'a Cell<usize>);

impl<'a> Level<'a> {
    #[inline]
    pub(crate) fn enter(depth: &'a Cell<usize>, limit: usize) -> Option<Self> {
        (depth.get() < limit).then(|| {
            depth.set(depth.get() + 1);
            Level(depth)
        })
    }
}

impl Drop for Level<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}
