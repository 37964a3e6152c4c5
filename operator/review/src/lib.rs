//! What `run` would make of manifests directories, worked out with no cluster.
//!
//! ```text
//! directories, snapshot ─▶ Site::render ─┬─▶ check
//!                                        ├─▶ compare, with a second site
//!                                        └─▶ explain
//! ```
//!
//! Files are read by `becket-directory` and charts rendered by `becket-release`, as in the operator. What only a cluster
//! knows is never guessed: it becomes a [`Finding`].

mod chart_files;
mod check;
mod compare;
mod explain;
mod finding;
mod input;
mod manifest_file;
mod object;
mod release;
mod schemas;
mod site;
mod snapshot;

pub use check::check;
pub use compare::compare;
pub use explain::{Explained, Setting, explain, explain_in_site};
pub use finding::{Finding, Place, Severity};
pub use site::{Printed, Site};
pub use snapshot::Snapshot;
