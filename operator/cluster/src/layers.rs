//! The tower layers around kube's connection. A request passes them in this order:
//!
//! ```text
//! impersonation ─▶ dry run ─▶ timeout ─▶ throttle ─▶ fence ─▶ metrics ─▶ pool ─▶ kube
//! ```
//!
//! As they are layers, they also hold for the requests that kube's own watcher and recorder make.

pub(crate) mod dry_run;
pub(crate) mod fence;
pub(crate) mod impersonation;
pub(crate) mod metrics;
pub(crate) mod pool;
pub(crate) mod service;
pub(crate) mod throttle;
pub(crate) mod timeout;
