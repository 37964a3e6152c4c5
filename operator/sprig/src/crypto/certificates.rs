//! X.509 certificates with the fields and extensions that Sprig's have.
//!
//! They are put together here because `rcgen` rewrites the issuer's name, which breaks the chain to some users' CAs.

use std::net::IpAddr;

use aws_lc_rs::rsa::KeySize;
use becket_gotemplate::{Args, Engine, Error, Object, Result, Str, Value};
use sha2::{Digest, Sha256};
use x509_parser::prelude::{FromDer, ParsedExtension, X509Certificate};

use super::der::{self, element, octets, oid, sequence};
use super::keys::{self, Key};
use crate::encoding::decode_base64;
use crate::time::Time;

pub(super) const CERTIFICATE: &str = "sprig.certificate";
const DAY_NANOSECONDS: i64 = 86_400_000_000_000;

const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const SERVER_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 2];
/// Bit strings: signing and key encipherment, and for an authority signing certificates too.
const LEAF_USAGE: &[u8] = &[0x03, 2, 5, 0xa0];
const AUTHORITY_USAGE: &[u8] = &[0x03, 2, 2, 0xa4];

/// The last number of an extension's identifier, under 2.5.29.
#[derive(Clone, Copy)]
enum Extension {
    SubjectKeyId = 14,
    KeyUsage = 15,
    AlternativeNames = 17,
    BasicConstraints = 19,
    AuthorityKeyId = 35,
    ExtendedKeyUsage = 37,
}

impl Extension {
    fn with(self, is_critical: bool, value: &[u8]) -> Vec<u8> {
        sequence(&[&oid(&[0x55, 29, self as u8]), if is_critical { der::TRUE } else { &[] }, &octets(value)])
    }
}

/// A certificate and its key, both as PEM.
struct Pair {
    certificate: Str,
    key: Str,
}

impl Object for Pair {
    fn type_name(&self) -> &'static str {
        CERTIFICATE
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![("Cert", (&self.certificate).into()), ("Key", (&self.key).into())]
    }
}

/// What a certificate is to say, with the names in DER.
struct Request {
    subject: Vec<u8>,
    alternative_names: Vec<u8>,
    days: i64,
    is_authority: bool,
}

/// What signing needs to know of an authority's certificate.
struct Issuer {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
    public_key: Vec<u8>,
}

impl Issuer {
    fn read(engine: &Engine, text: &[u8]) -> Result<Issuer> {
        engine.budget().reserve(text.len() * 32)?;
        engine.budget().step(text.len())?;
        let block = pem::parse(text).map_err(|_| Error::new("the certificate is not in PEM form"))?;
        let Ok(([], certificate)) = X509Certificate::from_der(block.contents()) else {
            return Err(Error::new("the certificate is malformed"));
        };
        let key_id = certificate.iter_extensions().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
            _ => None,
        });
        let public_key = certificate.public_key().subject_public_key.data.to_vec();
        Ok(Issuer { name: certificate.subject().as_raw().to_vec(), key_id, public_key })
    }
}

pub(super) fn custom(engine: &Engine, args: Args<'_>) -> Result<Value> {
    crate::cost::charge_rewrite(engine, args.str(0))?;
    engine.budget().reserve(args.str(1).len() * 16)?;
    engine.budget().step(args.str(1).len())?;
    let certificate = decode_base64(args.str(0)).map_err(|_| Error::new("the certificate is not in base 64"))?;
    let key = decode_base64(args.str(1)).map_err(|_| Error::new("the private key is not in base 64"))?;
    Issuer::read(engine, &certificate)?;
    if !keys::is_key(&key) {
        return Err(Error::new("the private key is malformed or not in PEM form"));
    }
    Ok(Value::object(Pair { certificate: certificate.into(), key: key.into() }))
}

pub(super) fn authority(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let subject = name(args.str(0))?;
    let request = Request { subject, alternative_names: Vec::new(), days: args.int(1), is_authority: true };
    request.issue(engine, &given_or_new_key(engine, args.get(2))?, None)
}

pub(super) fn self_signed(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Request::leaf(engine, args)?.issue(engine, &given_or_new_key(engine, args.get(4))?, None)
}

pub(super) fn signed(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let pair: &Pair = args.get(4).as_object().ok_or_else(|| Error::new("expected a certificate"))?;
    let (issuer, signer) = (Issuer::read(engine, &pair.certificate)?, Key::read(engine, &pair.key)?);
    if signer.public() != issuer.public_key {
        return Err(Error::new("the authority's key does not belong to its certificate"));
    }
    Request::leaf(engine, args)?.issue(engine, &given_or_new_key(engine, args.get(5))?, Some((&issuer, &signer)))
}

