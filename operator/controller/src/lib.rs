//! Keeps the cluster equal to its HelmCharts and Addons, each of which is called an owner.
//!
//! ```text
//! watchers ─▶ index ─┐                                  ┌─▶ addon ──────────┐
//!                    ├─▶ queue ─▶ worker ─▶ reconcile ──┤                   ├─▶ status
//! sources ─▶ files ──┘                                  └─▶ becket-release ─┘
//! ```
//!
//! Watches and directory scans only put owners in the queue. A worker runs one reconcile of one owner. A reconcile
//! starts from what is in the cluster and stores its intent before it acts, so it can be cut off anywhere.

mod addon;
mod backoff;
mod contents;
mod controller;
mod crds;
mod diff;
mod error;
mod events;
mod file_inputs;
mod files;
mod health;
mod index;
mod inspect;
mod intents;
mod k3s_server;
mod limits;
mod line;
mod metrics;
mod old_records;
mod once;
mod queue;
mod reconcile;
mod run;
mod settings;
mod site;
mod sources;
mod status;
mod tracker;
mod usage;
mod watchers;
mod worker;

pub use crds::is_own as is_own_crd;
pub use diff::{Change, Diff, OwnerDiff, diff, mask, orphaned_configs, preview_rollback};
pub use error::Error;
pub use inspect::inspect;
pub use metrics::{Metrics, Progress};
pub use run::{Ending, run};
pub use settings::Settings;
pub use sources::{SourceStatus, sources_query};
