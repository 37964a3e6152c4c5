use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::*;
use crate::queue::Completion;

const WATCH: Source = Source::Watch { is_interrupted: false };

fn version(number: u32) -> ObservedVersion {
    ObservedVersion::of(Some(&ObjectMeta { resource_version: Some(number.to_string()), ..ObjectMeta::default() }))
}

/// An owner that is Ready, and has reconciled version 1 of one object.
fn ready() -> (WatchIndex, Owner, ObjectKey) {
    let index = WatchIndex::new(Arc::new(WorkQueue::new()));
    let (owner, key) = (Owner::addon("a"), ObjectKey::new("", "Service", "n", "s"));
    index.queue.enqueue(&owner);
    index.begin(&owner);
    index.track(&owner, Role::Object, &key);
    index.note_reconciled(&owner, Role::Object, &key, version(1));
    index.queue.end(&owner, Completion { reason: Some(Reason::InSync), ..Completion::default() });
    (index, owner, key)
}

#[test]
fn an_own_write_triggers_nothing_whichever_of_answer_and_event_comes_first() {
    let (index, owner, key) = ready();
    index.observe(Role::Object, &key, version(1), WATCH);
    assert_eq!(index.queue.depth(), 0);
    index.observe(Role::Object, &key, version(2), WATCH);
    index.note_reconciled(&owner, Role::Object, &key, version(2));
    assert_eq!(index.queue.depth(), 0);
}

#[test]
fn an_edit_after_the_read_stays_a_trigger() {
    let (index, owner, key) = ready();
    index.observe(Role::Object, &key, version(3), WATCH);
    index.note_reconciled(&owner, Role::Object, &key, version(2));
    assert_eq!(index.begin(&owner).unwrap().dirty_objects, HashSet::from([key]));
}

#[test]
fn a_job_that_was_found_gone_is_a_trigger_if_it_proves_unfinished() {
    let (index, owner, key) = ready();
    index.note_reconciled(&owner, Role::Object, &key, ObservedVersion::ABSENT);
    index.observe(Role::Object, &key, ObservedVersion::ABSENT, Source::Watch { is_interrupted: true });
    assert!(index.queue.has_drift(&owner) && index.was_interrupted(&owner, &key));
}

#[test]
fn a_resync_that_is_behind_the_watch_calls_no_reconcile_off() {
    let (index, owner, key) = ready();
    index.observe(Role::Object, &key, version(2), WATCH);
    index.observe(Role::Object, &key, version(1), Source::Resync);
    assert!(index.queue.has_drift(&owner));
}

#[test]
fn a_resync_finds_what_the_watch_missed_and_says_so_once() {
    let (index, owner, key) = ready();
    let services = WatchKey::new(Role::Object, "", "Service");
    let finds_it_missing = || {
        index.end_list(&services, &HashSet::new(), Source::Resync);
        index.begin(&owner).is_some()
    };
    assert!(finds_it_missing());
    assert!(!finds_it_missing());
    index.note_reconciled(&owner, Role::Object, &key, version(2));
    assert!(finds_it_missing());
}

#[test]
fn an_owner_that_comes_back_while_it_is_removed_is_reconciled() {
    for is_removed_first in [true, false] {
        let (index, owner, _) = ready();
        index.track(&owner, Role::Input, &owner.key());
        index.note_reconciled(&owner, Role::Input, &owner.key(), ObservedVersion::ABSENT);
        assert!(!is_removed_first || index.remove(&owner));
        index.observe_owner(&owner, version(5), WATCH);
        assert!(!index.remove(&owner));
        assert_eq!(index.queue.depth(), 1);
    }
}
