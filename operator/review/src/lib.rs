//! What `run` would make of manifests directories, worked out with no cluster.
//!
//! ```text
//! directories, snapshot ─▶ Site::render ─┬─▶ check
//!                                        ├─▶ compare, with a second site
//!                                        └─▶ explain, images, versions
//! ```
//!
//! Files are read by `becket-directory` and charts rendered by `becket-release`, as in the operator. What only a cluster
//! knows is never guessed: it becomes a [`Finding`].

mod chart_files;
mod check;
mod compare;
mod explain;
mod finding;
mod images;
mod input;
mod manifest_file;
mod object;
mod outdated;
mod release;
mod schemas;
mod site;
mod snapshot;

pub use chart_files::Fetch;
pub use check::check;
pub use compare::compare;
pub use explain::{Explained, Setting, explain, explain_in_site};
pub use finding::{Finding, Place, Severity};
pub use images::images;
pub use outdated::{Upgrade, Versions, explain_upgrades, versions};
pub use site::{Printed, Site};
pub use snapshot::Snapshot;
