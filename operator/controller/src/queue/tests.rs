use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::timeout;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

fn ended(reason: Reason) -> Completion {
    Completion { reason: Some(reason), ..Completion::default() }
}

fn reconciled(completion: Completion) -> (WorkQueue, Owner, Arc<ObjectKey>) {
    let (queue, owner) = (WorkQueue::new(), Owner::addon("a"));
    queue.enqueue(&owner);
    queue.begin(&owner);
    queue.end(&owner, completion);
    (queue, owner, Arc::new(ObjectKey::new("", "Service", "n", "s")))
}

fn all_pending(queue: &WorkQueue) -> usize {
    queue.count_pending(&Owner::addon("other"), Pending::All, Instant::now(), 9)
}

/// Waits as the workers' loop does. Returns the trigger of the next reconcile, if one comes within two hours.
async fn next_trigger(queue: &WorkQueue) -> Option<Trigger> {
    let mut due = pin!(queue.due());
    loop {
        let owner = timeout(2 * HOUR, due.next()).await.ok()??;
        if queue.assign_worker(&owner).is_some() {
            return queue.begin(&owner).map(|request| request.trigger);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_is_called_off_leaves_the_timer() {
    let start = Instant::now();
    let (queue, owner, key) = reconciled(Completion { requeue_at: Some(start + HOUR), ..ended(Reason::ApplyFailed) });
    queue.mark_dirty(&owner, Role::Object, key.clone());
    queue.mark_clean(&owner, Role::Object, &key);
    assert_eq!(next_trigger(&queue).await, Some(Trigger::Retry));
    assert!(start.elapsed() >= HOUR);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_during_a_reconcile_is_taken_up_after_it() {
    let (queue, owner, key) = reconciled(ended(Reason::InSync));
    queue.requeue(&owner);
    assert_eq!(next_trigger(&queue).await, Some(Trigger::Retry));
    queue.mark_dirty(&owner, Role::Object, key);
    assert_eq!(next_trigger(&queue).await, None, "an owner has one worker at a time");
    queue.end(&owner, ended(Reason::InSync));
    queue.release_worker(&owner);
    assert_eq!(next_trigger(&queue).await, Some(Trigger::ObjectChanged));
}

#[test]
fn a_retry_that_is_asked_for_during_a_reconcile_follows_unless_that_ends_ready() {
    for (reason, depth) in [(Reason::Conflict, 1), (Reason::InSync, 0)] {
        let (queue, owner, _) = reconciled(ended(Reason::InSync));
        queue.enqueue(&owner);
        queue.begin(&owner);
        queue.retry_now(&owner);
        queue.end(&owner, ended(reason));
        assert_eq!(queue.depth(), depth, "{reason}");
    }
}

#[test]
fn an_owner_is_pending_from_any_change_of_its_input_until_its_objects_are_known() {
    let changes: [fn(&WorkQueue, &Owner); 3] = [
        |queue, owner| queue.enqueue(owner),
        |queue, _| queue.enqueue_all(|_| true),
        |queue, owner| queue.mark_dirty(owner, Role::Input, Arc::new(owner.key())),
    ];
    for change in changes {
        let (queue, owner, _) = reconciled(ended(Reason::InSync));
        let pending = || all_pending(&queue);
        assert_eq!(pending(), 0);
        change(&queue, &owner);
        assert_eq!(pending(), 1);
        queue.begin(&owner);
        assert_eq!(pending(), 1);
        queue.end(&owner, Completion { is_pending: true, ..ended(Reason::ApiError) });
        assert_eq!(pending(), 1);
        queue.end(&owner, ended(Reason::InSync));
        assert_eq!(pending(), 0);
    }
}

#[test]
fn a_repair_that_reads_new_input_is_pending_and_behind() {
    let (queue, owner, key) = reconciled(ended(Reason::InSync));
    queue.mark_dirty(&owner, Role::Object, key);
    queue.begin(&owner);
    let view = || (all_pending(&queue), queue.is_behind(&owner, 0));
    assert_eq!(view(), (0, false));
    queue.note_new_input(&owner);
    assert_eq!(view(), (1, true));
}

#[tokio::test(start_paused = true)]
async fn a_download_is_waited_for_briefly_and_its_owner_is_pending_again_once_it_ends() {
    let fetching = Completion { is_pending: true, is_fetching: true, ..ended(Reason::Progressing) };
    let (queue, owner, _) = reconciled(fetching);
    let pending = || all_pending(&queue);
    for (seconds, expected) in [(4, 1), (2, 0)] {
        tokio::time::advance(Duration::from_secs(seconds)).await;
        assert_eq!(pending(), expected);
    }
    queue.requeue(&owner);
    assert_eq!(pending(), 1);
    queue.begin(&owner);
    assert_eq!(pending(), 1);
    queue.note_stalled(&owner);
    assert_eq!(pending(), 0);
}

#[test]
fn a_new_helm_chart_waits_only_for_new_owners_that_precede_it() {
    let queue = WorkQueue::new();
    let [installed, earlier, this, later] = ["a", "b", "c", "d"].map(|name| Owner::chart("n", name));
    queue.enqueue(&installed);
    queue.begin(&installed);
    queue.end(&installed, ended(Reason::InSync));
    [&installed, &earlier, &this, &later].into_iter().for_each(|owner| queue.enqueue(owner));
    let count = |which| queue.count_pending(&this, which, Instant::now(), 9);
    assert_eq!([Pending::Preceding, Pending::All, Pending::Addons].map(count), [1, 3, 0]);
}
