//! The memory budget that all releases share.
//!
//! Each owner has an [`Account`], and reserves memory in it before it allocates. A [`Reservation`] grows at once or is
//! refused, so nothing waits while it has memory, and there can be no deadlock. Work that is refused gives all of its
//! memory back, queues for twice as much, and starts again. Code that loads or renders reserves through a [`Meter`].

mod budget;
mod cgroup;
mod meter;
mod refusal;
mod reservation;

pub use budget::{Account, MemoryBudget};
pub use cgroup::cgroup_limit;
pub use meter::{Meter, metered};
pub use refusal::Refusal;
pub use reservation::Reservation;

#[cfg(test)]
mod tests;
