//! Several clusters, followed side by side. `status` and `ui` read their state from here.

mod follow;
pub mod site;

use std::collections::BTreeMap;
use std::time::Duration;

use becket_cluster::{Access, AdminClient};
use futures::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use self::follow::Follower;
use self::site::Site;
use crate::owners::Scope;

/// How long a site may take to answer, unless `--request-timeout` says otherwise.
const PATIENCE: Duration = Duration::from_secs(10);
/// Once the other sites have begun to answer, one that is still silent gets this much longer, and `LEAST_WAIT` in all.
const STRAGGLING: Duration = Duration::from_secs(1);
const LEAST_WAIT: Duration = Duration::from_secs(2);

pub struct Fleet {
    followers: BTreeMap<String, Follower>,
    changes: watch::Sender<()>,
    started: Instant,
    /// `--request-timeout`.
    patience: Option<Duration>,
}

impl Fleet {
    pub fn new(contexts: BTreeMap<String, Access>) -> Self {
        let (changes, patience) = (watch::Sender::new(()), contexts.values().find_map(|access| access.request_timeout));
        let follower = |(name, access)| (name, Follower::new(access, patience.unwrap_or(PATIENCE), changes.clone()));
        Self { followers: contexts.into_iter().map(follower).collect(), changes, started: Instant::now(), patience }
    }

    /// Keeps the sites up to date for as long as `work` runs.
    pub async fn follow_during<T>(&self, scope: &Scope, work: impl Future<Output = T>) -> T {
        let follow = async {
            join_all(self.followers.values().map(|follower| follower.keep_following(scope))).await;
            std::future::pending().await
        };
        tokio::select! {
            result = work => result,
            result = follow => result,
        }
    }

    /// Returns once each site has loaded or failed, or is still silent long after the others have begun to answer.
    pub async fn first_answers(&self) {
        let (mut changes, mut answered) = (self.changes(), 0);
        let latest = self.started + self.patience.unwrap_or(PATIENCE);
        let mut for_silent = latest;
        while self.followers.values().any(Follower::is_loading) {
            let count = self.followers.values().filter(|follower| follower.has_answered()).count();
            if std::mem::replace(&mut answered, count) < count && self.patience.is_none() {
                for_silent = (Instant::now() + STRAGGLING).max(self.started + LEAST_WAIT);
            }
            let is_sending = self.followers.values().any(|follower| follower.has_answered() && follower.is_loading());
            if timeout_at(if is_sending { latest.max(for_silent) } else { for_silent }, changes.changed())
                .await
                .is_err()
            {
                break;
            }
        }
        self.followers.values().for_each(Follower::note_late);
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// In the order of their names.
    pub fn sites(&self) -> Vec<Site> {
        self.followers.iter().map(|(name, follower)| follower.site(name)).collect()
    }

    /// With its client, once it has one.
    pub fn site(&self, context: &str) -> Option<(Site, Option<AdminClient>)> {
        self.followers.get(context).map(|follower| (follower.site(context), follower.client()))
    }
}
