//! Manifests directories, as a list of files and the objects in each.
//!
//! Paths and cluster values go in. A [`Scan`] comes out, which says what each file is called and whether it changed,
//! and a [`Reader`] turns one file into objects. This crate knows no cluster, has no async code and never writes to a
//! file.

mod bytes;
mod choice;
mod documents;
mod emptiness;
mod encrypted;
mod error;
mod file;
mod ignores;
mod k3s;
mod kustomizations;
mod kustomize;
mod links;
mod local_chart;
mod locate;
mod names;
mod notifier;
mod objects;
mod open_files;
mod reader;
mod rules;
mod scanner;
mod template;
mod trees;
mod values;
mod walk;
mod words;

pub use error::Error;
pub use file::{File, State};
pub use k3s::{applied_by_k3s, is_behind_link};
pub use local_chart::local_chart;
pub use locate::{field_in_complaint, follow_path};
pub use notifier::Notifier;
pub use reader::{Content, Reader};
pub use rules::is_kustomization;
pub use scanner::{Absence, Config, Depth, Scan, Scanner};
pub use trees::{Tree, Trees};
pub use values::Facts;
pub use walk::has_manifests;
pub use words::Words;
