//! Archives by digest: on disk, or failing that in a little memory.
//!
//! With each archive go the access keys of the requests that downloaded it. On disk they are the lines of
//! `DIGEST.access`, beside `DIGEST.tgz`. An archive may lack that file, and then has no keys.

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
use crate::memory;

const MAX_MEMORY_BYTES: usize = 8 << 20;
/// For one archive. The oldest key goes first, which costs its owner one download.
const MAX_ACCESS_KEYS: usize = 4096;
const ACCESS_EXTENSION: &str = "access";
const PARTIAL_PREFIX: &str = ".becket-partial-";
/// An older partial file is from a process that was killed.
const PARTIAL_LIFE: Duration = Duration::from_secs(600);

pub(crate) struct Cache {
    disk: Option<Arc<Disk>>,
    /// Least recently used first.
    memory: Mutex<VecDeque<(Archive, AccessKeys)>>,
    warning: Once,
}

/// Oldest first.
#[derive(Default)]
struct AccessKeys(Vec<String>);

impl AccessKeys {
    fn has(&self, key: &str) -> bool {
        self.0.iter().any(|known| known == key)
    }

    fn add(&mut self, key: &str) {
        self.0.retain(|known| known != key);
        self.0.push(key.to_owned());
        self.0.drain(..self.0.len().saturating_sub(MAX_ACCESS_KEYS));
    }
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

    /// Whoever downloaded it.
    pub async fn get(&self, digest: &str) -> Option<Archive> {
        self.find(digest, None).await
    }

    /// Only if it was put with this key.
    pub async fn get_for(&self, digest: &str, access_key: &str) -> Option<Archive> {
        self.find(digest, Some(access_key.to_owned())).await
    }

    async fn find(&self, digest: &str, access_key: Option<String>) -> Option<Archive> {
        let digest = parse_digest(digest)?;
        let in_memory = self.memory.lock().iter().find_map(|(archive, keys)| {
            (archive.digest == digest && access_key.as_ref().is_none_or(|key| keys.has(key))).then(|| archive.clone())
        });
        if let Some(archive) = in_memory {
            self.keep_in_memory(&archive, None);
            return Some(archive);
        }
        let disk = self.disk.clone()?;
        memory::reserve(usize::try_from(disk.path(&digest).metadata().ok()?.len()).ok()?).ok()?;
        let read =
            move || access_key.is_none_or(|key| disk.access_keys(&digest).has(&key)).then(|| disk.read(&digest))?;
        spawn_blocking(read).await.ok()?
    }

    pub async fn put(&self, archive: &Archive, access_key: &str) {
        if let Some(disk) = self.disk.clone().filter(|disk| archive.bytes.len() as u64 <= disk.max_bytes) {
            let (copy, key, directory) = (archive.clone(), access_key.to_owned(), disk.directory.clone());
            match spawn_blocking(move || disk.write(&copy, &key)).await.unwrap_or_else(|error| Err(error.into())) {
                Ok(()) => return,
                Err(error) => self.warning.call_once(|| {
                    tracing::warn!("cannot write to the chart cache {}: {error}", directory.display());
                }),
            }
        }
        self.keep_in_memory(archive, Some(access_key));
    }

    /// The newest always stays, as others may be waiting for it.
    fn keep_in_memory(&self, archive: &Archive, access_key: Option<&str>) {
        let mut memory = self.memory.lock();
        let earlier = memory.iter().position(|(kept, _)| kept.digest == archive.digest);
        let mut keys = earlier.and_then(|index| memory.remove(index)).map(|(_, keys)| keys).unwrap_or_default();
        access_key.into_iter().for_each(|key| keys.add(key));
        let mut total = archive.bytes.len() + memory.iter().map(|(kept, _)| kept.bytes.len()).sum::<usize>();
        while total > MAX_MEMORY_BYTES
            && let Some((oldest, _)) = memory.pop_front()
        {
            total -= oldest.bytes.len();
        }
        memory.push_back((archive.clone(), keys));
    }
}

impl Disk {
    fn path(&self, digest: &str) -> PathBuf {
        self.directory.join(format!("{digest}.tgz"))
    }

    fn access_keys(&self, digest: &str) -> AccessKeys {
        let text = fs::read_to_string(self.path(digest).with_extension(ACCESS_EXTENSION)).unwrap_or_default();
        AccessKeys(text.lines().map(str::to_owned).collect())
    }

    /// A corrupt entry is a miss, and the download that follows replaces it.
    fn read(&self, digest: &str) -> Option<Archive> {
        let path = self.path(digest);
        path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_ARCHIVE_BYTES as u64)?;
        let archive = Some(Archive::new(fs::read(&path).ok()?)).filter(|archive| archive.digest == digest)?;
        let _read_only = mark_used(&path);
        Some(archive)
    }

    fn write(&self, archive: &Archive, access_key: &str) -> io::Result<()> {
        let _writing = self.writing.lock();
        // Private charts may hold secrets.
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        let path = self.path(&archive.digest);
        self.shrink_to(self.max_bytes.saturating_sub(archive.bytes.len() as u64), &path)?;
        self.replace(&path, &archive.bytes)?;
        let mut keys = self.access_keys(&archive.digest);
        keys.add(access_key);
        self.replace(&path.with_extension(ACCESS_EXTENSION), keys.0.join("\n").as_bytes())?;
        mark_used(&path)
    }

    fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut partial = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&self.directory)?;
        partial.write_all(content)?;
        partial.persist(path)?;
        Ok(())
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
                let _already_gone = fs::remove_file(path.with_extension(ACCESS_EXTENSION));
                let _already_gone = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn mark_used(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}
