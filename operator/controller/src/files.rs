//! The manifests directories as last scanned, and the loop that scans them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use becket_api::names::SYSTEM_NAMESPACE;
use becket_api::{Addon, Reason};
use becket_cluster::{AdminClient, DiscoveryCache, Error, Kind, MetadataExt, Query};
use becket_directory::{Absence, Depth, Facts, File, Notifier, Reader, Scan, Scanner, Tree};
use becket_plan::{Owner, OwnerKind};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::queue::WorkQueue;
use crate::settings::Settings;

/// A write is taken to be over when no notification has come for this long.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_BURST: Duration = Duration::from_millis(700);
/// For file systems that send no notifications.
const POLL: Duration = Duration::from_secs(5);
/// A scan that began this recently answers a request for a new one.
const FRESH: Duration = Duration::from_millis(100);
const OLDEST_SHARED_SCAN: Duration = Duration::from_secs(2);

/// The files of one scan, by the name of their Addon.
pub(crate) type Snapshot = Arc<HashMap<String, Arc<File>>>;

pub(crate) struct Files {
    pub reader: Reader,
    /// `keep_scanning` takes it.
    scanner: Mutex<Option<Scanner>>,
    queue: Arc<WorkQueue>,
    discovery: Arc<DiscoveryCache>,
    node_name: String,
    resync: Duration,
    roots: Vec<PathBuf>,
    /// For `becket diff`: each of the operator's directories, with the one in `roots` that is a checkout of it.
    checkouts: OnceLock<BTreeMap<PathBuf, PathBuf>>,
    latest: Mutex<Latest>,
    /// Fetched trees that the next scan is to take.
    new_trees: Mutex<Vec<Tree>>,
    requested: Notify,
    /// When the last file notification or fetched tree came.
    noticed: Arc<Mutex<Option<Instant>>>,
    /// When the last finished scan began.
    scanned: watch::Sender<Option<Instant>>,
}

#[derive(Default)]
struct Latest {
    by_name: Snapshot,
    /// Its files have been moved to `by_name`.
    scan: Scan,
    took: Duration,
}

impl Files {
    pub fn new(settings: &Settings, queue: Arc<WorkQueue>, discovery: Arc<DiscoveryCache>) -> Self {
        let scanner = Scanner::new(settings.manifests.clone());
        Self {
            reader: scanner.reader(),
            roots: scanner.roots().to_vec(),
            scanner: Mutex::new(Some(scanner)),
            queue,
            discovery,
            node_name: settings.node_name.clone(),
            resync: settings.resync,
            checkouts: OnceLock::new(),
            latest: Mutex::default(),
            new_trees: Mutex::default(),
            requested: Notify::new(),
            noticed: Arc::default(),
            scanned: watch::Sender::new(None),
        }
    }

    /// The file of the Addon of this name.
    pub fn get(&self, name: &str) -> Option<Arc<File>> {
        self.latest.lock().by_name.get(name).cloned()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.latest.lock().by_name.clone()
    }

