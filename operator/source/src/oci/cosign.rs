//! Checks the signatures that `cosign sign --key` makes, in the format of cosign 2 and in the bundle of cosign 3.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::manifest::{Descriptor, Manifest};
use super::registry::Registry;
use super::response::MAX_JSON_BYTES;
use crate::archive::{decode_base64, sha256};
use crate::error::Error;
use crate::http;

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const STATEMENT: &str = "application/vnd.in-toto+json";
/// An attestation by the same key, such as a scan's report, has another type and is no approval.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// How many signatures and referrers of one artifact are looked at.
const MAX_SIGNATURES: usize = 64;

/// A key fits only the algorithms of its own type. cosign 2 hashes with SHA-256 on every curve.
static ALGORITHMS: [&dyn VerificationAlgorithm; 7] = [
    &signature::ECDSA_P256_SHA256_ASN1,
    &signature::ECDSA_P384_SHA256_ASN1,
    &signature::ECDSA_P384_SHA384_ASN1,
    &signature::ECDSA_P521_SHA256_ASN1,
    &signature::ECDSA_P521_SHA512_ASN1,
    &signature::RSA_PKCS1_2048_8192_SHA256,
    &signature::ED25519,
];

/// Public keys, of which any one may have signed.
#[derive(Clone, Default)]
pub struct CosignKeys(Vec<SubjectPublicKeyInfoDer<'static>>);

impl CosignKeys {
    /// Adds each `PUBLIC KEY` block of a text, and passes over all else.
    pub fn add_pem(&mut self, text: &str) {
        self.0.extend(SubjectPublicKeyInfoDer::pem_slice_iter(text.as_bytes()).map_while(Result::ok));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn digest(&self) -> String {
        sha256(self.0.iter().map(|key| sha256(key)).collect::<String>().as_bytes())
    }

    /// Succeeds if one of the keys has signed the manifest with this digest.
    pub async fn verify(&self, registry: &mut Registry<'_>, digest: &str) -> Result<(), Error> {
        let legacy = registry.find(&format!("manifests/sha256-{digest}.sig")).await?.unwrap_or_default();
        let mut is_signed = !legacy.layers.is_empty();
        if self.has_signed(registry, &legacy, digest).await? {
            return Ok(());
        }
        for referrer in referrers(registry, digest).await? {
            let manifest = registry.find(&format!("manifests/sha256:{referrer}")).await?.unwrap_or_default();
            is_signed |= manifest.layers.iter().any(is_signature);
            if self.has_signed(registry, &manifest, digest).await? {
                return Ok(());
            }
        }
        let cause = if is_signed { "has no valid signature by a trusted key" } else { "has no cosign signature" };
        Err(Error::failed(format!("sha256:{digest} {cause}")))
    }

    async fn has_signed(
        &self,
        registry: &mut Registry<'_>,
        signatures: &Manifest,
        digest: &str,
    ) -> Result<bool, Error> {
        // The newest signature is the last.
        for layer in signatures.layers.iter().rev().filter(|layer| is_signature(layer)).take(MAX_SIGNATURES) {
            let Some(blob) = layer.sha256() else { continue };
            let bytes = http::body(registry.blob(&blob).await?, MAX_JSON_BYTES).await?;
            let is_valid = match layer.media_type == SIMPLE_SIGNING {
                true => self.accept_payload(&bytes, layer.annotation(SIGNATURE_ANNOTATION).unwrap_or_default(), digest),
                false => self.accept_bundle(&bytes, digest),
            };
            if is_valid {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The payload also names the first repository. That is not compared, so that a mirror works.
    fn accept_payload(&self, payload: &[u8], signature: &str, digest: &str) -> bool {
        self.accept(payload, signature)
            && parse(payload)["critical"]["image"]["docker-manifest-digest"] == format!("sha256:{digest}")
    }

    fn accept_bundle(&self, bundle: &[u8], digest: &str) -> bool {
        let envelope = &parse(bundle)["dsseEnvelope"];
        let payload = envelope["payload"].as_str().and_then(decode_base64).unwrap_or_default();
        let signed =
            [format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len()).as_bytes(), &payload].concat();
        let mut signatures = items(&envelope["signatures"]).take(MAX_SIGNATURES).filter_map(|one| one["sig"].as_str());
        let statement = parse(&payload);
        signatures.any(|signature| self.accept(&signed, signature))
            && statement["predicateType"] == SIGN_PREDICATE
            && items(&statement["subject"]).any(|subject| subject["digest"]["sha256"] == digest)
    }

    fn accept(&self, message: &[u8], signature: &str) -> bool {
        let signature = decode_base64(signature).unwrap_or_default();
        let mut keys = self.0.iter().flat_map(|key| ALGORITHMS.map(|algorithm| UnparsedPublicKey::new(algorithm, key)));
        keys.any(|key| key.verify(message, &signature).is_ok())
    }
}

/// They are not chosen by `artifactType`, as cosign lists its bundle under a type that says nothing.
async fn referrers(registry: &mut Registry<'_>, digest: &str) -> Result<Vec<String>, Error> {
    let index = match registry.find(&format!("referrers/sha256:{digest}")).await? {
        Some(index) => index,
        None => registry.find(&format!("manifests/sha256-{digest}")).await?.unwrap_or_default(),
    };
    Ok(index.manifests.iter().rev().filter_map(Descriptor::sha256).take(MAX_SIGNATURES).collect())
}

fn is_signature(layer: &Descriptor) -> bool {
    layer.media_type == SIMPLE_SIGNING || layer.media_type.starts_with(BUNDLE)
}

/// Null if it is not JSON.
fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
