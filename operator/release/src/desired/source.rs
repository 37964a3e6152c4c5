//! Getting the chart that a HelmChart names.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::HelmChart;
use becket_api::names::{ENCRYPTED, OWNER};
use becket_apply::{Context, compute_metered, inputs};
use becket_chart::{Chart, MissingDependency};
use becket_cluster::{Kind, MetadataExt, TypedResource};
use becket_plan::{ObjectKey, kinds};
use becket_sops::EncryptedFields;
use becket_source::{Archive, CosignKeys, Request, Reserved, within_budget};
use becket_store::{digest, read_record};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::download::Download;
use super::layers::Data;
use super::request::{self, API_MARKER, is_local};
use super::values::refuse_encrypted_chart;
use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::loaded::LoadedChart;

/// Releases that ask for one chart within this time share the server's answer.
const SHARED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct ChartRequest {
    pub version: String,
    /// How old an answer that another release got may be. `None` is the usual time.
    pub max_age: Option<Duration>,
    /// The digest of a cached archive that will do if the server fails.
    pub fallback: Option<String>,
    pub verify_keys: Option<CosignKeys>,
}

/// How often to look for a changed chart. `None` if the chart cannot change while the spec stays the same.
pub(super) fn refresh_period(cx: &ReleaseContext<'_>) -> Option<Duration> {
    let floats = || cx.spec.chart.chart_content.is_empty() && request::without_credentials(cx.spec).floats();
    if is_local(cx.spec) { Some(cx.rules.resync) } else { floats().then_some(cx.shared.settings.refresh) }
}

