//! Keeps the cluster equal to its HelmCharts and Addons.
//!
//! ```text
//! files, feed ─▶ registry ─▶ actor ─▶ pass ─▶ addon ─┐
//!                                        └──▶ chart ─┴▶ keeper ─▶ plan ─▶ cluster
//! ```
//!
//! Watches and directory scans only leave cues in the registry. Each owner has one actor, which runs one pass at a
//! time. A pass starts from what is in the cluster and stores its intent before it acts, so it can be cut off anywhere.

mod actor;
mod addon;
mod catalogue;
mod chart;
mod context;
mod definitions;
mod feed;
mod files;
mod inspection;
mod keeper;
mod lanes;
mod monitor;
mod once;
mod pass;
mod preview;
mod record;
mod redact;
mod registry;
mod report;
mod run;
mod setback;
mod settings;

pub use chart::{StoredRelease, is_suspended_by_spec, stored_release};
pub use context::{crd_kind, owner_kind};
pub use definitions::is_own as is_own_crd;
pub use inspection::{Finding, State, inspect};
pub use monitor::{Monitor, Progress};
pub use pass::is_suspended;
pub use preview::{Change, Forecast, Note, preview};
pub use redact::one_line;
pub use run::{Ending, run};
pub use settings::Settings;
