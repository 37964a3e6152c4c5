//! The life of a release: its inputs, Helm's lifecycle, and moving between helm, k3s's controller and becket.

mod accounts;
mod crds;
mod deletion;
mod dependencies;
mod helm_controller;
mod hooks;
mod lifecycle;
mod many;
mod migration;
mod recovery;
mod safeguards;
mod samples;
mod sources;
mod values;
#[path = "../../common/walk_in.rs"]
mod walk_in;
