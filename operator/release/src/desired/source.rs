//! Getting the chart that a HelmChart names.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::names::OWNER;
use becket_api::{HelmChart, LocalReference};
use becket_apply::{Context, compute_metered, inputs};
use becket_chart::Chart;
use becket_cluster::{Kind, MetadataExt, TypedResource};
use becket_plan::{ObjectKey, kinds};
use becket_source::{Archive, Request, Reserved, within_budget};
use becket_store::{digest, read_record};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::download::Download;
use super::values::{Data, refuse_encrypted_chart};
use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::loaded::LoadedChart;
use crate::spec::Spec;

const API_MARKER: &str = "%{KUBERNETES_API}%";
/// Releases that ask for one chart within this time share the server's answer.
const SHARED_FOR: Duration = Duration::from_secs(10);

pub(super) struct ChartRequest {
    pub version: String,
    /// How old an answer that another release got may be. `None` is the usual time.
    pub max_age: Option<Duration>,
    /// The digest of a cached archive that will do if the server fails.
    pub fallback: Option<String>,
}

pub(super) fn is_local(spec: &Spec) -> bool {
    spec.chart.chart_content.is_empty() && ["./", "../"].iter().any(|start| spec.chart.chart.starts_with(start))
}

/// How often to look for a changed chart. `None` if the chart cannot change while the spec stays the same.
pub(super) fn refresh_period(cx: &ReleaseContext<'_>) -> Option<Duration> {
    let floats = || cx.spec.chart.chart_content.is_empty() && request_without_credentials(cx).floats();
    if is_local(cx.spec) { Some(cx.rules.resync) } else { floats().then_some(cx.shared.settings.refresh) }
}

/// `None` while the chart is being downloaded.
pub(super) async fn load_chart(
    cx: &ReleaseContext<'_>,
    download: &mut Download,
    request: ChartRequest,
) -> Result<Option<Arc<LoadedChart>>> {
    if is_local(cx.spec) {
        let path = local_path(cx).await?;
        let (chart, memory) = compute_metered(cx.limits, move || Chart::from_path(&path).inspect(hash)).await?;
        let chart = chart.map_err(Error::UnreadableDirectory)?;
        refuse_encrypted_chart(&chart).map_err(|cause| Error::Values {
            message: format!("chart {}: {cause}", cx.spec.chart.chart),
            is_watched: false,
        })?;
        return Ok(Some(LoadedChart::new(chart, String::new(), memory)));
    }
    let is_inline = !cx.spec.chart.chart_content.is_empty();
    let (archive, _archive_memory) = if is_inline {
        let archive = becket_source::from_content(&cx.spec.chart.chart_content);
        (archive.map_err(|error| Error::InvalidSpec(error.to_string()))?, None)
    } else {
        let Some(Reserved { archive, reservation }) = fetch(cx, download, request).await? else { return Ok(None) };
        (archive, Some(reservation))
    };
    open(cx, archive, is_inline).await.map(Some)
}

/// The chart with this archive's digest, if the cache still has it.
pub(super) async fn load_cached(cx: &ReleaseContext<'_>, digest: &str) -> Result<Option<Arc<LoadedChart>>> {
    let read = async { cx.shared.fetcher.cached(digest).await.ok_or(()) };
    match within_budget(cx.limits.memory().account().clone(), read).await {
        Ok(Ok(Reserved { archive, reservation: _held })) => open(cx, archive, false).await.map(Some),
        Ok(Err(())) => Ok(None),
        Err(refusal) => Err(cx.limits.refused(refusal).into()),
    }
}

async fn open(
    cx: &ReleaseContext<'_>,
    Archive { bytes, digest }: Archive,
    is_inline: bool,
) -> Result<Arc<LoadedChart>> {
    if let Some(loaded) = cx.shared.charts.get(&digest) {
        return Ok(loaded);
    }
    let (chart, memory) = compute_metered(cx.limits, move || Chart::from_archive(&bytes).inspect(hash)).await?;
    let loaded = match chart {
        Ok(chart) => LoadedChart::new(chart, digest, memory),
        Err(error) if is_inline => return Err(Error::InvalidSpec(format!("chartContent: {error}"))),
        Err(error) => return Err(Error::UnreadableArchive(error)),
    };
    cx.shared.charts.share(&loaded);
    Ok(loaded)
}

/// A chart remembers its digest, and hashing a large one later would hold up the runtime.
fn hash(chart: &Chart) {
    chart.digest();
}

async fn fetch(cx: &ReleaseContext<'_>, download: &mut Download, wanted: ChartRequest) -> Result<Option<Reserved>> {
    let key = digest(&[&cx.spec.digest, &cx.spec.sync, &wanted.version]);
    let (fetcher, request) = (cx.shared.fetcher.clone(), Request { version: wanted.version, ..request(cx).await? });
    let max_age = wanted.max_age.unwrap_or(SHARED_FOR.min(cx.shared.settings.refresh / 2));
    let fetch = async move {
        match (fetcher.fetch(&request, max_age).await, wanted.fallback) {
            (Err(error), Some(digest)) if !error.is_permanent() => fetcher.cached(&digest).await.ok_or(error),
            (fetched, _) => fetched,
        }
    };
    let fetched = download.poll(cx, key, within_budget(cx.limits.memory().account().clone(), fetch)).await?;
    Ok(fetched.transpose().map_err(|refusal| cx.limits.refused(refusal))?.transpose()?)
}

