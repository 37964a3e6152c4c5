//! Pulls a chart from a registry: a tag, its manifest, and the layer that is the chart.

use std::collections::HashMap;

use becket_semver::Version;
use parking_lot::Mutex;

use super::cosign::SignedChart;
use super::manifest::{Descriptor, Manifest};
use super::registry::Registry;
use crate::archive::Archive;
use crate::cache::Cache;
use crate::download;
use crate::error::Error;
use crate::http::Session;
use crate::reference::{Reference, tag_of};
use crate::versions::Wanted;

/// How many manifests of an image index are looked at.
const MAX_INDEXED: usize = 16;
const MAX_KNOWN_MANIFESTS: usize = 16_384;

/// The digest that each manifest's URL last gave, and that of its chart, by access key. That key covers the keys with
/// which the manifest was verified.
#[derive(Default)]
pub(crate) struct KnownManifests(Mutex<HashMap<String, (String, String)>>);

impl KnownManifests {
    fn insert(&self, key: String, manifest: String, chart: String) {
        let mut known = self.0.lock();
        if known.len() >= MAX_KNOWN_MANIFESTS {
            known.clear();
        }
        known.insert(key, (manifest, chart));
    }
}

pub(crate) async fn pull(
    session: &Session<'_>,
    cache: &Cache,
    known: &KnownManifests,
    reference: &Reference,
    version: &str,
) -> Result<Archive, Error> {
    let mut failures = Vec::new();
    for (reference, request) in session.mirrors.for_registry(reference, session.request)? {
        match pull_from(&session.at_registry(&reference, &request)?, cache, known, &reference, version).await {
            Ok(archive) => return Ok(archive),
            Err(error) => failures.push(error),
        }
    }
    Err(Error::of_all(failures))
}

/// The signatures of the chart that `pull` gives. `None` if it has none.
pub(crate) async fn signatures(
    session: &Session<'_>,
    reference: &Reference,
    version: &str,
) -> Result<Option<SignedChart>, Error> {
    let mut failures = Vec::new();
    for (reference, request) in session.mirrors.for_registry(reference, session.request)? {
        match signatures_from(&session.at_registry(&reference, &request)?, &reference, version).await {
            Ok(signed) => return Ok(Some(signed).filter(|signed| !signed.signatures.is_empty())),
            Err(error) => failures.push(error),
        }
    }
    Err(Error::of_all(failures))
}

async fn signatures_from(session: &Session<'_>, reference: &Reference, version: &str) -> Result<SignedChart, Error> {
    let mut registry = Registry::new(session, reference)?;
    let name = manifest_name(&mut registry, reference, version).await?;
    let (digest, signed) = registry.manifest(&name).await?;
    let mut manifests = vec![signed.bytes.clone()];
    manifests.push(choose_in_index(&mut registry, signed).await?.bytes);
    manifests.dedup();
    let mut signatures = registry.legacy_signatures(&digest).await?;
    signatures.extend(registry.bundles(&digest).await?);
    Ok(SignedChart { manifests: manifests.into_iter().flat_map(String::from_utf8).collect(), signatures })
}

async fn pull_from(
    session: &Session<'_>,
    cache: &Cache,
    known: &KnownManifests,
    reference: &Reference,
    version: &str,
) -> Result<Archive, Error> {
    let mut registry = Registry::new(session, reference)?;
    let name = manifest_name(&mut registry, reference, version).await?;
    let url = registry.url(&format!("manifests/{name}"));
    let key = session.access_key(&url);
    let last = known.0.lock().get(&key).cloned();
    let chart = match last {
        Some((manifest, chart)) if registry.head(&name).await?.as_ref() == Some(&manifest) => chart,
        _ => {
            let (digest, manifest) = registry.manifest(&name).await?;
            if let Some(keys) = &session.request.verify_keys {
                registry.verify(keys, &digest).await?;
            }
            let manifest = choose_in_index(&mut registry, manifest).await?;
            let layer = manifest
                .chart_layer()
                .ok_or_else(|| Error::at(&url, "this is not a Helm chart: the manifest has no chart layer"))?;
            let chart = layer.sha256().ok_or_else(|| Error::at(&url, "the chart layer's digest is not a SHA-256"))?;
            known.insert(key, digest, chart.clone());
            chart
        }
    };
    let access_key = session.access_key(&registry.url(&format!("blobs/sha256:{chart}")));
    download::unless_cached(cache, &access_key, Some(&chart), registry.blob(&chart)).await
}

/// A tag, or `sha256:HEX`.
async fn manifest_name(registry: &mut Registry<'_>, reference: &Reference, version: &str) -> Result<String, Error> {
    match (&reference.digest, named_tag(reference, version)?) {
        (Some(digest), tag) => {
            if let Some(tag) = tag {
                registry.check_tag(&tag, digest).await?;
            }
            Ok(format!("sha256:{digest}"))
        }
        (None, Some(tag)) => Ok(tag),
        (None, None) => highest_tag(registry, version).await,
    }
}

/// The tag that the request names outright. As with Helm, that includes a partial version such as `1.2`.
fn named_tag(reference: &Reference, version: &str) -> Result<Option<String>, Error> {
    let is_range = Version::parse(version).is_err() && Wanted::parse(version).is_ok();
    match &reference.tag {
        Some(tag) if !version.is_empty() && tag_of(version).as_ref() != Some(tag) => {
            Err(Error::invalid(format!("version is {version:?}, but chart has the tag {tag:?}")))
        }
        Some(tag) => Ok(Some(tag.clone())),
        None => Ok(tag_of(version).filter(|_| !is_range)),
    }
}

async fn highest_tag(registry: &mut Registry<'_>, version: &str) -> Result<String, Error> {
    let wanted = Wanted::parse(version)?;
    let spelt = registry.tags().await?.into_iter().map(|tag| tag.replace('_', "+"));
    let versions: Vec<_> = spelt.filter(|version| Version::parse_strict(version).is_ok()).collect();
    let chosen = wanted.choose(&versions, String::as_str).map(|version| version.replace('+', "_"));
    chosen.map_err(|cause| Error::at(&registry.url("tags/list"), format!("the chart {cause}")))
}

/// The first manifest of an image index that has a chart. Any other manifest is returned as it is.
async fn choose_in_index(registry: &mut Registry<'_>, mut manifest: Manifest) -> Result<Manifest, Error> {
    for listed in std::mem::take(&mut manifest.manifests).iter().filter_map(Descriptor::sha256).take(MAX_INDEXED) {
        if manifest.chart_layer().is_none() {
            manifest = registry.manifest(&format!("sha256:{listed}")).await?.1;
        }
    }
    Ok(manifest)
}
