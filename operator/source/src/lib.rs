//! Chart archives, from repositories, URLs, OCI registries and `chartContent`.
//!
//! A [`Request`] goes in, and the bytes of an [`Archive`] come out with their digest. This crate knows neither
//! Kubernetes nor what is inside a chart. No message of its own holds a credential or a query string.
//!
//! Manifests directories are fetched through [`Session`] and [`Registry`], so the same rules hold for their credentials,
//! redirects and proxies.

mod archive;
mod cache;
mod download;
mod error;
mod fetcher;
mod flights;
mod http;
mod index;
mod memory;
mod oci;
mod repository;
mod request;
mod tls;
mod versions;

pub use archive::{Archive, from_content};
pub use error::{Error, without_credentials};
pub use fetcher::Fetcher;
pub use http::{Http, Session, expect_ok, is_same_server, next_chunk};
/// For the fuzz targets.
#[doc(hidden)]
pub use index::IndexReader;
pub use memory::{Reserved, within_budget};
pub use oci::{CosignKeys, Descriptor, Manifest, Reference, Registry};
pub use request::Request;
