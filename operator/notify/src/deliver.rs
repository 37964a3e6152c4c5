//! The task of one receiver.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use becket_source::{Http, Request};
use http::StatusCode;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};
use tokio::time::{sleep, timeout};

use crate::formats::{Post, for_commit, for_notice};
use crate::notice::{Notice, SiteState, SiteStatus};
use crate::receiver::{Receiver, Service};

const LONGEST_REQUEST: Duration = Duration::from_secs(10);
const RETRIES: [Duration; 4] =
    [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(15), Duration::from_secs(60)];
/// Slack takes about one message a second.
const SLACK_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Delivery {
    pub receiver: Receiver,
    pub site: String,
    pub http: Http,
    pub note_lost: Arc<dyn Fn() + Send + Sync>,
}

struct Failure {
    cause: String,
    /// How long the server asks to be left alone. `None` if trying again would not help.
    retry_after: Option<Duration>,
}

impl Delivery {
    /// Ends once the queue is closed and empty.
    pub async fn send_notices(self, mut notices: broadcast::Receiver<Notice>) {
        loop {
            match notices.recv().await {
                Ok(notice) => drop(self.post(&for_notice(&self.receiver, &self.site, &notice)).await),
                Err(RecvError::Lagged(count)) => {
                    tracing::warn!("{count} notifications are dropped, as {:?} is too slow", self.receiver);
                    (0..count).for_each(|_| (self.note_lost)());
                }
                Err(RecvError::Closed) => return,
            }
            if self.receiver.service == Service::Slack {
                sleep(SLACK_PAUSE).await;
            }
        }
    }

    /// Sets the status of each commit that the site runs, whenever that changes.
    pub async fn send_commit_statuses(self, mut statuses: watch::Receiver<SiteStatus>) {
        let mut sent = HashMap::<String, SiteState>::new();
        while statuses.changed().await.is_ok() {
            let status = statuses.borrow_and_update().clone();
            sent.retain(|commit, _| status.commits.contains(commit));
            for commit in &status.commits {
                let is_pending = matches!(status.state, SiteState::Progressing | SiteState::Paused);
                // A repair is no reason to take a verdict back.
                let is_news = sent.get(commit).is_none_or(|last| *last != status.state && !is_pending);
                if is_news && self.post(&for_commit(&self.receiver, &self.site, commit, &status)).await {
                    sent.insert(commit.clone(), status.state);
                }
            }
        }
    }

    /// Calls the URL once in each period in which all is well.
    pub async fn send_heartbeats(self, mut statuses: watch::Receiver<SiteStatus>, period: Duration) {
        let is_well = |status: &SiteStatus| {
            matches!(status.state, SiteState::Ready | SiteState::Paused) && !status.has_failing_source
        };
        let mut was_failing = false;
        // Only a new status counts, so a process that hangs sends none.
        while statuses.changed().await.is_ok() {
            if is_well(&statuses.borrow_and_update()) {
                let failure = self.attempt(None).await.err();
                if let Some(Failure { cause, .. }) = failure.as_ref().filter(|_| !was_failing) {
                    tracing::warn!("cannot call {:?}: {cause}", self.receiver);
                }
                was_failing = failure.is_some();
                let until_closed = async { while statuses.changed().await.is_ok() {} };
                let _ = timeout(period, until_closed).await;
            }
        }
    }

    /// Returns false if the receiver is down, so that a later try may help.
    async fn post(&self, post: &Post) -> bool {
        let mut pauses = RETRIES.into_iter();
        loop {
            let Err(Failure { cause, retry_after }) = self.attempt(Some(post)).await else { return true };
            let Some((asked, pause)) = retry_after.zip(pauses.next()) else {
                tracing::warn!("cannot notify {:?}: {cause}", self.receiver);
                (self.note_lost)();
                return retry_after.is_none();
            };
            sleep(pause.max(asked)).await;
        }
    }

    /// With no `post` it is a GET.
    async fn attempt(&self, post: Option<&Post>) -> Result<(), Failure> {
        let (url, settings) = (post.map_or(&self.receiver.url, |post| &post.url), Request::default());
        let (session, bearer) = (self.http.session(&settings, url.clone()), self.receiver.token.as_ref());
        let authorization = bearer.map(|token| format!("Bearer {token}"));
        let request = async {
            let Some(Post { headers, body, .. }) = post else {
                return session.get(url, authorization.as_deref(), &[]).await;
            };
            let headers: Vec<_> = headers.iter().map(|(name, value)| (name.clone(), value.as_str())).collect();
            session.post(url, authorization.as_deref(), &headers, body.clone()).await
        };
        let (cause, retry_after) = match timeout(LONGEST_REQUEST, request).await {
            Ok(Ok(response)) if response.status().is_success() => return Ok(()),
            Ok(Ok(response)) => {
                let may_pass =
                    response.status().is_server_error() || response.status() == StatusCode::TOO_MANY_REQUESTS;
                (format!("it answered {}", response.status()), may_pass.then_some(Duration::ZERO))
            }
            Ok(Err(error)) => (error.without_url(url).to_owned(), Some(error.retry_after().unwrap_or_default())),
            Err(_) => (format!("it did not answer within {LONGEST_REQUEST:?}"), Some(Duration::ZERO)),
        };
        Err(Failure { cause, retry_after })
    }
}
