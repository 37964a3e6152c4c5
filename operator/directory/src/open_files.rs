//! The files that a program has written to and not yet closed. What they hold may parse and still be only a part.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

/// A program may never close its file, so one that has not written for this long is taken to be done.
const LONGEST_STALL: Duration = Duration::from_secs(60);

/// By real path. The notifier fills it, so it stays empty on a file system that sends no notifications.
#[derive(Default)]
pub(crate) struct OpenFiles(Mutex<HashSet<PathBuf>>);

impl OpenFiles {
    fn paths(&self) -> MutexGuard<'_, HashSet<PathBuf>> {
        self.0.lock()
    }

    pub fn note_write(&self, real: &Path) {
        self.paths().insert(real.to_owned());
    }

    pub fn forget(&self, real: &Path) {
        self.paths().remove(real);
    }

    pub fn clear(&self) {
        self.paths().clear();
    }

    /// Setting a file's time is reported as a write with no close, but only a real write leaves both times equal.
    pub fn forget_stalled(&self) {
        self.paths().retain(|path| {
            path.metadata().is_ok_and(|file| {
                let age = file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
                (file.mtime(), file.mtime_nsec()) == (file.ctime(), file.ctime_nsec()) && age < LONGEST_STALL
            })
        });
    }

    /// What `read` gives, unless the file was open before or after it.
    pub fn read_if_closed<T>(&self, real: &Path, read: impl FnOnce() -> T) -> Option<T> {
        (!self.is_open(real)).then(read).filter(|_| !self.is_open(real))
    }

    pub fn is_open(&self, real: &Path) -> bool {
        self.paths().contains(real)
    }
}
