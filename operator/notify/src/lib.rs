//! Tells webhooks, chats and git forges how a site fares.
//!
//! Whoever has news only puts it in a bounded queue. Each receiver has a task of its own, so one that hangs holds up
//! nothing else. This crate knows no cluster, and takes messages that are already masked.

mod deliver;
mod folding;
mod formats;
mod notice;
mod notifier;
mod receiver;

pub use notice::{Notice, SiteState, SiteStatus, Topic};
pub use notifier::{Notifier, Settings};
pub use receiver::Receiver;
