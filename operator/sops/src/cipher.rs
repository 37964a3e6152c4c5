//! One encrypted value: `ENC[AES256_GCM,data:...,iv:...,tag:...,type:...]`.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{AesGcm, KeyInit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_yaml::{FromYaml, Scalar};
use serde_json::Value;

use crate::ciphertext::PREFIX;

pub(crate) type DataKey = [u8; 32];

/// The nonce of SOPS has 32 bytes, not the usual 12.
pub(crate) struct Cipher(AesGcm<Aes256, U32>);

pub(crate) struct Sealed<'a> {
    /// With the tag at its end.
    pub data: Vec<u8>,
    nonce: [u8; 32],
    pub kind: &'a str,
}

impl<'a> Sealed<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix(PREFIX)?.strip_suffix(']')?.split(',');
        let mut decoded = |name: &str| BASE64_STANDARD.decode(parts.next()?.strip_prefix(name)?).ok();
        let (data, nonce, tag) = (decoded("data:")?, decoded("iv:")?, decoded("tag:")?);
        let kind = parts.next()?.strip_prefix("type:").filter(|_| parts.next().is_none())?;
        Some(Self { data: [data, tag].concat(), nonce: nonce.try_into().ok()?, kind })
    }

    /// A comment inside a list is written as an item of that list.
    pub fn is_comment(&self) -> bool {
        self.kind == "comment"
    }
}

impl Cipher {
    pub fn new(key: &DataKey) -> Self {
        Self(AesGcm::new(key.into()))
    }

    /// `place` is what the value was bound to when it was encrypted. The error completes "the field ...".
    pub fn open(&self, sealed: &Sealed<'_>, place: &str) -> Result<Value, &'static str> {
        let payload = Payload { msg: &sealed.data, aad: place.as_bytes() };
        let bytes = self.0.decrypt(&sealed.nonce.into(), payload);
        let bytes = bytes.map_err(|_| "was changed or moved without `sops edit`")?;
        let text = String::from_utf8(bytes).map_err(|_| "is not UTF-8 text; encode it in base64")?;
        let value = match sealed.kind {
            "str" | "bytes" | "time" | "comment" => Some(text.into()),
            "int" => text.parse::<i64>().ok().map(Value::from),
            "float" => {
                text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float).map(Value::scalar)
            }
            "bool" => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
            _ => None,
        };
        value.ok_or("is not of the type that it names, or is a number that JSON lacks")
    }
}
