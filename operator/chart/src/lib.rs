//! Helm charts: an archive or a directory and the user's values go in, manifests and hooks come out, to the byte as
//! Helm 4.2.0 renders them.
//!
//! A chart is untrusted. Loading and rendering have limits, and rendering reads no file, variable or network: all
//! that it knows of a cluster comes from [`Capabilities`] and [`Lookup`]. The crate must not depend on a Kubernetes
//! client or on async.

mod chart;
mod defaults;
mod dependencies;
mod documents;
mod error;
mod fields;
mod file;
mod footprint;
mod glob;
mod load;
mod manifest;
mod metadata;
mod order;
mod record;
mod render;
mod schema;
mod subcharts;
mod unused;
mod values;

pub use becket_gotemplate::SourceLine;
pub use chart::Chart;
pub use defaults::Defaults;
pub use dependencies::MissingDependency;
pub use documents::Hook;
pub use error::Error;
pub use file::File;
pub use glob::Glob;
pub use manifest::{Document, documents_of, manifest, split_documents};
pub use order::{install_rank, uninstall_rank};
pub use render::{Asked, Capabilities, Environment, Lookup, Randomness, Release, Rendered, SourceMap};
pub use unused::{UnusedValue, UnusedValues};
pub use values::Values;

/// The usual limit on the work of one render.
pub const MAX_STEPS: u64 = becket_gotemplate::Limits::STEPS;
