//! Archives by digest: on disk, or failing that in a little memory.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write as _};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::archive::{Archive, MAX_ARCHIVE_BYTES, parse_digest};

const MAX_MEMORY_BYTES: usize = 8 << 20;
const PARTIAL_PREFIX: &str = ".becket-partial-";
/// An older partial file is from a process that was killed.
const PARTIAL_LIFE: Duration = Duration::from_secs(600);

pub(crate) struct Cache {
    disk: Option<Arc<Disk>>,
    /// Least recently used first.
    memory: Mutex<VecDeque<Archive>>,
    warning: Once,
}

struct Disk {
    directory: PathBuf,
    max_bytes: u64,
    writing: Mutex<()>,
}

impl Cache {
    pub fn new(directory: Option<PathBuf>, max_bytes: u64) -> Self {
        let disk = directory.map(|directory| Arc::new(Disk { directory, max_bytes, writing: Mutex::default() }));
        Self { disk, memory: Mutex::default(), warning: Once::new() }
    }

    pub async fn get(&self, digest: &str) -> Option<Archive> {
        let digest = parse_digest(digest)?;
        let in_memory = self.memory.lock().iter().find(|archive| archive.digest == digest).cloned();
        if let Some(archive) = in_memory {
            self.keep_in_memory(&archive);
            return Some(archive);
        }
        let disk = self.disk.clone()?;
        spawn_blocking(move || disk.read(&digest)).await.ok()?
    }

    pub async fn put(&self, archive: &Archive) {
        if let Some(disk) = self.disk.clone().filter(|disk| archive.bytes.len() as u64 <= disk.max_bytes) {
            let (copy, directory) = (archive.clone(), disk.directory.clone());
            match spawn_blocking(move || disk.write(&copy)).await.unwrap_or_else(|error| Err(error.into())) {
                Ok(()) => return,
                Err(error) => self.warning.call_once(|| {
                    tracing::warn!("cannot write to the chart cache {}: {error}", directory.display());
                }),
            }
        }
        self.keep_in_memory(archive);
    }

    /// The newest always stays, as others may be waiting for it.
    fn keep_in_memory(&self, archive: &Archive) {
        let mut memory = self.memory.lock();
        memory.retain(|kept| kept.digest != archive.digest);
        let mut total: usize = memory.iter().chain([archive]).map(|kept| kept.bytes.len()).sum();
        while total > MAX_MEMORY_BYTES
            && let Some(oldest) = memory.pop_front()
        {
            total -= oldest.bytes.len();
        }
        memory.push_back(archive.clone());
    }
}

impl Disk {
    fn path(&self, digest: &str) -> PathBuf {
        self.directory.join(format!("{digest}.tgz"))
    }

    /// A corrupt entry is a miss, and the download that follows replaces it.
    fn read(&self, digest: &str) -> Option<Archive> {
        let path = self.path(digest);
        path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_ARCHIVE_BYTES as u64)?;
        let archive = Some(Archive::new(fs::read(&path).ok()?)).filter(|archive| archive.digest == digest)?;
        let _read_only = mark_used(&path);
        Some(archive)
    }

    fn write(&self, archive: &Archive) -> io::Result<()> {
        let _writing = self.writing.lock();
        // Private charts may hold secrets.
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        let path = self.path(&archive.digest);
        self.shrink_to(self.max_bytes.saturating_sub(archive.bytes.len() as u64), &path)?;
        let mut partial = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&self.directory)?;
        partial.write_all(&archive.bytes)?;
        partial.persist(&path)?;
        mark_used(&path)
    }

    /// Removes the least recently used archives, not counting the one to be `replaced`. Others' files are left alone.
    fn shrink_to(&self, max_bytes: u64, replaced: &Path) -> io::Result<()> {
        let mut archives = Vec::new();
        for entry in fs::read_dir(&self.directory)?.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let (name, used) = (entry.file_name().to_string_lossy().into_owned(), metadata.modified()?);
            if name.strip_suffix(".tgz").and_then(parse_digest).is_some() && entry.path() != replaced {
                archives.push((used, metadata.len(), entry.path()));
            } else if name.starts_with(PARTIAL_PREFIX) && used.elapsed().is_ok_and(|age| age > PARTIAL_LIFE) {
                let _already_gone = fs::remove_file(entry.path());
            }
        }
        archives.sort_unstable();
        let mut total: u64 = 0;
        for (_, size, path) in archives.into_iter().rev() {
            total = total.saturating_add(size);
            if total > max_bytes {
                let _already_gone = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn mark_used(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}
