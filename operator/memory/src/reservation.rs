use parking_lot::Mutex;

use crate::budget::Account;
use crate::refusal::Refusal;

/// Bytes of an [`Account`], which go back to the budget when this is dropped.
pub struct Reservation {
    account: Account,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bytes: usize,
    refusal: Option<Refusal>,
}

impl Reservation {
    /// An empty one.
    pub fn new(account: &Account) -> Self {
        Self { account: account.clone(), state: Mutex::default() }
    }

    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn bytes(&self) -> usize {
        self.state.lock().bytes
    }

    /// Once it has been refused, it is refused again.
    pub fn grow(&self, bytes: usize) -> Result<(), Refusal> {
        let mut state = self.state.lock();
        state.refusal.map_or_else(|| self.account.reserve(bytes), Err).inspect_err(|why| state.refusal = Some(*why))?;
        state.bytes += bytes;
        Ok(())
    }

    /// Fails if it has ever been refused. Work may have swallowed that error, and then its result must not be used.
    pub fn check(&self) -> Result<(), Refusal> {
        self.state.lock().refusal.map_or(Ok(()), Err)
    }

    pub fn shrink_to(&self, bytes: usize) {
        let mut state = self.state.lock();
        let excess = state.bytes.saturating_sub(bytes);
        state.bytes -= excess;
        drop(state);
        if excess > 0 {
            self.account.release(excess);
        }
    }

    /// Takes over the bytes of another reservation of the same account.
    pub fn merge(&self, other: &Self) {
        let bytes = std::mem::take(&mut other.state.lock().bytes);
        self.state.lock().bytes += bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
