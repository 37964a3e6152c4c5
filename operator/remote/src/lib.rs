//! Manifests directories that are fetched from git or OCI.
//!
//! ```text
//! --manifests URL ─▶ Remote ─▶ Poller::poll ─▶ git or oci ─▶ signature ─▶ checkout ─▶ Folder
//! ```
//!
//! A [`Folder`] is handed out only once it is whole and verified, and is never changed afterwards. This crate knows no
//! cluster, starts no program and decrypts nothing. No message of its own holds a credential.

mod checkout;
mod credentials;
mod error;
mod folder;
mod git;
mod limits;
mod oci;
mod poller;
mod remote;
mod revision;
mod signers;
mod source_url;
mod versions;

pub use error::Error;
pub use folder::{Folder, Store, checksum};
pub use poller::{Fetched, Known, Poller, Settings, fetch_once};
pub use remote::{Remote, take_urls};
pub use revision::Revision;
