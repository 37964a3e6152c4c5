//! Private keys, in the PEM forms that Go reads and writes.

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair, RsaKeyPair};
use becket_gotemplate::{Args, Engine, Error, Result, Value};
use bigdecimal::num_bigint::BigUint;

use super::der;
use crate::Fixed;

/// A render can make about 90 RSA keys of 2048 bits, or 10 of 4096.
const RSA_2048_STEPS: usize = 1_750_000;
const RSA_4096_STEPS: usize = 15_000_000;
/// Any other work with a key: reading it, signing, or making one of another kind.
const KEY_STEPS: usize = 64_000;
/// The same public group for every DSA key, as finding one takes seconds. From `openssl genpkey -genparam`.
const DSA_PARAMETERS: &str = include_str!("dsa-parameters.pem");

const SHA256_WITH_RSA: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 11];
const ECDSA_WITH_SHA2: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3];
const ED25519: &[u8] = &[0x2b, 0x65, 0x70];
/// Each curve with the last number of its signature algorithm's identifier.
static CURVES: [(&EcdsaSigningAlgorithm, u8); 3] = [
    (&signature::ECDSA_P256_SHA256_ASN1_SIGNING, 2),
    (&signature::ECDSA_P384_SHA384_ASN1_SIGNING, 3),
    (&signature::ECDSA_P521_SHA512_ASN1_SIGNING, 4),
];

/// A key that can sign a certificate.
pub(super) enum Key {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair, u8),
    Ed25519(Ed25519KeyPair),
}

fn failed<E>(_: E) -> Error {
    Error::new("the cryptographic library failed")
}

pub(super) fn generate(engine: &Engine, args: Args<'_>) -> Result<Value> {
    engine.budget().step(KEY_STEPS)?;
    let key = match &**args.str(0) {
        b"" | b"rsa" => Key::rsa(engine, KeySize::Rsa4096)?,
        b"ecdsa" => Key::new(engine, || Ok(Key::Ecdsa(EcdsaKeyPair::generate(CURVES[0].0)?, CURVES[0].1)))?,
        b"ed25519" => Key::new(engine, || Ed25519KeyPair::generate().map(Key::Ed25519))?,
        b"dsa" => return generate_dsa(engine).map(Value::from),
        other => return Ok([b"Unknown type ", other].concat().into()),
    };
    key.to_pem().map(Value::from)
}

fn generate_dsa(engine: &Engine) -> Result<String> {
    let parameters = pem::parse(DSA_PARAMETERS).map_err(failed)?;
    let numbers = der::members(parameters.contents()).and_then(|members| <[_; 3]>::try_from(members).ok());
    let [p, q, g] = numbers.ok_or_else(|| failed(()))?.map(BigUint::from_bytes_be);
    let secret = BigUint::from_bytes_be(&crate::random::bytes::<48>(engine)?) % (&q - 1u8) + 1u8;
    let public = g.modpow(&secret, &p);
    let fields = [BigUint::ZERO, p, q, g, public, secret].map(|number| der::integer(&number.to_bytes_be()));
    Ok(der::to_pem("DSA PRIVATE KEY", &der::sequence(&[&fields.concat()])))
}

/// Whether the text holds a private key, even one too short or too old to sign with here.
pub(super) fn is_key(text: &[u8]) -> bool {
    pem::parse(text).is_ok_and(|block| {
        let members = der::members(block.contents()).map_or(0, |members| members.len());
        matches!(
            (block.tag(), members),
            ("PRIVATE KEY", 3..=5) | ("RSA PRIVATE KEY", 9..) | ("EC PRIVATE KEY", 3..=4) | ("DSA PRIVATE KEY", 6)
        )
    })
}

impl Key {
    pub(super) fn rsa(engine: &Engine, size: KeySize) -> Result<Key> {
        engine.budget().step(if size == KeySize::Rsa2048 { RSA_2048_STEPS } else { RSA_4096_STEPS })?;
        Self::new(engine, || RsaKeyPair::generate(size).map(Key::Rsa))
    }

