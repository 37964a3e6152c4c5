//! Which file holds which object, in the directories as the last scan found them.
//!
//! This comes from the files themselves, so it does not depend on which Addon happens to be reconciled first.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use becket_apply::{Result, compute};
use becket_directory::{File, Reader, State};
use becket_plan::ObjectKey;
use tokio::sync::{Mutex, MutexGuard};

use crate::files::{Files, Snapshot};

/// A read may have failed only because the file was being saved again as it was, which no later scan would show.
const RETRY_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Contents(Mutex<Index>);

#[derive(Default)]
struct Index {
    /// The scan that this is for. Files are read only when someone asks, and only if they have changed.
    snapshot: Snapshot,
    /// By the name of the Addon.
    files: HashMap<String, Indexed>,
    /// By the hash of an object's group, kind and name: the hash of its namespace, and the file.
    holders: HashMap<u64, Vec<(u64, Arc<File>)>>,
    /// When the files that are not whole are to be read again.
    retry_at: Option<Instant>,
}

struct Indexed {
    file: Arc<File>,
    /// As in `holders`.
    objects: Box<[(u64, u64)]>,
    /// The file could be read in full, so it holds nothing but `objects`.
    is_whole: bool,
    /// It is applied as it stands, but a lost `---` may hide an object in it, which must not be pruned.
    has_duplicate_key: bool,
}

impl Contents {
    /// The files that hold the object, in the order of the directories and then of the paths.
    pub async fn holders(&self, files: &Files, key: &ObjectKey) -> Result<Vec<Arc<File>>> {
        let index = self.current(files).await?;
        // A namespace in the manifest of a cluster-scoped object means nothing.
        let is_there = |(namespace, _): &&(u64, _)| key.namespace.is_empty() || *namespace == hash(&key.namespace);
        let all = index.holders.get(&name_of(key)).into_iter().flatten();
        let mut holders: Vec<_> = all.filter(is_there).map(|(_, file)| file.clone()).collect();
        holders.sort_by_key(|file| {
            (files.roots().iter().position(|root| *root == file.root), file.path.clone().into_os_string())
        });
        Ok(holders)
    }

    /// For each key, the files that cannot be read in full and mention its kind and name. For a HelmChart's input,
    /// a file does not count if it names only other namespaces, or only has a duplicate key.
    pub async fn mentions(
        &self,
        files: &Files,
        keys: Vec<ObjectKey>,
        is_input: bool,
    ) -> Result<Vec<(ObjectKey, Arc<File>)>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let may_hide = |one: &&Indexed| !one.is_whole || (one.has_duplicate_key && !is_input);
        let unread: Vec<_> =
            self.current(files).await?.files.values().filter(may_hide).map(|one| one.file.clone()).collect();
        if unread.is_empty() {
            return Ok(Vec::new());
        }
        let reader = files.reader.clone();
        compute(move || {
            let mut mentions = Vec::new();
            for file in unread {
                let words = reader.words(&file);
                let mentioned = keys.iter().filter(|key| words.mention(&key.kind, &key.name));
                let mentioned = mentioned.filter(|key| !is_input || words.allow_namespace(&key.namespace));
                mentions.extend(mentioned.map(|key| (key.clone(), file.clone())));
            }
            mentions.sort_by(|a, b| (&a.0, &a.1.path).cmp(&(&b.0, &b.1.path)));
            mentions
        })
        .await
    }

    async fn current(&self, files: &Files) -> Result<MutexGuard<'_, Index>> {
        let mut index = self.0.lock().await;
        let snapshot = files.snapshot();
        let is_retry = index.retry_at.is_some_and(|time| time <= Instant::now());
        if Arc::ptr_eq(&index.snapshot, &snapshot) && !is_retry {
            return Ok(index);
        }
        let is_known = |file: &&Arc<File>| {
            index.files.get(&file.name).is_some_and(|known| known.file == **file && (known.is_whole || !is_retry))
        };
        let changed: Vec<_> = snapshot.values().filter(|file| !is_known(file)).cloned().collect();
        let reader = files.reader.clone();
        let read = match changed.is_empty() {
            true => Vec::new(),
            false => compute(move || changed.into_iter().map(|file| read(&reader, file)).collect()).await?,
        };
        let has_failure = read.iter().any(|one| !one.is_whole);
        index.retry_at = index.retry_at.filter(|_| !is_retry).or(has_failure.then(|| Instant::now() + RETRY_PAUSE));
        index.update(snapshot, read);
        Ok(index)
    }
}

impl Index {
    fn update(&mut self, snapshot: Snapshot, read: Vec<Indexed>) {
        let replaced: HashSet<_> = read.iter().map(|new| &new.file.name).collect();
        let is_outdated =
            |name: &String, known: &mut Indexed| replaced.contains(name) || snapshot.get(name) != Some(&known.file);
        for (_, outdated) in self.files.extract_if(is_outdated) {
            for (name, _) in outdated.objects {
                let Some(holders) = self.holders.get_mut(&name) else { continue };
                holders.retain(|(_, file)| file.name != outdated.file.name);
                if holders.is_empty() {
                    self.holders.remove(&name);
                }
            }
        }
        for new in read {
            for (name, namespace) in &new.objects {
                self.holders.entry(*name).or_insert_with(|| Vec::with_capacity(1)).push((*namespace, new.file.clone()));
            }
            self.files.insert(new.file.name.clone(), new);
        }
        self.snapshot = snapshot;
    }
}

fn read(reader: &Reader, file: Arc<File>) -> Indexed {
    let mut has_duplicate_key = false;
    let (objects, is_whole) = match &file.state {
        State::Skipped | State::Disabled | State::Empty => (Vec::new(), true),
        State::Broken(_) | State::Unfinished => (Vec::new(), false),
        State::Present { checksum } => match reader.read(&file) {
            Ok(content) => {
                has_duplicate_key = content.duplicate_key.is_some();
                (content.objects, content.problems.is_empty() && content.checksum == *checksum)
            }
            Err(_) => (Vec::new(), false),
        },
    };
    let hashes =
        |key: ObjectKey| (name_of(&key), hash(if key.namespace.is_empty() { "default" } else { &key.namespace }));
    Indexed { file, objects: objects.iter().map(ObjectKey::of).map(hashes).collect(), is_whole, has_duplicate_key }
}

fn name_of(key: &ObjectKey) -> u64 {
    hash((&key.group, &key.kind, &key.name))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
