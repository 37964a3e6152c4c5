//! Waiting for a hook's Job or Pod, and telling why it failed.

use std::time::Duration;

use becket_api::Reason;
use becket_cluster::{Change, Client, Error, Kind, Query};
use becket_plan::ObjectKey;
use becket_plan::json::{holding, items, text, uid};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::chart::Release;
use crate::chart::history::History;
use crate::context::now;
use crate::registry::Demand;
use crate::setback::{Result, Setback};

const WATCH: Duration = Duration::from_secs(60);
const LOG_LINES: u32 = 10;
const LOG_PATIENCE: Duration = Duration::from_secs(5);

/// How a Job or Pod ended, if it has.
pub(in crate::chart) fn ending(live: &Value) -> Option<std::result::Result<(), String>> {
    let failed = |source: &Value| {
        let words = [text(source, "/reason"), text(source, "/message")];
        Err(["failed"].into_iter().chain(words).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(": "))
    };
    let condition = |name| holding(&live["status"], name);
    match text(live, "/status/phase") {
        "Succeeded" => Some(Ok(())),
        "Failed" => Some(failed(&live["status"])),
        _ => condition("Complete").map(|_| Ok(())).or_else(|| condition("Failed").map(failed)),
    }
}

impl Release<'_, '_> {
    /// `since` is a version from which a watch misses nothing. A change of input interrupts the wait, not the hook.
    pub(super) async fn await_hook(
        &mut self,
        kind: &Kind,
        live: &Value,
        since: Option<String>,
        started_at: i64,
    ) -> Result<()> {
        let (context, owner) = (self.keeper.context.clone(), self.spec.owner.clone());
        let key = kind.key(text(live, "/metadata/namespace"), text(live, "/metadata/name"));
        self.keeper.pass.progress(format!("waiting for the hook {key}")).await?;
        self.history.iter_mut().for_each(History::drop_payload);
        let left = started_at.saturating_add(self.spec.timeout_seconds()).saturating_sub(now());
        let left = Duration::from_secs(u64::try_from(left).unwrap_or_default()) + Duration::from_secs(1);
        let interruption = async {
            let signal = context.registry.signal(&owner);
            while context.registry.demand(&owner) != Demand::Change {
                signal.notified().await;
            }
        };
        let wait = async {
            tokio::select! {
                biased;
                ended = timeout(left, follow(&context.client, kind, &key, uid(live), since)) => Some(ended),
                () = interruption => None,
            }
        };
        let cause = match self.keeper.pass.idle(wait).await.ok_or_else(Setback::interrupted)? {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(cause)) => cause,
            Err(_) => format!("did not finish within the timeout of {:?}", self.spec.timeout),
        };
        let log = timeout(LOG_PATIENCE, self.last_words(&key));
        let log = log.await.ok().flatten().map(|lines| format!("; its log ends: {lines}"));
        Err(Setback::new(Reason::HookFailed, format!("{key} {cause}{}", log.unwrap_or_default())))
    }

    pub(in crate::chart) async fn pods_of(&self, hook: &ObjectKey) -> Result<Vec<Value>> {
        let query = match hook.kind.as_str() {
            "Job" if hook.name.split('.').all(crate::chart::history::is_dns_label) => {
                Query::labelled(format!("job-name={}", hook.name))
            }
            _ => Query { name: Some(hook.name.clone()), ..Query::default() },
        };
        Ok(self.keeper.context.client.list(&Kind::core("Pod").within(&hook.namespace)?, &query.whole()).await?)
    }

    /// The end of the log of the newest pod's failed container.
    async fn last_words(&self, hook: &ObjectKey) -> Option<String> {
        let pods = self.pods_of(hook).await.ok()?;
        let pod = pods.iter().max_by_key(|pod| text(pod, "/metadata/creationTimestamp"))?;
        let mut statuses =
            items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
        let failed = statuses.find(|one| one["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0));
        let container = text(failed.or(items(pod, "/spec/containers").first())?, "/name");
        let path = Kind::core("Pod").object(&hook.namespace, text(pod, "/metadata/name")).ok()?;
        let log = self.keeper.client.log(&path, container, LOG_LINES).await.ok();
        let left = || failed.map(|one| text(one, "/state/terminated/message").to_owned());
        log.filter(|log| !log.trim().is_empty())
            .or_else(left)
            .map(|log| log.trim().replace('\n', " | "))
            .filter(|log| !log.is_empty())
    }
}

/// An object that is removed the moment it ends is judged by its last state, which only a watch shows.
async fn follow(
    client: &Client,
    kind: &Kind,
    key: &ObjectKey,
    own_uid: &str,
    mut since: Option<String>,
) -> std::result::Result<(), String> {
    let query = Query { name: Some(key.name.clone()), ..Query::default() }.whole();
    let vanished = || Err("was deleted before it finished".to_owned());
    loop {
        let attempt = async {
            let collection = kind.within(&key.namespace)?;
            let version = match since.take() {
                Some(version) => version,
                None => {
                    let mut found = None;
                    let version = client.list_each(&collection, &query, |live: Value| found = Some(live)).await?;
                    match found.filter(|live| uid(live) == own_uid).map(|live| ending(&live)) {
                        None => return Ok(Some(vanished())),
                        Some(None) => version,
                        Some(ended) => return Ok(ended),
                    }
                }
            };
            let mut watch = client.watch(&collection, &query, &version, WATCH).await?;
            while let Some(change) = watch.next::<Value>().await? {
                match change {
                    Change::Gone(live) => return Ok(ending(&live).or_else(|| Some(vanished()))),
                    Change::Present(live) if ending(&live).is_some() => return Ok(ending(&live)),
                    Change::Present(_) => {}
                }
            }
            since = Some(watch.version().to_owned());
            Ok::<_, Error>(None)
        };
        match attempt.await {
            Ok(Some(ended)) => return ended,
            Ok(None) | Err(_) => sleep(Duration::from_millis(500)).await,
        }
    }
}
