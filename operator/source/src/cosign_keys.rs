//! Checks the signatures that `cosign sign --key` makes, in the format of cosign 2 and in the bundle of cosign 3.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::archive::{decode_base64, sha256};
use crate::error::Error;

const STATEMENT: &str = "application/vnd.in-toto+json";
/// An attestation by the same key, such as a scan's report, has another type and is no approval.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// How many signatures of one bundle are looked at.
const MAX_SIGNATURES: usize = 8;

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

/// The vendor store keeps these, so a field may be added but not changed.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Signature {
    Legacy { payload: String, signature: String },
    Bundle(String),
}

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

    /// Succeeds if one of the signatures is by one of the keys, and for the manifest with this digest.
    pub(crate) fn check(&self, signatures: &[Signature], digest: &str) -> Result<(), Error> {
        let is_valid = |one: &Signature| match one {
            Signature::Legacy { payload, signature } => self.accept_payload(payload.as_bytes(), signature, digest),
            Signature::Bundle(bundle) => self.accept_bundle(bundle.as_bytes(), digest),
        };
        let cause = match signatures {
            _ if signatures.iter().any(is_valid) => return Ok(()),
            [] => "has no cosign signature",
            _ => "has no valid signature by a trusted key",
        };
        Err(Error::failed(format!("sha256:{digest} {cause}")))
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

/// Null if it is not JSON.
fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
