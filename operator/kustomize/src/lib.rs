//! Builds a kustomization as `kustomize build` 5.8.1 does: a folder's files in, objects out.
//!
//! Where kustomize has an oddity, this crate has it too, or refuses the input and says why. It does no I/O of its own
//! and knows nothing of a cluster. Errors name files, fields and objects, and never quote a value.

mod budget;
mod build;
mod configuration;
mod defaults;
mod document;
mod error;
mod field_path;
mod field_spec;
mod files;
mod generators;
mod hash;
mod id;
mod images;
mod kustomization;
mod labels;
mod merge;
mod merge_keys;
mod name_references;
mod names;
mod node;
mod order;
mod parse;
mod patches;
mod pattern;
mod references;
mod replacements;
mod replicas;
mod resource;
mod resources;
mod scalar;
mod selector;

pub use build::build;
pub use error::Error;
pub use files::Files;
pub use kustomization::FILE_NAMES;
pub use references::{References, references};
