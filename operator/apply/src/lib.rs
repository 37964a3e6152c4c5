//! Observes, applies, prunes and replaces one owner's objects. An owner is a HelmChart or an Addon.
//!
//! `becket-plan` decides what to do with each object, and this crate carries that out. Each step is a function. It takes
//! a [`Context`], which it cannot change, and whatever it may change as further arguments. The crate knows no chart and
//! no file, and reaches the controller only through the traits in `interfaces.rs`.

mod applied;
mod apply;
mod blockers;
mod cascade;
mod context;
mod drift_backoff;
mod error;
mod findings;
mod grace;
pub mod health;
pub mod inputs;
mod interfaces;
mod limits;
pub mod manifest;
pub mod max_prune;
mod observe;
mod outcome;
pub mod ownership;
mod pending_deletes;
mod prune;
pub mod record;
mod recreate;
pub mod redact;
mod replace;
pub mod retained;
mod tasks;
mod webhooks;

pub use applied::{Applied, ApplySet, InvalidPatch};
pub use apply::{apply, apply_refused, plan_writes};
pub use blockers::blockers;
pub use cascade::{Deleted, delete_one, forget_gone, wait_until_gone};
pub use context::{Context, MaxPrune, Rules};
pub use drift_backoff::DriftBackoffs;
pub use error::{Error, Result};
pub use findings::{Finding, ObjectState, findings};
pub use grace::{GraceTimer, PrunePermit};
pub use interfaces::{Directory, EventSink, Note, OtherOwners, Pending, Role, ShownHealth, Tracker, Trigger};
pub use limits::{Limits, Unlimited};
pub use observe::{Observation, observe_unwanted, observe_wanted};
pub use outcome::{NotReady, Outcome, Report, Retry, Step};
pub use pending_deletes::schedule_deletes;
pub use prune::{Pruned, prune, prune_and_report};
pub use recreate::{RecreatePlan, plan_recreate};
pub use replace::{replace, replace_in_place};
pub use tasks::{Computation, block_in_place_if_large, compute, compute_metered, in_parallel};
