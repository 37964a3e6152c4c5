//! Text under construction.

use std::ops::Deref;

use crate::budget::live;
use crate::{Budget, Result, Value, utf8};

/// A growing string whose memory and work are charged to a [`Budget`] before they are spent.
pub struct Buffer<'a> {
    bytes: Vec<u8>,
    held: usize,
    budget: &'a Budget,
}

impl<'a> Buffer<'a> {
    /// An empty buffer.
    pub fn new(budget: &'a Budget) -> Self {
        Buffer { bytes: Vec::new(), held: 0, budget }
    }

    /// The budget that the buffer charges.
    pub fn budget(&self) -> &'a Budget {
        self.budget
    }

    /// Appends text.
    #[inline]
    pub fn push(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        let text = text.as_ref();
        self.make_room(text.len())?;
        self.bytes.extend_from_slice(text);
        Ok(())
    }

    /// Appends a character.
    #[inline]
    pub fn push_char(&mut self, c: char) -> Result<()> {
        self.make_room(c.len_utf8())?;
        utf8::push(&mut self.bytes, c);
        Ok(())
    }

    /// Appends a byte `count` times.
    pub fn fill(&mut self, byte: u8, count: usize) -> Result<()> {
        self.make_room(count)?;
        self.bytes.resize(self.bytes.len() + count, byte);
        Ok(())
    }

    /// The text as a string value.
    pub fn finish(self) -> Value {
        Value::from(&*self)
    }

    /// The text, no longer charged for.
    pub fn into_bytes(mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    #[inline]
    fn make_room(&mut self, extra: usize) -> Result<()> {
        if extra > self.held - self.bytes.len() {
            self.grow(extra)?;
        }
        self.budget.scan(extra)
    }

    fn grow(&mut self, extra: usize) -> Result<()> {
        let needed = self.bytes.len().saturating_add(extra);
        self.budget.check_text(needed)?;
        let size = needed.max(self.held * 2).max(128).min(self.budget.limits().output);
        self.budget.reserve(size - self.held)?;
        live::hold(size - self.held);
        self.held = size;
        self.bytes.reserve_exact(size - self.bytes.len());
        Ok(())
    }
}

impl Deref for Buffer<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        live::release(self.held);
    }
}
