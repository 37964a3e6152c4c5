//! What a reconcile needs from the controller, which implements these traits for one owner at a time.

use std::collections::HashSet;

use becket_api::Reason;
use becket_plan::{Health, ObjectKey, Owner};
use becket_store::CapabilitiesUsed;
use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::time::Instant;

use crate::error::Result;
use crate::outcome::Step;

/// Why a reconcile runs. Where there are several causes, it is the first of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// The owner's resource or file changed, or something else that it reads.
    InputChanged,
    /// A timer ran out, or what the owner waited for has happened.
    Retry,
    /// One of the owner's objects changed. Such a reconcile corrects drift, but reads no input and reruns no hook.
    ObjectChanged,
}

/// What an object is to an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The owner applies it. Such objects carry the owner label.
    Object,
    /// The owner reads it, as it does its own resource or a values Secret.
    Input,
    /// It is the Secret with the owner's record.
    Record,
}

/// Which other owners a step waits for.
#[derive(Clone, Copy, PartialEq)]
pub enum Pending {
    All,
    Addons,
    /// Those that would win a conflict with this one. Unless they are still queued, they are waited for only briefly.
    Preceding,
}

/// Decides which changes in the cluster trigger the owner's next reconcile.
pub trait Tracker: Send + Sync {
    /// Why this reconcile runs. It becomes `InputChanged` if the reconcile reads a change before the watch shows it.
    fn trigger(&self) -> Trigger;

    /// When the last of the events happened that this reconcile acts on.
    fn triggered_at(&self) -> Instant;

    /// The objects that may have drifted. `None` is all.
    fn dirty_keys(&self) -> Option<HashSet<ObjectKey>>;

    /// Watches an object. Call this before reading it, or a change could fall between the read and the watch.
    fn track(&self, role: Role, key: &ObjectKey);

    /// Says which version of an object this reconcile has read or written, so that the watch's event for that version
    /// triggers no further reconcile. `None` is an object that is missing.
    fn observed(&self, role: Role, key: &ObjectKey, metadata: Option<&ObjectMeta>);

    /// As `observed`, for an input that was read. If it is not as it was last time, the trigger becomes `InputChanged`.
    fn read_input(&self, key: &ObjectKey, metadata: Option<&ObjectMeta>);

    /// As `read_input`, for the owner's record.
    fn read_record(&self, metadata: Option<&ObjectMeta>);

    /// Stops watching the objects that `keep` rejects. Other owners that wait for one of them try again.
    fn retain(&self, role: Role, keep: &dyn Fn(&ObjectKey) -> bool);

    /// Whether each change to an object's status is a trigger. Otherwise only one is that changes the object's health.
    fn track_status(&self, is_on: bool);

    /// Says how healthy an object is, which is followed from now on.
    fn note_health(&self, key: &ObjectKey, health: ShownHealth);

    /// Has the owner try again when one of these becomes Ready.
    fn track_dependencies(&self, dependencies: Vec<Owner>);

    /// Has the owner reconciled when the cluster's answers no longer match these.
    fn track_capabilities(&self, used: Option<&CapabilitiesUsed>);

    /// Whether the watch saw this Job deleted before it had finished.
    fn was_interrupted(&self, job: &ObjectKey) -> bool;

    /// Says that the owner tracks all that its input wants, so that other owners' deletes need no longer wait for it.
    fn objects_known(&self);

    /// Says which chart the owner is to install where, for as long as it has not rendered that. `None` ends it.
    fn note_unrendered(&self, source: Option<u64>);

    /// Says how many objects the owner is about to delete. It counts until the end of the next reconcile.
    fn note_to_prune(&self, count: usize);

    /// A function with which a background task triggers a reconcile.
    fn waker(&self) -> Box<dyn Fn() + Send + Sync>;
}

/// What this instance has in memory about its other owners. That may delay a delete, but never permits one.
pub trait OtherOwners: Send + Sync {
    /// The other owners that track this object, in order.
    fn tracking(&self, key: &ObjectKey) -> Vec<Owner>;

    /// An owner that has said this in `note_unrendered`.
    fn unrendered(&self, source: u64) -> Option<Owner>;

    /// The sum of what they have said in `note_to_prune`.
    fn to_prune(&self) -> usize;

    /// How many are pending: their input changed before `before`, and they have yet to show which objects they want.
    /// Counting stops at `most`.
    fn count_pending(&self, which: Pending, before: Instant, most: usize) -> usize;

    /// Returns once the directories have been scanned after `time`, so that the Addons of changed files are pending.
    /// Returns false if the scan hangs.
    fn scan_files_after(&self, time: Instant) -> BoxFuture<'_, bool>;

    /// Whether that owner's status may not reflect its input yet.
    fn is_behind(&self, other: &Owner, generation: i64) -> bool;

    /// An owner that depends on this one, and is being deleted.
    fn deleting_dependent(&self) -> Option<Owner>;

    /// Has that owner try again now, unless it is Ready.
    fn retry_now(&self, other: &Owner);
}

/// The manifests directories, as the last scan found them.
pub trait Directory: Send + Sync {
    /// The Addon of the first file that holds this object.
    fn holder<'a>(&'a self, key: &'a ObjectKey) -> BoxFuture<'a, Result<Option<Owner>>>;

    /// Whether a file holds this object, or the file of its owner label cannot be read and may do so. A file that k3s
    /// reads counts only while k3s has applied it.
    fn may_hold<'a>(&'a self, key: &'a ObjectKey, owner_id: Option<&'a str>) -> BoxFuture<'a, Result<bool>>;

    /// Whether a file holds this object that a k3s or RKE2 server reads too.
    fn is_held_for_server<'a>(&'a self, key: &'a ObjectKey) -> BoxFuture<'a, Result<bool>>;

    /// The commit or digest of the source in which a file holds this object.
    fn source_revision<'a>(&'a self, key: &'a ObjectKey) -> BoxFuture<'a, Option<String>>;

    /// A directory or file that cannot be read or is empty, and so may hide any object.
    fn first_unreadable(&self) -> Option<String>;

    /// Done if each input that this reconcile has read is as its file says, or is in no file. `missing` is an input that
    /// may have been deleted, with the owner label that it last had.
    fn wait_for_inputs<'a>(&'a self, missing: Option<(&'a ObjectKey, &'a str)>) -> BoxFuture<'a, Result<Step>>;
}

/// Tells users what happens during a reconcile.
pub trait EventSink: Send + Sync {
    /// Logs the message and leaves an Event. The message must hold no secret value.
    fn event(&self, reason: Reason, message: String);

    /// Sets the status to `Progressing` at once, without waiting for the outcome.
    fn progress(&self, message: String);

    /// Tells `becket diff` something that the objects alone do not show.
    fn note(&self, note: Note);
}

#[derive(PartialEq)]
pub enum Note {
    Event(Reason, String),
    Hook { event: String, kind: String, name: String },
    Reinstall { cause: String, deleted: Vec<ObjectKey>, kept: Vec<(ObjectKey, String)> },
}

/// An object's health as the condition `Healthy` shows it.
#[derive(Clone, Debug)]
pub struct ShownHealth {
    /// Secret values are masked in it.
    pub health: Health,
    /// The result of `health::digest`, which needs no secret values.
    pub digest: u64,
}
