//! Lets callers who want the same thing share one attempt at it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::error::Error;

/// A failure answers for this long, so that many releases of one chart do not each try in turn.
const FAILURE_LIFE: Duration = Duration::from_secs(1);
const FORGET_AFTER: Duration = Duration::from_secs(3600);

pub(crate) struct Flights<T> {
    table: Mutex<Table<T>>,
}

struct Table<T> {
    entries: HashMap<String, Entry<T>>,
    swept: Instant,
}

struct Entry<T> {
    used: Instant,
    outcomes: Arc<AsyncMutex<Outcomes<T>>>,
}

struct Outcomes<T> {
    success: Option<(Instant, T)>,
    /// Only if it came after `success`.
    failure: Option<(Instant, Error)>,
}

/// The sole right to work on one key. If it is dropped half way, the next caller in line takes over.
pub(crate) struct Turn<T> {
    asked: Instant,
    outcomes: OwnedMutexGuard<Outcomes<T>>,
}

impl<T> Default for Flights<T> {
    fn default() -> Self {
        Self { table: Mutex::new(Table { entries: HashMap::new(), swept: Instant::now() }) }
    }
}

impl<T> Flights<T> {
    pub async fn turn(&self, key: String) -> Turn<T> {
        let asked = Instant::now();
        let outcomes = {
            let mut table = self.table.lock();
            if table.swept.elapsed() > FORGET_AFTER {
                table.entries.retain(|_, entry| entry.used.elapsed() < FORGET_AFTER);
                table.swept = asked;
            }
            let entry = table.entries.entry(key).or_insert_with(|| Entry {
                used: asked,
                outcomes: Arc::new(AsyncMutex::new(Outcomes { success: None, failure: None })),
            });
            entry.used = asked;
            Arc::clone(&entry.outcomes)
        };
        Turn { asked, outcomes: outcomes.lock_owned().await }
    }
}

impl<T: Clone> Turn<T> {
    /// An outcome that arrived while this caller waited, or at most `max_age` before it asked.
    pub fn recent(&self, max_age: Duration) -> Option<Result<T, Error>> {
        let is_recent = |at: &Instant, max_age| *at > self.asked || self.asked.duration_since(*at) < max_age;
        let Outcomes { success, failure } = &*self.outcomes;
        let success = success.as_ref().filter(|(at, _)| is_recent(at, max_age));
        let failure = failure.as_ref().filter(|(at, _)| is_recent(at, max_age.min(FAILURE_LIFE)));
        success.map(|(_, value)| Ok(value.clone())).or_else(|| failure.map(|(_, error)| Err(error.clone())))
    }

    pub fn last_success(&self) -> Option<T> {
        self.outcomes.success.as_ref().map(|(_, value)| value.clone())
    }

    pub fn finish(mut self, outcome: Result<T, Error>) {
        match outcome {
            Ok(value) => *self.outcomes = Outcomes { success: Some((Instant::now(), value)), failure: None },
            Err(error) => self.outcomes.failure = Some((Instant::now(), error)),
        }
    }
}