fn request_without_credentials(cx: &ReleaseContext<'_>) -> Request {
    let spec = &cx.spec.chart;
    Request {
        chart: spec.chart.replace(API_MARKER, cx.admin.authority()),
        repo: spec.repo.clone(),
        version: spec.version.clone(),
        pass_credentials: spec.auth_pass_credentials,
        insecure_skip_tls_verify: spec.insecure_skip_tls_verify,
        plain_http: spec.plain_http,
        ..Request::default()
    }
}

async fn request(cx: &ReleaseContext<'_>) -> Result<Request> {
    let (spec, mut request) = (&cx.spec.chart, request_without_credentials(cx));
    let lacks = |message: &str| Error::Credentials(message.into());
    if let Some(auth) = referenced::<Secret>(cx, "authSecret", &spec.auth_secret).await? {
        let pair = |first: &str, second: &str| auth.get(first).zip(auth.get(second));
        // As in k3s's Job. A Secret that was made with `echo` or `--from-file` ends with a line break.
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned();
        request.basic_auth = pair("username", "password").map(|(name, password)| (text(name), text(password)));
        request.client_identity_pem = pair("tls.crt", "tls.key").map(|(chain, key)| [&**chain, key].join(&b'\n'));
        if request.basic_auth.is_none() && request.client_identity_pem.is_none() {
            return Err(lacks("authSecret has neither username and password nor tls.crt and tls.key"));
        }
    }
    if let Some(mut docker) = referenced::<Secret>(cx, "dockerRegistrySecret", &spec.docker_registry_secret).await? {
        let config = docker.remove(".dockerconfigjson");
        request.docker_config = Some(config.ok_or_else(|| lacks("dockerRegistrySecret has no key .dockerconfigjson"))?);
    }
    let mut pems = vec![spec.repo_ca.clone().into_bytes()];
    pems.extend(
        referenced::<ConfigMap>(cx, "repoCAConfigMap", &spec.repo_ca_config_map)
            .await?
            .unwrap_or_default()
            .into_values(),
    );
    if spec.chart.contains(API_MARKER) {
        let pem =
            |der| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", BASE64_STANDARD.encode(der));
        pems.extend(cx.admin.certificates().iter().map(|der| pem(der).into_bytes()));
    }
    pems.retain(|pem| !pem.is_empty());
    request.ca_pem = pems.join(&b'\n');
    Ok(request)
}

/// The keys of the object that a field names, or `None` if the field is not set.
async fn referenced<K: TypedResource>(
    cx: &Context<'_>,
    field: &str,
    reference: &Option<LocalReference>,
) -> Result<Option<Data>> {
    let Some(reference) = reference.as_ref().filter(|reference| !reference.name.is_empty()) else { return Ok(None) };
    let key = Kind::of::<K>().key(&cx.owner.namespace, &reference.name);
    read_data(cx, &key, false)
        .await?
        .ok_or_else(|| Error::Credentials(format!("{field}: {key} does not exist")))
        .map(Some)
}

/// The keys of a Secret or a ConfigMap in the HelmChart's namespace, or `None` if it does not exist.
pub(super) async fn read_data(cx: &Context<'_>, key: &ObjectKey, is_watched: bool) -> Result<Option<Data>> {
    async fn read<K: TypedResource>(cx: &Context<'_>, key: &ObjectKey, is_watched: bool) -> Result<Option<K>> {
        Ok(if is_watched { inputs::read(cx, &key.name).await? } else { inputs::read_unwatched(cx, &key.name).await? })
    }
    let (binary, text) = match kinds::is_secret(key) {
        true => read::<Secret>(cx, key, is_watched).await?.map(|secret| (secret.data, None)).unzip(),
        false => read::<ConfigMap>(cx, key, is_watched).await?.map(|map| (map.binary_data, map.data)).unzip(),
    };
    let text = text.flatten().into_iter().flatten().map(|(name, text)| (name, text.into_bytes()));
    Ok(binary.map(|binary| binary.into_iter().flatten().map(|(name, bytes)| (name, bytes.0)).chain(text).collect()))
}

/// Only a file's record can show that a HelmChart comes from that file, as anyone could set the owner label.
async fn local_path(cx: &ReleaseContext<'_>) -> Result<PathBuf> {
    let key = cx.owner.key();
    let metadata = cx.admin.get_metadata(&Kind::of::<HelmChart>(), &key).await?.unwrap_or_default();
    let addon = match metadata.label(OWNER) {
        Some(id) => read_record(cx.admin, id).await?,
        None => None,
    };
    let file = addon.filter(|addon| addon.inventory.get(&key).is_some()).and_then(|addon| addon.file);
    let source = PathBuf::from(file.map(|file| file.source).unwrap_or_default());
    let root = cx.shared.directories.iter().find(|root| source.starts_with(root));
    let root =
        root.ok_or_else(|| Error::LocalChart("a path works only for a HelmChart in a manifests directory".into()))?;
    becket_directory::local_chart(&source, root, &cx.spec.chart.chart)
        .map_err(|error| Error::LocalChart(error.to_string()))
}
