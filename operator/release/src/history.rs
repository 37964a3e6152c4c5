//! A release's revisions, for `becket history` and `becket rollback`. Nothing here writes.

use std::collections::BTreeMap;

use becket_api::{HelmChart, HelmChartConfig};
use becket_apply::manifest;
use becket_apply::redact::{LONGEST_EVENT, Secrets};
use becket_cluster::AdminClient;
use becket_plan::Owner;
use becket_plan::json::text;
use becket_store::status::{DEPLOYED, FAILED, SUPERSEDED};
use becket_store::{HelmRelease, History, Record, ReleaseRecord, Revision, StorageLocation, read_record};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::actions::deploy::pending_status;
use crate::context::add_secrets;
use crate::earlier;
use crate::error::{Error, Result};
use crate::spec::Spec;

pub struct ReleaseHistory {
    /// Oldest first.
    pub revisions: Vec<HistoryItem>,
    client: AdminClient,
    owner_id: String,
    location: StorageLocation,
    /// `None` for someone who may not read it.
    record: Option<Record>,
    decrypted: Value,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryItem {
    pub revision: u32,
    pub time: String,
    /// In Helm's words.
    pub status: String,
    pub chart: String,
    pub version: String,
    pub app_version: String,
    pub cause: String,
    /// The commit or digest.
    pub source_revision: Option<String>,
    /// Whether becket has what it rendered for this revision.
    pub can_roll_back: bool,
}

/// A revision's objects, and what must be masked in them.
pub struct RevisionObjects {
    pub objects: Vec<Value>,
    pub secrets: Secrets,
    /// They are from Helm's history, as becket has no copy of its own.
    pub is_from_helm: bool,
}

/// The rest of a chart is not worth parsing.
#[derive(Default, Deserialize)]
struct ChartHead {
    metadata: Value,
}

impl HistoryItem {
    fn new(revision: u32, time: &str, status: &str, chart: &Value, cause: String) -> Self {
        let [chart, version, app_version] = ["/name", "/version", "/appVersion"].map(|field| text(chart, field).into());
        let time = time.parse::<Timestamp>().map(|time| format!("{time:.0}")).unwrap_or_default();
        let (status, source_revision) = (status.into(), None);
        Self { revision, time, status, chart, version, app_version, cause, source_revision, can_roll_back: false }
    }

    fn of_record(revision: &Revision, status: &str, can_roll_back: bool) -> Self {
        let cause = if revision.cause.is_empty() { &revision.description } else { &revision.cause }.clone();
        let item = Self::new(revision.number, &revision.last_deployed, status, &revision.rendering.metadata, cause);
        Self { source_revision: revision.source_revision.clone(), can_roll_back, ..item }
    }
}

impl ReleaseHistory {
    /// The record says more than Helm's history, but only that has the revisions which helm made.
    pub async fn read(client: &AdminClient, owner: &Owner) -> Result<Self> {
        let chart = client.read::<HelmChart>(&owner.namespace, &owner.name).await?.unwrap_or_default();
        let config = client.read::<HelmChartConfig>(&owner.namespace, &owner.name).await.ok().flatten();
        let spec = Spec::read(&chart, config.as_ref(), true).map_err(Error::InvalidSpec);
        let record = match read_record(client, &owner.id()).await {
            Err(becket_store::Error::ReadRecord(error)) if error.has_code(403) => None,
            record => Some(record?.unwrap_or_default()),
        };
        let decrypted = spec.as_ref().map(|spec| spec.decrypted.clone()).unwrap_or_default();
        let location = match record.as_ref().and_then(|record| record.release.latest()) {
            Some(latest) => latest.location.clone(),
            None => spec?.location,
        };
        let (client, owner_id) = (client.clone(), owner.id());
        let mut history = Self { revisions: Vec::new(), client, owner_id, location, record, decrypted };
        history.revisions = history.list().await?;
        Ok(history)
    }

    pub fn has_record(&self) -> bool {
        self.record.is_some()
    }

    async fn list(&self) -> Result<Vec<HistoryItem>> {
        let known = self.record.iter().flat_map(|record| items_of(&record.release, &self.location));
        let (mut items, mut helms): (BTreeMap<_, _>, _) =
            (known.map(|item| (item.revision, item)).collect(), self.helms());
        helms.read_all().await?;
        for (number, status) in helms.entries().map(|one| (one.number, one.status().to_owned())).collect::<Vec<_>>() {
            if items.get(&number).is_some_and(|item| item.status != FAILED) {
                continue;
            }
            let release = helms.encoded(number).await?.and_then(|encoded| encoded.decode()).unwrap_or_default();
            let (info, chart) = (release.get::<Value>("info"), release.get::<ChartHead>("chart").metadata);
            let description = self.secrets_of(&release).mask(text(&info, "/description"), LONGEST_EVENT);
            let of_helm = HistoryItem::new(number, text(&info, "/last_deployed"), &status, &chart, description.clone());
            // The description says why it failed.
            items.entry(number).and_modify(|item| item.cause += &format!("; {description}")).or_insert(of_helm);
        }
        Ok(items.into_values().collect())
    }