fn given_or_new_key(engine: &Engine, given: &Value) -> Result<Key> {
    given.as_str().map_or_else(|| Key::rsa(engine, KeySize::Rsa2048), |text| Key::read(engine, text))
}

fn name(common_name: &[u8]) -> Result<Vec<u8>> {
    if common_name.is_empty() {
        return Ok(sequence(&[]));
    }
    str::from_utf8(common_name).map_err(|_| Error::new("the common name is not UTF-8"))?;
    let is_printable = common_name.iter().all(|byte| byte.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(byte));
    let text = element(if is_printable { 0x13 } else { 0x0c }, &[common_name]);
    Ok(sequence(&[&element(0x31, &[&sequence(&[&oid(COMMON_NAME), &text])])]))
}

/// The years from 1950 to 2049 have two digits.
fn time(time: &Time) -> Vec<u8> {
    let text = time.compact();
    if (&b"1950"[..]..b"2050").contains(&&*text) { element(0x17, &[&text[2..]]) } else { element(0x18, &[&text]) }
}

impl Request {
    fn leaf(engine: &Engine, args: Args<'_>) -> Result<Request> {
        let mut alternative_names = becket_gotemplate::Buffer::new(engine.budget());
        for host in args.list(2) {
            let host = host.as_str().filter(|host| host.is_ascii());
            alternative_names
                .push(element(0x82, &[host.ok_or_else(|| Error::new("a DNS name is not ASCII text"))?]))?;
        }
        for address in args.list(1) {
            let address = address.as_str().and_then(|text| text.lossy().parse::<IpAddr>().ok());
            alternative_names.push(
                match address.ok_or_else(|| Error::new("an IP address is malformed"))?.to_canonical() {
                    IpAddr::V4(address) => element(0x87, &[&address.octets()]),
                    IpAddr::V6(address) => element(0x87, &[&address.octets()]),
                },
            )?;
        }
        let alternative_names = alternative_names.into_bytes();
        Ok(Request { subject: name(args.str(0))?, alternative_names, days: args.int(3), is_authority: false })
    }

    fn extensions(&self, key: &Key, issuer: Option<&Issuer>) -> Vec<u8> {
        let mut all = vec![
            Extension::KeyUsage.with(true, if self.is_authority { AUTHORITY_USAGE } else { LEAF_USAGE }),
            Extension::ExtendedKeyUsage.with(false, &sequence(&[&oid(SERVER_AUTH), &oid(CLIENT_AUTH)])),
            Extension::BasicConstraints.with(true, &sequence(if self.is_authority { &[der::TRUE] } else { &[] })),
        ];
        if self.is_authority {
            all.push(Extension::SubjectKeyId.with(false, &octets(&Sha256::digest(key.public())[..20])));
        }
        if let Some(id) = issuer.filter(|issuer| issuer.name != self.subject).and_then(|issuer| issuer.key_id.as_ref())
        {
            all.push(Extension::AuthorityKeyId.with(false, &sequence(&[&element(0x80, &[id])])));
        }
        if !self.alternative_names.is_empty() {
            let is_only_name = self.subject == sequence(&[]);
            all.push(Extension::AlternativeNames.with(is_only_name, &sequence(&[&self.alternative_names])));
        }
        element(0xa3, &[&sequence(&[&all.concat()])])
    }

    /// Without an issuer the certificate signs itself.
    fn issue(&self, engine: &Engine, key: &Key, by: Option<(&Issuer, &Key)>) -> Result<Value> {
        let size = self.subject.len() + self.alternative_names.len();
        engine.budget().reserve(size * 16)?;
        engine.budget().step(size)?;
        let (issuer, signer) = by.map_or((None, key), |(issuer, signer)| (Some(issuer), signer));
        let (now, algorithm) = (Time::now_in(engine), signer.signature_algorithm());
        let content = sequence(&[
            &element(0xa0, &[&der::integer(&[2])]),
            &der::integer(&crate::random::bytes::<16>(engine)?),
            &algorithm,
            issuer.map_or(&self.subject, |issuer| &issuer.name),
            &sequence(&[&time(&now), &time(&now.plus(self.days.wrapping_mul(DAY_NANOSECONDS)))]),
            &self.subject,
            &key.public_info()?,
            &self.extensions(key, issuer),
        ]);
        let signature = element(0x03, &[&[0], &signer.sign(engine, &content)?]);
        let certificate = der::to_pem("CERTIFICATE", &sequence(&[&content, &algorithm, &signature])).into();
        Ok(Value::object(Pair { certificate, key: key.to_pem()?.into() }))
    }
}
