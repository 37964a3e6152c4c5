//! Objects as tests write and read them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// YAML text or a `json!` value. Text may be indented to suit the code around it.
pub trait Document {
    fn to_yaml(&self) -> String;

    /// Each document of the stream. An empty text has none.
    #[track_caller]
    fn objects(&self) -> Vec<Value> {
        let yaml = self.to_yaml();
        if let Ok(value) = serde_json::from_str(&yaml) {
            return vec![value];
        }
        let options = serde_saphyr::options! {
            budget: None,
            strict_booleans: true,
            duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        };
        match serde_saphyr::from_multiple_with_options(&yaml, options) {
            Ok(objects) => objects,
            Err(error) => panic!("the test's YAML does not parse: {error}"),
        }
    }

    #[track_caller]
    fn object(&self) -> Value {
        self.objects().pop().unwrap_or_else(|| serde_json::json!({}))
    }
}

impl Document for str {
    fn to_yaml(&self) -> String {
        dedent(self)
    }
}

impl Document for String {
    fn to_yaml(&self) -> String {
        dedent(self)
    }
}

impl Document for Value {
    fn to_yaml(&self) -> String {
        format!("{self}\n")
    }
}

impl<D: Document> Document for [D] {
    fn to_yaml(&self) -> String {
        self.iter().map(|document| format!("---\n{}\n", document.to_yaml().trim_end())).collect()
    }
}

impl<D: Document, const N: usize> Document for [D; N] {
    fn to_yaml(&self) -> String {
        self.as_slice().to_yaml()
    }
}

impl<D: Document + ?Sized> Document for &D {
    fn to_yaml(&self) -> String {
        (**self).to_yaml()
    }
}

/// Removes the common indentation of a text that starts with a line break. Any other text is left as it is.
pub fn dedent(text: &str) -> String {
    let Some(block) = text.strip_prefix('\n') else { return text.to_owned() };
    let lines = || block.trim_end().lines();
    let indents = lines().filter(|line| !line.trim().is_empty()).map(|line| line.len() - line.trim_start().len());
    let indent = indents.min().unwrap_or(0);
    lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or(""))).collect()
}

/// A JSON string, or "" for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

/// A JSON array, or no items for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn encode_base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn decode_base64(encoded: impl AsRef<[u8]>) -> Vec<u8> {
    STANDARD.decode(encoded).unwrap()
}

/// In lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
pub fn assert_has(text: &str, needles: &[&str]) {
    needles.iter().for_each(|needle| assert!(text.contains(needle), "{needle:?} is not in:\n{text}"));
}
