//! Who has how much of the budget, and who waits for it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::refusal::Refusal;

type Wake = Box<dyn Fn() + Send + Sync>;

/// A number of bytes that [`Account`]s share.
pub struct MemoryBudget(Arc<Mutex<Ledger>>);

/// One owner's part of the budget. Its clones are the same account.
#[derive(Clone)]
pub struct Account {
    ledger: Arc<Mutex<Ledger>>,
    id: u64,
}

struct Ledger {
    total: usize,
    /// The sum of all shares.
    taken: usize,
    /// Only of the accounts that have or wait for anything.
    shares: HashMap<u64, Share>,
    /// By the bytes wanted and then by arrival, so that small work never waits behind large.
    queue: BTreeMap<(usize, u64), (u64, Wake)>,
    serial: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Share {
    reserved: usize,
    /// Set aside for the account after a wait. Its reservations use this first.
    granted: usize,
    /// Its key in the queue.
    queued: Option<(usize, u64)>,
}

impl Share {
    fn size(self) -> usize {
        self.reserved.max(self.granted)
    }
}

impl MemoryBudget {
    pub fn new(total: usize) -> Self {
        let ledger = Ledger { total, taken: 0, shares: HashMap::new(), queue: BTreeMap::new(), serial: 0 };
        Self(Arc::new(Mutex::new(ledger)))
    }

    pub fn account(&self) -> Account {
        Account { ledger: self.0.clone(), id: self.0.lock().next_serial() }
    }
}

impl Account {
    /// For a command, which has a process to itself.
    pub fn unlimited() -> Self {
        MemoryBudget::new(usize::MAX).account()
    }

    /// The most that one revision may take. An upgrade has two in memory.
    pub fn most_for_revision(&self) -> usize {
        self.ledger.lock().most() / 2
    }

    /// Refuses a revision that could be deployed, but never be upgraded.
    pub fn check_revision(&self, bytes: usize) -> Result<(), Refusal> {
        let limit = self.most_for_revision();
        if bytes <= limit { Ok(()) } else { Err(Refusal::TooLarge { limit, budget: self.ledger.lock().total }) }
    }

    /// Whether it has so much that the budget itself lets few such run at once.
    pub fn is_large(&self) -> bool {
        let ledger = self.ledger.lock();
        ledger.share(self.id).size() > ledger.total / 32
    }

    /// Gives up any earlier grant, and queues for one with room to grow past `needed`. `wake` is called when it is made.
    pub fn queue(&self, needed: usize, wake: Wake) {
        let mut ledger = self.ledger.lock();
        let key = (needed.saturating_mul(2).min(ledger.most()), ledger.next_serial());
        ledger.queue.insert(key, (self.id, wake));
        ledger.update(self.id, |share| Share { granted: 0, queued: Some(key), ..share });
        serve_queue(ledger);
    }

    /// Whether it is in the queue, or has a grant.
    pub fn has_queued(&self) -> bool {
        let share = self.ledger.lock().share(self.id);
        share.queued.is_some() || share.granted > 0
    }

    /// Gives up the grant, or the place in the queue.
    pub fn leave_queue(&self) {
        let mut ledger = self.ledger.lock();
        ledger.update(self.id, |share| Share { granted: 0, queued: None, ..share });
        serve_queue(ledger);
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), Refusal> {
        let mut ledger = self.ledger.lock();
        let needed = ledger.share(self.id).reserved.saturating_add(bytes);
        if needed > ledger.most() {
            return Err(Refusal::TooLarge { limit: ledger.most(), budget: ledger.total });
        }
        if !ledger.has_room(self.id, needed) {
            return Err(Refusal::Busy { needed });
        }
        ledger.update(self.id, |share| Share { reserved: needed, ..share });
        Ok(())
    }

    pub(crate) fn release(&self, bytes: usize) {
        let mut ledger = self.ledger.lock();
        ledger.update(self.id, |share| Share { reserved: share.reserved.saturating_sub(bytes), ..share });
        serve_queue(ledger);
    }
}

impl Ledger {
    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// For one account. It is short of what `has_room` allows, so that the largest need not wait until all else is idle.
    fn most(&self) -> usize {
        self.total / 4 * 3
    }

    fn share(&self, id: u64) -> Share {
        self.shares.get(&id).copied().unwrap_or_default()
    }

    /// The larger a share, the more it must leave free, so that there is always room for smaller ones.
    fn has_room(&self, id: u64, size: usize) -> bool {
        let (own, spare) = (self.share(id).size(), size.saturating_mul(4).min(self.total / 8));
        size <= own || (self.taken - own).saturating_add(size).saturating_add(spare) <= self.total
    }

    fn update(&mut self, id: u64, change: impl FnOnce(Share) -> Share) {
        let before = self.shares.remove(&id).unwrap_or_default();
        let after = change(before);
        self.taken = self.taken - before.size() + after.size();
        if let Some(key) = before.queued.filter(|_| after.queued != before.queued) {
            self.queue.remove(&key);
        }
        if after != Share::default() {
            self.shares.insert(id, after);
        }
    }
}

fn serve_queue(mut ledger: MutexGuard<'_, Ledger>) {
    let mut served = Vec::new();
    while ledger.queue.first_key_value().is_some_and(|((wanted, _), (id, _))| ledger.has_room(*id, *wanted))
        && let Some(((granted, _), (id, wake))) = ledger.queue.pop_first()
    {
        ledger.update(id, |share| Share { granted, queued: None, ..share });
        served.push(wake);
    }
    // A callback may take locks of its own.
    drop(ledger);
    served.iter().for_each(|wake| wake());
}
