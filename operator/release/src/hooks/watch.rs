//! Following a hook's Job or Pod in the background.
//!
//! An object that is removed the moment it ends must be judged by its last state, which only a watch shows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use becket_apply::Context;
use becket_cluster::{AdminClient, Kind, MetadataExt, Query, watch};
use becket_plan::ObjectKey;
use becket_plan::json::{holding, text};
use futures::StreamExt;
use kube::core::DynamicObject;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

/// How long the hook's creation waits for the watch's first list. Without that list, only a hook that vanishes at once
/// can be misjudged, and then as failed.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a reconcile reads the hook while its watch fails.
pub(super) const REPORT_PAUSE: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// How a Job or Pod ended. The error completes a sentence that starts with its name.
pub(crate) type Ending = Result<(), String>;

/// The watch on the one hook of a release that is running, if any is.
#[derive(Default)]
pub(crate) struct HookWatch {
    task: Option<(Arc<Shared>, AbortOnDropHandle<()>)>,
    /// This reconcile has ended in a wait for the hook.
    pub is_awaited: bool,
}

#[derive(Default)]
struct Shared {
    seen: Mutex<Seen>,
    listed: Notify,
}

#[derive(Default)]
struct Seen {
    /// The hook's UID. It is unknown until the hook has been created.
    uid: Option<String>,
    /// By UID, as events may come before the hook's UID is known.
    endings: HashMap<String, Ending>,
    /// Why the watch has last failed, until a reconcile has reported that.
    error: Option<String>,
}

impl HookWatch {
    /// Watches the object of this name. With `generateName` there is none yet, so it watches the whole namespace.
    pub async fn start(&mut self, cx: &Context<'_>, kind: &Kind, key: &ObjectKey, uid: Option<&str>) {
        let shared = Arc::new(Shared::default());
        shared.seen.lock().uid = uid.map(String::from);
        let query =
            Query { name: Some(key.name.clone()).filter(|name| !name.is_empty()), ..Query::within(&key.namespace) };
        let task = tokio::spawn(follow(cx.admin.clone(), kind.clone(), query, shared.clone(), cx.tracker.waker()));
        self.task = Some((shared.clone(), AbortOnDropHandle::new(task)));
        if uid.is_none() {
            let _ = timeout(LIST_TIMEOUT, shared.listed.notified()).await;
        }
    }

    /// Says which object is the hook. Its end triggers a reconcile.
    pub fn follow(&self, uid: &str) {
        self.task.iter().for_each(|(shared, _)| shared.seen.lock().uid = Some(uid.into()));
    }

    /// Takes the hook as a reconcile has read it, which may be ahead of the watch.
    pub fn note(&self, object: &DynamicObject) {
        if let Some((shared, _)) = &self.task {
            shared.seen.lock().note(object, false);
        }
    }

    pub fn uid(&self) -> Option<String> {
        self.task.as_ref()?.0.seen.lock().uid.clone()
    }

    /// How the hook ended, if it has.
    pub fn ending(&self) -> Option<Ending> {
        let seen = self.task.as_ref()?.0.seen.lock();
        seen.endings.get(seen.uid.as_ref()?).cloned()
    }

    pub fn take_error(&self) -> Option<String> {
        self.task.as_ref()?.0.seen.lock().error.take()
    }

    pub fn stop(&mut self) {
        self.task = None;
    }
}

impl Seen {
    /// Returns whether this is the first news of the hook's end.
    fn note(&mut self, object: &DynamicObject, is_deleted: bool) -> bool {
        let ending = ending(&object.data["status"]).or_else(|| is_deleted.then(vanished));
        ending.is_some_and(|ending| self.note_ending(object.metadata.uid(), ending))
    }

    fn note_ending(&mut self, uid: &str, ending: Ending) -> bool {
        let is_news = self.uid.as_ref().is_none_or(|own| own == uid) && !self.endings.contains_key(uid);
        if is_news {
            self.endings.insert(uid.into(), ending);
        }
        is_news && self.uid.is_some()
    }
}

async fn follow(client: AdminClient, kind: Kind, query: Query, shared: Arc<Shared>, wake: Box<dyn Fn() + Send + Sync>) {
    let mut reported_at = None;
    loop {
        let mut events = watch::<DynamicObject>(&client, &kind, &query);
        // The hook's UID, if it existed when the list began and the list has not shown it yet.
        let mut unlisted = None;
        while let Some(event) = events.next().await {
            let mut seen = shared.seen.lock();
            let event = match event {
                Ok(event) => event,
                Err(error) => {
                    seen.error = Some(error.to_string());
                    // Reconciles then look again by themselves, for as long as errors keep coming.
                    if reported_at.is_none_or(|time: Instant| time.elapsed() > REPORT_PAUSE) {
                        reported_at = Some(Instant::now());
                        wake();
                    }
                    break;
                }
            };
            let has_ended = match event {
                Event::Init => {
                    unlisted = seen.uid.clone();
                    false
                }
                Event::InitApply(object) | Event::Apply(object) => {
                    unlisted.take_if(|uid| uid == object.metadata.uid());
                    seen.note(&object, false)
                }
                Event::InitDone => {
                    shared.listed.notify_one();
                    unlisted.take().is_some_and(|uid| seen.note_ending(&uid, vanished()))
                }
                Event::Delete(object) => seen.note(&object, true),
            };
            if has_ended {
                wake();
            }
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// How a Job or Pod with this status ended, if it has.
pub(crate) fn ending(status: &Value) -> Option<Ending> {
    let failed = |source: &Value| {
        let words = ["failed", text(source, "/reason"), text(source, "/message")];
        Err(words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(": "))
    };
    match text(status, "/phase") {
        "Succeeded" => Some(Ok(())),
        "Failed" => Some(failed(status)),
        _ => holding(status, "Complete").map(|_| Ok(())).or_else(|| holding(status, "Failed").map(failed)),
    }
}

fn vanished() -> Ending {
    Err("was deleted before it finished".into())
}
