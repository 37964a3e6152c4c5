//! The manifests directories as last scanned, and the loop that scans them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use becket_api::names::SYSTEM_NAMESPACE;
use becket_cluster::{Client, Error, Query};
use becket_directory::{Absence, Depth, Facts, File, Notifier, Reader, Scan, Scanner};
use becket_plan::json::text;
use becket_plan::{Owner, OwnerKind};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::context::{Context, owner_kind};

/// A write is taken to be over when no notification has come for this long.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_BURST: Duration = Duration::from_millis(700);
/// For file systems that send no notifications.
const POLL: Duration = Duration::from_secs(5);
/// A scan that began this recently answers a request for a new one.
const FRESH: Duration = Duration::from_millis(100);
const OLDEST_SHARED_SCAN: Duration = Duration::from_secs(2);

pub(crate) struct Files {
    pub reader: Reader,
    roots: Vec<PathBuf>,
    latest: Mutex<Latest>,
    requested: Notify,
    /// When the last file notification came.
    noticed: Arc<Mutex<Option<Instant>>>,
    /// When the last finished scan began.
    scanned: watch::Sender<Option<Instant>>,
}

#[derive(Default)]
struct Latest {
    by_name: Arc<HashMap<String, Arc<File>>>,
    /// With no files.
    scan: Scan,
    took: Duration,
}

impl Files {
    pub fn new(scanner: &Scanner) -> Self {
        Self {
            reader: scanner.reader(),
            roots: scanner.roots().to_vec(),
            latest: Mutex::default(),
            requested: Notify::new(),
            noticed: Arc::default(),
            scanned: watch::Sender::new(None),
        }
    }

    /// The file of the Addon of this name.
    pub fn get(&self, name: &str) -> Option<Arc<File>> {
        self.latest.lock().by_name.get(name).cloned()
    }

    /// Whether the path is in one of this instance's directories.
    pub fn covers(&self, path: &Path) -> bool {
        self.root_of(path).is_some()
    }

    pub fn root_of(&self, path: &Path) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| path.starts_with(root))
    }

    /// What it means that the last scan lacks this path. `None` if it is in none of this instance's directories.
    pub fn absence(&self, path: &Path) -> Option<Absence> {
        self.covers(path).then(|| self.latest.lock().scan.absence(path))
    }

    pub fn unreadable_root(&self) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| self.absence(root) == Some(Absence::Unknown))
    }

    /// Returns once every change that has been notified has been scanned. As a rule that is at once.
    pub async fn catch_up(&self) {
        let noticed = *self.noticed.lock();
        let _ = self.scanned.subscribe().wait_for(|began| *began >= noticed).await;
    }

    /// Returns once the directories have been looked at again, and every changed file's Addon has been told.
    pub async fn rescan(&self) {
        self.scan_since(Instant::now()).await;
    }

    /// As `rescan`, but a recent scan will do if it began after `time`. Otherwise a large directory would be scanned
    /// once for each file that leaves it.
    pub async fn rescan_after(&self, time: Instant) {
        let (now, age) = (Instant::now(), OLDEST_SHARED_SCAN.min(self.latest.lock().took * 30));
        self.catch_up().await;
        self.scan_since(time.clamp(now.checked_sub(age).unwrap_or(now), now)).await;
    }

    async fn scan_since(&self, time: Instant) {
        let is_fresh = |began: &Option<Instant>| began.is_some_and(|began| began + FRESH >= time);
        if !self.roots.is_empty() && !is_fresh(&self.scanned.borrow()) {
            self.requested.notify_one();
            let _ = self.scanned.subscribe().wait_for(is_fresh).await;
        }
    }
}

/// The name and source of each Addon, so that a file keeps the name that it had.
pub(crate) async fn known_addons(client: &Client) -> Result<Vec<(String, PathBuf)>, Error> {
    let mut known = Vec::new();
    let remember =
        |addon: Value| known.push((text(&addon, "/metadata/name").into(), text(&addon, "/spec/source").into()));
    let addons = owner_kind(OwnerKind::Addon).within(SYSTEM_NAMESPACE)?;
    client.list_each(&addons, &Query::default().whole(), remember).await?;
    Ok(known)
}

pub(crate) async fn keep_scanning(context: Arc<Context>, mut scanner: Scanner) {
    let changed = Arc::new(Notify::new());
    let notifier = Notifier::new(&scanner, {
        let (changed, noticed) = (changed.clone(), context.files.noticed.clone());
        move || {
            *noticed.lock() = Some(Instant::now());
            changed.notify_one();
        }
    });
    let resync = context.settings.resync;
    let (mut last_full, mut cost) = (Instant::now(), Duration::ZERO);
    loop {
        notifier.watch(&scanner);
        tokio::select! {
            () = changed.notified() => {
                let _ = timeout(LONGEST_BURST, async { while timeout(QUIET, changed.notified()).await.is_ok() {} }).await;
            }
            () = context.files.requested.notified() => {}
            // Polling takes at most half a percent of a core.
            () = sleep(resync.min(POLL.max(cost * 200))) => {}
        }
        let began = Instant::now();
        let depth = if last_full.elapsed() >= resync { Depth::Full } else { Depth::Quick };
        let Some(returned) = scan(&context, scanner, depth).await else { return };
        scanner = returned;
        match depth {
            Depth::Full => last_full = began,
            Depth::Quick => cost = began.elapsed(),
        }
    }
}

/// Gives the scanner back, unless it panicked.
async fn scan(context: &Context, mut scanner: Scanner, depth: Depth) -> Option<Scanner> {
    let began = Instant::now();
    let facts = Facts {
        kube_version: context.catalogue.last().kube_version.clone(),
        node_name: context.settings.node_name.clone(),
    };
    let (mut scan, scanner) = tokio::task::spawn_blocking(move || (scanner.scan(&facts, depth), scanner)).await.ok()?;
    let files = std::mem::take(&mut scan.files);
    let by_name: Arc<HashMap<_, _>> = Arc::new(files.iter().map(|file| (file.name.clone(), file.clone())).collect());
    let latest = Latest { by_name: by_name.clone(), scan, took: began.elapsed() };
    let before = std::mem::replace(&mut *context.files.latest.lock(), latest);

    let changed = files.iter().filter(|file| before.by_name.get(&file.name) != Some(file)).map(|file| &file.name);
    let gone = before.by_name.keys().filter(|name| !by_name.contains_key(*name));
    for name in gone.chain(changed) {
        context.registry.announce(&Owner::addon(name));
    }
    if before.scan != context.files.latest.lock().scan {
        context.registry.announce_all(|owner| owner.kind == OwnerKind::Addon && !by_name.contains_key(&owner.name));
    }
    context.files.scanned.send_replace(Some(began));
    Some(scanner)
}
