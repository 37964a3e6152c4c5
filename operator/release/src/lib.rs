//! The states of a Helm release, and the actions that lead from one to the next.
//!
//! ```text
//! spec, desired ─┐
//!                ├─▶ state::classify ─▶ next_action ─▶ actions::* ─┐
//! record, history┘         ▲                                       │
//!                          └───────────────────────────────────────┘
//! ```
//!
//! Start reading at `state.rs` and `next_action.rs`, which are pure, and then `converge.rs`, which is the loop. This
//! crate writes no status and knows no queue: [`reconcile`] returns a report.

mod actions;
mod context;
mod converge;
mod crds;
mod desired;
mod earlier;
mod error;
mod footprint;
mod helm_lock;
mod history;
mod hold;
mod hooks;
mod inspect;
mod loaded;
mod local_charts;
mod lookup;
mod management;
mod memory;
mod next_action;
mod objects;
mod observe;
mod offline;
mod reconcile;
mod refusals;
mod render;
mod roles;
mod spec;
mod state;
mod storage;
mod window;

pub use context::{Settings, Shared};
pub use desired::layers::Layer;
pub use desired::origins::Origin;
pub use desired::request::for_dependency;
pub use desired::values::MergedValues;
pub use error::Error;
pub use history::{HistoryItem, ReleaseHistory, RevisionObjects};
pub use inspect::{StoredRelease, dependencies_of, inspect, is_suspended_by_spec, stored_release};
pub use local_charts::LocalCharts;
pub use memory::ReleaseMemory;
pub use offline::{ChartSource, OfflineRelease};
pub use reconcile::reconcile;
pub use render::Output;
pub use storage::same_values;
pub use window::Schedule;