    /// Under a `Fixed`, every key is Ed25519, as only that kind can be made from given bytes, and signs predictably.
    fn new(engine: &Engine, generate: impl FnOnce() -> std::result::Result<Key, Unspecified>) -> Result<Key> {
        if engine.host::<Fixed>().is_none() {
            return generate().map_err(failed);
        }
        Ed25519KeyPair::from_seed_unchecked(&crate::random::bytes::<32>(engine)?).map(Key::Ed25519).map_err(failed)
    }

    pub(super) fn read(engine: &Engine, text: &[u8]) -> Result<Key> {
        engine.budget().step(KEY_STEPS + text.len())?;
        let block = pem::parse(text).map_err(|_| Error::new("the private key is not in PEM form"))?;
        let der = block.contents();
        let ecdsa = || {
            let on_curve = |&(curve, id)| Some(Key::Ecdsa(EcdsaKeyPair::from_private_key_der(curve, der).ok()?, id));
            CURVES.iter().find_map(on_curve)
        };
        let key = match block.tag() {
            "RSA PRIVATE KEY" => RsaKeyPair::from_der(der).ok().map(Key::Rsa),
            "EC PRIVATE KEY" => ecdsa(),
            "PRIVATE KEY" => (RsaKeyPair::from_pkcs8(der).ok().map(Key::Rsa))
                .or_else(ecdsa)
                .or_else(|| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).ok().map(Key::Ed25519)),
            _ => None,
        };
        key.ok_or_else(|| {
            Error::new("the private key must be RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519")
        })
    }

    pub(super) fn to_pem(&self) -> Result<String> {
        Ok(match self {
            Key::Rsa(key) => {
                let pkcs8 = key.as_der().map_err(failed)?;
                let pkcs1 = der::members(pkcs8.as_ref()).and_then(|members| members.get(2).copied());
                der::to_pem("RSA PRIVATE KEY", pkcs1.ok_or_else(|| failed(()))?)
            }
            Key::Ecdsa(key, _) => {
                let sec1: EcPrivateKeyRfc5915Der = key.private_key().as_der().map_err(failed)?;
                der::to_pem("EC PRIVATE KEY", sec1.as_ref())
            }
            Key::Ed25519(key) => der::to_pem("PRIVATE KEY", key.to_pkcs8v1().map_err(failed)?.as_ref()),
        })
    }

    /// The public key alone.
    pub(super) fn public(&self) -> &[u8] {
        match self {
            Key::Rsa(key) => key.public_key().as_ref(),
            Key::Ecdsa(key, _) => key.public_key().as_ref(),
            Key::Ed25519(key) => key.public_key().as_ref(),
        }
    }

    /// The public key with its algorithm, as a certificate holds it.
    pub(super) fn public_info(&self) -> Result<Vec<u8>> {
        let info = match self {
            Key::Rsa(key) => key.public_key().as_der(),
            Key::Ecdsa(key, _) => key.public_key().as_der(),
            Key::Ed25519(key) => key.public_key().as_der(),
        };
        Ok(info.map_err(failed)?.as_ref().to_vec())
    }

    pub(super) fn signature_algorithm(&self) -> Vec<u8> {
        match self {
            Key::Rsa(_) => der::sequence(&[&der::oid(SHA256_WITH_RSA), der::NULL]),
            Key::Ecdsa(_, id) => der::sequence(&[&der::oid(&[ECDSA_WITH_SHA2, &[*id]].concat())]),
            Key::Ed25519(_) => der::sequence(&[&der::oid(ED25519)]),
        }
    }

    pub(super) fn sign(&self, engine: &Engine, message: &[u8]) -> Result<Vec<u8>> {
        engine.budget().step(KEY_STEPS)?;
        let random = SystemRandom::new();
        match self {
            Key::Rsa(key) => {
                let mut signed = vec![0; key.public_modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).map(|()| signed)
            }
            Key::Ecdsa(key, _) => key.sign(&random, message).map(|signed| signed.as_ref().to_vec()),
            Key::Ed25519(key) => key.try_sign(message).map(|signed| signed.as_ref().to_vec()),
        }
        .map_err(failed)
    }
}
