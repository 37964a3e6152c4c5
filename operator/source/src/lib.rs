//! Chart archives, from repositories, URLs, OCI registries and `chartContent`.
//!
//! A [`Request`] goes in, and the bytes of an [`Archive`] come out with their digest. This crate knows neither
//! Kubernetes nor what is inside a chart. No message of its own holds a credential or a query string.
//!
//! Manifests directories are fetched through [`Session`] and [`Registry`], so the same rules hold for their credentials,
//! redirects and proxies.

mod archive;
mod cache;
mod cosign_keys;
mod download;
mod error;
mod fetcher;
mod flights;
mod http;
mod index;
mod memory;
mod mirrors;
mod oci;
mod reference;
mod repository;
mod request;
mod tls;
mod vendor;
mod vendoring;
mod versions;

pub use archive::{Archive, from_content};
pub use cosign_keys::CosignKeys;
pub use error::{Error, without_credentials};
pub use fetcher::Fetcher;
pub use http::{Http, Session, expect_ok, is_same_server, next_chunk};
/// For the fuzz targets.
#[doc(hidden)]
pub use index::IndexReader;
pub use memory::{Reserved, within_budget};
pub use mirrors::Mirrors;
pub use oci::{Descriptor, Manifest, Registry};
pub use reference::Reference;
pub use request::Request;
pub use vendor::VendorStore;
pub use vendoring::Vendoring;