/// `None` while the chart is being downloaded.
pub(super) async fn load_chart(
    cx: &ReleaseContext<'_>,
    download: &mut Download,
    request: ChartRequest,
) -> Result<Option<Arc<LoadedChart>>> {
    if is_local(cx.spec) {
        return load_local(cx, download).await;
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

/// `None` while one of its dependencies is being downloaded.
async fn load_local(cx: &ReleaseContext<'_>, download: &mut Download) -> Result<Option<Arc<LoadedChart>>> {
    let (file, mut found) = (holding_file(cx).await?, Vec::new());
    let finder = cx.shared.local_charts.for_file(cx.owner, &file)?;
    let read = async |place: PathBuf| {
        let (chart, memory) = compute_metered(cx.limits, move || Chart::from_path(&place).inspect(hash)).await?;
        let chart = chart.map_err(|error| finder.unreadable(&error))?;
        refuse_encrypted_chart(cx.spec, &chart).map(|()| (chart, memory))
    };
    let (path, place) = finder.find(&file, &cx.spec.chart.chart)?;
    let (chart, memory) = read(place).await?;
    for dependency in chart.missing_dependencies().map_err(|error| finder.unreadable(&error))? {
        let (subchart, reserved) = match dependency.path() {
            Some(beside) => read(finder.find(&path.join("Chart.yaml"), &beside.to_string_lossy())?.1).await?,
            None => {
                let Some(Reserved { archive, reservation: _held }) =
                    fetch_dependency(cx, download, &dependency).await?
                else {
                    return Ok(None);
                };
                let (subchart, reserved) =
                    compute_metered(cx.limits, move || Chart::from_archive(&archive.bytes)).await?;
                (subchart.map_err(Error::UnreadableArchive)?, reserved)
            }
        };
        memory.merge(&reserved);
        found.push((dependency, subchart));
    }
    let (chart, _) = compute_metered(cx.limits, move || chart.with_dependencies(&found).inspect(hash)).await?;
    Ok(Some(LoadedChart::new(chart.map_err(|error| finder.unreadable(&error))?, String::new(), memory)))
}

/// A local chart is read again at each resync, and that must not ask a server each time.
async fn fetch_dependency(
    cx: &ReleaseContext<'_>,
    download: &mut Download,
    wanted: &MissingDependency,
) -> Result<Option<Reserved>> {
    let (fetcher, request) = (cx.shared.fetcher.clone(), request::for_dependency(&request(cx).await?, wanted));
    let key = digest(&[&request.repo, &request.chart, &request.version]);
    let max_age = if request.floats() { cx.shared.settings.refresh } else { Duration::MAX };
    let fetch = async move { fetcher.fetch(&request, max_age).await };
    let fetched = download.poll(cx, key, within_budget(cx.limits.memory().account().clone(), fetch)).await?;
    Ok(fetched.transpose().map_err(|refusal| cx.limits.refused(refusal))?.transpose()?)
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
    let keys = wanted.verify_keys.as_ref().map(CosignKeys::digest).unwrap_or_default();
    let (key, fetcher) = (digest(&[&cx.spec.digest, &cx.spec.sync, &wanted.version, &keys]), cx.shared.fetcher.clone());
    let as_written = Request { verify_keys: wanted.verify_keys, ..request(cx).await? };
    let request = Request { version: wanted.version, ..as_written.clone() };
    let max_age = wanted.max_age.unwrap_or(SHARED_FOR.min(cx.shared.settings.refresh / 2));
    let fetch = async move {
        // For a HelmChart with no version, a pin counts for more than the version that is installed.
        if request.version != as_written.version
            && let Some(pinned) = fetcher.vendored(&as_written)?
        {
            return Ok(pinned);
        }
        match (fetcher.fetch(&request, max_age).await, wanted.fallback) {
            (Err(error), Some(digest)) if !error.is_permanent() => fetcher.cached(&digest).await.ok_or(error),
            (fetched, _) => fetched,
        }
    };
    let fetched = download.poll(cx, key, within_budget(cx.limits.memory().account().clone(), fetch)).await?;
    Ok(fetched.transpose().map_err(|refusal| cx.limits.refused(refusal))?.transpose()?)
}

async fn request(cx: &ReleaseContext<'_>) -> Result<Request> {
    let found =
        read_all(cx, request::credentials(cx.spec).into_iter().flatten().map(|key| (key, false)).collect()).await?;
    let mut request = cx.shared.settings.with_rights(cx.spec, request::with_credentials(cx.spec, &found)?);
    if request.chart.contains(API_MARKER) {
        request.chart = request.chart.replace(API_MARKER, cx.admin.authority());
        for der in cx.admin.certificates() {
            let encoded = BASE64_STANDARD.encode(der);
            request
                .ca_pem
                .extend(format!("\n-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----").bytes());
        }
    }
    Ok(request)
}

/// The keys of a Secret or a ConfigMap in the HelmChart's namespace, or `None` if it does not exist.
async fn read_data(cx: &Context<'_>, key: &ObjectKey, is_watched: bool) -> Result<Option<Data>> {
    async fn read<K: TypedResource>(cx: &Context<'_>, key: &ObjectKey, is_watched: bool) -> Result<Option<K>> {
        Ok(if is_watched { inputs::read(cx, &key.name).await? } else { inputs::read_unwatched(cx, &key.name).await? })
    }
    let found = match kinds::is_secret(key) {
        true => read::<Secret>(cx, key, is_watched).await?.map(|secret| (secret.metadata, secret.data, None)),
        false => read::<ConfigMap>(cx, key, is_watched).await?.map(|map| (map.metadata, map.binary_data, map.data)),
    };
    Ok(found.map(|(metadata, binary, text)| {
        let text = text.into_iter().flatten().map(|(name, text)| (name, text.into_bytes()));
        let entries = binary.into_iter().flatten().map(|(name, bytes)| (name, bytes.0)).chain(text).collect();
        Data { entries, encrypted: EncryptedFields::from_annotation(metadata.annotation(ENCRYPTED)) }
    }))
}

/// Those of the objects that exist, each with whether it is to be watched.
pub(super) async fn read_all(cx: &Context<'_>, keys: Vec<(ObjectKey, bool)>) -> Result<HashMap<ObjectKey, Data>> {
    let mut found = HashMap::new();
    for (key, is_watched) in keys {
        found.extend(read_data(cx, &key, is_watched).await?.map(|data| (key, data)));
    }
    Ok(found)
}

/// Whether the local chart lies in a fetched tree.
pub(super) async fn is_fetched(cx: &ReleaseContext<'_>) -> Result<bool> {
    Ok(cx.shared.local_charts.for_file(cx.owner, &holding_file(cx).await?)?.is_fetched())
}

/// The path of the HelmChart's file, or an empty one. Only a file's record can show that a HelmChart comes from that
/// file, as anyone could set the owner label.
async fn holding_file(cx: &ReleaseContext<'_>) -> Result<PathBuf> {
    let key = cx.owner.key();
    let metadata = cx.admin.get_metadata(&Kind::of::<HelmChart>(), &key).await?.unwrap_or_default();
    let addon = match metadata.label(OWNER) {
        Some(id) => read_record(cx.admin, id).await?,
        None => None,
    };
    let file = addon.filter(|addon| addon.inventory.get(&key).is_some()).and_then(|addon| addon.file);
    Ok(file.map(|file| file.source).unwrap_or_default().into())
}
