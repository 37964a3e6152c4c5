//! The harness of the end-to-end tests: real control planes, the real helm, and the `becket` binary as a black box.
//!
//! A test starts from one of [`Test`]'s constructors and reports by panicking. This crate must not depend on becket's
//! own crates, so that a fault in them cannot hide itself.

mod audit;
mod becket;
mod chart;
mod client;
mod cluster;
mod connection;
mod contexts;
mod document;
mod files;
mod fixture;
mod git;
mod helm;
mod k3s;
mod node;
mod page;
mod pki;
mod pod;
mod pool;
mod process;
mod proxy;
mod registry;
mod server;
mod status;
mod tunnel;
mod wait;
mod webhook;

pub use audit::{ApiRequest, Mark};
pub use becket::{Becket, binary};
pub use chart::{Chart, helm_chart};
pub use client::Client;
pub use connection::ApiError;
pub use contexts::{Contexts, Ui};
pub use document::{Document, assert_has, decode_base64, dedent, encode_base64, items, sha256, text};
pub use files::repository_root;
pub use fixture::Test;
pub use git::{Repository, SshServer};
pub use helm::Helm;
pub use page::Page;
pub use pki::{Authority, Identity};
pub use pod::Pod;
pub use process::{Output, free_port};
pub use proxy::{Fate, Proxy};
pub use registry::Registry;
pub use serde_json::{Value, json};
pub use server::{Request, Response, Server};
pub use status::{Event, condition};
pub use tunnel::Tunnel;
pub use wait::{eventually, wait_for, wait_until};
pub use webhook::{Verdict, Webhook};