    /// Whether the path is in one of this instance's directories.
    pub fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| self.in_checkout(path).starts_with(root))
    }

    /// Works out which of the operator's directories these stand for, from the files that both have. Otherwise a file
    /// that a checkout has deleted would seem to be in some other directory.
    pub fn treat_as_checkout(&self, known_addons: &[(String, PathBuf)]) {
        let directories =
            known_addons.iter().filter(|(_, source)| !self.covers(source)).filter_map(|(name, source)| {
                let file = self.get(name)?;
                let within = file.path.strip_prefix(&file.root).ok().filter(|within| source.ends_with(within))?;
                Some((source.ancestors().nth(within.components().count())?.to_owned(), file.root.clone()))
            });
        let _ = self.checkouts.set(directories.collect());
    }

    fn in_checkout(&self, path: &Path) -> PathBuf {
        let mut checkouts = self.checkouts.get().into_iter().flatten();
        checkouts
            .find_map(|(original, checkout)| Some(checkout.join(path.strip_prefix(original).ok()?)))
            .unwrap_or_else(|| path.into())
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// What it means that the last scan lacks this path. `None` if it is in none of this instance's directories.
    pub fn absence(&self, path: &Path) -> Option<Absence> {
        match self.covers(path) {
            true => Some(self.latest.lock().scan.absence(&self.in_checkout(path))),
            // The file may have moved to a source that is not fetched yet.
            false => self.reader.trees().first_missing().map(|_| Absence::Unknown),
        }
    }

    pub fn unreadable_root(&self) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| self.absence(root) == Some(Absence::Unknown))
    }

    /// Has the next scan swap a fetched tree in. The result is ready once that scan has ended.
    pub fn set_tree(&self, tree: Tree) -> impl Future<Output = ()> + use<> {
        self.new_trees.lock().push(tree);
        let (noticed, mut scanned) = (Some(Instant::now()), self.scanned.subscribe());
        *self.noticed.lock() = noticed;
        self.requested.notify_one();
        async move { drop(scanned.wait_for(|began| *began >= noticed).await) }
    }

    /// Whether the scanner has no files for the tree with this top, and is not about to get them.
    pub fn has_dropped(&self, top: &Path) -> bool {
        let new_trees = self.new_trees.lock();
        !new_trees.iter().any(|tree| tree.top == top && tree.folder.is_ok()) && self.reader.trees().locate(top).is_err()
    }

    /// Returns once every change that has been notified has been scanned. As a rule that is at once. Returns false if
    /// the scan hangs.
    pub async fn catch_up(&self) -> bool {
        let (noticed, mut scanned) = (*self.noticed.lock(), self.scanned.subscribe());
        timeout(self.longest_wait(), scanned.wait_for(|began| *began >= noticed)).await.is_ok()
    }

    /// Returns once the directories have been scanned again, and every changed file's Addon is in the queue.
    pub async fn rescan(&self) {
        self.scan_since(Instant::now()).await;
    }

    /// As `rescan`, but a recent scan will do if it began after `time`. Otherwise a large directory would be scanned
    /// once for each file that leaves it. Returns false if the scan hangs.
    pub async fn rescan_after(&self, time: Instant) -> bool {
        let (now, age) = (Instant::now(), OLDEST_SHARED_SCAN.min(self.latest.lock().took * 30));
        let since = time.clamp(now.checked_sub(age).unwrap_or(now), now);
        self.catch_up().await && timeout(self.longest_wait(), self.scan_since(since)).await.is_ok()
    }

    /// A reconcile holds its permit while it waits for a scan, so a mount that hangs must not keep it waiting.
    fn longest_wait(&self) -> Duration {
        Duration::from_secs(2) + self.latest.lock().took * 3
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
pub(crate) async fn known_addons(client: &AdminClient) -> Result<Vec<(String, PathBuf)>, Error> {
    let mut known = Vec::new();
    let note =
        |addon: Addon| known.push((addon.metadata.name().into(), addon.spec().unwrap_or_default().source.into()));
    client.list_each(&Kind::of::<Addon>(), &Query::within(SYSTEM_NAMESPACE), note).await?;
    Ok(known)
}

/// Scans after each notification and each request, and polls besides. Returns only if a scan has panicked.
pub(crate) async fn keep_scanning(files: Arc<Files>, known_addons: Vec<(String, PathBuf)>) {
    let Some(mut scanner) = files.scanner.lock().take() else { return };
    scanner.resume(known_addons);
    let changed = Arc::new(Notify::new());
    let notifier = Notifier::new(&scanner, {
        let (changed, noticed) = (changed.clone(), files.noticed.clone());
        move || {
            *noticed.lock() = Some(Instant::now());
            changed.notify_one();
        }
    });
    let (mut last_full, mut cost) = (Instant::now(), Duration::ZERO);
    loop {
        notifier.watch(&scanner);
        tokio::select! {
            () = changed.notified() => {
                let _ = timeout(LONGEST_BURST, async { while timeout(QUIET, changed.notified()).await.is_ok() {} }).await;
            }
            () = files.requested.notified() => {}
            // Polling takes at most half a percent of a core.
            () = sleep(files.resync.min(POLL.max(cost * 200))) => {}
        }
        let began = Instant::now();
        let depth = if last_full.elapsed() >= files.resync { Depth::Full } else { Depth::Quick };
        let Some(returned) = scan(&files, scanner, depth).await else { return };
        scanner = returned;
        match depth {
            Depth::Full => last_full = began,
            Depth::Quick => cost = began.elapsed(),
        }
    }
}

/// Enqueues the Addon of each file that has changed. Gives the scanner back, unless it panicked.
async fn scan(files: &Files, mut scanner: Scanner, depth: Depth) -> Option<Scanner> {
    let began = Instant::now();
    files.new_trees.lock().drain(..).for_each(|tree| scanner.set_tree(tree));
    let facts = Facts { kube_version: files.discovery.last().kube_version.clone(), node_name: files.node_name.clone() };
    let (mut scan, scanner) = tokio::task::spawn_blocking(move || (scanner.scan(&facts, depth), scanner)).await.ok()?;
    let found = std::mem::take(&mut scan.files);
    let by_name: Arc<HashMap<_, _>> = Arc::new(found.iter().map(|file| (file.name.clone(), file.clone())).collect());
    let latest = Latest { by_name: by_name.clone(), scan, took: began.elapsed() };
    let before = std::mem::replace(&mut *files.latest.lock(), latest);

    let changed = found.iter().filter(|file| before.by_name.get(&file.name) != Some(file)).map(|file| &file.name);
    let gone = before.by_name.keys().filter(|name| !by_name.contains_key(*name));
    for name in gone.chain(changed) {
        files.queue.enqueue(&Owner::addon(name));
    }
    // A directory that has come or gone changes what the absence of a file means.
    if before.scan != files.latest.lock().scan {
        files.queue.enqueue_all(|owner| owner.kind == OwnerKind::Addon && !by_name.contains_key(&owner.name));
    }
    if before.scan.keys_checksum != files.latest.lock().scan.keys_checksum {
        files.queue.retry_all(|reason| matches!(reason, Some(Reason::InvalidFile | Reason::ValuesUnavailable)));
    }
    files.scanned.send_replace(Some(began));
    Some(scanner)
}
