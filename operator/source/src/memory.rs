//! Counts the archives that a fetch reads against the memory budget.

use std::sync::Arc;

use becket_memory::{Account, Refusal, Reservation};

use crate::archive::Archive;
use crate::error::Error;

tokio::task_local!(static RESERVATION: Arc<Reservation>);

/// An archive, and the memory that it takes.
pub struct Reserved {
    pub archive: Archive,
    pub reservation: Arc<Reservation>,
}

/// Runs a fetch, and stops it if the account has no room for what it reads.
pub async fn within_budget<E>(
    account: Account,
    fetch: impl Future<Output = Result<Archive, E>>,
) -> Result<Result<Reserved, E>, Refusal> {
    let reservation = Arc::new(Reservation::new(&account));
    let fetched = RESERVATION.scope(reservation.clone(), fetch).await;
    reservation.check()?;
    Ok(fetched.map(|archive| {
        reservation.shrink_to(archive.bytes.len());
        Reserved { archive, reservation }
    }))
}

/// Call this before reading. It counts twice, as the bytes are copied into the archive.
pub(crate) fn reserve(bytes: usize) -> Result<(), Error> {
    RESERVATION
        .try_with(|reservation| reservation.grow(bytes.saturating_mul(2)))
        .unwrap_or(Ok(()))
        .map_err(Error::failed)
}

/// Such a failure is the caller's own, and says nothing about the server.
pub(crate) fn check() -> Result<(), Error> {
    reserve(0)
}
