//! How a reconcile keeps within the limits that all reconciles share.

use becket_memory::{Refusal, Reservation};
use futures::FutureExt;
use futures::future::{BoxFuture, maybe_done};

use crate::{Error, Result};

/// One reconcile's part of the memory budget and of the permits to run. The controller implements this.
pub trait Limits: Send + Sync {
    /// What is reserved until the reconcile ends.
    fn memory(&self) -> &Reservation;

    /// Has the owner queue for memory when the reconcile ends, and be reconciled again once it has it.
    fn queue_for_memory(&self, needed: usize);

    /// Runs `wait`. If that takes long, other owners are reconciled meanwhile, and their deletes stop waiting for this one.
    fn let_others_run<'a>(&'a self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()>;
}

impl dyn Limits + '_ {
    /// Reserves memory until the reconcile ends.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let more = Reservation::new(self.memory().account());
        more.grow(bytes).map_err(|refusal| self.refused(refusal))?;
        self.memory().merge(&more);
        Ok(())
    }

    /// Every refusal must become an error through this, as otherwise nothing would wake the owner.
    pub fn refused(&self, refusal: Refusal) -> Error {
        if let Refusal::Busy { needed } = refusal {
            self.queue_for_memory(needed);
        }
        Error::Memory(refusal)
    }

    /// Waits for a server that the chart has chosen, and that may therefore be slow.
    pub async fn wait_for<T: Send>(&self, answer: impl Future<Output = T> + Send) -> Result<T> {
        let mut answer = std::pin::pin!(maybe_done(answer));
        self.let_others_run(answer.as_mut().boxed()).await;
        answer.take_output().ok_or(Error::Internal)
    }
}

/// For a command, which has a process to itself.
pub struct Unlimited(Reservation);

impl Default for Unlimited {
    fn default() -> Self {
        Self(Reservation::new(&becket_memory::Account::unlimited()))
    }
}

impl Limits for Unlimited {
    fn memory(&self) -> &Reservation {
        &self.0
    }

    fn queue_for_memory(&self, _: usize) {}

    fn let_others_run<'a>(&'a self, wait: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
        wait
    }
}
