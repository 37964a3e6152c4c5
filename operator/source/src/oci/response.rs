//! Reads the JSON that a registry or its token server answers with.

use serde::de::DeserializeOwned;
use url::Url;

use crate::error::Error;

pub(super) const MAX_JSON_BYTES: usize = 4 << 20;

/// The parser's own message is left out, as it may quote a token.
pub(super) fn json<T: DeserializeOwned>(url: &Url, bytes: &[u8], expected: &str) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|_| Error::at(url, format!("the answer is not {expected}")))
}
