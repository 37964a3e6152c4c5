//! Reading Helm's history during one reconcile, and writing the record's revisions to it.

use std::sync::Arc;

use becket_apply::{Context, Role, compute};
use becket_chart::{Chart, Values};
use becket_cluster::{Kind, Mode};
use becket_plan::Object;
use becket_store::status::{DEPLOYED, FAILED, SUPERSEDED};
use becket_store::{
    EncodedRelease, HelmRelease, History, HistoryEntry, ReleaseRecord, Revision, StorageLocation, StoredChart,
};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::helm_lock::other_owner;

/// What one reconcile has read of Helm's storage. A release that is being renamed has more than one history.
#[derive(Default)]
pub(crate) struct HelmStorage {
    histories: Vec<History>,
    /// The chart in Helm's format, and the digest of the content that it is for.
    chart: Option<(String, Arc<StoredChart>)>,
}

impl HelmStorage {
    /// The history as far as it has been read.
    pub fn history(&mut self, cx: &Context<'_>, location: &StorageLocation) -> &mut History {
        let index = self.histories.iter().position(|history| history.location == *location).unwrap_or_else(|| {
            self.histories.push(History::new(&cx.client, location));
            self.histories.len() - 1
        });
        &mut self.histories[index]
    }

    pub async fn whole_history(&mut self, cx: &Context<'_>, location: &StorageLocation) -> Result<&mut History> {
        let history = self.history(cx, location);
        history.read_all().await?;
        Ok(history)
    }

    /// `None` if the revision is missing or damaged.
    pub async fn read(
        &mut self,
        cx: &Context<'_>,
        location: &StorageLocation,
        number: u32,
    ) -> Result<Option<HelmRelease>> {
        let Some(encoded) = self.history(cx, location).encoded(number).await? else { return Ok(None) };
        Ok(compute(move || encoded.decode()).await?)
    }

    /// Supplies the chart for revisions with this content, which spares reading it back from the history.
    pub fn set_chart(&mut self, content: &str, chart: Arc<StoredChart>) {
        self.chart = Some((content.to_owned(), chart));
    }

    /// Reads the chart of an earlier revision, for the revisions that repeat its content.
    pub async fn read_chart(
        &mut self,
        cx: &ReleaseContext<'_>,
        record: &ReleaseRecord,
        earlier: &Revision,
    ) -> Result<()> {
        self.chart_of(cx, record, earlier).await.map(drop)
    }

    pub async fn encode(
        &mut self,
        cx: &ReleaseContext<'_>,
        record: &ReleaseRecord,
        revision: &Revision,
        status: &str,
        description: &str,
    ) -> Result<EncodedRelease> {
        let chart = self.chart_of(cx, record, revision).await?;
        let release = HelmRelease::new(revision, &chart, status, description);
        Ok(compute(move || release.encode()).await?)
    }

    /// Writes the revision, and trims the history. `objects` may hold the release's Namespace, which then comes first.
    pub async fn write(
        &mut self,
        cx: &ReleaseContext<'_>,
        revision: &Revision,
        status: &str,
        encoded: &EncodedRelease,
        objects: &[Object],
    ) -> Result<()> {
        let (location, number, limit) = (&revision.location, revision.number, cx.shared.settings.max_history);
        let (history, key) = (self.history(cx, location), location.key(number));
        cx.tracker.track(Role::Object, &key);
        let is_new = history.get(number).is_none();
        // Trimming first makes room under a quota.
        if is_new {
            history.trim(limit.saturating_sub(1)).await?;
        }
        let written = match history.write(number, status, encoded, Some(&cx.identity.id)).await {
            Err(error) if is_new && error.is_not_found() => {
                create_namespace(cx, &location.id.namespace, objects).await?;
                history.write(number, status, encoded, Some(&cx.identity.id)).await?
            }
            written => written?,
        };
        cx.tracker.observed(Role::Object, &key, Some(&written));
        Ok(history.trim(limit).await?)
    }

    /// Writes the revision as the one that is deployed, and marks those before it as superseded.
    pub async fn write_deployed(
        &mut self,
        cx: &ReleaseContext<'_>,
        record: &ReleaseRecord,
        revision: &Revision,
        objects: &[Object],
    ) -> Result<()> {
        let encoded = self.encode(cx, record, revision, DEPLOYED, &revision.description).await?;
        self.close_others(cx, revision, |entry| entry.is_unfinished() || entry.status() == DEPLOYED).await?;
        self.write(cx, revision, DEPLOYED, &encoded, objects).await
    }

