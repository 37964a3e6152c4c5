//! Reads and writes what outlives a reconcile: becket's record of each owner, and Helm's history of each release.
//!
//! The record is trusted, as only the cluster's administrators can write it. Helm's history is not: whoever may edit the
//! release's namespace can rewrite it, so nothing that is read from it is applied unchecked. This crate neither renders
//! nor applies.

mod capabilities;
pub mod clock;
mod encoding;
mod error;
mod helm_release;
mod history;
mod location;
mod record;
mod record_secret;
mod release_record;
mod renderings;
mod wants;

pub use capabilities::CapabilitiesUsed;
pub use encoding::digest;
pub use error::Error;
pub use helm_release::{EncodedRelease, HelmRelease, StoredChart, status};
pub use history::{History, HistoryEntry, has_history};
pub use location::{StorageLocation, is_dns_label, is_release_name};
pub use record::{ConfigPolicy, Dependent, FileRecord, Orphaning, PendingDelete, Record, RecreateBackoff, Retained};
pub use record_secret::{StoredRecord, read_record, record_ids, record_key, record_query};
pub use release_record::{
    EarlierRevision, Failure, HookPhase, HookRun, InputDigests, Operation, OperationKind, Phase, ReleaseRecord,
    Rendering, Revision, RolledBack,
};
pub use renderings::SavedRendering;
pub use wants::{OwnerWants, waiting_wants, wants_of};
