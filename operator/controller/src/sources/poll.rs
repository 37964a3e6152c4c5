//! The polls of one source.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::redact::{LONGEST_EVENT, printable};
use becket_directory::Trees;
use becket_notify::{Notice, Topic};
use becket_remote::{Fetched, Folder, Known, Poller, Remote, Store, checksum};
use tokio::sync::RwLock;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::status::{SourceStatus, StatusEntry};
use crate::controller::Controller;

const FIRST_RETRY: Duration = Duration::from_secs(2);

pub(super) struct Source<'a> {
    controller: &'a Controller,
    remote: &'a Remote,
    poller: Poller<'a>,
    status: StatusEntry<'a>,
    swaps: &'a RwLock<()>,
    keeps_trees: bool,
    folder: Option<Folder>,
    /// The tree before that. It stays until the next poll, as a reconcile may still be reading a chart in it.
    earlier: Option<Folder>,
}

impl<'a> Source<'a> {
    pub fn new(
        controller: &'a Controller,
        remote: &'a Remote,
        status: StatusEntry<'a>,
        store: Store,
        swaps: &'a RwLock<()>,
    ) -> Self {
        let (keeps_trees, poller) = (store.is_cache(), Poller::new(remote, &controller.settings.sources, store));
        Self { controller, remote, poller, status, swaps, keeps_trees, folder: None, earlier: None }
    }

    /// Goes on with a tree from the cache, if the cluster says that these very files were accepted, under the same keys.
    pub async fn resume(&mut self, leftovers: &mut Vec<(String, Folder)>) {
        let revision = self.status.get().await.revision;
        if let Some(index) = leftovers.iter().position(|(checksum, _)| *checksum == revision.checksum)
            && self.poller.accepts(&revision).await
        {
            drop(self.swap(leftovers.swap_remove(index).1, &revision.id));
        }
    }

    /// Never returns. `decide` is called once, when the scanner may start.
    pub async fn keep_polling(mut self, decide: impl FnOnce()) {
        let (settings, mut decide) = (&self.controller.settings, Some(decide));
        if let Some(decide) = decide.take_if(|_| self.folder.is_some() && !settings.once) {
            decide();
        }
        let (mut retry, mut is_sync) = (FIRST_RETRY, false);
        loop {
            let has_succeeded = self.poll(is_sync, || decide.take().into_iter().for_each(|decide| decide())).await;
            if settings.once {
                return std::future::pending().await;
            }
            let pause = if has_succeeded { settings.poll } else { settings.poll.min(retry) };
            retry = if has_succeeded { FIRST_RETRY } else { pause.saturating_mul(2) };
            is_sync = timeout(pause, self.status.sync.changed()).await.is_ok() && self.status.sync.borrow().1;
        }
    }

    /// `decided` is called once the scanner has been told the outcome.
    async fn poll(&mut self, is_sync: bool, decided: impl FnOnce()) -> bool {
        if let Some(earlier) = self.earlier.take() {
            remove(earlier).await;
        }
        let (before, trees) = (self.status.get().await, self.controller.files.reader.trees());
        let known = Known {
            revision: Some(&before.revision).filter(|revision| !revision.id.is_empty()),
            has_files: self.folder.is_some() && !self.controller.files.has_dropped(self.remote.top()),
            is_sync,
        };
        let polled = self.poller.poll(known).await;
        self.controller.metrics.note_poll(&before.url, polled.is_ok());
        let mut status = SourceStatus { error: None, ..before.clone() };
        match &polled {
            Ok(None) => {}
            Ok(Some(Fetched { revision, .. })) if revision.id == before.revision.id => {
                status.revision = revision.clone()
            }
            Ok(Some(Fetched { revision, .. })) => {
                (status.revision, status.since) = (revision.clone(), Some(format!("{:.0}", jiff::Timestamp::now())));
            }
            Err(error) => status.error = Some(printable(&error.to_string(), LONGEST_EVENT / 2)),
        }
        // Stored first, or after a restart the cache could bring back a tree that is older than what is applied.
        let swaps = self.swaps;
        let _swapping = swaps.read().await;
        let is_stored = self.status.set(status.clone()).await;
        let swapped = match (polled, &status.error) {
            (Ok(Some(Fetched { revision, folder })), _) if is_stored => Some(self.swap(folder, &revision.id)),
            (Ok(Some(Fetched { folder, .. })), _) => {
                remove(folder).await;
                let error = Some("the new revision could not be noted in the cluster".into());
                self.status.set(SourceStatus { error, ..before }).await;
                decided();
                return false;
            }
            (_, Some(cause)) if !known.has_files => {
                drop(self.controller.files.set_tree(self.remote.tree(Err(cause.clone()), "")));
                None
            }
            _ => None,
        };
        self.announce(&before, &status).await;
        decided();
        if let Some(scanned) = swapped {
            scanned.await;
            self.requeue_changed_charts(&trees).await;
        }
        is_stored && status.error.is_none()
    }

    /// The result is ready once the new tree has been scanned.
    fn swap(&mut self, mut folder: Folder, revision: &str) -> impl Future<Output = ()> + use<> {
        let scanned = self.controller.files.set_tree(self.remote.tree(Ok(folder.files()), revision));
        folder.is_kept = self.keeps_trees;
        self.earlier = self.folder.replace(folder);
        self.earlier.iter_mut().for_each(|earlier| earlier.is_kept = false);
        scanned
    }

    async fn announce(&self, before: &SourceStatus, SourceStatus { url, revision, error, .. }: &SourceStatus) {
        let (reason, message) = match error {
            Some(cause) if before.error != *error => (Reason::SourceUnavailable, format!("{url}: {cause}")),
            None if before.error.is_some() || before.revision.id != revision.id => {
                (Reason::Fetched, format!("{url} is at {}", revision.id))
            }
            _ => return,
        };
        let (message, subject) = (printable(&message, LONGEST_EVENT), format!("Source {url}"));
        let (notifier, commit) = (&self.controller.notifier, Some(revision.id.clone()).filter(|id| !id.is_empty()));
        if before.error.is_some() {
            notifier.assume_told(&subject, &Reason::SourceUnavailable.to_string());
        }
        let topic = if error.is_some() { Topic::Failed } else { Topic::Recovered };
        notifier.tell(Notice { topic, subject, reason: reason.to_string(), message: message.clone(), commit });
        self.status.event(reason, message).await;
    }

    /// No file of a HelmChart changes when only its local chart does.
    async fn requeue_changed_charts(&self, before: &Trees) {
        let Controller { releases, files, queue, .. } = self.controller;
        let (mut charts, sides) =
            (releases.local_charts.in_use(), [before.clone(), Trees::clone(&files.reader.trees())]);
        charts.retain(|chart| chart.starts_with(self.remote.top()));
        let is_changed = move |chart: &PathBuf| {
            let [old, new] = sides.each_ref().map(|trees| checksum(&trees.locate(chart).ok()?).ok());
            old != new
        };
        let changed: Vec<_> =
            spawn_blocking(|| charts.into_iter().filter(is_changed).collect()).await.unwrap_or_default();
        let users: HashSet<_> = changed.iter().flat_map(|chart| releases.local_charts.take_users(chart)).collect();
        queue.enqueue_all(|owner| users.contains(owner));
    }
}

/// Dropping a folder deletes its files, which takes too long for the runtime's own threads.
pub(super) async fn remove(folders: impl Send + 'static) {
    let _ = spawn_blocking(move || drop(folders)).await;
}
