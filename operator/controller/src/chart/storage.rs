//! Writing the record's revisions to Helm's history.

use std::sync::Arc;

use becket_api::Reason;
use becket_chart::{Chart, Values};
use becket_cluster::{Error, Mode};
use becket_plan::Object;
use serde_json::json;

use super::Release;
use super::history::{DEPLOYED, Document, FAILED, History, Payload, SUPERSEDED, StoredChart};
use super::state::{Place, Revision};
use crate::context::namespace_kind;
use crate::registry::{Role, Stamp};
use crate::setback::{Result, Setback};

impl Release<'_, '_> {
    pub(super) async fn history(&mut self, place: &Place) -> Result<&mut History> {
        let history = match self.history.take().filter(|history| history.place == *place) {
            Some(history) => history,
            None => self.read_history(place).await.map_err(|error| unstored(place, &error))?,
        };
        Ok(self.history.insert(history))
    }

    /// A shared list would lack this pass's own writes, and is made with becket's rights.
    async fn read_history(&mut self, place: &Place) -> std::result::Result<History, Error> {
        let (context, client) = (&self.keeper.context, &self.keeper.client);
        if let Some(since) = self.keeper.pass.work.in_crowd_since.take().filter(|_| self.spec.account().is_none())
            && let Some(listed) = context.listings.revisions(client, place, since).await
        {
            return History::starting_from(listed, client, place).await;
        }
        History::read(client, place).await
    }

    /// `None` if it is missing or damaged.
    pub(super) async fn document(&mut self, place: &Place, number: u32) -> Result<Option<Document>> {
        let payload = self.history(place).await?.payload(number).await.map_err(|error| unstored(place, &error))?;
        self.keeper.context.compute(move || Ok(payload.and_then(|payload| payload.decode()))).await
    }

    pub(super) async fn encode(&mut self, revision: &Revision, status: &str, description: &str) -> Result<Payload> {
        let (chart, document) = (self.stored_chart(revision).await?, Document::new(revision, status, description));
        self.keeper.context.compute(move || Ok(document.encode_with(&chart))).await
    }

    /// Writes the revision, and trims the history. `objects` may hold the release's namespace.
    pub(super) async fn store(
        &mut self,
        revision: &Revision,
        status: &str,
        payload: &Payload,
        objects: &[Object],
    ) -> Result<()> {
        let (place, number, id) = (&revision.place, revision.number, self.keeper.identity.id.clone());
        let (context, owner, key) = (self.keeper.context.clone(), self.spec.owner.clone(), place.key(number));
        context.registry.track(&owner, Role::Object, [&key]);
        let (history, limit) = (self.history(place).await?, context.settings.max_history);
        // Before as well, which makes room under a quota.
        if history.get(number).is_none() {
            history.trim(limit.saturating_sub(1)).await.map_err(|error| unstored(place, &error))?;
        }
        let written = match history.write(number, status, payload, Some(&id)).await {
            Err(error) if error.has_code(404) && self.history(place).await?.get(number).is_none() => {
                self.create_namespace(&place.id.namespace, objects).await?;
                self.history(place).await?.write(number, status, payload, Some(&id)).await
            }
            written => written,
        };
        let written = written.map_err(|error| unstored(place, &error))?;
        context.registry.verify(&owner, Role::Object, &key, Stamp::of(Some(&written)));
        self.history(place).await?.trim(limit).await.map_err(|error| unstored(place, &error))
    }

    /// Marks what was left unfinished as failed, and if the revision is about to be deployed, its forerunners as
    /// superseded.
    pub(super) async fn close_others(&mut self, revision: &Revision, supersede: bool) -> Result<()> {
        let place = &revision.place;
        let others = self.history(place).await?.entries().filter(|entry| entry.number != revision.number);
        let open = others.filter(|entry| entry.is_unfinished() || (supersede && entry.status() == DEPLOYED));
        let open: Vec<_> = open.map(|entry| (entry.number, entry.is_unfinished())).collect();
        for (number, is_unfinished) in open {
            let Some(payload) = self.history(place).await?.payload(number).await? else { continue };
            let status = if is_unfinished { FAILED } else { SUPERSEDED };
            let description = is_unfinished.then(|| format!("Abandoned for revision {}", revision.number));
            let payload =
                self.keeper.context.compute(move || Ok(payload.restated(status, description.as_deref()))).await?;
            let written = self.history(place).await?.write(number, status, &payload, None).await;
            written.map_err(|error| unstored(place, &error))?;
        }
        Ok(())
    }

