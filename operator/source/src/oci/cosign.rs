//! Finds the cosign signatures of an artifact.

use serde::{Deserialize, Serialize};

use super::manifest::{Descriptor, Manifest};
use super::registry::Registry;
use crate::archive::sha256;
use crate::cosign_keys::{CosignKeys, Signature};
use crate::error::Error;
use crate::http;

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// How many signatures and referrers of one artifact are looked at.
const MAX_SIGNATURES: usize = 64;
/// A larger bundle is an attestation, such as a list of packages.
const MAX_SIGNATURE_BYTES: usize = 128 << 10;

/// All that is needed to verify a chart's archive with no registry. This is a stored format.
#[derive(Deserialize, Serialize)]
pub(crate) struct SignedChart {
    /// The signed manifest. If that is an image index, the chart's own manifest follows.
    pub(super) manifests: Vec<String>,
    pub(super) signatures: Vec<Signature>,
}

impl SignedChart {
    pub fn verify(&self, keys: &CosignKeys, archive_digest: &str) -> Result<(), Error> {
        // From the archive up, each manifest must name what came before it.
        let mut digest = archive_digest.to_owned();
        for (depth, text) in self.manifests.iter().rev().enumerate() {
            let manifest: Manifest = serde_json::from_str(text).unwrap_or_default();
            let named =
                if depth == 0 { Vec::from_iter(manifest.chart_layer()) } else { manifest.manifests.iter().collect() };
            if !named.iter().any(|one| one.sha256().as_ref() == Some(&digest)) {
                return Err(Error::failed("its signatures are for another archive"));
            }
            digest = sha256(text.as_bytes());
        }
        keys.check(&self.signatures, &digest)
    }
}

impl Registry<'_> {
    /// Succeeds if one of the keys has signed the manifest with this digest.
    pub async fn verify(&mut self, keys: &CosignKeys, digest: &str) -> Result<(), Error> {
        let mut signatures = self.legacy_signatures(digest).await?;
        if keys.check(&signatures, digest).is_err() {
            signatures.extend(self.bundles(digest).await?);
        }
        keys.check(&signatures, digest)
    }

    pub(super) async fn legacy_signatures(&mut self, digest: &str) -> Result<Vec<Signature>, Error> {
        let manifest = self.find(&format!("manifests/sha256-{digest}.sig")).await?.unwrap_or_default();
        self.signatures_in(&manifest, MAX_SIGNATURES).await
    }

    /// Referrers are not chosen by `artifactType`, as cosign lists its bundle under a type that says nothing.
    pub(super) async fn bundles(&mut self, digest: &str) -> Result<Vec<Signature>, Error> {
        let index = match self.find(&format!("referrers/sha256:{digest}")).await? {
            Some(index) => index,
            None => self.find(&format!("manifests/sha256-{digest}")).await?.unwrap_or_default(),
        };
        let mut bundles = Vec::new();
        for referrer in index.manifests.iter().rev().filter_map(Descriptor::sha256).take(MAX_SIGNATURES) {
            let manifest = self.find(&format!("manifests/sha256:{referrer}")).await?.unwrap_or_default();
            bundles.extend(self.signatures_in(&manifest, 1).await?);
        }
        Ok(bundles)
    }

    /// The newest come first.
    async fn signatures_in(&mut self, manifest: &Manifest, most: usize) -> Result<Vec<Signature>, Error> {
        let is_signature = |layer: &&Descriptor| {
            (layer.media_type == SIMPLE_SIGNING || layer.media_type.starts_with(BUNDLE))
                && layer.size <= MAX_SIGNATURE_BYTES as u64
        };
        let mut signatures = Vec::new();
        for layer in manifest.layers.iter().rev().filter(is_signature).take(most) {
            let Some(blob) = layer.sha256() else { continue };
            let bytes = http::body(self.blob(&blob).await?, MAX_SIGNATURE_BYTES).await?;
            let text = String::from_utf8(bytes).unwrap_or_default();
            signatures.push(match layer.annotation(SIGNATURE_ANNOTATION) {
                Some(signature) => Signature::Legacy { payload: text, signature: signature.into() },
                None => Signature::Bundle(text),
            });
        }
        Ok(signatures)
    }
}
