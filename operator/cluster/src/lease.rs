//! Leader election that writes nothing while there is only one instance.
//!
//! The leader only reads its Lease. A standby challenges it by setting the annotation `becket.dev/challenger`, and the
//! leader answers by renewing. If no answer comes within `CHALLENGE_TIMEOUT`, the standby takes the Lease. The leader
//! may write until `WRITE_WINDOW` after it last saw the Lease unchallenged, so it has stopped by then.

use std::time::Duration;

use becket_api::names::VERSION;
use becket_plan::json::fingerprint;
use k8s_openapi::api::coordination::v1::{Lease as LeaseObject, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::layers::fence::Fence;
use crate::{AdminClient, Client, Error, Kind, MetadataExt, Mode, metadata_of};

const CHALLENGER: &str = "becket.dev/challenger";
const CHALLENGE_TIMEOUT: Duration = Duration::from_secs(14);
const WRITE_WINDOW: Duration = Duration::from_secs(10);
const LEADER_PERIOD: Duration = Duration::from_secs(3);
const STANDBY_PERIOD: Duration = Duration::from_secs(1);

pub struct Lease {
    /// Stops the writes of the client that this was made from.
    fence: Fence,
    client: Client,
    namespace: String,
    name: String,
    identity: String,
}

/// The version of the Lease in which a standby first saw a challenge, and when.
struct Challenge {
    resource_version: String,
    seen_at: Instant,
}

enum Election {
    Won,
    Undecided,
    /// This leader has answered a challenge.
    Answered(String),
}

impl Lease {
    pub fn new(client: &AdminClient, namespace: &str, name: &str) -> Self {
        Self {
            fence: client.fence().clone(),
            client: client.unfenced(),
            namespace: namespace.into(),
            name: name.into(),
            identity: format!("{}_{}", process_space(), std::process::id()),
        }
    }

    /// For finding out whether a leader is alive. The client's writes then do not depend on holding the Lease.
    #[must_use]
    pub fn without_fence(self) -> Self {
        Self { fence: Fence::default(), ..self }
    }

    /// Returns true once this process leads. Whenever another leader proves to be alive, `keep_waiting` is asked, with
    /// that leader's name, whether to go on.
    pub async fn acquire(&self, mut keep_waiting: impl FnMut(&str) -> bool) -> bool {
        let mut challenge = None;
        loop {
            match self.contend(&mut challenge).await {
                Ok(Election::Won) => return true,
                Ok(Election::Answered(leader)) if !keep_waiting(&leader) => return false,
                Ok(_) => {}
                Err(error) if error.has_code(409) => {}
                Err(error) => tracing::warn!("cannot take the lease {}/{}: {error}", self.namespace, self.name),
            }
            sleep(STANDBY_PERIOD).await;
        }
    }

    async fn contend(&self, challenge: &mut Option<Challenge>) -> Result<Election, Error> {
        let Some(mut lease) = self.read().await? else {
            // Whoever held a Lease that was deleted may go on writing until its window ends.
            if challenge.take().is_some() {
                sleep(WRITE_WINDOW).await;
                return Ok(Election::Undecided);
            }
            return self.renew(None).await.map(|()| Election::Won);
        };
        let (holder, mut version) = (holder_of(&lease).to_owned(), lease.metadata.resource_version().to_owned());
        let is_unanswered = challenge
            .as_ref()
            .is_some_and(|one| one.resource_version == version && one.seen_at.elapsed() >= CHALLENGE_TIMEOUT);
        if holder.is_empty() || holder == self.identity || has_ended(&holder) || is_unanswered {
            return self.renew(Some(&lease)).await.map(|()| Election::Won);
        }
        if lease.metadata.annotation(CHALLENGER).is_none() {
            lease.metadata.annotations.get_or_insert_default().insert(CHALLENGER.into(), self.identity.clone());
            version = self.update(&lease).await?.resource_version().to_owned();
        }
        if challenge.as_ref().is_some_and(|one| one.resource_version == version) {
            return Ok(Election::Undecided);
        }
        let earlier = challenge.replace(Challenge { resource_version: version, seen_at: Instant::now() });
        Ok(if earlier.is_some() { Election::Answered(holder) } else { Election::Undecided })
    }

    /// Keeps the lease, and returns the new leader's name once it is lost. While the server is away, writes just stop.
    pub async fn hold(&self) -> String {
        loop {
            sleep(LEADER_PERIOD).await;
            match timeout(WRITE_WINDOW, self.confirm()).await {
                Ok(Ok(Some(leader))) => return leader,
                Ok(Err(error)) => tracing::debug!("cannot confirm the lease: {error}"),
                Ok(Ok(None)) | Err(_) => {}
            }
        }
    }

    /// Returns the holder's name if that is no longer this process.
    async fn confirm(&self) -> Result<Option<String>, Error> {
        let asked = Instant::now();
        match self.read().await? {
            Some(lease) if holder_of(&lease) != self.identity => {
                self.fence.shut();
                return Ok(Some(holder_of(&lease).to_owned()));
            }
            Some(lease) if lease.metadata.annotation(CHALLENGER).is_none() => {
                self.fence.open_until(asked + WRITE_WINDOW)
            }
            lease => self.renew(lease.as_ref()).await?,
        }
        Ok(None)
    }

    /// Stops writing, and lets a standby take over at once.
    pub async fn release(&self) -> Result<(), Error> {
        self.fence.shut();
        if let Some(mut lease) = self.read().await?.filter(|lease| holder_of(lease) == self.identity) {
            lease.spec.get_or_insert_default().holder_identity = Some(String::new());
            self.update(&lease).await?;
        }
        Ok(())
    }

    /// Writes the Lease as this process's, provided that it is still as it was `seen`.
    async fn renew(&self, seen: Option<&LeaseObject>) -> Result<(), Error> {
        let asked = Instant::now();
        let resource_version = seen.and_then(|seen| seen.metadata.resource_version.clone());
        let annotations = Some([(VERSION.into(), env!("CARGO_PKG_VERSION").into())].into());
        let lease = LeaseObject {
            metadata: ObjectMeta {
                name: Some(self.name.clone()),
                resource_version,
                annotations,
                ..ObjectMeta::default()
            },
            spec: Some(LeaseSpec {
                holder_identity: Some(self.identity.clone()),
                lease_duration_seconds: CHALLENGE_TIMEOUT.as_secs().try_into().ok(),
                renew_time: Some(MicroTime(jiff::Timestamp::now())),
                ..LeaseSpec::default()
            }),
        };
        if seen.is_some() {
            self.update(&lease).await?;
        } else {
            self.client.create(&Kind::of::<LeaseObject>(), &self.namespace, &lease, Mode::OWN).await?;
        }
        self.fence.open_until(asked + WRITE_WINDOW);
        Ok(())
    }

    pub async fn read(&self) -> Result<Option<LeaseObject>, Error> {
        self.client.read(&self.namespace, &self.name).await
    }

    async fn update(&self, lease: &LeaseObject) -> Result<ObjectMeta, Error> {
        let kind = Kind::of::<LeaseObject>();
        Ok(metadata_of(&self.client.update(&kind, &kind.key(&self.namespace, &self.name), lease, Mode::OWN).await?))
    }
}

fn holder_of(lease: &LeaseObject) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

/// The host's name, and what makes process IDs comparable: one boot and one PID namespace.
fn process_space() -> String {
    let read = |path: &str| std::fs::read_to_string(path).map(|text| text.trim().to_owned()).ok();
    let host = read("/proc/sys/kernel/hostname").unwrap_or_else(|| "becket".into());
    let space = match (read("/proc/sys/kernel/random/boot_id"), std::fs::read_link("/proc/self/ns/pid")) {
        (Some(boot), Ok(namespace)) => json!([boot, namespace.to_string_lossy()]),
        _ => json!(jiff::Timestamp::now().to_string()),
    };
    format!("{host}_{:016x}", fingerprint("", &space))
}

/// Whether the holder was a process beside this one that no longer exists, so that a restart need not wait.
fn has_ended(holder: &str) -> bool {
    // Where /proc hides other users' processes, it hides the first one too, and absence proves nothing.
    let exists = |pid: u32| std::path::Path::new(&format!("/proc/{pid}")).exists();
    holder
        .rsplit_once('_')
        .is_some_and(|(space, pid)| space == process_space() && exists(1) && pid.parse().is_ok_and(|pid| !exists(pid)))
}

#[cfg(test)]
mod tests;