    /// The record does not hold the chart's files. Helm needs only its metadata, which is the last resort.
    async fn stored_chart(&mut self, revision: &Revision) -> Result<Arc<StoredChart>> {
        let content = &revision.input.content;
        if let Some((_, chart)) = self.fresh.chart.as_ref().filter(|(known, _)| known == content) {
            return Ok(chart.clone());
        }
        let chart = match self.chart_in_history(revision).await? {
            Some(chart) => chart,
            None => self.rebuild_chart(revision).await?,
        };
        Ok(self.fresh.chart.insert((content.clone(), Arc::new(chart))).1.clone())
    }

    /// From the revision itself, or from the deployed one if that has the same content.
    async fn chart_in_history(&mut self, revision: &Revision) -> Result<Option<StoredChart>> {
        let twin = self.state().deployed.as_ref().filter(|deployed| deployed.input.content == revision.input.content);
        for number in [revision.number].into_iter().chain(twin.map(|twin| twin.number)) {
            if self.history(&revision.place).await?.get(number).is_some()
                && let Some(document) = self.document(&revision.place, number).await?
            {
                let chart = self.keeper.context.compute(move || Ok(StoredChart::new(&document.get("chart")))).await?;
                if chart.metadata["version"] == revision.rendering.metadata["version"] {
                    return Ok(Some(chart));
                }
            }
        }
        Ok(None)
    }

    async fn rebuild_chart(&self, revision: &Revision) -> Result<StoredChart> {
        let inline = becket_source::from_content(&self.spec.chart.chart_content).ok();
        let archive = match inline.filter(|archive| archive.digest == revision.input.archive) {
            None if !revision.input.archive.is_empty() => {
                self.keeper.context.fetcher.cached(&revision.input.archive).await
            }
            inline => inline,
        };
        let rendering = revision.rendering.clone();
        let rebuild = move || {
            let whole = archive.and_then(|archive| {
                let mut values = Values::default();
                values.merge_json("", &rendering.config).ok()?;
                Chart::from_archive(&archive.bytes).ok()?.release_json(&values).ok()
            });
            Ok(StoredChart::new(&whole.unwrap_or_else(|| json!({"metadata": rendering.metadata}))))
        };
        self.keeper.context.compute(rebuild).await
    }

    async fn create_namespace(&mut self, name: &str, objects: &[Object]) -> Result<()> {
        let kind = namespace_kind();
        let key = kind.key("", name);
        let created = match objects.iter().find(|object| object.key == key) {
            Some(object) => self.keeper.writer(&kind, &key).create(&object.body).await,
            None if self.spec.chart.create_namespace => {
                let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}});
                self.keeper.client.create(&kind.all(), &body, Mode::manager("helm")).await
            }
            None => {
                let message = format!("the namespace {name} does not exist; create it, or set createNamespace");
                return Err(Setback::new(Reason::ApplyFailed, message));
            }
        };
        match created {
            Err(error) if !error.has_code(409) => Err(Setback::about(&key, &error)),
            _ => Ok(()),
        }
    }
}

pub(super) fn unstored(place: &Place, error: &Error) -> Setback {
    let cause = error.describe(&place.key(0));
    let reason = match error {
        _ if cause.contains("because it is being terminated") => Reason::Terminating,
        _ if error.is_transient() || error.has_code(404) => Reason::ApiError,
        _ => Reason::ApplyFailed,
    };
    Setback::new(reason, format!("the history of the release {}: {cause}", place.id))
}
