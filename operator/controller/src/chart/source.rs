//! Getting the chart that a HelmChart names, and knowing when to look for a newer one.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::names::OWNER;
use becket_api::{LocalReference, Reason};
use becket_chart::Chart;
use becket_cluster::Kind;
use becket_plan::json::label;
use becket_source::{Archive, Request};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::Release;
use super::loaded::Loaded;
use super::spec::invalid;
use super::values::content;
use crate::pass::PATIENCE;
use crate::record;
use crate::registry::Demand;
use crate::setback::{Result, Retry, Setback};

const API_MARKER: &str = "%{KUBERNETES_API}%";
/// Releases that ask for one chart within this time share the answer.
const SHARED_FOR: Duration = Duration::from_secs(10);

/// What is to be fetched.
pub(super) struct Order {
    pub version: String,
    /// Asks the server, whatever it has just told another release.
    pub is_urgent: bool,
    /// An archive that will do if the server fails.
    pub fallback: Option<String>,
}

impl Release<'_, '_> {
    fn is_local(&self) -> bool {
        let chart = &self.spec.chart;
        chart.chart_content.is_empty() && ["./", "../"].iter().any(|start| chart.chart.starts_with(start))
    }

    fn refresh_period(&self) -> Option<Duration> {
        let settings = &self.keeper.context.settings;
        let floats = || self.spec.chart.chart_content.is_empty() && self.bare_request().floats();
        if self.is_local() { Some(settings.resync) } else { floats().then_some(settings.refresh) }
    }

    /// A restart asks no server, so the first period counts from the first pass.
    pub(super) fn is_refresh_due(&mut self) -> bool {
        let Some(period) = self.refresh_period() else { return false };
        let is_first = self.keeper.pass.memory.refreshed_at.is_none();
        if self.is_local() || (is_first && self.keeper.context.settings.once) {
            return true;
        }
        self.keeper.pass.memory.refreshed_at.get_or_insert_with(Instant::now).elapsed() >= period
    }

    pub(super) fn next_refresh(&self) -> Option<Instant> {
        self.keeper.pass.memory.refreshed_at?.checked_add(self.refresh_period()?)
    }

    /// A newer chart may be the change that a setback waits for.
    pub(super) fn with_refresh(&self, setback: Setback) -> Setback {
        let left =
            self.next_refresh().map(|due| due.saturating_duration_since(Instant::now())).filter(|left| !left.is_zero());
        match (setback.retry, left.or(self.refresh_period())) {
            (Retry::OnChange, Some(left)) => setback.retry(Retry::After(left)),
            (Retry::After(delay), Some(left)) => setback.retry(Retry::After(delay.min(left))),
            _ => setback,
        }
    }

    pub(super) async fn load(&mut self, order: Order) -> Result<Arc<Loaded>> {
        let context = self.keeper.context.clone();
        if self.is_local() {
            let path = self.local_path().await?;
            let load = move || Chart::from_path(&path).map_err(|error| Setback::new(Reason::SourceUnavailable, error));
            return Ok(Loaded::new(context.compute(load).await?, String::new()));
        }
        let is_inline = !self.spec.chart.chart_content.is_empty();
        let archive = match is_inline {
            true => becket_source::from_content(&self.spec.chart.chart_content)
                .map_err(|error| invalid(error.to_string()))?,
            false => self.fetch(order).await?,
        };
        if let Some(loaded) = context.charts.get(&archive.digest) {
            return Ok(loaded);
        }
        let load = move || match Chart::from_archive(&archive.bytes) {
            Ok(chart) => Ok(Loaded::new(chart, archive.digest)),
            Err(error) if is_inline => Err(invalid(format!("chartContent: {error}"))),
            Err(error) => Err(Setback::new(Reason::SourceUnavailable, format!("the chart cannot be read: {error}"))),
        };
        context.compute(load).await.inspect(|loaded| context.charts.share(loaded))
    }

    async fn fetch(&mut self, order: Order) -> Result<Archive> {
        let context = self.keeper.context.clone();
        let request = Request { version: order.version, ..self.request().await? };
        let max_age = if order.is_urgent { Duration::ZERO } else { SHARED_FOR.min(context.settings.refresh / 2) };
        let error = match self.repairing_meanwhile(context.fetcher.fetch(&request, max_age)).await? {
            Ok(archive) => return Ok(archive),
            Err(error) if error.is_permanent() => return Err(invalid(error.to_string())),
            Err(error) => error,
        };
        if let Some(digest) = order.fallback
            && let Some(archive) = context.fetcher.cached(&digest).await
        {
            return Ok(archive);
        }
        let retry = error.retry_after().map_or(Retry::Backoff, Retry::NotBefore);
        Err(Setback::new(Reason::SourceUnavailable, error).retry(retry))
    }

