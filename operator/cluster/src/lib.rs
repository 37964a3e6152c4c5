//! Talks to the API server: discovery, reads, watches, writes and the leader's lease.
//!
//! Objects are plain JSON. This crate carries out what the planner decided and knows no chart, file or release.

mod access;
mod client;
mod discovery;
mod error;
mod kind;
mod lease;
mod rehearsal;
mod stream;
mod transport;
mod verbs;
mod write;

pub use access::Access;
pub use client::{Client, Traffic};
pub use discovery::Discovery;
pub use error::Error;
pub use kind::{Kind, Path};
pub use lease::Lease;
pub use rehearsal::Effect;
pub use stream::{Change, Item, Metadata, OwnerReference, Query, Watch};
pub use verbs::{Mode, Preconditions, Propagation};
pub use write::Writer;
