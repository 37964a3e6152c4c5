//! What the controller holds. No method here waits for a receiver, apart from `finish`.

use std::sync::Arc;
use std::time::Duration;

use becket_source::Http;
use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::deliver::Delivery;
use crate::folding::Folding;
use crate::notice::{Notice, SiteStatus};
use crate::receiver::{Receiver, Service};

/// How many notices may wait for one receiver. Beyond that, the oldest are dropped.
const QUEUE_LENGTH: usize = 128;
const LONGEST_FINISH: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub receivers: Vec<Receiver>,
    pub site: String,
    pub heartbeat_period: Duration,
}

pub struct Notifier {
    settings: Settings,
    folding: Mutex<Folding>,
    /// Set from `start` until `finish`.
    channels: Mutex<Option<(broadcast::Sender<Notice>, watch::Sender<SiteStatus>)>>,
}

impl Notifier {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), folding: Mutex::default(), channels: Mutex::default() }
    }

    pub fn is_on(&self) -> bool {
        self.channels.lock().is_some()
    }

    /// Starts a task for each receiver. Dropping the result ends them.
    pub fn start(&self, note_lost: impl Fn() + Send + Sync + 'static) -> JoinSet<()> {
        let (Settings { receivers, site, heartbeat_period }, mut tasks) = (&self.settings, JoinSet::new());
        let (notices, statuses) = (broadcast::Sender::new(QUEUE_LENGTH), watch::Sender::default());
        let note_lost = Arc::new(note_lost);
        for receiver in receivers {
            let (site, note_lost) = (site.clone(), note_lost.clone());
            let delivery = Delivery { receiver: receiver.clone(), site, http: Http::default(), note_lost };
            match receiver.service {
                Service::Webhook | Service::Slack | Service::Ntfy => {
                    tasks.spawn(delivery.send_notices(notices.subscribe()))
                }
                Service::GitHub | Service::GitLab => tasks.spawn(delivery.send_commit_statuses(statuses.subscribe())),
                Service::Heartbeat => tasks.spawn(delivery.send_heartbeats(statuses.subscribe(), *heartbeat_period)),
            };
        }
        *self.channels.lock() = (!receivers.is_empty()).then_some((notices, statuses));
        tasks
    }

    /// Gives the receivers a moment to take what is left.
    pub async fn finish(&self, mut tasks: JoinSet<()>) {
        *self.channels.lock() = None;
        let _ = timeout(LONGEST_FINISH, async { while tasks.join_next().await.is_some() {} }).await;
    }

    /// Sends the notice, unless it only repeats an earlier one.
    pub fn tell(&self, notice: Notice) {
        if let Some((notices, _)) = &*self.channels.lock() {
            // Sending fails only if no receiver takes notices.
            self.folding.lock().admit(notice, Instant::now()).into_iter().for_each(|one| drop(notices.send(one)));
        }
    }

    /// Call this often. It also sends the notices that were postponed.
    pub fn set_site(&self, status: SiteStatus) {
        if let Some((notices, statuses)) = &*self.channels.lock() {
            self.folding.lock().take_due(Instant::now()).into_iter().for_each(|one| drop(notices.send(one)));
            statuses.send_replace(status);
        }
    }

    /// Takes this failure as sent, unless this process has had news of the subject.
    pub fn assume_told(&self, subject: &str, reason: &str) {
        if self.is_on() {
            self.folding.lock().assume_told(subject, reason);
        }
    }

    pub fn is_failing(&self, subject: &str) -> bool {
        self.folding.lock().is_failing(subject)
    }

    /// For a subject that is gone.
    pub fn forget(&self, subject: &str) {
        self.folding.lock().forget(subject);
    }
}