    /// Where a rollback goes if no revision is named: the last that was deployed with other content. After one rollback,
    /// the next goes further back, and not to what was rolled back.
    pub fn previous(&self) -> Option<u32> {
        let release = &self.record.as_ref()?.release;
        let contents = [&release.latest()?.input.content, &release.input()?.content];
        let earlier = release.earlier.iter().filter(|one| one.was_deployed).map(|one| &one.revision);
        let mut all: Vec<_> = earlier.chain(&release.deployed).filter(|one| one.location == self.location).collect();
        if let Some(origin) =
            all.iter().position(|one| one.input.content == *contents[0]).filter(|_| release.rolled_back.is_some())
        {
            all.truncate(origin);
        }
        all.into_iter().rfind(|one| !contents.contains(&&one.input.content)).map(|one| one.number)
    }

    /// Fails if a rollback to this revision cannot be, or would change nothing.
    pub async fn check_rollback(&self, number: u32) -> Result<()> {
        let unreadable = || Error::NoRollback("it needs the right to read becket's Secrets in kube-system".into());
        let release = &self.record.as_ref().ok_or_else(unreadable)?.release;
        if release.operation.is_none() && release.deployed.as_ref().is_some_and(|deployed| deployed.number == number) {
            return Err(Error::NoRollback(format!("revision {number} is the one that is deployed")));
        }
        earlier::restorable(&self.client, &self.owner_id, release, number).await.map(drop)
    }

    /// `None` if neither becket nor Helm has the revision.
    pub async fn objects(&self, number: u32) -> Result<Option<RevisionObjects>> {
        let mut own = None;
        if let Some(Record { release, .. }) = &self.record {
            own = release.latest().filter(|latest| latest.number == number).cloned();
            own = own.or(earlier::restorable(&self.client, &self.owner_id, release, number).await.ok());
        }
        let (manifest, secrets) = match &own {
            Some(Revision { rendering, .. }) => {
                let secrets = Secrets::default();
                add_secrets(&secrets, rendering);
                (rendering.manifest.clone(), secrets)
            }
            None => match self.helms().encoded(number).await?.and_then(|encoded| encoded.decode()) {
                Some(release) => {
                    // Nothing says any more which of its values came from Secrets, so they all count.
                    let secrets = self.secrets_of(&release);
                    secrets.add_input(&release.get("config"));
                    (release.get("manifest"), secrets)
                }
                None => return Ok(None),
            },
        };
        let objects =
            manifest::parse(&manifest).map_err(|_| Error::InvalidOutput(format!("revision {number} is damaged")))?;
        secrets.add_decrypted(&self.decrypted);
        objects.iter().for_each(|object| secrets.add_object(object));
        Ok(Some(RevisionObjects { objects, secrets, is_from_helm: own.is_none() }))
    }

    /// Helm does not note which values came from Secrets. Those count that do so now, or all if the record is not known.
    fn secrets_of(&self, release: &HelmRelease) -> Secrets {
        let (secrets, config) = (Secrets::default(), release.get::<Value>("config"));
        let earlier = self.record.iter().flat_map(|record| &record.release.earlier);
        earlier.for_each(|one| add_secrets(&secrets, &one.revision.rendering));
        match self.record.as_ref().and_then(|record| record.release.latest()) {
            Some(latest) => {
                add_secrets(&secrets, &latest.rendering);
                latest.rendering.secret_values.iter().for_each(|file| secrets.add_counterparts(file, &config));
            }
            None => secrets.add_input(&config),
        }
        secrets
    }

    fn helms(&self) -> History {
        History::new(&self.client.impersonating(None), &self.location)
    }
}

fn items_of(release: &ReleaseRecord, location: &StorageLocation) -> Vec<HistoryItem> {
    let earlier = release
        .earlier
        .iter()
        .map(|one| (&one.revision, if one.was_deployed { SUPERSEDED } else { FAILED }, one.saved.is_some()));
    let under_way = release
        .operation
        .iter()
        .map(|one| (&one.revision, if one.failure.is_some() { FAILED } else { pending_status(one.kind).0 }, false));
    let all = earlier.chain(release.deployed.iter().map(|one| (one, DEPLOYED, true))).chain(under_way);
    let here = all.filter(|(revision, ..)| revision.location == *location);
    here.map(|(revision, status, can_roll_back)| HistoryItem::of_record(revision, status, can_roll_back)).collect()
}
