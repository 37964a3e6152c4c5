//! Reserving from deep inside a parser or a template, with no argument to pass down.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::refusal::Refusal;
use crate::reservation::Reservation;

/// The budget's lock is taken at most once for this many bytes.
const STEP: usize = 64 << 10;

thread_local!(static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) });

struct Scope {
    /// It stays at the peak of `in_use`, as what was built outlives the meter that counted it.
    reservation: Arc<Reservation>,
    in_use: usize,
}

/// Ends the scope even after a panic, as the thread is used again.
struct EndOfScope;

impl Drop for EndOfScope {
    fn drop(&mut self) {
        SCOPE.take();
    }
}

/// Runs `work` with this thread's [`Meter`]s growing the reservation. If one is refused, the result is dropped.
pub fn metered<T>(reservation: &Arc<Reservation>, work: impl FnOnce() -> T) -> Result<T, Refusal> {
    SCOPE.set(Some(Scope { reservation: reservation.clone(), in_use: reservation.bytes() }));
    let _end = EndOfScope;
    let result = work();
    reservation.check().map(|()| result)
}

/// The memory of one structure that grows. Outside [`metered`] it refuses nothing.
#[derive(Default)]
pub struct Meter {
    covered: Cell<usize>,
}

impl Meter {
    /// Call this before the structure grows to this size.
    #[inline]
    pub fn cover(&self, bytes: usize) -> Result<(), Refusal> {
        if bytes <= self.covered.get() { Ok(()) } else { self.grow(bytes.saturating_add(STEP)) }
    }

    #[cold]
    fn grow(&self, bytes: usize) -> Result<(), Refusal> {
        SCOPE.with_borrow_mut(|scope| {
            if let Some(Scope { reservation, in_use }) = scope {
                let wanted = in_use.saturating_add(bytes - self.covered.get());
                reservation.grow(wanted.saturating_sub(reservation.bytes()))?;
                *in_use = wanted;
            }
            self.covered.set(bytes);
            Ok(())
        })
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        SCOPE.with_borrow_mut(|scope| {
            scope.iter_mut().for_each(|scope| scope.in_use = scope.in_use.saturating_sub(self.covered.get()));
        });
    }
}
