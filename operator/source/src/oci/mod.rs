//! OCI registries: the charts and other artifacts in them, and their signatures.

mod auth;
mod chart;
mod cosign;
mod manifest;
mod registry;
mod response;

pub(crate) use chart::{KnownManifests, pull, signatures};
pub(crate) use cosign::SignedChart;
pub use manifest::{Descriptor, Manifest};
pub use registry::Registry;
