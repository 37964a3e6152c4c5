//! Deciding whether the input is new, and making a revision of it if so.

use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_plan::json::text;
use data_encoding::HEXLOWER;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Release;
use super::assumptions::differs_by_chance;
use super::history::Document;
use super::loaded::Loaded;
use super::source::Order;
use super::state::{Input, Kind, Phase, Rendering, Revision, Stage, timestamp};
use super::values::Gathered;
use crate::context::digest;
use crate::setback::{Result, Retry, Setback};

impl Release<'_, '_> {
    /// Leaves an operation in the record if there is anything new to do.
    pub(super) async fn consider_input(&mut self) -> Result<()> {
        self.keeper.record.await_release(None);
        self.spec.fault.clone().map_or(Ok(()), Err)?;
        // Whatever holds this up, a HelmChart that is being deleted must leave that release in place.
        let place = self.spec.place.clone();
        if self.state().current_id().as_ref() != Some(&place.id) && self.history(&place).await?.newest().is_some() {
            self.keeper.record.await_release(Some(place.id.clone()));
        }
        self.refuse_cycle().await?;
        let values = self.gather_values().await?;
        let known = self.state_mut().input_mut().cloned();
        let mut input = self.digests(&values);
        let is_same_request = known.as_ref().is_some_and(|known| known.request == input.request);
        let (is_refresh, holds) = (self.is_refresh_due(), self.assumptions_hold().await?);
        let is_new_request = !is_same_request || self.keeper.record.released;
        if is_new_request {
            self.await_dependencies().await?;
        }
        if is_same_request && !is_refresh && holds {
            return Ok(());
        }
        self.await_turn(&place).await?;
        let found = self.found_document().await?;
        let order = self.order(known.as_ref(), &input, found.as_ref(), is_refresh);
        let loaded = self.load(order).await?;
        (input.version, input.archive) = (loaded.chart.version().to_owned(), loaded.archive.clone());
        input.content = digest(&json!([HEXLOWER.encode(&loaded.chart.digest()), input.content]));

        let is_known = known.is_some_and(|known| known.content == input.content);
        let is_settled =
            is_known && (holds || self.renders_alike(&loaded, &values).await?) && self.note_request(&input);
        if !is_settled {
            if !is_new_request {
                self.await_dependencies().await?;
            }
            self.spare_running_hook().await?;
            self.await_turn(&place).await?;
            self.start(input, &loaded, &values, found).await?;
        }
        self.keeper.record.await_release(None);
        self.keeper.pass.memory.refreshed_at = Some(Instant::now());
        Ok(())
    }

    /// The digests that need no chart. The chart's own is still to be added to `content`.
    fn digests(&self, values: &Gathered) -> Input {
        let (spec, chart) = (&self.spec, &self.spec.chart);
        let crds = spec.options.crds.unwrap_or_default();
        let content = digest(&json!([values.digest(), spec.options.patches, crds, spec.place]));
        let is_unversioned = chart.version.is_empty() && chart.chart_content.is_empty();
        let source = digest(&[&chart.chart, &chart.repo, &chart.version, &chart.chart_content]);
        Input {
            request: digest(&json!([content, source, spec.sync, is_unversioned.then_some(&spec.digest)])),
            spec: spec.digest.clone(),
            sync: spec.sync.clone(),
            content,
            source,
            ..Input::default()
        }
    }

    fn order(&self, known: Option<&Input>, input: &Input, found: Option<&Document>, is_refresh: bool) -> Order {
        let is_urgent = known.is_some_and(|known| known.sync != input.sync);
        let pinned = match (known, found) {
            (Some(known), _) => (known.spec == input.spec && !is_urgent).then(|| known.version.clone()),
            (None, Some(found)) => {
                let chart: Value = found.get("chart");
                let name = self.spec.chart.chart.rsplit('/').next().unwrap_or_default();
                (chart["metadata"]["name"] == name).then(|| text(&chart, "/metadata/version").to_owned())
            }
            (None, None) => None,
        };
        let asked = &self.spec.chart.version;
        let has_tag = self.spec.chart.chart.rsplit('/').next().is_some_and(|name| name.contains(':'));
        let version = pinned.filter(|_| asked.is_empty() && !has_tag).unwrap_or_else(|| asked.clone());
        let same_source = known.filter(|known| known.source == input.source && !is_urgent && !is_refresh);
        Order { version, is_urgent, fallback: same_source.map(|known| known.archive.clone()) }
    }

    /// The release that stands in the HelmChart's place, if the record knows of none there.
    async fn found_document(&mut self) -> Result<Option<Document>> {
        let place = self.spec.place.clone();
        if self.state().latest().is_some_and(|latest| latest.place == place) {
            return Ok(None);
        }
        match self.history(&place).await?.standing() {
            Some(number) => self.document(&place, number).await,
            None => Ok(None),
        }
    }

    async fn assumptions_hold(&self) -> Result<bool> {
        let latest = self.state().latest().filter(|_| self.state().rejected.is_none());
        match latest.map(|latest| &latest.assumptions).filter(|assumptions| !assumptions.is_empty()) {
            Some(assumptions) => Ok(assumptions.hold(&*self.keeper.context.catalogue.current().await?)),
            None => Ok(true),
        }
    }

