//! Drift, failure policies and ownership.

mod exactness;
mod forecast;
mod guards;
mod hand_offs;
mod invalid_patches;
mod look_alikes;
mod modes;
pub mod objects;
mod reporting;
mod watches;
