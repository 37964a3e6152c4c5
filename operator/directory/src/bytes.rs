//! A file's bytes: reading them within the size limit, decoding them, and their checksum.

use std::borrow::Cow;
use std::io::Read as _;
use std::path::Path;

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::trees::Trees;

pub(crate) const MAX_FILE_BYTES: usize = 64 << 20;

pub(crate) fn read_bytes(path: &Path, trees: &Trees) -> Result<Vec<u8>, Error> {
    let place = trees.locate(path).map_err(|cause| Error::new(path, cause))?;
    let unreadable = |error: std::io::Error| Error::new(path, format!("the file cannot be read: {error}"));
    let too_large = || Error::new(path, format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20));
    // Opening a pipe would wait for a writer.
    let metadata = place.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Error::new(path, "it is not a regular file"));
    }
    let size = usize::try_from(metadata.len()).ok().filter(|size| *size <= MAX_FILE_BYTES).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(size);
    let file = std::fs::File::open(place).map_err(unreadable)?;
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

pub(crate) fn decode<'a>(path: &Path, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    becket_yaml::decode_text(bytes).map_err(|error| Error::yaml(path, &error))
}

/// Nothing but white space and a byte order mark, in any encoding. A crash can also leave a file of zeros.
pub(crate) fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_whitespace() || matches!(byte, 0 | 0xEF | 0xBB | 0xBF | 0xFE | 0xFF))
}

pub(crate) fn checksum(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}
