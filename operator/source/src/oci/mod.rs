//! OCI registries: the charts and other artifacts in them, and their signatures.

mod auth;
mod chart;
mod cosign;
mod manifest;
mod reference;
mod registry;
mod response;

pub(crate) use chart::{KnownManifests, pull};
pub use cosign::CosignKeys;
pub use manifest::{Descriptor, Manifest};
pub use reference::Reference;
pub use registry::Registry;
