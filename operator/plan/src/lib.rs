//! Decides what to do. Desired, stored and live objects go in; steps and their reasons come out.
//!
//! Everything here is a pure function of JSON, so the controller, `becket diff` and the tests share one decision. No
//! client, no clock and no async.

mod blockers;
mod carry;
mod compare;
mod entry;
mod filled;
mod generated;
mod health;
mod immutable;
mod inventory;
pub mod json;
mod key;
pub mod kinds;
mod lists;
pub mod managers;
pub mod merge;
mod object;
mod owner;
pub mod patch;
mod plan;
pub mod pods;
mod policy;
mod rejection;
mod retention;
mod selector;
mod surroundings;
mod teardown;
mod unknown_fields;

pub use blockers::{blocks, decides_on_others};
pub use carry::Carried;
pub use compare::{Difference, differences};
pub use entry::Entry;
pub use generated::{Generated, keep_generated};
pub use health::{Health, health};
pub use immutable::{Forecast, forecast_patch};
pub use inventory::Inventory;
pub use key::ObjectKey;
pub use object::{Object, is_keep_policy, is_marked_keep};
pub use owner::{Identity, Owner, OwnerKind, ReleaseId};
pub use plan::{Action, Claim, Desired, Live, Observed, Step, Stored, Write, plan, settled};
pub use policy::DriftPolicy;
pub use rejection::Rejection;
pub use retention::{Candidate, Cause, Deletion, Unlisted, Verdict, judge};
pub use selector::Selector;
pub use surroundings::{Neighbour, Surroundings};
pub use teardown::{Backend, Refusal, Scope, Situation, Teardown, teardown};
pub use unknown_fields::{UnknownField, declares, unknown_fields};
