//! Limits on the work and memory of one render.

use std::cell::Cell;

use becket_memory::Meter;

use crate::{Error, Result};

const MIB: usize = 1 << 20;
/// The memory that one item of a list takes.
pub(crate) const VALUE_BYTES: usize = 32;
/// Copying or searching this many bytes costs about as much as evaluating one node.
const BYTES_PER_STEP: usize = 64;
/// Enough for any function that does not recurse through [`Budget::descend`], such as compiling a regex.
const STACK_MARGIN: usize = 512 * 1024;

/// How much one render may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Units of work: a node evaluated, an item visited or 64 bytes copied.
    pub steps: u64,
    /// Bytes held at one time in strings, lists, dicts, parsed templates and unfinished output.
    pub memory: usize,
    /// Bytes of all rendered files together, and of any one string or template.
    pub output: usize,
    /// Template calls, blocks and parentheses that are being evaluated at one time.
    pub depth: usize,
    /// Levels of lists and dicts in a value that is printed, compared or copied, and of blocks and parentheses.
    pub nesting: usize,
}

impl Limits {
    /// The usual limit on work. Each kind of work is charged so that this much takes under ten seconds.
    pub const STEPS: u64 = 160_000_000;
}

impl Default for Limits {
    fn default() -> Self {
        Limits { steps: Self::STEPS, memory: 256 * MIB, output: 64 * MIB, depth: 20_000, nesting: 2_000 }
    }
}

/// What is left of the [`Limits`].
pub struct Budget {
    limits: Limits,
    steps_left: Cell<u64>,
    /// What the thread's values held before this budget began.
    baseline: usize,
    meter: Meter,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(Limits::default())
    }
}

impl Budget {
    /// A full budget.
    pub fn new(limits: Limits) -> Self {
        Budget { limits, steps_left: Cell::new(limits.steps), baseline: live::bytes(), meter: Meter::default() }
    }

    /// The limits that the budget began with.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The steps charged so far.
    pub fn steps_used(&self) -> u64 {
        self.limits.steps - self.steps_left.get()
    }

    /// Charges work.
    #[inline]
    pub fn step(&self, steps: usize) -> Result<()> {
        let left = self.steps_left.get().checked_sub(steps as u64);
        self.steps_left.set(left.unwrap_or(0));
        if left.is_some() { Ok(()) } else { Err(self.out_of_steps()) }
    }

    /// Charges the work of copying or searching bytes.
    #[inline]
    pub fn scan(&self, bytes: usize) -> Result<()> {
        self.step(1 + bytes / BYTES_PER_STEP)
    }

    /// Fails unless this many bytes fit beside the values that are alive.
    #[inline]
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let wanted = live::bytes().saturating_sub(self.baseline).saturating_add(bytes);
        if wanted > self.limits.memory {
            return Err(self.out_of_memory());
        }
        // Twice, as a value is copied when it grows and when it is finished.
        self.meter.cover(wanted.saturating_mul(2)).map_err(|refusal| Error::limit(refusal.to_string()))
    }

    /// Reserves and charges for building a list of this length.
    pub fn reserve_items(&self, items: usize) -> Result<()> {
        self.reserve(items.saturating_mul(VALUE_BYTES))?;
        self.step(1 + items / 8)
    }

    /// Fails if a string of this length would be longer than all of the output may be.
    #[inline]
    pub fn check_text(&self, len: usize) -> Result<()> {
        let limit = self.limits.output;
        if len <= limit {
            return Ok(());
        }
        Err(Error::limit(format!("a string or the output is larger than the limit of {} MiB", limit / MIB)))
    }

    /// Runs one level of a recursion. A dict that contains itself ends here, at the limit on nesting.
    #[inline]
    pub fn descend<T>(&self, depth: usize, level: impl FnOnce() -> Result<T>) -> Result<T> {
        if depth >= self.limits.nesting {
            return Err(self.too_deep());
        }
        self.step(1)?;
        self.with_stack(level)
    }

    /// Runs `work` on a new piece of stack if little is left of this one.
    #[inline]
    pub(crate) fn with_stack<T>(&self, work: impl FnOnce() -> T) -> T {
        if stacker::remaining_stack().is_some_and(|left| left > STACK_MARGIN) {
            return work();
        }
        // A loop right at the edge maps a new piece on every turn, so that has its price.
        self.steps_left.set(self.steps_left.get().saturating_sub(200));
        stacker::grow(2 * MIB, work)
    }

    #[cold]
    fn out_of_steps(&self) -> Error {
        Error::limit(format!("rendering takes more than the limit of {} steps", self.limits.steps))
    }

    #[cold]
    fn out_of_memory(&self) -> Error {
        Error::limit(format!("rendering needs more than the limit of {} MiB of memory", self.limits.memory / MIB))
    }

    #[cold]
    fn too_deep(&self) -> Error {
        let limit = self.limits.nesting;
        Error::limit(format!("a value contains itself, or nests deeper than the limit of {limit} levels"))
    }
}

/// The bytes that this thread's values hold. Values cannot leave their thread, so each counts itself in and out.
pub(crate) mod live {
    use std::cell::Cell;

    thread_local!(static BYTES: Cell<usize> = const { Cell::new(0) });

    #[inline]
    pub(crate) fn bytes() -> usize {
        BYTES.get()
    }

    #[inline]
    pub(crate) fn hold(bytes: usize) {
        BYTES.set(BYTES.get().saturating_add(bytes));
    }

    #[inline]
    pub(crate) fn release(bytes: usize) {
        BYTES.set(BYTES.get().saturating_sub(bytes));
    }
}
