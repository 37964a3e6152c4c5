//! Finds ciphertext that was not decrypted. Applied as it is, it would replace a password with its ciphertext.

use std::fmt;

use serde_json::Value;

/// How each encrypted value starts.
pub const PREFIX: &str = "ENC[AES256_GCM,";

/// Where a document holds SOPS ciphertext. It is shown as the cause of a refusal, and has none of the ciphertext.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ciphertext {
    /// Such as `.stringData.password`. Empty for the whole document.
    field: String,
}

impl Ciphertext {
    /// A value is enough, as a file may be cut off before its `sops` block, or a value copied out of one.
    pub fn find(document: &Value) -> Option<Self> {
        let has_metadata = ["mac", "lastmodified"].iter().all(|key| document["sops"][key].is_string());
        encrypted_field(document).or_else(|| has_metadata.then(|| ".sops".to_owned())).map(|field| Self { field })
    }

    /// For a YAML or JSON file that another reader parses, and whose other faults that reader reports.
    pub fn find_in_file(bytes: &[u8]) -> Option<Self> {
        let text = becket_yaml::decode_text(bytes).ok().filter(|text| text.contains(PREFIX))?;
        let documents = becket_yaml::read_documents(&text, becket_yaml::Duplicates::LastWins).ok()?;
        documents.iter().find_map(|document| Self::find(&document.value))
    }
}

/// Text that only mentions ciphertext, or holds an encrypted file for a pod to decrypt, is not ciphertext itself.
fn encrypted_field(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => {
            text.trim().strip_prefix(PREFIX).filter(|rest| !rest.contains(char::is_whitespace)).map(|_| String::new())
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| encrypted_field(item).map(|rest| format!("[{index}]{rest}"))),
        Value::Object(fields) => {
            // The `sops` block has ciphertext of its own, but the user's field says more.
            let others = fields.iter().filter(|(key, _)| *key != "sops");
            let mut all = others.chain(fields.get_key_value("sops"));
            all.find_map(|(key, field)| encrypted_field(field).map(|rest| format!(".{}{rest}", key.escape_debug())))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => None,
    }
}

impl fmt::Display for Ciphertext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = if self.field.is_empty() { "it" } else { self.field.strip_prefix('.').unwrap_or(&self.field) };
        write!(
            f,
            "{field} is encrypted with SOPS, and becket decrypts only a whole manifest or values file with its `sops` \
             block, not a template or a file of a chart"
        )
    }
}