    /// Marks the other revisions that `is_open` picks: an unfinished one as failed, and any other as superseded.
    pub async fn close_others(
        &mut self,
        cx: &Context<'_>,
        revision: &Revision,
        is_open: fn(&HistoryEntry) -> bool,
    ) -> Result<()> {
        let history = self.whole_history(cx, &revision.location).await?;
        let others = history.entries().filter(|entry| entry.number != revision.number && is_open(entry));
        for number in others.map(|entry| entry.number).collect::<Vec<_>>() {
            let encoded = history.encoded(number).await?;
            // The list may have been behind, so the entry is judged again as it was just read.
            let Some((encoded, entry)) = encoded.zip(history.get(number).filter(|entry| is_open(entry))) else {
                continue;
            };
            let status = if entry.is_unfinished() { FAILED } else { SUPERSEDED };
            let description = entry.is_unfinished().then(|| format!("Abandoned for revision {}", revision.number));
            let encoded = compute(move || encoded.with_status(status, description.as_deref())).await?;
            history.write(number, status, &encoded, None).await?;
        }
        Ok(())
    }

    /// Purges the histories that the release has left, except one that another HelmChart has taken over.
    pub async fn purge_former(&mut self, cx: &Context<'_>, record: &mut ReleaseRecord) -> Result<()> {
        while let Some(location) = record.former_locations.last() {
            let history = self.whole_history(cx, location).await?;
            if other_owner(cx, history).await?.is_none() {
                history.purge().await?;
            }
            record.former_locations.pop();
        }
        Ok(())
    }

    /// The record does not hold the chart's files, so they come from the history or the cache.
    async fn chart_of(
        &mut self,
        cx: &ReleaseContext<'_>,
        record: &ReleaseRecord,
        revision: &Revision,
    ) -> Result<Arc<StoredChart>> {
        let content = &revision.input.content;
        if let Some((_, chart)) = self.chart.as_ref().filter(|(known, _)| known == content) {
            return Ok(chart.clone());
        }
        let chart = Arc::new(match self.chart_in_history(cx, record, revision).await? {
            Some(chart) => chart,
            None => rebuild_chart(cx, revision).await?,
        });
        self.set_chart(content, chart.clone());
        Ok(chart)
    }

    /// From the revision itself, or from the deployed one if that has the same content.
    async fn chart_in_history(
        &mut self,
        cx: &Context<'_>,
        record: &ReleaseRecord,
        revision: &Revision,
    ) -> Result<Option<StoredChart>> {
        let twin = record.deployed.as_ref().filter(|deployed| deployed.input.content == revision.input.content);
        for number in [Some(revision.number), twin.map(|twin| twin.number)].into_iter().flatten() {
            if self.history(cx, &revision.location).confirm(number).await?
                && let Some(release) = self.read(cx, &revision.location, number).await?
            {
                let chart = compute(move || StoredChart::new(&release.get("chart"))).await?;
                if chart.metadata["version"] == revision.rendering.metadata["version"] {
                    return Ok(Some(chart));
                }
            }
        }
        Ok(None)
    }
}

/// Without the archive, the chart is stored as its metadata alone, which is all that helm needs to read the release.
async fn rebuild_chart(cx: &ReleaseContext<'_>, revision: &Revision) -> Result<StoredChart> {
    let inline = becket_source::from_content(&cx.spec.chart.chart_content).ok();
    let archive = match inline.filter(|archive| archive.digest == revision.input.archive) {
        None if !revision.input.archive.is_empty() => cx.shared.fetcher.cached(&revision.input.archive).await,
        inline => inline,
    };
    let rendering = revision.rendering.clone();
    let rebuild = move || {
        let whole = archive.and_then(|archive| {
            let mut values = Values::default();
            values.merge_json("", &rendering.config).ok()?;
            Chart::from_archive(&archive.bytes).ok()?.release_json(&values).ok()
        });
        StoredChart::new(&whole.unwrap_or_else(|| json!({"metadata": rendering.metadata})))
    };
    Ok(compute(rebuild).await?)
}

async fn create_namespace(cx: &ReleaseContext<'_>, name: &str, objects: &[Object]) -> Result<()> {
    let kind = Kind::of::<Namespace>();
    let key = kind.key("", name);
    let created = match objects.iter().find(|object| object.key == key) {
        Some(object) => cx.writer(&kind, &key).create(&object.body).await,
        None if cx.spec.chart.create_namespace => {
            // helm sets this label too.
            let labels = Some([("name".into(), name.into())].into());
            let metadata = ObjectMeta { name: Some(name.into()), labels, ..ObjectMeta::default() };
            cx.client.create(&kind, "", &Namespace { metadata, ..Namespace::default() }, Mode::manager("helm")).await
        }
        None => return Err(Error::NamespaceMissing(name.into())),
    };
    match created {
        Err(error) if !error.has_code(409) => Err(Error::about(&key, error)),
        _ => Ok(()),
    }
}

/// Whether two `config` fields hold the same values. Helm writes `1.0` as `1`, and no values as nothing or null.
pub fn same_values(left: &serde_json::Value, right: &serde_json::Value) -> bool {
    let normal = |config: &serde_json::Value| {
        let mut values = Values::default();
        (config.is_null() || values.merge_json("", config).is_ok()).then(|| values.to_json())
    };
    left == right || normal(left) == normal(right)
}
