//! What owners are about to do, as far as that holds up another owner's delete. Few owners have an entry at a time.

use std::collections::BTreeMap;

use becket_plan::Owner;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Intents {
    /// The chart and namespace of each HelmChart that has not been rendered yet.
    unrendered: Mutex<BTreeMap<Owner, u64>>,
    /// How many objects each owner is about to delete, for `--max-prune`.
    to_prune: Mutex<BTreeMap<Owner, usize>>,
}

impl Intents {
    pub fn set_unrendered(&self, owner: &Owner, source: Option<u64>) {
        set(&self.unrendered, owner, source);
    }

    pub fn other_unrendered(&self, me: &Owner, source: u64) -> Option<Owner> {
        self.unrendered
            .lock()
            .iter()
            .find(|(owner, other)| **other == source && *owner != me)
            .map(|(owner, _)| owner.clone())
    }

    pub fn set_to_prune(&self, owner: &Owner, count: usize) {
        set(&self.to_prune, owner, Some(count).filter(|count| *count > 0));
    }

    pub fn others_to_prune(&self, me: &Owner) -> usize {
        self.to_prune.lock().iter().filter(|(owner, _)| *owner != me).map(|(_, count)| count).sum()
    }
}

fn set<T>(all: &Mutex<BTreeMap<Owner, T>>, owner: &Owner, value: Option<T>) {
    match value {
        Some(value) => all.lock().insert(owner.clone(), value),
        None => all.lock().remove(owner),
    };
}
