//! What takes the place of an encrypted value where there is no key.

use data_encoding::HEXLOWER;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cipher::Sealed;

const START: &str = "encrypted-";
const DIGITS: usize = 12;

/// A string is also a valid name and label value. It comes from the ciphertext, so it changes when the value does.
pub(crate) fn stand_in(sealed: &Sealed<'_>) -> Value {
    match sealed.kind {
        "int" | "float" => 1.into(),
        "bool" => false.into(),
        _ => format!("{START}{:.DIGITS$}", HEXLOWER.encode(&Sha256::digest(&sealed.data))).into(),
    }
}

pub fn is_stand_in(text: &str) -> bool {
    text.strip_prefix(START).is_some_and(|digits| digits.len() == DIGITS && HEXLOWER.decode(digits.as_bytes()).is_ok())
}

/// The value, with something else of the same type wherever `unencrypted` shows that it was encrypted. Whatever is
/// made from these differs from what is made from the real values exactly where it depends on a secret.
pub fn with_other_secrets(value: &Value, unencrypted: &Value) -> Value {
    match value {
        _ if value == unencrypted => value.clone(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), with_other_secrets(field, &unencrypted[key]))).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| with_other_secrets(item, &unencrypted[index])).collect()
        }
        Value::Bool(is_true) => (!is_true).into(),
        Value::Number(number) => u8::from(number.as_f64() == Some(0.0)).into(),
        Value::String(_) | Value::Null => format!("{START}{:0DIGITS$}", 0).into(),
    }
}