    /// Whether the cluster's new answers change nothing. Most charts ask for its version, and few care about a patch.
    async fn renders_alike(&mut self, loaded: &Arc<Loaded>, values: &Gathered) -> Result<bool> {
        let Some(stored) = self.state().latest().map(|latest| latest.rendering.clone()) else { return Ok(false) };
        let first = self.render(loaded, &values.all, stored.as_revision, stored.as_upgrade).await?;
        let second = self.render(loaded, &values.all, stored.as_revision, stored.as_upgrade).await?;
        let whole = |rendering: &Rendering| {
            let hooks = rendering.hooks.iter().map(|hook| hook.manifest.as_str());
            hooks.chain([rendering.manifest.as_str()]).collect::<Vec<_>>().join("\n")
        };
        let is_alike = differs_by_chance(&whole(&stored), &whole(&first.rendering), &whole(&second.rendering));
        if let Some(latest) = self.state_mut().latest_mut().filter(|_| is_alike) {
            latest.assumptions = second.assumptions;
        }
        Ok(is_alike)
    }

    /// Takes a new request for known content. Returns false if that is a sync of what was rolled back.
    fn note_request(&mut self, input: &Input) -> bool {
        let state = self.state_mut();
        let is_sync = state.input_mut().is_some_and(|known| known.sync != input.sync);
        if is_sync && state.rejected.is_some() {
            return false;
        }
        state.input_mut().into_iter().for_each(|known| known.clone_from(input));
        if is_sync {
            self.fresh.is_sync = true;
            self.keeper.record.teardowns = Default::default();
        }
        true
    }

    /// New input must not cut a migration off half way. A hook that has not got as far as running is no loss.
    async fn spare_running_hook(&mut self) -> Result<()> {
        let runs = self.state().operation.iter().flat_map(|operation| &operation.revision.runs);
        let Some(key) = runs.filter(|run| run.phase == Phase::Running).find_map(|run| run.awaited.clone()) else {
            return Ok(());
        };
        if self.pods_of(&key).await?.iter().any(|pod| pod["status"]["phase"] == "Running") {
            let message = format!("the new input waits for the hook {key} to finish");
            return Err(Setback::new(Reason::Progressing, message).retry(Retry::After(Duration::from_millis(100))));
        }
        Ok(())
    }

    async fn start(
        &mut self,
        input: Input,
        loaded: &Arc<Loaded>,
        values: &Gathered,
        found: Option<Document>,
    ) -> Result<()> {
        // Going back to what is deployed, from what was rolled back, needs no revision.
        let state = self.state_mut();
        if let Some(latest) = state.rejected.as_ref().and(state.deployed.as_ref()).filter(|_| state.operation.is_none())
            && latest.input.content == input.content
        {
            state.rejected = None;
            state.deployed.iter_mut().for_each(|deployed| deployed.input = input.clone());
            return Ok(());
        }
        if !self.keeper.context.has_own_crds() && self.state().latest().is_some() {
            // With no observed generation, only this tells `kubectl wait` that Ready is stale.
            self.keeper.pass.progress("applying the new input").await?;
        }
        let place = self.spec.place.clone();
        let deployed = self.state().deployed.clone().filter(|deployed| deployed.place == place);
        let history = self.history(&place).await?;
        let number = history.next().max(deployed.as_ref().map_or(1, |deployed| deployed.number.saturating_add(1)));
        let has_run = deployed.is_some() || (found.is_some() && history.last_deployed().is_some());
        let is_uninstalled = history.newest().is_none() && self.keeper.record.released;
        let kind = match &self.state().operation {
            Some(unfinished) if unfinished.kind == Kind::Reinstall && unfinished.stage == Stage::Before => {
                Kind::Reinstall
            }
            _ if has_run && is_uninstalled => Kind::Reinstall,
            _ if has_run => Kind::Upgrade,
            _ => Kind::Install,
        };
        let shipped = self.install_crds(loaded, &values.all).await?;
        let output = self.render(loaded, &values.all, number, kind == Kind::Upgrade).await?;
        let (shared, all) = (loaded.clone(), values.all.clone());
        let describe = move || shared.stored(&all).map_err(|error| Setback::new(Reason::RenderFailed, error));
        let chart = self.keeper.context.compute(describe).await?;
        let metadata = chart.metadata.clone();
        self.fresh.chart = Some((input.content.clone(), chart));
        let found_since = found.as_ref().map(|found| text(&found.get::<Value>("info"), "/first_deployed").to_owned());
        let since = deployed.map(|deployed| deployed.first_deployed).or(found_since);
        let revision = Revision {
            rendering: Arc::new(Rendering {
                metadata,
                secret_values: values.secret.clone(),
                crds: shipped.files,
                crd_names: shipped.names,
                ..output.rendering
            }),
            assumptions: output.assumptions,
            first_deployed: since.filter(|time| time.parse::<jiff::Timestamp>().is_ok()).unwrap_or_else(timestamp),
            last_deployed: timestamp(),
            description: if kind == Kind::Upgrade { "Upgrade complete" } else { "Install complete" }.into(),
            runs: Vec::new(),
            place,
            number,
            input,
        };
        let objects = self.take_up(&revision).await?;
        if let Some(found) = &found
            && self.adopt(found, &revision, &objects, &loaded.chart).await?
        {
            return Ok(());
        }
        self.begin(kind, revision, objects, found.as_ref()).await?;
        self.fresh.loaded = self.fresh.is_brief().then(|| loaded.clone());
        for warning in output.warnings {
            self.keeper.pass.masked_event(Reason::RenderWarning, &warning).await;
        }
        Ok(())
    }
}