    /// A server that hangs must hold up neither repairs nor a corrected spec.
    async fn repairing_meanwhile<T>(&mut self, future: impl Future<Output = T>) -> Result<T> {
        let mut future = pin!(future);
        if let Ok(result) = timeout(PATIENCE, &mut future).await {
            return Ok(result);
        }
        let (context, owner) = (self.keeper.context.clone(), self.keeper.pass.owner.clone());
        let (registry, signal) = (&context.registry, context.registry.signal(&owner));
        let mut suspects = self.keeper.pass.work.suspects.take();
        self.keeper.pass.leave_lane();
        if self.keeper.record.waiting {
            self.keeper.save().await?;
        }
        let result = loop {
            if registry.demand(&owner) == Demand::Change {
                break Err(Setback::interrupted());
            }
            if suspects.as_ref().is_none_or(|keys| !keys.is_empty()) && !self.keeper.record.released {
                self.history = None;
                self.keeper.pass.work.suspects.clone_from(&suspects);
                self.answer_outsiders().await?;
                self.mend(suspects.as_ref()).await?;
                self.keeper.pass.work.suspects = None;
            }
            tokio::select! {
                result = &mut future => break Ok(result),
                () = signal.notified() => suspects = Some(registry.take_cues(&owner)),
            }
        };
        self.keeper.pass.rejoin_lane().await;
        self.history = None;
        result
    }

    fn bare_request(&self) -> Request {
        let spec = &self.spec.chart;
        Request {
            chart: spec.chart.replace(API_MARKER, self.keeper.context.client.authority()),
            repo: spec.repo.clone(),
            version: spec.version.clone(),
            pass_credentials: spec.auth_pass_credentials,
            insecure_skip_tls_verify: spec.insecure_skip_tls_verify,
            plain_http: spec.plain_http,
            ..Request::default()
        }
    }

    async fn request(&mut self) -> Result<Request> {
        let (spec, mut request) = (&self.spec.chart, self.bare_request());
        let auth = self.referenced("authSecret", "Secret", &spec.auth_secret).await?;
        let docker = self.referenced("dockerRegistrySecret", "Secret", &spec.docker_registry_secret).await?;
        let authorities = self.referenced("repoCAConfigMap", "ConfigMap", &spec.repo_ca_config_map).await?;
        let lacks = |message: &str| Setback::new(Reason::SourceUnavailable, message);
        if let Some(auth) = &auth {
            let pair = |first, second| content(auth, first).zip(content(auth, second));
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            request.basic_auth = pair("username", "password").map(|(name, password)| (text(&name), text(&password)));
            request.client_identity_pem = pair("tls.crt", "tls.key").map(|(chain, key)| [chain, key].join(&b'\n'));
            if request.basic_auth.is_none() && request.client_identity_pem.is_none() {
                return Err(lacks("authSecret has neither username and password nor tls.crt and tls.key"));
            }
        }
        if let Some(docker) = &docker {
            let config = content(docker, ".dockerconfigjson");
            request.docker_config =
                Some(config.ok_or_else(|| lacks("dockerRegistrySecret has no key .dockerconfigjson"))?);
        }
        let mut pems = vec![spec.repo_ca.clone().into_bytes()];
        if let Some(map) = &authorities {
            let keys = ["data", "binaryData"].into_iter().filter_map(|field| map[field].as_object()).flatten();
            pems.extend(keys.filter_map(|(key, _)| content(map, key)));
        }
        if spec.chart.contains(API_MARKER) {
            let pem = |der| {
                format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", BASE64_STANDARD.encode(der))
            };
            pems.extend(self.keeper.context.client.certificates().iter().map(|der| pem(der).into_bytes()));
        }
        pems.retain(|pem| !pem.is_empty());
        request.ca_pem = pems.join(&b'\n');
        Ok(request)
    }

    async fn referenced(&self, field: &str, kind: &str, reference: &Option<LocalReference>) -> Result<Option<Value>> {
        let Some(reference) = reference.as_ref().filter(|reference| !reference.name.is_empty()) else {
            return Ok(None);
        };
        let kind = Kind::core(kind);
        let key = kind.key(&self.spec.owner.namespace, &reference.name);
        let missing = || Setback::new(Reason::SourceUnavailable, format!("{field}: {key} does not exist"));
        self.keeper.context.client.get(&kind.at(&key)?).await?.ok_or_else(missing).map(Some)
    }

    /// Only the record of a file can say that a HelmChart is from it: anyone could set the label.
    async fn local_path(&self) -> Result<PathBuf> {
        let (context, key) = (&self.keeper.context, self.spec.owner.key());
        let addon = match self.keeper.pass.resource.as_ref().and_then(|resource| label(resource, OWNER)) {
            Some(id) => record::read(&context.client, id).await?,
            None => None,
        };
        let file = addon.filter(|addon| addon.inventory.get(&key).is_some()).and_then(|addon| addon.file);
        let source = PathBuf::from(file.map(|file| file.source).unwrap_or_default());
        let refuse = |cause: String| Setback::new(Reason::InvalidSpec, format!("chart: {cause}"));
        let root = context.files.root_of(&source);
        let root = root.ok_or_else(|| refuse("a path works only for a HelmChart in a manifests directory".into()))?;
        becket_directory::local_chart(&source, root, &self.spec.chart.chart).map_err(|error| refuse(error.to_string()))
    }
}
