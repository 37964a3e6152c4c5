//! Talks to the API server: discovery, reads, watches, writes, Events and the leader's lease.
//!
//! Every request goes through one `kube::Client`, whose tower layers are in `layers`. That client is private, and
//! [`Client`] has no method that deletes, so [`gate::delete`] is the only way to delete anything. This crate knows no
//! owner, chart or release.

mod access;
mod client;
mod discovery;
mod discovery_cache;
mod error;
pub mod events;
pub mod gate;
mod kind;
mod kubeconfig;
mod layers;
mod lease;
mod metadata;
mod params;
mod rights;
mod survey;
mod watch;
mod write;

pub use access::Access;
pub use client::Client;
pub use discovery::Discovery;
pub use discovery_cache::DiscoveryCache;
pub use error::Error;
pub use kind::{Kind, TypedResource};
pub use layers::dry_run::overlay::{Effect, Unjudged};
pub use layers::metrics::Traffic;
pub use lease::Lease;
pub use metadata::{MetadataExt, metadata_of};
pub use params::{Mode, Query};
pub use rights::{AdminClient, ImpersonatingClient};
pub use watch::{Watchable, watch};
pub use write::{UnknownFields, Writer};
