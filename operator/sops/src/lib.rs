//! SOPS files that are encrypted to age keys.
//!
//! [`Keys::decrypt`] turns the text of such a file into documents, and checks its MAC. [`mark_encrypted`] then notes on
//! each object which of its fields were encrypted, so that whoever shows the object can mask them. This crate writes no
//! file, and no error of its own quotes a value or a key.

mod cipher;
mod ciphertext;
mod decrypt;
mod dotenv;
mod error;
mod fields;
mod identities;
mod keys;
mod metadata;
mod node;
mod stand_in;

pub use ciphertext::{Ciphertext, PREFIX};
pub use decrypt::{Decrypted, Document};
pub use error::Error;
pub use fields::{EncryptedFields, mark_encrypted};
pub use identities::read_key_files;
pub use keys::Keys;
pub use stand_in::{is_stand_in, with_other_secrets};
