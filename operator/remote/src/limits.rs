//! What one source may cost. The manual states each of these.

use std::time::Duration;

use crate::error::Error;

pub(crate) const MAX_DOWNLOAD_BYTES: usize = 128 << 20;
pub(crate) const MAX_TREE_BYTES: u64 = 256 << 20;
/// A file of a git repository is in memory while it is unpacked.
pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;
/// Files, folders and links together.
pub(crate) const MAX_ENTRIES: usize = 50_000;
pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const LONGEST_FETCH: Duration = Duration::from_secs(600);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Counts the bytes of one fetch.
#[derive(Default)]
pub(crate) struct Downloaded(usize);

impl Downloaded {
    pub fn add(&mut self, chunk: &[u8]) -> Result<(), Error> {
        self.0 += chunk.len();
        match self.0 > MAX_DOWNLOAD_BYTES {
            true => Err(Error::refused(format!("the download is larger than {} MiB", MAX_DOWNLOAD_BYTES >> 20))),
            false => Ok(()),
        }
    }
}

pub(crate) fn too_large() -> Error {
    Error::refused(format!("its files are larger than {} MiB together", MAX_TREE_BYTES >> 20))
}

pub(crate) fn too_many_entries() -> Error {
    Error::refused(format!("it has more than {MAX_ENTRIES} files and folders"))
}

/// Waits for one answer of a server, or for the next piece of one.
pub(crate) async fn in_time<T, E: Into<Error>>(answer: impl Future<Output = Result<T, E>>) -> Result<T, Error> {
    match tokio::time::timeout(LONGEST_SILENCE, answer).await {
        Ok(answer) => answer.map_err(Into::into),
        Err(_) => Err(Error::unavailable(format!("the server sent nothing for {LONGEST_SILENCE:?}"))),
    }
}
