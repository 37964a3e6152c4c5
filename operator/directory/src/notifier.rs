//! Tells the caller when it is worth scanning again.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::event::{AccessKind, ModifyKind};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use crate::error::shown;
use crate::links::Interests;
use crate::open_files::OpenFiles;
use crate::rules;
use crate::scanner::Scanner;
use crate::walk::{self, Identity};

/// File notifications for all that a scanner looks at. They are a cue, not a record: some file systems send none.
pub struct Notifier {
    on_change: Arc<dyn Fn() + Send + Sync>,
    interests: Arc<Mutex<Arc<Interests>>>,
    watches: Option<Mutex<Watches>>,
}

struct Watches {
    watcher: RecommendedWatcher,
    /// A watch stays with its inode, so a directory that was replaced needs a new one.
    identities: HashMap<PathBuf, Identity>,
    has_warned: bool,
}

impl Notifier {
    /// `on_change` is called from any thread, often several times for one change, and must not block.
    pub fn new(scanner: &Scanner, on_change: impl Fn() + Send + Sync + 'static) -> Self {
        let on_change: Arc<dyn Fn() + Send + Sync> = Arc::new(on_change);
        let interests = Arc::new(Mutex::new(Arc::default()));
        let handler = {
            let (on_change, interests) = (Arc::clone(&on_change), Arc::clone(&interests));
            let open_files = Arc::clone(&scanner.open_files);
            move |event: notify::Result<Event>| {
                let interests = Arc::clone(&interests.lock());
                match event {
                    Ok(event) if event.need_rescan() => open_files.clear(),
                    Ok(event) if matters(&event, &interests) => follow_writers(&event, &open_files),
                    Ok(_) => return,
                    Err(_) => open_files.clear(),
                }
                on_change();
            }
        };
        // These leave out opening and reading, which scans do.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let watches = RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(kinds))
            .inspect_err(|error| tracing::warn!("no file notifications, so changes are found by polling: {error}"))
            .map(|watcher| Mutex::new(Watches { watcher, identities: HashMap::new(), has_warned: false }));
        Self { on_change, interests, watches: watches.ok() }
    }

    /// Follows the directories, link targets and values files of the scanner's last scan.
    pub fn watch(&self, scanner: &Scanner) {
        let Some(watches) = &self.watches else { return };
        let before = std::mem::replace(&mut *self.interests.lock(), Arc::clone(&scanner.interests));
        let added = watches.lock().follow(&scanner.interests);
        // What changed in a new place between the scan and now has sent no event.
        if added || before != scanner.interests {
            (self.on_change)();
        }
    }
}

impl Watches {
    /// Returns whether a watch was added.
    fn follow(&mut self, interests: &Interests) -> bool {
        let identity = |directory: &Path| directory.metadata().ok().map(|metadata| walk::identity(&metadata));
        let alive: HashSet<_> = self.watcher.watched_paths().into_iter().flatten().map(|watch| watch.path).collect();
        self.identities.retain(|directory, watched| {
            let current = interests.contains_key(directory) && identity(directory) == Some(*watched);
            if alive.contains(directory) && !current {
                let _already_gone = self.watcher.unwatch(directory);
            }
            alive.contains(directory) && current
        });
        let kept = self.identities.len();
        for directory in interests.keys() {
            if self.identities.contains_key(directory) {
                continue;
            }
            let Some(identity) = identity(directory) else { continue };
            match self.watcher.watch(directory, RecursiveMode::NonRecursive) {
                Ok(()) => self.identities.extend([(directory.clone(), identity)]),
                Err(error) if self.has_warned || matches!(error.kind, notify::ErrorKind::PathNotFound) => {}
                Err(error) => {
                    self.has_warned = true;
                    tracing::warn!("cannot watch {}, so its changes are found by polling: {error}", shown(directory));
                }
            }
        }
        self.identities.len() > kept
    }
}

fn matters(event: &Event, interests: &Interests) -> bool {
    // A log or a swap file that is written all the time must not keep the scanner busy.
    let is_write = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)) | EventKind::Access(_));
    let path_matters = |path: &PathBuf| {
        let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { return true };
        interests.contains_key(path)
            || interests.get(directory).is_some_and(|interest| {
                interest.entries.contains(name)
                    || (interest.searched && (!is_write || rules::stem(&name.to_string_lossy()).is_some()))
            })
    };
    event.paths.iter().any(path_matters)
}

fn follow_writers(event: &Event, open_files: &OpenFiles) {
    for path in &event.paths {
        match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => open_files.note_write(path),
            EventKind::Access(AccessKind::Close(_)) | EventKind::Modify(ModifyKind::Name(_)) | EventKind::Remove(_) => {
                open_files.forget(path);
            }
            _ => {}
        }
    }
}
