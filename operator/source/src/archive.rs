use std::fmt;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use crate::error::Error;

/// Helm's limit on an unpacked chart.
pub(crate) const MAX_ARCHIVE_BYTES: usize = 100 << 20;

/// A packed chart.
#[derive(Clone, PartialEq, Eq)]
pub struct Archive {
    pub bytes: Arc<[u8]>,
    /// The SHA-256 of `bytes`, in hex.
    pub digest: String,
}

impl Archive {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        Self { digest: sha256(&bytes), bytes: bytes.into() }
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive({} bytes, sha256:{})", self.bytes.len(), self.digest)
    }
}

/// Decodes a HelmChart's `chartContent`, which may be broken into lines.
pub fn from_content(base64: &str) -> Result<Archive, Error> {
    match decode_base64(base64) {
        Some(bytes) if bytes.is_empty() => Err(Error::invalid("chartContent is empty")),
        Some(bytes) => Ok(Archive::new(bytes)),
        None => Err(Error::invalid("chartContent is not base64")),
    }
}

pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let joined: String = text.split_ascii_whitespace().collect();
    STANDARD_NO_PAD.decode(joined.trim_end_matches('=')).ok()
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}

/// The lower-case hex of a SHA-256, which may be written with `sha256:` before it.
pub(crate) fn parse_digest(text: &str) -> Option<String> {
    let hex = text.strip_prefix("sha256:").unwrap_or(text);
    (hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| hex.to_ascii_lowercase())
}
