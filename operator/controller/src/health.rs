//! Follows the health of each owner's objects between its reconciles.
//!
//! Statuses change all the time, and a reconcile reads the whole record. So a check here reads only the object and its
//! pods, and triggers a reconcile only if the condition `Healthy` would change. That reconcile writes the status.

mod damping;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use becket_apply::health::{digest, health};
use becket_cluster::metadata_of;
use becket_plan::{Health, ObjectKey, Owner, pods};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use self::damping::{Damping, MEMORY};
use crate::controller::Controller;
use crate::index::ObservedVersion;

const CHECKS_AT_ONCE: usize = 8;
const FIRST_POLL: Duration = Duration::from_secs(1);

/// What an owner's checks remember. Losing it costs a few writes.
#[derive(Default)]
struct Memory {
    damping: Damping,
    /// The objects whose health has changed, and has not been reported yet.
    unreported: Vec<Arc<ObjectKey>>,
    /// The workloads that had no pod when they were last read. A new status will tell of their first, so they are not polled.
    without_pods: Vec<Arc<ObjectKey>>,
    /// How many checks in a row have met no new status.
    polls: u32,
    checked_at: Option<Instant>,
}

/// Never returns.
pub(crate) async fn keep_checking(controller: &Controller) {
    let memories = &Mutex::new(HashMap::<Arc<Owner>, Memory>::new());
    let checks = controller.index.health_checks.due().for_each_concurrent(CHECKS_AT_ONCE, |owner| async move {
        let mut memory = memories.lock().remove(&owner).unwrap_or_default();
        if let Some(delay) = Box::pin(check(controller, &owner, &mut memory)).await {
            controller.index.health_checks.request(&owner, delay);
        }
        memories.lock().insert(owner, Memory { checked_at: Some(Instant::now()), ..memory });
    });
    let forget = async {
        loop {
            sleep(MEMORY).await;
            let mut memories = memories.lock();
            memories
                .retain(|_, one| !one.unreported.is_empty() || one.checked_at.is_some_and(|at| at.elapsed() < MEMORY));
            memories.shrink_to_fit();
        }
    };
    futures::future::join(checks, forget).await;
}

/// Returns when to check again, if no new status comes before then.
async fn check(controller: &Controller, owner: &Owner, memory: &mut Memory) -> Option<Duration> {
    let Controller { index, queue, settings, .. } = controller;
    if queue.is_running_or_repairing(owner) {
        return Some(FIRST_POLL / 2);
    }
    let (followed, unreported) = (index.begin_health_check(owner), std::mem::take(&mut memory.unreported));
    let (mut before, mut after, mut is_polled) = (0, 0, false);
    for one in &followed {
        let mut severity = one.shown.health.severity();
        before = before.max(severity);
        let mut needs_polling = one.needs_polling() && !memory.without_pods.contains(&one.key);
        if one.has_new_status || needs_polling || unreported.contains(&one.key) {
            // If it cannot be read, the next resync finds its status still new.
            if let Some((health, has_pods)) = read(controller, owner, &one.key).await {
                needs_polling = one.needs_polling() && has_pods;
                memory.without_pods.retain(|key| *key != one.key);
                memory.without_pods.extend((one.needs_polling() && !has_pods).then(|| one.key.clone()));
                severity = health.severity();
                memory.unreported.extend((digest(&one.key, &health) != one.shown.digest).then(|| one.key.clone()));
            }
        }
        is_polled |= needs_polling;
        after = after.max(severity);
    }
    memory.polls = if followed.iter().any(|one| one.has_new_status) { 0 } else { memory.polls.saturating_add(1) };
    let poll = is_polled.then(|| settings.resync.min(FIRST_POLL * 2u32.pow(memory.polls.min(16))));
    let change = (!memory.unreported.is_empty()).then(|| after.cmp(&before));
    match memory.damping.delay(change, Instant::now()) {
        Some(Duration::ZERO) => {
            memory.unreported.drain(..).for_each(|key| index.mark_changed(owner, &key));
            poll
        }
        delay => delay.into_iter().chain(poll).min(),
    }
}

/// With whether the object is a pod or has some. `None` also for an object that is missing, which the watch reports.
async fn read(
    Controller { client, discovery, index, .. }: &Controller,
    owner: &Owner,
    key: &ObjectKey,
) -> Option<(Health, bool)> {
    let kind = discovery.last().preferred(&key.group, &key.kind)?.clone();
    let live: Value = client.get(&kind, key).await.ok()??;
    index.note_checked(owner, key, ObservedVersion::of(Some(&metadata_of(&live))));
    Some((health(client, key, &live).await, key.is("", "Pod") || pods::selector(&live).is_some()))
}
